"""Boxes, masks and poses.

Ground truth is real geometry, rescaled and mirrored for each image. Detections are synthetic and shaped like a
detector's: near hits, duplicates, wrong classes and background, with float32 values written at full length, as
`tensor.tolist()` gives them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as rle

from benchmarks.workloads.files import Record, dump, load, real_data


class Proposal(NamedTuple):
    image: Record
    source: Record  # The annotation that lends its shape.
    box: list[float]
    category_id: int
    score: float

    def result(self) -> Record:
        return {"image_id": self.image["id"], "category_id": self.category_id, "bbox": self.box, "score": self.score}


def as_float32(values: ArrayLike) -> Any:
    return np.asarray(values, dtype=np.float32).tolist()


def by_image(annotations: Iterable[Record]) -> defaultdict[int, list[Record]]:
    groups = defaultdict(list)
    for annotation in annotations:
        groups[annotation["image_id"]].append(annotation)
    return groups


def grow(real: Record, num_images: int, rng: Generator) -> Record:
    """Repeat a dataset's images, each copy with its own scale and mirroring."""
    originals = by_image(real["annotations"])
    image_ids = rng.choice(max(600_000, 8 * num_images), num_images, replace=False) + 1
    images, annotations = [], []
    for index, image_id in enumerate(image_ids.tolist()):
        image = real["images"][index % len(real["images"])]
        own = originals[image["id"]]
        has_crowd = any(annotation.get("iscrowd") for annotation in own)  # Its RLE is tied to the image's size.
        scale = 1.0 if has_crowd else rng.uniform(0.8, 1.2)
        mirror = not has_crowd and rng.random() < 0.5
        width, height = round(image["width"] * scale), round(image["height"] * scale)
        images.append(image | {"id": image_id, "width": width, "height": height, "file_name": f"{image_id:012d}.jpg"})
        annotations += [moved(annotation, scale, mirror, width) | {"image_id": image_id} for annotation in own]
    order = rng.permutation(len(annotations))
    shuffled = [annotations[index] | {"id": new_id} for new_id, index in enumerate(order, start=1)]
    return real | {"images": images, "annotations": shuffled}


def moved(annotation: Record, scale: float, mirror: bool, image_width: int) -> Record:
    if annotation.get("iscrowd"):
        return annotation
    polygons = []
    for polygon in annotation["segmentation"]:
        points = np.reshape(polygon, (-1, 2)) * scale
        if mirror:
            points[:, 0] = image_width - points[:, 0]
        polygons.append(points.round(2).ravel().tolist())
    x, y, width, height = np.multiply(annotation["bbox"], scale)
    box = np.round([image_width - x - width if mirror else x, y, width, height], 2).tolist()
    result = annotation | {"segmentation": polygons, "bbox": box, "area": annotation["area"] * scale**2}
    if "keypoints" in annotation:
        keypoints = np.reshape(annotation["keypoints"], (-1, 3)).astype(float)
        keypoints[:, :2] *= scale
        if mirror:
            keypoints[:, 0] = np.where(keypoints[:, 2] > 0, image_width - keypoints[:, 0], 0)
        result["keypoints"] = keypoints.round().astype(int).ravel().tolist()
    return result


def near(image: Record, source: Record, stranger: Record, is_hit: bool, rng: Generator) -> Proposal:
    """A close hit on `source`, or a loose duplicate. Some take the stranger's class."""
    x, y, width, height = source["bbox"]
    dx, dy, dw, dh = rng.normal(0, rng.uniform(0.01, 0.12) if is_hit else rng.uniform(0.1, 0.45), 4)
    box = [x + dx * width, y + dy * height, width * np.exp(dw), height * np.exp(dh)]
    category_id = (source if rng.random() < (0.92 if is_hit else 0.65) else stranger)["category_id"]
    score = rng.beta(4, 2) if is_hit else rng.beta(1, 9)
    return Proposal(image, source, as_float32(box), category_id, as_float32(score))


def background(image: Record, stranger: Record, rng: Generator) -> Proposal:
    score = rng.beta(1, 20)
    size = np.array([image["width"], image["height"]], dtype=float)
    extent = np.minimum(stranger["bbox"][2:], size)
    box = [*(rng.random(2) * (size - extent)), *extent]
    return Proposal(image, stranger, as_float32(box), stranger["category_id"], as_float32(score))


def proposals(gt: Record, per_image: int, rng: Generator) -> Iterator[Proposal]:
    """Each image's proposals, best first."""
    objects = [annotation for annotation in gt["annotations"] if not annotation.get("iscrowd")]
    objects_in = by_image(objects)
    for image in gt["images"]:
        own, found = objects_in[image["id"]], []
        for index in range(per_image):
            stranger = objects[rng.integers(len(objects))]
            if index < len(own) and rng.random() < 0.85:
                found.append(near(image, own[index], stranger, True, rng))
            elif own and rng.random() < 0.6:
                found.append(near(image, own[rng.integers(len(own))], stranger, False, rng))
            else:
                found.append(background(image, stranger, rng))
        yield from sorted(found, key=lambda proposal: -proposal.score)


def fitted(points: NDArray[Any], proposal: Proposal) -> NDArray[Any]:
    """Map points from the source's box onto the proposal's."""
    source, target = np.array(proposal.source["bbox"]), np.array(proposal.box)
    mapped: NDArray[Any] = (points - source[:2]) / np.maximum(source[2:], 1e-3) * target[2:] + target[:2]
    return mapped


def box_results(gt: Record, rng: Generator, per_image: int = 100) -> Iterator[Record]:
    return map(Proposal.result, proposals(gt, per_image, rng))


def mask_results(gt: Record, rng: Generator) -> Iterator[Record]:
    for proposal in proposals(gt, 100, rng):
        parts = [
            fitted(np.reshape(part, (-1, 2)), proposal).ravel().tolist() for part in proposal.source["segmentation"]
        ]
        mask = rle.merge(rle.frPyObjects(parts, proposal.image["height"], proposal.image["width"]))
        yield proposal.result() | {"segmentation": mask | {"counts": mask["counts"].decode()}}


def pose_results(gt: Record, rng: Generator) -> Iterator[Record]:
    for proposal in proposals(gt, 20, rng):
        truth, box = np.reshape(proposal.source["keypoints"], (-1, 3)).astype(float), proposal.source["bbox"]
        guesses = box[:2] + rng.random((len(truth), 2)) * box[2:]
        points = fitted(np.where(truth[:, 2:] > 0, truth[:, :2], guesses), proposal)
        keypoints = np.column_stack([points, rng.random(len(truth))])
        yield proposal.result() | {"keypoints": as_float32(keypoints.ravel())}


TASKS: dict[str, tuple[str, Callable[[Record, Generator], Iterator[Record]]]] = {
    "bbox": ("coco/instances_val2014_100.json", box_results),
    "segm": ("coco/instances_val2014_100.json", mask_results),
    "keypoints": ("keypoints/person_keypoints_train2017_80.json", pose_results),
    "lvis": ("lvis/lvis_val_100.json", partial(box_results, per_image=300)),
}


def write(task: str, out: Path, num_images: int, rng: Generator) -> None:
    source, results = TASKS[task]
    gt = grow(load(real_data() / source), num_images, rng)
    dump(out / f"{task}_gt.json", gt)
    dump(out / f"{task}_dt.json", list(results(gt, rng)))
