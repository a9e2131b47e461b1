"""YOLO's text files as Ultralytics saves them: for each image 100 labels, and 100 predictions with their scores."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

LINES = 100
CLASSES = 80


def write(out: Path, num_images: int, rng: Generator) -> None:
    for side, scores in (("labels", 0), ("predictions", 1)):
        (out / f"yolo_{side}").mkdir(exist_ok=True)
        for index in range(num_images):
            sizes = rng.uniform(0.01, 0.6, (LINES, 2))
            centres = rng.uniform(sizes / 2, 1 - sizes / 2)
            rows = np.hstack([rng.integers(0, CLASSES, (LINES, 1)), centres, sizes, rng.random((LINES, scores))])
            np.savetxt(out / f"yolo_{side}/{index:012d}.txt", rows, "%g")
    (out / "yolo.names").write_text("".join(f"class {number}\n" for number in range(CLASSES)))
