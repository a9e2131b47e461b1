from typing import Any

import numpy as np
from numpy.typing import NDArray

def count_byte_labels(gt: NDArray[np.integer[Any]], pred: NDArray[np.integer[Any]]) -> NDArray[np.int64] | None: ...
