"""Moving masks and comparing them, beside NumPy on the pixels."""

import types

import numpy as np
import pytest

from hotcoco import mask, rle
from tests.support.bitmaps import bitmap, bitmaps, rle_of, window_of


def test_crop_and_paste():
    rng = np.random.default_rng(0)
    for pixels in bitmaps():
        for _ in range(6):
            left, top = rng.integers(-6, 14, 2) * rng.integers(0, 2, 2)
            height, width = rng.choice([pixels.shape, rng.integers(0, 30, 2)])
            window = (left, top, left + width, top + height)
            expected = rle_of(window_of(pixels, window))
            assert rle.crop(rle_of(pixels), window) == expected
            assert rle.paste(rle_of(pixels), (height, width), (-left, -top)) == expected


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
def test_flip(axis):
    every = [*bitmaps(), np.zeros((0, 3)), np.zeros((3, 0))]
    assert rle.flip(list(map(rle_of, every)), axis) == [rle_of(np.flip(pixels, axis)) for pixels in every]


def test_resize():
    rng = np.random.default_rng(0)
    for pixels in bitmaps():
        for size in [pixels.shape, (1, 1), (0, 3), *rng.integers(1, 50, (4, 2))]:
            rows = (2 * np.arange(size[0]) + 1) * pixels.shape[0] // (2 * size[0])
            columns = (2 * np.arange(size[1]) + 1) * pixels.shape[1] // (2 * size[1])
            assert rle.resize(rle_of(pixels), size) == rle_of(pixels[rows][:, columns])


def test_subtract_and_intersections():
    rng = np.random.default_rng(0)
    for pixels in bitmaps():
        stack = np.array([pixels, ~pixels, pixels | True, pixels & False, *(bitmap(rng, pixels.shape) for _ in "ab")])
        rles = list(map(rle_of, stack))
        for other in stack:
            assert rle.subtract(rles, rle_of(other)) == list(map(rle_of, stack & ~other))
        assert np.array_equal(rle.intersections(rles[:5], rles), (stack[:5, None] & stack).sum(axis=(2, 3)))
        assert rle.intersections([], rles).shape == rle.intersections(rles, []).shape[::-1] == (0, 6)


def suppressed(stack, scores, threshold, labels, measure):
    def overlap(a, b):
        whole = (a | b).sum() if measure == "iou" else min(a.sum(), b.sum())
        return (a & b).sum() / whole if whole else 0

    kept = []
    for each in sorted(range(len(stack)), key=lambda at: -scores[at]):
        if not any(labels[at] == labels[each] and overlap(stack[at], stack[each]) > threshold for at in kept):
            kept.append(each)
    return kept


@pytest.mark.parametrize("measure", ["iou", "smaller"])
def test_nms(measure):
    rng = np.random.default_rng(0)
    for pixels in bitmaps(count=40, longest=8):
        stack = [pixels, pixels, *(bitmap(rng, pixels.shape) for _ in range(10))]
        rles, scores = list(map(rle_of, stack)), rng.integers(0, 4, 12).tolist()
        for threshold in (0, 0.25, 0.5, 1):
            for labels in (None, rng.choice(["hen", "cat"], 12).tolist(), rng.integers(-1, 2, 12)):
                expected = suppressed(stack, scores, threshold, [0] * 12 if labels is None else labels, measure)
                assert rle.nms(rles, np.uint8(scores), threshold, labels=labels, measure=measure).tolist() == expected
    assert rle.nms([], [], 0.5, labels=[]).tolist() == []


@pytest.mark.parametrize(
    "given",
    [
        {"size": [2, 3], "counts": b"132"},
        {"size": (2, 3), "counts": (1, 3, 2)},
        {"size": np.array([2, 3]), "counts": np.uint32([1, 3, 2])},
        {"size": [2.0, np.int64(3)], "counts": [1.0, 3.0, 2.0]},
        {"size": [2, 3], "counts": [0, 0, 1, 1, 0, 2, 1, 0, 1, 0, 0]},
        types.MappingProxyType({"size": [2, 3], "counts": "132"}),
    ],
)
def test_every_form_goes_in_and_one_comes_out(given):
    expected = {"size": [2, 3], "counts": "132"}
    assert rle.remove_small(given) == rle.crop(given, (0, 0, 3, 2)) == rle.components(given)[0] == expected
    assert rle.remove_small((given,)) == rle.remove_small(iter([given])) == [expected]


def test_runs_of_every_length_are_spelled_as_they_are_read():
    rng = np.random.default_rng(0)
    edges = [2**power + step for power in (4, 9, 14, 19, 24) for step in (0, 1, 2)]
    for last in (1, 2**31):
        counts = [*rng.choice([1, 1, *edges], 600).tolist(), last]
        given = {"size": [1, sum(counts)], "counts": counts}
        assert rle.to_polygons(rle.remove_small(given))[-1][2] == sum(counts[:-1])
        assert mask.area(rle.remove_small(given)) == sum(counts[1::2])


@pytest.mark.parametrize("size", [(65_535, 65_537), (1, 2**32 - 1), (2**32 - 1, 1)])
def test_the_largest_masks_cost_what_their_runs_do(size):
    height, width = size
    full = rle.resize(rle_of([[1]]), size)
    corner = rle.paste(rle_of([[1]]), size, (width - 1, height - 1))
    rest = rle.subtract(full, corner)
    assert rle.intersections([full, rest], [full, corner]).tolist() == [[2**32 - 1, 1], [2**32 - 2, 0]]
    assert rle.to_polygons(full) == [[0, 0, width, 0, width, height, 0, height]]
    assert rle.components(rest) == [rest] == rle.remove_small([rest], islands=9, holes=9)
    assert rle.crop(rle.flip(rle.flip(rest, 0), 1), (0, 0, 1, 1)) == rle_of([[0]])
    assert rle.resize(rest, size) == rest
    assert rle.decode(corner, window=(width - 1, height - 1, width + 1, height)).tolist() == [[True, False]]
    assert rle.nms([full, rest], [1, 2], 0.99).tolist() == [1]
