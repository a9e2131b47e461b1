import numpy as np
from numpy.typing import NDArray

SEGMENT: np.dtype[np.void]

def match_segments(
    gt: NDArray[np.void], pred: NDArray[np.void], overlaps: NDArray[np.void]
) -> tuple[list[tuple[int, int, float]], list[int], list[int], list[int], list[int]]: ...
