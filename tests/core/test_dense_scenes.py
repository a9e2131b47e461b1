"""Memory follows the number of objects, and not of pairs."""

import pickle
import tracemalloc

import numpy as np
import pytest

from hotcoco import COCO, COCOeval, StreamingEval, evaluate
from hotcoco._core import pipeline
from hotcoco.result import _across_classes
from tests.support.scenes import as_coco, random_scenes, sides, without_labels


def test_a_dense_image_never_has_all_its_pairs_in_memory():
    count = 4000  # Their IoUs would take 128 MB.
    boxes = np.hstack([np.mgrid[:80, :50].reshape(2, -1).T * 40.0, np.full((count, 2), 30)])
    target = {"image_id": 1, "boxes": boxes, "labels": np.ones(count, int)}
    prediction = target | {"scores": np.linspace(1, 0.6, count)}
    options = {"max_dets": count, "box_format": "xywh"}
    tracemalloc.start()
    try:
        result, evaluator = evaluate([target], [prediction], **options), StreamingEval(**options)
        evaluator.update([prediction], [target])
        confusions, overlaps, streamed = result.confusion_matrix(), result.overlaps(), evaluator.compute()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 << 20
    assert result.stats[f"AR{count}"] == streamed.stats[f"AR{count}"] == 1
    assert confusions.tolist() == [[count, 0], [0, 0]]
    assert overlaps.gt_index.tolist() == overlaps.dt_index.tolist() == list(range(count))
    assert streamed.matches().detections["gt_id"].tolist() == list(range(1, count + 1))


def who_matched_whom(result):
    return result.matches(0.5).detections["gt_id"].tolist()


@pytest.mark.parametrize("protocol", ["coco", "voc", "ultralytics"])
def test_pairs_that_are_found_on_request_are_the_same(protocol, monkeypatch):
    inputs = sides(random_scenes(0))
    expected = who_matched_whom(evaluate(*inputs, protocol=protocol))
    monkeypatch.setattr(pipeline, "_MANY_OBJECTS", 1)
    results = [evaluate(*inputs, protocol=protocol, keep_shapes=keep) for keep in (True, True, False)]
    assert callable(results[0]._data.table.given_pairs)
    for side in inputs:
        for image in side:
            image["boxes"][:] = 0
    results[1] = pickle.loads(pickle.dumps(results[1]))
    assert [who_matched_whom(result) for result in results] == [expected] * 3


def test_records_of_many_objects_show_the_moment_of_evaluation(monkeypatch):
    def matches():
        dataset, detections = as_coco(random_scenes(0))
        gt = COCO()
        gt.dataset = without_labels(dataset)
        for each in dataset["annotations"]:
            each.update(area=each["bbox"][2] * each["bbox"][3], iscrowd=0)
        gt.createIndex()
        evaluator = COCOeval(gt, gt.loadRes(detections), "bbox")
        evaluator.evaluate()
        for each in detections:
            each["bbox"][2] = 0
        return [record["dtMatches"].tolist() for record in evaluator.evalImgs if record]

    expected = matches()
    monkeypatch.setattr(pipeline, "_MANY_OBJECTS", 1)
    assert matches() == expected
    assert any(np.any(each) for each in expected)


def test_the_confusion_matrix_is_the_same_in_runs_of_images(monkeypatch):
    result = evaluate(*sides(random_scenes(0)))
    expected = result.confusion_matrix(score=0.1)
    monkeypatch.setattr(_across_classes, "_ROWS_IN_A_RUN", 10)
    assert result.confusion_matrix(score=0.1).tolist() == expected.tolist()
