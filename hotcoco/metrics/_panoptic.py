"""Panoptic quality (Kirillov et al., "Panoptic Segmentation", 2019)."""

from hotcoco._utils.errors import InputError


def panoptic_quality(iou_sum: float, tp: int, fp: int, fn: int) -> tuple[float, float, float]:
    """Compute one class's panoptic quality from its matches.

    Parameters
    ----------
    iou_sum : float
        The sum of the IoUs of the matched segments.
    tp, fp, fn : int
        The numbers of true positives, false positives and false negatives.

    Returns
    -------
    pq, sq, rq : float
        The panoptic, segmentation and recognition quality. All three are -1.0 when there is nothing to score.

    Raises
    ------
    InputError
        If an argument is negative or NaN.

    References
    ----------
    .. [1] Kirillov, He, Girshick, Rother and Dollár, "Panoptic Segmentation", CVPR 2019.

    Examples
    --------
    >>> panoptic_quality(1.5, tp=2, fp=1, fn=3)
    (0.375, 0.75, 0.5)
    """
    for name, value in (("iou_sum", iou_sum), ("tp", tp), ("fp", fp), ("fn", fn)):
        if not value >= 0:
            raise InputError(f"{name} must be at least 0, not {value!r}")
    # Narrow NumPy scalars would bring their own arithmetic.
    total_iou, matches = float(iou_sum), float(tp)
    segments = matches + 0.5 * float(fp) + 0.5 * float(fn)
    if not segments:
        return -1.0, -1.0, -1.0
    return total_iou / segments, total_iou / matches if matches else 0.0, matches / segments
