"""COCO's rules, which the other protocols amend."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hotcoco._compat.params import Params
from hotcoco._core import checks, instances, summary
from hotcoco._core.cells import Cells
from hotcoco._core.curves import Curves
from hotcoco._core.instances import Instances
from hotcoco._core.matching import MatchTable, accumulate
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings, settings_from
from hotcoco._geometry import coco_defaults
from hotcoco._io.table import Record
from hotcoco._options import Options, checked, params_for

THRESHOLD_TOLERANCE = 1e-6


class Summary(NamedTuple):
    stats: dict[str, float]
    table: str


class CocoRules:
    """`image_ids` and `category_ids` are those that the options chose, or None for all."""

    name: ClassVar[str] = "coco"

    def __init__(self, iou_type: str, options: Options) -> None:
        self.options = checked(options)
        chosen = params_for(iou_type, self.options)
        params = Params(iou_type)
        vars(params).update(self.defaults() | chosen)
        self.settings: Settings = settings_from(params, iou_type)
        self.image_ids: list[Any] | None = chosen.get("imgIds")
        self.category_ids: list[Any] | None = chosen.get("catIds")
        self.sigmas: list[float] | None = params.kpt_oks_sigmas.tolist() if iou_type == "keypoints" else None
        names = self.settings.area_names
        self.area_suffixes = (
            {name: f"_{name}" for name in names[1:]} if "areaRng" in chosen else summary.standard_suffixes(names)
        )

    def defaults(self) -> dict[str, Any]:
        """The attributes of `Params` in which this protocol differs from COCO's."""
        return {}

    def objects(self, gt: Selection, dt: Selection) -> tuple[Instances, Instances]:
        """Which annotations take part, and which are ignored."""
        truths = instances.truths(gt, self.settings, instances.coco_ignore(gt, self.settings.iou_type))
        checks.warn_of_zero_id(gt, truths)
        checks.warn_of_federated(gt.images())
        return truths, instances.detections(dt, self.settings)

    def in_tie_order(self, outcomes: MatchTable, cells: Cells, dt: Instances) -> MatchTable:
        """Tied scores rank by image and then as given, which is the cells' own order."""
        return outcomes

    def curves(self, outcomes: MatchTable) -> Curves:
        return accumulate(outcomes, self.settings, coco_defaults.recall_thresholds(), self.settings.max_dets)

    def summarize(self, curves: Curves, categories: Sequence[Record]) -> Summary:
        limits = self.settings.max_dets
        if self.settings.iou_type == "keypoints":
            lines = summary.keypoint_lines(limits[-1], self.area_suffixes)
        else:
            lines = summary.box_lines(limits, limits[-1], self.area_suffixes)
        stats = {line.key: self.score(curves, line) for line in lines}
        table = (summary.format_line(line, self.settings.iou_thrs, stats[line.key]) for line in lines)
        return Summary(stats, "\n".join(table))

    def score(self, curves: Curves, line: summary.Line) -> float:
        thresholds = None if line.iou is None else self.thresholds_at(line.iou)
        areas, limits = [self.settings.area_names.index(line.area)], [self.settings.max_dets.index(line.max_det)]
        return float(
            summary.mean_of(curves.precision if line.is_precision else curves.recall, thresholds, areas, limits)
        )

    def thresholds_at(self, iou: float) -> list[int]:
        """The thresholds that stand for this one, although they may have passed through float32."""
        near: list[int] = np.flatnonzero(np.abs(np.array(self.settings.iou_thrs) - iou) <= THRESHOLD_TOLERANCE).tolist()
        return near
