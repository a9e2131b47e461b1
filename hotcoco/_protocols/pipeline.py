"""One run of the pipeline under some protocol's rules."""

from typing import NamedTuple

import numpy as np

from hotcoco._core import checks
from hotcoco._core.cells import group_by_cell
from hotcoco._core.geometry import poses_of
from hotcoco._core.instances import Instances
from hotcoco._core.matching import MatchTable, match
from hotcoco._core.selection import Selection
from hotcoco._core.similarity import Shapes, shapes_of, similarities
from hotcoco._protocols.coco import CocoRules


class Scene(NamedTuple):
    """Both sides as the rules saw them: enough to match them again. Nothing in it belongs to the caller."""

    gt: Instances
    dt: Instances
    shapes: Shapes | None  # None where the rules compare nothing.


def run(
    rules: CocoRules, gt: Selection, dt: Selection, num_images: int, num_categories: int
) -> tuple[MatchTable, Scene]:
    settings, (truths, detections) = rules.settings, rules.objects(gt, dt)
    cells = group_by_cell(truths, detections, num_images, num_categories, settings)
    if settings.iou_type == "keypoints" and settings.class_agnostic:
        checks.warn_of_agnostic_keypoints()
        shapes, values = None, np.full(cells.pair_start[-1], -np.inf)
    else:
        shapes = shapes_of(gt, dt, cells, settings)
        values = similarities(cells, shapes, truths, settings)
        checks.warn_of_masks(shapes)
    checks.warn_of_nan(gt, dt, detections.score, shapes)
    outcomes = match(cells, truths, detections, values, settings).outcomes
    if shapes is not None and settings.iou_type == "keypoints" and num_categories > 1:
        shapes = _all_poses(gt, dt, len(settings.variances)) or shapes
    return rules.in_tie_order(outcomes, cells, detections), Scene(truths, detections, shapes)


def _all_poses(gt: Selection, dt: Selection, count: int) -> Shapes | None:
    """Matching across classes also needs the poses that were compared with nothing. A fault in those stops no run."""
    try:
        return Shapes(poses_of(gt, gt.rows, count, is_truth=True), poses_of(dt, dt.rows, count, is_truth=False))
    except (KeyError, ValueError):
        return None
