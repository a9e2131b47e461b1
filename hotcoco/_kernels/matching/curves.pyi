from typing import Any

import numpy as np
from numpy.typing import NDArray

def sample_curves(
    flags: Any,
    category_start: NDArray[np.int64],
    num_gt: NDArray[np.int64],
    recall_thresholds: NDArray[np.float64],
    limits: NDArray[np.int64],
    precision: NDArray[np.float64],
    recall: NDArray[np.float64],
    scores_out: NDArray[np.float64] | None,
    first: int,
    last: int,
) -> None: ...
def ranking(scores: NDArray[np.float64]) -> NDArray[np.int64]: ...
def running_precision(true_positives: NDArray[np.int64]) -> NDArray[np.float64]: ...
def values_above(values: NDArray[np.float64], floor: float) -> NDArray[np.float64]: ...
