"""One call from annotations and results to scores."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from hotcoco._core import checks
from hotcoco._core.selection import select
from hotcoco._inputs import GroundTruth, GroundTruthInput, ResultsInput, as_value_errors, open_results
from hotcoco._options import CategoryMap, Options
from hotcoco._protocols import pipeline, rules_for
from hotcoco._utils.progress import progress
from hotcoco.result import Result, Scope

__all__ = ["evaluate"]


def evaluate(
    gt: GroundTruthInput,
    dt: ResultsInput,
    iou_type: Literal["bbox", "segm", "keypoints"] = "bbox",
    *,
    protocol: Literal["coco", "voc", "lvis"] = "coco",
    max_dets: int | Sequence[int] | None = None,
    iou_thrs: ArrayLike | None = None,
    sigmas: ArrayLike | None = None,
    image_ids: Iterable[Any] | None = None,
    category_ids: Iterable[Any] | None = None,
    class_agnostic: bool = False,
    area_ranges: Mapping[str, tuple[float, float]] | None = None,
    category_map: CategoryMap | None = None,
) -> Result:
    """Score results against ground truth. Each is a path, parsed JSON or a `COCO`, and is left unchanged.

    protocol: whose rules to score by.
    max_dets: the limits on detections for each image and category. AP is taken at the largest.
    iou_thrs: the thresholds for a match.
    sigmas: each keypoint's tolerance, for another skeleton than COCO's.
    image_ids, category_ids: score only these.
    class_agnostic: let any detection match any object.
    area_ranges: `{name: (low, high)}` in square pixels, in place of small, medium and large.
    category_map: the category id of each label in the results, as a dict or a sequence indexed by label.

    >>> gt = {
    ...     "images": [{"id": 1}],
    ...     "categories": [{"id": 1, "name": "cat"}],
    ...     "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}],
    ... }
    >>> result = evaluate(gt, [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 7.2], "score": 0.9}])
    >>> round(result.stats["AP"], 3)
    0.5
    """
    options = Options(
        max_dets=max_dets,
        iou_thrs=iou_thrs,
        sigmas=sigmas,
        image_ids=image_ids,
        category_ids=category_ids,
        class_agnostic=class_agnostic,
        area_ranges=area_ranges,
        category_map=category_map,
    )
    rules = rules_for(protocol, iou_type, options)
    with as_value_errors(), progress("Evaluating", 3, "stage") as advance:
        truth = GroundTruth.open(gt)
        advance()
        images, categories = truth.image_ids(rules.image_ids), truth.category_ids(rules.category_ids, class_agnostic)
        table = open_results(dt, truth, iou_type, rules.options.get("category_map"))
        advance()
        checks.warn_of_unknown_categories(table, truth.categories)
        detections = select(table, images, categories, functools.partial(getattr, truth.coco, "imgs"))
        truths = truth.select(images, categories, iou_type)
        outcomes, scene = pipeline.run(rules, truths, detections, len(images), len(categories))
        advance()
    with_detections = int(np.count_nonzero(np.bincount(outcomes.verdicts.image)))
    scope = Scope(
        images, [truth.categories[each] for each in categories], len(truth.images), len(images) - with_detections
    )
    return Result(rules, scope, outcomes, scene)
