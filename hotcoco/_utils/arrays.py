"""The strict conversions that the primitives and metrics share."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._utils.errors import InputError, InputTypeError


def as_floats(name: str, values: ArrayLike) -> NDArray[np.float64]:
    """A C-order float64 array without NaN."""
    array = _as_numbers(name, values).astype(np.float64, order="C", copy=False)
    if np.isnan(array).any():
        raise InputError(f"{name} holds a NaN")
    return array


def as_flags(name: str, values: ArrayLike | None, length: int) -> NDArray[np.bool_]:
    """One flag for each of `length` things. None is none set."""
    if values is None:
        return np.zeros(length, bool)
    return require_length(name, _as_numbers(name, values), length).astype(bool)


def require_length(name: str, array: NDArray[Any], length: int) -> NDArray[Any]:
    if array.shape != (length,):
        raise InputError(f"{name} has shape {array.shape}, but its length must be {length}")
    return array


def is_whole(value: object) -> bool:
    """Tell whether a value is a whole number, of any of Python's or NumPy's types. 1.0 is one, and True is not."""
    if type(value) is int:  # The abstract classes below are slow to ask.
        return True
    if isinstance(value, Integral):
        return not isinstance(value, bool)
    return isinstance(value, Real) and float(value).is_integer()


def are_whole(values: NDArray[np.floating[Any]]) -> NDArray[np.bool_]:
    """Apply `is_whole` to each float of an array."""
    whole: NDArray[np.bool_] = np.isfinite(values) & (values == np.trunc(values))
    return whole


def _as_numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} is ragged: its rows differ in length") from None
    if array.dtype.kind not in "biuf":
        raise InputTypeError(f"{name} must hold numbers, not values of dtype {array.dtype}")
    return array


def holds_none(values: NDArray[Any]) -> bool:
    """Say whether any value is None, which NumPy would turn into NaN."""
    return values.dtype.kind == "O" and any(value is None for value in values.flat)


def box_corners(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give each box as a polygon of four points."""
    left, top = boxes[:, 0], boxes[:, 1]
    with np.errstate(all="ignore"):
        right, bottom = left + boxes[:, 2], top + boxes[:, 3]
    return np.stack([left, top, left, bottom, right, bottom, right, top], axis=1)
