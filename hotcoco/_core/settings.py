"""The frozen value that says how to evaluate."""

import operator
from typing import Any, NamedTuple

import numpy as np

from hotcoco._kernels.matching.greedy import MatchRule

IOU_TYPES = ("bbox", "segm", "keypoints")
NO_LIMIT = 2**31 - 1


class Settings(NamedTuple):
    iou_type: str
    iou_thrs: tuple[float, ...]
    max_dets: tuple[int, ...]  # Ascending.
    area_ranges: tuple[tuple[Any, Any], ...]  # The bounds keep their types, which decide how float32 areas compare.
    area_names: tuple[str, ...]
    variances: tuple[float, ...] = ()  # (2 * sigma)^2 of each keypoint.
    class_agnostic: bool = False
    rule: MatchRule = MatchRule.COCO_RULE

    @property
    def num_lanes(self) -> int:
        return len(self.area_ranges) * len(self.iou_thrs)

    @property
    def similarity_name(self) -> str:
        return "OKS" if self.iou_type == "keypoints" else "IoU"

    def lane(self, area: int, threshold: int) -> int:
        return area * len(self.iou_thrs) + threshold


def settings_from(params: Any, iou_type: str) -> Settings:
    """From anything with the attributes of `Params`."""
    sigmas = np.asarray(params.kpt_oks_sigmas) if iou_type == "keypoints" else np.empty(0)
    if iou_type == "keypoints" and (sigmas.ndim != 1 or not len(sigmas)):
        raise ValueError(f"kpt_oks_sigmas has shape {sigmas.shape}, but needs one number for each keypoint")
    return Settings(
        iou_type=iou_type,
        iou_thrs=tuple(map(float, params.iouThrs)),
        max_dets=tuple(min(operator.index(limit), NO_LIMIT) for limit in params.maxDets),
        area_ranges=tuple((bounds[0], bounds[1]) for bounds in params.areaRng),
        area_names=tuple(getattr(params, "areaRngLbl", ())),
        variances=tuple(map(float, (sigmas * 2) ** 2)),
        class_agnostic=not params.useCats,
    )
