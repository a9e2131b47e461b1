from typing import Any

import numpy as np
from numpy.typing import NDArray

OVERLAP: np.dtype[np.void]
SEGMENT: np.dtype[np.void]

def count_overlaps(gt: NDArray[Any], pred: NDArray[Any], *, colour: bool = False) -> NDArray[np.void]: ...
def overlaps_by_ids(overlaps: NDArray[np.void]) -> dict[tuple[int, int], int]: ...
def match_segments(
    gt: NDArray[np.void], pred: NDArray[np.void], overlaps: NDArray[np.void]
) -> tuple[list[tuple[int, int, float]], list[int], list[int], list[int], list[int]]: ...
