"""Workloads that repeat images under new ids, or keep only some of them."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.workloads import detection
from benchmarks.workloads.files import Record, dump, load, real_data

LOADER_COPIES = 2


def repeated(gt: Record, copies: int) -> tuple[Record, list[dict[int, int]]]:
    """Give a dataset that holds each image so many times, and for each copy the images' new ids."""
    images: list[Record] = []
    annotations: list[Record] = []
    new_ids = []
    for _ in range(copies):
        new_id = {image["id"]: number for number, image in enumerate(gt["images"], len(images) + 1)}
        images += [image | {"id": new_id[image["id"]]} for image in gt["images"]]
        numbered = enumerate(gt["annotations"], len(annotations) + 1)
        annotations += [each | {"id": number, "image_id": new_id[each["image_id"]]} for number, each in numbered]
        new_ids.append(new_id)
    return gt | {"images": images, "annotations": annotations}, new_ids


def write_detr(out: Path, num_images: int, rng: Generator) -> None:
    """A real detector's boxes. Each copy's scores are scaled a little, so that they do not tie with another's."""
    real, found = load(real_data() / "detr/instances.json"), load(real_data() / "detr/detr_800.json")
    gt, new_ids = repeated(real, max(num_images // len(real["images"]), 1))
    results = [
        each | {"image_id": new_id[each["image_id"]], "score": float(np.float32(each["score"] * (1 - copy / 1e4)))}
        for copy, new_id in enumerate(new_ids)
        for each in found
    ]
    dump(out / "detr_gt.json", gt)
    dump(out / "detr_dt.json", results)


def write_loader(out: Path, num_images: int, rng: Generator) -> None:
    """Ground truth with polygons, for a data loader to walk."""
    gt = detection.grow(load(real_data() / detection.TASKS["bbox"][0]), num_images, rng)
    dump(out / "loader_gt.json", repeated(gt, LOADER_COPIES)[0])


def part_of(work: Path, workload: str, parts: int) -> str:
    """Name the workload that has one of so many parts of another's images, and write it if it is missing."""
    name = f"{workload}-1in{parts}"
    if not (work / f"{name}_dt.json").exists():
        gt, results = load(work / f"{workload}_gt.json"), load(work / f"{workload}_dt.json")
        images = gt["images"][: max(len(gt["images"]) // parts, 1)]
        kept = {image["id"] for image in images}
        annotations = [each for each in gt["annotations"] if each["image_id"] in kept]
        dump(work / f"{name}_gt.json", gt | {"images": images, "annotations": annotations})
        dump(work / f"{name}_dt.json", [each for each in results if each["image_id"] in kept])
    return name
