"""Between masks and maps that hold a label for each pixel."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.masks import pixels
from hotcoco._kernels.masks.stacks import Stack
from hotcoco._utils.arrays import are_whole, is_whole
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco.rle._arguments import RLE, RLEs, numbers, one_for_each, require_few_pixels, unwrapped


def from_label_map(labels: ArrayLike, *, background: int | None = 0) -> dict[int, RLE]:
    """Make a mask of each label in a map, in one pass.

    Parameters
    ----------
    labels : array_like or tensor of shape (H, W)
        Whole numbers, in any memory order.
    background : int or None, default 0
        The label that gets no mask. With None, all get one.

    Returns
    -------
    dict of int to dict
        The RLE of each label that occurs, from the lowest label up.

    Examples
    --------
    >>> from_label_map([[0, 7], [0, 7]])
    {7: {'size': [2, 2], 'counts': '22'}}
    """
    array = numbers("labels", labels)
    if array.ndim != 2:
        raise InputError(f"labels must be of shape (H, W), with one number for each pixel, not {array.shape}")
    background = unwrapped(background)
    if background is not None and not is_whole(background):
        raise InputTypeError(f"background must be a whole number or None, not {background!r}")
    require_few_pixels("labels", *array.shape)
    array = _integers("labels", array)

    # The kernel reads each label's bits as unsigned.
    values = 256**array.itemsize
    lowest = -values // 2 if array.dtype.kind == "i" else 0
    left_out = None
    if background is not None and lowest <= background < lowest + values:
        left_out = int(background) % values
    found, rles = pixels.from_label_map(array, left_out)
    signed = [(bits - lowest) % values + lowest for bits in found]
    return dict(sorted(zip(signed, rles, strict=True)))


def to_label_map(rles: RLEs, ids: ArrayLike | None = None) -> NDArray[Any]:
    """Paint masks into one map, in which later masks cover earlier ones, and the background is 0.

    Parameters
    ----------
    rles : sequence of dict
        At least one RLE, all of one size.
    ids : array_like or tensor of shape (N,), optional
        A whole number for each mask. By default they count from 1.

    Returns
    -------
    ndarray of shape (H, W)
        Column-major. It has the type of `ids` if that is an array of integers, and else the smallest that holds them.

    Examples
    --------
    >>> to_label_map([{"size": [2, 2], "counts": "13"}, {"size": [2, 2], "counts": "22"}])
    array([[0, 2],
           [1, 2]], dtype=uint8)
    """
    stack = Stack(rles, "rles")
    count = len(stack)
    if count == 0:
        raise InputError("rles is empty, so the map's size is not known")
    if ids is None:
        return pixels.to_label_map(stack, np.arange(1, count + 1, dtype=np.min_scalar_type(count)))
    given = one_for_each("ids", numbers("ids", ids), count)
    values = _integers("ids", given)
    if given.dtype.kind == "f" or not hasattr(ids, "dtype"):
        values = values.astype(_smallest_type(int(values.min()), int(values.max())))
    return pixels.to_label_map(stack, values.copy())


def _smallest_type(lowest: int, highest: int) -> np.dtype[Any]:
    if lowest >= 0:
        return np.min_scalar_type(highest)
    return np.min_scalar_type(min(lowest, -highest - 1))


def _integers(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind in "iu":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    is_sound = are_whole(array) & (np.abs(array) < 2.0**63)
    if not is_sound.all():
        position = np.argwhere(~is_sound)[0].tolist()
        raise InputError(f"{name}{position} must be a whole number, not {array[tuple(position)]}")
    return array.astype(np.int64)
