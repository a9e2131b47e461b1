from typing import Any

import numpy as np
from numpy.typing import NDArray

OVERLAP: np.dtype[np.void]

def count_overlaps(gt: NDArray[Any], pred: NDArray[Any], *, colour: bool = False) -> NDArray[np.void]: ...
def overlaps_by_ids(overlaps: NDArray[np.void]) -> dict[tuple[int, int], int]: ...
