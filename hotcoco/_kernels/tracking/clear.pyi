import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.tracking.frames import Tracks

def clear_matches(
    tracks: Tracks, threshold: float
) -> tuple[dict[str, float], NDArray[np.int64], NDArray[np.float64]]: ...
