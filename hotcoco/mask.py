"""Run-length masks, with the functions and the type dispatch of `pycocotools.mask`.

An RLE is `{"size": [height, width], "counts": ...}`, where `counts` is the compressed string, as
bytes or str, or the plain list of run lengths. A box is `[x, y, width, height]`.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.geometry import bitmaps, mask_ops
from hotcoco._kernels.geometry.iou import bbox_iou, mask_iou, plain_box_iou
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._utils.arrays import box_corners, holds_none
from hotcoco._utils.errors import warn

__all__ = [
    "area",
    "bbox_iou",
    "decode",
    "encode",
    "frBbox",
    "frPoly",
    "frPyObjects",
    "frUncompressedRLE",
    "iou",
    "merge",
    "toBbox",
]

RLE: TypeAlias = dict[str, Any]

_SEQUENCES = (list, tuple)
_ROWS = (list, tuple, np.ndarray)


def encode(bimask: NDArray[Any]) -> Any:
    """The RLE of a `(height, width)` mask, or a list of RLEs for `(height, width, count)`.

    The array may be in any memory order, and of any numeric type if it holds only 0 and 1.

    >>> encode(np.array([[0, 1], [0, 1]], dtype=bool))
    {'size': [2, 2], 'counts': b'22'}
    """
    pixels = _as_bytes(bimask)
    rle: RLE | list[RLE]
    if pixels.ndim == 2:
        rle, mixed = bitmaps.encode(pixels)
    elif pixels.ndim == 3:
        encoded = [bitmaps.encode(pixels[:, :, index]) for index in range(pixels.shape[2])]
        rle, mixed = [each for each, _ in encoded], any(flag for _, flag in encoded)
    else:
        warn(f"encode takes a mask of shape (height, width) or (height, width, count), not {pixels.shape}.")
        return None
    if mixed:
        warn("the mask holds different non-zero values, and a run ends at every change. Encode `mask != 0` instead.")
    return rle


def _as_bytes(bimask: NDArray[Any]) -> NDArray[Any]:
    if type(bimask) is np.ndarray and bimask.dtype.char in "B?":
        return bimask
    if not hasattr(bimask, "shape"):
        raise AttributeError(f"encode takes an array, with a shape, not a {type(bimask).__name__}")
    pixels = np.asarray(bimask)
    if pixels.dtype.char in "B?":
        return pixels
    if math.prod(pixels.shape[:2]) >= 2**32:  # Before a copy is made.
        raise ValueError(f"size {list(pixels.shape[:2])} must be under 2^32 pixels")
    if pixels.dtype.kind not in "iufc" or not ((pixels == 1) | (pixels == 0)).all():
        raise ValueError(f"a mask of dtype {pixels.dtype} must hold only 0 and 1: threshold it, as in `mask > 0.5`")
    return pixels.astype(bool)


def decode(rleObjs: RLE | Sequence[RLE]) -> NDArray[np.uint8]:
    """A column-major `(height, width)` mask for one RLE, or `(height, width, count)` for a list.

    >>> decode({"size": [2, 2], "counts": "22"})
    array([[0, 1],
           [0, 1]], dtype=uint8)
    """
    if isinstance(rleObjs, _SEQUENCES):
        return bitmaps.decode(Masks.of_rles(rleObjs), True)
    return bitmaps.decode(Masks.of_rles((rleObjs,)), False)


@overload
def area(rleObjs: RLE) -> np.uint32: ...
@overload
def area(rleObjs: Sequence[RLE]) -> NDArray[np.uint32]: ...
def area(rleObjs: RLE | Sequence[RLE]) -> Any:
    """The number of set pixels in one RLE, or in each of a list.

    >>> int(area({"size": [2, 2], "counts": "22"}))
    2
    """
    return mask_ops.areas_of(rleObjs) if isinstance(rleObjs, _SEQUENCES) else mask_ops.area_of(rleObjs)


def toBbox(rleObjs: RLE | Sequence[RLE]) -> NDArray[np.float64]:
    """The tight box of one RLE, or of each of a list.

    >>> toBbox({"size": [2, 2], "counts": "22"})
    array([1., 0., 1., 2.])
    """
    return mask_ops.boxes_of(rleObjs) if isinstance(rleObjs, _SEQUENCES) else mask_ops.box_of(rleObjs)


def merge(rleObjs: Sequence[RLE], intersect: int = 0) -> RLE:
    """The union of the masks, or their intersection.

    >>> merge([{"size": [2, 2], "counts": [0, 1, 3]}, {"size": [2, 2], "counts": [1, 1, 2]}])
    {'size': [2, 2], 'counts': b'022'}
    """
    if isinstance(rleObjs, dict):
        raise TypeError("merge takes a list of RLEs, not one RLE")
    return mask_ops.merge(Masks.of_rles(rleObjs), bool(int(intersect)))


def iou(dt: Any, gt: Any, pyiscrowd: ArrayLike) -> Any:
    """The `(len(dt), len(gt))` IoUs of two lists of RLEs, or of two lists or arrays of boxes. `[]` if a side is empty.

    `pyiscrowd` has a flag for each ground truth. For a crowd, the denominator is the detection's area.

    >>> iou([[0, 0, 2, 2]], [[0, 0, 2, 4]], [0])
    array([[0.5]])
    """
    # Trackers make millions of tiny calls, so the commonest case skips the dispatch below.
    ious = plain_box_iou(dt, gt, pyiscrowd)
    if ious is not None:
        return ious
    crowd = np.array(pyiscrowd, dtype=np.uint8)
    if crowd.ndim != 1:
        raise ValueError(f"iscrowd must be a flat list of flags, not one of shape {crowd.shape}")
    dt, gt = _boxes_or_rles(dt), _boxes_or_rles(gt)
    if len(crowd) != len(gt):
        raise AssertionError("iou(iscrowd=) must have the same length as gt")
    if len(dt) == 0 or len(gt) == 0:
        return []
    if isinstance(dt, np.ndarray) != isinstance(gt, np.ndarray):
        raise TypeError("The dt and gt should have the same data type: both boxes, or both RLEs")
    return bbox_iou(dt, gt, crowd) if isinstance(dt, np.ndarray) else mask_iou(dt, gt, crowd)


def _boxes_or_rles(objects: Any) -> Any:
    """An `(N, 4)` float array for boxes. RLEs, and anything empty, stay as they are."""
    if len(objects) == 0:
        return objects
    if isinstance(objects, np.ndarray):
        if objects.ndim != 2 or objects.shape[1] != 4:
            raise ValueError(f"an array is read as boxes, and should have Nx4 dimension, not {objects.shape}")
        return np.asarray(objects, dtype=np.float64)
    if not isinstance(objects, _SEQUENCES):
        raise TypeError(f"unrecognized type {type(objects).__name__}: give a list of RLEs, or a list or array of boxes")
    if all(isinstance(each, dict) for each in objects):
        return objects
    if not all(isinstance(each, _ROWS) for each in objects):
        raise TypeError("list input can be bounding box (Nx4) or RLEs ([RLE]), but this holds something else")
    if any(len(each) != 4 for each in objects) or holds_none(boxes := np.array(objects)):
        raise ValueError("list input can be bounding box (Nx4) or RLEs ([RLE]), but a box here is not four numbers")
    return boxes.astype(np.float64, copy=False)


def frPyObjects(pyobj: Any, h: int, w: int) -> Any:
    """RLEs on an `h` by `w` image: a list for a list of polygons, an array of boxes or a list of RLEs; one for one RLE.

    A polygon is `[x1, y1, x2, y2, ...]`. Use `merge` to join the parts of one object.

    >>> frPyObjects([[0, 0, 2, 0, 2, 2, 0, 2]], 3, 3)
    [{'size': [3, 3], 'counts': b'02103'}]
    """
    if isinstance(pyobj, np.ndarray):
        return frBbox(pyobj, h, w)
    if isinstance(pyobj, _SEQUENCES):
        if not pyobj:
            raise IndexError("the list of polygons is empty")
        if _is_rle(pyobj[0]):
            return frUncompressedRLE(pyobj, h, w)
        if not hasattr(pyobj[0], "__len__"):
            raise TypeError("this is a flat list of numbers: put a polygon in a list, or a box in an Nx4 array")
        if len(pyobj[0]) > 4 or (len(pyobj[0]) == 4 and any(len(part) > 4 for part in pyobj)):
            return frPoly(pyobj, h, w)
        if len(pyobj[0]) == 4:
            raise TypeError(
                "four numbers might be a box or a polygon of two points: "
                "give boxes as an Nx4 NumPy array, and polygons at least three points"
            )
        raise ValueError("input type is not supported: a polygon needs at least three points")
    if _is_rle(pyobj):
        return frUncompressedRLE([pyobj], h, w)[0]
    raise TypeError(f"input type is not supported: {type(pyobj).__name__} is not polygons, boxes or an RLE")


def _is_rle(value: Any) -> bool:
    return isinstance(value, dict) and "counts" in value and "size" in value


def frPoly(poly: Sequence[ArrayLike], h: int, w: int) -> list[RLE]:
    """One RLE for each polygon."""
    return mask_ops.compress(Masks.of_polygons(poly, h, w))


def frBbox(bb: NDArray[Any], h: int, w: int) -> list[RLE]:
    """One RLE for each row of an `(N, 4)` array of boxes."""
    if not isinstance(bb, np.ndarray):
        raise TypeError(f"boxes must be a NumPy array, not a {type(bb).__name__}")
    if bb.ndim != 2 or bb.shape[1] != 4:
        raise ValueError(f"an array is read as boxes, and should have Nx4 dimension, not {bb.shape}")
    return frPoly(box_corners(bb.astype(np.float64)).tolist(), h, w)


def frUncompressedRLE(ucRles: Sequence[RLE], h: int, w: int) -> list[RLE]:
    """The compressed form of RLEs whose `counts` are lists. Each keeps its own size."""
    if any(isinstance(rle["counts"], str | bytes) for rle in ucRles):
        raise ValueError("this RLE is compressed already: use it as it is")
    return mask_ops.compress(Masks.of_rles(ucRles))
