import numpy as np
from numpy.typing import NDArray

def integrate_lanes(
    true_positive: NDArray[np.uint64],
    false_positive: NDArray[np.uint64],
    num_gt: NDArray[np.int64],
    ramps_down: bool,
    ap: NDArray[np.float64],
    recall: NDArray[np.float64],
) -> None: ...
