"""The categories' totals as panopticapi's dict and table, and as a row for each class."""

from collections.abc import Iterable, Mapping
from typing import Any

from hotcoco._utils.tables import Cells, percent_cells
from hotcoco.panoptic._tally import Category, Counts

_SCORES = ("pq", "sq", "rq")
# Each row of the table, with the suffix that its scores have in `stats`.
_GROUPS = {"All": "", "Things": "_th", "Stuff": "_st"}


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
    rows = ([group, *results[group].values()] for group in _GROUPS)
    return percent_cells([["", "PQ", "SQ", "RQ", "N"], *rows], places=1)


def table(results: Mapping[str, Any]) -> str:
    header, *rows = ("{:10}| {:>5}  {:>5}  {:>5} {:>5}".format(*row) for row in cells(results))
    return "\n".join([header, "-" * (len(header) + 1), *rows])  # panopticapi's rule overhangs.


def class_row(category_id: int, category: Category, counts: Counts) -> dict[str, Any]:
    pq, sq, rq = counts.quality() or (None, None, None)
    scores = {"PQ": pq, "SQ": sq, "RQ": rq, "TP": counts.tp, "FP": counts.fp, "FN": counts.fn}
    return {"id": category_id, "name": category.name, "isthing": category.isthing, **scores}


def class_cells(rows: Iterable[Mapping[str, Any]]) -> Cells:
    """List the classes that have something to score."""
    keys = ("PQ", "SQ", "RQ", "TP", "FP", "FN")
    scored = ([row["name"], *map(row.get, keys)] for row in rows if row["PQ"] is not None)
    return percent_cells([["Class", *keys], *scored], places=1)
