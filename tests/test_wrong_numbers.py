"""Inputs on which release 0.1 gave a wrong number, each with the right one."""

import pickle
import threading

import numpy as np
import pytest

import hotcoco
from hotcoco import InputError, StreamingEval, evaluate, metrics, primitives
from hotcoco._core import pipeline
from tests.pickles.test_pickles import FROZEN
from tests.support.streams import example, fed, pairs_of

pytestmark = pytest.mark.filterwarnings("error")

BOX, ELSEWHERE = [50, 60, 100, 80], [300, 60, 100, 80]
FOUND = {"image_id": 1, "category_id": 1, "score": 0.9, "bbox": BOX}


def dataset(*objects):
    annotations = [{"id": n, "image_id": 1, "category_id": 1, "bbox": BOX} | each for n, each in enumerate(objects, 1)]
    return {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": annotations}


def streamed(gt, results, **options):
    return fed(StreamingEval(gt=gt, box_format="xywh", **options), pairs_of(gt, results, ids_only=True)).compute()


@pytest.mark.parametrize("door", [evaluate, streamed])
def test_ignore_marks_a_difficult_object_under_voc_s_rules(door):
    assert door(dataset({}, {"bbox": ELSEWHERE, "ignore": 1}), [FOUND], protocol="voc").stats["AP"] == 1


@pytest.mark.parametrize("door", [evaluate, streamed])
def test_an_object_with_id_0_can_be_found(door):
    result = door(dataset({"id": 0}), [FOUND])
    assert result.stats["AR100"] == 1
    assert result.matches().detections["gt_id"].tolist() == [0]


@pytest.mark.parametrize("door", [evaluate, streamed])
def test_matches_keep_ids_that_are_no_numbers(door):
    result = door(dataset({"id": "first"}, {"id": 2**70, "bbox": ELSEWHERE}), [FOUND])
    assert result.matches().objects["id"].tolist() == ["first", 2**70]


def test_0_d_arrays_in_results_are_numbers():
    wrapped = {key: np.array(value) for key, value in FOUND.items()} | {"bbox": list(map(np.array, BOX))}
    assert evaluate(dataset({}), [wrapped]).stats["AR100"] == 1


@pytest.mark.parametrize("match", [primitives.greedy_match, primitives.voc_match])
def test_a_threshold_above_one_is_itself(match):
    assert match([[2.0]], [0.9], [1.0, 2.0, 5.0])["dt_matches"].ravel().tolist() == [0, 0, -1]
    assert match([[1 - 1e-12]], [0.9], 1.0)["dt_matches"].tolist() == [0]


@pytest.mark.parametrize("interpolation", ["grid", "all"])
def test_average_precision_cannot_exceed_one(interpolation):
    assert metrics.average_precision([0.9, 0.8, 0.7], [1, 1, 1], 2, interpolation=interpolation) == pytest.approx(1)


def test_evaluate_takes_what_streaming_takes():
    gt, results = example()
    predictions, targets = zip(*pairs_of(gt, results), strict=True)
    expected = evaluate(gt, results).stats
    assert evaluate(targets, predictions, box_format="xywh").stats == expected
    by_id = {target["image_id"]: found for found, target in zip(predictions, targets, strict=True)}
    assert evaluate(gt, by_id, box_format="xywh").stats == expected
    with pytest.raises(InputError, match="give each an 'image_id'"):
        evaluate(gt, predictions)


def test_streaming_takes_names_without_gt():
    evaluator = fed(StreamingEval(box_format="xywh", names={1: "person", 18: "dog"}), pairs_of(*example()))
    assert [row["name"] for row in pickle.loads(pickle.dumps(evaluator)).compute().per_class] == ["person", "3", "dog"]


def test_threads_may_share_an_evaluator():
    evaluator, image = StreamingEval(box_format="xywh"), {"boxes": [BOX], "labels": [1], "scores": [0.9]}

    def feed(first):
        for number in range(first, 200, 4):
            evaluator.update([image | {"labels": [number]}], [image | {"labels": [number], "image_id": number}])

    threads = [threading.Thread(target=feed, args=(first,)) for first in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    result = evaluator.compute()
    assert (len(result.images), len(result.per_class), result.stats["AR100"]) == (200, 200, 1)


def test_bad_input_has_a_public_type_and_a_bug_keeps_its_own(monkeypatch):
    with pytest.raises(hotcoco.MissingFieldError, match="has no 'category_id'"):
        evaluate(dataset({}), [{"image_id": 1, "score": 1, "bbox": BOX}])
    monkeypatch.setattr(pipeline, "match_cells", lambda *_: [][0])
    with pytest.raises(IndexError) as caught:
        evaluate(dataset({}), [FOUND])
    assert not isinstance(caught.value, ValueError)


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_a_result_of_format_1_has_matches_unless_it_was_streamed(iou_type):
    old, streamed = (
        pickle.loads(FROZEN["format_1", kind, "coco", iou_type, "defaults"][0])
        for kind in ("result", "streamed result")
    )
    new = evaluate(*example(iou_type), iou_type)
    np.testing.assert_equal(vars(old.matches(0.75)), vars(new.matches(0.75)))
    assert streamed.subset([1, 2]).stats == new.subset([1, 2]).stats
    with pytest.raises(InputError, match="did not keep who matched whom"):
        streamed.matches()
