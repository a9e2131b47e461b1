from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.matching.greedy import MatchRule

PAIR: np.dtype[np.void]

def match_cells(
    cells: Any,
    gt: Any,
    dt: Any,
    sim: NDArray[np.float64],
    rule: MatchRule,
    thresholds: NDArray[np.float64],
    area_bounds: NDArray[np.float64],
    verdicts: Any,
    gt_counted: NDArray[np.uint64],
    first: int,
    last: int,
    stop: bytearray,
) -> bytes: ...
