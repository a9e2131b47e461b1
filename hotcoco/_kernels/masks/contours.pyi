from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class Objects:
    def __new__(cls, labels: NDArray[np.integer[Any]]) -> Objects: ...
    @property
    def height(self) -> int: ...
    @property
    def width(self) -> int: ...
    def labels(self) -> list[int]: ...

def compare(
    gt: Objects, gt_label: int, pred: Objects, pred_label: int, radius: int
) -> tuple[int, int, int, int, int, int, int]: ...
