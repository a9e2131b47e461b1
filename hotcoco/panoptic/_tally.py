"""Each image's matches, and their running totals for each category."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.segments import read_flag, read_id
from hotcoco._kernels.panoptic.segment_matching import SegmentMatching
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco.metrics import panoptic_quality

_AREA_TOLERANCE = 0.25  # The areas of polygons differ a little from those of their pixels.


class Category(NamedTuple):
    name: str
    isthing: bool


class ImageMatches(NamedTuple):
    """One image's segments, each as its category's id."""

    matched: list[tuple[int, float]]
    missed: list[int]
    false_positives: list[int]
    mislabelled: list[tuple[int, int]]  # The pairs that would match if their categories agreed.
    warning: str | None  # A probable mistake in the ground truth, which panopticapi scores without a word.


@dataclass
class Counts:
    iou_sum: float = 0.0
    tp: int = 0
    fp: int = 0
    fn: int = 0

    def quality(self) -> tuple[float, float, float] | None:
        """PQ, SQ and RQ, or None when the category has nothing to score."""
        return panoptic_quality(self.iou_sum, self.tp, self.fp, self.fn) if self.tp + self.fp + self.fn else None


def read_categories(categories: object) -> dict[int, Category]:
    if not isinstance(categories, list | tuple):
        raise InputTypeError(f"categories must be a list of dicts, not {type(categories).__name__}")
    table = {}
    for position, category in enumerate(categories):
        try:
            if not isinstance(category, Mapping):
                raise InputError(f"a category must be a dict, not {type(category).__name__}")
            category_id = read_id(category, "id")
            table[category_id] = Category(str(category.get("name", category_id)), read_flag(category, "isthing"))
        except InputError as error:
            raise InputError(f"categories[{position}]: {error}") from None
    return table


def match_image(
    gt: NDArray[np.void], pred: NDArray[np.void], overlaps: NDArray[np.void], categories: Container[int]
) -> ImageMatches:
    """Match one image's segments."""
    try:
        matching = SegmentMatching(gt, pred, overlaps)
    except InputError as error:
        raise InputError(f"{error}{_channel_hint(pred, overlaps['pred_id'])}") from None
    gt_categories, pred_categories = gt["category_id"].tolist(), pred["category_id"].tolist()
    if unknown := _unknown_category(pred, categories):
        raise InputError(f"predicted {unknown}. Use the ground truth's ids, not the model's class indices")
    return ImageMatches(
        [(gt_categories[row], iou) for row, _, iou in matching.matches()],
        [gt_categories[row] for row in matching.missed() if gt_categories[row] in categories],
        [pred_categories[row] for row in matching.unmatched_predictions(ignored=False)],
        [(gt_categories[gt_row], pred_categories[pred_row]) for gt_row, pred_row in matching.mislabelled()],
        _ground_truth_flaw(gt, matching, overlaps, categories),
    )


def _ground_truth_flaw(
    gt: NDArray[np.void], matching: SegmentMatching, overlaps: NDArray[np.void], categories: Container[int]
) -> str | None:
    if stray_ids := matching.stray_gt_ids():
        hint = _channel_hint(gt, overlaps["gt_id"])
        return f"ground-truth segment {stray_ids[0]} is in only one of the label map and the list of segments{hint}"
    if unknown := _unknown_category(gt, categories):
        return f"ground-truth {unknown}"
    if 0 in gt["id"].tolist():
        return "ground-truth segment 0 is listed, but id 0 means void, so its IoU is wrong. Number segments from 1"
    for row, pixels in matching.wrong_areas(_AREA_TOLERANCE):
        return (
            f"ground-truth segment {gt['id'][row]} states an area of {gt['area'][row]:g} but has {pixels} pixels, "
            "so its IoU is wrong. Correct the areas or leave them out, as you must after resizing label maps"
        )
    return None


def _unknown_category(segments: NDArray[np.void], categories: Container[int]) -> str | None:
    for row, category_id in enumerate(segments["category_id"].tolist()):
        if category_id not in categories:
            return f"segment {segments['id'][row]} has category_id {category_id}, which is not among the categories"
    return None


def _channel_hint(segments: NDArray[np.void], ids_in_map: NDArray[np.uint32]) -> str:
    """Say so if the label map holds the listed ids with red and blue exchanged."""
    listed, found = set(segments["id"].tolist()) - {0}, set(ids_in_map.tolist()) - {0}
    exchanged = {(each & 0xFF) << 16 | each & 0xFF00 | each >> 16 for each in found}
    return ". Red and blue are exchanged, as OpenCV writes them: use RGB" if found != listed == exchanged else ""


def add_matches(totals: Mapping[int, Counts], matches: ImageMatches) -> None:
    """Count an image. IoUs are added one at a time, in order, because the last digit depends on it."""
    for category_id, iou in matches.matched:
        totals[category_id].iou_sum += iou
        totals[category_id].tp += 1
    for category_id in matches.missed:
        totals[category_id].fn += 1
    for category_id in matches.false_positives:
        totals[category_id].fp += 1
