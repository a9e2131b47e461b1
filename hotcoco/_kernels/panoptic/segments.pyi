from typing import Any, final

import numpy as np
from numpy.typing import NDArray

OVERLAP: np.dtype[np.void]

@final
class Runs:
    def __new__(cls, pixels: NDArray[np.integer[Any]]) -> Runs: ...
    def overlaps(self, pred: Runs) -> NDArray[np.void]: ...

def count_overlaps(gt: NDArray[np.integer[Any]], pred: NDArray[np.integer[Any]]) -> NDArray[np.void]: ...
def overlaps_by_ids(overlaps: NDArray[np.void]) -> dict[tuple[int, int], int]: ...
