"""What a model gives at one threshold on the score, and how to choose that threshold."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.errors import InputError
from hotcoco._utils.sweep import Sweep
from hotcoco._utils.tables import cell
from hotcoco.analysis import _common
from hotcoco.analysis._common import NOT_IN_JSON, Analysis, Columns, Flags, Floats, Ints, Row
from hotcoco.analysis._uncertainty import share_bounds
from hotcoco.analysis._units import FEWEST_UNITS, GroupBy, Support, plural, units_of
from hotcoco.result import Result

_USUAL_CONFIDENCE = 0.95
_BOUNDS = ("precision_low", "precision_high", "recall_low", "recall_high")


@dataclass(frozen=True, repr=False, eq=False)
class OperatingPoint(Analysis):
    """The counts at one threshold on the score.

    Attributes
    ----------
    stats : dict
        Over all classes: the threshold, `score`; then `tp`, `fp`, `fn`, `precision`, `recall`, `F1` and
        `fp_per_image`; and the intervals `precision_low`, `precision_high`, `recall_low` and `recall_high`.
        A share has no interval if fewer than six independent images or groups have its detections or objects.
    per_class : list of dict
        Each class's `id`, `name` and `num_gt`, and the keys of `stats` at the same threshold.
    iou : float
        The threshold for a match.
    confidence : float
        That of the intervals.
    curve : dict of str to ndarray
        `score`, `tp`, `fp`, `precision`, `recall`, `F1` and the intervals, at each distinct score, highest first.
    group_by : str
        The key that the images of one group share. It is "id" where each image stands alone.
    """

    __module__ = "hotcoco.analysis"

    per_class: list[Row]
    iou: float
    confidence: float
    curve: Columns = field(metadata=NOT_IN_JSON)
    group_by: str = "id"

    def __str__(self) -> str:
        stats = self.stats
        if stats["score"] is None:
            return f"No threshold on the score finds any object at IoU {self.iou:g}."
        return "\n".join(
            [
                f"At score >= {self.short_score} and IoU {self.iou:g}:",
                f"{stats['tp']:,} true positives, {stats['fp']:,} false positives "
                f"({cell(stats['fp_per_image'])} an image), {stats['fn']:,} objects missed",
                self._share("precision"),
                self._share("recall"),
                f"F1         {cell(stats['F1'])}",
            ]
        )

    def _share(self, name: str) -> str:
        low, high = self.stats[f"{name}_low"], self.stats[f"{name}_high"]
        interval = f"{_common.percent(self.confidence)} interval {cell(low)} to {cell(high)}"
        if low is None:
            interval = f"too few {plural(self.group_by)} for an interval"
        return f"{name:<9}  {cell(self.stats[name])}  ({interval})"

    @property
    def short_score(self) -> str:
        """The threshold as text, with as few digits as keep the same detections."""
        score, scores = self.stats["score"], self.curve["score"]
        if score is None:
            return "none"
        count = np.count_nonzero(scores >= score)
        for digits in range(3, 16) if abs(score) < 1e6 else ():
            for short in round(score, digits), math.floor(score * 10**digits) / 10**digits:
                if np.count_nonzero(scores >= short) == count:
                    return repr(short)
        return repr(score)


def operating_point(
    result: Result,
    *,
    score: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    iou: float | None = None,
    confidence: float | None = None,
    group_by: GroupBy = None,
) -> OperatingPoint:
    """Count true and false positives at a threshold on the score. By default it is the one with the best F1.

    A threshold keeps the detections with at least that score, so it never splits tied ones.

    Parameters
    ----------
    result : Result
        The evaluation.
    score : float, optional
        Use this threshold.
    precision : float, optional
        Use the threshold with the best recall that has at least this precision.
    recall : float, optional
        Use the threshold with the best precision that has at least this recall.
    iou : float, optional
        One of the evaluation's thresholds for a match. The default is 0.5, or the nearest to it.
    confidence : float, optional
        Make the lower end of an interval of this confidence meet `precision` or `recall`, so that the target is
        likely to hold on new images too. Without it the measured value must, and the intervals are for 0.95.
    group_by : str or function, optional
        A key of the images' records, or a function of a record. Images with the same value are one unit, since they
        are not independent. The default is "video_id" where the images have it. "id" makes each image a unit.

    Returns
    -------
    OperatingPoint
        The threshold and its counts, over all classes and for each.

    Raises
    ------
    InputError
        If several of `score`, `precision` and `recall` are given, or no threshold reaches the target.

    Notes
    -----
    The intervals are Wilson's. The objects of one image tend to be found or missed together, so the variance is
    that of sampling whole images or groups.

    Examples
    --------
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> hotcoco.analysis.operating_point(result, precision=0.9).stats["precision"] >= 0.9
    True
    """
    _common.require_result(result)
    targets = {name: value for name, value in {"precision": precision, "recall": recall}.items() if value is not None}
    if len(targets) + (score is not None) > 1:
        raise InputError("give only one of score, precision and recall")
    level = _USUAL_CONFIDENCE if confidence is None else _common.fraction("confidence", confidence, may_be_one=False)
    images = result.images
    units = units_of(images, group_by)
    matches = result.matches(iou)
    at, is_hit = _common.counted(matches)
    detections = matches.detections
    counts = ~matches.objects["ignored"]
    sample = _Sample(
        scores=detections["score"][at],
        is_hit=is_hit,
        dt_units=units.of_image[detections["image_index"][at]],
        gt_units=units.of_image[matches.objects["image_index"][counts]],
    )

    sweep = Sweep.of(sample.scores, is_hit, len(sample.gt_units))
    curve = _curve(sample, sweep, level)
    if score is not None:
        threshold: float | None = _common.number("score", score)
    elif targets:
        name, target = targets.popitem()
        threshold = _meeting(curve, name, target, bound_over=None if confidence is None else plural(units.key))
    else:
        threshold = sweep.best_score

    rows = _common.class_rows(result, matches)
    dt_parts = _common.parts_by_class(detections["class_index"][at], len(rows))
    gt_parts = _common.parts_by_class(matches.objects["class_index"][counts], len(rows))
    for row, dt, gt in zip(rows, dt_parts, gt_parts, strict=True):
        own = _Sample(sample.scores[dt], is_hit[dt], sample.dt_units[dt], sample.gt_units[gt])
        row |= _point(own, threshold, len(images), level)
    return OperatingPoint(_point(sample, threshold, len(images), level), rows, matches.iou, level, curve, units.key)


class _Sample(NamedTuple):
    """The detections and the objects that count, each with its independent unit."""

    scores: Floats
    is_hit: Flags
    dt_units: Ints
    gt_units: Ints


def _meeting(curve: Columns, name: str, target: float, *, bound_over: str | None) -> float:
    """Find the threshold that is best in the other share, and then in this one. `bound_over` names the units."""
    target = _common.fraction(name, target)
    values = curve[f"{name}_low" if bound_over else name]
    allowed = np.flatnonzero(values >= target)
    if not len(allowed):
        what = f"the lower bound of the {name}" if bound_over else f"the {name}"
        reason = f"the highest is {np.fmax.reduce(values, initial=0.0):.4g}"
        if bound_over and len(values) and np.isnan(values).all():
            holding = "detections" if name == "precision" else "objects"
            reason = f"a bound takes {FEWEST_UNITS} {bound_over} with {holding}, and there are fewer"
        raise InputError(f"no threshold on the score brings {what} to {target:g}: {reason}")
    for key in "recall" if name == "precision" else "precision", name:
        allowed = allowed[curve[key][allowed] == curve[key][allowed].max()]
    return float(curve["score"][allowed[0]])


def _point(sample: _Sample, score: float | None, num_images: int, level: float) -> Row:
    is_kept = sample.scores >= (np.nan if score is None else score)
    hit_units = sample.dt_units[is_kept & sample.is_hit]
    tp = len(hit_units)
    kept = int(np.count_nonzero(is_kept))
    num_gt = len(sample.gt_units)
    bounds = *_bounds_of(hit_units, sample.dt_units[is_kept], level), *_bounds_of(hit_units, sample.gt_units, level)
    return {
        "score": score,
        "tp": tp,
        "fp": kept - tp,
        "fn": num_gt - tp,
        "precision": tp / kept if kept else None,
        "recall": tp / num_gt if num_gt else None,
        "F1": 2 * tp / (kept + num_gt) if kept + num_gt else None,
        "fp_per_image": (kept - tp) / num_images if num_images else None,
        **{key: _common.defined(bound) for key, bound in zip(_BOUNDS, bounds, strict=True)},
    }


def _bounds_of(hit_units: Ints, trial_units: Ints, level: float) -> tuple[float, float]:
    """Give the interval of the share of some trials that are hits."""
    if len(trial_units) < FEWEST_UNITS:
        return np.nan, np.nan
    trials = np.bincount(trial_units)
    share = len(hit_units) / len(trial_units)
    residuals = np.bincount(hit_units, minlength=len(trials)) - share * trials
    low, high = _bounds(share, len(trial_units), residuals @ residuals, *Support.of(trial_units), level)
    return float(low), float(high)


@np.errstate(invalid="ignore", divide="ignore")
def _bounds(share: Any, trials: Any, spread: Any, units: Any, effective: Any, level: float) -> tuple[Floats, Floats]:
    """`spread` is the sum over the units of (hits - share * trials) ** 2. These may all be arrays."""
    of_units = np.divide(spread * units, units - 1)
    if_independent = trials * share * (1 - share)
    variance = np.maximum(of_units, if_independent) / np.square(trials, dtype=np.float64)
    return share_bounds(share, variance, units, effective - 1, level)


def _curve(sample: _Sample, sweep: Sweep, level: float) -> Columns:
    """Give the shares and their intervals at every distinct score. Each spread is made of three running sums."""
    is_hit = sample.is_hit[sweep.order]
    units = sample.dt_units[sweep.order]
    earlier_hits, earlier = _earlier_in_unit(units, is_hit)
    objects = np.bincount(sample.gt_units, minlength=units.max(initial=0) + 1)

    def running(steps: NDArray[Any]) -> Ints:
        return np.cumsum(steps)[sweep.kept - 1]

    hits_squared = running(is_hit * (2 * earlier_hits + 1))
    hits_by_kept = running(earlier_hits + is_hit * (earlier + 1))
    kept_squared = running(2 * earlier + 1)
    hits_by_objects = running(is_hit * objects[units])

    precision, recall = sweep.precision, sweep.recall
    precision_spread = hits_squared - precision * (2 * hits_by_kept - precision * kept_squared)
    recall_spread = hits_squared - recall * (2 * hits_by_objects - recall * (objects @ objects))
    bounds = (
        *_bounds(precision, sweep.kept, precision_spread, running(earlier == 0), sweep.kept**2 / kept_squared, level),
        *_bounds(recall, sweep.num_gt, recall_spread, *Support.of(sample.gt_units), level),
    )
    counts = {"score": sweep.score, "tp": sweep.tp, "fp": sweep.kept - sweep.tp}
    shares = {"precision": precision, "recall": recall, "F1": sweep.f1}
    return counts | shares | dict(zip(_BOUNDS, bounds, strict=True))


def _earlier_in_unit(units: Ints, is_hit: Flags) -> tuple[Ints, Ints]:
    """Count, for each detection, the true positives and all the detections before it in its unit."""
    order = _common.order_by(units)
    sizes = np.bincount(units)
    first = np.repeat(np.cumsum(sizes) - sizes, sizes)
    hits_before: Ints = np.cumsum(is_hit[order]) - is_hit[order]
    hits, detections = np.empty((2, len(order)), np.int64)
    hits[order] = hits_before - hits_before[first]
    detections[order] = np.arange(len(order)) - first
    return hits, detections
