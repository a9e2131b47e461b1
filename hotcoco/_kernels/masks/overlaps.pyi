import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.masks.stacks import Stack

def intersections(a: Stack, b: Stack) -> NDArray[np.int64]: ...
def suppress(
    stack: Stack, order: NDArray[np.int64], labels: NDArray[np.int64], threshold: float, by_smaller: bool
) -> NDArray[np.bool_]: ...
