"""What a model gives at one threshold on the score, and how to choose that threshold."""

import math
import statistics
from dataclasses import dataclass, field

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco._utils.tables import cell
from hotcoco.analysis import _common
from hotcoco.analysis._common import NOT_IN_JSON, Analysis, Columns, Flags, Floats, Ints, Row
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
    per_class : list of dict
        Each class's `id`, `name` and `num_gt`, and the keys of `stats` at the same threshold.
    iou : float
        The threshold for a match.
    confidence : float
        That of the intervals.
    curve : dict of str to ndarray
        `score`, `tp`, `fp`, `precision`, `recall`, `F1` and the intervals, at each distinct score, highest first.
    """

    __module__ = "hotcoco.analysis"

    per_class: list[Row]
    iou: float
    confidence: float
    curve: Columns = field(metadata=NOT_IN_JSON)

    def __str__(self) -> str:
        stats = self.stats
        if stats["score"] is None:
            return f"No threshold on the score finds any object at IoU {self.iou:g}."
        shares = [
            f"{name:<9}  {cell(stats[name])}  ({_common.percent(self.confidence)} interval "
            f"{cell(stats[f'{name}_low'])} to {cell(stats[f'{name}_high'])})"
            for name in ("precision", "recall")
        ]
        return "\n".join(
            [
                f"At score >= {self.short_score} and IoU {self.iou:g}:",
                f"{stats['tp']:,} true positives, {stats['fp']:,} false positives "
                f"({cell(stats['fp_per_image'])} an image), {stats['fn']:,} objects missed",
                *shares,
                f"F1         {cell(stats['F1'])}",
            ]
        )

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
    The intervals are Wilson's. The objects of one image tend to be found or missed together, so the count is first
    divided by the design effect of sampling whole images.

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
    matches, num_images = result.matches(iou), len(result.images)
    detections, objects = matches.detections, matches.objects
    at, hit = _common.counted(matches)
    scores, images, classes = (detections[key][at] for key in ("score", "image_index", "class_index"))
    gt_images, gt_classes = (objects[key][~objects["ignored"]] for key in ("image_index", "class_index"))

    curve = _curve(scores, hit, images, gt_images, level)
    if score is not None:
        threshold: float | None = _common.number("score", score)
    elif targets:
        threshold = _meeting(curve, *targets.popitem(), with_bound=confidence is not None)
    else:
        threshold = float(curve["score"][curve["F1"].argmax()]) if curve["F1"].any() else None

    kept = scores >= (np.nan if threshold is None else threshold)
    hit, images, classes, rows = hit[kept], images[kept], classes[kept], _common.class_rows(result, matches)
    parts = zip(*(_common.parts_by_class(side, len(rows)) for side in (classes, gt_classes)), strict=True)
    for row, (own, own_objects) in zip(rows, parts, strict=True):
        row |= _point(threshold, hit[own], images[own], gt_images[own_objects], num_images, level)
    return OperatingPoint(_point(threshold, hit, images, gt_images, num_images, level), rows, matches.iou, level, curve)


def _meeting(curve: Columns, name: str, target: float, *, with_bound: bool) -> float:
    """Find the threshold that is best in the other share, and then in this one."""
    target, values = _common.fraction(name, target), curve[f"{name}_low" if with_bound else name]
    allowed = np.flatnonzero(values >= target)
    if not len(allowed):
        best = np.fmax.reduce(values, initial=0.0)
        what = f"the lower bound of the {name}" if with_bound else f"the {name}"
        raise InputError(f"no threshold on the score brings {what} to {target:g}: the highest is {best:.4g}")
    for key in "recall" if name == "precision" else "precision", name:
        allowed = allowed[curve[key][allowed] == curve[key][allowed].max()]
    return float(curve["score"][allowed[0]])


def _point(score: float | None, hit: Flags, images: Ints, gt_images: Ints, num_images: int, level: float) -> Row:
    """Count some detections that are all kept."""
    tp, kept, num_gt = int(np.count_nonzero(hit)), len(hit), len(gt_images)
    if kept:
        bounds = {key: column[0] for key, column in _curve(np.zeros(kept), hit, images, gt_images, level).items()}
    else:
        low, high = _wilson(np.zeros(1), num_gt, np.zeros(1), level)
        bounds = {"recall_low": low[0], "recall_high": high[0]}
    return {
        "score": score,
        "tp": tp,
        "fp": kept - tp,
        "fn": num_gt - tp,
        "precision": tp / kept if kept else None,
        "recall": tp / num_gt if num_gt else None,
        "F1": 2 * tp / (kept + num_gt) if kept + num_gt else None,
        "fp_per_image": (kept - tp) / num_images if num_images else None,
        **{key: _common.defined(bounds.get(key)) for key in _BOUNDS},
    }


def _curve(scores: Floats, hit: Flags, images: Ints, gt_images: Ints, level: float) -> Columns:
    """Lower the threshold through every distinct score."""
    order = np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]  # No threshold keeps a NaN.
    scores, hit, images = scores[order], hit[order], images[order]
    ends = np.flatnonzero(scores != np.append(scores[1:], np.nan))
    tp, kept, num_gt = np.cumsum(hit)[ends], ends + 1, len(gt_images)
    with np.errstate(invalid="ignore"):
        precision, recall = tp / kept, tp / num_gt

    # Each share's spread is the sum over the images of (hits - share * trials) ** 2. Its three terms are running sums.
    earlier_hits, earlier = _earlier_in_image(images, hit)
    objects = np.bincount(gt_images, minlength=images.max(initial=0) + 1)
    hits_squared = np.cumsum(hit * (2 * earlier_hits + 1))[ends]
    hits_by_kept, kept_squared = np.cumsum(earlier_hits + hit * (earlier + 1))[ends], np.cumsum(2 * earlier + 1)[ends]
    hits_by_objects = np.cumsum(hit * objects[images])[ends]
    bounds = (
        *_wilson(precision, kept, hits_squared - precision * (2 * hits_by_kept - precision * kept_squared), level),
        *_wilson(recall, num_gt, hits_squared - recall * (2 * hits_by_objects - recall * (objects @ objects)), level),
    )
    counts = {"score": scores[ends], "tp": tp, "fp": kept - tp}
    shares = {"precision": precision, "recall": recall, "F1": 2 * tp / (kept + num_gt)}
    return counts | shares | dict(zip(_BOUNDS, bounds, strict=True))


def _earlier_in_image(images: Ints, hit: Flags) -> tuple[Ints, Ints]:
    """Count, for each detection, the true positives and all the detections before it in its image."""
    order, sizes = _common.order_by(images), np.bincount(images)
    first = np.repeat(np.cumsum(sizes) - sizes, sizes)
    hits_before: Ints = np.cumsum(hit[order]) - hit[order]
    hits, detections = np.empty((2, len(order)), np.int64)
    hits[order], detections[order] = hits_before - hits_before[first], np.arange(len(order)) - first
    return hits, detections


def _wilson(share: Floats, trials: Ints | int, spread: Floats, level: float) -> tuple[Floats, Floats]:
    z = statistics.NormalDist().inv_cdf((1 + level) / 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        if_independent = trials * share * (1 - share)
        design_effect = np.where(if_independent > 0, np.maximum(spread / if_independent, 1), 1)
        weight = z * z * design_effect / trials
        centre, half = share + weight / 2, np.sqrt(weight * (share * (1 - share) + weight / 4))
        return np.clip((centre - half) / (1 + weight), 0, share), np.clip((centre + half) / (1 + weight), share, 1)
