import numpy as np
from numpy.typing import NDArray

def plain_numbers(fields: NDArray[np.bytes_]) -> NDArray[np.float64]: ...
