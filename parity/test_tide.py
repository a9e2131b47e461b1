"""`analysis.errors` beside tidecv."""

import json
import pickle
import random

import numpy as np
import pytest
import tidecv
from pycocotools import mask as reference_mask

from hotcoco import analysis, evaluate
from tests.support.detections import crowded, dataset, detection, truth

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def rle_of(annotation, image):
    outline, size = annotation["segmentation"], (image["height"], image["width"])
    if isinstance(outline, list):
        return reference_mask.merge(reference_mask.frPyObjects(outline, *size))
    return reference_mask.frPyObjects(outline, *size) if isinstance(outline["counts"], list) else outline


def run_tide(gt, dt, iou_type, foreground, background):
    images, truths, found = {image["id"]: image for image in gt["images"]}, tidecv.Data("gt"), tidecv.Data("dt")
    for image in images:
        truths.add_image(image, str(image))

    def shape(each):
        return {"box": each["bbox"]} if iou_type == "bbox" else {"mask": rle_of(each, images[each["image_id"]])}

    for each in gt["annotations"]:
        add = truths.add_ignore_region if each.get("iscrowd") else truths.add_ground_truth
        add(each["image_id"], each["category_id"], **shape(each))
    for each in dt:
        found.add_detection(each["image_id"], each["category_id"], each["score"], **shape(each))
    mode = tidecv.TIDE.BOX if iou_type == "bbox" else tidecv.TIDE.MASK
    return tidecv.TIDE(foreground, background, mode).evaluate(truths, found)


def assert_same_errors(gt, dt, iou_type="bbox", foreground=0.5, background=0.1, through=lambda result: result):
    run = run_tide(gt, dt, iou_type, foreground, background)
    result = through(evaluate(gt, dt, iou_type))
    ours = analysis.errors(result, foreground=foreground, background=background, max_dets=100)
    gains = run.fix_main_errors() | run.fix_special_errors()
    expected = {"AP": run.ap / 100} | {kind.short_name: gain / 100 for kind, gain in gains.items()}
    assert ours.stats == pytest.approx(expected, abs=1e-12)
    assert ours.counts == {kind.short_name: count for kind, count in run.count_errors().items()}
    types = dict(zip(ours.detections["row"].tolist(), ours.detections["type"].tolist(), strict=True))
    assert {row: kind for row, kind in types.items() if kind not in ("", "TP")} == {
        error.pred["_id"]: error.short_name for error in run.errors if error.short_name != "Miss"
    }
    missed = {gt["annotations"][error.gt["_id"]]["id"] for error in run.errors if error.short_name == "Miss"}
    assert set(ours.objects["id"][ours.objects["missed"]].tolist()) == missed


def with_masks(dt):
    for each in dt:
        outline = truth(0, each.pop("bbox"))
        each["segmentation"] = rle_of(outline, {"height": 64, "width": 64})
    return dt


@pytest.mark.parametrize(
    ("gt", "dt", "iou_type"),
    [
        ("coco/instances_val2014_100.json", "coco/instances_val2014_fakebbox100_results.json", "bbox"),
        ("coco/instances_val2014_100.json", "coco/instances_val2014_fakesegm100_results.json", "segm"),
        ("detr/instances.json", "detr/detr_800.json", "bbox"),
    ],
)
def test_real_data(real_data, gt, dt, iou_type):
    assert_same_errors(*(json.loads((real_data / name).read_text()) for name in (gt, dt)), iou_type)


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize(("foreground", "background"), [(0.5, 0.1), (0.625, 0.5), (0.4, 0.4)])
def test_ties_and_crowds_in_any_order_of_images(iou_type, foreground, background):
    for seed in range(40):
        gt, dt = crowded(seed)
        gt["annotations"] += [{"id": 100, **truth(1, [40, 40, 8, 8])}]  # tidecv divides by the number of classes.
        dt += [detection(1, [40, 40, 8, 8])]
        random.Random(seed).shuffle(gt["images"])
        through = (lambda result: pickle.loads(pickle.dumps(result))) if seed % 2 else (lambda result: result)
        assert_same_errors(gt, with_masks(dt) if iou_type == "segm" else dt, iou_type, foreground, background, through)


@pytest.mark.parametrize("seed", range(3))
def test_only_an_images_100_best_of_all_classes_count(seed):
    rng = np.random.default_rng(seed)

    def anywhere():
        box = [*rng.uniform(0, 40, 2).tolist(), *rng.uniform(8, 24, 2).tolist()]
        return {"category": int(rng.integers(1, 4)), "box": box, "image": int(rng.integers(1, 4))}

    gt = dataset([truth(**anywhere(), iscrowd=int(rng.random() < 0.1)) for _ in range(40)])
    assert_same_errors(gt, [detection(**anywhere(), score=round(rng.random(), 1)) for _ in range(330 + 400 * seed)])
