"""`hotcoco.semantic` and `hotcoco semantic`, on arrays and on a scratch copy of the example."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hotcoco import HotcocoWarning, InputError, __version__, semantic
from hotcoco.cli import main
from hotcoco.semantic import SemanticEval

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

EXAMPLE = Path(__file__).parents[2] / "examples/semantic"
# Sky, road, car and person, as counted in the example's drawings.
CONFUSIONS = [[36, 3, 0, 0], [0, 29, 1, 0], [0, 2, 12, 0], [1, 1, 0, 3]]


@pytest.fixture(autouse=True)
def scratch_example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "example"))


def labels(path):
    with Image.open(path) as image:
        return np.array(image)


def arrays(side):
    return [labels(path) for path in sorted(Path(side).iterdir())]


def confusions(*arguments, **options):
    return semantic.evaluate(*arguments, **options).confusion_matrix.tolist()


def test_the_example_scores_as_counted_on_paper():
    result = semantic.evaluate("gt", "pred", ["sky", "road", "car", "person", "bus"])
    assert result.confusion_matrix[:4, :4].tolist() == CONFUSIONS
    ious, pixels = np.array([36 / 40, 29 / 36, 12 / 15, 3 / 5]), np.array([39, 30, 14, 5])
    expected = {"mIoU": ious.mean(), "fwIoU": ious @ pixels / 88, "mAcc": np.mean([36, 29, 12, 3] / pixels)}
    assert result.stats == pytest.approx(expected | {"aAcc": 80 / 88}, abs=1e-15)
    assert result.per_class[2] == {"id": 2, "name": "car", "IoU": 0.8, "Acc": 12 / 14, "TP": 12, "FP": 1, "FN": 2}
    assert (result.per_class[4]["IoU"], result.per_class[4]["Acc"], result.num_images) == (None, None, 2)
    assert semantic.evaluate("gt", "pred").stats == result.stats


def test_a_class_that_is_only_predicted_counts_in_miou_but_not_in_macc():
    assert semantic.evaluate([[1, 1]], [[1, 2]]).stats == {"mIoU": 0.25, "fwIoU": 0.5, "mAcc": 0.5, "aAcc": 0.5}


def test_every_form_of_input_agrees():
    gt, pred = arrays("gt"), arrays("pred")
    assert confusions(gt, pred) == confusions(np.stack(gt), np.stack(pred).astype(">i8")) == CONFUSIONS
    assert confusions([each.tolist() for each in gt], np.stack(pred)) == CONFUSIONS
    assert confusions([gt[0], gt[1].T], (pred[0], pred[1].T)) == CONFUSIONS
    assert confusions(sorted(Path("gt").iterdir()), sorted(Path("pred").iterdir())) == CONFUSIONS
    assert confusions("gt/street.png", "pred/street.png") == confusions(gt[1], pred[1])
    assert semantic.evaluate(np.stack(gt), np.stack(pred)).num_images == 2


@pytest.mark.parametrize("kind", ["L", "LA", "RGB", "RGBA", "I;16", "P", "P of two bits"])
def test_every_kind_of_png_agrees(kind):
    for path in Path("pred").iterdir():
        image = Image.fromarray(labels(path).astype(np.uint16 if kind == "I;16" else np.uint8))
        if kind.startswith("P"):
            image.putpalette([9, 9, 9] * (256 if kind == "P" else 4))  # The colours say nothing.
        (image if kind.startswith(("P", "I")) else image.convert(kind)).save(path)
    assert confusions("gt", "pred") == CONFUSIONS


def test_masks_of_one_bit():
    for side, mask in {"gt": [[True, True, False]], "pred": [[True, False, False]]}.items():
        Image.fromarray(np.array(mask)).save(f"{side}.png")
    assert confusions("gt.png", "pred.png") == [[1, 0], [1, 1]]


def test_files_pair_across_subfolders_and_suffixes():
    for path in list(Path("gt").iterdir()):
        Path("gt", path.stem).mkdir()
        shutil.copy(path, f"gt/{path.stem}/{path.stem}_color.png")
        path.rename(f"gt/{path.stem}/{path.stem}_labels.PNG")
    Path("pred/._street.png").write_bytes(b"a resource fork")
    with pytest.raises(InputError, match=r"no prediction for .*junction_color.png, nor for 3 more.*--gt-suffix"):
        confusions("gt", "pred")
    assert confusions("gt", "pred", gt_suffix="_labels") == CONFUSIONS


def test_files_of_one_name_pair_by_their_subfolders():
    for path in [*Path("gt").iterdir(), *Path("pred").iterdir()]:
        path.with_suffix("").mkdir()
        path.rename(path.with_suffix("") / "0.png")
    assert confusions("gt", "pred") == CONFUSIONS


@pytest.mark.parametrize(("ignore_index", "dtype"), [(-100, np.int64), (-1, np.int8), (65535, np.uint16), (4, int)])
def test_other_ignore_indices(ignore_index, dtype):
    gt = np.stack(arrays("gt")).astype(int)
    gt = np.where(gt == 255, ignore_index, gt).astype(dtype)
    assert confusions(gt, np.stack(arrays("pred")), ignore_index=ignore_index) == CONFUSIONS


def test_predicting_the_ignore_index_is_a_miss_and_any_label_may_lie_on_it():
    result = semantic.evaluate([[1, 1, 255]], [[1, 255, 77]], 2)
    assert (result.stats["mIoU"], result.per_class[1]["FN"]) == (0.5, 1)


def test_reducing_the_zero_label():
    assert confusions([[0, 1, 2, 2, 255]], [[1, 0, 1, 0, 1]], 2, reduce_zero_label=True) == [[1, 0], [1, 1]]


def test_streaming_merging_and_pickling():
    parts = [SemanticEval(), SemanticEval(), SemanticEval()]
    assert parts[0].stats == dict.fromkeys(["mIoU", "fwIoU", "mAcc", "aAcc"], -1.0)
    for part, gt, pred in zip(parts[1:], arrays("gt"), arrays("pred"), strict=True):
        for rows in zip(gt, pred, strict=True):
            part.update(*rows)
        parts[0].merge(pickle.loads(pickle.dumps(part)))
    assert parts[0].confusion_matrix.tolist() == CONFUSIONS
    with pytest.raises(InputError, match="classes is None against 4"):
        parts[0].merge(SemanticEval(4, ignore_index=None))
    parts[0].reset()
    assert (parts[0].confusion_matrix.size, parts[0].num_images) == (0, 0)


def test_updates_from_several_threads_all_count():
    evaluator = SemanticEval()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda label: evaluator.update([[label]], [[label]]), range(200)))
    assert np.array_equal(evaluator.confusion_matrix, np.eye(200))


@pytest.mark.parametrize(
    ("gt", "pred", "message"),
    [
        ([[0, 3]], [[0, 0]], "gt holds the label 3, but there are 3 classes.*reduce_zero_label"),
        ([[0, 250]], [[0, 0]], "gt holds the label 250.*ignore_index"),
        ([[0, -1]], [[0, 0]], "negative.*ignore_index"),
        ([[[0]], [[0]]], [[[0]], [[3]]], r"pred\[1\] holds the label 3"),
        ([[0, 1]], [[0.2, 0.8]], "must hold integers.*argmax"),
        ([[0, 1]], [[0], [1]], r"shape \(1, 2\)"),
        ([[0, 1], [0]], [[0]], "ragged"),
        ([[[0]], [[0]]], [[[0]]], "gt has 2 label maps, but pred has 1"),
        ("gt/street.png", [[0]], "both be paths, or both be arrays"),
        ("gt", "pred/street.png", "street.png is a file"),
        ("gt", "pred", "junction.png holds the label 3"),
    ],
)
def test_bad_input_is_named_and_adds_nothing(gt, pred, message):
    evaluator = SemanticEval(3)
    with pytest.raises(InputError, match=message):
        evaluator.update(gt, pred)
    assert (evaluator.confusion_matrix.sum(), evaluator.num_images) == (0, 0)


@pytest.mark.parametrize("options", [{"classes": 0}, {"classes": "abc"}, {"classes": [1, 2]}, {"ignore_index": 0.5}])
def test_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        SemanticEval(**options)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "pred has no prediction for gt.street.png"),
        (lambda path: path.write_bytes(path.read_bytes()[:50]), "street.png cannot be read as a PNG"),
        (lambda path: Image.new("RGB", (8, 6), "red").save(path), "street.png holds colours"),
        (lambda path: Image.fromarray(np.uint8([[[0, 0], [0, 9]] * 4] * 6)).save(path), "in its alpha channel"),
        (lambda path: Image.new("L", (4, 3)).save(path), "street.png is 4x3 pixels"),
        (lambda path: Image.new("I;16", (8, 6), 60000).save(path), "label 60000, but the limit is 4096"),
    ],
)
def test_a_bad_file_is_named(spoil, message, capsys):
    spoil(Path("pred/street.png"))
    with pytest.raises(InputError, match=message):
        confusions("gt", "pred")
    assert main(["semantic", "gt", "pred"]) == 2
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("gt", "pred", "options", "message"),
    [
        ([[1, 2, 3, 4]], [[0, 1, 2, 3]], {}, "1 as 0.*pass reduce_zero_label"),
        ([[1, 2, 3, 4]], [[1, 2, 3, 4]], {"reduce_zero_label": True}, "0 as 1.*drop reduce_zero_label"),
        ([[7, 8, 11, 26]], [[0, 1, 2, 13]], {}, "7 as 0, 8 as 1, 11 as 2"),
        ([[0, 1]], [[1, 0]], {}, "0 as 1, 1 as 0"),
        ([[0, 255]], [[0, 255]], {"ignore_index": 255}, "ignore_index=None"),
        ([[255]], [[0]], {"classes": 5}, "every pixel of the ground truth is ignored"),
    ],
)
def test_a_probable_mistake_gets_one_warning(gt, pred, options, message):
    with pytest.warns(HotcocoWarning, match=message) as caught:
        semantic.evaluate(gt, pred, **options).to_dict()
    assert len(caught) == 1


def test_a_bad_model_gets_no_warning():
    gt = np.stack(arrays("gt"))
    for pred in [0 * gt, *np.random.default_rng(0).integers(0, 4, (50, *gt.shape))]:
        assert semantic.evaluate(gt, pred).stats["mIoU"] < 0.3


def test_a_folder_that_two_workers_have_scored_counts_once():
    evaluator = semantic.evaluate("gt", "pred")
    evaluator.merge(semantic.evaluate([Path("gt/street.png")], ["pred/street.png"]))
    assert (evaluator.confusion_matrix.tolist(), evaluator.num_images) == (CONFUSIONS, 2)


@pytest.mark.parametrize(
    ("image_ids", "message"), [([1], "2 label maps, but 1 image_ids"), ([1, 0.5], "image_ids: 0.5")]
)
def test_bad_image_ids(image_ids, message):
    with pytest.raises(InputError, match=message):
        SemanticEval().update(np.stack(arrays("gt")), np.stack(arrays("pred")), image_ids=image_ids)


def test_the_command_reads_names_as_every_other_does(capsys):
    Path("data.yaml").write_text("path: .\nnames:\n  0: sky\n  1: road\n  2: car\n  3: person\n")
    assert main(["semantic", "gt", "pred", "--classes", "data.yaml", "--json"]) == 0
    assert [row["name"] for row in json.loads(capsys.readouterr().out)["per_class"]] == ["sky", "road", "car", "person"]
    Path("data.yaml").write_text("names: {1: sky, 2: road, 3: car, 4: person}")
    Path("classes.txt").write_text("sky\n\nroad\ncar\nperson\n")
    for file, message in {"data.yaml": "from 0, with no gap", "classes.txt": "line 2 is empty"}.items():
        assert main(["semantic", "gt", "pred", "--classes", file]) == 2
        assert message in capsys.readouterr().err


def test_the_command(capsys):
    result = semantic.evaluate("gt", "pred", Path("classes.txt").read_text().split())
    assert main(["semantic", "gt", "pred", "--classes", "classes.txt", "--per-class"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith(str(result)) and printed in (EXAMPLE.parents[1] / "docs/semantic.md").read_text()
    assert main(["semantic", "gt", "pred", "--classes", "classes.txt", "--json", "--fail-under", "mIoU=0.8"]) == 1
    document = json.loads(capsys.readouterr().out)
    assert document == result.to_dict() and (document["version"], document["stats"]) == (__version__, result.stats)
    assert main(["semantic", "gt", "pred", "--ignore-index", "none", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["stats"]["aAcc"] == 80 / 96


def test_a_folder_under_two_mounts_counts_once():
    shutil.copytree("gt", "mounted/labels")
    shard = pickle.dumps(semantic.evaluate(Path("mounted/labels").resolve(), "pred"))
    assert b"mounted" not in shard
    evaluator = semantic.evaluate("gt", "pred")
    evaluator.merge(pickle.loads(shard))
    assert (evaluator.confusion_matrix.tolist(), evaluator.num_images) == (CONFUSIONS, 2)
    with pytest.warns(HotcocoWarning, match="come twice, starting with image 'street.png'"):
        evaluator.update("gt/street.png", "pred/street.png")
    assert evaluator.num_images == 2


def scans(*maps):
    """A folder for each map, in which it has the same name."""
    paths = [Path(f"scan{number}/000.png") for number in range(len(maps))]
    for path, pixels in zip(paths, maps, strict=True):
        path.parent.mkdir()
        Image.fromarray(np.uint8(pixels)).save(path)
    return paths


def test_equal_files_in_two_folders_of_one_evaluator_are_two_images():
    paths, evaluator = scans([[0, 1]], [[0, 1]]), SemanticEval()
    for path in paths:
        evaluator.update(path, path)
    evaluator.merge(semantic.evaluate(paths, paths))
    assert evaluator.confusion_matrix.tolist() == [[2, 0], [0, 2]]


def test_files_of_one_name_on_several_workers_are_several_images():
    evaluator = SemanticEval()
    for path in 2 * scans([[0, 0]], [[0, 0]], [[0, 1]], [[1, 0]]):
        evaluator.merge(semantic.evaluate(path, path))
    assert evaluator.confusion_matrix.tolist() == [[6, 0], [0, 2]]
