"""Intervals and verdicts claim no more than the data can show, at any size."""

import pickle
import tracemalloc

import numpy as np
import pytest

from hotcoco import InputError, StreamingEval, analysis, evaluate
from hotcoco.analysis._uncertainty import t_quantile
from tests.support.detections import THERE, dataset, detection, truth
from tests.support.equal_models import SCENES, equal_models

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def compared(scene, num_images, trials, frames=1):
    rng = np.random.default_rng(num_images)
    return [analysis.compare(*equal_models(scene, rng, num_images, frames), resamples=100) for _ in range(trials)]


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize(("num_images", "frames"), [(1, 1), (2, 1), (3, 1), (5, 1), (5, 20)])
def test_five_images_or_clips_give_no_verdict(scene, num_images, frames):
    for each in compared(scene, num_images, 5, frames):
        assert (each.verdict, each.stats["low"], each.moved, each.units) == ("unclear", None, [], num_images)
        assert "There are no intervals: it takes 6 " in str(each)


@pytest.mark.parametrize(("num_images", "frames", "trials"), [(10, 1, 40), (30, 1, 30), (200, 1, 15), (8, 5, 20)])
def test_equal_models_seldom_get_a_sure_verdict(num_images, frames, trials, monkeypatch):
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "1")
    found = [each for scene in SCENES for each in compared(scene, num_images, trials, frames)]
    assert np.mean([each.verdict != "unclear" for each in found]) <= 0.07
    assert np.mean([bool(each.moved) for each in found]) <= 0.07


@pytest.mark.parametrize("seed", range(3))
def test_a_real_difference_is_found(real_data, seed):
    a, b = (evaluate(real_data / "detr/instances.json", real_data / f"detr/detr_{size}.json") for size in (480, 800))
    assert analysis.compare(a, b, seed=seed).verdict == "better"


def one_cat_in_each(num_images, found, **keys):
    gt = dataset([truth(1, image=image) for image in range(1, num_images + 1)], num_images=num_images)
    for at, image in enumerate(gt["images"]):
        image |= {key: at // size for key, size in keys.items()}
    return evaluate(gt, [detection(1, image=image) for image in range(1, found + 1)])


def test_a_few_resamples_give_no_verdict():
    a, b = one_cat_in_each(30, 5), one_cat_in_each(30, 25)
    assert [analysis.compare(a, b, resamples=count).verdict for count in (1, 19, 20)] == [
        "unclear",
        "unclear",
        "better",
    ]
    assert "it takes at least 20 resamples" in str(analysis.interval(a, resamples=1))


def test_frames_count_as_their_video_or_as_the_group_that_is_named():
    a, b = (one_cat_in_each(120, found, video_id=40, camera=10) for found in (10, 110))
    choices = [None, "camera", "id", lambda image: image["id"] % 2]
    found = [analysis.compare(a, b, group_by=choice) for choice in choices]
    assert [(each.units, each.verdict) for each in found] == [
        (3, "unclear"),
        (12, "better"),
        (120, "better"),
        (2, "unclear"),
    ]
    for choice, has_interval in (None, False), ("camera", True):
        lows = [
            analysis.interval(b, group_by=choice).stats["low"],
            analysis.slices(b, "crowding", group_by=choice).rows[0]["low"],
            analysis.operating_point(b, group_by=choice).stats["recall_low"],
        ]
        assert [low is not None for low in lows] == [has_interval] * 3
    with pytest.raises(InputError, match="no image has the key 'scene' to group by"):
        analysis.interval(a, group_by="scene")


def test_copies_of_an_image_are_one_unit():
    assert analysis.interval(one_cat_in_each(3, 2).subset([1, 2, 3] * 10)).stats["low"] is None


def test_a_class_or_a_size_in_one_image_has_no_interval():
    boxes = [[100 * at, 0, 99, 99] for at in range(12)]
    gt = dataset([*(truth(1, image=image) for image in range(1, 61)), *(truth(2, box) for box in boxes)], num_images=60)
    result = evaluate(
        gt, [*(detection(1, image=image) for image in range(1, 41)), *(detection(2, box) for box in boxes[:8])]
    )
    found = analysis.interval(result)
    assert [row["low"] is None for row in found.per_class] == [False, True, True]
    assert [found.scores[key]["low"] is None for key in ("APs", "APl")] == [False, True]
    assert [row["recall_low"] is None for row in analysis.operating_point(result).per_class] == [False, True, True]


def test_a_flawless_run_is_not_certain_to_stay_so():
    lows = [analysis.interval(one_cat_in_each(count, count)).stats["low"] for count in (10, 100)]
    assert lows == pytest.approx([0.778, 0.975], abs=1e-3)


@pytest.mark.parametrize(("num_images", "reason"), [(1, "a bound takes 6 images"), (10, "the highest is 0.77")])
def test_many_objects_in_few_images_do_not_promise_a_recall(num_images, reason):
    places = [{"box": [20 * at, 0, 10, 10], "image": image + 1} for at in range(100) for image in range(num_images)]
    gt = dataset([truth(1, **each) for each in places], num_images=num_images)
    with pytest.raises(InputError, match=reason):
        analysis.operating_point(evaluate(gt, [detection(1, **each) for each in places]), recall=0.95, confidence=0.95)


def test_a_class_must_move_more_surely_the_more_classes_there_are():
    def moved(num_classes):
        places = [{"category": at + 1, "image": image} for at in range(num_classes) for image in range(1, 9)]
        gt = dataset([truth(**each) for each in places], names=list(map(str, range(num_classes))), num_images=8)
        found = [detection(**each) for each in places]
        return len(analysis.compare(evaluate(gt, [*found[8:], detection(1, THERE)]), evaluate(gt, found)).moved)

    assert [moved(2), moved(80)] == [1, 0]


@pytest.mark.parametrize(("degrees", "tabulated"), [(4, 2.776), (9, 2.262), (120, 1.980)])
def test_students_quantiles(degrees, tabulated):
    assert t_quantile(0.95, degrees) == pytest.approx(tabulated, rel=0.005)


def test_a_table_s_column_names_the_videos(tmp_path):
    rows = [f"{image},{image % 3 or ''},cat,0,0,9,9,0.9\n" for image in range(9)]
    (tmp_path / "boxes.csv").write_text("image_id,video_id,label,xmin,ymin,xmax,ymax,score\n" + "".join(rows))
    result = evaluate(tmp_path / "boxes.csv", tmp_path / "boxes.csv")
    assert analysis.compare(result, result).units == 5  # Two videos, and three images that are in none.


def test_classes_without_objects_change_no_interval_and_take_little_memory():
    gt = dataset([truth(1, image=image) for image in range(1, 9)], num_images=8)
    empty = [{"id": -number, "name": f"empty {number}"} for number in range(1, 3001)]
    comparisons = []
    for categories in gt["categories"], gt["categories"] + empty:
        a, b = (
            evaluate(gt | {"categories": categories}, [detection(1, image=image) for image in range(1, found)])
            for found in (2, 9)
        )
        tracemalloc.start()
        comparisons.append(analysis.compare(a, b, resamples=40))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    few, many = comparisons
    assert (many.scores, many.per_class[3000:]) == (few.scores, few.per_class)
    assert peak < 4000 * len(empty)


def test_targets_name_their_videos():
    shapes = {"boxes": [[0, 0, 9, 9]], "labels": [1]}
    targets = [shapes | {"image_id": image, "video_id": np.array([image % 3])} for image in range(12)]
    predictions = [shapes | {"image_id": image, "scores": [0.9]} for image in range(12)]
    total = StreamingEval()
    for half in slice(0, 6), slice(6, 12):
        shard = StreamingEval()
        for prediction, target in zip(predictions[half], targets[half], strict=True):
            shard.update([prediction], [target])
        total.merge(pickle.loads(pickle.dumps(shard)))
    for result in evaluate(targets, predictions), total.compute():
        found = analysis.interval(result)
        assert (found.units, found.stats["low"]) == (3, None)
