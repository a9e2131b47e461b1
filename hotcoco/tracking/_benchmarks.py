"""MOTChallenge's preprocessing: which rows each benchmark scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.tracking.distractors import on_distractors
from hotcoco._kernels.tracking.frames import Overlaps, Tracks
from hotcoco._utils.errors import InputError
from hotcoco.tracking._columns import BOX, CLASS, FRAME, ID, MARK
from hotcoco.tracking._frames import number_ids
from hotcoco.tracking._rows import Rows

_PEDESTRIAN = 1
_CLASSES = range(1, 14)
_PERSON_ON_VEHICLE, _NON_MOTOR_VEHICLE, _STATIC_PERSON, _DISTRACTOR, _REFLECTION = 2, 6, 7, 8, 12
_LOOKALIKES = (_PERSON_ON_VEHICLE, _STATIC_PERSON, _DISTRACTOR, _REFLECTION)

# The classes that a tracker may follow without penalty. MOT15 has no classes at all.
DISTRACTORS = {"MOT15": None, "MOT16": _LOOKALIKES, "MOT17": _LOOKALIKES, "MOT20": (*_LOOKALIKES, _NON_MOTOR_VEHICLE)}

_BY_CLASS = "To score classes of your own, pass by_class=True (--by-class)"
_OTHER_CLASSES = f'{_BY_CLASS}. For ground truth without classes, pass benchmark="MOT15" (--benchmark MOT15)'
_FRACTIONAL_MARK = (
    "the ground truth's {heading} holds {{}}, and any mark below 1 leaves its box out, as in TrackEval. "
    "If these are confidences, write 1 there, and check that the ground truth and the tracker are not exchanged"
)


class Side(NamedTuple):
    """Some of a table's rows, by frame. Within a frame they keep their order, which decides ties."""

    table: NDArray[np.float64]
    order: NDArray[np.intp]

    @classmethod
    def of(cls, table: NDArray[np.float64]) -> "Side":
        return cls(table, np.argsort(table[:, FRAME], kind="stable"))

    def column(self, index: int | slice) -> NDArray[np.float64]:
        return self.table[:, index].take(self.order, axis=0)

    def where(self, keep: NDArray[np.bool_]) -> "Side":
        return Side(self.table, self.order[keep])


def preprocess(gt: Rows, tracker: Rows, benchmark: str | None, stop: bytearray) -> tuple[Side, Side]:
    """Give the rows that the benchmark scores. With none, classes mean nothing special, and only marks count."""
    if benchmark is not None:
        tracker.refuse(
            np.trunc(tracker.column(CLASS)) > _PEDESTRIAN,  # TrackEval cuts classes and marks to integers.
            CLASS,
            f"{tracker.heading(CLASS)} holds the class {{}}, but only pedestrians (1) are scored. "
            f"Leave other classes out, or write -1 there. {_BY_CLASS}",
        )
    gt.refuse(np.isnan(gt.column(MARK)), MARK, gt.heading(MARK) + " holds {}, where 0 leaves a box out and 1 scores it")
    counts, truth, tracked = _is_marked(gt), Side.of(gt.table), Side.of(tracker.table)
    if benchmark is not None and (distractors := DISTRACTORS[benchmark]) is not None:
        classes = _known_classes(gt, benchmark)
        counts &= classes == _PEDESTRIAN
        is_distractor = np.isin(classes, distractors)[truth.order]
        if is_distractor.any():
            tracked = tracked.where(~on_distractors(_overlaps(truth, tracked, stop), is_distractor, len(tracker.table)))
    return truth.where(counts[truth.order]), tracked


def tracks_of(gt: Side, tracker: Side, stop: bytearray) -> Tracks:
    return Tracks(_overlaps(gt, tracker, stop), number_ids(gt.column(ID)), number_ids(tracker.column(ID)))


def all_dropped(gt: Rows, label: str, benchmark: str | None) -> str:
    """Say why none of this ground truth is scored."""
    drop = f"{label}: the rules of {benchmark or 'any benchmark'} would drop all the ground truth"
    if _is_marked(gt).any():
        marked = f"marked 1 in {gt.heading(MARK)} and of class 1 in {gt.heading(CLASS)}"
        return f"{drop}, since no row is {marked}. {_OTHER_CLASSES}"
    return f"{drop}: {fractional_marks(gt) or f'each row is marked 0 in {gt.heading(MARK)}'}"


def fractional_marks(gt: Rows) -> str | None:
    """Point at a mark that is neither 0 nor whole."""
    return gt.describe(
        ~_is_marked(gt) & (gt.column(MARK) != 0), MARK, _FRACTIONAL_MARK.format(heading=gt.heading(MARK))
    )


def foreign_classes(gt: Rows, benchmark: str | None) -> str | None:
    """Point at a class that looks like the user's own: MOTChallenge marks every class but pedestrians 0."""
    if benchmark is None or DISTRACTORS[benchmark] is None:
        return None
    return gt.describe(
        _is_marked(gt) & (np.trunc(gt.column(CLASS)) != _PEDESTRIAN),
        CLASS,
        f"the class {{}} is marked to be scored, but {benchmark} scores only class 1, pedestrians, and gives the "
        f"others meanings of its own. {_OTHER_CLASSES}",
    )


def _is_marked(gt: Rows) -> NDArray[np.bool_]:
    return np.abs(gt.column(MARK)) >= 1


def _known_classes(gt: Rows, benchmark: str) -> NDArray[np.float64]:
    classes: NDArray[np.float64] = np.trunc(gt.column(CLASS))
    unknown = ~np.isin(classes, _CLASSES)
    if unknown.any() and not (classes == _PEDESTRIAN).any():
        raise InputError(all_dropped(gt, gt.locate(int(unknown.argmax())), benchmark))
    gt.refuse(unknown, CLASS, f"{gt.heading(CLASS)} holds {{}}, which is no class of {benchmark}. {_OTHER_CLASSES}")
    return classes


def _overlaps(gt: Side, tracker: Side, stop: bytearray) -> Overlaps:
    gt_frames, tracker_frames = gt.column(FRAME), tracker.column(FRAME)
    # Only frames that hold a box are listed, so that the frame numbers cost no memory.
    edges = np.append(np.union1d(distinct(gt_frames), distinct(tracker_frames)), np.inf)
    gt_starts, tracker_starts = gt_frames.searchsorted(edges), tracker_frames.searchsorted(edges)
    return Overlaps.of_boxes(gt_starts, tracker_starts, gt.column(BOX), tracker.column(BOX), stop)


def distinct(sorted_frames: NDArray[np.float64]) -> NDArray[np.float64]:
    return sorted_frames[np.diff(sorted_frames, prepend=-np.inf) > 0]
