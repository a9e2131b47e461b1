"""What a `Result` says beyond its table, against plain computations that share no code with it."""

import copy
import json
import math
import pickle
import pickletools
from collections import Counter
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest

import hotcoco
from hotcoco import evaluate, tracking
from hotcoco.panoptic import PanopticEval
from tests.support.detections import EXAMPLES, HERE, TASKS, THERE, crowded, dataset, detection, example, truth

SEEDS = range(40)
SETTINGS = [
    ("bbox", {}),
    ("segm", {}),
    ("keypoints", {"sigmas": np.full(17, 0.1, np.float32)}),
    ("bbox", {"protocol": "voc"}),
    ("segm", {"class_agnostic": True, "category_ids": [18, 1]}),
    ("bbox", {"max_dets": [1, 2], "iou_thrs": np.arange(1, 40) / 40, "area_ranges": {"big": (900, math.inf)}}),
    ("segm", {"image_ids": np.array([2, 4]), "category_map": {1: 3, 3: 1, 18: None}}),
]


def everything(result):
    return str(result), result.to_dict(), result.confusion_matrix(0.3).tolist(), result.worst_images(5)


def iou_of(found, wanted):
    (x, y, w, h), (gx, gy, gw, gh) = found["bbox"], wanted["bbox"]
    shared = max(min(x + w, gx + gw) - max(x, gx), 0) * max(min(y + h, gy + gh) - max(y, gy), 0)
    return shared / (w * h if wanted["iscrowd"] else w * h + gw * gh - shared)


def plain_pairs(gt, dt, score, iou, *, across_classes):
    """(object, detection) for all that count, with None for the missing side of a miss or a false positive."""
    free, pairs = sorted(gt["annotations"], key=lambda each: each["category_id"]), []
    kept = [each for each in dt if each["score"] >= score]
    for found in sorted(kept, key=lambda each: (-each["score"], each["category_id"])):
        choices = [
            (not wanted["iscrowd"], iou_of(found, wanted), alike, place)
            for place, wanted in enumerate(free)
            if wanted["image_id"] == found["image_id"] and iou_of(found, wanted) >= iou
            if (alike := wanted["category_id"] == found["category_id"]) or (across_classes and not wanted["iscrowd"])
        ]
        if not choices:
            pairs.append((None, found))
        elif max(choices)[0]:
            pairs.append((free.pop(max(choices)[-1]), found))
    return pairs + [(wanted, None) for wanted in free if not wanted["iscrowd"]]


@pytest.mark.parametrize("seed", SEEDS)
def test_confusion_matrix_is_greedy_matching_across_classes(seed):
    gt, dt = crowded(seed)
    boxes, masks = evaluate(gt, dt), evaluate(gt, dt, "segm")
    for score, iou in (0.5, 0.5), (0.0, 0.2), (0.3, 1.0):
        expected = np.zeros((4, 4), int)
        for pair in plain_pairs(gt, dt, score, iou, across_classes=True):
            expected[tuple(-1 if side is None else side["category_id"] - 1 for side in pair)] += 1
        assert boxes.confusion_matrix(score, iou).tolist() == expected.tolist()
        assert masks.confusion_matrix(score, iou).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_worst_images_count_misses_and_false_positives(seed):
    gt, dt = crowded(seed)
    result = evaluate(gt, dt)
    for score, iou in (0.5, 0.5), (0.0, 0.75):
        pairs = plain_pairs(gt, dt, score, iou, across_classes=False)
        num_gt = Counter(wanted["image_id"] for wanted, _ in pairs if wanted)
        misses = Counter(wanted["image_id"] for wanted, found in pairs if not found)
        invented = Counter(found["image_id"] for wanted, found in pairs if not wanted)
        expected = [
            {"image_id": image, "num_gt": num_gt[image], "misses": misses[image], "false_positives": invented[image]}
            for image, _ in sorted((misses + invented).items(), key=lambda item: (-item[1], item[0]))
        ]
        assert result.worst_images(9, score, iou) == expected
        assert result.worst_images(1, score, iou) == expected[:1]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_best_f1_is_the_best_of_all_thresholds(seed):
    gt, dt = crowded(seed)
    tried = {each["score"]: plain_pairs(gt, dt, each["score"], 0.5, across_classes=False) for each in dt}
    for row in evaluate(gt, dt).per_class:
        num_gt = sum(each["category_id"] == row["id"] and not each["iscrowd"] for each in gt["annotations"])
        choices = []
        for score, pairs in tried.items():
            hits = [bool(wanted) for wanted, found in pairs if found and found["category_id"] == row["id"]]
            if any(hits):
                f1 = Fraction(2 * sum(hits), len(hits) + num_gt)
                choices.append((float(f1), score, sum(hits) / len(hits), sum(hits) / num_gt))
        expected = max(choices, default=(0.0, None, None, 0.0) if num_gt else (None,) * 4)
        assert (row["num_gt"], row["F1"], row["score_threshold"], row["precision"], row["recall"]) == (
            num_gt,
            *expected,
        )


def test_no_threshold_splits_tied_scores_or_keeps_a_nan():
    dt = [detection(1, HERE, 0.8), detection(1, [50, 0, 5, 5], 0.8), detection(1, THERE, math.nan)]
    with pytest.warns(hotcoco.HotcocoWarning, match="NaN"):
        row = evaluate(dataset([truth(1), truth(1, THERE)]), dt).per_class[0]
    assert (row["score_threshold"], row["precision"], row["recall"]) == (0.8, 0.5, 0.5)


@pytest.mark.parametrize(("iou_type", "options"), SETTINGS[:4] + SETTINGS[5:])
def test_a_class_scores_what_it_scores_alone(iou_type, options):
    for row in evaluate(*TASKS[iou_type], iou_type, **options).per_class:
        alone = evaluate(*TASKS[iou_type], iou_type, **options, category_ids=[row["id"]]).stats
        recalls = [key for key in alone if key == "AR" or (key[:2] == "AR" and key[2:].isdigit())]
        if recalls:
            alone["AR"] = alone[recalls[0 if iou_type == "keypoints" else -1]]
        for key in alone.keys() & row.keys():
            assert row[key] == (None if alone[key] == -1 else alone[key]), key


def test_undefined_scores_are_none():
    cat, dog, _ = evaluate(dataset([truth(1)]), [detection(1), detection(2)], iou_thrs=[0.75]).per_class
    assert (cat["AP50"], cat["AP75"], cat["AR"], cat["F1"]) == (None, pytest.approx(1), 1.0, 1.0)
    assert dog == dict.fromkeys(cat) | {"id": 2, "name": "dog", "num_gt": 0}


@pytest.mark.parametrize("unlabelled", [[], [truth(3, THERE, keypoints=[])]])
def test_poses_are_matched_across_classes(unlabelled):
    pose, other_pose = {"keypoints": [5, 5, 2, 8, 8, 2]}, {"keypoints": [9, 1, 2, 1, 1, 2]}
    gt, dt = dataset([*unlabelled, truth(1, **pose)]), [detection(2, score=0.8) | pose, detection(3) | other_pose]
    result = evaluate(gt, dt, "keypoints", sigmas=[0.1, 0.1])
    assert np.argwhere(result.confusion_matrix()).tolist() == [[0, 1], [3, 2]]


def test_confusion_keeps_the_limit_for_each_class_and_pools_when_agnostic():
    gt, dt = dataset([truth(1), truth(2, THERE)]), [detection(1), detection(1, THERE, 0.7), detection(3, THERE, 0.6)]
    assert np.argwhere(evaluate(gt, dt).confusion_matrix()).tolist() == [[0, 0], [1, 0], [3, 2]]
    assert np.argwhere(evaluate(gt, dt, max_dets=1).confusion_matrix()).tolist() == [[0, 0], [1, 2]]
    pooled = evaluate(gt, dt, class_agnostic=True)
    assert pooled.confusion_matrix().tolist() == [[2, 0], [1, 0]]
    assert [(row["name"], row["num_gt"]) for row in pooled.per_class] == [("all", 2)]


def test_under_lvis_rules_only_a_verified_mistake_counts():
    gt = dataset([truth(1), truth(1, image=2)], num_images=2)
    gt["categories"] = [category | {"frequency": "r"} for category in gt["categories"]]
    gt["images"] = [image | {"neg_category_ids": [2], "not_exhaustive_category_ids": [1]} for image in gt["images"]]
    dt = [detection(2), detection(1, THERE), detection(3, THERE), detection(1, image=2)]
    result = evaluate(gt, dt, protocol="lvis")
    assert np.argwhere(result.confusion_matrix()).tolist() == [[0, 0], [0, 1]]
    assert result.worst_images() == [{"image_id": 1, "num_gt": 1, "misses": 1, "false_positives": 1}]
    cat = result.per_class[0]
    assert (cat["AP"], cat["AR"], cat["precision"]) == (result.stats["APr"], 0.5, 1)
    assert everything(pickle.loads(pickle.dumps(result))) == everything(result)


@pytest.mark.parametrize("iou_type", TASKS)
@pytest.mark.parametrize("gt", [dataset([]), dataset([], (), 0)], ids=["no objects", "nothing at all"])
def test_an_empty_evaluation_reports_nothing(gt, iou_type):
    result = pickle.loads(pickle.dumps(evaluate(gt, [], iou_type)))
    assert (result.confusion_matrix().sum(), result.worst_images(), result.stats["AP"]) == (0, [], -1)
    assert [row["AP"] for row in result.to_dict()["per_class"]] == [None] * len(gt["categories"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.confusion_matrix(iou=50), "iou must be above 0 and at most 1"),
        (lambda result: result.confusion_matrix(score=math.nan), "score must be a number"),
        (lambda result: result.worst_images(-1), "n must be at least 0"),
        (lambda result: result.worst_images(iou=0.3), "0.3 is not among the thresholds .* iou_thrs"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(evaluate(*TASKS["bbox"]))


@pytest.mark.parametrize("iou_type", TASKS)
def test_later_edits_to_the_inputs_change_nothing(iou_type):
    def wreck(value):
        if isinstance(value, list | dict):
            for each in list(value.values() if isinstance(value, dict) else value):
                wreck(each)
            value.clear()

    def inputs():
        return example(iou_type), {"image_ids": [1, 2, 3, 4], "category_map": {1: 1, 3: 3, 18: 18}}

    (files, options), (same_files, same_options) = inputs(), inputs()
    result = evaluate(*files, iou_type, **options)
    wreck([files, options, result.per_class, result.to_dict()])
    assert everything(result) == everything(evaluate(*same_files, iou_type, **same_options))


@pytest.mark.parametrize(("iou_type", "options"), SETTINGS)
def test_a_result_pickles_and_is_strict_json(iou_type, options):
    result = evaluate(*TASKS[iou_type], iou_type, **options)
    assert everything(pickle.loads(pickle.dumps(result))) == everything(copy.deepcopy(result)) == everything(result)
    assert repr(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == repr(result.to_dict())
    texts = [argument for _, argument, _ in pickletools.genops(pickle.dumps(result)) if isinstance(argument, str)]
    assert [text for text in texts if "hotcoco" in text] == ["hotcoco"], "a pickle may name only public classes"


def test_a_state_of_format_1_still_opens():
    """One cat, found. Users have such states on disk, so this one may never be edited to fit the code."""
    zero, one, no, bit = np.zeros(1, np.int32), np.ones(1), np.zeros(1, bool), np.ones((1, 1), np.uint64)
    objects = {"image": zero, "category": zero, "id": one, "area": 100 * one, "ignore": no}
    boxes, starts = np.array([HERE], float), np.array([0, 1], np.int64)
    state = {
        "format": 1,
        "version": "0.1.0",
        "rules": ("coco", "bbox", {"iou_thrs": np.array([0.5]), "area_ranges": {}}),
        "scope": {
            "image_ids": [1],
            "categories": [{"id": 1, "name": "cat"}],
            "images_in_ground_truth": 1,
            "images_without_detections": 0,
        },
        "outcomes": {
            "verdicts": {"image": zero, "rank": zero, "score": 0.9 * one, "hits": bit, "misses": bit - bit},
            "dt_start": starts,
            "gt_image": zero,
            "gt_counted": bit,
            "gt_start": starts,
        },
        "scene": [
            {"objects": objects | {"crowd": no, "score": None}, "boxes": boxes},
            {"objects": objects | {"crowd": None, "score": 0.9 * one}, "boxes": boxes},
        ],
    }
    result = hotcoco.Result.__new__(hotcoco.Result)
    result.__setstate__(state)
    expected = evaluate(dataset([truth(1)], ["cat"], 1), [detection(1)], iou_thrs=0.5, area_ranges={})
    assert everything(result) == everything(expected)


def test_a_pickle_from_a_later_release_says_so():
    result = evaluate(*TASKS["bbox"])
    with pytest.raises(ValueError, match=r"saved by hotcoco 9.0 in format 99.*upgrade"):
        result.__setstate__(result.__getstate__() | {"format": 99, "version": "9.0"})


def test_to_dict_says_what_was_scored():
    gt = dataset([truth(np.int64(1))])
    gt["categories"][0]["id"] = np.int64(1)
    options = {"image_ids": np.array([1, 3]), "area_ranges": {"big": (np.float32(4), math.inf)}, "max_dets": 5}
    result = evaluate(gt, [detection(0, score=math.inf)], iou_thrs=0.6, category_map=np.array([1]), **options)
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (document["version"], document["stats"]) == (hotcoco.__version__, result.stats)
    assert document["images"] == {"scored": 2, "in_ground_truth": 3, "without_detections": 1}
    assert document["settings"] == {
        "protocol": "coco",
        "iou_type": "bbox",
        "iou_thrs": [0.6],
        "max_dets": [5],
        "area_ranges": {"all": [0, 1e10], "big": [4, None]},
        "image_ids": [1, 3],
        "category_ids": None,
        "class_agnostic": False,
        "category_map": [1],
    }
    assert document["per_class"][0] == result.per_class[0] | {"score_threshold": None}


def notebook_texts(result):
    return [element.text for element in ElementTree.fromstring(f"<div>{result._repr_html_()}</div>").iter()]


def test_notebook_tables_keep_names_as_text():
    name = "<script>alert('$a & b$')</script>"
    texts = notebook_texts(evaluate(dataset([truth(1)], [name]), [detection(1)], area_ranges={name: (0, 1)}))
    assert {name, f"AP_{name}", "1.000", "-"} <= set(texts)
    rows = [[1, 1, 0, 0, 5, 5]]
    assert {name, "HOTA", "100.0"} <= set(notebook_texts(tracking.evaluate({name: rows}, {name: rows})))


def test_a_panoptic_evaluator_shows_a_table_once_it_has_scores():
    evaluator = PanopticEval(EXAMPLES / "panoptic/gt.json", EXAMPLES / "panoptic/pred.json")
    assert evaluator._repr_html_() is None
    evaluator.evaluate()
    assert {"Things", "PQ", "64.7"} <= set(notebook_texts(evaluator))


def test_a_streamed_result_gives_all_but_the_confusion_matrix():
    gt, dt = crowded(1)
    stream = hotcoco.StreamingEval(gt=gt, box_format="xywh")
    for image in 3, 1, 2:
        fields = {"boxes": "bbox", "scores": "score", "labels": "category_id"}
        found = {key: [each[field] for each in dt if each["image_id"] == image] for key, field in fields.items()}
        stream.update([found], [{"image_id": image}])
    streamed, whole = pickle.loads(pickle.dumps(stream.compute())), evaluate(gt, dt)
    assert (streamed.to_dict(), streamed.worst_images()) == (whole.to_dict(), whole.worst_images())
    with pytest.raises(ValueError, match=r"streamed result .* does not keep"):
        streamed.confusion_matrix()
