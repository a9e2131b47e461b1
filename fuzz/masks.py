"""`hotcoco.rle` beside NumPy on the pixels. Eight bytes give the size and the arguments, and each of the rest a run."""

import struct

import numpy as np

from hotcoco import InputError, mask, rle

SEEDS = [
    struct.pack("<BBbbBBBB", height, width, 1, -1, 5, 9, 2, 3) + bytes(runs)
    for height, width, runs in [
        (0, 0, []),
        (1, 1, [0, 1]),
        (3, 3, [0, 4, 1, 4]),
        (4, 4, [1, 0, 2, 9, 0, 0, 4]),
        (5, 7, [0, 6, 1, 1, 1, 6, 1, 1, 1, 1, 1, 15]),
        (31, 31, [200, 255, 3, 100]),
    ]
]
WORDS = [b"\0", b"\1\1", b"\0\0\0", b"\x1f", b"\xff"]


def check(data: bytes) -> bool:
    """Whether the runs fit in the mask. What they leave is background."""
    height, width, x, y, new_height, new_width, islands, holes = struct.unpack("<BBbbBBBB", data[:8].ljust(8, b"\0"))
    size, new_size, runs = (height % 32, width % 32), (new_height % 48, new_width % 48), list(data[8:])
    rest = size[0] * size[1] - sum(runs)
    given = {"size": list(size), "counts": runs + [0] * (len(runs) % 2) + [max(rest, 0)]}
    try:
        pixels = rle.decode(given)
    except InputError:
        assert rest < 0
        return False
    assert np.array_equal(pixels, mask.decode(given))
    _check_pixels(given, pixels)
    _check_transforms(given, pixels, x % 41 - 20, y % 41 - 20, new_size)
    _check_parts(given, pixels, islands, holes)
    _check_logits(data, new_size, x, y)
    return True


def _same(found, pixels):
    expected = mask.encode(np.asfortranarray(pixels, np.uint8))
    assert found == {"size": expected["size"], "counts": expected["counts"].decode()}


def _check_pixels(given, pixels):
    _same(rle.encode(np.ascontiguousarray(pixels)), pixels)
    labels = rle.to_label_map([given, rle.flip(given, 1)], [-1, 300])
    assert np.array_equal(labels, np.where(pixels[:, ::-1], 300, pixels * -1))
    for order in "CF":
        found = rle.from_label_map(np.asarray(labels, order=order), background=None)
        assert list(found) == np.unique(labels).tolist()
        for label, each in found.items():
            _same(each, labels == label)


def _check_transforms(given, pixels, x, y, size):
    window = np.pad(pixels, 70)[70 + y : 70 + y + size[0], 70 + x : 70 + x + size[1]]
    _same(rle.crop(given, (x, y, x + size[1], y + size[0])), window)
    _same(rle.paste(given, size, (-x, -y)), window)
    flipped = rle.flip(given, 0)
    _same(flipped, pixels[::-1])
    _same(rle.subtract(given, flipped), pixels & ~pixels[::-1])
    shared = (pixels & pixels[::-1]).sum()
    assert rle.intersections([given], [flipped]) == shared
    assert rle.nms([given, flipped], [1, 2], 0).tolist() == ([1] if shared else [1, 0])
    if pixels.size:
        rows = (2 * np.arange(size[0]) + 1) * pixels.shape[0] // (2 * size[0])
        columns = (2 * np.arange(size[1]) + 1) * pixels.shape[1] // (2 * size[1])
        _same(rle.resize(given, size), pixels[rows][:, columns])


def _labelled(pixels, connectivity):
    """Give each part the highest number among its pixels, by spreading it until nothing changes."""
    labels = np.pad(np.arange(1, pixels.size + 1).reshape(pixels.shape) * pixels, 1)
    steps = [(y, x) for y in range(3) for x in range(3) if connectivity == 8 or 1 in (y, x)]
    while True:
        spread = np.max([labels[y : y + pixels.shape[0], x : x + pixels.shape[1]] for y, x in steps], axis=0) * pixels
        if np.array_equal(spread, labels[1:-1, 1:-1]):
            return spread
        labels[1:-1, 1:-1] = spread


def _check_parts(given, pixels, islands, holes):
    connectivity = 4 if islands % 2 else 8
    labels = _labelled(pixels, connectivity)
    parts = rle.components(given, connectivity=connectivity)
    assert len(parts) == len(np.unique(labels[pixels]))
    for part in parts[:4]:
        _same(part, labels == labels[rle.decode(part)][0])

    gaps = _labelled(np.pad(~pixels, 1, constant_values=True), 12 - connectivity)
    filled = pixels | ((np.bincount(gaps.ravel())[gaps] < holes) & (gaps != gaps[0, 0]))[1:-1, 1:-1]
    labels = _labelled(filled, connectivity)
    expected = filled & (np.bincount(labels.ravel())[labels] >= islands)
    _same(rle.remove_small(given, islands=islands, holes=holes, connectivity=connectivity), expected)

    polygons = rle.to_polygons(given)
    _same(rle.from_polygons(polygons, pixels.shape), pixels)
    for exact, simpler in zip(polygons, rle.to_polygons(given, tolerance=holes / 16), strict=True):
        assert 8 <= len(simpler) <= len(exact)


def _check_logits(data, size, x, y):
    """Any bits as logits and as a box: the mask is sound and inside its box, or else they are refused."""
    for dtype in ("<f4", "<f8"):
        values = np.frombuffer(data.ljust(80, b"\0"), dtype, 10)
        for box in (values[6:], [x / 8, y / 8, x / 8 + size[1], y / 8 + size[0] / 2]):
            try:
                found = rle.from_logits(values[:6].reshape(3, 2), size, boxes=box)
            except InputError:
                assert not (np.isfinite(values).all() and (np.abs(box) <= 2**32).all()) or any(box[2:] < box[:2])
                continue
            pixels = rle.decode(found)
            _same(found, pixels)
            centres = np.argwhere(pixels)[:, ::-1] + 0.5
            assert ((box[:2] <= centres) & (centres <= box[2:])).all()
