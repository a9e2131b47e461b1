from typing import Any

import numpy as np
from numpy.typing import NDArray

def quad_iou(dt: NDArray[np.float64], gt: NDArray[np.float64], crowd: NDArray[Any]) -> NDArray[np.float64]: ...
def quad_similarities(
    cells: Any, gt: NDArray[np.float64], dt: NDArray[np.float64], crowd: NDArray[Any]
) -> NDArray[np.float64]: ...
def enclosing_rectangles(quads: NDArray[np.float64]) -> NDArray[np.float64]: ...
