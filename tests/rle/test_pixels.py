"""Arrays, label maps and logits, to runs and back."""

import json
import tracemalloc

import numpy as np
import pytest

from hotcoco import mask, rle
from tests.support.bitmaps import bitmap, bitmaps, rle_of, window_of


def layouts(array):
    """The same values by rows, by columns, backwards, and with gaps."""
    yield np.ascontiguousarray(array)
    yield np.asfortranarray(array)
    yield np.ascontiguousarray(array.swapaxes(-1, -2)).swapaxes(-1, -2)
    yield np.flip(np.flip(array).copy())
    yield array.repeat(2, axis=-1)[..., ::2]


def test_encode_and_decode():
    for pixels in bitmaps():
        expected = rle_of(pixels)
        assert all(rle.encode(each) == expected for each in layouts(pixels))
        assert json.loads(json.dumps(rle.encode(pixels))) == expected
        decoded = rle.decode(expected)
        assert decoded.dtype == bool
        assert np.array_equal(decoded, pixels)


@pytest.mark.parametrize("dtype", [bool, "u1", "i1", ">i4", "i8", "f2", "f4", "f8"])
def test_stacks(dtype):
    rng = np.random.default_rng(0)
    stack = np.array([bitmap(rng, (130, 700)) for _ in range(5)])
    expected = list(map(rle_of, stack))
    for each in layouts(stack.astype(dtype)):
        assert rle.encode(each) == rle.encode(each[:, None]) == rle.encode(each, threshold=0.5) == expected
    assert rle.encode(list(stack)) == expected
    assert np.array_equal(rle.decode(expected), stack)


def test_true_may_be_spelled_in_other_ways():
    assert rle.encode(np.uint8([[0, 255]])) == rle_of([[0, 1]])
    assert rle.encode(np.uint8([[0, 255, 1]]).view(bool)) == rle_of([[0, 1, 1]])


def test_a_pixel_at_the_threshold_is_background():
    assert rle.encode([[0.5, 0.6, np.nan]], threshold=0.5) == rle_of([[0, 1, 0]])
    assert rle.encode(np.uint8([[0, 127, 128, 255]]), threshold=127) == rle_of([[0, 0, 1, 1]])


def test_generators_and_the_views_of_a_dict_are_sequences():
    labels = np.array([[0, 7], [9, 7]])
    masks = rle.from_label_map(labels, background=np.array(0))
    assert rle.to_label_map(masks.values(), masks.keys()).tolist() == labels.tolist()
    assert rle.encode(labels == label for label in masks) == list(masks.values())
    assert rle.nms([masks[7]] * 2, iter([0.1, 0.9]), 0.5, labels=masks.keys()).tolist() == [1, 0]


def test_nothing():
    assert rle.encode([]) == rle.encode(np.zeros((0, 3, 4))) == rle.from_logits(np.zeros((0, 2, 2)), (3, 4)) == []
    assert rle.from_logits([], (3, 4), boxes=[]) == []
    assert rle.decode([]).shape == (0, 0, 0)
    assert rle.decode([], window=(0, 0, 4, 3)).shape == (0, 3, 4)
    for size in [(0, 0), (0, 3), (3, 0)]:
        empty = rle.encode(np.zeros(size, bool))
        assert empty == rle_of(np.zeros(size)) == rle.from_logits([[1.0]], size) == rle.from_polygons([], size)
        assert rle.decode(empty).shape == rle.to_label_map([empty]).shape == size
        assert rle.from_label_map(np.zeros(size, int)) == {}


def test_decoding_a_window():
    rng = np.random.default_rng(0)
    for pixels in bitmaps():
        corner = rng.integers(-4, 12, 2)
        window = (*corner, *(corner + rng.integers(0, 20, 2)))
        assert np.array_equal(rle.decode(rle_of(pixels), window=window), window_of(pixels, window))
        assert np.array_equal(rle.decode([rle_of(pixels)], window=window), window_of(pixels, window)[None])


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2", "i4", "u4", "i8", "u8"])
def test_from_label_map(dtype):
    rng = np.random.default_rng(0)
    limits = np.iinfo(dtype)
    values = np.array([0, 1, 7, limits.max, limits.max - 1, limits.min, limits.max // 2 + 1], dtype)
    for size in [(1, 1), (1, 9), (9, 1), (12, 7), (70, 90)]:
        labels = values[sum(bitmap(rng, size) * weight for weight in (1, 2, 3))]
        for background in (0, None, limits.min, limits.max, -1, 256):
            expected = {each: rle_of(labels == each) for each in np.unique(labels).tolist() if each != background}
            for each in layouts(labels):
                assert list(rle.from_label_map(each, background=background).items()) == list(expected.items())


def test_label_maps_of_other_types():
    for pixels in bitmaps(count=10):
        expected = {1: rle_of(pixels)} if pixels.any() else {}
        assert rle.from_label_map(pixels) == rle.from_label_map(pixels.astype("f4")) == expected


@pytest.mark.parametrize(
    ("ids", "dtype"),
    [
        (None, "u1"),
        ([9, 0, 9], "u1"),
        ([1, 300, 2], "u2"),
        ([-1, 128, 2], "i2"),
        ([1, 70_000, 2.0], "u4"),
        ([1, 2**40, -2], "i8"),
        (np.int32([3, 2, 1]), "i4"),
    ],
)
def test_to_label_map(ids, dtype):
    rng = np.random.default_rng(0)
    for pixels in bitmaps(count=20):
        stack = [bitmap(rng, pixels.shape), pixels, bitmap(rng, pixels.shape)]
        expected = np.zeros(pixels.shape, np.int64)
        for each, label in zip(stack, [1, 2, 3] if ids is None else ids, strict=True):
            expected[each] = label
        labels = rle.to_label_map(list(map(rle_of, stack)), ids)
        assert labels.dtype == dtype
        assert np.array_equal(labels, expected)


def test_many_labels_come_back():
    labels = np.arange(300 * 300).reshape(300, 300)
    masks = rle.from_label_map(labels)
    assert np.array_equal(rle.to_label_map(list(masks.values())), labels)


def stretched(logits, size, box):
    """Bilinear values at the pixels' centres, and minus infinity outside the box."""
    ys, xs = np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5
    for centres, low, high in [(xs, box[0], box[2]), (ys, box[1], box[3])]:
        positions = (centres - low) / (high - low) * logits.shape[1] - 0.5
        logits = np.array([np.interp(positions, np.arange(len(row)), row) for row in logits]).T
    is_inside = np.outer((box[1] <= ys) & (ys < box[3]), (box[0] <= xs) & (xs < box[2]))
    return np.where(is_inside, logits, -np.inf)


def test_from_logits():
    rng = np.random.default_rng(0)
    for pixels in bitmaps():
        logits = np.where(pixels, 1, -1) * rng.random(pixels.shape)
        size, threshold = rng.integers(1, 60, 2), rng.choice([0, 0.3, -0.2])
        corner = rng.random(2) * 40 - 15
        for box in (None, (*corner, *(corner + rng.random(2) * 70))):
            values = stretched(logits, size, box or (0, 0, size[1], size[0]))
            (found,) = rle.from_logits(logits[None], size, boxes=box and [box], threshold=threshold)
            assert found == rle_of(values > threshold)


def test_logits_at_the_threshold_are_background():
    for pixels in bitmaps():
        assert rle.from_logits(pixels, pixels.shape) == rle_of(pixels)
        size = (pixels.shape[0] * 4, pixels.shape[1] * 2)
        assert rle.from_logits(pixels, size) == rle_of(stretched(pixels * 1.0, size, (0, 0, size[1], size[0])) > 0)


def test_boxes_that_hold_no_centre():
    boxes = [[1, 1, 1, 3], [0.6, 0, 1.4, 4], [-9, -9, -1, -1], [0, 4, 4, 9], [0, 0, 1e-300, 1e-300]]
    assert rle.from_logits(np.ones((5, 2, 2), "f4"), (4, 4), boxes=boxes) == [rle_of(np.zeros((4, 4)))] * 5


def test_one_box_serves_all_maps():
    logits = np.random.default_rng(0).normal(size=(3, 1, 8, 8))
    assert rle.from_logits(logits, (20, 30), boxes=(0, -5, 30, 25)) == rle.crop(
        rle.from_logits(logits, (30, 30)), (0, 5, 30, 25)
    )


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("size", [(1500, 1501), (7, 300_000), (300_000, 7)])
def test_large_masks_whose_blank_bands_are_skipped(size, order):
    before = size[1] if order == "C" else 1
    for last in (0, before - 1, before, before + 2**18 - 1, before + 2**18, before + 2**20 - 1, size[0] * size[1] - 1):
        flat = np.zeros(size[0] * size[1], bool)
        flat[max(last - 3, 0) : last + 1] = True
        pixels = flat.reshape(size, order=order)
        assert np.array_equal(rle.decode(rle.encode(pixels)), pixels)


def test_logits_that_need_a_copy_get_it_a_few_at_a_time():
    logits = np.broadcast_to(np.linspace(-1, 1, 256, dtype=np.float16), (300, 256, 256))
    tracemalloc.start()
    try:
        masks = rle.from_logits(logits, (3000, 4000), boxes=[[0, 0, 4000 - 2 * at, 3000] for at in range(300)])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20e6
    assert mask.area(masks).tolist() == [(2000 - at) * 3000 for at in range(300)]
