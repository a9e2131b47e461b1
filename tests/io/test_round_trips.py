"""Random datasets, written in every format and read back. A field is unchanged, or the warning counts it."""

import re

import numpy as np
import pytest

from hotcoco import evaluate, io, mask
from hotcoco._data.shapes import SHAPE_KINDS
from hotcoco.io._formats import format_named
from hotcoco.io._names import without_suffix
from tests.support.exports import TARGETS, blank_images, dataset, written

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")

FILES = ["0001.jpg", "day/a.png", "night/a.png", "b.v2.jpg", "é 1.jpg", "=1+1.jpg", "README_scan.jpg"]
NAMES = ["zebra", "traffic light", "no", "7up", "=1+1", "über", "Hen", 'a "b", c']
FLAGS = {"difficult": "difficult flags", "occluded": "'occluded' fields", "truncated": "'truncated' fields"}
FIELDS = FLAGS | {"attributes": "'attributes' fields", "note": "'note' fields"}


def random_shapes(random, kinds):
    x, y, width, height = random.integers([10, 10, 8, 8], [100, 40, 80, 50]).tolist()
    shapes = {"bbox": [x, y, width, height]}
    triangle = [[x, y, x + width, y, x + width / 2, y + height]]
    if "polygon" in kinds:
        shapes["segmentation"] = triangle
    if "rle" in kinds:
        rle = mask.frPyObjects(triangle, 100, 200)[0]
        shapes |= {"segmentation": rle | {"counts": rle["counts"].decode()}, "bbox": mask.toBbox(rle).tolist()}
    if "obb" in kinds:  # A square on its corner.
        side = min(width, height)
        corners = [x + side / 2, y, x + side, y + side / 2, x + side / 2, y + side, x, y + side / 2]
        shapes |= {"obb": corners, "bbox": [x, y, side, side]}
    if "keypoints" in kinds:
        shapes["keypoints"] = [x + 1, y + 1, 2, 0, 0, 0, x + 5, y + 3.5, 1]
    return shapes


def random_dataset(seed):
    random = np.random.default_rng(seed)
    files = random.choice(FILES, random.integers(1, 6), replace=False).tolist()
    names = random.choice(NAMES, random.integers(1, 5), replace=False).tolist()
    kinds = [[], ["polygon"], ["rle"], ["obb"], ["keypoints"], ["polygon", "keypoints"]][seed % 6]
    objects = []
    for image in sorted(random.integers(len(files), size=random.integers(1, 9)).tolist()):
        record = {"image_id": 10 + image, "category_id": 3 + 2 * int(random.integers(len(names)))}
        record |= random_shapes(random, kinds if seed % 4 or random.random() < 0.5 else [])
        values = dict.fromkeys(FLAGS, 1) | {"attributes": {"colour": "red", "age": 3, "wet": True}, "note": "blurred"}
        objects.append(record | {field: value for field, value in values.items() if random.random() < 0.25})
    coco = dataset(*objects, names=names, files=files)
    if random.random() < 0.5:
        coco["images"][0]["tags"] = ["night"]
        coco["categories"][0]["supercategory"] = "animal"
        coco["licenses"] = [{"id": 1, "name": "CC BY"}]
    return coco


def by_image(coco):
    """Give the objects of each image that has any, by the last part of its path that tells it from the others."""
    paths = {image["id"]: without_suffix(image["file_name"]) for image in coco["images"]}
    names = {category["id"]: category["name"] for category in coco["categories"]}
    objects = {path: [] for path in paths.values()}
    for each in coco["annotations"]:
        objects[paths[each["image_id"]]].append(each | {"name": names[each["category_id"]]})
    return objects


def is_same(field, before, after):
    if after is None:
        return False
    if field == "segmentation" and isinstance(before, dict):
        rles = [
            mask.merge(mask.frPyObjects(each, 100, 200)) if isinstance(each, list) else each for each in (before, after)
        ]
        return np.array_equal(*map(mask.decode, rles))
    if isinstance(before, list):
        return np.shape(before) == np.shape(after) and np.allclose(before, after, atol=1e-6)
    return before == after


def counted(said, what):
    found = re.search(rf"{re.escape(what)}[^;(]*\((\d+)\)", said)
    return int(found[1]) if found else 0


@pytest.mark.parametrize("format", TARGETS)
@pytest.mark.parametrize("seed", range(24))
def test_each_field_is_kept_or_counted(seed, format, tmp_path):
    source = random_dataset(seed)
    path, said = written(source, tmp_path, format)
    images = blank_images(path / "images/val" if format == "yolo" else tmp_path / "images", source)
    back = io.to_coco(io.read(path, format, **({} if format == "yolo" else {"images": images})))
    before, after = by_image(source), by_image(back)
    assert {path: len(own) for path, own in after.items()} == {path: len(own) for path, own in before.items()}
    pairs = [pair for path in before for pair in zip(before[path], after[path], strict=True)]

    def changed(field):
        return sum(field in old and not is_same(field, old[field], new.get(field)) for old, new in pairs)

    holds = format_named(format).holds
    for field, words in FIELDS.items():
        is_held = holds is None or holds.fields is None or field in holds.fields
        assert changed(field) == counted(said, words) == (0 if is_held else sum(field in old for old, _ in pairs)), (
            field
        )
    for kind in list(SHAPE_KINDS.values())[1:]:
        assert changed(kind.field) == counted(said, f"{kind.plural} are left out"), kind.name
        if format not in ("yolo", "voc") and (holds is None or holds.shapes is None or kind in holds.shapes):
            assert not changed(kind.field)
    assert not changed("bbox") or "boxes become" in said or "RLE masks become" in said
    assert not changed("name") or "class names are changed" in said
    for records, field in [("images", "tags"), ("categories", "supercategory")]:
        values = [sorted(str(each[field]) for each in coco[records] if field in each) for coco in (source, back)]
        assert (values[0] != values[1]) == (repr(field) in said)
    assert (back.get("licenses") != source.get("licenses")) == ("'licenses'" in said)


@pytest.mark.parametrize("format", TARGETS)
@pytest.mark.parametrize("seed", range(0, 48, 6))
def test_a_class_s_number_keeps_its_meaning(seed, format, tmp_path):
    """A YOLO dataset comes back from any format with its numbers, unless the warning says that it has only names."""
    source = random_dataset(seed)
    first, _ = written(source, tmp_path / "first", "yolo")
    blank_images(first / "images/val", source)
    path, said = written(first, tmp_path / "other", format)
    images = {} if format == "yolo" else {"images": first / "images/val"}
    second, _ = written(io.read(path, **images), tmp_path / "second", "yolo")

    def numbers(folder):
        return {each.relative_to(folder): re.findall(r"(?m)^\d+", each.read_text()) for each in folder.rglob("*.txt")}

    is_renamed = "class names are changed" in said
    assert (numbers(first) != numbers(second)) == ("classes lose their numbers" in said) or is_renamed
    if format_named(format).holds is None or format_named(format).holds.numbers_classes:
        assert numbers(first) == numbers(second)


@pytest.mark.parametrize("format", TARGETS)
@pytest.mark.parametrize("seed", range(6))
def test_predictions_keep_their_score(seed, format, tmp_path):
    truth = random_dataset(seed)
    random = np.random.default_rng(seed)
    results = [
        {key: each[key] for key in ("image_id", "category_id")}
        | {"bbox": (each["bbox"] + random.normal(0, 1, 4)).tolist(), "score": random.random()}
        for each in truth["annotations"]
    ]
    path, said = written(io.read(results, gt=truth), tmp_path, format)
    if "names are changed" not in said:
        assert evaluate(truth, path).stats == pytest.approx(evaluate(truth, results).stats)
