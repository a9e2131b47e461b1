"""A batch's labels, boxes and masks, read from lists, arrays and tensors. Arrays may be views of the caller's memory.

The errors here say what is wrong with a value. `BatchFields.read` adds whose it is.
"""

import math
import reprlib
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.io import batches
from hotcoco._kernels.masks import mask_ops
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError
from hotcoco._utils.tensors import as_array, as_numbers, is_tensor
from hotcoco.mask import RLE

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh"]
BOX_FORMATS = get_args(BoxFormat)

_POLYGONS = " If these are polygons, turn them into RLEs with rle.from_polygons, or give StreamingEval its gt."


class CountError(ValueError):
    """A field has more or fewer entries than there are objects."""


def require_count(found: int, count: int) -> None:
    if found != count:
        raise CountError(f"its length is {found}, but that of 'labels' is {count}")


def read_column(value: Any, count: int) -> NDArray[Any]:
    """One number for each object."""
    column = _flat(as_numbers(value))
    require_count(len(column), count)
    return column


def _flat(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 1:
        return array
    if array.size:
        raise ValueError(f"its shape must be (N,), not {array.shape}")
    return array.ravel()


def read_labels(value: Any) -> list[Any]:
    array = _flat(as_array(value))
    is_respelled = array.dtype.kind == "U" and isinstance(value, list | tuple)  # NumPy makes "1" of a 1 among strings.
    return _as_ids(np.array(value, object).ravel() if is_respelled else array)


def read_id(value: Any) -> int | str:
    if type(value) is int or type(value) is str:
        return value
    if is_tensor(value) and value.numel() == 1:
        return read_id(value.item())
    array = as_array(value)
    if array.size != 1:
        raise ValueError(f"it must be one id, not {array.size}")
    only: int | str = _as_ids(array.ravel())[0]
    return only


def _as_ids(array: NDArray[Any]) -> list[Any]:
    if array.dtype.kind == "f" and (whole := batches.whole_numbers(array)) is not None:
        return whole  # YOLO's classes are floats, and the loop below is slow.
    ids: list[Any] = array.tolist()
    if array.dtype.kind in "iuU":
        return ids
    for each in ids:
        if not isinstance(each, str) and not is_whole(each):
            raise ValueError(f"{reprlib.repr(each)} is neither a whole number nor a string")
    return [str(each) if isinstance(each, str) else int(each) for each in ids]


def _as_rows(value: Any, count: int, width: int) -> NDArray[Any]:
    given = as_numbers(value)
    if given.size and (given.ndim != 2 or given.shape[1] != width):
        raise ValueError(f"its shape must be (N, {width}), not {given.shape}")
    require_count(given.size // width, count)
    return given


def read_rows(value: Any, count: int, width: int) -> NDArray[np.float64]:
    """Read `width` numbers for each object."""
    return _as_rows(value, count, width).astype(np.float64).reshape(count, width)


def read_boxes(value: Any, count: int, box_format: BoxFormat, widens_first: bool = False) -> NDArray[np.float64]:
    """Read a box for each object, as `xywh`."""
    own = carried_format(value)
    if own and own not in BOX_FORMATS:
        raise ValueError(
            f"boxes in the format {own.upper()} are rotated. Score them with the iou_type for oriented boxes"
        )
    return batches.to_xywh(_as_rows(value, count, 4), own or box_format, widens_first)


def carried_format(boxes: object) -> str:
    """Give the format that torchvision's `BoundingBoxes` carry, in lower case. Other boxes have an empty one."""
    return str(getattr(getattr(boxes, "format", None), "name", "")).lower()


def read_masks(value: Any, count: int, threshold: float | None) -> list[RLE]:
    if isinstance(value, list | tuple):
        rles = _read_list(value, threshold)
    elif hasattr(value, "keys"):
        raise ValueError("it must be a list of RLEs, not one RLE")
    else:
        rles = _encode(_pixels(value), threshold)
    require_count(len(rles), count)
    return rles


def _read_list(masks: list[Any] | tuple[Any, ...], threshold: float | None) -> list[RLE]:
    if not any(hasattr(each, "keys") for each in masks):
        try:
            return [one for each in masks for one in _encode(_pixels(each)[None], threshold)]
        except ValueError as error:
            raise ValueError(f"{error}{_POLYGONS if isinstance(masks[0], list) else ''}") from None
    try:
        rles: list[RLE] = mask_ops.compress(Masks.of_rles(masks))
    except LookupError:
        raise ValueError("an RLE needs 'counts', and a 'size' of [height, width]") from None
    return rles


def _pixels(value: Any) -> Any:
    """A tensor stays on its device, where its runs are found."""
    return value if is_tensor(value) else as_numbers(value)


def _encode(pixels: Any, threshold: float | None) -> list[RLE]:
    shape = tuple(pixels.shape)
    if 0 in shape:
        return []
    if len(shape) < 3 or shape[1:-2] not in ((), (1,)):
        raise ValueError(f"it must be RLEs, or of shape (N, H, W) or (N, 1, H, W), not {shape}.")
    from hotcoco import rle  # Here, so that the drop-ins start without it.

    is_binary = str(pixels.dtype) in ("bool", "torch.bool")
    try:
        rles: list[RLE] = rle.encode(pixels, threshold=None if is_binary else threshold)
    except InputError:
        if threshold is not None or math.prod(shape[-2:]) >= 2**32:
            raise
        raise ValueError(
            "it holds other values than 0 and 1. Predicted probabilities need a threshold, as in "
            "StreamingEval('segm', mask_threshold=0.5), and a target's masks must be binary."
        ) from None
    return rles
