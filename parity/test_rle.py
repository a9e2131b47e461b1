"""`hotcoco.rle` beside pycocotools and SciPy, which work on the pixels."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as reference
from scipy import ndimage

from hotcoco import rle
from tests.support.bitmaps import bitmaps

NEIGHBOURS = {4: ndimage.generate_binary_structure(2, 1), 8: ndimage.generate_binary_structure(2, 2)}


def with_text(encoded):
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def encoded(pixels):
    return with_text(reference.encode(np.asfortranarray(pixels, np.uint8)))


def drawn(polygons, size):
    return with_text(reference.merge(reference.frPyObjects(polygons, *size))) if polygons else encoded(np.zeros(size))


def test_encode():
    rng = np.random.default_rng(0)
    long_runs = np.repeat(np.arange(900) % 2, rng.choice([1, 16, 17, 512, 513, 16384, 16385], 900))
    for pixels in [*bitmaps(), long_runs[None], np.repeat([0, 1, 0, 1, 0, 1], [1, 1, 1, 2**19 + 1, 2**19, 1])[None]]:
        assert rle.encode(pixels) == encoded(pixels)


@pytest.mark.parametrize("connectivity", [4, 8])
def test_components(connectivity):
    for pixels in bitmaps():
        labels, count = ndimage.label(pixels.T, NEIGHBOURS[connectivity])
        parts = sorted((label == labels.T for label in range(1, count + 1)), key=lambda part: -part.sum())
        assert rle.components(encoded(pixels), connectivity=connectivity) == list(map(encoded, parts))


def cleaned(pixels, islands, holes, connectivity):
    labels, _ = ndimage.label(~pixels, NEIGHBOURS[12 - connectivity])
    is_filled = np.bincount(labels.ravel()) < holes
    is_filled[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = False
    pixels = pixels | is_filled[labels]
    labels, _ = ndimage.label(pixels, NEIGHBOURS[connectivity])
    return pixels & (np.bincount(labels.ravel()) >= islands)[labels]


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize(("islands", "holes"), [(0, 0), (2, 0), (0, 2), (4, 4), (25, 8.5), (0, np.inf), (10**30, 3)])
def test_remove_small(islands, holes, connectivity):
    every = list(bitmaps())
    found = rle.remove_small(list(map(encoded, every)), islands=islands, holes=holes, connectivity=connectivity)
    assert found == [encoded(cleaned(pixels, islands, holes, connectivity)) for pixels in every]


def test_from_polygons():
    rng = np.random.default_rng(0)
    for _ in range(200):
        polygons = (rng.random((rng.integers(1, 4), 2 * rng.integers(3, 8))) * 50 - 10).round(1).tolist()
        assert rle.from_polygons(polygons, (30, 35)) == drawn(polygons, (30, 35))


def test_polygons_give_back_the_mask():
    for pixels in bitmaps(count=300, longest=40):
        polygons = rle.to_polygons(encoded(pixels))
        assert len(polygons) == ndimage.label(pixels)[1]
        assert drawn(polygons, pixels.shape) == encoded(pixels)


def rles_in(value):
    if isinstance(value, dict) and "counts" in value:
        is_compressed = isinstance(value["counts"], str)
        yield value if is_compressed else with_text(reference.frPyObjects(value, *value["size"]))
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from rles_in(each)


def real_masks(folder):
    for path in sorted(folder.rglob("*.png")):
        yield encoded(np.array(Image.open(path).convert("L")) > 0)
    for path in sorted(folder.rglob("*.json")):
        content = json.loads(path.read_text(encoding="utf-8"))
        yield from rles_in(content)
        if "images" in content:
            sizes = {image["id"]: (image["height"], image["width"]) for image in content["images"]}
            outlined = [each for each in content["annotations"] if isinstance(each["segmentation"], list)]
            yield from (drawn(each["segmentation"], sizes[each["image_id"]]) for each in outlined)


@pytest.mark.parametrize(("folder", "least"), [("coco", 1500), ("video", 5000)])
def test_polygons_give_back_real_masks(real_data, folder, least):
    masks = list(real_masks(real_data / folder))
    assert len(masks) > least
    assert [at for at, each in enumerate(masks) if drawn(rle.to_polygons(each), each["size"]) != each] == []
