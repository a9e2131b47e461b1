"""The checks of arguments that the functions share. RLEs themselves are checked by the kernels' `Stack`."""

import math
import reprlib
from collections.abc import Iterator, KeysView, Mapping, Sequence, ValuesView
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.masks.stacks import Stack
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, InputTypeError, with_context
from hotcoco._utils.tensors import as_numbers

RLE: TypeAlias = dict[str, Any]
OneRLE: TypeAlias = Mapping[str, Any]
RLEs: TypeAlias = Sequence[Mapping[str, Any]]
Wholes: TypeAlias = Sequence[int] | NDArray[Any]

PIXEL_LIMIT = 2**32
_COORDINATE_LIMIT = 2**53


def one_mask(name: str, rle: OneRLE) -> Stack:
    stack = Stack(rle, name)
    if not stack.is_one:
        raise InputTypeError(f"{name} must be one RLE, not a {type(rle).__name__}. mask.merge joins several into one")
    return stack


def listed(value: Any) -> Any:
    """NumPy takes a generator, or a dict's keys or values, for one object."""
    return list(value) if isinstance(value, Iterator | KeysView | ValuesView) else value


def unwrapped(value: Any) -> Any:
    """Give Python's number for NumPy's, or for an array or a tensor of no dimensions."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def numbers(name: str, value: Any) -> NDArray[Any]:
    try:
        return as_numbers(value if type(value) is np.ndarray else listed(value))
    except CONVERSION_ERRORS as error:
        raise with_context(error, name) from None


def one_for_each(name: str, array: NDArray[Any], count: int) -> NDArray[Any]:
    if array.shape != (count,):
        raise InputError(f"{name} must have a value for each of the {count} masks, but its shape is {array.shape}")
    return array


def real_number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    number = unwrapped(value)
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise InputTypeError(f"{name} must be a number, not {reprlib.repr(value)}")
    if number != number:
        raise InputError(f"{name} must be a number, not NaN")
    if not least <= number <= most:
        allowed = f"{least} or more" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be {allowed}, not {reprlib.repr(value)}")
    return float(min(max(number, -1e308), 1e308))


def whole_pixels(name: str, value: Any, form: str, count: int) -> Sequence[int]:
    """Read a few coordinates. This is on the path of every small call, so plain integers pass without a copy."""
    items = value if type(value) is tuple or not hasattr(value, "tolist") else value.tolist()
    if not isinstance(items, (tuple, list)) or len(items) != count:
        raise InputError(f"{name} must be {form}, not {reprlib.repr(value)}")
    for item in items:
        if type(item) is not int or not -_COORDINATE_LIMIT < item < _COORDINATE_LIMIT:
            return [_whole_pixel(f"{name}[{position}]", each) for position, each in enumerate(items)]
    return items


def _whole_pixel(name: str, value: Any) -> int:
    number = unwrapped(value)
    if not is_whole(number) or abs(number) >= _COORDINATE_LIMIT:
        raise InputError(f"{name} must be a whole number of pixels, under 2^53, not {reprlib.repr(value)}")
    return int(number)


def size_of(size: Wholes) -> tuple[int, int]:
    height, width = whole_pixels("size", size, "(height, width)", 2)
    if height < 0 or width < 0:
        raise InputError(f"size must not be negative, but it is ({height}, {width})")
    require_few_pixels("size", height, width)
    return height, width


def window_of(window: Wholes) -> tuple[int, int, int, int]:
    """Give a window's left, top, height and width."""
    left, top, right, bottom = whole_pixels("window", window, "(x1, y1, x2, y2)", 4)
    if right < left or bottom < top:
        raise InputError(f"window is (x1, y1, x2, y2), but ({left}, {top}, {right}, {bottom}) ends before it begins")
    require_few_pixels("window", bottom - top, right - left)
    return left, top, bottom - top, right - left


def require_few_pixels(name: str, height: int, width: int) -> None:
    if height * width >= PIXEL_LIMIT or height >= PIXEL_LIMIT or width >= PIXEL_LIMIT:
        raise InputError(f"{name}: a mask must have under 2^32 pixels, not {height} by {width}")
