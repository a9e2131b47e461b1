from typing import Any

import numpy as np
from numpy.typing import NDArray

def keypoint_similarities(
    cells: Any,
    gt: Any,
    dt: Any,
    areas: NDArray[np.float64],
    variances: NDArray[np.float64],
    out: NDArray[np.float64],
    stop: bytearray,
    floor: float = ...,
) -> None: ...
