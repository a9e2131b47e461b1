"""From MOTChallenge rows to a result."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.parallel import thread_map
from hotcoco._utils.progress import progress
from hotcoco.tracking._benchmarks import (
    DISTRACTORS,
    Side,
    all_dropped,
    foreign_classes,
    fractional_marks,
    preprocess,
    tracks_of,
)
from hotcoco.tracking._checks import Scored, probable_mistake
from hotcoco.tracking._clear import score_clear
from hotcoco.tracking._columns import CLASS, FRAME, ID, MAX_COLUMNS
from hotcoco.tracking._count import score_count
from hotcoco.tracking._frames import Scores
from hotcoco.tracking._hota import score_hota
from hotcoco.tracking._identity import score_identity
from hotcoco.tracking._result import TrackingResult, result_by_class
from hotcoco.tracking._rows import NO_TRACK, load_rows
from hotcoco.tracking._sources import Input, SequenceInput, find_sequences

MAX_CLASSES = 5000  # Each has scores for each sequence. More are probably ids or positions.

_UNTRACKED = (
    "the id {} usually marks a detection that is no track, but all such rows are scored as one track. Leave them out"
)


class _Outcome(NamedTuple):
    """What one sequence gave."""

    scores: dict[int | None, Scores]  # By class, or under None for all rows together.
    removed: dict[str, int]
    has_gt: bool
    dropped: str | None  # Why none of its ground truth is scored.
    warnings: dict[str, str]  # By kind.


def evaluate(
    gt: Input,
    tracker: Input,
    *,
    benchmark: str = "MOT17",
    sequences: Iterable[str] | None = None,
    by_class: bool = False,
    classes: Iterable[int] | None = None,
) -> TrackingResult:
    """Score a tracker's boxes by HOTA, CLEAR and Identity.

    Parameters
    ----------
    gt, tracker : path, array_like, data frame, or dict
        Two MOTChallenge folders (`SEQUENCE/gt/gt.txt` against `SEQUENCE.txt`); two files, arrays of rows or data
        frames; or two dicts of those by sequence name. A row starts with `frame, id, x, y, width, height`, unless
        a header or the data frame's column names say otherwise.
    benchmark : {"MOT15", "MOT16", "MOT17", "MOT20"}, default "MOT17"
        Whose preprocessing to apply.
    sequences : iterable of str, optional
        The sequences to score. By default, all that have ground truth.
    by_class : bool, default False
        Score each class of column 8 on its own, and average over the classes that occur on either side. No class
        then has a special meaning, so `benchmark` has no effect.
    classes : iterable of int, optional
        Score by class, and average over exactly these, whether or not they occur.

    Returns
    -------
    TrackingResult
        It prints as a table, and has `stats`, `sequences` and `to_dict()`.

    Raises
    ------
    InputError
        For a malformed row, a sequence without a tracker's output, or rules that leave no ground truth.

    Examples
    --------
    >>> gt = [[1, 1, 10, 10, 20, 40], [2, 1, 12, 10, 20, 40]]
    >>> tracker = [[1, 7, 10, 10, 20, 40]]
    >>> evaluate(gt, tracker).stats["MOTA"]
    0.5
    """
    if benchmark not in DISTRACTORS:
        raise InputError(f"benchmark must be one of {', '.join(DISTRACTORS)}, not {benchmark!r}")
    chosen = None if classes is None else _read_classes(classes)
    rules = None if by_class or chosen else benchmark
    inputs = find_sequences(gt, tracker, sequences)
    stop = bytearray(1)
    with progress("tracking", len(inputs), "sequence") as advance:
        outcomes = thread_map(lambda each: _score(each, rules, chosen, stop), inputs, stop=stop, on_done=advance)
    _report(outcomes)
    by_name = {sequence.name: outcome for sequence, outcome in zip(inputs, outcomes, strict=True)}
    removed = {name: outcome.removed for name, outcome in by_name.items()}
    if rules is not None:
        return TrackingResult(rules, {name: outcome.scores[None] for name, outcome in by_name.items()}, removed)
    chosen = chosen or sorted({key for outcome in outcomes for key in outcome.scores if key is not None})
    if not chosen:
        raise InputError("there is no class to score, since neither side has a row")
    nothing = Side.of(np.empty((0, MAX_COLUMNS)))
    absent = _score_sides(nothing, nothing, 0, stop)
    scores = {key: {name: outcome.scores.get(key, absent) for name, outcome in by_name.items()} for key in chosen}
    return result_by_class(scores, removed)


def _read_classes(classes: Iterable[int]) -> list[int]:
    listed = list(classes) if isinstance(classes, Iterable) else []
    if not listed or not all(map(is_whole, listed)):
        raise InputError(f"classes must list one or more whole numbers, not {classes!r:.80}")
    return list(dict.fromkeys(map(int, listed)))


def _score(sequence: SequenceInput, benchmark: str | None, classes: list[int] | None, stop: bytearray) -> _Outcome:
    """Score a sequence under a benchmark's rules or, with none, by class."""
    by_class = benchmark is None
    gt = load_rows(sequence.gt, sequence.length, is_gt=True, by_class=by_class)
    tracker = load_rows(sequence.tracker, sequence.length, is_gt=False, by_class=by_class)
    length = sequence.length or int(max(rows.column(FRAME).max(initial=0) for rows in (gt, tracker)))
    truth, tracked = preprocess(gt, tracker, benchmark, stop)
    dropped = all_dropped(gt, sequence.gt.label, benchmark) if len(gt.table) and not len(truth.order) else None
    if classes is not None:
        truth, tracked = (side.where(np.isin(side.column(CLASS), classes)) for side in (truth, tracked))
    parts = _split_by_class(truth, tracked, sequence.name) if by_class else {None: (truth, tracked)}
    scores = {key: _score_sides(*sides, length, stop) for key, sides in parts.items()}
    num_matches = sum(fields["CLR_TP"] for fields in scores.values())
    warnings = {
        "gt columns": gt.layout.warning,
        "tracker columns": tracker.layout.warning,
        "marks": None if dropped else fractional_marks(gt),
        "classes": None if dropped else foreign_classes(gt, benchmark),
        "untracked": tracker.describe(tracker.column(ID) == NO_TRACK, ID, _UNTRACKED),
    }
    labels = sequence.gt.label, sequence.tracker.label
    if mistake := probable_mistake(Scored(truth, tracked, *labels, num_matches, by_class, stop)):
        warnings[mistake[0]] = mistake[1]
    removed = {"gt": len(gt.table) - len(truth.order), "tracker": len(tracker.table) - len(tracked.order)}
    found = {kind: message for kind, message in warnings.items() if message}
    return _Outcome(scores, removed, len(gt.table) > 0 and not dropped, dropped, found)


def _split_by_class(gt: Side, tracker: Side, name: str) -> dict[int | None, tuple[Side, Side]]:
    gt_classes, tracker_classes = gt.column(CLASS), tracker.column(CLASS)
    classes = np.union1d(gt_classes, tracker_classes)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"the sequence {name!r} has {len(classes)} classes, above the limit of {MAX_CLASSES}")
    return {int(key): (gt.where(gt_classes == key), tracker.where(tracker_classes == key)) for key in classes}


def _score_sides(gt: Side, tracker: Side, length: int, stop: bytearray) -> Scores:
    tracks = tracks_of(gt, tracker, stop)
    return score_hota(tracks) | score_clear(tracks, length) | score_identity(tracks) | score_count(tracks)


def _report(outcomes: Sequence[_Outcome]) -> None:
    """Give one warning of each kind. Losing all its ground truth is an error, unless other sequences kept some."""
    messages = defaultdict(list)
    for outcome in outcomes:
        if outcome.dropped and not any(each.has_gt for each in outcomes):
            raise InputError(outcome.dropped)
        if outcome.dropped:
            messages["dropped"].append(outcome.dropped)
        for kind, message in outcome.warnings.items():
            messages[kind].append(message)
    for first, *others in messages.values():
        warn(f"{first}. Sequences with such a flaw: {1 + len(others)}" if others else first)
