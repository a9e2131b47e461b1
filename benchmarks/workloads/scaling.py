"""Box workloads that stretch one dimension: images, categories, or objects in an image."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.workloads import detection
from benchmarks.workloads.files import Record, dump, load, real_data

CATEGORIES = 1200
OBJECTS = 10_000
OBJECTS365_CLASSES = 365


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


def write_objects365(out: Path, num_images: int, rng: Generator) -> None:
    """The size of Objects365's validation set, and a tenth of it: 16 times `num_images`, with 300 boxes on each.

    The files are copies of one sample, each with its own images, and with its categories moved along the list.
    That keeps copies of a score from tying. Objects365 has no masks, and twice COCO's objects in an image.
    """
    real, step = load(real_data() / detection.TASKS["bbox"][0]), max(num_images // 25, 1)
    sample = detection.grow(real, 2 * step, rng)
    merged = {image["id"]: index // 2 + 1 for index, image in enumerate(sample["images"])}
    sample["annotations"] = [each | {"image_id": merged[each["image_id"]]} for each in sample["annotations"]]
    sample["images"] = [image | {"id": merged[image["id"]]} for image in sample["images"][::2]]
    results = list(detection.box_results(sample, rng, per_image=300))
    objects = [
        {field: each[field] for field in ("image_id", "category_id", "bbox", "area", "iscrowd")}
        for each in sample["annotations"]
    ]
    images = [{field: image[field] for field in ("id", "file_name", "height", "width")} for image in sample["images"]]
    categories = [{"id": number, "name": str(number)} for number in range(1, OBJECTS365_CLASSES + 1)]
    for name, copies in (("objects365-tenth", 40), ("objects365", 400)):
        header = {
            "images": [image | {"id": image["id"] + copy * step} for copy in range(copies) for image in images],
            "categories": categories,
        }
        with open(out / f"{name}_gt.json", "w") as file:
            file.write(json.dumps(header).removesuffix("}") + ', "annotations": ')
            file.writelines([*_copies_as_json(objects, copies, step, numbered=True), "}"])
        with open(out / f"{name}_dt.json", "w") as file:
            file.writelines(_copies_as_json(results, copies, step, numbered=False))
    dump(out / "objects365_size.json", {"detections": copies * len(results)})


def _copies_as_json(records: list[Record], copies: int, step: int, *, numbered: bool) -> Iterator[str]:
    """Give a list's text in parts. Writing a float is slow, so the copies share one text with blanks for the ids."""
    fields = ["image_id", "category_id", "id"][: 3 if numbered else 2]
    blanks = dict.fromkeys(fields, "%d")
    template = json.dumps([blanks | record | blanks for record in records])[1:-1].replace('"%d"', "%d")
    image_ids, category_ids = np.array([[record["image_id"], record["category_id"]] for record in records]).T
    for copy in range(copies):
        numbers = np.arange(len(records)) + copy * len(records) + 1
        ids = [image_ids + copy * step, (category_ids + copy) % OBJECTS365_CLASSES + 1, numbers][: len(fields)]
        yield (", " if copy else "[") + template % tuple(np.column_stack(ids).ravel().tolist())
    yield "]"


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
