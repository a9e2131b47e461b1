"""From the scores of random halves of the units to intervals.

A half varies around the whole as much as the whole varies around the truth. Unlike a bootstrap's draws, halves do not
understate the noise of a few units, or of the many classes that have only an object or two.
"""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hotcoco._utils.errors import InputError
from hotcoco.analysis import _common
from hotcoco.analysis._common import Floats, Row
from hotcoco.analysis._units import FEWEST_UNITS, Support, Units, plural, too_few
from hotcoco.result import Result, WeightedScores

FEWEST_RESAMPLES = 20
NO_INTERVAL = {"low": None, "high": None}
_MOST_RESAMPLES = 100_000
_WEIGHTS_AT_ONCE = 1 << 24
_ROUNDING = 1e-12  # Equal scores can differ by this much when they are summed in another order.


def resampled(results: Sequence[Result], units: Units, resamples: int, seed: int) -> list[WeightedScores]:
    """Score the results, which have the same images, on the same halves. A coin decides on each unit."""
    resamples = _common.whole_number("resamples", resamples, 1, _MOST_RESAMPLES)
    random = np.random.default_rng(_common.whole_number("seed", seed, 0))
    if not units.total:
        raise InputError("an interval needs images to draw from, but none were scored")
    if resamples < FEWEST_RESAMPLES or units.total < FEWEST_UNITS:
        resamples = 1  # It gives no interval, but it names the scores.
    step = 2 * max(_WEIGHTS_AT_ONCE // (2 * len(units.of_image)), 1)
    parts = []
    for first in range(0, resamples, step):
        count = min(step, resamples - first)
        coins = random.integers(2, size=((count + 1) // 2, units.total), dtype=bool)
        is_kept = np.concatenate([coins, ~coins])[:count]  # With the other half too, all units count equally often.
        parts.append([result.weighted(is_kept[:, units.of_image]) for result in results])
    return [_joined(own) for own in zip(*parts, strict=True)]


def _joined(parts: Sequence[WeightedScores]) -> WeightedScores:
    if len(parts) == 1:
        return parts[0]
    stats = {key: np.concatenate([part.stats[key] for part in parts]) for key in parts[0].stats}
    return WeightedScores(stats, np.concatenate([part.class_ap for part in parts]))


def _usable(halves: Floats, support: Support) -> Floats | None:
    """Keep the halves in which a score is defined, if they can give an interval."""
    halves = halves[~np.isnan(halves)]
    return halves if support.units >= FEWEST_UNITS and len(halves) > 1 else None


def _degrees_of_freedom(halves: Floats, support: Support) -> float:
    return min(support.effective - 1, len(halves) / 2)  # The two halves of one split say the same.


def score_interval(score: float | None, halves: Floats, support: Support, confidence: float) -> Row:
    """Give `low` and `high` for a score from 0 to 1. It lies around the score, although AP is higher on a half."""
    values = _usable(halves, support)
    if score is None or values is None:
        return dict(NO_INTERVAL)
    degrees = _degrees_of_freedom(values, support)
    low, high = share_bounds(score, values.var(ddof=1), support.units, degrees, confidence)
    return {"low": float(low), "high": float(high)}


def difference_interval(difference: float | None, halves: Floats, support: Support, confidence: float) -> Row:
    """Give `low` and `high` for a difference of two models' scores, as the percentiles of its halves (Hartigan, 1969).

    They leave out 0 just when swapping the models on random units would seldom give so large a difference. That test
    assumes nothing about the units' sizes, or about how many of them the models differ on.
    """
    values = _usable(halves, support)
    if difference is None or values is None:
        return dict(NO_INTERVAL)
    values = np.sort(without_rounding(values))
    centre = float(without_rounding(difference))
    tail = (1 - confidence) / 2 - 0.5**support.units  # The half without any unit belongs to both tails.
    rank = int(tail * (len(values) + 1))
    ends = [centre, values[max(rank, 1) - 1], values[-max(rank, 1)]]
    if rank < 1:  # The halves do not reach so far into the tails.
        reach = t_quantile(confidence, _degrees_of_freedom(values, support)) * values.std(ddof=1)
        ends += [centre - reach, centre + reach]
    if tail <= 0:  # Even if all units agree, that may be chance.
        ends.append(0.0)
    return {"low": float(max(min(ends), -1)), "high": float(min(max(ends), 1))}


def without_rounding(differences: ArrayLike) -> Floats:
    return np.where(np.abs(differences) < _ROUNDING, 0.0, differences)


def share_bounds(
    share: ArrayLike, variance: ArrayLike, units: ArrayLike, degrees: ArrayLike, confidence: float
) -> tuple[Floats, Floats]:
    """Give the intervals of scores from 0 to 1. Too few units give NaN."""
    share = np.asarray(share, np.float64)
    units = np.asarray(units)
    low, high = _wilson(share, variance, degrees, confidence)
    # Units that all agree have no variance, and yet this part of all units could be unlike them (Jeffreys' bound).
    unseen = -np.expm1(-(_normal_quantile((1 + confidence) / 2) ** 2) / (2 * np.maximum(units, 1)))
    low = np.minimum(low, share * (1 - unseen))
    high = np.maximum(high, share + (1 - share) * unseen)
    has_enough = units >= FEWEST_UNITS
    return np.where(has_enough, low, np.nan), np.where(has_enough, high, np.nan)


@np.errstate(invalid="ignore", divide="ignore")
def _wilson(share: ArrayLike, variance: ArrayLike, degrees: ArrayLike, confidence: float) -> tuple[Floats, Floats]:
    """Give Wilson's interval for as many trials as would have this variance. It leans away from 0 and from 1."""
    share = np.asarray(share, np.float64)
    of_one_trial = share * (1 - share)
    weight = np.where(of_one_trial > 0, t_quantile(confidence, degrees) ** 2 * variance / of_one_trial, 0)
    centre = (share + weight / 2) / (1 + weight)
    half = np.sqrt(weight * np.maximum(of_one_trial + weight / 4, 0)) / (1 + weight)
    return np.minimum(np.maximum(centre - half, 0), share), np.maximum(np.minimum(centre + half, 1), share)


def t_quantile(confidence: float, degrees: ArrayLike) -> Any:
    """Give the half width of Student's interval, in standard errors, by Wallace's approximation (1959).

    At 95% it is within 0.5% from four degrees of freedom on, and a little too wide below.
    """
    degrees = np.maximum(degrees, 1)
    z = _normal_quantile(confidence) * (8 * degrees + 3) / (8 * degrees + 1)
    return np.sqrt(degrees * np.expm1(z * z / degrees))


def _normal_quantile(confidence: float) -> float:
    return -statistics.NormalDist().inv_cdf(max((1 - confidence) / 2, 1e-30))


def why_no_interval(units: int | None, key: str, resamples: int) -> str | None:
    """Say why the headline score has no interval, if that is so. `units` is None in what hotcoco 0.2 pickled."""
    if units is None:
        return None
    if units < FEWEST_UNITS:
        return too_few(units, key)
    if resamples < FEWEST_RESAMPLES:
        return f"it takes at least {FEWEST_RESAMPLES} resamples"
    return None


def method(units: int | None, key: str, resamples: int, confidence: float) -> str:
    """Say in one sentence what the intervals are."""
    if reason := why_no_interval(units, key, resamples):
        return f"There are no intervals: {reason}."
    return f"The intervals are for {_common.percent(confidence)}, from {resamples:,} resamples of the {plural(key)}."


def supports(result: Result, units: Units) -> tuple[dict[str, Support], Sequence[Support]]:
    """Count the units behind each score, and behind each class."""
    of_scores, of_classes = result.images_of_objects()
    return (
        {key: Support.of(units.of_image[images]) for key, images in of_scores.items()},
        [Support.of(units.of_image[images]) for images in of_classes],
    )
