"""Large arrays whose memory is taken one ordinary page at a time."""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hotcoco._kernels.common.pages import take_pages_of

_NUMPY_ASKS_FOR_HUGE_PAGES_FROM = 4 << 20
_COUNTED_AT_ONCE = 1 << 14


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


def counting(first: int, count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Make `np.arange(first, first + count)` in such memory."""
    if count <= _COUNTED_AT_ONCE:
        return np.arange(first, first + count, dtype=dtype)
    numbers, steps = to_fill(count, dtype), np.arange(_COUNTED_AT_ONCE, dtype=dtype)
    for start in range(0, count, _COUNTED_AT_ONCE):
        part = numbers[start : start + _COUNTED_AT_ONCE]
        np.add(steps[: len(part)], first + start, out=part)
    return numbers


def to_fill(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Make an array all of which is about to be written. Its pages are taken at once, which is quicker."""
    array = zeros(shape, dtype)
    take_pages_of(array)
    return array
