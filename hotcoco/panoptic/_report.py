"""The categories' totals as panopticapi's dict and table, and as a row for each class."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from hotcoco._utils.tables import Cells
from hotcoco.panoptic._tally import Category, Counts

_SCORES = ("pq", "sq", "rq")
# Each row of the table, with the suffix that its scores have in `stats`.
_GROUPS = {"All": "", "Things": "_th", "Stuff": "_st"}


class ClassRow(TypedDict):
    """One category's scores, which are None where it has nothing to score, and its counts."""

    id: int
    name: str
    isthing: bool
    PQ: float | None
    SQ: float | None
    RQ: float | None
    TP: int
    FP: int
    FN: int


def results(categories: Mapping[int, Category], totals: Mapping[int, Counts]) -> dict[str, Any]:
    return {
        "All": _average(totals.values()),
        "per_class": {
            category_id: dict(zip(_SCORES, counts.quality() or (0.0, 0.0, 0.0), strict=True))
            for category_id, counts in totals.items()
        },
        "Things": _average(totals[key] for key, category in categories.items() if category.isthing),
        "Stuff": _average(totals[key] for key, category in categories.items() if not category.isthing),
    }


def _average(totals: Iterable[Counts]) -> dict[str, float]:
    scored = [quality for counts in totals if (quality := counts.quality())]
    # Not sum(), which compensates for rounding from Python 3.12 on.
    sums = dict.fromkeys(_SCORES, 0.0)
    for quality in scored:
        for name, score in zip(_SCORES, quality, strict=True):
            sums[name] += score
    return {name: total / max(len(scored), 1) for name, total in sums.items()} | {"n": len(scored)}


def stats(results: Mapping[str, Any]) -> dict[str, float]:
    return {
        name.upper() + suffix: results[group][name] if results[group]["n"] else -1.0
        for group, suffix in _GROUPS.items()
        for name in _SCORES
    }


def cells(results: Mapping[str, Any]) -> Cells:
    rows = [["", "PQ", "SQ", "RQ", "N"]]
    for group in _GROUPS:
        rows.append([group, *(f"{100 * results[group][name]:.1f}" for name in _SCORES), str(results[group]["n"])])
    return rows


def table(results: Mapping[str, Any]) -> str:
    header, *rows = ("{:10}| {:>5}  {:>5}  {:>5} {:>5}".format(*row) for row in cells(results))
    return "\n".join([header, "-" * (len(header) + 1), *rows])  # panopticapi's rule overhangs.


def class_row(category_id: int, category: Category, counts: Counts) -> ClassRow:
    pq, sq, rq = counts.quality() or (None, None, None)
    name, isthing = category
    return ClassRow(
        id=category_id, name=name, isthing=isthing, PQ=pq, SQ=sq, RQ=rq, TP=counts.tp, FP=counts.fp, FN=counts.fn
    )


def class_cells(rows: Iterable[ClassRow]) -> Cells:
    """List the classes that have something to score."""
    cells = [["Class", "PQ", "SQ", "RQ", "TP", "FP", "FN"]]
    for row in rows:
        scores = [f"{100 * score:.1f}" for score in (row["PQ"], row["SQ"], row["RQ"]) if score is not None]
        if scores:
            cells.append([row["name"], *scores, str(row["TP"]), str(row["FP"]), str(row["FN"])])
    return cells
