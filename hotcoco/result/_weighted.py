"""The scores under a weight for each image, and the images that each score rests on."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.evaluation_data import EvaluationData
from hotcoco._core.match_table import lane_flags
from hotcoco._core.summary import SummaryRow
from hotcoco._core.weighted import scores_with_copies
from hotcoco._data.table import Record, Rows
from hotcoco._utils.arrays import are_whole, as_floats
from hotcoco._utils.errors import InputError

_HIGHEST_WEIGHT = 1000
_MOST_COPIES = 2**31 - 1  # Of the annotations of one class, which the kernel counts.


@dataclass(frozen=True)
class WeightedScores:
    """The scores for each of several ways to weight the images. An undefined score is NaN.

    Attributes
    ----------
    stats : dict of str to ndarray of shape (N,)
        Each AP and AR of `Result.stats`.
    class_ap : ndarray of shape (N, K)
        Each class's AP, in the order of `Result.per_class`.
    """

    __module__ = "hotcoco.result"

    stats: dict[str, NDArray[np.float64]]
    class_ap: NDArray[np.float64]


def weighted_scores(data: EvaluationData, weights: ArrayLike) -> WeightedScores:
    is_whole = isinstance(weights, np.ndarray) and weights.dtype.kind in "iub"
    copies, count = np.atleast_2d(weights if is_whole else as_floats("weights", weights)), len(data.ids.image_ids)
    if copies.ndim != 2 or copies.shape[1] != count or not len(copies):
        raise InputError(f"weights must have one or more rows of {count:,}, one for each image, not {copies.shape}")
    largest_class = int(np.diff(data.table.dt_start + data.table.gt_start).max(initial=1))
    highest = min(_HIGHEST_WEIGHT, _MOST_COPIES // max(largest_class, 1))
    if (
        not (is_whole or np.all(are_whole(copies)))
        or not 0 <= copies.min(initial=0) <= copies.max(initial=0) <= highest
    ):
        raise InputError(f"weights must be whole numbers from 0 to {highest:,}: each is a number of copies")
    return WeightedScores(*scores_with_copies(data.table, data.settings, data.classes, copies.astype(np.int32)))


def images_of_objects(
    data: EvaluationData, rows: Sequence[SummaryRow], images: Sequence[Record]
) -> tuple[dict[str, Rows], list[Rows]]:
    settings, table = data.settings, data.table
    image = table.objects.image
    of_scores = {}
    for row in rows:
        counts = lane_flags(table.objects.counted, settings.lane_at(None, row.area))
        if row.categories is not None:
            counts &= np.isin(table.gt_category, [] if settings.class_agnostic else row.categories(data.classes))
        if row.images is not None:
            counts &= np.array([row.images(each) for each in images], bool)[image]
        of_scores[row.key] = image[counts]
    counts = lane_flags(table.objects.counted, 0)
    of_classes = [image[start:end][counts[start:end]] for start, end in itertools.pairwise(table.gt_start.tolist())]
    return of_scores, of_classes
