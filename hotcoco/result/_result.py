"""The class that users see. It checks their arguments, and the modules beside it compute."""

import functools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.matching import MatchTable
from hotcoco._core.settings import NO_LIMIT
from hotcoco._core.summary import UNDEFINED
from hotcoco._protocols.coco import CocoRules
from hotcoco._protocols.pipeline import Scene
from hotcoco._utils.tables import cell, html_table, strict_json
from hotcoco._version import __version__
from hotcoco.result import _classes, _confusion, _images, _storage
from hotcoco.result._scored import Scope, Scored


class Result:
    """The scores of one evaluation. `stats` holds the table's numbers, and `str(result)` is the table.

    Everything else is computed when it is asked for, from the inputs as they were when they were scored.
    Where a method takes `iou=None`, it is one of the evaluation's thresholds, by default the nearest to 0.5.

    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> [row["name"] for row in result.per_class]
    ['person', 'car', 'dog']
    >>> result.confusion_matrix().shape
    (4, 4)
    """

    __module__ = "hotcoco"

    def __init__(self, rules: CocoRules, scope: Scope, outcomes: MatchTable, scene: Scene | None = None) -> None:
        """`scene` is None where the boxes and masks were not kept."""
        own = scope._replace(image_ids=list(scope.image_ids), categories=list(map(dict, scope.categories)))
        self._summarize(Scored(rules, own, outcomes, scene))

    def _summarize(self, scored: Scored) -> None:
        self._scored, self._curves = scored, scored.rules.curves(scored.outcomes)
        self.stats, self._table = scored.rules.summarize(self._curves, scored.classes)

    @property
    def per_class(self) -> list[dict[str, Any]]:
        """A dict for each class, ready for `pandas.DataFrame`. An undefined score is None.

        The keys are `id`, `name`, `num_gt`, `AP`, `AP50`, `AP75` and `AR`; then the best `F1` at IoU 0.5, the
        `score_threshold` that gives it, and the `precision` and `recall` of the detections with at least that score.
        """
        return list(map(dict, self._class_rows))

    @functools.cached_property
    def _class_rows(self) -> list[dict[str, Any]]:
        return _classes.class_rows(self._scored, self._curves)

    def confusion_matrix(self, score: float = 0.5, iou: float = 0.5) -> NDArray[np.int64]:
        """Counts of shape `(K + 1, K + 1)`: rows for ground truth and columns for detections, as in `per_class`.

        Detections with at least this score match objects of any class. The last column holds the objects
        that nothing matched, and the last row the detections that matched nothing.
        """
        if not 0 < iou <= 1:
            raise ValueError(f"iou must be above 0 and at most 1, not {iou!r}")
        if self._scored.scene is None:
            raise ValueError(
                "a streamed result has no confusion matrix: matching across classes needs the boxes, masks or "
                "keypoints, which streaming does not keep. Score the same predictions with hotcoco.evaluate"
            )
        return _confusion.confusion_matrix(self._scored, self._scored.scene, _checked_score(score), float(iou))

    def worst_images(self, n: int = 10, score: float = 0.5, iou: float | None = None) -> list[dict[str, Any]]:
        """The `n` images with the most misses and false positives among the detections with at least this score.

        Each is a dict of `image_id`, `num_gt`, `misses` and `false_positives`. A faultless image is never listed.
        """
        if operator.index(n) < 0:
            raise ValueError(f"n must be at least 0, not {n}")
        return _images.worst_images(self._scored, n, _checked_score(score), self._scored.lane_at(iou))

    def to_dict(self) -> dict[str, Any]:
        """`version`, `settings`, the counts of `images`, `stats` and `per_class`, as strict JSON."""
        scope = self._scored.scope
        images = {
            "scored": len(scope.image_ids),
            "in_ground_truth": scope.images_in_ground_truth,
            "without_detections": scope.images_without_detections,
        }
        document = {"version": __version__, "settings": self._settings(), "images": images, "stats": self.stats}
        strict: dict[str, Any] = strict_json(document | {"per_class": self._class_rows})
        return strict

    def _settings(self) -> dict[str, Any]:
        rules, settings = self._scored.rules, self._scored.rules.settings
        return {
            "protocol": rules.name,
            "iou_type": settings.iou_type,
            "iou_thrs": settings.iou_thrs,
            "max_dets": [None if limit == NO_LIMIT else limit for limit in settings.max_dets],
            "area_ranges": dict(zip(settings.area_names, settings.area_ranges, strict=True)),
            "sigmas": rules.sigmas,
            "image_ids": rules.image_ids,
            "category_ids": rules.category_ids,
            "class_agnostic": settings.class_agnostic,
            "category_map": rules.options.get("category_map"),
        }

    def __str__(self) -> str:
        return self._table

    __repr__ = __str__

    def _repr_html_(self) -> str:
        rules, scope = self._scored.rules, self._scored.scope
        stats = [list(self.stats), [cell(None if score == UNDEFINED else score) for score in self.stats.values()]]
        caption = f"{rules.name.upper()} {rules.settings.iou_type}, images: {len(scope.image_ids):,}"
        classes = html_table(_classes.class_cells(self._class_rows), "Scores by class")
        return f"{html_table(stats, caption)}<details><summary>Classes</summary>{classes}</details>"

    def __getstate__(self) -> dict[str, Any]:
        return _storage.store(self._scored)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._summarize(_storage.restore(state))


def _checked_score(score: float) -> float:
    if math.isnan(score):
        raise ValueError("score must be a number, not NaN")
    return float(score)
