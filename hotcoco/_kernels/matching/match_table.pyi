from typing import Any

import numpy as np
from numpy.typing import NDArray

PAIR: np.dtype[np.void]

def match_cells(
    piece: Any,
    gt: Any,
    dt: Any,
    sim: NDArray[np.float64],
    rule: int,
    ids_mark_matches: bool,
    thresholds: NDArray[np.float64],
    area_bounds: NDArray[np.float64],
    detections: Any,
    objects: Any,
    taken: NDArray[np.uint64],
    stop: bytearray,
) -> bytes: ...
