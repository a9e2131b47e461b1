"""Checks of the detections' areas, scores and spread over the images."""

import numpy as np

from hotcoco._checks.evidence import Evidence
from hotcoco._core.match_table import lane_flags
from hotcoco._core.settings import LARGEST_AREA
from hotcoco._kernels.io.columns import count_each

_STRETCH = 4096  # Of consecutive detections, which stands for all.
_FEWEST_MISSING_IMAGES = 8
_FEWEST_DETECTIONS = 50


def overflowed_area(evidence: Evidence) -> str | None:
    """Find areas that were multiplied out in a narrow type, such as int16."""
    dt = evidence.dt
    boxes = evidence.boxes(dt)
    if boxes is None:
        return None
    rows = evidence.with_impossible_areas(dt, dt.sample)
    sides = boxes[rows, 2:]
    rows = rows[((sides > 0) & (sides < LARGEST_AREA**0.5)).all(axis=1)]
    if not len(rows):
        return None
    return (
        f"{dt.describe(rows)} has the area {dt.instances.area[rows.min()]:g}, since its width times its height "
        "overflows their type. Such false positives are ignored, which raises AP. Convert the boxes to float32."
    )


def few_images(evidence: Evidence) -> str | None:
    """Find results for only a part of the images. A model that finds little also leaves images out, but sparsely."""
    if evidence.recall > 0.75 or not len(evidence.dt.rows):
        return None
    with_objects, dt_image = evidence.table.objects.image[evidence.counted], evidence.dt_selection.image
    detections = count_each(dt_image, max(with_objects.max(), dt_image.max()) + 1)
    objects = np.bincount(with_objects, minlength=len(detections))
    has_results = detections[objects > 0] > 0
    seen, total = int(np.count_nonzero(has_results)), len(has_results)
    if not seen or total - seen < max(_FEWEST_MISSING_IMAGES, total // 4):
        return None
    is_one_stretch = seen >= _FEWEST_MISSING_IMAGES and np.count_nonzero(np.diff(has_results)) <= 2
    is_dense = np.median(detections[detections > 0]) >= 5
    is_good_there = evidence.recall * objects.sum() >= 0.6 * objects[detections > 0].sum() and seen >= 5
    if not (is_one_stretch or is_dense or (is_good_there and 3 * seen <= total)):
        return None
    return (
        f"only {seen:,} of the {total:,} images with objects have any detection, and all objects in the others count "
        "as misses. If the model ran on those images only, name them in image_ids (--image-ids), or in params.imgIds."
    )


def repeated(evidence: Evidence) -> str | None:
    """Find results that were saved twice, as when ranks overlap or a file is appended to."""
    found, cells = evidence.table.detections, evidence.inputs.cells
    rows, scores, values = cells.dt_rows[:_STRETCH], evidence.inputs.dt.score, evidence.coordinates(evidence.dt)
    if len(found.row) < _FEWEST_DETECTIONS or scores is None:
        return None
    image, area, scores = evidence.dt_selection.image[rows], evidence.dt.instances.area[rows], scores[rows]
    again = np.flatnonzero((scores[1:] == scores[:-1]) & (image[1:] == image[:-1]) & (area[1:] == area[:-1]))
    if values is not None:
        again = again[(values[rows[again]] == values[rows[again + 1]]).all(axis=1)]
    if 3 * len(again) < len(rows) or 4 * len(np.unique(scores, return_counts=True)[0]) < len(rows) - len(again):
        return None
    return (
        f"{evidence.dt.describe(rows[again + 1])} repeats another detection exactly, as many do, and each repeat is a "
        "false positive. Were the results written twice, or gathered from processes that had the same images?"
    )


def uninformative_scores(evidence: Evidence) -> str | None:
    """Find scores that are all the same, or that fall as the detections get better."""
    found = evidence.table.detections
    at = slice(None, None, len(found.row) // _STRETCH + 1)
    true, false = (
        found.score[at][lane_flags(words[:, at], evidence.lane)]
        for words in (found.true_positive, found.false_positive)
    )
    if min(len(true), len(false)) < _FEWEST_DETECTIONS:
        return None
    if true.min() == true.max() == false.min() == false.max() == found.score.min() == found.score.max():
        return (
            f"every detection has the score {true[0]:g}, so true and false positives rank in no useful order, which "
            "lowers AP. Save the model's confidence, and do not round it."
        )
    true_first = np.sort(false).searchsorted(true, "right").mean() / len(false)
    if true_first > 0.2:
        return None
    return (
        "false positives have higher scores than true positives almost throughout, which lowers AP. "
        "A score must rise with confidence: is this one a distance, a loss, or the background's probability?"
    )
