"""Matching by TIDE's rules, and the type of each detection that is left over."""

from typing import NamedTuple

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco.analysis._common import Flags, Floats, Ints, order_by, score_ranks
from hotcoco.result import Matches, Overlaps, Result

TYPES = ("", "TP", "Cls", "Loc", "Both", "Dupe", "Bkg")
LEFT_OUT, TP, CLS, LOC, BOTH, DUPE, BKG = range(len(TYPES))


class Typed(NamedTuple):
    """The first six have an entry for each detection of `Matches`, and the others for each object."""

    type: Ints  # A position in TYPES.
    gt_index: Ints  # The object that it matched or aims at, or -1.
    similarity: Floats
    ignored: Flags  # It has a type, but does not count.
    level: Ints  # Its score's place among the distinct ones, from the highest down.
    place: Ints  # In the ranking of all detections.
    counted: Flags
    taken: Flags


class Pairs(NamedTuple):
    dt: Ints
    gt: Ints
    similarity: Floats

    def where(self, kept: Flags | Ints) -> "Pairs":
        return Pairs(self.dt[kept], self.gt[kept], self.similarity[kept])

    def best(self, count: int) -> tuple[Ints, Floats]:
        """Give each detection's first object and their similarity, or -1 and 0."""
        first = self.where(np.diff(self.dt, prepend=-1) != 0)
        gt, similarity = np.full(count, -1), np.zeros(count)
        gt[first.dt], similarity[first.dt] = first.gt, first.similarity
        return gt, similarity


def require_shapes(result: Result, what: str) -> None:
    if not result.has_shapes:
        raise InputError(
            f"{what} compares detections with objects of other classes, which needs the boxes, masks or keypoints. "
            "This result has not kept them: make it with keep_shapes=True"
        )


def type_errors(result: Result, matches: Matches, foreground: float, background: float, limit: int) -> Typed:
    """Match each image's `limit` best detections, and give each of the rest the first type that fits."""
    detections, objects, count = matches.detections, matches.objects, len(matches.detections["score"])
    level, place = score_ranks(detections["score"]), np.empty(count, np.int64)
    ranking = order_by(level, result.image_order[detections["image_index"]], detections["row"])
    place[ranking] = np.arange(count)
    kept, counted = _best_of_each_image(detections["image_index"], place, limit), ~objects["ignored"]
    counted &= ~objects["iscrowd"]

    pairs = _best_first(result.overlaps(min_similarity=background), place, objects["place"])
    pairs = pairs.where(kept[pairs.dt])
    is_own, is_object = detections["class_index"][pairs.dt] == objects["class_index"][pairs.gt], counted[pairs.gt]
    own, other = pairs.where(is_object & is_own), pairs.where(is_object & ~is_own)
    candidates = own.where(own.similarity >= foreground)
    matched = candidates.where(_greedy(candidates))

    types, gt_index, similarity = np.full(count, BKG, np.int8), np.full(count, -1), np.full(count, np.nan)
    (own_gt, own_best), (other_gt, other_best) = own.best(count), other.best(count)
    # A later rule overrides an earlier one.
    for kind, fits, gt, best in (
        (BOTH, other_best > background, other_gt, other_best),
        (DUPE, own_best > foreground, own_gt, own_best),
        (CLS, other_best >= foreground, other_gt, other_best),
        (LOC, (own_gt >= 0) & (own_best <= foreground), own_gt, own_best),
    ):
        at = np.flatnonzero(fits)
        types[at], gt_index[at], similarity[at] = kind, gt[at], best[at]
    types[~kept] = LEFT_OUT
    types[matched.dt], gt_index[matched.dt], similarity[matched.dt] = TP, matched.gt, matched.similarity

    ignored, taken = _excused(result, matches), np.zeros(len(counted), bool)
    ignored[pairs.dt[is_own & ~is_object & (pairs.similarity > foreground)]] = True
    taken[matched.gt] = True
    return Typed(types, gt_index, similarity, ignored & (types > TP), level, place, counted, taken)


def _best_of_each_image(images: Ints, place: Ints, limit: int) -> Flags:
    sizes, kept = np.bincount(images), np.ones(len(images), bool)
    if sizes.max(initial=0) > limit:
        order = order_by(images, place)
        kept[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < limit
    return kept


def _best_first(overlaps: Overlaps, place: Ints, gt_place: Ints) -> Pairs:
    """Order the pairs by the detection's place, then by falling similarity, and then as the objects were listed."""
    pairs = Pairs(overlaps.dt_index, overlaps.gt_index, overlaps.similarity)
    pairs = pairs.where(order_by(score_ranks(pairs.similarity), gt_place[pairs.gt]))
    return pairs.where(order_by(place[pairs.dt]))


def _greedy(candidates: Pairs) -> Ints:
    """Let each detection in turn take its first free object. Gives the positions of the pairs that match."""
    chosen, taken, last = [], set(), -1
    for at, (dt, gt) in enumerate(zip(candidates.dt.tolist(), candidates.gt.tolist(), strict=True)):
        if dt != last and gt not in taken:
            chosen.append(at)
            taken.add(gt)
            last = dt
    return np.array(chosen, np.intp)


def _excused(result: Result, matches: Matches) -> Flags:
    """Flag the detections of a class whose objects are not all annotated in their image, as LVIS has them."""
    detections = matches.detections
    if result.settings["protocol"] == "coco":  # It ignores only by area, which TIDE does not.
        return np.zeros(len(detections["row"]), bool)
    cells = detections["image_index"].astype(np.int64) * len(result.categories) + detections["class_index"]
    return np.isin(cells, cells[(detections["status"] == "ignored") & (detections["gt_index"] < 0)])
