"""Each image's matches, and their running totals for each category."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._io.segments import read_flag, read_id
from hotcoco._kernels.panoptic.segment_matching import match_segments
from hotcoco.metrics import panoptic_quality


class Category(NamedTuple):
    name: str
    isthing: bool


class ImageMatches(NamedTuple):
    """One image's segments, each as its category's id."""

    matched: list[tuple[int, float]]
    missed: list[int]
    false_positives: list[int]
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
        raise TypeError(f"categories must be a list of dicts, not {type(categories).__name__}")
    table = {}
    for position, category in enumerate(categories):
        try:
            if not isinstance(category, Mapping):
                raise ValueError(f"a category must be a dict, not {type(category).__name__}")
            category_id = read_id(category, "id")
            table[category_id] = Category(str(category.get("name", category_id)), read_flag(category, "isthing"))
        except ValueError as error:
            raise ValueError(f"categories[{position}]: {error}") from None
    return table


def match_image(
    gt: NDArray[np.void], pred: NDArray[np.void], overlaps: NDArray[np.void], categories: Container[int]
) -> ImageMatches:
    """Match one image's segments."""
    matched, missed, false_positives, _, stray_ids = match_segments(gt, pred, overlaps)
    gt_categories, pred_categories = gt["category_id"].tolist(), pred["category_id"].tolist()
    if unknown := _unknown_category(pred, categories):
        raise ValueError(f"predicted {unknown}")
    warning = None
    if stray_ids:
        warning = f"ground-truth segment {stray_ids[0]} is in only one of the label map and the list of segments"
    elif unknown := _unknown_category(gt, categories):
        warning = f"ground-truth {unknown}"
    return ImageMatches(
        [(gt_categories[row], iou) for row, _, iou in matched],
        [gt_categories[row] for row in missed if gt_categories[row] in categories],
        [pred_categories[row] for row in false_positives],
        warning,
    )


def _unknown_category(segments: NDArray[np.void], categories: Container[int]) -> str | None:
    for row, category_id in enumerate(segments["category_id"].tolist()):
        if category_id not in categories:
            return f"segment {segments['id'][row]} has category_id {category_id}, which is not among the categories"
    return None


def add_matches(totals: Mapping[int, Counts], matches: ImageMatches) -> None:
    """Count an image. IoUs are added one at a time, in order, because the bits depend on it."""
    for category_id, iou in matches.matched:
        totals[category_id].iou_sum += iou
        totals[category_id].tp += 1
    for category_id in matches.missed:
        totals[category_id].fn += 1
    for category_id in matches.false_positives:
        totals[category_id].fp += 1
