"""One run of the pipeline under some protocol's rules."""

from typing import NamedTuple

import numpy as np

from hotcoco._detection import mistakes
from hotcoco._detection.cells import arrange
from hotcoco._detection.objects import Objects
from hotcoco._detection.outcomes import Outcomes, match
from hotcoco._detection.selection import Selection
from hotcoco._detection.similarity import shapes_of, similarities
from hotcoco._protocols.coco import CocoRules


class Scene(NamedTuple):
    """Both sides as the rules saw them: enough to match them again in another way."""

    gt_selection: Selection
    dt_selection: Selection
    gt: Objects
    dt: Objects


def run(rules: CocoRules, gt: Selection, dt: Selection, num_images: int, num_categories: int) -> tuple[Outcomes, Scene]:
    settings, scene = rules.settings, Scene(gt, dt, *rules.objects(gt, dt))
    cells = arrange(scene.gt, scene.dt, num_images, num_categories, settings)
    if settings.iou_type == "keypoints" and settings.class_agnostic:
        mistakes.warn_of_agnostic_keypoints()
        shapes, values = None, np.full(cells.pair_start[-1], -np.inf)
    else:
        shapes = shapes_of(gt, dt, cells, settings)
        values = similarities(cells, shapes, scene.gt, settings)
        mistakes.warn_of_masks(shapes)
    mistakes.warn_of_nan(gt, dt, scene.dt.score, shapes)
    return rules.in_tie_order(match(cells, scene.gt, scene.dt, values, settings).outcomes, cells), scene
