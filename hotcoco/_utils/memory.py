"""Large arrays whose memory is taken one ordinary page at a time."""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_NUMPY_ASKS_FOR_HUGE_PAGES_FROM = 4 << 20


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Make `np.zeros` for an array that is written once, and perhaps only in part.

    NumPy asks for huge pages, each of which counts in full once a byte of it is touched. On a virtual machine they
    must often be fetched from the host too, which is slow.
    """
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    if size < _NUMPY_ASKS_FOR_HUGE_PAGES_FROM:
        return np.zeros(shape, dtype)
    try:
        return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
    except OSError:
        raise MemoryError(f"unable to allocate {size >> 20} MB") from None
