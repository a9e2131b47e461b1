"""What changed between two models: the objects that only one finds, and the false positives that only one makes."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Flags, Ints, Row
from hotcoco.result import Result

_NOBODY = np.empty(0, np.intp)


@dataclass(frozen=True, repr=False, eq=False)
class Changes(Analysis):
    """What b does differently from a.

    Attributes
    ----------
    stats : dict of str to int
        The length of each of the four lists.
    newly_found, newly_missed : list of dict
        The objects that only b finds, and that only a finds. Each has its `image_id`, `file_name`, `category_id`,
        `name`, `gt_id` and `bbox`, and the `score` and `row` of the one detection that finds it.
    new_false_positives, fixed_false_positives : list of dict
        The false positives that only b makes, and that only a makes. They have the same keys, with the detection's
        `bbox`, and None as `gt_id`.
    scores : pair of float or None
        The thresholds on a's and on b's scores. None is for a model that finds nothing, so all its detections count.
    iou : float
        The threshold for a match.
    """

    __module__ = "hotcoco.analysis"

    newly_found: list[Row]
    newly_missed: list[Row]
    new_false_positives: list[Row]
    fixed_false_positives: list[Row]
    scores: tuple[float | None, float | None]
    iou: float

    def __str__(self) -> str:
        of_a, of_b = ("any score" if score is None else f"score >= {score:.4g}" for score in self.scores)
        stats = self.stats
        return (
            f"With A at {of_a} and B at {of_b}, at IoU {self.iou:g}:\n"
            f"objects: {stats['newly_found']:,} newly found, {stats['newly_missed']:,} newly missed\n"
            f"false positives: {stats['new_false_positives']:,} new, {stats['fixed_false_positives']:,} fixed"
        )


def changes(
    a: Result, b: Result, *, score: float | Sequence[float | None] | None = None, iou: float | None = None
) -> Changes:
    """List the objects that only one of two models finds, and the false positives that only one makes.

    Two false positives are the same if they have one image and class, and overlap by at least `iou`.

    Parameters
    ----------
    a, b : Result
        Two evaluations on the same ground truth, with the same settings and with their shapes.
    score : float or pair of float, optional
        The threshold on the score, for both or for each. The default is each model's threshold with the best F1.
    iou : float, optional
        One of the evaluation's thresholds for a match. The default is 0.5, or the nearest to it.

    Returns
    -------
    Changes
        The four lists, each with the highest score first, and their lengths.

    Raises
    ------
    InputError
        If the two differ in their images, their ground truth or their settings, or have not kept their shapes.

    Examples
    --------
    >>> import hotcoco
    >>> a, b = (hotcoco.evaluate("examples/instances.json", f"examples/{name}.json") for name in ("boxes", "boxes_v2"))
    >>> list(hotcoco.analysis.changes(a, b).stats)
    ['newly_found', 'newly_missed', 'new_false_positives', 'fixed_false_positives']
    """
    _common.require_comparable(a, b)
    if not a.has_shapes or not b.has_shapes:
        raise InputError("to see what changed, both results need their shapes: make them with keep_shapes=True")
    score_of_a, score_of_b = _pair(score)
    before = _Model(a, iou, score_of_a)
    after = _Model(b, iou, score_of_b)

    found_before, found_after = before.is_found[before.objects], after.is_found[after.objects]
    shared = a.overlaps_with(b, before.false_positives, after.false_positives, min_similarity=before.matches.iou)
    empty_before, empty_after = before.without_extent(), after.without_extent()
    shared_before = [*shared.gt_index, *(at for key in empty_after for at in empty_before.get(key, ()))]
    shared_after = [*shared.dt_index, *(at for key in empty_before for at in empty_after.get(key, ()))]
    lists = {
        "newly_found": after.object_rows(after.objects[found_after & ~found_before]),
        "newly_missed": before.object_rows(before.objects[found_before & ~found_after]),
        "new_false_positives": after.detection_rows(np.setdiff1d(after.false_positives, shared_after)),
        "fixed_false_positives": before.detection_rows(np.setdiff1d(before.false_positives, shared_before)),
    }
    stats = {key: len(rows) for key, rows in lists.items()}
    return Changes(stats, **lists, scores=(before.score, after.score), iou=before.matches.iou)


def _pair(score: Any) -> list[float | None]:
    pair = [score, score] if score is None or isinstance(score, numbers.Real) else score
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise InputError(f"score must be a number, or a pair with one for each model, not {score!r}")
    return [None if each is None else _common.number("score", each) for each in pair]


class _Model:
    """One model at its threshold."""

    def __init__(self, result: Result, iou: float | None, score: float | None) -> None:
        self.result = result
        self.matches = result.matches(iou)
        self.score = _common.best_score(self.matches) if score is None else score
        lowest = -np.inf if self.score is None else self.score
        detections, objects = self.matches.detections, self.matches.objects
        self.false_positives = np.flatnonzero((detections["status"] == "fp") & (detections["score"] >= lowest))
        self.is_found: Flags = ~objects["ignored"] & ~self.matches.missed(lowest)
        # The same ground truth may have come in another order, or as arrays without its ids.
        self.boxes = result.shapes(detections=_NOBODY).objects["bbox"]
        keys = objects["place"], *self.boxes.round(2).T, objects["ignored"], objects["image_index"]
        self.objects = np.lexsort((*keys, objects["class_index"]))

    def without_extent(self) -> dict[Any, list[int]]:
        """Group the false positives that overlap nothing, not even their own copies, by all that there is to them."""
        detections, at = self.matches.detections, self.false_positives
        boxes = self.result.shapes(at, _NOBODY).detections["bbox"]
        has_extent = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
        groups: dict[Any, list[int]] = {}
        for index, box in zip(at[~has_extent].tolist(), boxes[~has_extent], strict=True):
            key = detections["image_index"][index], detections["category_id"][index], box.tobytes()
            groups.setdefault(key, []).append(index)
        return groups

    def object_rows(self, at: Ints) -> list[Row]:
        objects = self.matches.objects
        return self._rows(objects["dt_index"][at], objects["id"][at].tolist(), self.boxes[at].tolist())

    def detection_rows(self, at: Ints) -> list[Row]:
        return self._rows(at, [None] * len(at), self.result.shapes(at, _NOBODY).detections["bbox"].tolist())

    def _rows(self, at: Ints, gt_ids: list[Any], boxes: list[list[float]]) -> list[Row]:
        images, classes = self.result.images, self.result.categories
        found = {key: column[at].tolist() for key, column in self.matches.detections.items()}
        rows = [
            {
                "image_id": found["image_id"][place],
                "file_name": images[found["image_index"][place]].get("file_name"),
                "category_id": found["category_id"][place],
                "name": classes[found["class_index"][place]]["name"],
                "gt_id": gt_ids[place],
                "bbox": boxes[place],
                "score": found["score"][place],
                "row": found["row"][place],
            }
            for place in range(len(at))
        ]
        return sorted(rows, key=lambda row: -row["score"])
