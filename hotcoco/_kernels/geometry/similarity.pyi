from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.masks.masks import Masks

def box_similarities(
    cells: Any,
    gt: NDArray[np.float64],
    dt: NDArray[np.float64],
    crowd: NDArray[Any],
    out: NDArray[np.float64],
    stop: bytearray,
) -> None: ...
def mask_similarities(
    cells: Any,
    gt: Masks,
    dt: Masks,
    crowd: NDArray[Any],
    floor: float,
    out: NDArray[np.float64],
    stop: bytearray,
) -> None: ...
