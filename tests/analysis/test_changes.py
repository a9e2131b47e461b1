"""What changed between two models, by rule and beside a slow, plain version."""

import json
import math
import random

import pytest

from hotcoco import InputError, StreamingEval, analysis, evaluate, mask
from hotcoco.cli import main
from tests.support.detections import HERE, TASKS, THERE, crowded, dataset, detection, example, truth
from tests.support.streams import fed, pairs_of

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def listed(changes):
    keys = {
        "newly_found": "gt_id",
        "newly_missed": "gt_id",
        "new_false_positives": "row",
        "fixed_false_positives": "row",
    }
    return {name: sorted(row[key] for row in getattr(changes, name)) for name, key in keys.items()}


def plain_outcomes(gt, dt, score, iou, shape):
    """Match as COCO does. Gives the ids of the found objects, and the false positives by their rows."""
    found, false = set(), {}
    for row, each in sorted(enumerate(dt), key=lambda pair: -pair[1]["score"]):
        if each["score"] < score:
            break
        near = [
            (not other.get("iscrowd"), mask.iou([shape(each)], [shape(other)], [other.get("iscrowd", 0)])[0, 0], at)
            for at, other in enumerate(gt["annotations"])
            if is_alike(each, other) and other["id"] not in found
        ]
        counts, _, at = max((pair for pair in near if pair[1] >= iou), default=(None, 0, 0))
        if counts:
            found.add(gt["annotations"][at]["id"])
        elif counts is None:
            false[row] = each
    return found, false


def is_alike(one, other):
    return (one["image_id"], one["category_id"]) == (other["image_id"], other["category_id"])


def plain_changes(gt, a, b, scores, iou=0.5, shape=lambda each: each["bbox"]):
    found_a, false_a = plain_outcomes(gt, a, scores[0], iou, shape)
    found_b, false_b = plain_outcomes(gt, b, scores[1], iou, shape)

    def is_among(each, others):
        return any(is_alike(each, other) and mask.iou([shape(each)], [shape(other)], [0]) >= iou for other in others)

    return {
        "newly_found": sorted(found_b - found_a),
        "newly_missed": sorted(found_a - found_b),
        "new_false_positives": sorted(row for row in false_b if not is_among(false_b[row], false_a.values())),
        "fixed_false_positives": sorted(row for row in false_a if not is_among(false_a[row], false_b.values())),
    }


@pytest.mark.parametrize(("score", "iou"), [((0.3, 0.5), 0.5), ((0, 0), 0.75)])
def test_crowded_scenes_agree_with_a_plain_version(score, iou):
    for seed in range(25):
        (gt, a), b = crowded(seed), crowded(seed + 100)[1]
        found = analysis.changes(evaluate(gt, a), evaluate(gt, b), score=score, iou=iou)
        assert listed(found) == plain_changes(gt, a, b, score, iou)


def test_detr_at_two_sizes(real_data):
    gt, a, b = (
        json.loads((real_data / f"detr/{name}.json").read_text()) for name in ("instances", "detr_480", "detr_800")
    )
    found = analysis.changes(evaluate(gt, a), evaluate(gt, b))
    assert (found.stats["newly_missed"], found.stats["newly_found"]) == (37, 42)
    assert listed(found) == plain_changes(gt, a, b, found.scores)


def test_each_change_says_where_and_what():
    gt = dataset([truth(1), truth(2, THERE, image=2)])
    gt["images"][1]["file_name"] = "2.jpg"
    a = evaluate(gt, [detection(1), detection(3, THERE), detection(3, [50, 0, 9, 9])])
    b = evaluate(gt, [detection(3, [31, 30, 10, 10]), detection(2, [30, 30, 10, 9], 0.7, image=2), detection(2, THERE)])
    found = analysis.changes(a, b)
    where = {"image_id": 2, "file_name": "2.jpg", "category_id": 2, "name": "dog"}
    assert found.newly_found == [where | {"gt_id": 2, "bbox": THERE, "score": 0.7, "row": 1}]
    assert listed(found) == {
        "newly_found": [2],
        "newly_missed": [1],
        "new_false_positives": [2],
        "fixed_false_positives": [2],
    }
    assert found.scores == (0.9, 0.7) and "objects: 1 newly found, 1 newly missed" in str(found)


def test_false_masks_are_compared_as_masks():
    def model(*corners):
        (rle,) = mask.frPyObjects([list(corners)], 64, 64)
        return evaluate(
            dataset([truth(1)]), [{"image_id": 1, "category_id": 2, "score": 1, "segmentation": rle}], "segm"
        )

    upper, lower = model(0, 0, 40, 0, 40, 40), model(0, 0, 0, 40, 40, 40)
    assert [analysis.changes(upper, other).stats["new_false_positives"] for other in (upper, lower)] == [0, 1]


@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
@pytest.mark.parametrize("iou_type", TASKS)
def test_the_same_model_has_no_changes_in_whatever_form_it_came(iou_type, protocol):
    gt, dt = example(iou_type)
    dt += [each | {"image_id": gt["images"][0]["id"], "score": 0.7} for each in dt[-3:]]
    a = evaluate(gt, dt, iou_type, protocol=protocol)
    assert analysis.operating_point(a, score=0.6).stats["fp"]
    random.Random(0).shuffle(gt["annotations"])
    stream = StreamingEval(iou_type, protocol=protocol, gt=gt, box_format="xywh", keep_shapes=True)
    for b in evaluate(gt, dt[::-1], iou_type, protocol=protocol), fed(stream, pairs_of(gt, dt, iou_type)).compute():
        assert set(analysis.changes(a, b, score=0.6).stats.values()) == {0}


@pytest.mark.parametrize("box", [[5, 5, 0, 0], [math.nan] * 4])
def test_a_false_positive_without_extent_is_the_same_as_its_copy(box):
    result = evaluate(dataset([truth(1)]), [detection(1, box)])
    assert set(analysis.changes(result, result).stats.values()) == {0}


def test_what_cannot_be_compared_is_refused():
    result = evaluate(dataset([truth(1)]), [detection(1, HERE)])
    with pytest.raises(InputError, match="different ground truth"):
        analysis.changes(result, evaluate(dataset([truth(2)]), []))
    with pytest.raises(InputError, match="or a pair"):
        analysis.changes(result, result, score=[0.1, 0.2, 0.3])


def test_the_command_prints_the_counts(capsys):
    gt, a = TASKS["bbox"]
    b = a.with_name("boxes_v2.json")
    expected = analysis.changes(evaluate(gt, a), evaluate(gt, b), score=(0.5, 0.6))
    command = ["compare", str(gt), str(a), str(b), "--score", "0.5,0.6"]
    for flags in [], ["--markdown"]:
        assert main([*command, *flags]) == 0 and str(expected) in capsys.readouterr().out
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["changes"] == {"stats": expected.stats, "scores": [0.5, 0.6], "iou": 0.5}
