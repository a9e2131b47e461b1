from typing import Any

import numpy as np
from numpy.typing import NDArray

def build_records(
    cells: Any,
    verdicts: Any,
    gt_counted: NDArray[np.uint64],
    pairs: NDArray[np.void],
    num_thresholds: int,
    keys: tuple[list[Any], list[Any], list[Any], Any],
    gt_ids: tuple[list[Any], NDArray[np.float64]],
    dt_ids: tuple[list[Any], NDArray[np.float64], list[Any]],
) -> list[dict[str, Any] | None]: ...
