"""Panoptic quality (Kirillov et al., "Panoptic Segmentation", 2019)."""


def panoptic_quality(iou_sum: float, tp: int, fp: int, fn: int) -> tuple[float, float, float]:
    """One class's `(pq, sq, rq)`, from its matches' summed IoU and its counts.

    All three are -1.0 when there is nothing to score. Raises `ValueError` for a negative or NaN argument.

    >>> panoptic_quality(1.5, tp=2, fp=1, fn=3)
    (0.375, 0.75, 0.5)
    """
    for name, value in (("iou_sum", iou_sum), ("tp", tp), ("fp", fp), ("fn", fn)):
        if not value >= 0:
            raise ValueError(f"{name} must be at least 0, not {value!r}")
    # Narrow NumPy scalars would bring their own arithmetic.
    total_iou, matches = float(iou_sum), float(tp)
    segments = matches + 0.5 * float(fp) + 0.5 * float(fn)
    if not segments:
        return -1.0, -1.0, -1.0
    return total_iou / segments, total_iou / matches if matches else 0.0, matches / segments
