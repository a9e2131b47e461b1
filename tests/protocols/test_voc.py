"""`protocol="voc"`: the worked example, and the rules against a plain implementation."""

import json
import random

import pytest

import hotcoco
from hotcoco.cli import main
from tests.support.programs import output
from tests.support.snippets import ROOT

EXAMPLE = ROOT / "examples" / "voc"


def test_the_worked_example(capsys):
    printed = dict(map(str.split, output(EXAMPLE / "by_hand.py", cwd=ROOT).splitlines()))
    assert printed == {"ranking": "ADBGEHCF", "verdicts": "TTFTFFTF", "AP": "0.664286", "evaluate": "0.664286"}
    assert main(["eval", str(EXAMPLE / "gt.json"), str(EXAMPLE / "results.json"), "--protocol", "voc", "--json"]) == 0
    assert round(json.loads(capsys.readouterr().out)["stats"]["AP"], 6) == 0.664286


def plain_iou(a, b):
    width, height = (max(0, min(a[n] + a[n + 2], b[n] + b[n + 2]) - max(a[n], b[n])) for n in (0, 1))
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


def is_difficult(ann):
    return int(ann.get("difficult", 0)) or ann.get("iscrowd", 0)


def plain_ap(anns, results, threshold):
    """One class. None if it has nothing to find."""
    taken, verdicts = [], []
    for result in sorted(results, key=lambda result: -result["score"]):
        own = [ann for ann in anns if ann["image_id"] == result["image_id"]]
        best = max(own, key=lambda ann: plain_iou(ann["bbox"], result["bbox"]), default=None)
        if best is None or plain_iou(best["bbox"], result["bbox"]) < threshold:
            verdicts.append(False)
        elif not is_difficult(best):
            verdicts.append(best["id"] not in taken)
            taken.append(best["id"])
    precision = [sum(verdicts[: at + 1]) / (at + 1) for at in range(len(verdicts))]
    count = sum(not is_difficult(ann) for ann in anns)
    return sum(max(precision[at:]) for at, hit in enumerate(verdicts) if hit) / count if count else None


def generated(seed):
    """Ids start at 0, scores and IoUs tie, and one cell may hold over 100 detections."""
    rng = random.Random(seed)

    def placed(count):
        box = [*rng.choices([0, 4, 8], k=2), *rng.choices([8, 16, 16, 1e5], k=2)]
        return {"image_id": rng.randrange(count), "category_id": rng.randrange(count // 2 + 1), "bbox": box}

    flags = [{}, {}, {}, {"difficult": "0"}, {"difficult": 1}, {"difficult": True}, {"iscrowd": 1}]
    anns = [placed(5) | {"id": number} | rng.choice(flags) for number in range(25)]
    spreads = [5] * 50 + [1] * rng.choice([0, 0, 120])
    results = [placed(spread) | {"score": rng.choice([0.2, 0.5, 0.5, 0.9])} for spread in spreads]
    categories = [{"id": number, "name": f"class {number}"} for number in range(4)]
    return {"images": [{"id": number} for number in range(6)], "categories": categories, "annotations": anns}, results


def loaded(gt, results):
    coco = hotcoco.COCO(gt)
    dt = coco.loadRes([dict(result) for result in results])
    assert dt.anns
    return coco, dt


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("form", ["parsed", "files", "objects"])
@pytest.mark.parametrize("options", [{}, {"image_ids": [3, 1]}, {"iou_thrs": 0.3}, {"class_agnostic": True}], ids=str)
def test_against_a_plain_implementation(seed, form, options, tmp_path):
    gt, results = inputs = generated(seed)
    if form == "files":
        inputs = tmp_path / "gt.json", tmp_path / "dt.json"
        for path, contents in zip(inputs, (gt, results), strict=True):
            path.write_text(json.dumps(contents))
    result = hotcoco.evaluate(*(loaded(*inputs) if form == "objects" else inputs), protocol="voc", **options)

    def of_class(records, category):
        records = [each for each in records if each["image_id"] in options.get("image_ids", range(6))]
        return [each for each in records if category in (each["category_id"], -1)]

    expected = [
        plain_ap(of_class(gt["annotations"], row["id"]), of_class(results, row["id"]), options.get("iou_thrs", 0.5))
        for row in result.per_class
    ]
    assert [row["AP"] for row in result.per_class] == pytest.approx(expected, abs=1e-12)
    defined = [ap for ap in expected if ap is not None]
    assert result.stats == {"AP": pytest.approx(sum(defined) / len(defined), abs=1e-12)}


def test_boxes_have_no_extra_pixel():
    """With one, the first IoU would be 5.9 / 11."""
    cell = {"image_id": 1, "category_id": 1}
    gt = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [cell | {"id": 1, "bbox": [0, 0, 10, 10]}]}
    results = ([cell | {"bbox": [0, 0, 10, height], "score": 1}] for height in (4.9, 5))
    assert [hotcoco.evaluate(gt, each, protocol="voc").stats["AP"] for each in results] == [0, 1]


def test_no_results_score_zero():
    assert hotcoco.evaluate(EXAMPLE / "gt.json", [], protocol="voc").stats == {"AP": 0}
