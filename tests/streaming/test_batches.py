"""What a batch may hold, and how its predictions find their targets."""

import pickle
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from hotcoco import HotcocoWarning, InputError, StreamingEval, evaluate
from tests.support.exports import dataset, saved, voc
from tests.support.streams import example, fed, pairs_of

pytestmark = pytest.mark.filterwarnings("error")

BOX = [50, 60, 100, 80]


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


def scene(*image_ids):
    """Targets, and perfect predictions that name their images."""
    targets = [{"image_id": each, "boxes": [[50 * each, 0, 50 * each + 20, 20]], "labels": [1]} for each in image_ids]
    return [target | {"scores": [0.9]} for target in targets], targets


def test_a_prediction_goes_with_the_image_that_it_names():
    (first, second, third), targets = scene(1, 2, 3)
    del second["image_id"]
    evaluator = StreamingEval()
    evaluator.update([third, second, first | {"image_id": np.array([1])}], targets)
    assert evaluator.compute().stats["AR100"] == 1


@pytest.mark.parametrize("predicted", [(1, 3), (1, 1), (2, 2)])
def test_a_prediction_for_an_image_that_the_batch_lacks_is_refused(predicted):
    with pytest.raises(InputError, match="must be for the same images"):
        StreamingEval().update(scene(*predicted)[0], scene(1, 2)[1])


@pytest.mark.parametrize(
    ("iou_type", "key", "shapes"),
    [
        ("bbox", "boxes", [[10, 10, 60, 90], [0, 0, 0, 0]]),
        ("bbox", "boxes", [[10, 10, 60, 90], [-1, -1, -1, -1]]),
        ("obb", "boxes", [[0, 0, 90, 0, 90, 90, 0, 90], [0] * 8]),
        ("segm", "masks", np.array([np.ones((4, 4)), np.zeros((4, 4))], bool)),
    ],
)
def test_padded_targets_get_a_warning(iou_type, key, shapes):
    predictions = [{key: shapes[:1], "scores": [0.9], "labels": [0]}]
    targets = [{key: shapes, "labels": [0, 0]}]
    with pytest.warns(HotcocoWarning, match="index 1 is empty.*pad"):
        StreamingEval(iou_type).update(predictions, targets)
    with pytest.warns(HotcocoWarning, match="index 1 is empty.*pad"):
        assert evaluate(targets, predictions, iou_type).stats["AR100"] == 0.5


def test_two_spellings_of_a_label_in_different_batches_are_refused():
    evaluator = StreamingEval()
    evaluator.update([{}], [{"boxes": [BOX], "labels": [1]}])
    evaluator.update([{"boxes": [BOX], "labels": ["1"], "scores": [0.9]}], [{"boxes": [], "labels": []}])
    with pytest.raises(InputError, match="label '1'"):
        evaluator.compute()


def found_in(path, corners):
    """What is read of Ultralytics' `Results`."""
    boxes = SimpleNamespace(xyxy=[corners], conf=[0.9], cls=[0])
    return SimpleNamespace(path=path, orig_shape=(100, 200), names={0: "cat"}, boxes=boxes)


@pytest.mark.parametrize("files", [("a.jpg", "b.jpg"), ("day/1.jpg", "night/1.jpg")])
def test_results_go_to_the_images_of_their_paths(files):
    truth = dataset({"bbox": [0, 0, 9, 9]}, {"bbox": [50, 50, 9, 9], "image_id": 11}, files=files)
    results = [found_in(f"/data/{files[0]}", [0, 0, 9, 9]), found_in(f"/data/{files[1]}", [50, 50, 59, 59])]
    assert evaluate(truth, iter(results)).stats["AP"] == pytest.approx(1)
    evaluator = StreamingEval(gt=truth)
    with pytest.raises(InputError, match="is for image 11, but its target is image 10"):
        evaluator.update(results[1:], [{"image_id": 10}])
    with pytest.raises(InputError, match=r"c\.jpg.* another file"):
        evaluator.update([found_in("/data/c.jpg", [0, 0, 9, 9])], [{"image_id": 10}])
    evaluator.update(reversed(results), [{"image_id": 10}, {"image_id": 11}])
    assert evaluator.compute().stats["AP"] == pytest.approx(1)


def test_results_are_not_paired_with_the_targets_of_other_files():
    corners = {"a.jpg": [0, 0, 9, 9], "b.jpg": [50, 50, 59, 59]}
    targets = [{"file_name": name, "boxes": [box], "labels": [0]} for name, box in corners.items()]
    results = [found_in(f"/data/{name}", box) for name, box in corners.items()]
    assert evaluate(targets, results[::-1]).stats["AP"] == pytest.approx(1)
    evaluator = StreamingEval()
    with pytest.raises(InputError, match=r"b\.jpg' is beside the target for 'a\.jpg'"):
        evaluator.update(results[::-1], targets)
    evaluator.update(results, targets)
    assert evaluator.compute().stats["AP"] == pytest.approx(1)


def test_results_for_arrays_go_by_their_order():
    evaluator = StreamingEval(gt=dataset({"bbox": [0, 0, 9, 9]}))
    evaluator.update([found_in("image0.jpg", [0, 0, 9, 9])], [{"image_id": 10}])
    assert evaluator.compute().stats["AP"] == pytest.approx(1)


def test_numbers_do_not_match_names(tmp_path):
    truth = saved(tmp_path, {"a.xml": voc(("hen", *BOX))})
    batch = [{"boxes": [BOX], "scores": [0.9], "labels": [0]}], [{"image_id": "a", "boxes": [BOX], "labels": ["hen"]}]
    for gt in (truth, None):
        with pytest.raises(InputError, match="labels such as 0, and the ground truth has classes such as 'hen'"):
            StreamingEval(gt=gt).update(*batch)
    for evaluator in (StreamingEval(gt=truth, names=["hen"]), StreamingEval(category_map=["hen"])):
        evaluator.update(*batch)
        assert evaluator.compute().stats["AP"] == pytest.approx(1)
