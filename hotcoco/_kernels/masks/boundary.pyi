from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.masks.masks import Masks

def boundaries(masks: Masks, ratio: float) -> list[dict[str, Any]]: ...
def lower_to_boundary_iou(
    cells: Any,
    gt: Masks,
    dt: Masks,
    crowd: NDArray[Any],
    floor: float,
    ratio: float,
    ious: NDArray[np.float64],
    stop: bytearray,
) -> None: ...
