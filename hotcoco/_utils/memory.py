"""Large arrays whose memory is taken one ordinary page at a time."""

import math
import mmap
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_NUMPY_ASKS_FOR_HUGE_PAGES_FROM = 4 << 20
_WORTH_MAPPING = 1 << 18
_COUNTED_AT_ONCE = 1 << 14


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Make `np.zeros` for an array that is written once, and perhaps only in part.

    NumPy asks for huge pages, each of which counts in full once a byte of it is touched. On a virtual machine they
    must often be fetched from the host too, which is slow.
    """
    if _size_of(shape, dtype) < _NUMPY_ASKS_FOR_HUGE_PAGES_FROM:
        return np.zeros(shape, dtype)
    return _mapped(shape, dtype, access=mmap.ACCESS_COPY)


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
    """Make an array all of which is about to be written. Linux gives its pages at once, which is cheaper."""
    size = _size_of(shape, dtype)
    if sys.platform == "linux" and size >= _WORTH_MAPPING:
        return _mapped(shape, dtype, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    return zeros(shape, dtype)


def _size_of(shape: int | tuple[int, ...], dtype: DTypeLike) -> int:
    return (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize


def _mapped(shape: int | tuple[int, ...], dtype: DTypeLike, **how: Any) -> NDArray[Any]:
    size = _size_of(shape, dtype)
    try:
        return np.ndarray(shape, dtype, mmap.mmap(-1, size, **how))
    except OSError:
        raise MemoryError(f"unable to allocate {size >> 20} MB") from None
