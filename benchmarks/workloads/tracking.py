"""Synthetic tracks in the formats of MOT17 and of MOTS, each about the size of its training set.

Pedestrians walk among distractors, and the tracker jitters, misses, switches ids and sees ghosts.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hotcoco import mask, rle

# Each sequence's frames, and roughly how many objects a frame holds.
SEQUENCES = [(600, 50), (1050, 90), (837, 10), (525, 20), (654, 27), (900, 12), (750, 27)]
MASK_SEQUENCES = [(600, 22), (837, 13), (525, 16), (900, 16)]
IMAGE_SIZE = (1080, 1920)
PEDESTRIAN = 1
OTHER_CLASSES = [2, 3, 6, 7, 8, 9, 12]


def walker(num_frames: int, rng: Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    """One object's frame numbers and boxes."""
    first = int(rng.integers(-150, num_frames))
    frames = np.arange(max(first, 0), min(first + int(rng.integers(160, 320)), num_frames))
    height = rng.uniform(60, 320)
    start = rng.random(2) * [1800, 700]
    corners = start + np.cumsum(rng.normal(rng.normal(0, 1, 2), 0.7, (len(frames), 2)), axis=0)
    return frames + 1, np.column_stack([corners, np.tile([0.38 * height, height], (len(frames), 1))]).round()


def tracked(identity: int, frames: NDArray[Any], boxes: NDArray[Any], rng: Generator) -> list[tuple[Any, ...]]:
    """The tracker's (frame, id, x, y, width, height) rows for one object."""
    labels = identity * 100 + np.cumsum(rng.random(len(frames)) < 0.005)
    guesses = boxes + rng.normal(0, rng.uniform(0.02, 0.12), boxes.shape) * boxes[:, [2, 3, 2, 3]]
    rows = zip(frames, labels, guesses, strict=True)
    return [(frame, label, *box) for frame, label, box in rows if rng.random() < 0.88]


def sequence(num_frames: int, crowding: int, rng: Generator) -> tuple[str, str]:
    """The text of a ground-truth file, and of a tracker's."""
    truths, tracks = [], []
    for identity in range(1, crowding * (num_frames + 150) // 240 + 1):
        frames, boxes = walker(num_frames, rng)
        kind = PEDESTRIAN if rng.random() < 0.6 else rng.choice(OTHER_CLASSES)
        is_ghost = rng.random() < 0.05
        if not is_ghost:
            truths += [
                f"{frame},{identity},{x:.0f},{y:.0f},{width:.0f},{height:.0f},{int(kind == PEDESTRIAN)},{kind},1\n"
                for frame, (x, y, width, height) in zip(frames, boxes, strict=True)
            ]
        if kind == PEDESTRIAN or rng.random() < 0.2:
            tracks += tracked(identity, frames, boxes, rng)
    lines = (
        f"{frame},{label},{x:.2f},{y:.2f},{width:.2f},{height:.2f},0.9,-1,-1,-1\n"
        for frame, label, x, y, width, height in sorted(tracks)
    )
    return "".join(truths), "".join(lines)


def as_masks(text: str) -> str:
    """Turn each box into an ellipse, less those before it in its frame. Distractors become a frame's ignored region."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    outline = (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    frames: dict[int, dict[int, Any]] = defaultdict(dict)
    for frame, track, x, y, width, height, _, kind in np.loadtxt(text.splitlines(), delimiter=",", usecols=range(8)):
        masks = frames[int(frame)]
        shape = rle.from_polygons([(outline * [width, height] + [x, y]).ravel()], IMAGE_SIZE)
        if masks:
            shape = rle.subtract(shape, mask.merge(list(masks.values())))
        masks.setdefault(0 if kind in OTHER_CLASSES else int(track), shape)
    return "".join(
        f"{frame} {track} {2 if track else 10} {IMAGE_SIZE[0]} {IMAGE_SIZE[1]} {shape['counts']}\n"
        for frame, masks in frames.items()
        for track, shape in masks.items()
    )


def write(out: Path, num_images: int, rng: Generator, *, masks: bool = False) -> None:
    """The sequences have their full length at 5000 images."""
    out /= "mots" if masks else "mot"
    (out / "tracker").mkdir(parents=True, exist_ok=True)
    for number, (length, crowding) in enumerate(MASK_SEQUENCES if masks else SEQUENCES, start=1):
        name, num_frames = f"walk-{number:02d}", max(length * num_images // 5000, 20)
        truths, tracks = sequence(num_frames, crowding, rng)
        if masks:
            truths, tracks = as_masks(truths), as_masks(tracks)
        (out / f"gt/{name}/gt").mkdir(parents=True, exist_ok=True)
        (out / f"gt/{name}/gt/gt.txt").write_text(truths)
        (out / f"gt/{name}/seqinfo.ini").write_text(f"[Sequence]\nname={name}\nseqLength={num_frames}\n")
        (out / f"tracker/{name}.txt").write_text(tracks)
