"""Sequences of label maps, and folders of them."""

import numpy as np
from PIL import Image

PALETTE = [level for index in range(256) for level in (index * 97 % 256, index, index * 31 % 256)]


def palette_image(labels):
    image = Image.fromarray(np.asarray(labels, np.uint8))
    image.putpalette(PALETTE)
    return image


def save_sequences(root, sequences, to_image=palette_image, name="{:05d}.png"):
    for sequence, frames in sequences.items():
        (root / sequence).mkdir(parents=True, exist_ok=True)
        for number, labels in enumerate(frames):
            to_image(labels).save(root / sequence / name.format(number))
    return root


def random_sequence(rng, height, width, num_frames, num_objects):
    """Both sides of ellipses that drift, overlap, cross the border and vanish, with some specks."""
    rows, columns = np.ogrid[:height, :width]
    size = np.array([height, width])
    sides = np.zeros((2, num_frames, height, width), np.uint8)
    for label in range(1, num_objects + 1):
        centre, radii = rng.random(2) * size, 0.5 + rng.random(2) * size / 2
        for frame in range(num_frames):
            centre = centre + rng.normal(0, 0.03, 2) * size
            for side in sides:
                y, x = centre + rng.normal(0, 0.012, 2) * size
                if rng.random() > 0.15:
                    side[frame][((rows - y) / radii[0]) ** 2 + ((columns - x) / radii[1]) ** 2 <= 1] = label
    specks = rng.random(sides.shape) < rng.choice([0, 0, 0.001, 0.3])
    sides[specks] = rng.integers(0, num_objects + 1, specks.sum())
    return sides
