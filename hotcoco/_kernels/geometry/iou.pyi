from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

def bbox_iou(dt: ArrayLike, gt: ArrayLike, iscrowd: ArrayLike | None = None) -> NDArray[np.float64]: ...
def mask_iou(
    dt: Sequence[Mapping[str, Any]], gt: Sequence[Mapping[str, Any]], iscrowd: ArrayLike | None = None
) -> NDArray[np.float64]: ...
def plain_box_iou(dt: object, gt: object, iscrowd: object) -> NDArray[np.float64] | None: ...
