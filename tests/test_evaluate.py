"""`hotcoco.evaluate`: its inputs, its options and the names of its scores. parity/ holds it to pycocotools' bits."""

import gzip
import math

import numpy as np
import pytest

from hotcoco import COCO, COCOeval, HotcocoWarning, evaluate, evaluation
from hotcoco._core import cells
from tests.support.detections import TASKS, THERE, dataset, detection, example, truth

BOX_KEYS = "AP AP50 AP75 APs APm APl AR1 AR10 AR100 ARs ARm ARl"
KEYS = {"bbox": BOX_KEYS, "segm": BOX_KEYS, "keypoints": "AP AP50 AP75 APm APl AR AR50 AR75 ARm ARl"}


@pytest.mark.parametrize("iou_type", TASKS)
def test_the_scores_and_the_table_are_cocoevals(iou_type, capsys):
    gt = COCO(TASKS[iou_type][0])
    evaluator = COCOeval(gt, gt.loadRes(TASKS[iou_type][1]), iou_type)
    evaluator.evaluate()
    evaluator.accumulate()
    capsys.readouterr()
    evaluator.summarize()
    result = evaluate(*TASKS[iou_type], iou_type)
    assert capsys.readouterr().out == f"{result}\n"
    assert list(result.stats.items()) == list(zip(KEYS[iou_type].split(), evaluator.stats.tolist(), strict=True))
    assert {type(score) for score in result.stats.values()} == {float}


@pytest.mark.parametrize("iou_type", TASKS)
def test_every_form_of_input_scores_alike_silently_and_stays_unchanged(iou_type, tmp_path, capsys):
    expected = evaluate(*TASKS[iou_type], iou_type).to_dict()
    packed = [tmp_path / "gt.json.gz", tmp_path / "dt.json.gz"]
    for path, source in zip(packed, TASKS[iou_type], strict=True):
        path.write_bytes(gzip.compress(source.read_bytes()))
    parsed, unread, read = example(iou_type), COCO(TASKS[iou_type][0]), COCO(example(iou_type)[0])
    loaded = read.loadRes(example(iou_type)[1])
    before = repr([parsed, read.dataset, loaded.dataset])
    capsys.readouterr()
    for gt in str(TASKS[iou_type][0]), packed[0], parsed[0], unread, read:
        for dt in str(TASKS[iou_type][1]), packed[1], parsed[1], loaded:
            assert evaluate(gt, dt, iou_type).to_dict() == expected
    assert repr([parsed, read.dataset, loaded.dataset]) == before
    assert unread.dataset == parsed[0]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("iou_type", TASKS)
def test_no_results_score_zero(iou_type):
    result = evaluate(TASKS[iou_type][0], [], iou_type)
    assert (result.stats["AP"], result.to_dict()["images"]["without_detections"]) == (0, 8)


def test_the_names_follow_max_dets_and_ap_is_taken_at_the_largest():
    gt, dt = dataset([truth(1), truth(1, THERE)]), [detection(1), detection(1, THERE)]
    stats = evaluate(gt, dt, max_dets=[300, 1]).stats
    assert " ".join(stats) == "AP AP50 AP75 APs APm APl AR1 AR300 ARs ARm ARl"
    assert (stats["AP"], stats["AR1"], stats["AR300"], stats["APl"]) == (1, 0.5, 1, -1)


def test_area_ranges_name_their_scores():
    gt = dataset([truth(1), truth(1, [20, 20, 30, 30])])
    stats = evaluate(gt, [detection(1)], area_ranges={"small": (0, 100), "the rest": (101, math.inf)}).stats
    assert list(stats)[3:] == ["AP_small", "AP_the rest", "AR1", "AR10", "AR100", "AR_small", "AR_the rest"]
    assert (stats["AR_small"], stats["AR_the rest"]) == (1, 0)


@pytest.mark.parametrize(("offset", "expected"), [(9e-7, 1), (-9e-7, 1), (2e-6, -1)])
def test_ap50_and_ap75_find_their_threshold_within_a_millionth(offset, expected):
    stats = evaluate(dataset([truth(1)]), [detection(1)], iou_thrs=[0.5 + offset, 0.75 + offset]).stats
    assert (stats["AP50"], stats["AP75"]) == pytest.approx((expected, expected))


def shifted():
    gt, dt = example()
    return gt, [each | {"category_id": [1, 3, 18].index(each["category_id"])} for each in dt]


@pytest.mark.parametrize(
    "category_map", [[1, 3, 18], (1, 3, 18), np.array([1, 3, 18]), {0: 1, 1: 3, 2: 18}, {"0": 1, "1": 3, "2": 18}]
)
@pytest.mark.filterwarnings("error")
def test_category_map_turns_labels_into_ids(category_map):
    assert evaluate(*shifted(), category_map=category_map).stats == evaluate(*example()).stats


def test_labels_that_look_like_indices_get_one_warning_that_names_the_option():
    with pytest.warns(HotcocoWarning, match="all classes are probably shifted.*category_map") as caught:
        evaluate(*shifted())
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"iou_type": "boxes"}, "iou_type must be one of bbox, segm, keypoints"),
        ({"protocol": "kitti"}, "protocol must be one of"),
        ({"image_ids": [1, 99]}, "image_ids has 99, which .*instances.json lacks"),
        ({"category_ids": ["1"]}, "category_ids has '1', which .* lacks: it has 1, of type int"),
        ({"max_dets": [10, 0]}, "max_dets must be whole numbers above 0"),
        ({"max_dets": []}, "max_dets must be"),
        ({"iou_thrs": [50, 75]}, "iou_thrs must be one or more numbers from 0 to 1"),
        ({"iou_thrs": [math.nan]}, "iou_thrs must be"),
        ({"sigmas": [0.1, 0]}, "sigmas must be one or more numbers above 0"),
        ({"area_ranges": {"tiny": (9, 1)}}, r"area_ranges\['tiny'\] must be \(low, high\)"),
        ({"area_ranges": {"all": (0, 1)}}, "cannot have the name 'all'"),
        ({"category_map": [1, 3]}, "category_map has no entry for the label 18"),
    ],
)
def test_a_bad_option_is_a_value_error_that_names_it(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(*TASKS["bbox"], **options)


@pytest.mark.parametrize("options", [{"category_map": "map.json"}, {"area_ranges": [(0, 1)]}, {"maxDets": [1]}])
def test_an_option_of_the_wrong_kind_is_a_type_error_that_names_it(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        evaluate(*TASKS["bbox"], **options)


@pytest.mark.parametrize("options", [{}, {"iou_thrs": [0, 0.3]}, {"image_ids": [2]}, {"class_agnostic": True}], ids=str)
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_a_result_without_shapes_has_the_same_scores_and_matches(iou_type, options, monkeypatch):
    monkeypatch.setattr(cells, "PAIRS_IN_A_PIECE", 3)
    monkeypatch.setattr(evaluation, "_MANY_DETECTIONS", 0)
    full, lean = (evaluate(*TASKS[iou_type], iou_type, keep_shapes=keep, **options) for keep in (True, False))
    assert lean.to_dict() == full.to_dict()
    np.testing.assert_equal(dict(lean.matches().detections), dict(full.matches().detections))
    with pytest.raises(ValueError, match="keep_shapes"):
        lean.confusion_matrix()


def test_a_large_evaluation_without_shapes_warns_from_a_sample_of_the_images(monkeypatch):
    monkeypatch.setattr(evaluation, "_MANY_DETECTIONS", 0)
    monkeypatch.setattr(evaluation, "_DETECTIONS_TO_CHECK", 100)
    objects = [{"id": n + 1, "image_id": n, "category_id": 1, "bbox": [90, 80, 20, 30]} for n in range(300)]
    gt = {"images": [{"id": n} for n in range(300)], "categories": [{"id": 1}], "annotations": objects}
    corners = [each | {"bbox": [90, 80, 110, 110], "score": 1 / each["id"]} for each in objects]
    with pytest.warns(HotcocoWarning, match="38 of 38 fit"):
        assert evaluate(gt, corners, keep_shapes=False).stats["AP"] == 0
