from typing import Any

import numpy as np
from numpy.typing import NDArray

def enlarge(
    maps: NDArray[Any], boxes: NDArray[np.float64], height: int, width: int, threshold: float
) -> list[dict[str, Any]]: ...
