"""MOTChallenge's preprocessing: which rows each benchmark scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.tracking.distractors import on_distractors
from hotcoco._kernels.tracking.frames import Overlaps, Tracks
from hotcoco.tracking._frames import number_ids
from hotcoco.tracking._rows import BOX, CLASS, FRAME, ID, MARK, Rows

_PEDESTRIAN = 1
_CLASSES = range(1, 14)
_PERSON_ON_VEHICLE, _NON_MOTOR_VEHICLE, _STATIC_PERSON, _DISTRACTOR, _REFLECTION = 2, 6, 7, 8, 12
_LOOKALIKES = (_PERSON_ON_VEHICLE, _STATIC_PERSON, _DISTRACTOR, _REFLECTION)

# The classes that a tracker may follow without penalty. MOT15 has no classes at all.
DISTRACTORS = {"MOT15": None, "MOT16": _LOOKALIKES, "MOT17": _LOOKALIKES, "MOT20": (*_LOOKALIKES, _NON_MOTOR_VEHICLE)}

_WITHOUT_CLASSES = 'For ground truth without classes, pass benchmark="MOT15" (--benchmark MOT15)'


class _Side(NamedTuple):
    """Some of a table's rows, by frame. Within a frame they keep their order, which decides ties."""

    table: NDArray[np.float64]
    order: NDArray[np.intp]

    def column(self, index: int | slice) -> NDArray[np.float64]:
        return self.table[:, index].take(self.order, axis=0)

    def where(self, keep: NDArray[np.bool_]) -> "_Side":
        return _Side(self.table, self.order[keep])


def preprocess(gt: Rows, tracker: Rows, benchmark: str, stop: bytearray) -> Tracks:
    """The tracks that the benchmark scores."""
    tracker.refuse(
        tracker.column(CLASS) > _PEDESTRIAN,
        CLASS,
        "column 8 holds the class {}, but only pedestrians (1) are scored. Leave other classes out, or write -1 there",
    )
    gt.refuse(np.isnan(gt.column(MARK)), MARK, "column 7 holds {}, where 0 leaves a box out and 1 scores it")
    counts = np.abs(gt.column(MARK)) >= 1  # TrackEval cuts a mark to an integer, so 0.5 is a zero
    truth, tracked = (_Side(rows.table, np.argsort(rows.column(FRAME), kind="stable")) for rows in (gt, tracker))
    if (distractors := DISTRACTORS[benchmark]) is not None:
        classes = _known_classes(gt, benchmark)
        counts &= classes == _PEDESTRIAN
        is_distractor = np.isin(classes, distractors)[truth.order]
        if is_distractor.any():
            tracked = tracked.where(~on_distractors(_overlaps(truth, tracked, stop), is_distractor, len(tracker.table)))
    truth = truth.where(counts[truth.order])
    return Tracks(_overlaps(truth, tracked, stop), number_ids(truth.column(ID)), number_ids(tracked.column(ID)))


def all_dropped(label: str, benchmark: str) -> str:
    """What to say when the benchmark scores none of this ground truth."""
    drop = f"{label}: the rules of {benchmark} would drop all the ground truth"
    if DISTRACTORS[benchmark] is None:
        return f"{drop}, as any benchmark's would: each row is marked 0 in column 7"
    return f"{drop}, since no row is marked 1 in column 7 and of class 1 in column 8. {_WITHOUT_CLASSES}"


def _known_classes(gt: Rows, benchmark: str) -> NDArray[np.float64]:
    classes = gt.column(CLASS)
    unknown = ~np.isin(classes, _CLASSES)
    if unknown.any() and not (classes == _PEDESTRIAN).any():
        raise ValueError(all_dropped(gt.locate(int(unknown.argmax())), benchmark))
    gt.refuse(unknown, CLASS, f"column 8 holds {{}}, which is no class of {benchmark}. {_WITHOUT_CLASSES}")
    return classes


def _overlaps(gt: _Side, tracker: _Side, stop: bytearray) -> Overlaps:
    gt_frames, tracker_frames = gt.column(FRAME), tracker.column(FRAME)
    # Only frames that hold a box are listed, so that the frame numbers cost no memory.
    firsts = [frames[np.diff(frames, prepend=0) > 0] for frames in (gt_frames, tracker_frames)]
    edges = np.append(np.union1d(*firsts), np.inf)
    gt_starts, tracker_starts = gt_frames.searchsorted(edges), tracker_frames.searchsorted(edges)
    return Overlaps.of_boxes(gt_starts, tracker_starts, gt.column(BOX), tracker.column(BOX), stop)
