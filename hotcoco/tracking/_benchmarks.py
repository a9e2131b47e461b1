"""MOTChallenge's preprocessing: which rows each benchmark scores."""

import re

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.tracking.distractors import on_distractors
from hotcoco._utils.errors import InputError
from hotcoco.tracking._rows import CLASS, FRAME, MARK, TrackRows
from hotcoco.tracking._sides import Side, covered_shares, overlaps_of

_PEDESTRIAN = 1
_CLASSES = range(1, 14)
_PERSON_ON_VEHICLE, _NON_MOTOR_VEHICLE, _STATIC_PERSON, _DISTRACTOR, _REFLECTION = 2, 6, 7, 8, 12
_LOOKALIKES = (_PERSON_ON_VEHICLE, _STATIC_PERSON, _DISTRACTOR, _REFLECTION)

# The classes that a tracker may follow without penalty. MOT15 has no classes at all, and MOTS has others.
_DISTRACTORS = {"MOT16": _LOOKALIKES, "MOT17": _LOOKALIKES, "MOT20": (*_LOOKALIKES, _NON_MOTOR_VEHICLE)}
BENCHMARKS = ("MOT15", *_DISTRACTORS, "MOTS")

_MOTS_PEDESTRIAN, _MOTS_IGNORED_REGION = 2, 10

_BY_CLASS = "To score classes of your own, pass by_class=True (--by-class)"
_OTHER_CLASSES = f'{_BY_CLASS}. For ground truth without classes, pass benchmark="MOT15" (--benchmark MOT15)'
_FRACTIONAL_MARK = (
    "the ground truth's {heading} holds {{}}, and any mark below 1 leaves its box out, as in TrackEval. "
    "If these are confidences, write 1 there, and check that the ground truth and the tracker are not exchanged"
)


def benchmark_named_by(*names: str) -> str:
    """Follow the first of a sequence's names that is MOTChallenge's, such as MOT20-01."""
    for name in names:
        if found := re.match(r"MOT(17|20)(?!\d)", name.upper()):
            return found[0]
    return "MOT17"


def preprocess(gt: TrackRows, tracker: TrackRows, benchmark: str, by_class: bool, stop: bytearray) -> tuple[Side, Side]:
    """Give the rows that the benchmark scores."""
    truth, tracked = Side.of(gt.table, gt.masks), Side.of(tracker.table, tracker.masks)
    if benchmark == "MOTS":
        _require_disjoint(gt, truth, stop)
        _require_disjoint(tracker, tracked, stop)
        return _without_ignored_regions(truth, tracked, by_class, stop)
    if not by_class:
        tracker.refuse(
            np.trunc(tracker.column(CLASS)) > _PEDESTRIAN,  # TrackEval cuts classes and marks to integers.
            CLASS,
            f"{tracker.heading(CLASS)} holds the class {{}}, but only pedestrians (1) are scored. "
            f"Leave other classes out, or write -1 there. {_BY_CLASS}",
        )
    counts = _is_marked(gt)
    if benchmark in _DISTRACTORS:
        classes = _known_classes(gt, benchmark)
        counts &= classes == _PEDESTRIAN
        is_distractor = np.isin(classes, _DISTRACTORS[benchmark])[truth.order]
        if is_distractor.any():
            is_pardoned = on_distractors(overlaps_of(truth, tracked, stop), is_distractor, len(tracker.table))
            tracked = tracked.where(~is_pardoned)
    return truth.where(counts[truth.order]), tracked


def _require_disjoint(rows: TrackRows, side: Side, stop: bytearray) -> None:
    is_shared = np.empty(len(rows.table), bool)
    is_shared[side.order] = covered_shares(side, side, stop) > 1  # Each mask covers itself.
    rows.refuse(is_shared, FRAME, "the mask overlaps another of frame {}, which MOTS forbids")


def _without_ignored_regions(gt: Side, tracker: Side, by_class: bool, stop: bytearray) -> tuple[Side, Side]:
    """Drop the tracked masks that lie mostly in a region. Since masks are disjoint, none of these has a match."""
    is_region = gt.column(CLASS) == _MOTS_IGNORED_REGION
    regions, gt = gt.where(is_region), gt.where(~is_region)
    if not by_class:
        gt, tracker = (side.where(side.column(CLASS) == _MOTS_PEDESTRIAN) for side in (gt, tracker))
    is_ignored = covered_shares(regions, tracker, stop) > 0.5 + np.finfo(float).eps
    return gt, tracker.where(~is_ignored)


def all_dropped(gt: TrackRows, label: str, benchmark: str) -> str:
    """Say why none of this ground truth is scored."""
    drop = f"{label}: the rules of {benchmark} would drop all the ground truth"
    if benchmark == "MOTS":
        return f"{drop}, since no mask is of class 2, pedestrians. {_BY_CLASS}"
    if _is_marked(gt).any():
        marked = f"marked 1 in {gt.heading(MARK)} and of class 1 in {gt.heading(CLASS)}"
        return f"{drop}, since no row is {marked}. {_OTHER_CLASSES}"
    return f"{drop}: {fractional_marks(gt) or f'each row is marked 0 in {gt.heading(MARK)}'}"


def fractional_marks(gt: TrackRows) -> str | None:
    """Point at a mark that is neither 0 nor whole."""
    return gt.describe(
        ~_is_marked(gt) & (gt.column(MARK) != 0), MARK, _FRACTIONAL_MARK.format(heading=gt.heading(MARK))
    )


def foreign_classes(gt: TrackRows, benchmark: str) -> str | None:
    """Point at a class that looks like the user's own: MOTChallenge marks every class but pedestrians 0."""
    if benchmark not in _DISTRACTORS:
        return None
    return gt.describe(
        _is_marked(gt) & (np.trunc(gt.column(CLASS)) != _PEDESTRIAN),
        CLASS,
        f"the class {{}} is marked to be scored, but {benchmark} scores only class 1, pedestrians, and gives the "
        f"others meanings of its own. {_OTHER_CLASSES}",
    )


def no_pedestrians(tracker: TrackRows, benchmark: str, by_class: bool) -> str | None:
    """Point at a tracker that has masks, but none of the class that MOTS scores. For boxes, that class is 1."""
    is_other = tracker.column(CLASS) != _MOTS_PEDESTRIAN
    if benchmark != "MOTS" or by_class or not is_other.all():
        return None
    message = "the class is {}, and no mask is of class 2, pedestrians, so none is scored"
    return tracker.describe(is_other, CLASS, f"{message}. {_BY_CLASS}")


def _is_marked(gt: TrackRows) -> NDArray[np.bool_]:
    return np.abs(gt.column(MARK)) >= 1


def _known_classes(gt: TrackRows, benchmark: str) -> NDArray[np.float64]:
    classes: NDArray[np.float64] = np.trunc(gt.column(CLASS))
    unknown = ~np.isin(classes, _CLASSES)
    if unknown.any() and not (classes == _PEDESTRIAN).any():
        raise InputError(all_dropped(gt, gt.locate(int(unknown.argmax())), benchmark))
    gt.refuse(unknown, CLASS, f"{gt.heading(CLASS)} holds {{}}, which is no class of {benchmark}. {_OTHER_CLASSES}")
    return classes
