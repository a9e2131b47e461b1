from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.masks.masks import Masks

def track_similarities(
    cells: Any,
    gt: Masks,
    gt_start: NDArray[np.int64],
    gt_areas: NDArray[np.uint32],
    dt: Masks,
    dt_start: NDArray[np.int64],
    dt_areas: NDArray[np.uint32],
    floor: float,
    out: NDArray[np.float64],
    stop: bytearray,
) -> None: ...
