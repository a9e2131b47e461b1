"""The CI gate and the analyses on the command line, and the fingerprint behind the gate."""

import copy
import json
import pickle
import shutil
import warnings
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest

from hotcoco import COCO, InputError, StreamingEval, analysis, evaluate
from hotcoco.cli import main
from hotcoco.cli.markdown import escaped, verbatim
from tests.support.detections import EXAMPLES, TASKS, THERE, dataset, detection, example, truth
from tests.support.programs import output
from tests.support.streams import fed, pairs_of

NAME = "<b>tv, a=b|@c</b>"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """In a folder with 20 cats, 20 of `NAME` and one owl. `new.json` loses half of `NAME`, and the owl."""
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "examples"))
    places = [(category, image) for category in (1, 2) for image in range(1, 21)] + [(3, 1)]
    save("gt.json", dataset([truth(category, image=image) for category, image in places], ["cat", NAME, "owl"], 20))
    save("old.json", found := [detection(category, score=1 - image / 50, image=image) for category, image in places])
    save("new.json", found[:30])
    save("baseline.json", evaluate("gt.json", "old.json").to_dict())

    def run(command, *more):
        try:
            status = main([*command.split(), *more])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


def save(name, document):
    Path(name).write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 0, ""),
        (["--max-drop", "AP=0.5"], 0, ""),
        (["--max-drop", "AP50=0.6,AP=0.4"], 1, "AP fell by 0.4983, from 1.0000 to 0.5017, and may fall by 0.4 at most"),
        (["--max-drop", "AP/cat=0"], 0, ""),
        (["--max-drop", f"AR/{NAME}=0.5"], 0, ""),
        (["--max-drop", f"AR/{NAME}=0.49,AP=0.9"], 1, f"AR/{NAME} fell by 0.5"),
        (["--max-drop", "AP/*=0.6"], 0, "skips 1 of 3 classes, with fewer objects than --min-objects 10"),
        (["--max-drop", "AP/*=0.6", "--min-objects", "1"], 1, "AP/owl fell by 1"),
        (["--fail-under", "cat=0.9,AP50/1=0.9"], 0, ""),
        (["--fail-under", "AP/2=0.9"], 1, f"AP/{NAME} is 0.50"),
        (["--fail-under", "AP/owl=0.9"], 2, "AP/owl checks nothing, since the class has fewer objects than"),
        (["--max-drop", "AP/*=0.9", "--min-objects", "21"], 2, "checks nothing, since every class has fewer objects"),
        (["--fail-under", "recall=0.1"], 2, "recall needs a threshold on the score"),
        (["--score", "0.5", "--max-drop", "recall=0.1"], 2, "the baseline has no recall at a threshold"),
        (["--score", "2", "--fail-under", "precision=0.1"], 2, "no detection is kept"),
        (["--fail-under", "AP/cow=0.9"], 2, "no class with the name or id 'cow'"),
        (["--max-drop", "mAP=0.1"], 2, "no score named 'mAP', only AP, AP50"),
        (["--max-drop", "APl=0.1"], 2, "APl is undefined in this run"),
        (["--max-drop", "AP=2"], 2, "not a fraction"),
        (["--max-drop", "AP=0.1,AP50"], 2, "expected NAME=AMOUNT"),
        (["--iou-thrs", "0.5"], 2, "their iou_thrs differs"),
        (["--category-ids", "cat"], 2, "their category_ids differ"),
    ],
)
def test_floors_and_drops(run, flags, status, message):
    found, _, err = run("eval gt.json new.json --baseline baseline.json", *flags)
    assert (found, message in err, bool(err)) == (status, True, bool(message))


@pytest.mark.parametrize("protocol", ["coco", "ultralytics", "voc"])
@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("recall=0.3", "recall is 0.268"),
        ("F1=0.5", "F1 is 0.423"),
        ("recall/cat=0.3", "recall/cat is 0.25,"),
        ("F1/*=0.5", "F1/cat is 0.4,"),
    ],
)
def test_with_a_score_the_floors_are_about_that_threshold(run, protocol, limit, message):
    command = f"eval gt.json old.json --protocol {protocol} --fail-under {limit},precision=1 --score"
    assert run(command, "0.01")[0] == 0
    status, _, err = run(command, "0.89")
    assert status == 1 and message in err


def test_a_drop_at_a_threshold_needs_a_baseline_at_that_threshold(run):
    Path("baseline.json").write_text(run("eval gt.json old.json --score 0.5 --json")[1])
    command = "eval gt.json new.json --baseline baseline.json --max-drop"
    assert run(command, "recall/cat=0", "--score", "0.5")[::2] == (0, "")
    status, _, err = run(command, "recall=0.2", "--score", "0.5")
    assert status == 1 and "from 1.0000 to 0.7317" in err
    status, _, err = run(command, "recall=0.9", "--score", "0.7")
    assert status == 2 and "at a score of 0.5, not 0.7" in err


@pytest.mark.parametrize(
    ("protocol", "part", "change"),
    [
        ("lvis", "images", {"neg_category_ids": []}),
        ("lvis", "images", {"not_exhaustive_category_ids": [1]}),
        ("lvis", "categories", {"frequency": "f"}),
        ("open-images", "images", {"neg_category_ids": [2]}),
    ],
)
def test_a_baseline_is_refused_if_a_field_that_the_protocol_reads_has_changed(run, protocol, part, change):
    gt = json.loads(Path("gt.json").read_text())
    for image in gt["images"]:
        image |= {"neg_category_ids": [2, 3], "not_exhaustive_category_ids": []}
    for category in gt["categories"]:
        category["frequency"] = "r"
    save("gt.json", gt)
    before = evaluate(gt, "old.json", protocol=protocol)
    save("baseline.json", before.to_dict())
    command = f"eval gt.json old.json --protocol {protocol} --baseline baseline.json"
    gt["images"][5] |= {"neg_category_ids": [3, 2, 3], "license": 4}
    save("gt.json", gt)
    assert run(command)[0] == 0
    gt[part][0] |= change
    save("gt.json", gt)
    status, _, err = run(command)
    assert status == 2 and "fields of its images or categories" in err
    with pytest.raises(InputError, match="fields of its images"):
        analysis.compare(before, evaluate(gt, "old.json", protocol=protocol))


def test_a_baseline_is_shown_beside_the_scores(run):
    assert "AR100     1.000  0.500  -0.5000" in run("eval gt.json new.json --baseline baseline.json")[1]
    changes = json.loads(run("eval gt.json new.json --baseline baseline.json --json")[1])["baseline"]
    assert (changes["AR100"], changes["APl"]["change"]) == ({"baseline": 1, "value": 0.5, "change": -0.5}, None)


def test_a_baseline_for_other_ground_truth_is_refused(run):
    gt = json.loads(Path("gt.json").read_text())
    save("gt.json", gt | {"annotations": gt["annotations"][:30]})
    status, out, err = run("eval gt.json new.json --baseline baseline.json --max-drop AP=0.01")
    assert (status, out) == (2, "") and "baseline.json" in err and "different ground truth" in err


def test_what_is_no_baseline_is_refused(run):
    good = json.loads(Path("baseline.json").read_text())
    assert "needs --baseline" in run("eval gt.json new.json --max-drop AP=0.1")[2]
    for bad in [], {"stats": {}}, good | {"stats": {"AP": "high"}}, good | {"per_class": [{"id": []}]}:
        save("bad.json", bad)
        assert run("eval gt.json new.json --baseline bad.json")[::2] == (
            2,
            "hotcoco: bad.json is not a baseline: make one by running this command with --json\n",
        )


def test_warnings_are_in_the_json_and_fail_a_strict_run(run):
    save("baseline.json", json.loads(Path("baseline.json").read_text()) | {"fingerprint": None})
    assert run("eval gt.json old.json --strict")[::2] == (0, "")
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        status, out, _ = run("eval gt.json old.json --baseline baseline.json --json")
        assert (status, ["has no fingerprint" in each for each in json.loads(out)["warnings"]]) == (0, [True])
        warnings.simplefilter("ignore")
        assert run("eval gt.json old.json --baseline baseline.json --strict")[0] == 1


def test_compare_fails_only_on_a_fall_beyond_the_noise(run):
    save("nearly.json", json.loads(Path("old.json").read_text())[1:])
    pairs = ("old.json new.json", "new.json old.json", "old.json nearly.json")
    assert [run(f"compare gt.json {pair} --fail-on-regression")[0] for pair in pairs] == [1, 0, 0]
    status, out, _ = run("compare gt.json old.json new.json --json --resamples 50 --seed 2 --confidence 0.8")
    a, b = (evaluate("gt.json", name) for name in ("old.json", "new.json"))
    expected = analysis.compare(a, b, resamples=50, seed=2, confidence=0.8).to_dict()
    assert (status, json.loads(out)) == (0, expected | {"changes": ANY})
    assert run("compare gt.json old.json")[0] == 2


@pytest.mark.parametrize("flags", ["--image-ids 1,2,3", "--group-by width", "--resamples 1"])
def test_a_comparison_without_an_interval_cannot_pass_the_gate(run, flags):
    assert run(f"compare gt.json old.json new.json {flags}")[::2] == (0, "")
    status, out, err = run(f"compare gt.json old.json new.json {flags} --fail-on-regression")
    assert status == 2 and "B cannot be told from A" in out and "cannot judge. There are no intervals" in err


@pytest.mark.parametrize(
    "command",
    [
        "eval gt.json new.json --baseline baseline.json --max-drop AP/*=0.1 --per-class",
        "compare gt.json old.json new.json --fail-on-regression --per-class",
    ],
)
def test_markdown_keeps_names_as_text(run, command):
    status, out, _ = run(command, "--markdown")
    assert (status, "<b>" in out) == (1, False) and "- **Failed:** " in out
    assert r"| &lt;b&gt;tv, a=b\|@&#8203;c&lt;/b&gt; |" in out


def test_markdown_is_utf8_whatever_the_code_page(run):
    save("gt.json", dataset([truth(1)], ["猫 é"]))
    save("new.json", [detection(1)])
    command = ["-m", "hotcoco", "eval", "gt.json", "new.json", "--per-class", "--markdown"]
    assert "| 猫 é |" in output(*command, cwd=".", variables={"PYTHONIOENCODING": "cp1252"}, encoding="utf-8")


def test_markup_links_and_fences_are_defused():
    assert escaped("![a](https://b) www.c.org *d*\n`e`") == r"!\[a\](https\://b) www\.c.org \*d\* \`e\`"
    assert verbatim("a ``` b") == "````text\na ``` b\n````"


def test_the_analyses_on_the_command_line(run):
    result, command = evaluate("instances.json", "boxes.json"), "eval instances.json boxes.json"
    flags = "--score 0.5 --errors --interval --slice-by crowding"
    values = {name: getattr(analysis, name)(result) for name in ("errors", "lrp", "calibration", "interval")}
    values["operating_point"], slices = analysis.operating_point(result, score=0.5), analysis.slices(result, "crowding")
    values["calibration"] = analysis.calibration(result, min_score=0.5)
    expected = {name: value.to_dict() for name, value in values.items()} | {"slices": {"crowding": slices.to_dict()}}
    expected["threshold_choice"] = "--score 0.5"
    assert json.loads(run(f"{command} {flags} --json")[1]) == result.to_dict() | expected
    text = run(f"{command} {flags}")[1]
    assert all(str(value) in text for value in (result, slices, *values.values()))
    for flag, options in ("", {}), ("recall=0.4 --confidence 0.5", {"recall": 0.4, "confidence": 0.5}):
        assert str(analysis.operating_point(result, **options)) in run(f"{command} --score {flag}")[1]
    save("logits.json", [detection(1, score=7)])
    assert "Left out: calibration has a meaning only" in run("eval gt.json logits.json --errors")[1]


@pytest.mark.parametrize("iou_type", TASKS)
def test_the_fingerprint_does_not_depend_on_the_form_or_the_detections(iou_type):
    gt, dt = example(iou_type)
    expected = evaluate(*TASKS[iou_type], iou_type)
    shuffled = {key: gt[key][::-1] for key in ("images", "categories")}
    shuffled["annotations"] = [each | {"id": 1000 - each["id"]} for each in gt["annotations"][::-1]]
    others = [evaluate(form, dt[:3], iou_type, iou_thrs=[0.6]) for form in (shuffled, COCO(str(TASKS[iou_type][0])))]
    others.append(fed(StreamingEval(iou_type, gt=gt, box_format="xywh"), pairs_of(gt, dt, iou_type)[::-1]).compute())
    if iou_type == "bbox":
        pairs = pairs_of(gt, dt)
        for side in (side for pair in pairs for side in pair):
            side["boxes"] = np.reshape(side["boxes"], (-1, 2, 2)).cumsum(axis=1).reshape(-1, 4).astype(np.float32)
        others += [fed(StreamingEval(keep_shapes=keeps), pairs).compute() for keeps in (False, True)]
    others += [pickle.loads(pickle.dumps(each)) for each in others]
    assert {each.to_dict()["fingerprint"] for each in others} == {expected.fingerprint}
    part = evaluate(gt, dt, iou_type, image_ids=[1, 2]).fingerprint
    assert {each.subset([2, 1]).fingerprint for each in others} == {part} != {expected.fingerprint}


def test_the_fingerprint_follows_whatever_can_change_a_score():
    gt = dataset([truth(1), truth(2, THERE)])
    # Baselines store these, so they must stay.
    assert [evaluate(gt, [], kind).fingerprint for kind in ("bbox", "segm")] == ["b6285b829b007ab2", "21e37169afc19869"]
    changed = [copy.deepcopy(gt) for _ in range(7)]
    first, second = zip(*(each["annotations"] for each in changed), strict=True)
    first[0].update(truth(1, [0.5, 0, 10, 10]))
    first[1]["iscrowd"], first[2]["area"], first[3]["image_id"] = 1, 5000, 2
    first[4]["category_id"], second[4]["category_id"] = 2, 1
    changed[5]["images"].pop()
    changed[6]["annotations"].pop()
    assert len({evaluate(each, []).fingerprint for each in (gt, *changed)}) == 8


def test_the_fingerprint_of_poses_follows_the_area_that_scales_oks():
    gt, dt = example("keypoints")
    before = evaluate(gt, dt, "keypoints").fingerprint
    gt["annotations"][0]["area"] += 2
    assert evaluate(gt, dt, "keypoints").fingerprint != before


def test_classes_can_be_named_wherever_their_ids_can():
    gt, dt = example()
    (dog,) = (each["id"] for each in gt["categories"] if each["name"] == "dog")
    expected = evaluate(gt, dt, category_ids=[dog])
    assert evaluate(gt, dt, category_ids="dog").to_dict() == expected.to_dict()
    for known in {"gt": gt}, {"names": {dog: "dog"}}:
        streamed = fed(StreamingEval(category_ids=["dog", dog], box_format="xywh", **known), pairs_of(gt, dt))
        assert streamed.compute().per_class == expected.per_class
    assert np.array_equal(evaluate(gt, dt).curves(category_ids=["dog"]).precision, expected.curves().precision)
    with pytest.raises(InputError, match="1 and 3 are both named 'cat'"):
        evaluate(dataset([], ["cat", "dog", "cat"]), [], category_ids=["cat"])


def test_the_flat_dict_has_only_defined_scores_under_distinct_keys():
    result = evaluate(dataset([truth(1), truth(3)], ["crane", "dog", "crane"]), [detection(3)])
    flat = result.to_flat_dict("val/", per_class=True)
    assert {key: flat.pop(key) for key in list(flat)[-2:]} == pytest.approx(
        {"val/AP/crane (1)": 0, "val/AP/crane (3)": 1}
    )
    assert flat == {f"val/{key}": score for key, score in result.stats.items() if score >= 0} and "val/APl" not in flat


def test_a_name_that_reads_like_a_numbered_twin_keeps_its_own_key():
    result = evaluate(dataset([truth(1), truth(2), truth(3)], ["crane", "crane", "crane (1)"]), [detection(3)])
    by_class = {key: score for key, score in result.to_flat_dict(per_class=True).items() if "/" in key}
    assert by_class == pytest.approx({"AP/crane (1)'": 0, "AP/crane (2)": 0, "AP/crane (1)": 1})


@pytest.mark.parametrize("earlier", ["0.85", "best", "precision=0.9"])
def test_a_drop_needs_a_baseline_whose_threshold_was_chosen_alike(run, earlier):
    Path("baseline.json").write_text(run(f"eval gt.json old.json --score {earlier} --json")[1])
    command = "eval gt.json old.json --baseline baseline.json --max-drop recall=0 --score"
    assert run(command, earlier)[0] == 0
    status, _, err = run(command, "precision=0.5")
    assert status == 2 and f"is at --score {earlier}, not at --score precision=0.5" in err


def test_a_refused_baseline_of_another_version_says_so(run):
    baseline = json.loads(run("eval gt.json old.json --json")[1])
    save("baseline.json", baseline | {"version": "0.1.9", "fingerprint": "0" * 16})
    status, _, err = run("eval gt.json old.json --baseline baseline.json")
    assert status == 2 and "It is from hotcoco 0.1.9" in err
