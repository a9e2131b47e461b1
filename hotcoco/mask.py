"""Run-length masks, with the functions and the type dispatch of `pycocotools.mask`.

An RLE is `{"size": [height, width], "counts": ...}`, where `counts` is the compressed string, as
bytes or str, or the plain list of run lengths. A box is `[x, y, width, height]`.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.geometry.iou import bbox_iou, mask_iou, plain_box_iou
from hotcoco._kernels.masks import bitmaps, mask_ops
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.arrays import box_corners, holds_none
from hotcoco._utils.errors import warn
from hotcoco._utils.tensors import is_tensor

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
    """Encode binary masks as RLEs.

    Parameters
    ----------
    bimask : ndarray of shape (height, width) or (height, width, count)
        One mask, or a stack of them, in any memory order. Its type is uint8 or bool, or any other numeric type if it
        holds only 0 and 1.

    Returns
    -------
    dict or list of dict
        An RLE for one mask, or a list for a stack. `counts` is bytes, so decode it before writing JSON.

    Raises
    ------
    ValueError
        If an array of another type than uint8 holds more than 0 and 1, or a mask has 2^32 pixels or more.
    TypeError
        If given a tensor that is laid out as a model's (count, height, width), which `hotcoco.rle.encode` takes.

    Examples
    --------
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
    if is_tensor(bimask) and _is_stacked_first(bimask):
        raise TypeError(
            f"encode reads the shape {tuple(bimask.shape)} as (height, width, count), but this tensor is laid out as "
            "(count, height, width). Use hotcoco.rle.encode"
        )
    pixels = np.asarray(bimask)
    if pixels.dtype.char in "B?":
        return pixels
    if math.prod(pixels.shape[:2]) >= 2**32:  # Before a copy is made.
        raise ValueError(f"size {list(pixels.shape[:2])} must be under 2^32 pixels")
    if pixels.dtype.kind not in "iufc" or not ((pixels == 1) | (pixels == 0)).all():
        raise ValueError(f"a mask of dtype {pixels.dtype} must hold only 0 and 1: threshold it, as in `mask > 0.5`")
    return pixels.astype(bool)


def _is_stacked_first(tensor: Any) -> bool:
    """One that was permuted into (height, width, count) has its masks far apart in memory, and a model's has not."""
    return bool(tensor.ndim == 3 and tensor.shape[2] > 1 and tensor.stride(2) <= tensor.stride(1))


def decode(rleObjs: RLE | Sequence[RLE]) -> NDArray[np.uint8]:
    """Decode RLEs into binary masks.

    Parameters
    ----------
    rleObjs : dict or list of dict
        One RLE, or several of the same size.

    Returns
    -------
    ndarray of uint8
        Of shape (height, width) for one RLE, or (height, width, count) for a list, in column-major order.

    Raises
    ------
    ValueError
        If an RLE's counts are malformed, or run past its size.

    Examples
    --------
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
    """Count the pixels of masks.

    Parameters
    ----------
    rleObjs : dict or list of dict
        One RLE, or several.

    Returns
    -------
    uint32 or ndarray of uint32
        The area of the mask, or of each.

    Raises
    ------
    ValueError
        If an RLE's counts are malformed, or run past its size.

    Examples
    --------
    >>> int(area({"size": [2, 2], "counts": "22"}))
    2
    """
    return mask_ops.areas_of(rleObjs) if isinstance(rleObjs, _SEQUENCES) else mask_ops.area_of(rleObjs)


def toBbox(rleObjs: RLE | Sequence[RLE]) -> NDArray[np.float64]:
    """Find the tight box around masks.

    Parameters
    ----------
    rleObjs : dict or list of dict
        One RLE, or several.

    Returns
    -------
    ndarray of shape (4,) or (count, 4)
        Each box as `[x, y, width, height]`. An empty mask gives zeros.

    Raises
    ------
    ValueError
        If an RLE's counts are malformed, or run past its size.

    Examples
    --------
    >>> toBbox({"size": [2, 2], "counts": "22"})
    array([1., 0., 1., 2.])
    """
    return mask_ops.boxes_of(rleObjs) if isinstance(rleObjs, _SEQUENCES) else mask_ops.box_of(rleObjs)


def merge(rleObjs: Sequence[RLE], intersect: int = 0) -> RLE:
    """Take the union or the intersection of masks.

    Parameters
    ----------
    rleObjs : list of dict
        RLEs of the same size.
    intersect : bool or int, default 0
        Whether to take the intersection instead of the union.

    Returns
    -------
    dict
        The merged RLE.

    Raises
    ------
    TypeError
        If given one RLE instead of a list.

    Examples
    --------
    >>> merge([{"size": [2, 2], "counts": [0, 1, 3]}, {"size": [2, 2], "counts": [1, 1, 2]}])
    {'size': [2, 2], 'counts': b'022'}
    """
    if isinstance(rleObjs, dict):
        raise TypeError("merge takes a list of RLEs, not one RLE")
    return mask_ops.merge(Masks.of_rles(rleObjs), bool(int(intersect)))


def iou(dt: Any, gt: Any, pyiscrowd: ArrayLike) -> Any:
    """Compute the IoU of each detection with each ground truth.

    Parameters
    ----------
    dt, gt : list of dict, or array_like of shape (count, 4)
        The detections and the ground truths: either RLEs on both sides, or boxes on both.
    pyiscrowd : array_like of shape (len(gt),)
        Which ground truths are crowds. For a crowd, the intersection is divided by the detection's area.

    Returns
    -------
    ndarray of shape (len(dt), len(gt)), or list
        The IoUs, with -1 for two masks of different sizes whose boxes overlap. If a side is empty, `[]`.

    Raises
    ------
    TypeError
        If one side has boxes and the other RLEs.
    AssertionError
        If `pyiscrowd` and `gt` differ in length.

    See Also
    --------
    hotcoco.primitives.bbox_iou, hotcoco.primitives.mask_iou : The same numbers, always as an array.

    Examples
    --------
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
    """Convert polygons, boxes or uncompressed RLEs to compressed RLEs.

    Parameters
    ----------
    pyobj : list of list, ndarray of shape (count, 4), list of dict, or dict
        Polygons as `[x1, y1, x2, y2, ...]`, an array of boxes, or RLEs whose `counts` are lists.
    h, w : int
        The image's height and width, in pixels.

    Returns
    -------
    list of dict, or dict
        An RLE for each item, or one RLE for one dict. Use `merge` to join the polygons of one object.

    Raises
    ------
    TypeError
        If `pyobj` is none of these, or holds only lists of four numbers, which might be boxes or polygons.
    IndexError
        If the list is empty.

    Examples
    --------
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
    """Rasterise polygons as RLEs.

    Parameters
    ----------
    poly : list of array_like
        Polygons, each as `[x1, y1, x2, y2, ...]`.
    h, w : int
        The image's height and width, in pixels.

    Returns
    -------
    list of dict
        An RLE for each polygon.

    Examples
    --------
    >>> frPoly([[0, 0, 2, 0, 2, 2, 0, 2]], 3, 3)
    [{'size': [3, 3], 'counts': b'02103'}]
    """
    return mask_ops.compress(Masks.of_polygons(poly, h, w))


def frBbox(bb: NDArray[Any], h: int, w: int) -> list[RLE]:
    """Rasterise boxes as RLEs.

    Parameters
    ----------
    bb : ndarray of shape (count, 4)
        Boxes, each as `[x, y, width, height]`.
    h, w : int
        The image's height and width, in pixels.

    Returns
    -------
    list of dict
        An RLE for each box.

    Examples
    --------
    >>> frBbox(np.array([[0, 0, 2, 2]]), 3, 3)
    [{'size': [3, 3], 'counts': b'02103'}]
    """
    if not isinstance(bb, np.ndarray):
        raise TypeError(f"boxes must be a NumPy array, not a {type(bb).__name__}")
    if bb.ndim != 2 or bb.shape[1] != 4:
        raise ValueError(f"an array is read as boxes, and should have Nx4 dimension, not {bb.shape}")
    return frPoly(box_corners(bb.astype(np.float64)).tolist(), h, w)


def frUncompressedRLE(ucRles: Sequence[RLE], h: int, w: int) -> list[RLE]:
    """Compress RLEs whose `counts` are lists of run lengths.

    Parameters
    ----------
    ucRles : list of dict
        The uncompressed RLEs.
    h, w : int
        Not used, as in pycocotools. Each RLE keeps its own size.

    Returns
    -------
    list of dict
        The compressed RLEs.

    Raises
    ------
    ValueError
        If an RLE is compressed already.

    Examples
    --------
    >>> frUncompressedRLE([{"size": [2, 2], "counts": [2, 2]}], 2, 2)
    [{'size': [2, 2], 'counts': b'22'}]
    """
    if any(isinstance(rle["counts"], str | bytes) for rle in ucRles):
        raise ValueError("this RLE is compressed already: use it as it is")
    return mask_ops.compress(Masks.of_rles(ucRles))
