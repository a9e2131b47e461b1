"""COCO files as the pairs of dicts that `StreamingEval.update` takes, with boxes as `xywh`."""

import json
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
GEOMETRY = {
    "bbox": {"boxes": "bbox"},
    "segm": {"masks": "segmentation"},
    "keypoints": {"keypoints": "keypoints"},
}


def example(iou_type="bbox"):
    """The dataset and the results."""
    names = {"bbox": ("instances", "boxes"), "segm": ("instances", "masks"), "keypoints": ("people", "poses")}
    return [json.loads((EXAMPLES / f"{name}.json").read_text()) for name in names[iou_type]]


def pairs_of(dataset, results, iou_type="bbox", ids_only=False):
    """A (prediction, target) of lists for each image."""
    shared = {"labels": "category_id", **GEOMETRY[iou_type]}
    target_fields = {} if ids_only else shared | {"boxes": "bbox", "area": "area", "iscrowd": "iscrowd"}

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
