"""Finding mistakes in the ground truth, by rule and on mistakes planted in real annotations."""

import copy
import csv
import json
import random
from collections import Counter
from xml.etree import ElementTree

import pytest

from hotcoco import analysis, evaluate
from hotcoco.cli import main
from tests.support.detections import HERE, TASKS, THERE, dataset, detection, truth

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")
KINDS = ("missing", "wrong_class", "misplaced")


def issues_of(truths, detections, **names):
    return analysis.label_issues(evaluate(dataset(truths, **names), detections))


def test_each_kind_is_found_and_ranked_by_confidence():
    truths = [truth(1), truth(1, image=2), truth(1, image=3)]
    found = [detection(1), detection(2, THERE, 0.7), detection(2, image=2), detection(1, [5, 0, 10, 10], 0.8, image=3)]
    issues = issues_of(truths, found).issues
    assert [(each["kind"], each["confidence"], each["gt_id"], each["row"], each["dt_name"]) for each in issues] == [
        ("wrong_class", 0.9, 2, 2, "dog"),
        ("misplaced", 0.8, 3, 3, "cat"),
        ("missing", 0.7, None, 1, "dog"),
    ]
    assert issues[2]["bbox"] == THERE


@pytest.mark.parametrize(
    "second", [detection(1, score=0.8), detection(2, score=0.8), detection(3, THERE, 0.4), detection(2, THERE)]
)
def test_duplicates_confirmed_labels_weak_detections_and_crowds_raise_no_doubt(second):
    assert issues_of([truth(1), truth(2, THERE, iscrowd=1)], [detection(1), second]).issues == []


def test_an_object_keeps_its_likeliest_issue():
    (issue,) = issues_of([truth(1)], [detection(2, score=0.6), detection(3, score=0.8)]).issues
    assert (issue["gt_name"], issue["dt_name"]) == ("cat", "owl")


def test_issues_are_listed_only_while_they_keep_in_proportion_to_the_true_positives():
    scores = [0.99 - at / 250 for at in range(100)]
    truths = [truth(1, image=image) for image in range(1, 101)]
    found = [detection(1, score=score, image=image) for image, score in enumerate(scores, 1)]
    unlabelled = [detection(1, THERE, score, image) for image, score in enumerate(scores[5::10], 1)]
    invented = [detection(1, THERE, 0.55, image) for image in range(50, 90)]
    result = evaluate(dataset(truths, num_images=100), found + unlabelled + invented)
    assert [issue["image_id"] for issue in analysis.label_issues(result).issues] == list(range(1, 11))
    assert len(analysis.label_issues(result, min_score=0.5).issues) == 50


def test_the_saved_table_keeps_names_as_text(tmp_path):
    issues_of([truth(1)], [detection(2, HERE)], names=["=1+1", 'a,"b"\né']).save(tmp_path / "issues.csv")
    with open(tmp_path / "issues.csv", encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["kind"], row["gt_name"], row["dt_name"], row["width"]) == ("wrong_class", "'=1+1", 'a,"b"\né', "10.0")


def planted(gt, seed):
    """Spoil a tenth of the objects. Gives the dataset, and each mistake's kind and true annotation."""
    rng, spoiled, mistakes = random.Random(seed), copy.deepcopy(gt), []
    objects = [each for each in spoiled["annotations"] if not each["iscrowd"]]
    for number, each in enumerate(rng.sample(objects, len(objects) // 10)):
        mistakes.append((kind := KINDS[number % 3], copy.deepcopy(each)))
        if kind == "missing":
            spoiled["annotations"].remove(each)
        elif kind == "wrong_class":
            each["category_id"] = rng.choice([c["id"] for c in gt["categories"] if c["id"] != each["category_id"]])
        else:
            axis = rng.randrange(2)
            each["bbox"][axis] += rng.choice([-1, 1]) * rng.uniform(0.4, 0.7) * each["bbox"][axis + 2]
    return spoiled, mistakes


def iou(a, b):
    width, height = (max(min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


def reveals(issue, kind, original):
    if issue["kind"] != kind or issue["image_id"] != original["image_id"]:
        return False
    return iou(issue["bbox"], original["bbox"]) >= 0.5 if kind == "missing" else issue["gt_id"] == original["id"]


def measured(real_data, min_score):
    """The precision and the recall of each kind, over ten plantings."""
    gt, dt = (json.loads((real_data / "detr" / f"{name}.json").read_text()) for name in ("instances", "detr_800"))
    listed, made, found = Counter(), Counter(), Counter()
    for seed in range(10):
        spoiled, mistakes = planted(gt, seed)
        issues = analysis.label_issues(evaluate(spoiled, dt), min_score=min_score).issues
        listed.update(issue["kind"] for issue in issues)
        made.update(kind for kind, _ in mistakes)
        found.update(kind for kind, original in mistakes if any(reveals(each, kind, original) for each in issues))
    return {kind: (round(found[kind] / listed[kind], 2), round(found[kind] / made[kind], 2)) for kind in KINDS}


@pytest.mark.parametrize(
    ("min_score", "stated"),
    [
        (0.5, {"missing": (0.05, 0.62), "wrong_class": (0.41, 0.57), "misplaced": (0.22, 0.58)}),
        (None, {"missing": (0.62, 0.25), "wrong_class": (0.82, 0.33), "misplaced": (0.58, 0.24)}),
    ],
)
def test_the_precision_and_recall_that_the_docs_state(real_data, min_score, stated):
    assert measured(real_data, min_score) == stated


def test_two_commands_send_just_the_doubted_images_to_cvat(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gt, dt = (str(real_data / "detr" / name) for name in ("instances.json", "detr_800.json"))
    assert main(["check", gt, dt, "--issues", "issues.csv"]) == 0
    assert main(["convert", gt, "doubted.xml", "--image-ids", "issues.csv"]) == 0
    doubted = {issue["file_name"] for issue in analysis.label_issues(evaluate(gt, dt)).issues}
    assert {image.get("name") for image in ElementTree.parse("doubted.xml").iter("image")} == doubted != set()


def test_the_command_needs_results_to_write_issues(tmp_path, capsys):
    assert main(["check", str(TASKS["bbox"][0]), "--issues", str(tmp_path / "issues.csv")]) == 2
    assert "--issues needs RESULTS" in capsys.readouterr().err


def test_a_box_with_a_nan_is_no_missing_label():
    found = [detection(1, [float("nan"), 0, 10, 10]), detection(1, THERE)]
    assert [(each["kind"], each["row"]) for each in issues_of([truth(1)], found).issues] == [("missing", 1)]
