import numpy as np
from numpy.typing import ArrayLike, NDArray

def lsap(cost: ArrayLike, maximize: bool = False) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
