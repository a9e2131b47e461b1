"""Whether a score can be read as a probability."""

from dataclasses import dataclass

import numpy as np

from hotcoco._utils.tables import cell
from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Floats, Ints, Row
from hotcoco.result import Result

_MOST_BINS = 1000


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Analysis):
    """How far the scores are from the precision that they promise. Lower is better.

    Attributes
    ----------
    stats : dict
        `D-ECE` is the mean over the detections of their bin's distance between mean score and precision. `LaECE` is
        the same for each class, with a true positive counting as its IoU, and then averaged over the classes.
    lowest_score : float or None
        The lowest score that took part.
    bins : list of dict
        For a reliability diagram: each bin's `low` and `high` ends, `count`, mean `score` and `precision`.
    per_class : list of dict
        Each class's `id`, `name`, `num_gt` and `LaECE`.
    iou : float
        The threshold for a match.
    """

    __module__ = "hotcoco.analysis"

    lowest_score: float | None
    bins: list[Row]
    per_class: list[Row]
    iou: float

    def __str__(self) -> str:
        if self.lowest_score is None:
            return "There are no detections whose calibration could be measured."
        rows = ((f"{row['low']:.3g} to {row['high']:.3g}", row) for row in self.bins if row["count"])
        return (
            f"Calibration error at IoU {self.iou:g}, for scores from {self.lowest_score:.3g} up: "
            f"D-ECE {cell(self.stats['D-ECE'])}, LaECE {cell(self.stats['LaECE'])}\n"
            f"{_common.table('bin', rows, ('count', 'score', 'precision'))}"
        )


def calibration(
    result: Result, *, min_score: float | None = None, bins: int = 10, iou: float | None = None
) -> Calibration:
    """Measure how well the scores predict the share of detections that are right.

    Parameters
    ----------
    result : Result
        The evaluation.
    min_score : float, optional
        Leave out the detections with a lower score. The default is the threshold with the best F1, since a mass of
        tiny scores that nobody deploys would hide the error of the rest.
    bins : int, default 10
        How many bins of equal width the scores from 0 to 1 fall into. A bin includes its lower end.
    iou : float, optional
        One of the evaluation's thresholds for a match. The default is 0.5, or the nearest to it.

    Returns
    -------
    Calibration
        The two errors, and the bins.

    Raises
    ------
    InputError
        If a score is not between 0 and 1.

    References
    ----------
    .. [1] Küppers, Kronenberger, Shantia and Haselhoff, "Multivariate Confidence Calibration for Object Detection",
       CVPR Workshops 2020.
    .. [2] Oksuz, Joy and Dokania, "Towards Building Self-Aware Object Detectors via Reliable Uncertainty
       Quantification and Calibration", CVPR 2023.

    Examples
    --------
    >>> import hotcoco
    >>> list(hotcoco.analysis.calibration(hotcoco.evaluate("examples/instances.json", "examples/boxes.json")).stats)
    ['D-ECE', 'LaECE']
    """
    _common.require_result(result)
    bins = _common.whole_number("bins", bins, 1, _MOST_BINS)
    matches = result.matches(iou)
    at, hit = _common.counted(matches)
    scores = matches.detections["score"][at]
    _common.require_fractions("calibration", "scores", scores)
    _common.require_fractions("calibration", "similarities", matches.detections["similarity"])
    if min_score is None:
        min_score = _common.best_score(matches) or 0.0
    kept = scores >= _common.number("min_score", min_score)
    scores, hit, at = scores[kept], hit[kept], at[kept]
    edges = np.arange(bins + 1) / bins
    bin_of, quality = edges[1:-1].searchsorted(scores, "right"), np.where(hit, matches.detections["similarity"][at], 0)

    rows = _common.class_rows(result, matches)
    for row, own in zip(rows, _common.parts_by_class(matches.detections["class_index"][at], len(rows)), strict=True):
        row["LaECE"] = _error(bin_of[own], scores[own] - quality[own])
    stats = {"D-ECE": _error(bin_of, scores - hit), "LaECE": _common.mean_of(rows, "LaECE")}
    counts, score_sums, hits = (np.bincount(bin_of, each, bins).tolist() for each in (None, scores, hit))
    diagram = [
        {"low": at / bins, "high": (at + 1) / bins, "count": count}
        | {"score": score_sums[at] / count if count else None, "precision": hits[at] / count if count else None}
        for at, count in enumerate(counts)
    ]
    return Calibration(stats, float(scores.min()) if len(scores) else None, diagram, rows, matches.iou)


def _error(bin_of: Ints, gaps: Floats) -> float | None:
    return float(np.abs(np.bincount(bin_of, gaps)).sum() / len(gaps)) if len(gaps) else None
