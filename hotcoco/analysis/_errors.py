"""Where the AP goes: TIDE's types of error, and the AP that correcting each would gain."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco._utils.parallel import thread_map
from hotcoco._utils.tables import cell, one_line, text_table
from hotcoco.analysis import _common
from hotcoco.analysis._common import NOT_IN_JSON, Analysis, Columns, Ints, Row, order_by, score_ranks
from hotcoco.analysis._error_types import CLS, LEFT_OUT, LOC, TP, TYPES, Typed, first_best, require_shapes, type_errors
from hotcoco.result import Matches, Result

_RECALLS = np.arange(101) / 100
_CONFUSIONS_PRINTED = 5
_CONFUSION_KEYS = ("gt_category_id", "gt_name", "dt_category_id", "dt_name", "count")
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
        `type`. That is "TP" for a match, and "" beyond `max_dets`. `gt_index` and `similarity` give the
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


def errors(result: Result, *, foreground: float = 0.5, background: float = 0.1, max_dets: int | None = None) -> Errors:
    """Sort the errors into TIDE's types, and measure how much AP each type costs.

    TIDE matches by its own rules, at one threshold, so its AP can differ a little
    from the evaluation's AP50. Objects that the evaluation ignores are treated as crowds.

    Parameters
    ----------
    result : Result
        The evaluation, with its shapes.
    foreground : float, default 0.5
        The similarity that a match needs.
    background : float, default 0.1
        A detection that is no more similar than this to any object is on the background.
    max_dets : int, optional
        Take only each image's best, over all classes. `tidecv` takes 100. The default is all that the evaluation kept.

    Returns
    -------
    Errors
        The gains, the counts, and each detection's type.

    Raises
    ------
    InputError
        If the result has not kept its shapes.

    Notes
    -----
    A false positive has the first of these types that fits:

    - `Loc`: its best similarity with an object of its class is from `background` to `foreground`.
    - `Cls`: it reaches `foreground` with an object of another class.
    - `Dupe`: it is above `foreground` with an object of its class, which a better detection has taken.
    - `Bkg`: no similarity is above `background`.
    - `Both`: none of these fits.

    A `Miss` is an unmatched object at which no `Loc` or `Cls` error aims. A class with detections but no objects
    counts, with an AP of 0. Detections that the evaluation left out, such as those beyond its `max_dets`, take no part.
    The gains are fractions, where `tidecv` gives percent.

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
    limit = None if max_dets is None else _common.whole_number("max_dets", max_dets, 1)
    require_shapes(result, "the analysis of errors")
    steps: list[Callable[[], Any]] = [lambda: result.overlaps(min_similarity=background), result.matches]
    overlaps, matches = thread_map(lambda step: step(), steps)
    typed = type_errors(result, matches, overlaps, foreground, background, limit)
    detections, objects, rows = matches.detections, matches.objects, _common.class_rows(result, matches)

    correctable = _correctable(matches, typed)
    missed = typed.counted & ~typed.taken
    missed[typed.gt_index[correctable]] = False
    parts = _common.parts_by_class(detections["class_index"], len(rows))
    by_type = np.array([np.bincount(typed.type[own], minlength=len(TYPES)) for own in parts]).reshape(-1, len(TYPES))
    counts = {name: by_type[:, kind] for kind, name in enumerate(TYPES) if kind > TP}
    num_gt, counts["Miss"], num_taken = (
        np.bincount(objects["class_index"][flags], minlength=len(rows))
        for flags in (typed.counted, missed, typed.taken)
    )
    own = {"type": np.array(TYPES).take(typed.type), "gt_index": typed.gt_index, "similarity": typed.similarity}
    return Errors(
        _gains(_Ranking(result, matches, typed, correctable), num_gt, counts["Miss"], num_taken),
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


def _correctable(matches: Matches, typed: Typed) -> Ints:
    """Find the best of the Loc and Cls errors that aim at each unmatched object."""
    at = np.flatnonzero((typed.type == LOC) | (typed.type == CLS))
    at = at[~typed.taken[typed.gt_index[at]]]
    scores = np.fmax(matches.detections["score"][at], -np.inf)  # NaN comes last.
    best: Ints = at[first_best(typed.gt_index[at], scores, matches.detections["row"][at])]
    return best


class _Ranking:
    """Class by class from the best down: the errors that count, the true positives, and the errors once corrected.

    A type of error that has been corrected is negative here, and in the class of its object.
    """

    def __init__(self, result: Result, matches: Matches, typed: Typed, correctable: Ints) -> None:
        detections, image_order, self.num_classes = matches.detections, result.image_order, len(result.categories)
        counts = (typed.type != LEFT_OUT) & ~typed.ignored
        corrected_class = matches.objects["class_index"][typed.gt_index[correctable]]
        order = order_by(corrected_class)

        def ranked(parts: tuple[slice, slice]) -> tuple[Ints, Ints]:
            """Give one class's types, and where the tie of each true positive ends. Small sorts stay in the cache."""
            own, added = parts[0].start + np.flatnonzero(counts[parts[0]]), correctable[order[parts[1]]]
            at, types = np.append(own, added), np.append(typed.type[own], -typed.type[added])
            levels = score_ranks(detections["score"][at])
            ranking = order_by(levels, image_order[detections["image_index"][at]], detections["row"][at])
            types = types[ranking]
            return types, np.cumsum(np.bincount(levels))[levels[ranking[types == TP]]]

        sides = detections["class_index"], corrected_class[order]
        parts = zip(*(_common.parts_by_class(side, self.num_classes) for side in sides), strict=True)
        by_class = list(map(ranked, parts))
        self.starts = np.cumsum([0, *(len(types) for types, _ in by_class)])
        self.types = np.concatenate([np.empty(0, np.int8), *(types for types, _ in by_class)])
        self.hits = np.flatnonzero(self.types == TP)
        self.classes = self._class_at(self.hits)
        self.tie_ends = self.starts[self.classes] + np.concatenate([self.hits[:0], *(ends for _, ends in by_class)])
        self.errors_before = np.zeros(len(self.types) + 1, np.int32)
        np.cumsum(self.types > TP, dtype=np.int32, out=self.errors_before[1:])

    def _class_at(self, places: Ints) -> Ints:
        return self.starts.searchsorted(places, "right") - 1

    def mean_ap(self, num_gt: Ints, *, corrected: int | None = None, places: Ints | None = None) -> float:
        """Average AP over the classes that have objects or detections.

        By default each true positive comes after the errors with its score, as TIDE has it once anything is corrected.
        """
        classes, places = self.classes, self.tie_ends if places is None else places
        removed = np.empty(0, np.intp)
        if corrected is not None:
            removed, added = np.flatnonzero(self.types == corrected), np.flatnonzero(self.types == -corrected)
            before = places.searchsorted(added, "right")
            classes, places = np.insert(classes, before, self._class_at(added)), np.insert(places, before, added)
        starts, places = (self.errors_before[each] - removed.searchsorted(each) for each in (self.starts, places))
        hits = np.arange(1, len(classes) + 1) - classes.searchsorted(np.arange(self.num_classes))[classes]
        peaks = np.zeros((self.num_classes, len(_RECALLS)))
        reached = _RECALLS.searchsorted(hits / num_gt[classes], "right") - 1
        np.maximum.at(peaks.ravel(), classes * len(_RECALLS) + reached, hits / (hits + places - starts[classes]))
        ap = np.maximum.accumulate(peaks[:, ::-1], axis=1).mean(axis=1)[(num_gt > 0) | (np.diff(starts) > 0)]
        return float(ap.mean()) if len(ap) else np.nan


def _gains(ranking: _Ranking, num_gt: Ints, num_missed: Ints, num_taken: Ints) -> Row:
    ap = ranking.mean_ap(num_gt, places=ranking.hits)
    corrected = {name: ranking.mean_ap(num_gt, corrected=kind) for kind, name in enumerate(TYPES) if kind > TP}
    corrected["Miss"] = ranking.mean_ap(num_gt - num_missed)
    stats = {"AP": ap} | {name: np.maximum(value - ap, 0.0) for name, value in corrected.items()}
    stats["FalsePos"] = ranking.mean_ap(num_gt, places=ranking.starts[ranking.classes]) - ap
    stats["FalseNeg"] = ranking.mean_ap(num_taken) - ap
    return {name: _common.defined(value) for name, value in stats.items()}


def _confusions(matches: Matches, typed: Typed, rows: list[Row]) -> list[Row]:
    at = np.flatnonzero(typed.type == CLS)
    truths = matches.objects["class_index"][typed.gt_index[at]].astype(np.int64)
    pairs, counts = np.unique(truths * len(rows) + matches.detections["class_index"][at], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    truths, guesses = np.divmod(pairs[order], max(len(rows), 1))
    named = [(row["id"], row["name"]) for row in rows]
    return [
        dict(zip(_CONFUSION_KEYS, (*named[truth], *named[guess], count), strict=True))
        for truth, guess, count in zip(truths.tolist(), guesses.tolist(), counts[order].tolist(), strict=True)
    ]
