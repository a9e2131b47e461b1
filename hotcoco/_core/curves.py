"""Precision-recall curves from a match table, and the ways to integrate them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.match_table import DetectionFlags, Lanes, MatchTable, lane_flags
from hotcoco._kernels.matching import curves as kernel
from hotcoco._utils.memory import zeros
from hotcoco._utils.parallel import map_ranges

UNDEFINED = -1.0
_DETECTIONS_PER_MILLISECOND = 20_000
_MANY_EMPTY_CATEGORIES = 1000  # From here on, their samples cost more than copying the other detections does.


class Scores(NamedTuple):
    """A protocol's scores by threshold, category and area range. `UNDEFINED` where no object counts."""

    ap: NDArray[np.float64]  # (T, K, A), at the largest limit on detections.
    recall: NDArray[np.float64]  # (T, K, A, M), at each limit.
    precision: NDArray[np.float64] | None = None  # (T, R, K, A), where AP is the mean of samples of the curve.
    others: Mapping[str, NDArray[np.float64]] = {}  # Each (T, K, A), by the name that a summary row has as its metric.
    sampled: Mapping[int, int] | None = None  # If `precision` leaves out empty categories, where it has the others.

    def sampled_among(self, positions: Sequence[int]) -> Sequence[int]:
        """Find some categories along the K axis of `precision`. Those that it leaves out are dropped."""
        if self.sampled is None:
            return positions
        return [self.sampled[each] for each in positions if each in self.sampled]


class Curves(NamedTuple):
    """Curves at given recalls, over thresholds, recalls, categories, area ranges and limits."""

    precision: NDArray[np.float64]  # (T, R, K, A, M)
    recall: NDArray[np.float64]  # (T, K, A, M)
    scores: NDArray[np.float64] | None  # (T, R, K, A, M)


def sample_curves(
    flags: DetectionFlags,
    category_start: NDArray[np.int64],
    num_gt: NDArray[np.int64],
    num_thresholds: int,
    rec_thrs: ArrayLike,
    max_dets: Sequence[int],
    *,
    with_scores: bool = False,
    last_limit_only: bool = False,
) -> Curves:
    """Sample each precision envelope. Recall is given for all limits, even where the rest is for the last only.

    `num_gt` is (K, A). Category k's detections are `category_start[k]:category_start[k + 1]`, in tie order.
    """
    points, limits = np.array(rec_thrs, np.float64), np.array(max_dets, np.int64)
    shape = (num_thresholds, len(points), *num_gt.shape, 1 if last_limit_only else len(limits))
    recall = np.empty((num_thresholds, *num_gt.shape, len(limits)))
    sampled = Curves(zeros(shape), recall, zeros(shape) if with_scores else None)
    # Filling a category's part of the arrays costs as much as some detections do.
    work = category_start + np.arange(len(category_start)) * (sampled.precision.size // max(len(num_gt), 1) // 8)
    map_ranges(
        lambda first, last, _: kernel.sample_curves(
            flags, category_start, num_gt, points, limits, *sampled, first, last
        ),
        work,
        _DETECTIONS_PER_MILLISECOND,
    )
    return sampled


def sample_table(
    table: MatchTable, settings: Lanes, rec_thrs: ArrayLike, max_dets: Sequence[int], **options: Any
) -> Curves:
    """Run `sample_curves` on a whole match table."""
    flags, num_gt = table.detections.flags, table.count_gt(settings)
    return sample_curves(flags, table.dt_start, num_gt, len(settings.iou_thrs), rec_thrs, max_dets, **options)


def integrate_samples(table: MatchTable, settings: Lanes, rec_thrs: ArrayLike) -> Scores:
    """Take AP as the mean of the precision envelope at these recalls."""
    num_gt, num_thresholds = table.count_gt(settings), len(settings.iou_thrs)
    has_objects = num_gt.any(axis=1)
    if np.count_nonzero(~has_objects) < _MANY_EMPTY_CATEGORIES:
        return _sampled_scores(table.detections.flags, table.dt_start, num_gt, settings, rec_thrs)
    sampled, sizes = np.flatnonzero(has_objects), np.diff(table.dt_start)
    flags = table.detections.flags.take(np.flatnonzero(has_objects.repeat(sizes)))
    starts = np.append(0, np.cumsum(sizes[sampled])).astype(np.int64)
    own = _sampled_scores(flags, starts, num_gt[sampled], settings, rec_thrs)
    ap = np.full((num_thresholds, *num_gt.shape), UNDEFINED)
    recall = np.full((*ap.shape, len(settings.max_dets)), UNDEFINED)
    ap[:, sampled] = own.ap
    recall[:, sampled] = own.recall
    return Scores(ap, recall, own.precision, sampled={each: at for at, each in enumerate(sampled.tolist())})


def _sampled_scores(
    flags: DetectionFlags, starts: NDArray[np.int64], num_gt: NDArray[np.int64], settings: Lanes, rec_thrs: ArrayLike
) -> Scores:
    curves = sample_curves(
        flags, starts, num_gt, len(settings.iou_thrs), rec_thrs, settings.max_dets, last_limit_only=True
    )
    precision = curves.precision[..., 0]
    return Scores(precision.mean(axis=1), curves.recall, precision)


def integrate_each(table: MatchTable, settings: Lanes, ap_of: Callable[[NDArray[np.bool_], int], float]) -> Scores:
    """Take AP as a function of one ranking: which of its detections are true positives, and its number of objects."""
    num_gt = table.count_gt(settings)
    ap = np.full((len(settings.iou_thrs), *num_gt.shape), UNDEFINED)
    recall = np.full((*ap.shape, len(settings.max_dets)), UNDEFINED)
    for category in np.flatnonzero(num_gt.any(axis=1)).tolist():
        flags = table.flags_of(category)
        flags = flags.take(kernel.ranking(flags.score))
        for area in np.flatnonzero(num_gt[category]).tolist():
            count = int(num_gt[category, area])
            for threshold in range(len(settings.iou_thrs)):
                found = lane_flags(flags.true_positive, lane := settings.lane(area, threshold))
                ap[threshold, category, area] = ap_of(found[found | lane_flags(flags.false_positive, lane)], count)
                recall[threshold, category, area] = (flags.rank[found, None] < settings.max_dets).sum(axis=0) / count
    return Scores(ap, recall)


def area_under_envelope(true_positive: NDArray[np.bool_], num_gt: int) -> float:
    """Give a ranking's all-point AP: the exact area under its precision envelope, up to a recall of 1."""
    places = np.flatnonzero(true_positive) + 1
    peaks = np.arange(1, len(places) + 1) / places
    return float(np.maximum.accumulate(peaks[::-1])[-num_gt:].sum() / num_gt)
