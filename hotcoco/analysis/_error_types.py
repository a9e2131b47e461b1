"""Matching by TIDE's rules, and the type of each detection that is left over."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco._utils.parallel import thread_map
from hotcoco.analysis._common import Columns, Flags, Floats, Ints, order_by, score_ranks
from hotcoco.primitives import greedy_match
from hotcoco.result import Matches, Overlaps, Result

_DETECTIONS_AT_ONCE = 400  # The matcher takes a matrix, which for detections of different images is nearly empty.
_NOT_EXHAUSTIVE = "not_exhaustive_category_ids"

TYPES = ("", "TP", "Cls", "Loc", "Both", "Dupe", "Bkg")
LEFT_OUT, TP, CLS, LOC, BOTH, DUPE, BKG = range(len(TYPES))


class Typed(NamedTuple):
    """The first four have an entry for each detection of `Matches`, and the others for each object."""

    type: Ints  # A position in TYPES.
    gt_index: Ints  # The object that it matched or came nearest to, or -1.
    similarity: Floats
    ignored: Flags  # It has a type, but does not count.
    counted: Flags
    taken: Flags


class Pairs(NamedTuple):
    """Some of the overlaps."""

    dt: Ints
    gt: Ints
    similarity: Floats

    def where(self, kept: Flags) -> "Pairs":
        return self.take(np.flatnonzero(kept))

    def take(self, at: Ints) -> "Pairs":
        return Pairs(self.dt[at], self.gt[at], self.similarity[at])

    def best(self, gt_place: Ints) -> "Pairs":
        """Keep each detection's most similar object, and of several the one that is listed first."""
        return self.take(first_best(self.dt, self.similarity, gt_place[self.gt]))


def first_best(group: Ints, value: Floats, place: Ints) -> Ints:
    """Find the row with the highest value in each group, and of several the one with the lowest place."""
    highest = np.full(group.max(initial=0) + 1, -np.inf)
    np.maximum.at(highest, group, value)
    at = np.flatnonzero(value == highest[group])
    lowest = np.full(len(highest), np.iinfo(place.dtype).max, place.dtype)
    np.minimum.at(lowest, group[at], place[at])
    first: Ints = at[place[at] == lowest[group[at]]]
    return first


def require_shapes(result: Result, what: str) -> None:
    if not all(0 <= each <= 1 for each in result.settings["iou_thrs"]):
        raise InputError(f"{what} has a meaning only for similarities from 0 to 1, and the thresholds are outside that")
    if not result.has_shapes:
        raise InputError(
            f"{what} compares detections with objects of other classes, which needs the boxes, masks or keypoints. "
            "This result has not kept them: make it with keep_shapes=True"
        )


def type_errors(
    result: Result, matches: Matches, overlaps: Overlaps, foreground: float, background: float, limit: int | None
) -> Typed:
    """Match the detections, up to a limit for each image, and give each of the rest the first type that fits."""
    detections, objects = matches.detections, matches.objects
    kept = np.ones(len(detections["row"]), bool) if limit is None else _best_of_each_image(detections, limit)
    counted = ~objects["ignored"] & ~objects["iscrowd"]
    pairs = Pairs(overlaps.dt_index, overlaps.gt_index, overlaps.similarity)
    is_own = detections["class_index"][pairs.dt] == objects["class_index"][pairs.gt]
    is_object = counted[pairs.gt] & kept[pairs.dt]
    steps: list[Callable[[], Pairs]] = [
        lambda: _matched(pairs.where(is_object & is_own & (pairs.similarity >= foreground)), matches),
        lambda: pairs.where(is_object & is_own).best(objects["place"]),
        lambda: pairs.where(is_object & ~is_own).best(objects["place"]),
    ]
    matched, own, other = thread_map(lambda step: step(), steps)

    types = np.where(kept, np.int8(BKG), np.int8(LEFT_OUT))
    gt_index, similarity = np.full(len(kept), -1), np.full(len(kept), np.nan)
    # A later rule overrides an earlier one.
    for kind, fitting in (
        (BOTH, other.where(other.similarity > background)),
        (DUPE, own.where(own.similarity > foreground)),
        (CLS, other.where(other.similarity >= foreground)),
        (LOC, own.where(own.similarity <= foreground)),
        (TP, matched),
    ):
        types[fitting.dt], gt_index[fitting.dt], similarity[fitting.dt] = kind, fitting.gt, fitting.similarity

    ignored, taken = _excused(result, matches), np.zeros(len(counted), bool)
    ignored[pairs.dt[is_own & ~is_object & (pairs.similarity > foreground)]] = True
    taken[matched.gt] = True
    return Typed(types, gt_index, similarity, ignored & (types > TP), counted, taken)


def _best_of_each_image(detections: Columns, limit: int) -> Flags:
    images, sizes = detections["image_index"], np.bincount(detections["image_index"])
    kept = (sizes <= limit)[images]
    at, sizes = np.flatnonzero(~kept), sizes[sizes > limit]
    at = at[order_by(images[at], score_ranks(detections["score"][at]), detections["row"][at])]
    kept[at] = np.arange(len(at)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < limit
    return kept


def _matched(candidates: Pairs, matches: Matches) -> Pairs:
    """Let the detections, from the best down, each take the most similar object that is free."""
    detections, place = matches.detections, matches.objects["place"]
    candidates = _with_a_chance(candidates, detections)
    is_uncontested = _is_only(candidates.dt) & _is_only(candidates.gt)
    found = [candidates.where(is_uncontested)]
    candidates = candidates.where(~is_uncontested)

    images, scores, rows = (detections[key][candidates.dt] for key in ("image_index", "score", "row"))
    candidates = candidates.take(order_by(images, score_ranks(scores), rows))
    starts = np.flatnonzero(np.diff(candidates.dt, prepend=-1))
    is_taken = np.zeros(len(place), bool)
    for start, end in itertools.pairwise([*starts[::_DETECTIONS_AT_ONCE], len(candidates.dt)]):
        some = candidates.take(np.arange(start, end))
        found.append(_match_some(some.where(~is_taken[some.gt]), place))
        is_taken[found[-1].gt] = True
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _with_a_chance(candidates: Pairs, detections: Columns) -> Pairs:
    """Of the detections that have only one and the same object to take, drop all but the best."""
    is_single = _is_only(candidates.dt)
    singles = np.flatnonzero(is_single)
    dt = candidates.dt[singles]
    scores = np.fmax(detections["score"][dt], -np.inf)  # NaN comes last.
    has_chance = ~is_single
    has_chance[singles[first_best(candidates.gt[singles], scores, detections["row"][dt])]] = True
    return candidates.where(has_chance)


def _is_only(indices: Ints) -> Flags:
    """Flag the indices that come once."""
    is_only: Flags = np.bincount(indices)[indices] == 1
    return is_only


def _match_some(pairs: Pairs, place: Ints) -> Pairs:
    """Match pairs that come detection by detection, from the best down."""
    rows = np.cumsum(np.diff(pairs.dt, prepend=-1) != 0) - 1
    # On a tie the matcher takes the last column, and TIDE the object that is listed first.
    objects, columns = np.unique(-((place[pairs.gt].astype(np.int64) << 32) + pairs.gt), return_inverse=True)
    similarity = np.zeros((rows.max(initial=-1) + 1, len(objects)))
    similarity[rows, columns] = pairs.similarity
    taken = greedy_match(similarity, np.zeros(len(similarity)), pairs.similarity.min(initial=1))["dt_matches"]
    return pairs.where(taken[rows] == columns)


def _excused(result: Result, matches: Matches) -> Flags:
    """Flag the detections of a class whose objects are not all annotated in their image, as LVIS has them."""
    detections = matches.detections
    if not any(_NOT_EXHAUSTIVE in image for image in result.images):  # Then only areas ignore, as TIDE does not.
        return np.zeros(len(detections["row"]), bool)
    cells = detections["image_index"].astype(np.int64) * len(result.categories) + detections["class_index"]
    return np.isin(cells, cells[(detections["status"] == "ignored") & (detections["gt_index"] < 0)])
