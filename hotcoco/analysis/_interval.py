"""How much the scores would change on other images of the same kind: a bootstrap over images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Floats, Row
from hotcoco.result import Result, WeightedScores

_MOST_RESAMPLES = 100_000
_WEIGHTS_AT_ONCE = 1 << 24


@dataclass(frozen=True, repr=False, eq=False)
class Interval(Analysis):
    """The scores of one model, each with its interval.

    Attributes
    ----------
    stats : dict
        The headline `AP`, and its interval from `low` to `high`.
    scores : dict of str to dict
        The `value`, `low` and `high` of each AP and AR in `Result.stats`.
    per_class : list of dict
        Each class's `id`, `name`, `num_gt`, `AP`, `low` and `high`.
    resamples, confidence, seed
        As they were given.
    """

    __module__ = "hotcoco.analysis"

    scores: dict[str, Row]
    per_class: list[Row]
    resamples: int
    confidence: float
    seed: int

    def __str__(self) -> str:
        table = _common.table("score", self.scores.items(), ("value", "low", "high"))
        return f"{table}\n{method(self.resamples, self.confidence)}"


def interval(result: Result, *, resamples: int = 1000, confidence: float = 0.95, seed: int = 0) -> Interval:
    """Give each score an interval, by drawing the images again with replacement.

    To tell two models apart use `compare`, whose interval is much narrower than these.

    Parameters
    ----------
    result : Result
        The evaluation.
    resamples : int, default 1000
        How many datasets to draw, up to 100,000.
    confidence : float, default 0.95
        The share of them that an interval holds.
    seed : int, default 0
        The same seed gives the same intervals, on any number of threads.

    Returns
    -------
    Interval
        Percentile intervals, for the scores and for each class.

    Examples
    --------
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> stats = hotcoco.analysis.interval(result).stats
    >>> stats["low"] < stats["AP"] < stats["high"]
    True
    """
    _common.require_result(result)
    confidence = _common.fraction("confidence", confidence, may_be_one=False)
    (drawn,) = resampled([result], resamples, seed)
    scores = {
        key: {"value": score_of(result, key), **bounds(values, confidence)} for key, values in drawn.stats.items()
    }
    per_class = [
        {key: row[key] for key in ("id", "name", "num_gt", "AP")} | bounds(values, confidence)
        for row, values in zip(result.per_class, drawn.class_ap.T, strict=True)
    ]
    headline = dict(scores["AP"])
    return Interval({"AP": headline.pop("value"), **headline}, scores, per_class, int(resamples), confidence, int(seed))


def resampled(results: Sequence[Result], resamples: int, seed: int) -> list[WeightedScores]:
    """Score each of the results, which have the same images, on the same draws of them."""
    resamples = _common.whole_number("resamples", resamples, 1, _MOST_RESAMPLES)
    random, count = np.random.default_rng(_common.whole_number("seed", seed, 0)), len(results[0].images)
    if not count:
        raise InputError("an interval needs images to draw from, but none were scored")
    parts, step = [], max(_WEIGHTS_AT_ONCE // count, 1)
    for first in range(0, resamples, step):
        weights = np.empty((min(step, resamples - first), count), np.int32)
        for row in weights:
            row[:] = np.bincount(random.integers(count, size=count), minlength=count)
        parts.append([result.weighted(weights) for result in results])
    return [
        WeightedScores(
            {key: np.concatenate([part.stats[key] for part in own]) for key in own[0].stats},
            np.concatenate([part.class_ap for part in own]),
        )
        for own in zip(*parts, strict=True)
    ]


def bounds(values: Floats, confidence: float) -> Row:
    """Take the percentiles of the resamples in which a score is defined."""
    values = values[~np.isnan(values)]
    if not len(values):
        return {"low": None, "high": None}
    low, high = np.quantile(values, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
    return {"low": low, "high": high}


def score_of(result: Result, key: str) -> float | None:
    return None if result.stats[key] == -1 else result.stats[key]


def method(resamples: int, confidence: float) -> str:
    return f"The intervals hold {_common.percent(confidence)} of {resamples:,} resamples of the images."
