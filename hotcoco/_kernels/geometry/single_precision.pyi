import enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Measure(enum.IntEnum):
    PROB_IOU = 0
    OKS = 1

def box_similarities(
    cells: Any, gt: NDArray[np.float64], dt: NDArray[np.float64], crowd: NDArray[Any]
) -> NDArray[np.float64]: ...
def similarities(
    measure: Measure, cells: Any, gt: NDArray[np.float32], dt: NDArray[np.float32]
) -> NDArray[np.float64]: ...
