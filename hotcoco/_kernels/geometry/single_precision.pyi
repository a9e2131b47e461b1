import enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Measure(enum.IntEnum):
    BOX_IOU = 0
    PROB_IOU = 1
    OKS = 2

def similarities(
    measure: Measure, cells: Any, gt: NDArray[np.float32], dt: NDArray[np.float32], crowd: NDArray[Any]
) -> NDArray[np.float64]: ...
