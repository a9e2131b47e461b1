"""The greedy matchers of COCO and of Pascal VOC."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._geometry import coco_defaults
from hotcoco._kernels.matching import greedy
from hotcoco._kernels.matching.greedy import MatchRule
from hotcoco._utils.arrays import as_flags, as_floats, require_length


def greedy_match(
    sim: ArrayLike,
    scores: ArrayLike,
    iou_thrs: ArrayLike | None = None,
    *,
    gt_ignore: ArrayLike | None = None,
    iscrowd: ArrayLike | None = None,
    dt_ignore: ArrayLike | None = None,
) -> dict[str, NDArray[Any]]:
    """COCO's matcher, for one image and category. `sim` is `(D, G)`, and `iou_thrs` defaults to COCO's ten.

    From the highest score down, each detection takes the free ground truth that it resembles most,
    at or above the threshold. An ignored ground truth is a last resort. A crowd is ignored and always free.

    Returns `dt_matches` `(T, D)` and `gt_matches` `(T, G)`, which hold indices or -1, and `dt_ignore`
    `(T, D)`. A scalar threshold drops the `T` axis.

    >>> greedy_match([[0.6, 0.9], [0.0, 0.8]], scores=[0.3, 0.7], iou_thrs=0.5)["dt_matches"].tolist()
    [0, 1]
    """
    thresholds = coco_defaults.iou_thresholds() if iou_thrs is None else iou_thrs
    return _match(MatchRule.COCO_RULE, sim, scores, thresholds, gt_ignore, iscrowd, dt_ignore)


def voc_match(
    sim: ArrayLike, scores: ArrayLike, iou_thrs: ArrayLike | None = 0.5, *, gt_ignore: ArrayLike | None = None
) -> dict[str, NDArray[Any]]:
    """Pascal VOC's matcher, with the inputs and outputs of `greedy_match`.

    A detection looks only at the ground truth it resembles most. If that one is taken, it is a
    duplicate. An ignored ("difficult") ground truth absorbs any number of detections.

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
        raise ValueError(f"iou_thrs has shape {thresholds.shape}, but must be a number or a flat list")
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
        raise ValueError(f"sim has shape {matrix.shape}, but must be (detections, ground truths)")
    return matrix
