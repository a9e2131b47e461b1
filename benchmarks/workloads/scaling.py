"""Box workloads that stretch one dimension: images, categories, or objects in an image."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.workloads import detection
from benchmarks.workloads.files import Record, dump, load, real_data

CATEGORIES = 1200
OBJECTS = 10_000


def boxes(num_images: int, rng: Generator) -> tuple[Record, list[Record]]:
    gt = detection.grow(load(real_data() / detection.TASKS["bbox"][0]), num_images, rng)
    return gt, list(detection.box_results(gt, rng))


def write_tenfold(out: Path, num_images: int, rng: Generator) -> None:
    """`onefold` has a fifth of the images, and `tenfold` is ten copies of it."""
    gt, results = boxes(max(num_images // 5, 1), rng)
    step = max(image["id"] for image in gt["images"])

    def copied(records: list[Record], field: str, copies: int) -> list[Record]:
        return [record | {field: record[field] + copy * step} for copy in range(copies) for record in records]

    for name, copies in (("onefold", 1), ("tenfold", 10)):
        annotations = copied(gt["annotations"], "image_id", copies)
        renumbered = [annotation | {"id": new_id} for new_id, annotation in enumerate(annotations, start=1)]
        dump(out / f"{name}_gt.json", gt | {"images": copied(gt["images"], "id", copies), "annotations": renumbered})
        dump(out / f"{name}_dt.json", copied(results, "image_id", copies))


def write_categories(out: Path, num_images: int, rng: Generator) -> None:
    """The bbox workload, with each image's categories moved along a longer list."""
    gt, results = boxes(num_images, rng)
    for record in gt["annotations"] + results:
        record["category_id"] = (record["category_id"] + record["image_id"]) % CATEGORIES + 1
    categories = [{"id": number, "name": str(number)} for number in range(1, CATEGORIES + 1)]
    dump(out / "categories_gt.json", gt | {"categories": categories})
    dump(out / "categories_dt.json", results)


def write_crowded(out: Path, num_images: int, rng: Generator) -> None:
    """One image, whatever `num_images` is, with as many detections as objects."""
    image = {"id": 1, "width": 4000, "height": 4000}
    corners, sizes = rng.uniform(0, 3800, (OBJECTS, 2)), rng.uniform(8, 120, (OBJECTS, 2))
    annotations = [
        {"id": number, "image_id": 1, "category_id": 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
        for number, box in enumerate(np.hstack([corners, sizes]).round(2).tolist(), start=1)
    ]
    gt = {"images": [image], "annotations": annotations, "categories": [{"id": 1, "name": "object"}]}
    dump(out / "crowded_gt.json", gt)
    dump(out / "crowded_dt.json", list(detection.box_results(gt, rng, per_image=OBJECTS)))
