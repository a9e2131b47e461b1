"""The greedy matchers of COCO and of Pascal VOC."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._geometry import coco_defaults
from hotcoco._kernels.matching import greedy
from hotcoco._kernels.matching.greedy import MatchRule
from hotcoco._utils.arrays import as_flags, as_floats, require_length
from hotcoco._utils.errors import InputError


def greedy_match(
    sim: ArrayLike,
    scores: ArrayLike,
    iou_thrs: ArrayLike | None = None,
    *,
    gt_ignore: ArrayLike | None = None,
    iscrowd: ArrayLike | None = None,
    dt_ignore: ArrayLike | None = None,
) -> dict[str, NDArray[Any]]:
    """Match the detections of one image and category to its ground truths, by COCO's rule.

    From the highest score down, each detection takes the free ground truth that it resembles most,
    at or above the threshold.

    Parameters
    ----------
    sim : array_like of shape (D, G)
        The similarity of each detection to each ground truth, such as their IoU.
    scores : array_like of shape (D,)
        The detections' scores. Equal scores keep their order.
    iou_thrs : float or array_like of shape (T,), optional
        The lowest similarity of a match. The default is COCO's ten thresholds, from 0.5 to 0.95.
    gt_ignore : array_like of bool, of shape (G,), optional
        Ground truths that are matched only when no other is left.
    iscrowd : array_like of bool, of shape (G,), optional
        Ground truths that are ignored, and that any number of detections may match.
    dt_ignore : array_like of bool, of shape (D,), optional
        Detections that are ignored if they match nothing.

    Returns
    -------
    dict of ndarray
        `dt_matches`, of shape (T, D), and `gt_matches`, of shape (T, G), hold the index of the match, or -1.
        `dt_ignore`, of shape (T, D), flags the detections that count as neither true nor false positives.
        With a single number for `iou_thrs`, there is no T axis.

    Raises
    ------
    InputError
        If the shapes do not fit together.

    Notes
    -----
    These are the matches that `evalImgs` records. Of two equally similar ground truths, the later column wins. A
    threshold of 1.0 acts as 1 - 1e-10. For a crowd, `gt_matches` holds the last detection that it took. To score one
    range of area, flag what lies outside it with `gt_ignore` and `dt_ignore`.

    A plain `[]` for `sim` takes G from `gt_ignore` or `iscrowd`. A NaN in `sim`, `scores` or `iou_thrs` is an error.

    Examples
    --------
    >>> greedy_match([[0.6, 0.9], [0.0, 0.8]], scores=[0.3, 0.7], iou_thrs=0.5)["dt_matches"].tolist()
    [0, 1]
    """
    thresholds = coco_defaults.iou_thresholds() if iou_thrs is None else iou_thrs
    return _match(MatchRule.COCO_RULE, sim, scores, thresholds, gt_ignore, iscrowd, dt_ignore)


def voc_match(
    sim: ArrayLike, scores: ArrayLike, iou_thrs: ArrayLike | None = 0.5, *, gt_ignore: ArrayLike | None = None
) -> dict[str, NDArray[Any]]:
    """Match the detections of one image and category to its ground truths, by Pascal VOC's rule.

    From the highest score down, each detection looks only at the ground truth that it resembles most.
    If that one is taken, the detection is a duplicate, and matches nothing.

    Parameters
    ----------
    sim : array_like of shape (D, G)
        The similarity of each detection to each ground truth, such as their IoU.
    scores : array_like of shape (D,)
        The detections' scores. Equal scores keep their order.
    iou_thrs : float or array_like of shape (T,), default 0.5
        The lowest similarity of a match.
    gt_ignore : array_like of bool, of shape (G,), optional
        The "difficult" ground truths. Any number of detections may match one, and are then ignored.

    Returns
    -------
    dict of ndarray
        `dt_matches`, `gt_matches` and `dt_ignore`, as from `greedy_match`.

    Raises
    ------
    InputError
        If the shapes do not fit together.

    Notes
    -----
    Of two equally similar ground truths, the first column wins.

    Examples
    --------
    >>> voc_match([[0.6, 0.9], [0.0, 0.8]], scores=[0.3, 0.7])["dt_matches"].tolist()
    [-1, 1]
    """
    return _match(MatchRule.VOC_RULE, sim, scores, 0.5 if iou_thrs is None else iou_thrs, gt_ignore, None, None)


def _match(
    rule: MatchRule,
    sim: ArrayLike,
    scores: ArrayLike,
    iou_thrs: ArrayLike,
    gt_ignore: ArrayLike | None,
    iscrowd: ArrayLike | None,
    dt_ignore: ArrayLike | None,
) -> dict[str, NDArray[Any]]:
    matrix = _as_matrix(sim, iscrowd if gt_ignore is None else gt_ignore)
    num_dt, num_gt = matrix.shape
    thresholds = as_floats("iou_thrs", iou_thrs)
    if thresholds.ndim > 1:
        raise InputError(f"iou_thrs has shape {thresholds.shape}, but must be a number or a flat list")
    found: dict[str, NDArray[Any]] = {
        "dt_matches": np.empty((thresholds.size, num_dt), np.int64),
        "gt_matches": np.empty((thresholds.size, num_gt), np.int64),
        "dt_ignore": np.empty((thresholds.size, num_dt), bool),
    }
    greedy.match(
        rule,
        matrix,
        require_length("scores", as_floats("scores", scores), num_dt),
        thresholds.ravel(),
        as_flags("gt_ignore", gt_ignore, num_gt),
        as_flags("iscrowd", iscrowd, num_gt),
        as_flags("dt_ignore", dt_ignore, num_dt),
        *found.values(),
    )
    return found if thresholds.ndim else {key: array[0] for key, array in found.items()}


def _as_matrix(sim: ArrayLike, gt_flags: ArrayLike | None) -> NDArray[np.float64]:
    matrix = as_floats("sim", sim)
    if matrix.shape == (0,):  # A plain [] does not say how many columns it has.
        return np.empty((0, 0 if gt_flags is None else np.size(gt_flags)))
    if matrix.ndim != 2:
        raise InputError(f"sim has shape {matrix.shape}, but must be (detections, ground truths)")
    return matrix
