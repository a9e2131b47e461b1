"""From curves to the scores of a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.curves import UNDEFINED, Scores
from hotcoco._core.match_table import Lanes
from hotcoco._data.table import Record
from hotcoco._kernels.matching.curves import values_above


class SummaryRow(NamedTuple):
    """One score: what it averages."""

    key: str
    metric: str  # "AP", "AR", or one of `Scores.others`.
    iou: float | None = None  # None is all thresholds.
    area: str = "all"
    max_det: int | None = None  # None is the largest limit.
    group: str = "all"  # What the table calls the categories that take part.
    categories: Callable[[Sequence[Record]], list[int]] | None = None  # Finds their positions.
    images: Callable[[Record], bool] | None = None  # Says whether an image takes part. None is all.
    decimals: int | None = None  # Where the reference rounds the score.


def score_of(row: SummaryRow, scores: Scores, settings: Lanes, categories: Sequence[Record] = ()) -> float:
    """Average a row's part of the scores. Sampled precisions are added one by one, as the references add them."""
    score = mean_of_defined(values_of(row, scores, settings, categories))
    return float(score if row.decimals is None else np.round(score, row.decimals))


def values_of(row: SummaryRow, scores: Scores, settings: Lanes, categories: Sequence[Record]) -> NDArray[np.float64]:
    """Select a row's part of the scores. The first axis is the thresholds, and the last the categories."""
    area = settings.area_names.index(row.area)
    if row.metric == "AR":
        values = scores.recall[..., area, -1 if row.max_det is None else settings.max_dets.index(row.max_det)]
    elif row.metric == "AP":
        values = (scores.ap if scores.precision is None else scores.precision)[..., area]
    else:
        values = scores.others[row.metric][..., area]
    if row.categories is not None:
        chosen = [] if settings.class_agnostic else row.categories(categories)
        values = values[..., scores.sampled_among(chosen) if row.metric == "AP" else chosen]
    return values if row.iou is None else values[settings.thresholds_at(row.iou)]


def mean_of_defined(values: NDArray[Any]) -> Any:
    if type(values) is np.ndarray and values.ndim == 3 and values.dtype == np.float64:  # Curves, which are many.
        defined = values_above(values, UNDEFINED)
    else:
        defined = values[values > UNDEFINED]
    return np.mean(defined) if len(defined) else UNDEFINED


def threshold_rows(metric: str, max_det: int | None = None) -> list[SummaryRow]:
    """Make the rows for all thresholds, for 0.5 and for 0.75."""
    suffixes = {"": None, "50": 0.5, "75": 0.75}
    return [SummaryRow(metric + suffix, metric, iou, max_det=max_det) for suffix, iou in suffixes.items()]


def area_rows(metric: str, suffixes: Mapping[str, str], max_det: int | None = None) -> list[SummaryRow]:
    return [SummaryRow(metric + suffix, metric, None, area, max_det) for area, suffix in suffixes.items()]


def standard_suffixes(area_names: Sequence[str]) -> dict[str, str]:
    """Name the scores of ranges by their first letter: APs for small, and so on."""
    return {name: name[0] for name in area_names if name != "all"}
