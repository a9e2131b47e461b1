"""Precision-recall curves from a match table, and the ways to integrate them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.match_table import DetectionFlags, MatchTable, lane_flags
from hotcoco._core.settings import Settings
from hotcoco._kernels.matching import curves as kernel
from hotcoco._utils.memory import zeros
from hotcoco._utils.parallel import map_ranges

UNDEFINED = -1.0
_DETECTIONS_PER_MILLISECOND = 20_000


class Scores(NamedTuple):
    """A protocol's scores by threshold, category and area range. `UNDEFINED` where no object counts."""

    ap: NDArray[np.float64]  # (T, K, A), at the largest limit on detections.
    recall: NDArray[np.float64]  # (T, K, A, M), at each limit.
    precision: NDArray[np.float64] | None = None  # (T, R, K, A), where AP is the mean of samples of the curve.
    others: Mapping[str, NDArray[np.float64]] = {}  # Each (T, K, A), by the name that a summary row has as its metric.


class Curves(NamedTuple):
    """Curves at given recalls, over thresholds, recalls, categories, area ranges and limits."""

    precision: NDArray[np.float64]  # (T, R, K, A, M)
    recall: NDArray[np.float64]  # (T, K, A, M)
    scores: NDArray[np.float64] | None  # (T, R, K, A, M)


@dataclass(frozen=True)
class OnEnvelope:
    """A way to integrate whose AP is a weighted sum of the precision envelope. Knowing that makes resampling fast."""

    integrate: Callable[[MatchTable, Settings], Scores]
    recalls: Sequence[float] = ()  # Ascending. Without any, AP is the exact area.
    weights: Sequence[float] = ()

    def __call__(self, table: MatchTable, settings: Settings) -> Scores:
        return self.integrate(table, settings)

    @classmethod
    def mean_at(cls, recalls: Iterable[float], integrate: Callable[[MatchTable, Settings], Scores]) -> "OnEnvelope":
        points = tuple(map(float, recalls))
        return cls(integrate, points, (1 / len(points),) * len(points))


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
    table: MatchTable, settings: Settings, rec_thrs: ArrayLike, max_dets: Sequence[int], **options: Any
) -> Curves:
    """Run `sample_curves` on a whole match table."""
    flags, num_gt = table.detections.flags, table.count_gt(settings)
    return sample_curves(flags, table.dt_start, num_gt, len(settings.iou_thrs), rec_thrs, max_dets, **options)


def integrate_samples(table: MatchTable, settings: Settings, rec_thrs: ArrayLike) -> Scores:
    """Take AP as the mean of the precision envelope at these recalls."""
    sampled = sample_table(table, settings, rec_thrs, settings.max_dets, last_limit_only=True)
    return Scores(sampled.precision[..., 0].mean(axis=1), sampled.recall, sampled.precision[..., 0])


def integrate_each(table: MatchTable, settings: Settings, ap_of: Callable[[NDArray[np.bool_], int], float]) -> Scores:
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
