"""COCO files as the pairs of dicts that `StreamingEval.update` takes, with boxes as `xywh`."""

import json
from pathlib import Path

from hotcoco._core.curves import sample_table
from hotcoco._geometry.coco_defaults import recall_thresholds
from hotcoco.testing._difference import first_difference

EXAMPLES = Path(__file__).parents[2] / "examples"
GEOMETRY = {
    "bbox": {"boxes": "bbox"},
    "segm": {"masks": "segmentation"},
    "keypoints": {"keypoints": "keypoints"},
}


def example(iou_type="bbox"):
    """The dataset and the results."""
    names = {"bbox": ("instances", "boxes"), "segm": ("instances", "masks"), "keypoints": ("people", "poses")}
    return [json.loads((EXAMPLES / f"{name}.json").read_text()) for name in names[iou_type]]


def pairs_of(dataset, results, iou_type="bbox", ids_only=False, **more_target_fields):
    """A (prediction, target) of lists for each image."""
    shared = {"labels": "category_id", **GEOMETRY[iou_type]}
    optional = {"boxes": "bbox", "area": "area", "iscrowd": "iscrowd"} | more_target_fields
    target_fields = {} if ids_only else shared | optional

    def columns(records, image, fields):
        own = [record for record in records if record["image_id"] == image]
        return {name: [record[field] for record in own] for name, field in fields.items()}

    return [
        (
            columns(results, image["id"], shared | {"scores": "score"}),
            columns(dataset["annotations"], image["id"], target_fields) | {"image_id": image["id"]},
        )
        for image in dataset["images"]
    ]


def fed(evaluator, pairs, batch_size=3):
    for start in range(0, len(pairs), batch_size):
        evaluator.update(*zip(*pairs[start : start + batch_size], strict=True))
    return evaluator


def assert_same_result(expected, found):
    """The same bits in the curves and in all that follows from them."""

    def observed(result):
        classes = [row | {"name": None} for row in result.per_class]  # Only `gt` has the names.
        return [*sampled_curves(result)[:2], result.stats, classes, result.worst_images(score=0)]

    difference = first_difference(observed(expected), observed(found))
    assert difference is None, difference.describe("the result")


def sampled_curves(result):
    """The curves at every limit, as `COCOeval.eval` has them."""
    data = result._data
    return sample_table(data.table, data.settings, recall_thresholds(), data.settings.max_dets)
