"""From MOTChallenge rows to a result."""

from collections.abc import Iterable, Sequence

from hotcoco._utils.errors import warn
from hotcoco._utils.parallel import thread_map
from hotcoco._utils.progress import progress
from hotcoco.tracking._benchmarks import DISTRACTORS, all_dropped, preprocess
from hotcoco.tracking._clear import score_clear
from hotcoco.tracking._count import score_count
from hotcoco.tracking._frames import Scores
from hotcoco.tracking._hota import score_hota
from hotcoco.tracking._identity import score_identity
from hotcoco.tracking._result import TrackingResult
from hotcoco.tracking._rows import FRAME, load_rows
from hotcoco.tracking._sources import Input, SequenceInput, find_sequences


def evaluate(
    gt: Input, tracker: Input, *, benchmark: str = "MOT17", sequences: Iterable[str] | None = None
) -> TrackingResult:
    """Score a tracker's boxes by HOTA, CLEAR and Identity.

    `gt` and `tracker` are two MOTChallenge folders (`SEQUENCE/gt/gt.txt` against `SEQUENCE.txt`),
    two files, two arrays of rows, or two dicts of those by sequence name. A row starts with
    `frame, id, x, y, width, height`. `benchmark` is MOT15, MOT16, MOT17 or MOT20, and chooses the
    preprocessing. `sequences` names the ones to score, by default all that have ground truth.

    >>> gt = [[1, 1, 10, 10, 20, 40], [2, 1, 12, 10, 20, 40]]
    >>> tracker = [[1, 7, 10, 10, 20, 40]]
    >>> evaluate(gt, tracker).stats["MOTA"]
    0.5
    """
    if benchmark not in DISTRACTORS:
        raise ValueError(f"benchmark must be one of {', '.join(DISTRACTORS)}, not {benchmark!r}")
    inputs = find_sequences(gt, tracker, sequences)
    stop = bytearray(1)
    with progress("tracking", len(inputs), "sequence") as advance:
        outcomes = thread_map(lambda sequence: _score(sequence, benchmark, stop), inputs, stop=stop, on_done=advance)
    scores = {sequence.name: scores for sequence, (scores, _) in zip(inputs, outcomes, strict=True)}
    removed = {sequence.name: removed for sequence, (_, removed) in zip(inputs, outcomes, strict=True)}
    _report_dropped(inputs, outcomes, benchmark)
    return TrackingResult(benchmark, scores, removed)


def _score(sequence: SequenceInput, benchmark: str, stop: bytearray) -> tuple[Scores, dict[str, int]]:
    """A sequence's fields, and how many rows of each side the preprocessing removed."""
    gt, tracker = load_rows(sequence.gt, sequence.length), load_rows(sequence.tracker, sequence.length)
    length = sequence.length or int(max(rows.column(FRAME).max(initial=0) for rows in (gt, tracker)))
    tracks = preprocess(gt, tracker, benchmark, stop)
    scores = score_hota(tracks) | score_clear(tracks, length) | score_identity(tracks) | score_count(tracks)
    return scores, {"gt": len(gt.table) - tracks.num_gt, "tracker": len(tracker.table) - tracks.num_tracked}


def _report_dropped(
    inputs: Sequence[SequenceInput], outcomes: Sequence[tuple[Scores, dict[str, int]]], benchmark: str
) -> None:
    """A sequence that lost all its ground truth is an error, or only a warning if others kept some."""
    for sequence, (scores, removed) in zip(inputs, outcomes, strict=True):
        if removed["gt"] and not scores["GT_Dets"]:
            message = all_dropped(sequence.gt.label, benchmark)
            if not any(scores["GT_Dets"] for scores, _ in outcomes):
                raise ValueError(message)
            warn(message)
