"""Ultralytics' `Results` and supervision's `Detections` give the scores of the same shapes as COCO's results."""

import numpy as np
import pytest
import supervision
import torch
from ultralytics.engine.results import Results

from hotcoco import InputError, StreamingEval, evaluate, io, mask
from tests.support.exports import dataset, scene

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

NAMES = {0: "Traffic_Light", 1: "cat", 2: "zebra"}
PHOTO = np.zeros((100, 200, 3), np.uint8)


def results_of(found):
    results = []
    for image in found["images"]:
        own = [each for each in found["annotations"] if each["image_id"] == image["id"]]
        rows = [
            [x, y, x + w, y + h, each["score"], each["category_id"] == 3]
            for each in own
            for x, y, w, h in [each["bbox"]]
        ]
        boxes = torch.tensor(rows, dtype=torch.float64).reshape(-1, 6)
        results.append(Results(PHOTO, f"/data/val/{image['file_name']}", NAMES, boxes=boxes))
    return results


def streamed(truth, predictions, *arguments, **options):
    evaluator = StreamingEval(*arguments, gt=truth, **options)
    evaluator.update(predictions, [{"image_id": image["id"]} for image in truth["images"]])
    return evaluator.compute().stats


def test_boxes_join_by_file_and_by_class_name():
    gt, dt = scene()
    for side in (gt, dt):
        side["images"].append({"id": 12, "file_name": "empty.jpg", "width": 200, "height": 100})
    expected = pytest.approx(evaluate(gt, dt).stats)
    results = results_of(dt)
    detections = list(map(supervision.Detections.from_ultralytics, results))
    assert evaluate(gt, results[::-1]).stats == expected
    assert evaluate(gt, io.read(results)).stats == expected
    for objects in (results, detections):
        assert evaluate(gt, dict(zip([10, 11, 12], objects, strict=True))).stats == expected
        assert (
            evaluate(gt, dict(zip([each["file_name"] for each in gt["images"]], objects, strict=True))).stats
            == expected
        )
        assert streamed(gt, objects, box_format="xywh") == expected
    with pytest.raises(InputError, match="which images"):
        evaluate(gt, detections)


def test_detections_as_both_sides():
    gt, dt = scene()
    expected = pytest.approx(evaluate(gt, dt).stats)
    truths = results_of(gt | {"annotations": [each | {"score": 1} for each in gt["annotations"]]})
    targets = [
        supervision.Detections(each.boxes.xyxy.numpy(), class_id=each.boxes.cls.int().numpy()) for each in truths
    ]
    for found in (results_of(dt), list(map(supervision.Detections.from_ultralytics, results_of(dt)))):
        assert evaluate([*targets, supervision.Detections.empty()], [*found, found[0][:0]]).stats == expected
        evaluator = StreamingEval()
        evaluator.update(found, targets)
        assert evaluator.compute().stats == expected
    with pytest.raises(InputError, match="no confidence"):
        evaluate(targets, targets)


def test_masks_are_taken_out_of_the_model_s_input():
    """The photograph of 200 by 100 lies in an input of 400 by 256, between margins of 28."""
    pixels = torch.zeros(1, 256, 400)
    pixels[0, 28 + 20 : 28 + 80, 40:120] = 1
    results = Results(PHOTO, "0001.jpg", NAMES, boxes=torch.tensor([[20, 10, 60, 40, 0.9, 1]]), masks=pixels)
    truth = dataset({"segmentation": [[20, 10, 60, 10, 60, 40, 20, 40]]}, files=["0001.jpg"])
    assert mask.toBbox(io.to_coco([results])["annotations"][0]["segmentation"]).tolist() == [20, 10, 40, 30]
    for found in (results, supervision.Detections.from_ultralytics(results)):
        assert evaluate(truth, {10: found}, "segm").stats["AP"] == pytest.approx(1)
        assert streamed(truth, [found], "segm")["AP"] == pytest.approx(1)


def test_oriented_boxes_and_poses():
    turned = Results(PHOTO, "0001.jpg", NAMES, obb=torch.tensor([[100, 50, 80, 20, np.pi / 2, 0.9, 1]]))
    truth = dataset({"obb": [110, 10, 110, 90, 90, 90, 90, 10]}, files=["0001.jpg"])
    for found in (turned, supervision.Detections.from_ultralytics(turned)):
        assert evaluate(truth, {10: found}, "obb").stats["AP"] == pytest.approx(1)
        assert streamed(truth, [found], "obb")["AP"] == pytest.approx(1)

    points = torch.tensor([[[20 + n, 10 + 2 * n, 1] for n in range(17)]], dtype=torch.float32)
    posed = Results(PHOTO, "0001.jpg", NAMES, boxes=torch.tensor([[20, 10, 60, 50, 0.9, 1]]), keypoints=points)
    truth = dataset({"bbox": [20, 10, 40, 40], "keypoints": points.ravel().tolist()}, files=["0001.jpg"])
    assert evaluate(truth, [posed], "keypoints").stats["AP"] == pytest.approx(1)
    assert streamed(truth, [posed], "keypoints")["AP"] == pytest.approx(1)
