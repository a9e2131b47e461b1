"""Where the AP goes: TIDE's types of error, and the AP that correcting each would gain."""

from dataclasses import dataclass, field

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco._utils.tables import cell, one_line, text_table
from hotcoco.analysis import _common
from hotcoco.analysis._common import NOT_IN_JSON, Analysis, Columns, Flags, Ints, Row, order_by
from hotcoco.analysis._error_types import CLS, LOC, TP, TYPES, Typed, require_shapes, type_errors
from hotcoco.result import Matches, Result

_DETECTIONS_PER_IMAGE = 100
_RECALLS = np.arange(101) / 100
_CONFUSIONS_PRINTED = 5
_MEANINGS = {
    "Cls": "right place, wrong class",
    "Loc": "right class, badly placed",
    "Both": "wrong class and badly placed",
    "Dupe": "a second detection of an object",
    "Bkg": "on the background",
    "Miss": "an object that nothing came near",
    "FalsePos": "all false positives",
    "FalseNeg": "all unmatched objects",
}


@dataclass(frozen=True, repr=False, eq=False)
class Errors(Analysis):
    """A model's errors by type.

    Attributes
    ----------
    stats : dict
        TIDE's `AP`, and what it would gain without each of `Cls`, `Loc`, `Both`, `Dupe`, `Bkg` and `Miss`, without any
        false positive (`FalsePos`), and without any unmatched object (`FalseNeg`).
    counts : dict of str to int
        The number of errors of each of the first six types.
    per_class : list of dict
        Each class's `id`, `name` and `num_gt`, and those counts. A detection counts for the class that it names.
    confusions : list of dict
        The `Cls` errors, the most frequent first: `gt_category_id`, `gt_name`, `dt_category_id`, `dt_name`, `count`.
    foreground, background : float
        As they were given.
    detections : dict of str to ndarray
        Row for row with `Result.matches().detections`: its `row`, `image_id`, `category_id` and `score`, and the
        `type`. That is "TP" for a match, and "" beyond the image's 100 best. `gt_index` and `similarity` give the
        object that it matched or came nearest to, or -1 and NaN. An `ignored` one has a type, but does not lower AP.
    objects : dict of str to ndarray
        Row for row with `Result.matches().objects`: its `id`, `image_id` and `category_id`, and whether it is `missed`.
    """

    __module__ = "hotcoco.analysis"

    counts: dict[str, int]
    per_class: list[Row]
    confusions: list[Row]
    foreground: float
    background: float
    detections: Columns = field(metadata=NOT_IN_JSON)
    objects: Columns = field(metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        rows = (
            [f"{name:<8}  {meaning}", str(self.counts.get(name, "")), cell(self.stats[name])]
            for name, meaning in _MEANINGS.items()
        )
        lines = [
            f"AP at IoU {self.foreground:g} is {cell(self.stats['AP'])}. Without each type of error it would gain:"
        ]
        lines.append(text_table([["error", "count", "AP gain"], *rows]))
        if self.confusions:
            pairs = self.confusions[:_CONFUSIONS_PRINTED]
            named = (one_line(f"{row['gt_name']} as {row['dt_name']} ({row['count']})") for row in pairs)
            lines.append(f"Most often confused: {', '.join(named)}")
        return "\n".join(lines)


def errors(result: Result, *, foreground: float = 0.5, background: float = 0.1) -> Errors:
    """Sort the errors into TIDE's types, and measure how much AP each type costs.

    TIDE matches by its own rules, at one threshold, with the 100 best detections of each image. So its AP can differ
    a little from the evaluation's AP50. Objects that the evaluation ignores are treated as crowds.

    Parameters
    ----------
    result : Result
        The evaluation, with its shapes.
    foreground : float, default 0.5
        The similarity that a match needs.
    background : float, default 0.1
        A detection that is no more similar than this to any object is on the background.

    Returns
    -------
    Errors
        The gains, the counts, and each detection's type.

    Raises
    ------
    InputError
        If the result has not kept its shapes.

    References
    ----------
    .. [1] Bolya, Foley, Hays and Hoffman, "TIDE: A General Toolbox for Identifying Object Detection Errors", ECCV 2020.

    Examples
    --------
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> list(hotcoco.analysis.errors(result).counts)
    ['Cls', 'Loc', 'Both', 'Dupe', 'Bkg', 'Miss']
    """
    _common.require_result(result)
    foreground, background = _common.fraction("foreground", foreground), _common.fraction("background", background)
    if background > foreground:
        raise InputError(f"background must be at most foreground, but they are {background:g} and {foreground:g}")
    require_shapes(result, "the analysis of errors")
    matches = result.matches()
    typed = type_errors(result, matches, foreground, background, _DETECTIONS_PER_IMAGE)
    detections, objects, rows = matches.detections, matches.objects, _common.class_rows(result, matches)

    correctable = _correctable(typed)
    missed = typed.counted & ~typed.taken
    missed[typed.gt_index[correctable]] = False
    cells = detections["class_index"].astype(np.int64) * len(TYPES) + typed.type
    by_type = np.bincount(cells, minlength=len(rows) * len(TYPES)).reshape(len(rows), len(TYPES))
    counts = {name: by_type[:, kind] for kind, name in enumerate(TYPES) if kind > TP}
    counts["Miss"] = np.bincount(objects["class_index"][missed], minlength=len(rows))
    own = {"type": np.array(TYPES)[typed.type], "gt_index": typed.gt_index, "similarity": typed.similarity}
    return Errors(
        _gains(_Ranking(matches, typed, len(rows)), correctable, missed),
        {name: int(column.sum()) for name, column in counts.items()},
        [row | {name: int(column[at]) for name, column in counts.items()} for at, row in enumerate(rows)],
        _confusions(matches, typed, rows),
        foreground,
        background,
        {key: detections[key] for key in ("row", "image_id", "category_id", "score")}
        | own
        | {"ignored": typed.ignored},
        {key: objects[key] for key in ("id", "image_id", "category_id")} | {"missed": missed},
    )


def _correctable(typed: Typed) -> Ints:
    """Find the best of the Loc and Cls errors that aim at each unmatched object."""
    aiming = np.flatnonzero((typed.type == LOC) | (typed.type == CLS))
    aiming = aiming[~typed.taken[typed.gt_index[aiming]]]
    aiming = aiming[np.argsort(typed.place[aiming])]
    best: Ints = aiming[np.unique(typed.gt_index[aiming], return_index=True)[1]]
    return best


class _Ranking:
    """The errors that count, class by class from the best down. AP follows from where the true positives fall."""

    def __init__(self, matches: Matches, typed: Typed, num_classes: int) -> None:
        self.typed, self.gt_class = typed, matches.objects["class_index"].astype(np.int64)
        self.num_classes, self.size = num_classes, len(typed.type) + 1
        at, classes = np.flatnonzero((typed.type > TP) & ~typed.ignored), matches.detections["class_index"]
        at = at[order_by(classes[at], typed.place[at])]
        self.types, base = typed.type[at], classes[at].astype(np.int64) * self.size
        self.by_place, self.by_level = base + typed.place[at], base + typed.level[at]
        self.starts = self.by_place.searchsorted(np.arange(num_classes + 1) * self.size)

    def insert(self, at: Ints, *, after_ties: bool = False) -> tuple[Ints, Ints]:
        """Give the class of these detections' objects, and where among the errors each detection falls."""
        classes = self.gt_class[self.typed.gt_index[at]]
        keys = np.sort(classes * self.size + (self.typed.level if after_ties else self.typed.place)[at])
        return keys // self.size, (self.by_level if after_ties else self.by_place).searchsorted(keys, "right")

    def count(self, objects: Flags) -> Ints:
        return np.bincount(self.gt_class[objects], minlength=self.num_classes)

    def mean_ap(self, classes: Ints, places: Ints, num_gt: Ints, without: int | None = None) -> float:
        """Average AP over the classes that have objects or detections. `without` is a type of error to leave out."""
        starts = self.starts
        if without is not None:
            removed = np.flatnonzero(self.types == without)
            starts, places = starts - removed.searchsorted(starts), places - removed.searchsorted(places)
        hits = np.arange(1, len(classes) + 1) - classes.searchsorted(np.arange(self.num_classes))[classes]
        peaks = np.zeros((self.num_classes, len(_RECALLS)))
        reached = _RECALLS.searchsorted(hits / num_gt[classes], "right") - 1
        np.maximum.at(peaks.ravel(), classes * len(_RECALLS) + reached, hits / (hits + places - starts[classes]))
        ap = np.maximum.accumulate(peaks[:, ::-1], axis=1).mean(axis=1)[(num_gt > 0) | (np.diff(starts) > 0)]
        return float(ap.mean()) if len(ap) else np.nan


def _gains(ranking: _Ranking, correctable: Ints, missed: Flags) -> Row:
    typed, hits = ranking.typed, np.flatnonzero(ranking.typed.type == TP)
    num_gt = ranking.count(typed.counted)
    ap = ranking.mean_ap(*ranking.insert(hits), num_gt)
    classes, places = ranking.insert(hits, after_ties=True)  # As TIDE ranks once anything is corrected.
    corrected = {}
    for kind in range(TP + 1, len(TYPES)):
        added = ranking.insert(correctable[typed.type[correctable] == kind])
        joined = np.append(classes, added[0]), np.append(places, added[1])
        order = order_by(*joined)
        corrected[TYPES[kind]] = ranking.mean_ap(joined[0][order], joined[1][order], num_gt, without=kind)
    corrected["Miss"] = ranking.mean_ap(classes, places, num_gt - ranking.count(missed))
    stats = {"AP": ap} | {name: np.maximum(value - ap, 0.0) for name, value in corrected.items()}
    stats["FalsePos"] = ranking.mean_ap(classes, ranking.starts[classes], num_gt) - ap
    stats["FalseNeg"] = ranking.mean_ap(classes, places, ranking.count(typed.taken)) - ap
    return {name: _common.defined(value) for name, value in stats.items()}


def _confusions(matches: Matches, typed: Typed, rows: list[Row]) -> list[Row]:
    at = np.flatnonzero(typed.type == CLS)
    truths = matches.objects["class_index"][typed.gt_index[at]].astype(np.int64)
    pairs, counts = np.unique(truths * len(rows) + matches.detections["class_index"][at], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return [
        {
            "gt_category_id": rows[pair // len(rows)]["id"],
            "gt_name": rows[pair // len(rows)]["name"],
            "dt_category_id": rows[pair % len(rows)]["id"],
            "dt_name": rows[pair % len(rows)]["name"],
            "count": count,
        }
        for pair, count in zip(pairs[order].tolist(), counts[order].tolist(), strict=True)
    ]
