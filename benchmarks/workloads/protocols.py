"""The inputs of the other protocols' races. Three are grown from the `bbox` workload, and DOTA's is drawn."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.workloads import detection
from benchmarks.workloads.files import Record, dump, load

AERIAL_CLASSES, OBJECTS_PER_SCENE = 15, 200


def write(out: Path, num_images: int, rng: Generator) -> None:
    if not (out / "bbox_dt.json").exists():
        detection.write("bbox", out, num_images, rng)
    gt, found = load(out / "bbox_gt.json"), load(out / "bbox_dt.json")
    gt["annotations"] = [{key: each[key] for key in each if key != "segmentation"} for each in gt["annotations"]]
    _write_arrays(out, gt, found, rng)
    _write_open_images(out, gt)
    _write_dota(out / "dota", max(num_images // 25, 1), rng)
    angle_of = {image["id"]: round(rng.uniform(-1.5, 1.5), 3) for image in gt["images"]}
    for each in (*gt["annotations"], *found):
        x, y, width, height = each["bbox"]
        each["obb"] = [round(x + width / 2, 2), round(y + height / 2, 2), width, height, angle_of[each["image_id"]]]
    dump(out / "obb_gt.json", gt | {"annotations": [each | {"iscrowd": 0} for each in gt["annotations"]]})
    dump(out / "obb_dt.json", found)


def _write_arrays(out: Path, gt: Record, found: list[Record], rng: Generator) -> None:
    """Save rows of image, class, corners and score, by image and then best first. No two scores tie."""
    position = {image["id"]: at for at, image in enumerate(gt["images"])}
    sides = {}
    for name, side in {"gt": [each for each in gt["annotations"] if not each["iscrowd"]], "dt": found}.items():
        rows = np.array([[position[e["image_id"]], e["category_id"], *e["bbox"], e.get("score", 0)] for e in side])
        rows[:, 4:6] += rows[:, 2:4]
        rows[np.lexsort((rng.random(len(rows)), rows[:, 6])), 6] = np.arange(1, len(rows) + 1) / len(rows)
        sides[name] = rows[np.lexsort((-rows[:, 6], rows[:, 0]))].astype(np.float32)
    np.savez(out / "ultralytics.npz", gt=sides["gt"], dt=sides["dt"])


def _write_open_images(out: Path, gt: Record) -> None:
    """Make each supercategory a parent, and each crowd a group. Every class is verified, so all detections count."""
    families = sorted({category["supercategory"] for category in gt["categories"]})
    parents = [{"id": 1000 + at, "name": f"any {name}"} for at, name in enumerate(families)]
    children = [[{"LabelName": e["name"]} for e in gt["categories"] if e["supercategory"] == name] for name in families]
    tree = [{"LabelName": parent["name"], "Subcategory": own} for parent, own in zip(parents, children, strict=True)]
    dump(out / "open-images_hierarchy.json", {"LabelName": "anything", "Subcategory": tree})
    images = [image | {"neg_category_ids": [parent["id"] for parent in parents]} for image in gt["images"]]
    objects = [each | {"is_group_of": bool(each["iscrowd"]), "iscrowd": 0} for each in gt["annotations"]]
    dump(
        out / "open-images_gt.json",
        {"images": images, "annotations": objects, "categories": gt["categories"] + parents},
    )


def _write_dota(folder: Path, num_scenes: int, rng: Generator) -> None:
    """Draw small objects of three classes in each scene, with two detections near each object."""
    (folder / "labels").mkdir(parents=True, exist_ok=True)
    (folder / "results").mkdir(exist_ok=True)
    results: list[list[str]] = [[] for _ in range(AERIAL_CLASSES)]
    for scene in range(num_scenes):
        boxes = rng.uniform([0, 0, 20, 10, 0], [1500, 1500, 90, 40, np.pi], (OBJECTS_PER_SCENE, 5))
        labels = rng.choice(rng.choice(AERIAL_CLASSES, 3), len(boxes)).tolist()
        objects = zip(_corners(boxes), labels, rng.random(len(boxes)) < 0.05, strict=True)
        (folder / f"labels/P{scene}.txt").write_text("".join(f"{quad} c{c} {int(hard)}\n" for quad, c, hard in objects))
        guesses = rng.normal(np.tile(boxes, (2, 1)), [4, 4, 4, 3, 0.1])
        for quad, label in zip(_corners(guesses), labels * 2, strict=True):
            results[label].append(f"P{scene} {rng.random():.12f} {quad}\n")
    for label, lines in enumerate(results):
        if lines:
            (folder / f"results/Task1_c{label}.txt").write_text("".join(lines))
    (folder / "images.txt").write_text("".join(f"P{scene}\n" for scene in range(num_scenes)))


def _corners(boxes: np.ndarray) -> list[str]:
    x, y, width, height, angle = boxes.T[..., None]
    points = x + 1j * y + np.exp(1j * angle) * (width * [-1, 1, 1, -1] + 1j * height * [-1, -1, 1, 1]) / 2
    return [" ".join(f"{point.real:.1f} {point.imag:.1f}" for point in quad) for quad in points.tolist()]
