"""Optimal LRP: one error that covers placement, false positives and misses."""

from dataclasses import dataclass

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco._utils.tables import cell
from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Flags, Floats, Row
from hotcoco.result import Result

_PARTS = ("oLRP", "Loc", "FP", "FN")


@dataclass(frozen=True, repr=False, eq=False)
class LRP(Analysis):
    """The optimal LRP error and its parts. Lower is better.

    Attributes
    ----------
    stats : dict
        The means over the classes of `oLRP`; of `Loc`, the true positives' mean 1 - IoU; of `FP`, which is
        1 - precision; and of `FN`, which is 1 - recall.
    per_class : list of dict
        Each class's `id`, `name` and `num_gt`, those four, and the `score` at which its LRP is lowest.
    iou : float
        The threshold for a match.
    """

    __module__ = "hotcoco.analysis"

    per_class: list[Row]
    iou: float

    def __str__(self) -> str:
        total, loc, fp, fn = (cell(self.stats[key]) for key in _PARTS)
        return f"Optimal LRP error at IoU {self.iou:g}: {total} (Loc {loc}, FP {fp}, FN {fn})"


def lrp(result: Result, *, iou: float | None = None) -> LRP:
    """Give the Localization Recall Precision error, with each class at its best threshold on the score.

    Parameters
    ----------
    result : Result
        The evaluation.
    iou : float, optional
        One of the evaluation's thresholds for a match. The default is 0.5, or the nearest to it.

    Returns
    -------
    LRP
        The error and its parts. A class without objects has none, and one without a true positive has an error of 1.

    References
    ----------
    .. [1] Oksuz, Cam, Kalkan and Akbas, "One Metric to Measure Them All: Localisation Recall Precision (LRP) for
       Evaluating Visual Detection Tasks", TPAMI 2021.

    Examples
    --------
    >>> import hotcoco
    >>> list(hotcoco.analysis.lrp(hotcoco.evaluate("examples/instances.json", "examples/boxes.json")).stats)
    ['oLRP', 'Loc', 'FP', 'FN']
    """
    _common.require_result(result)
    matches = result.matches(iou)
    if matches.iou >= 1:
        raise InputError("LRP has no meaning at an IoU of 1, since it divides by 1 - IoU")
    _common.require_fractions("LRP", "similarities", matches.detections["similarity"])
    at, hit = _common.counted(matches)
    scores, similarity, classes = (matches.detections[key][at] for key in ("score", "similarity", "class_index"))
    order, rows = _common.order_by(classes, _common.score_ranks(scores)), _common.class_rows(result, matches)
    for row, part in zip(rows, _common.parts_by_class(classes, len(rows)), strict=True):
        own = order[part]
        row |= _optimum(scores[own], hit[own], similarity[own], row["num_gt"], matches.iou)
    return LRP({key: _common.mean_of(rows, key) for key in _PARTS}, rows, matches.iou)


def _optimum(scores: Floats, hit: Flags, similarity: Floats, num_gt: int, threshold: float) -> Row:
    if not hit.any():
        return dict.fromkeys([*_PARTS, "score"]) | ({"oLRP": 1.0, "FN": 1.0} if num_gt else {})
    tp, fp, loss = np.cumsum(hit), np.cumsum(~hit), np.cumsum(np.where(hit, 1 - similarity, 0))
    error = (loss / (1 - threshold) + fp + (num_gt - tp)) / (fp + num_gt)
    at = error.argmin()
    with np.errstate(invalid="ignore"):
        parts = error[at], loss[at] / tp[at], fp[at] / (at + 1), (num_gt - tp[at]) / num_gt, scores[at]
    return dict(zip([*_PARTS, "score"], map(_common.defined, parts), strict=True))
