"""What `evaluate` returns."""

from typing import Any, NamedTuple

from hotcoco._data.table import Record
from hotcoco._detection.outcomes import Outcomes
from hotcoco._protocols.coco import CocoRules
from hotcoco._protocols.pipeline import Scene

__all__ = ["Result"]


class Scope(NamedTuple):
    """What was scored. The outcomes' images and categories are positions in these lists."""

    image_ids: list[Any]
    categories: list[Record]  # Each has an `id`, and usually a `name`. All those chosen, also when they are pooled.
    images_in_ground_truth: int
    images_without_detections: int


class Result:
    """The scores of one evaluation. `stats` holds the table's numbers, and `str(result)` is the table."""

    def __init__(self, rules: CocoRules, scope: Scope, outcomes: Outcomes, scene: Scene | None = None) -> None:
        """`scene` is None where the boxes and masks were not kept."""
        self._rules, self._scope, self._outcomes, self._scene = rules, scope, outcomes, scene
        self._classes = [{"id": -1, "name": "all"}] if rules.settings.class_agnostic else scope.categories
        self._curves = rules.curves(outcomes)
        self.stats, self._table = rules.summarize(self._curves, self._classes)

    def __str__(self) -> str:
        return self._table

    def to_dict(self) -> dict[str, Any]:
        return {"stats": dict(self.stats)}
