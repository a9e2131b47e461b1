"""`analysis.check` and `hotcoco check`."""

import json
import threading
import warnings

import pytest

from hotcoco import COCO, HotcocoWarning, InputError, analysis, evaluate, mask
from hotcoco.cli import main
from tests.checks.test_checks import BOX_MISTAKES, scene, with_boxes
from tests.support.streams import example

SQUARE = [[10, 10, 40, 10, 40, 40, 10, 40]]


def counts(found):
    return {(finding.check, finding.severity): finding.count for finding in found.findings}


def flawed():
    gt, _ = scene(images=8)
    small = mask.frPyObjects(SQUARE, 50, 50)[0]
    square = {"bbox": [10, 10, 30, 30], "area": 900}
    changes = [
        {"id": 0},
        {"id": 3},
        {},
        {"image_id": 99},
        {"category_id": "1"},
        {"bbox": [1, 2, 3]},
        {"bbox": [1, 2, 0, 4]},
        {"bbox": [600, 2, 300, 4]},
        {"segmentation": [[1, 2, 3, 4]]},
        square | {"segmentation": small | {"counts": small["counts"].decode()}},
        square | {"segmentation": SQUARE, "area": 90},
        {"segmentation": SQUARE, "bbox": [10, 10, 90, 90], "area": 900},
        {"category_id": 77},
    ]
    for annotation, change in zip(gt["annotations"], changes, strict=False):
        annotation.update(change)
    gt["annotations"].append(gt["annotations"][-1] | {"id": 100})
    del gt["annotations"][-3]["category_id"]
    gt["images"][1]["file_name"] = "1.jpg"
    return gt


def test_all_flaws_are_reported_at_once():
    errors = ["missing field", "duplicate id", "unknown image", "unknown class", "broken box", "broken mask"]
    errors += ["mask size", "empty box", "evaluation"]
    warnings = ["outside the image", "duplicate annotation", "area and mask", "box and mask", "id 0"]
    warnings += ["retyped id", "duplicate name", "class without objects"]
    found = analysis.check(flawed())
    assert counts(found) == {(name, "error"): 1 for name in errors} | {(name, "warning"): 1 for name in warnings}
    assert "  annotation 4 has image_id 99" in str(found).splitlines()
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["findings"][1]["examples"] == ["annotation 3"]


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"segmentation": {"size": [480, 640], "counts": [5, 5]}}, "broken mask"),
        ({"segmentation": {"size": [480, 640], "counts": [5, 10**6]}}, "broken mask"),
        ({"segmentation": [*SQUARE, [1, 2]]}, "broken mask"),
        ({"area": float("nan")}, "broken area"),
        ({"area": -1}, "broken area"),
    ],
)
def test_flaws_that_an_evaluation_of_boxes_lets_pass(change, rule):
    gt, _ = scene(images=8)
    gt["annotations"][0].update(change)
    assert counts(analysis.check(gt))[rule, "error"] == 1


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({"poly": [10, 10, 50, 20, 45, 40, 5, 30]}, {"iou_type": "obb"}),
        ({"bbox": [30, 30, 20, 10, 45]}, {"protocol": "dota", "angle_convention": "detectron2"}),
        ({"bbox": [], "segmentation": SQUARE}, {"iou_type": "segm"}),
    ],
)
def test_a_shape_that_is_scored_is_no_error(shape, options):
    gt, _ = scene(images=1)
    gt["annotations"] = [{"id": 1, "image_id": 1, "category_id": 1, **shape}]
    assert analysis.check(gt, **options).stats["errors"] == 0


def test_two_spellings_of_a_class():
    gt, _ = scene(images=8)
    gt["categories"][1]["name"], gt["categories"][2]["name"] = "Guinea hen", "guinea_hen"
    [found] = [each for each in analysis.check(gt).findings if each.check == "similar names"]
    assert found.examples == ["'Guinea hen' and 'guinea_hen'"]


def test_a_flaw_in_a_label_file_is_named_by_its_file_and_line(tmp_path):
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/attic.txt").write_text("0 0.2 0.2 0.1 0.1\n")
    (tmp_path / "labels/cellar.txt").write_text("0 0.4 0.4 0.1 0.1\n0 0.5 0.5 0 0\n")
    [found] = [each for each in analysis.check(tmp_path / "labels").findings if each.check == "empty box"]
    assert "cellar.txt, line 2" in found.examples[0]


def test_statistics():
    gt, results = example()
    found = analysis.check(COCO(gt), results)
    assert (found.stats["errors"], found.stats["images"], found.stats["objects"]) == (0, 8, len(gt["annotations"]))
    assert sum(row["objects"] for row in found.per_class) == len(gt["annotations"])


def test_the_evaluation_s_checks_run_too():
    gt, results = scene()
    assert ("misaligned", "warning") in counts(analysis.check(gt, with_boxes(gt, results, BOX_MISTAKES["corners"][0])))
    gt["annotations"] = [gt["annotations"][0] | {"id": n, "bbox": [n, 0, 9, 9]} for n in range(1, 151)]
    assert ("over the limit", "warning") in counts(analysis.check(gt))


@pytest.mark.parametrize("name", ["coco/instances_val2014_100.json", "detr/instances.json"])
def test_real_annotations_have_no_flaw_but_unused_classes(real_data, name):
    assert set(counts(analysis.check(real_data / name))) == {("class without objects", "warning")}


def test_what_is_no_dataset_is_refused():
    with pytest.raises(InputError, match="no list of objects under 'categories'"):
        analysis.check({"images": [], "annotations": []})


def test_the_command_exits_with_1_on_an_error(tmp_path, capsys):
    (tmp_path / "gt.json").write_text(json.dumps(flawed()))
    assert main(["check", str(tmp_path / "gt.json"), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["stats"]["errors"] == 9
    assert main(["check", "examples/instances.json", "examples/boxes.json"]) == 0


def test_the_command_takes_the_protocol_that_its_warning_recommends(capsys):
    assert main(["check", "examples/lvis.json"]) == 0
    assert "--protocol lvis" in capsys.readouterr().out
    assert main(["check", "examples/lvis.json", "--protocol", "lvis"]) == 0
    assert "--protocol lvis" not in capsys.readouterr().out


def test_results_bring_the_labels_that_they_doubt():
    gt, results = example()
    found, expected = analysis.check(gt, results), analysis.label_issues(evaluate(gt, results))
    assert expected.issues
    assert found.to_dict()["label_issues"] == expected.to_dict()
    assert str(found).endswith(str(expected))
    assert "label_issues" not in analysis.check(gt).to_dict()


def test_a_check_leaves_other_threads_their_warnings():
    gt, results = scene(images=8)
    unknown = [each | {"category_id": 99} for each in results]

    def beside_another_thread(detections, objects):
        assert warnings.filters == filters
        other = threading.Thread(target=evaluate, args=(gt, unknown))
        other.start()
        other.join()
        return [[0.0] * len(objects)] * len(detections)

    with pytest.warns(HotcocoWarning, match="99"):
        filters = list(warnings.filters)
        found = analysis.check(gt, results[:1], similarity=beside_another_thread)
    assert not any("99" in finding.message for finding in found.findings)
