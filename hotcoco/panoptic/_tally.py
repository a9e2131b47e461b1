"""Each image's matches, and their totals for each category."""

import zlib
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.segments import read_flag, read_id
from hotcoco._kernels.panoptic.segment_matching import SegmentMatching
from hotcoco._utils.errors import InputError, InputTypeError, concerning
from hotcoco.metrics import panoptic_quality

_AREA_TOLERANCE = 0.25  # The areas of polygons differ a little from those of their pixels.


class Category(NamedTuple):
    name: str
    isthing: bool


Outcome: TypeAlias = tuple[int, float, int, int, int]
"""A category's id, and what a segment adds to its `Counts`. Pickles hold these."""


class ImageMatches(NamedTuple):
    outcomes: list[Outcome]
    mislabelled: list[tuple[int, int]]  # The pairs that would match if their categories agreed.
    truth: int  # A checksum of the ground truth's segments.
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
        with concerning(f"categories[{position}]"):
            if not isinstance(category, Mapping):
                raise InputError(f"a category must be a dict, not {type(category).__name__}")
            category_id = read_id(category, "id")
            table[category_id] = Category(str(category.get("name", category_id)), read_flag(category, "isthing"))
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
    matches = matching.matches()
    outcomes = [(gt_categories[row], iou, 1, 0, 0) for row, _, iou in matches]
    outcomes += [(pred_categories[row], 0.0, 0, 1, 0) for row in matching.unmatched_predictions(ignored=False)]
    outcomes += [(gt_categories[row], 0.0, 0, 0, 1) for row in matching.missed() if gt_categories[row] in categories]
    return ImageMatches(
        outcomes,
        [(gt_categories[gt_row], pred_categories[pred_row]) for gt_row, pred_row in matching.mislabelled()],
        _checksum(gt, matching),
        _ground_truth_flaw(gt, matching, overlaps, categories) or _impossible_iou(gt, matches),
    )


def _checksum(gt: NDArray[np.void], matching: SegmentMatching) -> int:
    """Cover each segment's category and pixels, whatever its id, and whatever was predicted."""
    segments = zip(gt["category_id"].tolist(), gt["iscrowd"].tolist(), matching.gt_pixels(), strict=True)
    return zlib.crc32(repr(sorted(segments)).encode())


def _impossible_iou(gt: NDArray[np.void], matches: list[tuple[int, int, float]]) -> str | None:
    for row, _, iou in matches:
        if iou > 1:
            return (
                f"ground-truth segment {gt['id'][row]} states an area of {gt['area'][row]:g}, which is less than its "
                f"pixels, so its IoU is {iou:.3g}. Correct the areas or leave them out"
            )
    return None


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


def totals_of(images: Iterable[Iterable[Outcome]], categories: Iterable[int]) -> dict[int, Counts]:
    """IoUs are added one at a time, in order, because the last digit depends on it."""
    totals = {category_id: Counts() for category_id in categories}
    for outcomes in images:
        for category_id, iou, tp, fp, fn in outcomes:
            counts = totals[category_id]
            counts.iou_sum += iou
            counts.tp += tp
            counts.fp += fp
            counts.fn += fn
    return totals
