"""faster_coco_eval's functions on masks. Most are pycocotools'."""

import numbers
from typing import Any

import numpy as np

from hotcoco import mask
from hotcoco._data.annotations import to_rle
from hotcoco._data.table import Record
from hotcoco._kernels.masks.boundary import boundaries
from hotcoco._kernels.masks.masks import Masks
from hotcoco.mask import RLE, decode, encode, iou, merge, toBbox

__all__ = ["area", "decode", "encode", "frPyObjects", "iou", "merge", "rleToBoundary", "segmToRle", "toBbox"]

_NUMBERS_IN_A_BOX = 4
_NUMBERS_IN_A_TRIANGLE = 6


def area(rleObjs: Any) -> Any:
    """Count the pixels of one mask or of several, as 64-bit integers."""
    return mask.area(rleObjs).astype(np.uint64)


def frPyObjects(objs: Any, h: int, w: int) -> Any:
    """Rasterise shapes. Unlike in pycocotools, a box may be a list, and one box or polygon may come alone."""
    first = objs[0] if isinstance(objs, list | tuple) and objs else None
    if isinstance(first, numbers.Real):
        return frPyObjects([objs], h, w)[0]
    if isinstance(first, list | tuple) and all(len(each) == _NUMBERS_IN_A_BOX for each in objs):
        objs = np.array(objs)
    return mask.frPyObjects(objs, h, w)


def segmToRle(segm: Any, w: int, h: int) -> RLE:
    """Turn polygons or counts into one compressed RLE. Polygons that enclose nothing give an empty mask."""
    if isinstance(segm, list | tuple) and all(len(part) < _NUMBERS_IN_A_TRIANGLE for part in segm):
        segm = {"size": [h, w], "counts": [h * w]} if segm else {"size": [0, 0], "counts": b""}
    rle = to_rle({"segmentation": segm, "image_id": 0}, lambda: {0: {"height": h, "width": w}})
    counts = rle["counts"]
    return {"size": list(rle["size"]), "counts": counts.encode() if isinstance(counts, str) else counts}


def rleToBoundary(rle: RLE, dilation_ratio: float = 0.02, backend: str = "mask_api") -> Record:
    """Keep the pixels of a mask that are near its outline. Every `backend` gives the same."""
    return boundaries(Masks.of_rles([rle]), dilation_ratio)[0]
