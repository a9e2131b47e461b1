"""Precision, recall and average precision of one ranking."""

import numbers
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.curves import area_under_envelope, sample_curves
from hotcoco._core.match_table import DetectionFlags
from hotcoco._geometry import coco_defaults
from hotcoco._kernels.matching import curves
from hotcoco._utils.arrays import as_flags, as_floats, require_length
from hotcoco._utils.errors import InputError, InputTypeError, warn


def precision_recall_curve(
    scores: ArrayLike, matched: ArrayLike, num_gt: int, ignored: ArrayLike | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Compute precision and recall after each detection, from the highest score down.

    Parameters
    ----------
    scores : array_like of shape (N,)
        The detections' scores. Equal scores keep their order.
    matched : array_like of bool, of shape (N,)
        Which detections are true positives. From a matcher's indices, pass `dt_matches >= 0`.
    num_gt : int
        The number of ground truths that are not ignored.
    ignored : array_like of bool, of shape (N,), optional
        Detections to leave out.

    Returns
    -------
    precision : ndarray of float64
        The precision after each detection that is not ignored, without interpolation.
    recall : ndarray of float64
        The recall at the same points. Without ground truth, it is 0.
    scores : ndarray of float64
        The scores of those detections.

    Raises
    ------
    InputError
        If the lengths differ, `matched` holds more than flags, or `num_gt` is not a count.

    Notes
    -----
    Precision is COCO's `tp / (tp + fp + 2**-52)`. A NaN score is an error, and more matches than `num_gt` get a
    warning. Both hold for `average_precision` too.

    Examples
    --------
    >>> precision, recall, scores = precision_recall_curve([0.2, 0.9, 0.5], [True, True, False], num_gt=4)
    >>> precision.round(2).tolist(), recall.tolist(), scores.tolist()
    ([1.0, 0.5, 0.67], [0.25, 0.25, 0.5], [0.9, 0.5, 0.2])
    """
    ranked_scores, hits = _ranked(scores, matched, ignored)
    true_positives, count = np.cumsum(hits, dtype=np.int64), _as_count(num_gt, hits)
    recall = true_positives / count if count else np.zeros(len(hits))
    return curves.running_precision(true_positives), recall, ranked_scores


def average_precision(
    scores: ArrayLike,
    matched: ArrayLike,
    num_gt: int,
    ignored: ArrayLike | None = None,
    rec_thrs: ArrayLike | None = None,
    *,
    interpolation: Literal["grid", "all"] = "grid",
) -> float:
    """Compute the average precision (AP) of one ranking of detections.

    Parameters
    ----------
    scores : array_like of shape (N,)
        The detections' scores. Equal scores keep their order.
    matched : array_like of bool, of shape (N,)
        Which detections are true positives. From a matcher's indices, pass `dt_matches >= 0`.
    num_gt : int
        The number of ground truths that are not ignored.
    ignored : array_like of bool, of shape (N,), optional
        Detections to leave out.
    rec_thrs : array_like, optional
        The recalls at which "grid" samples the precision. The default is COCO's 101, from 0 to 1.
    interpolation : {"grid", "all"}, default "grid"
        Both take the best precision at each recall or above. "grid" averages it over `rec_thrs`, exactly as
        `COCOeval` does. "all" gives the area under it, as in Pascal VOC.

    Returns
    -------
    float
        The AP. It is 0.0 without detections or without ground truth.

    Raises
    ------
    InputError
        If the lengths differ, `matched` holds more than flags, or `num_gt` is not a count.

    Examples
    --------
    >>> average_precision([0.9, 0.8, 0.7, 0.6], [True, False, False, True], num_gt=2, interpolation="all")
    0.75
    """
    if interpolation not in ("grid", "all"):
        raise InputError(f"interpolation must be 'grid' or 'all', not {interpolation!r}")
    ranked_scores, hits = _ranked(scores, matched, ignored)
    count = _as_count(num_gt, hits)
    points = coco_defaults.recall_thresholds() if rec_thrs is None else as_floats("rec_thrs", rec_thrs)
    if points.ndim != 1 or not len(points):
        raise InputError(f"rec_thrs has shape {points.shape}, but must be a flat list that is not empty")
    if not (count and hits.any()):
        return 0.0
    if interpolation == "all":
        return area_under_envelope(hits, count)
    zeros = np.zeros(len(hits), np.int32)
    flags = DetectionFlags(zeros, ranked_scores, hits.astype(np.uint64)[None], (~hits).astype(np.uint64)[None])
    starts, counts = np.array([0, len(hits)], np.int64), np.array([[count]], np.int64)
    sampled = sample_curves(flags, starts, counts, 1, points, [1])
    return float(sampled.precision.mean())


def _ranked(
    scores: ArrayLike, matched: ArrayLike, ignored: ArrayLike | None
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    values = as_floats("scores", scores)
    order = curves.ranking(require_length("scores", values, values.size))
    order = order[~as_flags("ignored", ignored, len(values))[order]]
    if not np.isin(np.asarray(matched), (0, 1)).all():
        raise InputError("matched must hold flags. From a matcher's indices, pass `dt_matches >= 0`")
    return values[order], as_flags("matched", matched, len(values))[order]


def _as_count(num_gt: int, hits: NDArray[np.bool_]) -> int:
    if not isinstance(num_gt, numbers.Real):
        raise InputTypeError(f"num_gt must be a whole number, not a {type(num_gt).__name__}")
    if not (0 <= num_gt < 2**53 and num_gt == int(num_gt)):
        raise InputError(f"num_gt must be a whole number of at least 0, not {num_gt}")
    if 0 < num_gt < np.count_nonzero(hits):
        warn(
            f"{np.count_nonzero(hits)} detections are matched, but num_gt is {num_gt}, so the recall passes 1. "
            "Count the objects of all images, and pass the matcher's `dt_ignore` as `ignored`."
        )
    return int(num_gt)
