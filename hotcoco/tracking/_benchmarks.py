"""MOTChallenge's preprocessing: which rows each benchmark scores."""

import re

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.tracking.distractors import on_distractors
from hotcoco._utils.errors import InputError
from hotcoco.tracking._overlaps import covered_shares, overlaps_of
from hotcoco.tracking._rows import CLASS, FRAME, MARK, TrackRows

_PEDESTRIAN = 1
_CLASSES = range(1, 14)
_PERSON_ON_VEHICLE, _NON_MOTOR_VEHICLE, _STATIC_PERSON, _DISTRACTOR, _REFLECTION = 2, 6, 7, 8, 12
_LOOKALIKES = (_PERSON_ON_VEHICLE, _STATIC_PERSON, _DISTRACTOR, _REFLECTION)

# The classes that a tracker may follow without penalty. MOT15 has no classes at all, and MOTS has others.
_DISTRACTORS = {"MOT16": _LOOKALIKES, "MOT17": _LOOKALIKES, "MOT20": (*_LOOKALIKES, _NON_MOTOR_VEHICLE)}

KITTI = "KITTI-MOTS"  # Its frames count from 0, and it is scored by class.
MASK_CLASSES = {"MOTS": {2: "pedestrian"}, KITTI: {1: "car", 2: "pedestrian"}}  # Those that are scored.
_IGNORED_REGION = 10

BENCHMARKS = ("MOT15", *_DISTRACTORS, *MASK_CLASSES)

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


def preprocess(
    gt: TrackRows, tracker: TrackRows, benchmark: str, by_class: bool, stop: bytearray
) -> tuple[TrackRows, TrackRows]:
    """Give the rows that the benchmark scores."""
    if benchmark in MASK_CLASSES:
        return _preprocess_masks(gt, tracker, benchmark, by_class, stop)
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
        is_distractor = np.isin(classes, _DISTRACTORS[benchmark])
        if is_distractor.any():
            tracker = tracker.where(~on_distractors(overlaps_of(gt, tracker, stop), is_distractor, tracker.size))
    return gt.where(counts), tracker


def _preprocess_masks(
    gt: TrackRows, tracker: TrackRows, benchmark: str, by_class: bool, stop: bytearray
) -> tuple[TrackRows, TrackRows]:
    """Drop the tracked masks that lie mostly in a region. Since masks are disjoint, none of these has a match."""
    for rows in gt, tracker:
        is_shared = covered_shares(rows, rows, stop) > 1  # Each mask covers itself.
        rows.refuse(is_shared, FRAME, "the mask overlaps another of frame {}, which MOTS forbids")
    is_region = gt.column(CLASS) == _IGNORED_REGION
    regions, gt = gt.where(is_region), gt.where(~is_region)
    gt, tracker = (rows.where(_is_of_scored_class(rows, benchmark, by_class)) for rows in (gt, tracker))
    is_ignored = covered_shares(regions, tracker, stop) > 0.5 + np.finfo(float).eps
    return gt, tracker.where(~is_ignored)


def _is_of_scored_class(masks: TrackRows, benchmark: str, by_class: bool) -> NDArray[np.bool_]:
    return np.isin(masks.column(CLASS), list(MASK_CLASSES[benchmark])) | (by_class and benchmark != KITTI)


def _no_mask_is_scored(benchmark: str) -> str:
    classes = ", or ".join(f"{key}, {name}s" for key, name in MASK_CLASSES[benchmark].items())
    return f"no mask is of class {classes}. {_BY_CLASS}{' with MOTS' if benchmark == KITTI else ''}"


def all_dropped(gt: TrackRows, label: str, benchmark: str) -> str:
    """Say why none of this ground truth is scored."""
    drop = f"{label}: the rules of {benchmark} would drop all the ground truth"
    if benchmark in MASK_CLASSES:
        return f"{drop}, since {_no_mask_is_scored(benchmark)}"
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


def unscored_masks(tracker: TrackRows, benchmark: str, by_class: bool) -> str | None:
    """Point at a tracker that has masks, but none of a class that is scored."""
    if benchmark not in MASK_CLASSES or _is_of_scored_class(tracker, benchmark, by_class).any():
        return None
    return tracker.describe(
        np.ones(tracker.size, bool), CLASS, f"the class is {{}}, and {_no_mask_is_scored(benchmark)}"
    )


def _is_marked(gt: TrackRows) -> NDArray[np.bool_]:
    return np.abs(gt.column(MARK)) >= 1


def _known_classes(gt: TrackRows, benchmark: str) -> NDArray[np.float64]:
    classes: NDArray[np.float64] = np.trunc(gt.column(CLASS))
    unknown = ~np.isin(classes, _CLASSES)
    if unknown.any() and not (classes == _PEDESTRIAN).any():
        raise InputError(all_dropped(gt, gt.place(int(unknown.argmax())), benchmark))
    gt.refuse(unknown, CLASS, f"{gt.heading(CLASS)} holds {{}}, which is no class of {benchmark}. {_OTHER_CLASSES}")
    return classes
