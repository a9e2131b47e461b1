"""Whether one model is really better than another, from their difference on the same images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hotcoco._utils.tables import Cells, cell, signed, text_table
from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Floats, Row, score_of
from hotcoco.analysis._uncertainty import difference_interval, method, resampled, supports, without_rounding
from hotcoco.analysis._units import FEWEST_UNITS, GroupBy, Support, units_of
from hotcoco.result import Result

_CLASSES_PRINTED = 10
_VERDICTS = {"better": "B is better than A", "worse": "B is worse than A", "unclear": "B cannot be told from A"}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Analysis):
    """The difference between two models, b minus a.

    Attributes
    ----------
    stats : dict
        The headline AP of `a` and of `b`, their `difference`, and its interval from `low` to `high`.
    verdict : {"better", "worse", "unclear"}
        What b is. It is "unclear" if the interval includes 0, or if there is none.
    scores : dict of str to dict
        The keys of `stats`, for each AP and AR in `Result.stats`.
    per_class : list of dict
        Each class's `id`, `name`, `num_gt`, the keys of `stats`, and `certainty`: the share of all resamples in
        which it moves the same way. The intervals are widened so that they hold for all classes at once.
    moved : list of dict
        The rows of `per_class` whose interval leaves out 0, the surest first.
    resamples, confidence, seed
        As they were given.
    units : int
        How many independent images or groups have objects. With fewer than six, a score or a class has no interval.
    group_by : str
        The key that the images of one unit share. It is "id" where each image is a unit.
    """

    __module__ = "hotcoco.analysis"

    verdict: Literal["better", "worse", "unclear"]
    scores: dict[str, Row]
    per_class: list[Row]
    moved: list[Row]
    resamples: int
    confidence: float
    seed: int
    units: int | None = None
    group_by: str = "id"

    @property
    def summary(self) -> str:
        """The verdict as a sentence, with the change in AP and its interval."""
        stats = self.stats
        change = f"{_VERDICTS[self.verdict]}: AP changes by {signed(stats['difference'])}"
        if stats["low"] is None:
            return f"{change}, with no interval."
        level = _common.percent(self.confidence)
        return f"{change}, with a {level} interval from {signed(stats['low'])} to {signed(stats['high'])}."

    @property
    def method(self) -> str:
        """A sentence on what the intervals are, or on why there are none."""
        return method(self.units, self.group_by, self.resamples, self.confidence)

    def tables(self, *, per_class: bool = False) -> dict[str, Cells]:
        """Give the printed tables as cells of text, to set them in another form.

        Parameters
        ----------
        per_class : bool, default False
            Add a table of all classes.

        Returns
        -------
        dict of str to list of list of str
            Each table's rows, the header first, by its heading. That of the scores is empty.
        """
        tables = {"": _cells("score", self.scores.items())}
        if self.moved:
            count = len(self.moved)
            shown = f" (the first {_CLASSES_PRINTED} of {count})" if count > _CLASSES_PRINTED else ""
            heading = f"Classes that moved beyond the noise, the surest first{shown}:"
            tables[heading] = _class_cells(self.moved[:_CLASSES_PRINTED])
        if per_class:
            tables["All classes:"] = _class_cells(self.per_class)
        return tables

    def __str__(self) -> str:
        tables = [f"{heading}\n{text_table(cells)}".lstrip() for heading, cells in self.tables().items()]
        return "\n\n".join([self.summary, *tables, self.method])


def _class_cells(rows: list[Row]) -> Cells:
    counts = ["objects", *(str(row["num_gt"]) for row in rows)]
    cells = _cells("class", ((row["name"], row) for row in rows))
    return [[name, count, *rest] for (name, *rest), count in zip(cells, counts, strict=True)]


def _cells(first: str, rows: Iterable[tuple[str, Row]]) -> Cells:
    changes = ("difference", "low", "high")
    body = ([name, cell(row["a"]), cell(row["b"]), *(signed(row[key]) for key in changes)] for name, row in rows)
    return [[first, "A", "B", *changes], *body]


def compare(
    a: Result, b: Result, *, resamples: int = 1000, confidence: float = 0.95, seed: int = 0, group_by: GroupBy = None
) -> Comparison:
    """Say whether b is better than a, by scoring both on the same random halves of the images.

    The interval covers the choice of images. It does not cover the randomness of training.

    Parameters
    ----------
    a, b : Result
        Two evaluations on the same ground truth, with the same settings.
    resamples : int, default 1000
        How many random halves to score of the images, up to 100,000. Fewer than 20 give no interval.
    confidence : float, default 0.95
        That of the intervals.
    seed : int, default 0
        The same seed gives the same intervals, on any number of threads.
    group_by : str or function, optional
        A key of the images' records, or a function of a record. Images with the same value are one unit, since they
        are not independent. The default is "video_id" where the images have it. "id" makes each image a unit.

    Returns
    -------
    Comparison
        The differences with their intervals, for the scores and for each class.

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
    _common.require_comparable(a, b)
    confidence = _common.fraction("confidence", confidence, may_be_one=False)
    records = [of_b | of_a for of_a, of_b in zip(a.images, b.images, strict=True)]  # A streamed result may have none.
    units = units_of(records, group_by)
    drawn_a, drawn_b = resampled([a, b], units, resamples, seed)
    of_scores, of_classes = supports(a, units)
    judged = sum(support.units >= FEWEST_UNITS for support in of_classes)
    for_each_class = 1 - (1 - confidence) / max(judged, 1)  # Bonferroni's correction.
    # A streamed result without `gt` also lists the classes that only its own detections have.
    of_b = {row["id"]: (row["AP"], halves) for row, halves in zip(b.per_class, drawn_b.class_ap.T, strict=True)}
    per_class: list[Row] = []
    class_halves = []  # Of the classes that have objects.
    for row, halves_of_a, support in zip(a.per_class, drawn_a.class_ap.T, of_classes, strict=True):
        ap_of_b, halves_of_b = of_b.get(row["id"], (None, np.nan))
        halves = without_rounding(halves_of_b - halves_of_a)
        if support.units:
            class_halves.append(halves)
        change = _change(row["AP"], ap_of_b, halves, support, for_each_class)
        certainty = None if change["low"] is None else float(np.mean(halves * change["difference"] > 0))
        per_class.append({key: row[key] for key in ("id", "name", "num_gt")} | change | {"certainty": certainty})
    moved = [row for row in per_class if _verdict(row) != "unclear"]
    moved.sort(key=lambda row: (-row["certainty"], (row["high"] - row["low"]) / abs(row["difference"])))

    score_halves = {key: drawn_b.stats[key] - halves for key, halves in drawn_a.stats.items()}
    score_halves["AP"] = _mean_over_classes(class_halves, of_classes, b.stats["AP"] - a.stats["AP"])
    scores = {
        key: _change(score_of(a, key), score_of(b, key), halves, of_scores[key], confidence)
        for key, halves in score_halves.items()
    }
    stats = dict(scores["AP"])
    options = int(resamples), confidence, int(seed)
    return Comparison(stats, _verdict(stats), scores, per_class, moved, *options, of_scores["AP"].units, units.key)


def _mean_over_classes(by_class: Sequence[Floats], of_classes: Sequence[Support], whole: float) -> Floats:
    """Give the difference in AP on each half, without the two ways in which a half understates it.

    A rare class is missing from many halves, so it counts for more in those that have it. What remains is that a small
    sample's AP tells models apart less well. So the halves are moved to lie around the whole, if they show any change.
    """
    if not by_class:
        return np.empty(0)
    units = np.array([support.units for support in of_classes], np.intp)
    class_halves = np.column_stack(by_class)
    class_halves = class_halves[~np.isnan(class_halves).all(axis=1)]
    if not len(class_halves):
        return np.empty(0)
    chance_of_showing = 1 - 0.5 ** units[units > 0]
    halves = without_rounding((np.nan_to_num(class_halves) / chance_of_showing).mean(axis=1))
    return np.where(halves == 0, 0, halves + (whole - halves.mean()))


def _change(a: float | None, b: float | None, halves: Floats, support: Support, confidence: float) -> Row:
    difference = None if a is None or b is None else b - a
    return {"a": a, "b": b, "difference": difference} | difference_interval(difference, halves, support, confidence)


def _verdict(stats: Row) -> Literal["better", "worse", "unclear"]:
    if stats["low"] is None or stats["low"] <= 0 <= stats["high"]:
        return "unclear"
    return "better" if stats["low"] > 0 else "worse"
