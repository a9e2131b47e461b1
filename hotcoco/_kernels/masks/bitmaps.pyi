from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.masks.masks import Masks

def encode(mask: NDArray[Any]) -> tuple[dict[str, Any], bool]: ...
def decode(masks: Masks, stacked: bool) -> NDArray[np.uint8]: ...
