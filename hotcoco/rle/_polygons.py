"""Between masks and COCO's polygons."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.masks import mask_ops, tracing
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco.rle._arguments import RLE, OneRLE, Wholes, numbers, one_mask, real_number, size_of


def from_polygons(polygons: Sequence[ArrayLike], size: Wholes) -> RLE:
    """Draw an object's polygons as one mask, with the very pixels that pycocotools gives them.

    Parameters
    ----------
    polygons : sequence of array_like
        Each is `[x1, y1, x2, y2, ...]`, or of shape (points, 2), with three points or more. The mask is their union.
    size : tuple of int
        The image's `(height, width)`.

    Returns
    -------
    dict
        The RLE, which is empty if there are no polygons.

    Examples
    --------
    >>> from_polygons([[1, 0, 2, 0, 2, 2, 1, 2]], (2, 2))
    {'size': [2, 2], 'counts': '22'}
    """
    height, width = size_of(size)
    if type(polygons) is not list and (hasattr(polygons, "keys") or not np.iterable(polygons)):
        raise InputTypeError(f"polygons must be a list of polygons, not a {type(polygons).__name__}")
    flat = [each if _is_plain(each) else _flat(f"polygons[{at}]", each) for at, each in enumerate(polygons)]
    try:
        counts = mask_ops.merge(Masks.of_polygons(flat or [[]], height, width), False)["counts"]
    except (TypeError, ValueError, OverflowError):  # Only now is it worth looking at every number.
        for at, each in enumerate(flat):
            _flat(f"polygons[{at}]", each)
        raise
    return {"size": [height, width], "counts": counts.decode()}


def _is_plain(polygon: Any) -> bool:
    if type(polygon) is not list or len(polygon) < 6 or len(polygon) % 2:
        return False
    return type(polygon[0]) is float or type(polygon[0]) is int


def _flat(name: str, polygon: Any) -> NDArray[Any]:
    array = numbers(name, polygon)
    if array.ndim == 0:
        raise InputError(f"{name} is the number {reprlib.repr(polygon)}. Put even a single polygon in a list")
    if array.ndim > 1 and array.shape[1:] not in ((2,), (1, 2)):
        raise InputError(f"{name} must be [x1, y1, x2, y2, ...] or of shape (points, 2), not of shape {array.shape}")
    if array.size < 6 or array.size % 2:
        raise InputError(f"{name} needs an x and a y for three points or more, but it has {array.size} numbers")
    flat = array.astype(np.float64).ravel()
    if not (np.abs(flat) <= 1e7).all():
        raise InputError(f"{name} holds a coordinate that is NaN, infinite or beyond ±10^7")
    return flat


def to_polygons(rle: OneRLE, *, tolerance: float = 0.0) -> list[list[float]]:
    """Trace a mask as COCO polygons that rasterise to the very same mask, holes included.

    The outline follows the pixels' edges, clockwise. COCO's polygons cannot have holes, so each hole is joined to
    the outline above it by a slit of no width.

    Parameters
    ----------
    rle : dict
        One RLE.
    tolerance : float, default 0.0
        Above 0, corners are left out as long as no point of the outline moves further than this many pixels. Every
        part and hole stays, and keeps its box.

    Returns
    -------
    list of list of float
        `[x1, y1, x2, y2, ...]` for each 4-connected part, from left to right. An empty mask has none.

    Examples
    --------
    >>> to_polygons({"size": [2, 2], "counts": "22"})
    [[1.0, 0.0, 2.0, 0.0, 2.0, 2.0, 1.0, 2.0]]
    """
    return tracing.trace(one_mask("rle", rle), real_number("tolerance", tolerance, 0))
