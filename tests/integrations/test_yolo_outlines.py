"""Masks that are converted for YOLO, as Ultralytics rasterises them for training."""

import json

import numpy as np
import pytest

import hotcoco.io
from hotcoco import mask, rle
from tests.support.bitmaps import bitmaps, rle_of

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


@pytest.fixture
def as_trained(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    from ultralytics.data.utils import polygon2mask
    from ultralytics.utils.ops import resample_segments

    def convert_and_draw(rles):
        images, objects = [], []
        for at, each in enumerate(rles):
            height, width = each["size"]
            images.append({"id": at, "file_name": f"{at}.jpg", "height": height, "width": width})
            shapes = {"segmentation": each, "bbox": mask.toBbox(each).tolist()}
            objects.append({"id": at + 1, "image_id": at, "category_id": 1, **shapes})
        dataset = {"images": images, "categories": [{"id": 1, "name": "thing"}], "annotations": objects}
        hotcoco.io.write(dataset, tmp_path / "yolo", "yolo")
        for at, each in enumerate(rles):
            numbers = (tmp_path / f"yolo/labels/val/{at}.txt").read_text().split()
            points = np.array(numbers[1:], np.float32).reshape(-1, 2)
            (points,) = resample_segments([points], max(1000, len(points) + 1))
            yield rle.encode(polygon2mask(each["size"], [(points * np.float32(each["size"][::-1])).ravel()]))

    return lambda rles: list(convert_and_draw(rles))


def test_a_mask_of_one_part_comes_back_exactly(as_trained):
    parts = [rle.components(rle_of(pixels), connectivity=4)[0] for pixels in bitmaps() if pixels.any()]
    assert as_trained(parts) == parts


def coco_masks(folder):
    dataset = json.loads((folder / "coco/instances_val2014_100.json").read_text())
    sizes = {image["id"]: (image["height"], image["width"]) for image in dataset["images"]}
    objects = [each for each in dataset["annotations"] if not each["iscrowd"]]
    return [rle.from_polygons(each["segmentation"], sizes[each["image_id"]]) for each in objects]


def sam_masks(folder):
    frames = json.loads((folder / "video/sa-v/auto.json").read_text())["masklet"]
    return [each for frame in frames[::3] for each in frame if mask.area(each)]


@pytest.mark.parametrize("masks_in", [coco_masks, sam_masks])
def test_real_masks_lose_only_the_lines_that_join_their_parts(as_trained, real_data, masks_in):
    masks = masks_in(real_data)
    ious = [mask.iou([a], [b], [0]).item() for a, b in zip(as_trained(masks), masks, strict=True)]
    assert np.mean(ious) > 0.98
