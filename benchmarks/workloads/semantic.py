"""The real panoptic label maps as maps of classes. Predictions shift them, and relabel some segments."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from benchmarks.workloads.files import dump, load, real_data

IGNORE_INDEX = 255
IN_MEMORY = 50  # So many pairs are also saved as arrays.


def write(out: Path, num_images: int, rng: Generator) -> None:
    """Write a fifth of `num_images`, as greyscale PNGs."""
    real = load(real_data() / "panoptic/panoptic_examples.json")
    index_of = {category["id"]: index for index, category in enumerate(real["categories"])}
    scenes = []
    for annotation in real["annotations"]:
        png = Image.open(real_data() / "panoptic/panoptic_examples" / annotation["file_name"])
        ids, segments = np.unique(np.asarray(png.convert("RGB")) @ np.array([1, 256, 65536]), return_inverse=True)
        class_of = {segment["id"]: index_of[segment["category_id"]] for segment in annotation["segments_info"]}
        scenes.append((segments.reshape(png.size[::-1]), np.array([class_of.get(key, IGNORE_INDEX) for key in ids])))
    arrays = {}
    for index in range(max(num_images // 5, 1)):
        segments, classes = scenes[index % len(scenes)]
        segments = np.roll(segments, rng.integers(0, 400, 2), (0, 1))
        is_wrong = (classes == IGNORE_INDEX) | (rng.random(len(classes)) < 0.1)
        guesses = np.where(is_wrong, rng.integers(0, len(index_of), len(classes)), classes)
        maps = {"gt": classes[segments], "pred": np.roll(guesses[segments], rng.integers(-5, 6, 2), (0, 1))}
        for side, labels in maps.items():
            (out / f"semantic_{side}").mkdir(exist_ok=True)
            Image.fromarray(labels.astype(np.uint8)).save(out / f"semantic_{side}/{index:06d}.png")
            if index < IN_MEMORY:
                arrays[f"{side}{index}"] = labels.astype(np.uint8)
    np.savez_compressed(out / "semantic_arrays.npz", **arrays)
    dump(out / "semantic_classes.json", [category["name"] for category in real["categories"]])
