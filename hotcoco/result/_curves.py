"""Each class's precision against recall, and its counts against the score threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.curves import UNDEFINED, Scores, integrate_samples
from hotcoco._core.evaluation_data import EvaluationData
from hotcoco._core.match_table import lane_flags
from hotcoco._geometry.coco_defaults import recall_thresholds
from hotcoco.result._classes import sweep_of

_SCORE_STEPS = 501


@dataclass(frozen=True)
class Curves:
    """The curves of K classes at one IoU threshold. A class without objects has NaN for all but its counts.

    Attributes
    ----------
    iou : float
        The threshold for a match.
    class_index, num_gt : ndarray of shape (K,)
        Each class's position in `Result.per_class`, and the number of its objects.
    ap : ndarray of shape (K,)
        Its AP at this threshold, by the evaluation's protocol.
    recall : ndarray of shape (101,)
        The recalls from 0 to 1.
    precision : ndarray of shape (K, 101)
        The best precision at each of those recalls or beyond, as COCO interpolates it.
    score : ndarray of shape (S,)
        The score thresholds.
    tp, fp : ndarray of shape (K, S)
        The true and the false positives with at least each score.
    """

    __module__ = "hotcoco.result"

    iou: float
    class_index: NDArray[np.intp]
    num_gt: NDArray[np.int64]
    ap: NDArray[np.float64]
    recall: NDArray[np.float64]
    precision: NDArray[np.float64]
    score: NDArray[np.float64]
    tp: NDArray[np.int64]
    fp: NDArray[np.int64]

    @property
    def f1(self) -> NDArray[np.float64]:
        """Each class's F1 at each score threshold."""
        num_gt = np.where(self.num_gt, self.num_gt, np.nan)
        f1: NDArray[np.float64] = 2 * self.tp / (self.tp + self.fp + num_gt[:, None])
        return f1

    @property
    def best(self) -> tuple[float, float] | None:
        """The highest score threshold with the best mean F1 over the classes, and that F1. None if it is 0.

        A rare class weighs as much as a common one. `analysis.operating_point` and the report count all objects
        together, so their threshold can differ.
        """
        if not self.tp.any():
            return None
        mean = self.f1[self.num_gt > 0].mean(axis=0)
        return float(self.score[mean == mean.max()].max()), float(mean.max())


def curves_of(
    data: EvaluationData, scores: Scores, lane: int, classes: Sequence[int], thresholds: NDArray[np.float64] | None
) -> Curves:
    settings, table, chosen = data.settings, data.table, np.array(classes, np.intp)
    recall = recall_thresholds()
    num_gt = table.count_gt(settings)[chosen, 0]
    samples = integrate_samples(table, settings, recall)
    assert samples.precision is not None
    envelopes = np.full((len(chosen), len(recall)), UNDEFINED)
    envelopes[num_gt > 0] = samples.precision[lane, :, :, 0].T[samples.sampled_among(chosen[num_gt > 0].tolist())]
    ap, precision = (
        np.where(values == UNDEFINED, np.nan, values) for values in (scores.ap[lane, chosen, 0], envelopes)
    )
    thresholds = _thresholds(data, lane, classes) if thresholds is None else thresholds
    counts = np.empty((2, len(chosen), len(thresholds)), np.int64)
    for at, flags in enumerate(map(table.flags_of, classes)):
        for kind, outcome in enumerate((flags.true_positive, flags.false_positive)):
            ranked = np.sort(-flags.score[lane_flags(outcome, lane)])  # A NaN comes last, where no threshold keeps it.
            counts[kind, at] = np.searchsorted(ranked, -thresholds, side="right")
    return Curves(float(settings.iou_thrs[lane]), chosen, num_gt, ap, recall, precision, thresholds, *counts)


def _thresholds(data: EvaluationData, lane: int, classes: Sequence[int]) -> NDArray[np.float64]:
    """Go from 0 to 1, and wider for scores that are not probabilities. Each class's best threshold is among them."""
    sweeps = [sweep for at in classes if (sweep := sweep_of(data, at, lane)) and len(sweep.score)]
    scores = np.concatenate([[0.0, 1.0], *(sweep.score for sweep in sweeps)])
    scores = scores[np.isfinite(scores)]
    best = np.array([sweep.score[sweep.f1.argmax()] for sweep in sweeps])
    return np.union1d(np.linspace(scores.min(), scores.max(), _SCORE_STEPS), best[np.isfinite(best)])
