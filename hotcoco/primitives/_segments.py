"""Which panoptic segments overlap, and which of them match."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from numpy.typing import ArrayLike

from hotcoco._data.segments import label_map_overlaps, read_overlaps, read_segments
from hotcoco._kernels.panoptic.segment_matching import SegmentMatching
from hotcoco._kernels.panoptic.segments import overlaps_by_ids
from hotcoco._utils.errors import warn


class SegmentMatches(TypedDict):
    """What `match_segments` returns."""

    matched: list[tuple[int, int, float]]
    missed: list[int]
    false_positives: list[int]
    ignored: list[int]


def segment_overlaps(gt: ArrayLike, pred: ArrayLike) -> dict[tuple[int, int], int]:
    """Count the pixels of each `(gt_id, pred_id)` pair in two label maps of one shape.

    Parameters
    ----------
    gt, pred : array_like of int
        Each pixel's segment id. A panoptic PNG's id is `R + 256 G + 256² B`.

    Returns
    -------
    dict
        The number of pixels of each pair, in key order, void (0) included.

    Raises
    ------
    InputTypeError
        For a map that is not integer or bool.
    InputError
        For different shapes, or an id that is negative or over 32 bits.

    Examples
    --------
    >>> segment_overlaps([[1, 1, 0], [2, 2, 2]], [[5, 5, 5], [5, 6, 6]])
    {(0, 5): 1, (1, 5): 2, (2, 5): 1, (2, 6): 2}
    """
    return overlaps_by_ids(label_map_overlaps(gt, pred))


def match_segments(
    gt_segments: Sequence[Mapping[str, object]],
    pred_segments: Sequence[Mapping[str, object]],
    overlaps: dict[tuple[int, int], int],
) -> SegmentMatches:
    """Apply panoptic quality's rules to one image, as panopticapi does.

    - Two segments match if their categories agree, the ground truth is no crowd, and IoU is above 0.5. The
      prediction's pixels on void are left out of the union.
    - A ground truth's stated `area` is believed. A prediction's area is its pixels, and it is never a crowd.
    - An unmatched prediction is ignored if more than half of it lies on void and on the last crowd listed
      for its category.
    - An id listed twice keeps its last entry, at its first position.

    Parameters
    ----------
    gt_segments, pred_segments : sequence of dict
        Each has `id` and `category_id`, and optionally `iscrowd` and `area`.
    overlaps : dict
        What `segment_overlaps` returns.

    Returns
    -------
    dict
        `matched`, as `(gt_id, pred_id, iou)` by id, and three lists of ids in the input's order:
        `missed` (crowds left out), `false_positives` and `ignored`.

    Raises
    ------
    InputTypeError
        If `overlaps` is not a dict.
    InputError
        For a malformed segment, a predicted id with pixels but no entry or the reverse, or a matched pair
        whose union is 0.

    Notes
    -----
    `id` and `category_id` are whole numbers of at least 0: 1.0 passes, and "1" and True do not. `area` is a number of
    at least 0, or None, and `iscrowd` is a bool, 0 or 1. The id 0, if it is listed, is scored like any other. An id
    that is listed twice, and a stated area that gives an IoU above 1, get a warning.

    Examples
    --------
    >>> gt = [{"id": 1, "category_id": 7}, {"id": 2, "category_id": 8}]
    >>> pred = [{"id": 5, "category_id": 7}, {"id": 6, "category_id": 9}]
    >>> match_segments(gt, pred, {(0, 5): 1, (1, 5): 3, (2, 5): 1, (2, 6): 2})
    {'matched': [(1, 5, 0.75)], 'missed': [2], 'false_positives': [6], 'ignored': []}
    """
    table = read_overlaps(overlaps)
    gt = read_segments(gt_segments, "gt_segments", check_geometry=True)
    pred = read_segments(pred_segments, "pred_segments", check_geometry=True)
    matching = SegmentMatching(gt, pred, table)
    gt_ids, pred_ids = gt["id"].tolist(), pred["id"].tolist()
    matched = [(gt_ids[gt_row], pred_ids[pred_row], iou) for gt_row, pred_row, iou in matching.matches()]
    if len(gt_ids) < len(gt_segments) or len(pred_ids) < len(pred_segments):
        warn("a segment's id is listed twice, and only its last entry is scored. Give each segment an id of its own.")
    too_high = [gt_id for gt_id, _, iou in matched if iou > 1]
    if too_high:
        warn(f"ground-truth segment {too_high[0]} has an IoU above 1: its stated area is too small. Leave it out.")
    return {
        "matched": matched,
        "missed": [gt_ids[row] for row in matching.missed()],
        "false_positives": [pred_ids[row] for row in matching.unmatched_predictions(ignored=False)],
        "ignored": [pred_ids[row] for row in matching.unmatched_predictions(ignored=True)],
    }
