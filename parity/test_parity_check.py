"""`assert_parity` and `hotcoco parity`: they pass on agreement, and a single changed bit fails them."""

import gzip
import json
import multiprocessing
import sys
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest
from PIL import Image

import hotcoco
from hotcoco.cli import main
from hotcoco.testing import _side_by_side, assert_parity
from parity.cases import fixed_case
from parity.sides import OURS, REFERENCE, assert_identical
from parity.steps import index, score, write
from tests.support.programs import HOME, python


@pytest.fixture
def case():
    return fixed_case()


@pytest.fixture
def files(case, tmp_path):
    return [write(tmp_path / "gt.json", case.dataset), write(tmp_path / "dt.json", case.results)]


def flip_lowest_bit(array, place):
    array.view(f"u{array.itemsize}")[place] ^= 1


def spoil(monkeypatch, find, place):
    """Change one bit in hotcoco's finished evaluation."""
    summarize = hotcoco.COCOeval.summarize

    def spoiling(ev):
        summarize(ev)
        flip_lowest_bit(find(ev), place)

    monkeypatch.setattr(hotcoco.COCOeval, "summarize", spoiling)


@pytest.mark.parametrize(
    ("find", "place", "message"),
    [
        (
            lambda ev: ev.ious[2, 1],
            (3, 1),
            r"image 2, category 1, ious\[2, 1\]\[3, 1\]: pycocotools has 0\.\d+, hotcoco",
        ),
        (lambda ev: ev.evalImgs[10]["dtMatches"], (0, 1), r"image 1, category 2, area \[0, 1024\], .*'dtMatches'"),
        (lambda ev: ev.evalImgs[1]["dtIgnore"], (9, 0), "'dtIgnore'.*pycocotools has False, hotcoco has True"),
        (lambda ev: ev.eval["precision"], (1, 50, 1, 0, 2), r"category 2, .*maxDets 100, eval\['precision'\]\[1, 50,"),
        (lambda ev: ev.eval["recall"], (0, 0, 0, 1), r"category 1, .*maxDets 10, eval\['recall'\]"),
        (lambda ev: ev.eval["scores"], (0, 0, 0, 0, 0), r"eval\['scores'\]"),
        (lambda ev: ev.stats, 11, r"stats\[11\]: pycocotools has -1.0, hotcoco has -1.0000000000000002"),
    ],
    ids=["ious", "dtMatches", "dtIgnore", "precision", "recall", "scores", "stats"],
)
def test_one_changed_bit_fails(monkeypatch, files, find, place, message):
    spoil(monkeypatch, find, place)
    with pytest.raises(AssertionError, match=message):
        assert_parity(*files)


def test_one_changed_bit_in_the_scores_of_evaluate_fails(monkeypatch, files):
    result = hotcoco.evaluate(*files)
    result.stats["AR10"] = float(np.nextafter(result.stats["AR10"], 0))
    monkeypatch.setattr(_side_by_side, "evaluate", lambda *_, **__: result)
    with pytest.raises(AssertionError, match="AR10"):
        assert_parity(*files)


def test_a_changed_summary_fails(monkeypatch, files):
    summarize = hotcoco.COCOeval.summarize
    monkeypatch.setattr(hotcoco.COCOeval, "summarize", lambda ev: summarize(ev) or print())
    with pytest.raises(AssertionError, match="printed summary"):
        assert_parity(*files)


def test_it_prints_nothing_and_leaves_parsed_json_unchanged(capsys):
    case, untouched = fixed_case("segm"), fixed_case("segm")
    assert_parity(case.dataset, case.results, "segm")
    assert_identical(vars(untouched), vars(case))
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("lib", [OURS, REFERENCE], ids=["ours", "pycocotools'"])
def test_it_leaves_coco_objects_unchanged(lib, folder):
    case = fixed_case("segm")
    cocos, untouched = case.load(lib, folder), case.load(lib, folder)
    assert_parity(*cocos, "segm")
    assert_identical([index(coco) for coco in untouched], [index(coco) for coco in cocos])


def test_no_results(case, folder):
    assert_parity(case.dataset, write(folder / "none.json", []) if folder else [])


def test_files_that_only_our_reader_opens(case, tmp_path):
    (tmp_path / "gt.json").write_text(json.dumps(case.dataset), encoding="utf-8-sig")
    (tmp_path / "dt.json.gz").write_bytes(gzip.compress(json.dumps(case.results).encode()))
    assert_parity(tmp_path / "gt.json", tmp_path / "dt.json.gz")


def test_a_probable_mistake_is_reported_once(case):
    case.dataset["annotations"][0]["id"] = 0
    with pytest.warns(hotcoco.HotcocoWarning) as caught:
        assert_parity(case.dataset, case.results)
    assert len(caught) == 1


def test_id_zero_costs_pycocotools_a_match_and_evaluate_none(case, tmp_path, capsys):
    unchanged = hotcoco.evaluate(case.dataset, case.results).stats["AP"]
    case.dataset["annotations"][0]["id"] = 0
    paths = write(tmp_path / "gt.json", case.dataset), write(tmp_path / "dt.json", case.results)
    assert main(["parity", *paths]) == 0
    assert "an annotation has id 0" in capsys.readouterr().err
    (tmp_path / "export").mkdir()
    write(tmp_path / "export/_annotations.coco.json", case.dataset)
    assert main(["parity", str(tmp_path / "export"), paths[1]]) == 0
    assert "an annotation has id 0" in capsys.readouterr().err
    assert score(case.evaluator(REFERENCE))["stats"][0] < hotcoco.evaluate(*paths).stats["AP"] == unchanged


def test_input_that_only_we_accept_is_not_a_pass(case):
    del case.dataset["annotations"][0]["iscrowd"]
    with pytest.raises(ValueError, match=r"pycocotools fails on it \(KeyError: 'iscrowd'\)"):
        assert_parity(case.dataset, case.results)


def test_the_command_says_what_it_compared(files, capsys):
    assert main(["parity", *files]) == 0
    text = capsys.readouterr().out
    assert text.startswith("Identical to pycocotools 2.0.11")
    assert all(part in text for part in ("32 values", "16 records", "12 values", "pycocotools took", "hotcoco 0."))


def test_the_command_exits_with_1_on_a_difference(monkeypatch, files, capsys):
    spoil(monkeypatch, lambda ev: ev.ious[1, 2], (0, 0))
    assert main(["parity", *files]) == 1
    assert "image 1, category 2" in capsys.readouterr().out


def test_the_command_reads_standard_input(case, files, tmp_path):
    finished = python("-m", "hotcoco", "parity", files[0], "-", cwd=tmp_path, input=json.dumps(case.results))
    assert (finished.returncode, finished.stderr) == (0, "")


def test_the_command_refuses_swapped_files(files, capsys):
    assert main(["parity", *files[::-1]]) == 2
    assert "dt.json" in capsys.readouterr().err


STAND_IN_RUNS = {
    "faster-coco-eval": ["examples/instances.json", "examples/masks.json", "--iou-type", "segm", "--max-dets", "3"],
    "xtcocotools": ["examples/people.json", "examples/poses.json", "--iou-type", "keypoints"],
    "lvis": ["examples/lvis.json", "examples/boxes.json", "--iou-thrs", "0.5"],
    "panopticapi": ["examples/panoptic/gt.json", "examples/panoptic/pred.json"],
}


@pytest.mark.parametrize("package", STAND_IN_RUNS)
def test_the_command_checks_each_stand_in(package, monkeypatch, capsys):
    if package == "xtcocotools" and sys.version_info >= (3, 12):
        pytest.skip("xtcocotools cannot be installed on this Python")
    monkeypatch.chdir(HOME)
    monkeypatch.setattr(multiprocessing, "Pool", ThreadPool)
    command = ["parity", *STAND_IN_RUNS[package], "--package", package]
    assert main(command) == 0
    assert capsys.readouterr().out.startswith("Within 1e-12" if package.startswith("faster") else "Identical")

    def spoiled(*arguments, **options):
        curves = sample_curves(*arguments, **options)
        curves.recall[...] += 1e-11
        return curves

    sample_curves = hotcoco._core.curves.sample_curves
    monkeypatch.setattr(hotcoco._core.curves, "sample_curves", spoiled)
    monkeypatch.setattr(hotcoco.panoptic._tally, "panoptic_quality", lambda *counts: (0.5, 0.5, 0.5))
    assert main(command) == 1
    assert f"{package.replace('-', '_')} has" in capsys.readouterr().out


def test_assert_parity_takes_a_package(case):
    assert_parity(case.dataset, case.results, package="faster_coco_eval")
    with pytest.raises(hotcoco.InputError, match="Choose from"):
        assert_parity(case.dataset, case.results, package="scipy")


def test_the_findings_as_json(capsys, monkeypatch, files):
    assert main(["parity", *map(str, files), "--json"]) == 0
    findings = json.loads(capsys.readouterr().out)
    assert (findings["identical"], findings["difference"], findings["package_version"]) == (True, None, "2.0.11")
    assert findings["compared"]["stats"] == 12
    spoil(monkeypatch, lambda ev: ev.stats, 0)
    assert main(["parity", *map(str, files), "--json"]) == 1
    findings = json.loads(capsys.readouterr().out)
    assert findings["identical"] is False
    assert findings["difference"].startswith("stats[0]")


@pytest.mark.parametrize(
    ("format", "target", "iou_type"),
    [
        ("voc", "voc", "bbox"),
        ("cvat", "cvat.xml", "segm"),
        ("yolo", "yolo", "bbox"),
        ("yolo", "yolo", "segm"),
        ("yolo", "yolo", "keypoints"),
    ],
)
def test_other_formats_are_converted(capsys, monkeypatch, tmp_path, format, target, iou_type):
    names = {"bbox": ("instances", "boxes"), "segm": ("instances", "masks"), "keypoints": ("people", "poses")}
    gt, dt = (HOME / f"examples/{name}.json" for name in names[iou_type])
    dataset = json.loads(gt.read_text())
    dataset["annotations"][0]["difficult"] = 1
    hotcoco.io.write(dataset, tmp_path / target, format, **({"iou_type": iou_type} if format == "yolo" else {}))
    hotcoco.io.write(hotcoco.io.read(dt, gt=gt), tmp_path / "found", "yolo", iou_type=iou_type)
    command = ["parity", str(tmp_path / target), str(tmp_path / "found"), "--iou-type", iou_type, "--json"]
    if format == "yolo" and iou_type != "bbox":
        (tmp_path / "yolo/images/val").mkdir(parents=True, exist_ok=True)
        for image in dataset["images"]:
            Image.new("1", (image["width"], image["height"])).save(tmp_path / "yolo/images/val" / image["file_name"])
    elif format != "yolo":
        command += [
            "--names",
            str(write_lines(tmp_path / "names.txt", [each["name"] for each in dataset["categories"]])),
        ]

    assert main(command) == 0
    findings = json.loads(capsys.readouterr().out)
    assert findings["converted_from"] == [format, "yolo"]
    assert findings["compared"]["ious"] >= 5
    assert ("difficult" in str(findings.get("warnings"))) == (format in ("voc", "cvat"))
    spoil(monkeypatch, lambda ev: ev.stats, 0)
    assert main(command) == 1


def write_lines(path, lines):
    path.write_text("\n".join(lines))
    return path
