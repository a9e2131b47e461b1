from typing import Any

import numpy as np
from numpy.typing import NDArray

OVERLAP: np.dtype[np.void]

def count_overlaps(
    gt: NDArray[np.integer[Any]], pred: NDArray[np.integer[Any]], *, gt_colour: bool = False, pred_colour: bool = False
) -> NDArray[np.void]: ...
def overlaps_by_ids(overlaps: NDArray[np.void]) -> dict[tuple[int, int], int]: ...
