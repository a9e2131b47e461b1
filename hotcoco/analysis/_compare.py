"""Whether one model is really better than another: a paired bootstrap over images."""

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco._utils.tables import Cells, cell, signed, text_table
from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Floats, Row
from hotcoco.analysis._interval import bounds, method, resampled, score_of
from hotcoco.result import Result

_CLASSES_PRINTED = 10
_CHOICES = ("image_ids", "category_ids")  # The fingerprint shows whether they chose the same.
_NOT_RULES = (*_CHOICES, "category_map")  # Each model may have labels of its own.
_ROUNDING = 1e-12  # Equal scores can differ by this much when they are summed in another order.


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Analysis):
    """The difference between two models, b minus a.

    Attributes
    ----------
    stats : dict
        The headline AP of `a` and of `b`, their `difference`, and its interval from `low` to `high`.
    verdict : {"better", "worse", "unclear"}
        What b is. It is "unclear" if the interval includes 0.
    scores : dict of str to dict
        The keys of `stats`, for each AP and AR in `Result.stats`.
    per_class : list of dict
        Each class's `id`, `name`, `num_gt`, the keys of `stats`, and `certainty`: the share of all resamples that
        have the class, and in which it moves the same way.
    moved : list of dict
        The rows of `per_class` whose move is beyond the noise, the surest first.
    resamples, confidence, seed
        As they were given.
    """

    __module__ = "hotcoco.analysis"

    verdict: Literal["better", "worse", "unclear"]
    scores: dict[str, Row]
    per_class: list[Row]
    moved: list[Row]
    resamples: int
    confidence: float
    seed: int

    def __str__(self) -> str:
        parts = [verdict_of(self), text_table(cells_of("score", self.scores.items()))]
        if self.moved:
            parts.append(f"{moved_heading(self)}\n{text_table(moved_cells(self))}")
        return "\n\n".join([*parts, method(self.resamples, self.confidence)])


def verdict_of(comparison: Comparison) -> str:
    stats = comparison.stats
    opening = {"better": "B is better than A", "worse": "B is worse than A", "unclear": "B cannot be told from A"}
    return (
        f"{opening[comparison.verdict]}: AP changes by {signed(stats['difference'])}, with a "
        f"{_common.percent(comparison.confidence)} interval from {signed(stats['low'])} to {signed(stats['high'])}."
    )


def moved_heading(comparison: Comparison) -> str:
    count = len(comparison.moved)
    shown = f" (the first {_CLASSES_PRINTED} of {count})" if count > _CLASSES_PRINTED else ""
    return f"Classes that moved beyond the noise, the surest first{shown}:"


def moved_cells(comparison: Comparison) -> Cells:
    return class_cells(comparison.moved[:_CLASSES_PRINTED])


def class_cells(rows: list[Row]) -> Cells:
    counts = ["objects", *(str(row["num_gt"]) for row in rows)]
    cells = cells_of("class", ((row["name"], row) for row in rows))
    return [[name, count, *rest] for (name, *rest), count in zip(cells, counts, strict=True)]


def cells_of(first: str, rows: Iterable[tuple[str, Row]]) -> Cells:
    changes = ("difference", "low", "high")
    body = ([name, cell(row["a"]), cell(row["b"]), *(signed(row[key]) for key in changes)] for name, row in rows)
    return [[first, "A", "B", *changes], *body]


def compare(a: Result, b: Result, *, resamples: int = 1000, confidence: float = 0.95, seed: int = 0) -> Comparison:
    """Say whether b is better than a, by drawing the images again with replacement and scoring both on each draw.

    The interval covers the choice of images. It does not cover the randomness of training.

    Parameters
    ----------
    a, b : Result
        Two evaluations on the same ground truth, with the same settings.
    resamples : int, default 1000
        How many datasets to draw, up to 100,000.
    confidence : float, default 0.95
        The share of them that an interval holds.
    seed : int, default 0
        The same seed gives the same intervals, on any number of threads.

    Returns
    -------
    Comparison
        The differences with percentile intervals, for the scores and for each class.

    Raises
    ------
    InputError
        If the two differ in their images, their ground truth or their settings.

    Examples
    --------
    >>> import hotcoco, json
    >>> with open("examples/boxes.json") as file:
    ...     boxes = json.load(file)
    >>> a, b = (hotcoco.evaluate("examples/instances.json", each) for each in (boxes[::2], boxes))
    >>> hotcoco.analysis.compare(a, b).stats["difference"] > 0
    True
    """
    _require_comparable(a, b)
    confidence = _common.fraction("confidence", confidence, may_be_one=False)
    drawn_a, drawn_b = resampled([a, b], resamples, seed)
    scores = {
        key: _change(score_of(a, key), score_of(b, key), drawn_b.stats[key] - values, confidence)
        for key, values in drawn_a.stats.items()
    }
    # A streamed result without `gt` also lists the classes that only its own detections have.
    of_b = {row["id"]: (row["AP"], values) for row, values in zip(b.per_class, drawn_b.class_ap.T, strict=True)}
    per_class, sureness = [], []
    for row, values in zip(a.per_class, drawn_a.class_ap.T, strict=True):
        ap_of_b, values_of_b = of_b.get(row["id"], (None, values))
        changes = _without_rounding(values_of_b - values)
        change = _change(row["AP"], ap_of_b, changes, confidence)
        certainty = None if change["difference"] is None else float(np.mean(changes * change["difference"] > 0))
        per_class.append({key: row[key] for key in ("id", "name", "num_gt")} | change | {"certainty": certainty})
        if certainty is not None and certainty >= (1 + confidence) / 2:
            spread = float(np.nanstd(changes)) / abs(change["difference"])
            sureness.append((-certainty, spread, len(per_class) - 1))
    stats, moved = dict(scores["AP"]), [per_class[at] for *_, at in sorted(sureness)]
    return Comparison(stats, _verdict(stats), scores, per_class, moved, int(resamples), confidence, int(seed))


def _without_rounding(changes: Floats) -> Floats:
    return np.where(np.abs(changes) < _ROUNDING, 0.0, changes)


def _change(a: float | None, b: float | None, changes: Floats, confidence: float) -> Row:
    difference = None if a is None or b is None else b - a
    return {"a": a, "b": b, "difference": difference, **bounds(_without_rounding(changes), confidence)}


def _verdict(stats: Row) -> Literal["better", "worse", "unclear"]:
    if stats["low"] is None or stats["low"] <= 0 <= stats["high"]:
        return "unclear"
    return "better" if stats["low"] > 0 else "worse"


def _require_comparable(a: Result, b: Result) -> None:
    _common.require_result(a)
    _common.require_result(b)
    ids_a, ids_b = ([image["id"] for image in each.images] for each in (a, b))
    if ids_a != ids_b:
        raise InputError(
            f"the two results are for different images, {len(ids_a):,} and {len(ids_b):,} with "
            f"{len(set(ids_a) & set(ids_b)):,} in common. Compare each one's subset() of those"
        )
    keys = "settings", "fingerprint", "fields_fingerprint"
    if reason := mismatch(*({key: getattr(each, key) for key in keys} for each in (a, b))):
        raise InputError(f"the two results cannot be compared: {reason}")


def mismatch(a: Mapping[str, Any], b: Mapping[str, Any]) -> str | None:
    """Say why the scores of two `Result.to_dict()` do not measure the same thing, if they do not."""
    differing = [key for key, value in b["settings"].items() if a["settings"].get(key, value) != value]
    for key in differing:
        if key not in _NOT_RULES:
            return f"their {key} differs, {reprlib.repr(a['settings'][key])} and {reprlib.repr(b['settings'][key])}"
    fingerprints = a.get("fingerprint"), b.get("fingerprint")
    if fingerprints[0] == fingerprints[1] is not None:
        fields = a.get("fields_fingerprint"), b.get("fields_fingerprint")
        if None in fields or fields[0] == fields[1]:
            return None
        return (
            "they were scored on different ground truth: its objects are the same, but not the fields of its images "
            f"or categories that the protocol {b['settings']['protocol']} reads"
        )
    for key in _CHOICES:
        if key in differing:
            return f"their {key} differ"
    if None in fingerprints:
        return None
    return "they were scored on different ground truth, with the fingerprints {} and {}".format(*fingerprints)
