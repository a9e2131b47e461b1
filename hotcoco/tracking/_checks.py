"""Probable mistakes in one sequence's rows. They change no score.

A mistake is reported only on evidence that a bad tracker does not give: either its rows cannot be what the format
means, or reading them in another way makes most of them match.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hotcoco._data.shapes import Floats
from hotcoco._kernels.tracking.clear import clear_matches
from hotcoco.tracking._frames import MATCH_THRESHOLD, distinct
from hotcoco.tracking._overlaps import tracks_of
from hotcoco.tracking._rows import BOX, CLASS, FRAME, ID, TrackRows

_ENOUGH = 20  # rows or frames, for a pattern in them to be no accident
_SAMPLE = 1000  # rows of each side, about, that a check looks at
_POSITION, _SIZE = slice(2, 4), slice(4, 6)


class Scored(NamedTuple):
    """A sequence's rows that are scored, and how they fared."""

    gt: TrackRows
    tracker: TrackRows
    num_matches: int
    by_class: bool
    stop: bytearray

    def each_side(self) -> list[tuple[TrackRows, TrackRows]]:
        """List each side with the other."""
        return [(self.tracker, self.gt), (self.gt, self.tracker)]

    @property
    def mostly_match(self) -> bool:
        return 2 * self.num_matches >= min(self.gt.size, self.tracker.size)


def probable_mistake(gt: TrackRows, tracker: TrackRows, scored: Scored) -> dict[str, str]:
    """Give the message of the first check that finds something, under its name. The rows are as they were given."""
    for side in tracker, gt:
        if not side.size:
            message = "has no rows, so nothing in its sequence can match. Check that it was written in full"
            return {"empty": f"{side.label} {message}"}
    with np.errstate(all="ignore"):  # Boxes may be as large as a float can be.
        return next(({check.__name__: found} for check in _CHECKS if (found := check(scored))), {})


def _impossible_boxes(scored: Scored) -> str | None:
    for side, other in scored.each_side():
        rows, others = _some_rows(side), _some_rows(other)
        positions, sizes = rows[:, _POSITION], rows[:, _SIZE]
        if not len(rows) or not len(others):
            continue
        if 10 * (sizes <= 0).any(axis=1).sum() > len(rows):
            return f"{side.label} has many boxes whose width or height is not above 0. Write x, y, width, height"
        if np.abs(rows[:, BOX]).max() <= 1.5 and np.median(others[:, _SIZE]) > 4:
            return (
                f"{side.label} has boxes from 0 to 1, but the other side's are in pixels. Multiply by the image's size"
            )
        # An object's size does not follow its position across the image, but its far corner does.
        follows = 3 * (sizes - positions).std(axis=0) < positions.std(axis=0)
        if len(rows) >= _ENOUGH and (sizes > positions).all() and follows.any() and len(np.unique(rows[:, ID])) > 1:
            return f"{side.label}: {_CORNERS}"
    return None


def _some_rows(side: TrackRows) -> Floats:
    return side.table[:: 1 + side.size // _SAMPLE]


_CORNERS = "the boxes look like corners. Write x, y, width, height, or name the columns x1, y1, x2, y2"
_CENTRES = "the boxes match if x and y are their centres. Write the top left corner, or name the columns cx and cy"


def _misread_rows(scored: Scored) -> str | None:
    """Try other readings of a sample of frames, for a sequence in which little matches."""
    if scored.mostly_match or scored.gt.has_masks:
        return None
    frames = distinct(scored.tracker.column(FRAME))
    frames = frames[:: 1 + max(scored.gt.size, scored.tracker.size) // _SAMPLE]

    def rows_in(side: TrackRows, shift: int = 0) -> Floats:
        rows = side.table[np.isin(side.column(FRAME), frames + shift)]
        rows[:, FRAME] -= shift
        return rows

    gt, tracker = rows_in(scored.gt), rows_in(scored.tracker)
    readings = [(gt, rows, f"{scored.tracker.label}: {why}") for rows, why in _other_readings(tracker, gt, scored)]
    readings += [(rows, tracker, f"{scored.gt.label}: {why}") for rows, why in _other_boxes(gt)]
    for shift in (-1, 1):
        why = f"the boxes match if {shift:+} is added to each frame. Frames start at 1 on both sides"
        readings.append((rows_in(scored.gt, shift), tracker, f"{scored.tracker.label}: {why}"))
    as_given = _count_matches(gt, tracker, scored)
    counts = [_count_matches(truths, tracked, scored) for truths, tracked, _ in readings]
    truths, tracked, message = readings[int(np.argmax(counts))]
    is_clear = max(counts) >= max(3, 3 * as_given, min(len(truths), len(tracked)) / 2)
    return message if is_clear else None


def _other_boxes(rows: Floats) -> Iterator[tuple[Floats, str]]:
    positions, sizes = rows[:, _POSITION], rows[:, _SIZE]
    yield _with(rows, _SIZE, sizes - positions), _CORNERS
    yield _with(rows, _POSITION, positions - sizes / 2), _CENTRES


def _other_readings(rows: Floats, gt: Floats, scored: Scored) -> Iterator[tuple[Floats, str]]:
    yield from _other_boxes(rows)
    yield _with(rows, BOX, rows[:, [3, 2, 5, 4]]), "the boxes match with x and y exchanged. Write x, y, width, height"
    if len(rows) >= _ENOUGH and len(np.unique(gt[:, ID])) >= 3:  # Some scale fits any single object.
        x, y = _likeliest_scale(rows, gt)
        why = f"the boxes match if x is multiplied by {x:.2f} and y by {y:.2f}. Scale them to the original image's size"
        if not np.allclose([x, y], 1, atol=0.05):
            yield _with(rows, BOX, rows[:, BOX] * [x, y, x, y]), why
    for shift in (-1, 1) if scored.by_class else ():
        why = f"the boxes match if {shift:+} is added to each class. Number the classes as the ground truth does"
        yield _with(rows, CLASS, rows[:, CLASS] + shift), why


def _with(rows: Floats, columns: int | slice, values: Floats) -> Floats:
    changed = rows.copy()
    changed[:, columns] = values
    return changed


def _likeliest_scale(rows: Floats, gt: Floats) -> tuple[float, float]:
    """Find the commonest ratio between the centres of a ground truth and a tracked box of its frame."""
    rows, gt = rows[: 2 * _SAMPLE], gt[: 2 * _SAMPLE]
    truths, tracked = np.nonzero(gt[:, FRAME, None] == rows[:, FRAME])
    centres = [each[:, _POSITION] + each[:, _SIZE] / 2 for each in (gt, rows)]
    logs = np.log(centres[0][truths] / centres[1][tracked])
    logs = logs[(np.abs(logs) < 10).all(axis=1)]
    if not len(logs):
        return 1.0, 1.0
    bins = np.round(logs / 0.03) @ [1, 1000]
    values, counts = np.unique(bins, return_counts=True)
    mode = logs[bins == values[counts.argmax()]].mean(axis=0)
    x, y = np.exp(np.median(logs[(np.abs(logs - mode) < 0.045).all(axis=1)], axis=0))
    return float(x), float(y)


def _count_matches(gt: Floats, tracker: Floats, scored: Scored) -> int:
    sides = []
    for rows in (gt, tracker):
        rows = _with(rows, ID, np.arange(len(rows), dtype=np.float64))
        if scored.by_class:  # Each class gets frames of its own.
            rows[:, FRAME] += rows[:, CLASS] * 2**24
        sides.append(TrackRows(rows, np.arange(len(rows))).by_frame())
    counts, _, _ = clear_matches(tracks_of(sides[0], sides[1], scored.stop), MATCH_THRESHOLD)
    return int(counts["CLR_TP"])


def _other_classes(scored: Scored) -> str | None:
    if not scored.by_class or scored.num_matches:
        return None
    gt, tracker = (np.unique(side.column(CLASS)).astype(int).tolist() for side in (scored.gt, scored.tracker))
    if not gt or not tracker or set(gt) & set(tracker):
        return None
    return (
        f"{scored.tracker.label} has the classes {tracker[:8]}, but the ground truth has {gt[:8]}. "
        "Number the classes as the ground truth does"
    )


def _partial_coverage(scored: Scored) -> str | None:
    """Notice a side that covers only a stretch of the frames, or every n-th. Gaps at random are a tracker's own."""
    for side, other in scored.each_side():
        frames, others = distinct(side.column(FRAME)), other.column(FRAME)
        if len(frames) < _ENOUGH // 2 or len(others) < _ENOUGH:
            continue
        step = int(np.gcd.reduce(np.diff(frames).astype(np.int64)))
        if step > 1 and 3 * np.count_nonzero((others - frames[0]) % step) > len(others):
            return f"{side.label} has rows for only one frame in {step}. Keep the same frames on both sides"
        is_outside = (others < frames[0]) | (others > frames[-1])
        is_dense = len(frames) >= 0.9 * (frames[-1] - frames[0] + 1)
        # A tracker may lose one object for good, or follow one ghost.
        if is_dense and 3 * is_outside.sum() > len(others) and len(np.unique(other.column(ID)[is_outside])) >= 3:
            return (
                f"{side.label} has rows only for frames {frames[0]:.0f} to {frames[-1]:.0f}, but the other side's "
                f"run from {others[0]:.0f} to {others[-1]:.0f}. "
                "Keep the same frames on both sides, with the same numbers"
            )
    return None


def _ids_of_no_tracks(scored: Scored) -> str | None:
    for side, other in scored.each_side() if scored.mostly_match else ():
        ids, others = (each.table[:_SAMPLE, ID] for each in (side, other))
        if len(ids) >= _ENOUGH and len(np.unique(ids)) == len(ids) and 2 * len(np.unique(others)) <= len(others):
            remedy = "Write the track's id in the second column"
            return f"{side.label} gives every box a new id, so it holds no tracks. {remedy}"
    return None


_CHECKS: tuple[Callable[[Scored], str | None], ...] = (
    _impossible_boxes,
    _other_classes,
    _misread_rows,
    _partial_coverage,
    _ids_of_no_tracks,
)
