"""From the rows of sequences to a result."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hotcoco._kernels.tracking.clear import clear_matches
from hotcoco._kernels.tracking.runs import sum_runs
from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.parallel import thread_map
from hotcoco._utils.progress import progress
from hotcoco.tracking._benchmarks import (
    BENCHMARKS,
    all_dropped,
    foreign_classes,
    fractional_marks,
    preprocess,
    unscored_masks,
)
from hotcoco.tracking._checks import Scored, probable_mistake
from hotcoco.tracking._clear import clear_fields
from hotcoco.tracking._combine import score_count
from hotcoco.tracking._events import Decisions, decisions_of
from hotcoco.tracking._frames import MATCH_THRESHOLD, Fields
from hotcoco.tracking._hota import score_hota
from hotcoco.tracking._identity import score_identity
from hotcoco.tracking._overlaps import tracks_of
from hotcoco.tracking._result import TrackingResult, result_by_class
from hotcoco.tracking._rows import CLASS, FRAME, TrackRows, blank_table, require_one_geometry, require_tracks

MAX_CLASSES = 5000  # Each has scores for each sequence. More are probably ids or positions.


class Video(NamedTuple):
    """One sequence, ready to be scored."""

    gt: TrackRows
    tracker: TrackRows
    length: int | None
    benchmark: str
    first_frame: int = 1


class _Outcome(NamedTuple):
    """What one sequence gave. Its parts are by class, or under None for all rows together."""

    benchmark: str
    fields: dict[int | None, Fields]
    decisions: dict[int | None, Decisions]
    removed: dict[str, int]
    truth: int
    has_gt: bool
    dropped: str | None  # Why none of its ground truth is scored.
    warnings: dict[str, str]  # By kind.


def score_videos(
    readers: Mapping[str, Callable[[], Video]], *, by_class: bool, classes: list[int] | None = None
) -> TrackingResult:
    """Read and score the sequences on all cores, with one in memory on each."""
    stop = bytearray(1)
    with progress("tracking", len(readers), "sequence") as advance:
        scored = thread_map(
            lambda read: _score(read(), by_class, classes, stop), list(readers.values()), stop=stop, on_done=advance
        )
    _report(scored)
    outcomes = dict(zip(readers, scored, strict=True))
    removed = {name: outcome.removed for name, outcome in outcomes.items()}
    benchmark = ", ".join(sorted({outcome.benchmark for outcome in scored})) or "MOT15"
    nothing = TrackRows(blank_table(0), np.arange(0))
    no_fields, _ = _score_sides(nothing, nothing, 0, stop)

    keys = classes or sorted({key for outcome in scored for key in outcome.fields if key is not None})
    if keys:
        fields = {key: {name: each.fields.get(key, no_fields) for name, each in outcomes.items()} for key in keys}
        result = result_by_class(benchmark, fields, removed, are_chosen=classes is not None)
    else:
        whole = {name: outcome.fields.get(None, no_fields) for name, outcome in outcomes.items()}
        result = TrackingResult(benchmark, whole or {"sequence": no_fields}, removed)
    result._decisions = {name: outcome.decisions for name, outcome in outcomes.items()}
    result._truths = sorted(outcome.truth for outcome in scored)
    return result


def checksum(rows: TrackRows) -> int:
    """Sum up rows, in any order, with their boxes to a hundredth of a pixel."""
    with np.errstate(all="ignore"):
        sums = np.rint(100 * rows.table).astype("<i8").sum(axis=0, dtype="<i8")
    return zlib.crc32(sums.tobytes()) + (0 if rows.masks is None else sum_runs(rows.masks)[0])


def _score(video: Video, by_class: bool, classes: list[int] | None, stop: bytearray) -> _Outcome:
    gt, tracker, length, benchmark, first_frame = video
    for rows in gt, tracker:
        require_tracks(rows, first_frame, length, by_class=by_class)
    gt, tracker = gt.by_frame(), tracker.by_frame()
    require_one_geometry(gt, tracker)
    length = length or 1 - first_frame + int(max(rows.column(FRAME).max(initial=0) for rows in (gt, tracker)))
    truth, tracked = preprocess(gt, tracker, benchmark, by_class, stop)
    dropped = all_dropped(gt, gt.label, benchmark) if gt.size and not truth.size else None
    if classes is not None:
        truth, tracked = (side.where(np.isin(side.column(CLASS), classes)) for side in (truth, tracked))

    fields: dict[int | None, Fields] = {}
    decisions: dict[int | None, Decisions] = {}
    parts = _split_by_class(truth, tracked) if by_class else {None: (truth, tracked)}
    for key, sides in parts.items():
        fields[key], decisions[key] = _score_sides(*sides, length, stop)

    warnings = {
        "gt columns": gt.warning,
        "tracker columns": tracker.warning,
        "marks": None if dropped else fractional_marks(gt),
        "classes": None if dropped else foreign_classes(gt, benchmark),
        "tracker classes": unscored_masks(tracker, benchmark, by_class) if truth.size else None,
    }
    found = {kind: message for kind, message in warnings.items() if message}
    if benchmark in BENCHMARKS:  # The checks are for files of rows.
        num_matches = sum(each["CLR_TP"] for each in fields.values())
        found |= probable_mistake(gt, tracker, Scored(truth, tracked, num_matches, by_class, stop))
    removed = {"gt": gt.size - truth.size, "tracker": tracker.size - tracked.size}
    return _Outcome(benchmark, fields, decisions, removed, checksum(gt), gt.size > 0 and not dropped, dropped, found)


def _split_by_class(gt: TrackRows, tracker: TrackRows) -> dict[int | None, tuple[TrackRows, TrackRows]]:
    gt_classes, tracker_classes = gt.column(CLASS), tracker.column(CLASS)
    classes = np.union1d(gt_classes, tracker_classes)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"the sequence of {tracker.label} has {len(classes)} classes, above the limit of {MAX_CLASSES}"
        )
    return {int(key): (gt.where(gt_classes == key), tracker.where(tracker_classes == key)) for key in classes}


def _score_sides(gt: TrackRows, tracker: TrackRows, length: int, stop: bytearray) -> tuple[Fields, Decisions]:
    tracks = tracks_of(gt, tracker, stop)
    counts, partners, similarities = clear_matches(tracks, MATCH_THRESHOLD)
    fields = score_hota(tracks) | clear_fields(counts, tracks, length) | score_identity(tracks) | score_count(tracks)
    return fields, decisions_of(gt, tracker, partners, similarities)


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
