"""Small detection datasets for the tests of results, plots and the command."""

import json
import random
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TASKS = {
    "bbox": (EXAMPLES / "instances.json", EXAMPLES / "boxes.json"),
    "segm": (EXAMPLES / "instances.json", EXAMPLES / "masks.json"),
    "keypoints": (EXAMPLES / "people.json", EXAMPLES / "poses.json"),
}
HERE, THERE = [0, 0, 10, 10], [30, 30, 10, 10]


def example(iou_type="bbox"):
    return [json.loads(path.read_text()) for path in TASKS[iou_type]]


def truth(category, box=HERE, image=1, **fields):
    x, y, width, height = box
    outline = [x, y, x + width, y, x + width, y + height, x, y + height]
    return {"image_id": image, "category_id": category, "bbox": list(box), "segmentation": [outline], **fields}


def detection(category, box=HERE, score=0.9, image=1):
    return {"image_id": image, "category_id": category, "bbox": list(box), "score": score}


def dataset(truths, names=("cat", "dog", "owl"), num_images=3):
    return {
        "images": [{"id": number + 1, "height": 64, "width": 64} for number in range(num_images)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
        "annotations": [{"id": number, **each} for number, each in enumerate(truths, 1)],
    }


def crowded(seed):
    """Whole-pixel boxes on a coarse grid: rich in tied scores, tied IoUs, crowds and wrong classes."""
    rng = random.Random(seed)

    def anywhere():
        box = [rng.choice([0, 2, 20]), rng.choice([0, 2]), rng.choice([8, 10, 16]), rng.choice([8, 16])]
        return {"category": rng.randint(1, 3), "box": box, "image": rng.randint(1, 3)}

    truths = [truth(**anywhere(), iscrowd=int(rng.random() < 0.15)) for _ in range(rng.randint(0, 18))]
    return dataset(truths), [detection(**anywhere(), score=rng.randint(1, 9) / 10) for _ in range(rng.randint(1, 40))]


def with_copied_images(gt, dt, copies):
    """A dataset and its results with that many copies of each image, in order of id."""
    originals = sorted(gt["images"], key=lambda image: image["id"])
    images = [(image, copy) for image, count in zip(originals, copies, strict=True) for copy in range(count)]

    def copied(records):
        # The first copies of all records come before any second one, which matters where ties follow the file.
        found = [
            (copy, at, record | {"image_id": number})
            for number, (image, copy) in enumerate(images, 1)
            for at, record in enumerate(records)
            if record["image_id"] == image["id"]
        ]
        return [record for *_, record in sorted(found, key=lambda each: each[:2])]

    annotations = [each | {"id": number} for number, each in enumerate(copied(gt["annotations"]), 1)]
    renumbered = [image | {"id": number} for number, (image, _) in enumerate(images, 1)]
    return gt | {"images": renumbered, "annotations": annotations}, copied(dt)
