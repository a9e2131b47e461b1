"""The parameters of a `COCOeval`."""

import copy
import typing
from collections.abc import Sequence
from typing import Any

import numpy as np

from hotcoco._compat.lazy import snapshot
from hotcoco._core.settings import IOU_TYPES, Settings, settings_from
from hotcoco._geometry import coco_defaults


class CocoParams(typing.Protocol):
    """What the engine reads of any package's parameters, in pycocotools' spelling."""

    iouType: str
    imgIds: Sequence[Any]
    catIds: Sequence[Any]
    useCats: int
    iouThrs: Sequence[float]
    recThrs: Sequence[float]
    maxDets: Sequence[int]
    areaRng: Sequence[Sequence[float]]
    areaRngLbl: Sequence[str]


class Params:
    """What to evaluate, and how. The attributes may be edited until `COCOeval.evaluate` is called.

    `imgIds`, `catIds`: the images and categories. `useCats = 0` ignores categories.
    `iouThrs`, `recThrs`: the thresholds for a match, and the recalls at which precision is sampled.
    `maxDets`: the limits on detections for each image and category.
    `areaRng`, `areaRngLbl`: the ranges of object area, both ends included, and their names.
    `kpt_oks_sigmas`: for keypoints, each one's tolerance.
    """

    __module__ = "hotcoco.cocoeval"

    imgIds: Any
    catIds: Any
    iouThrs: Any
    recThrs: Any
    maxDets: Any
    areaRng: Any
    areaRngLbl: Any
    useCats: int
    kpt_oks_sigmas: Any

    def __init__(self, iouType: str = "segm") -> None:
        require_iou_type(iouType)
        if iouType == "keypoints":
            self.setKpParams()
        else:
            self.setDetParams()
        self.iouType = iouType
        self.useSegm: int | None = None

    def setDetParams(self) -> None:
        """Reset to the standard for boxes and masks."""
        _reset(self, "bbox")

    def setKpParams(self) -> None:
        """Reset to the standard for keypoints."""
        _reset(self, "keypoints")
        self.kpt_oks_sigmas = coco_defaults.person_sigmas()


def require_iou_type(iou_type: str) -> None:
    if iou_type not in IOU_TYPES:
        raise ValueError(f"iouType not supported: {iou_type!r} is not one of {', '.join(IOU_TYPES)}")


def settings_of(params: CocoParams, iou_type: str | None = None) -> Settings:
    """Translate the parameters for the core."""
    return settings_from(params, iou_type or params.iouType)


def is_array_like(obj: object) -> bool:
    return hasattr(obj, "__iter__") and hasattr(obj, "__len__")


def as_collection(values: Any) -> Any:
    return values if is_array_like(values) else [values]


def copy_of(params: Any) -> Any:
    """A deep copy, which for a plain `Params` is quick however many ids it holds."""
    if type(params) is not Params:
        return copy.deepcopy(params)
    twin = copy.copy(params)
    vars(twin).update(snapshot(vars(params)))
    return twin


def sorted_distinct(ids: Any) -> list[Any]:
    """The ids as NumPy's scalars, as `evaluate()` leaves them in the parameters."""
    # Without the counts, `np.unique` imports `numpy.ma`, which takes a tenth of an evaluation's time.
    return list(np.unique(ids, return_counts=True)[0])


def _reset(params: Params, iou_type: str) -> None:
    ranges = coco_defaults.area_ranges(iou_type)
    params.imgIds, params.catIds = [], []
    params.iouThrs, params.recThrs = coco_defaults.iou_thresholds(), coco_defaults.recall_thresholds()
    params.maxDets = coco_defaults.max_dets(iou_type)
    params.areaRng, params.areaRngLbl = list(ranges.values()), list(ranges)
    params.useCats = 1
