import enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

class MatchRule(enum.IntEnum):
    COCO_RULE = 0
    VOC_RULE = 1
    FREE_FIRST_RULE = 2
    BEST_LAST_RULE = 3
    GROUP_RULE = 4

def match(
    rule: MatchRule,
    sim: NDArray[np.float64],
    scores: NDArray[np.float64],
    thresholds: NDArray[np.float64],
    gt_ignore: NDArray[Any],
    crowd: NDArray[Any],
    dt_ignore: NDArray[Any],
    dt_matches: NDArray[np.int64],
    gt_matches: NDArray[np.int64],
    dt_ignored: NDArray[Any],
) -> None: ...
