"""What a result keeps of its evaluation. Everything it reports is computed from this."""

from typing import Any, NamedTuple

import numpy as np

from hotcoco._core.matching import MatchTable
from hotcoco._io.table import Record
from hotcoco._protocols.coco import CocoRules
from hotcoco._protocols.pipeline import Scene

USUAL_IOU = 0.5


class Scope(NamedTuple):
    """What was scored. The outcomes' images and categories are positions in these lists."""

    image_ids: list[Any]
    categories: list[Record]  # Each has an `id`, and usually a `name`. All those chosen, also when they are pooled.
    images_in_ground_truth: int
    images_without_detections: int


class Scored(NamedTuple):
    rules: CocoRules
    scope: Scope
    outcomes: MatchTable
    scene: Scene | None

    @property
    def classes(self) -> list[Record]:
        """What each category of the outcomes stands for."""
        return [{"id": -1, "name": "all"}] if self.rules.settings.class_agnostic else self.scope.categories

    def class_at(self, category_id: Any) -> int:
        for position, category in enumerate(self.classes):
            if category["id"] == category_id:
                return position
        raise ValueError(f"the category {category_id!r} was not scored: give an `id` of `per_class`")

    def lane_at(self, iou: float | None) -> int:
        """The lane of all areas at one of the evaluation's thresholds, by default the one nearest to 0.5."""
        thresholds = self.rules.settings.iou_thrs
        if iou is None:
            return int(np.abs(np.subtract(thresholds, USUAL_IOU)).argmin())
        if not (near := self.rules.thresholds_at(iou)):
            scored = ", ".join(f"{each:g}" for each in thresholds)
            raise ValueError(f"iou={iou!r} is not among the thresholds that were scored, {scored}: add it to iou_thrs")
        return near[0]
