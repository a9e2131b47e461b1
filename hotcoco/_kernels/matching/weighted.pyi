from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK: int

def weighted_scores(
    ranking: Any,
    copies: NDArray[np.uint16],
    recalls: NDArray[np.float64],
    weights: NDArray[np.float64],
    ap: NDArray[np.float64],
    recall: NDArray[np.float64],
) -> None: ...
