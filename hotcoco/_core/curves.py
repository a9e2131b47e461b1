"""What became of each detection, as bits, and the precision-recall curves that follow from it.

A lane is one combination of area range and threshold: with T thresholds, lane `a * T + t`. It is bit
`lane % 64` of row `lane // 64` in an array of words.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.matching import curves
from hotcoco._utils.parallel import map_ranges

LANES_PER_WORD = 64
_DETECTIONS_PER_MILLISECOND = 20_000


def lane_flags(words: NDArray[np.uint64], lane: int) -> NDArray[np.bool_]:
    flags: NDArray[np.bool_] = words[lane // LANES_PER_WORD] & np.uint64(1 << lane % LANES_PER_WORD) != 0
    return flags


class DetectionFlags(NamedTuple):
    """A detection that is neither a hit nor a miss in a lane is ignored there."""

    image: NDArray[np.int32]
    rank: NDArray[np.int32]  # Its place among the detections of its image and category.
    score: NDArray[np.float64]
    true_positive: NDArray[np.uint64]  # (words, detections)
    false_positive: NDArray[np.uint64]

    def take(self, rows: NDArray[np.integer[Any]] | slice) -> "DetectionFlags":
        return DetectionFlags._make(np.ascontiguousarray(column[..., rows]) for column in self)


class Curves(NamedTuple):
    """`COCOeval.eval`'s arrays, over thresholds, recall points, categories, area ranges and limits."""

    precision: NDArray[np.float64]  # (T, R, K, A, M)
    recall: NDArray[np.float64]  # (T, K, A, M)
    scores: NDArray[np.float64] | None  # (T, R, K, A, M)


def sample_curves(
    verdicts: DetectionFlags,
    category_start: NDArray[np.int64],
    num_gt: NDArray[np.int64],
    num_thresholds: int,
    rec_thrs: ArrayLike,
    max_dets: Sequence[int],
    *,
    with_scores: bool,
) -> Curves:
    """`num_gt` is (K, A). Category k's detections are `category_start[k]:category_start[k + 1]`, in tie order."""
    points, limits = np.array(rec_thrs, np.float64), np.array(max_dets, np.int64)
    shape = (num_thresholds, len(points), *num_gt.shape, len(limits))
    sampled = Curves(np.empty(shape), np.empty(shape[:1] + shape[2:]), np.empty(shape) if with_scores else None)
    # Filling a category's part of the arrays costs as much as some detections do.
    work = category_start + np.arange(len(category_start)) * (sampled.precision.size // max(len(num_gt), 1) // 8)
    map_ranges(
        lambda first, last, _: curves.sample_curves(
            verdicts, category_start, num_gt, points, limits, *sampled, first, last
        ),
        work,
        _DETECTIONS_PER_MILLISECOND,
    )
    return sampled
