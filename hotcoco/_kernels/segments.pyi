from typing import Any

import numpy as np
from numpy.typing import NDArray

__pyx_capi__: dict[str, object]
__test__: dict[str, str]

OVERLAP: np.dtype[np.void]
SEGMENT: np.dtype[np.void]

def count_overlaps(gt: NDArray[Any], pred: NDArray[Any], *, colour: bool = False) -> NDArray[np.void]: ...
def match_segments(
    gt: NDArray[np.void], pred: NDArray[np.void], overlaps: NDArray[np.void]
) -> tuple[list[tuple[int, int, float]], list[int], list[int], list[int], list[int]]: ...
