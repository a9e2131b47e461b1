"""Masks as arrays of pixels, and the RLEs that they must have."""

import numpy as np

from hotcoco import mask


def bitmaps(seed=0, count=120, longest=24):
    """Empty, full and one-pixel masks of edge sizes, and then noise, blocks and whole columns of any density."""
    for size in [(1, 1), (1, 7), (7, 1), (5, 6)]:
        yield np.zeros(size, bool)
        yield np.ones(size, bool)
        for position in (0, size[0] * size[1] // 2, size[0] * size[1] - 1):
            one_pixel = np.arange(size[0] * size[1]).reshape(size) == position
            yield one_pixel
            yield ~one_pixel
    yield np.indices((9, 8)).sum(axis=0) % 2 == 0
    rng = np.random.default_rng(seed)
    for _ in range(count):
        yield bitmap(rng, rng.integers(1, longest, 2))


def bitmap(rng, size):
    grain = rng.choice([1, 1, 2, 5])
    noise = rng.random(size) < rng.choice([0.05, 0.3, 0.5, 0.7, 0.9])
    pixels = noise.repeat(grain, axis=0).repeat(grain, axis=1)[: size[0], : size[1]]
    if rng.random() < 0.4:  # Runs that pass through several columns.
        left = rng.integers(size[1])
        pixels[:, left : left + rng.integers(1, 6)] = rng.random() < 0.7
    return pixels


def rle_of(pixels):
    encoded = mask.encode(np.asfortranarray(pixels, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def window_of(pixels, window):
    """Crop, with background beyond the image."""
    left, top, right, bottom = window
    margin = max(map(abs, window))
    return np.pad(pixels, margin)[top + margin : bottom + margin, left + margin : right + margin]
