"""The parameters of a `COCOeval`."""

import copy
import operator
import typing
from collections.abc import Sequence
from typing import Any

import numpy as np

from hotcoco._compat.number_types import TypedKeypoints
from hotcoco._core.geometry import Geometry
from hotcoco._core.settings import NO_LIMIT, Matcher, Settings
from hotcoco._geometry import GEOMETRIES, coco_defaults
from hotcoco._geometry.skeletons import person_sigmas
from hotcoco._kernels.compat.plain_objects import is_sorted_already, snapshot
from hotcoco._protocols.coco import COCO
from hotcoco._protocols.settings import defaults_of

_FEW_IDS = 100  # For fewer, `np.unique` takes longer to start than Python takes to sort.
IOU_TYPES = ("bbox", "segm", "keypoints")
# pycocotools takes any threshold above 1 as 1.
_CAPPED = COCO._replace(matcher=Matcher(least_matching=lambda thresholds: np.minimum(thresholds, 1.0)))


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

    Parameters
    ----------
    iouType : {"segm", "bbox", "keypoints"}, default "segm"
        What to compare. It decides the defaults.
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
        self.kpt_oks_sigmas = person_sigmas()


def require_iou_type(iou_type: str) -> None:
    if iou_type not in IOU_TYPES:
        raise ValueError(f"iouType not supported: {iou_type!r} is not one of {', '.join(IOU_TYPES)}")


def settings_of(params: CocoParams, iou_type: str | None = None) -> Settings:
    """Translate the parameters for the core."""
    return Settings(
        _CAPPED,
        _geometry_of(params, iou_type or params.iouType),
        iou_thrs=tuple(map(float, params.iouThrs)),
        max_dets=tuple(min(operator.index(limit), NO_LIMIT) for limit in params.maxDets),
        area_ranges=tuple((bounds[0], bounds[1]) for bounds in params.areaRng),
        area_names=tuple(getattr(params, "areaRngLbl", ())),
        class_agnostic=not params.useCats,
        keeps_accidents=True,
    )


def _geometry_of(params: Any, iou_type: str) -> Geometry[Any]:
    if iou_type != "keypoints":
        return GEOMETRIES[iou_type]()
    sigmas = np.asarray(params.kpt_oks_sigmas)
    if sigmas.ndim != 1 or not len(sigmas):
        raise ValueError(f"kpt_oks_sigmas has shape {sigmas.shape}, but needs one number for each keypoint")
    return TypedKeypoints(sigmas)


def standard_of(iou_type: str) -> tuple[dict[str, list[float]], list[int]]:
    """Give COCO's ranges of area and limits on detections, as new lists."""
    defaults = defaults_of(GEOMETRIES["keypoints" if iou_type == "keypoints" else "bbox"], COCO)
    return {name: list(bounds) for name, bounds in defaults["area_ranges"].items()}, list(defaults["max_dets"])


def is_array_like(obj: object) -> bool:
    return hasattr(obj, "__iter__") and hasattr(obj, "__len__")


def as_collection(values: Any) -> Any:
    return values if is_array_like(values) else [values]


def copy_of(params: Any) -> Any:
    """A deep copy, which for one of our own classes is quick however many ids it holds."""
    if not type(params).__module__.startswith("hotcoco."):
        return copy.deepcopy(params)
    twin = object.__new__(type(params))
    vars(twin).update(snapshot(vars(params)))
    return twin


def begin_evaluation(params: Any, ids_name: str) -> None:
    """Print and settle what `evaluate()` does before it prepares. `ids_name` is the attribute that lists the images."""
    print("Running per image evaluation...")
    if params.useSegm is not None:
        params.iouType = "segm" if params.useSegm == 1 else "bbox"
        print(f"useSegm (deprecated) is not None. Running {params.iouType} evaluation")
    print(f"Evaluate annotation type *{params.iouType}*")
    setattr(params, ids_name, sorted_distinct(getattr(params, ids_name)))
    if params.useCats:
        params.catIds = sorted_distinct(params.catIds)
    params.maxDets = sorted(params.maxDets)


def sorted_distinct(ids: Any) -> list[Any]:
    """The ids as NumPy's scalars, as `evaluate()` leaves them in the parameters."""
    if is_sorted_already(ids):
        return list(ids)
    if type(ids) is list and len(ids) < _FEW_IDS and all(type(each) is int for each in ids):
        return list(np.array(sorted(set(ids))))
    # Without the counts, `np.unique` imports `numpy.ma`, which is slow beside an evaluation.
    return list(np.unique(ids, return_counts=True)[0])


def _reset(params: Params, iou_type: str) -> None:
    ranges, limits = standard_of(iou_type)
    params.imgIds, params.catIds = [], []
    params.iouThrs, params.recThrs = coco_defaults.iou_thresholds(), coco_defaults.recall_thresholds()
    params.maxDets = limits
    params.areaRng, params.areaRngLbl = list(ranges.values()), list(ranges)
    params.useCats = 1
