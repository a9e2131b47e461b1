"""Real label maps, shifted for the ground truth. Predictions shift them again, and drop and relabel segments."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from benchmarks.workloads.files import Record, dump, load, real_data


def predict(
    gt: NDArray[np.uint8], segments: list[Record], category_ids: list[int], rng: Generator
) -> tuple[NDArray[np.uint8], list[Record]]:
    colours = np.roll(gt, rng.integers(-5, 6, 2), (0, 1))
    kept = [segment for segment in segments if rng.random() < 0.9]
    colours[~np.isin(colours @ np.array([1, 256, 65536]), [segment["id"] for segment in kept])] = 0
    labels = [segment["category_id"] if rng.random() < 0.9 else int(rng.choice(category_ids)) for segment in kept]
    return colours, [{"id": segment["id"], "category_id": label} for segment, label in zip(kept, labels, strict=True)]


def write(out: Path, num_images: int, rng: Generator) -> None:
    """Write a fifth of `num_images`."""
    real = load(real_data() / "panoptic/panoptic_examples.json")
    category_ids = [category["id"] for category in real["categories"]]
    pngs = [real_data() / "panoptic/panoptic_examples" / annotation["file_name"] for annotation in real["annotations"]]
    maps = [np.asarray(Image.open(png).convert("RGB")) for png in pngs]
    images = []
    annotations: dict[str, list[Record]] = {"gt": [], "pred": []}
    for side in annotations:
        (out / f"panoptic_{side}").mkdir(exist_ok=True)
    for index in range(max(num_images // 5, 1)):
        source, image_id, file_name = index % len(maps), index + 1, f"{index + 1:012d}.png"
        gt = np.roll(maps[source], rng.integers(0, 400, 2), (0, 1)), real["annotations"][source]["segments_info"]
        for side, (colours, segments) in {"gt": gt, "pred": predict(*gt, category_ids, rng)}.items():
            Image.fromarray(colours).save(out / f"panoptic_{side}" / file_name)
            annotations[side].append({"image_id": image_id, "file_name": file_name, "segments_info": segments})
        images.append(real["images"][source] | {"id": image_id})
    for side in annotations:
        dump(out / f"panoptic_{side}.json", real | {"images": images, "annotations": annotations[side]})
