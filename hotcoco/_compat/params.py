"""The parameters of a `COCOeval`."""

import copy
from typing import Any

import numpy as np

from hotcoco._compat.lazy import snapshot
from hotcoco._core.settings import IOU_TYPES
from hotcoco._geometry import coco_defaults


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
        if iouType not in IOU_TYPES:
            raise ValueError(f"iouType not supported: {iouType!r} is not one of {', '.join(IOU_TYPES)}")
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
