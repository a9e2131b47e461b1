"""PanopticEval, pq_compute and `hotcoco panoptic`, on a scratch copy of the example."""

import json
import pickle
import shutil
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hotcoco import HotcocoWarning, InputError, __version__, panoptic
from hotcoco.cli import main
from hotcoco.io._sources.png import Png
from hotcoco.panoptic import PanopticEval, pq_compute

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

EXAMPLE = Path(__file__).parents[2] / "examples" / "panoptic"
THING = [{"id": 7, "isthing": 1}]


@pytest.fixture(autouse=True)
def scratch_example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "example"))


def load(name):
    return json.loads(Path(name).read_text())


def edit(name, change):
    document = load(name)
    change(document)
    Path(name).write_text(json.dumps(document))


def segments(document):
    return document["annotations"][1]["segments_info"]


def colours(path):
    with Image.open(path) as image:
        return np.array(image)


def score():
    return PanopticEval("gt.json", "pred.json").results()


def test_the_example_scores_as_counted_on_paper():
    person, car, *_ = PanopticEval("gt.json", "pred.json").per_class
    # One person is found with 3 of 4 pixels, one is missed, and a prediction on the crowd is ignored.
    assert person == {
        **{"id": 1, "name": "person", "isthing": True},
        **{"PQ": 0.75 / 1.5, "SQ": 0.75, "RQ": 1 / 1.5, "TP": 1, "FP": 0, "FN": 1},
    }
    assert (car["PQ"], car["TP"], car["FP"], car["FN"]) == ((5 / 7 + 4 / 6) / 2.5, 2, 1, 0)
    assert score()["Things"]["pq"] == (person["PQ"] + car["PQ"]) / 2


def test_pq_compute_prints_the_table_and_returns_the_results(capsys):
    evaluator = PanopticEval("gt.json", "pred.json")
    assert pq_compute(Path("gt.json"), Path("pred.json")) == evaluator.results()
    assert capsys.readouterr().out == f"{evaluator}\n"
    assert "All       |  64.7   74.4   86.7     4" in str(evaluator)


def test_evaluate_answers_like_the_other_families():
    result = panoptic.evaluate("gt.json", "pred.json")
    shutil.rmtree("pred")
    assert result.results()["All"]["pq"] == result.stats["PQ"] == pytest.approx(0.6470, abs=5e-4)
    assert list(result.to_dict())[:2] == ["version", "stats"]


def test_evaluating_twice_counts_once():
    evaluator = PanopticEval("gt.json", "pred.json")
    evaluator.evaluate()
    first = evaluator.per_class
    evaluator.evaluate()
    assert evaluator.per_class == first


def test_parsed_json_works_with_named_folders_and_is_left_alone():
    expected, gt, pred = score(), load("gt.json"), load("pred.json")
    Path("pred").rename("elsewhere")
    assert PanopticEval(gt, pred, gt_folder="gt", pred_folder=Path("elsewhere")).results() == expected
    assert (gt, pred) == (load("gt.json"), load("pred.json"))
    with pytest.raises(ValueError, match="gt_folder is needed"):
        PanopticEval(gt, pred)


def test_label_maps_in_memory_give_the_files_result():
    gt, pred = load("gt.json"), load("pred.json")
    evaluator = PanopticEval.from_categories(gt["categories"])
    for truth, prediction in zip(gt["annotations"], pred["annotations"], strict=True):
        gt_map, pred_map = (colours(f"{side}/{truth['file_name']}") @ [1, 256, 65536] for side in ("gt", "pred"))
        evaluator.update(gt_map, truth["segments_info"], pred_map, prediction["segments_info"])
        evaluator = pickle.loads(pickle.dumps(evaluator))
    evaluator.evaluate()
    assert evaluator.results() == score()


def test_a_bad_image_adds_nothing():
    evaluator = PanopticEval.from_categories(THING)
    good, unknown = {"id": 1, "category_id": 7}, {"id": 2, "category_id": 8}
    with pytest.raises(ValueError, match="segment 2 has category_id 8"):
        evaluator.update([[1, 0]], [good], [[1, 2]], [good, unknown])
    assert evaluator.results() == PanopticEval.from_categories(THING).results()


def test_an_evaluator_of_files_starts_no_work_by_being_shown():
    evaluator = PanopticEval("gt.json", "pred.json")
    assert (repr(evaluator), evaluator._repr_html_()) == ("<PanopticEval, images to score: 2>", None)
    evaluator.evaluate()
    assert repr(evaluator) == str(evaluator)


def test_shards_of_files_merge_and_share_an_image():
    gt, pred = load("gt.json"), load("pred.json")
    shard = PanopticEval(gt | {"annotations": gt["annotations"][1:]}, pred, gt_folder="gt", pred_folder="pred")
    shard.merge(PanopticEval("gt.json", "pred.json"))
    assert shard.to_dict() == panoptic.evaluate("gt.json", "pred.json").to_dict()


def test_an_iou_above_one_warns():
    evaluator, pixels, segment = (
        PanopticEval.from_categories(THING),
        np.ones((10, 10), int),
        {"id": 1, "category_id": 7},
    )
    with pytest.warns(HotcocoWarning, match="states an area of 80.* its IoU is 1.25"):
        evaluator.update(pixels, [segment | {"area": 80}], pixels, [segment])
    assert evaluator.stats["PQ"] == 1.25


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("gt.json", lambda gt: gt["annotations"].append(gt["annotations"][0]), "gt.json lists image 1 more than once"),
        ("pred.json", lambda pred: pred.update(categories=[{"id": 0, "name": "person"}]), "'person' the id 0"),
    ],
)
def test_only_the_drop_in_scores_files_that_contradict_themselves(name, spoil, message):
    edit(name, spoil)
    with pytest.raises(InputError, match=message):
        score()
    with pytest.warns(HotcocoWarning, match=message):
        assert pq_compute("gt.json", "pred.json")["All"]["n"] == 4


def test_a_row_with_nothing_to_score_is_zeros():
    evaluator = PanopticEval.from_categories([*THING, {"id": 8, "isthing": True}])
    evaluator.update([[1]], [{"id": 1, "category_id": 7}], [[1]], [{"id": 1, "category_id": 7}])
    assert evaluator.results()["Stuff"] == {"pq": 0.0, "sq": 0.0, "rq": 0.0, "n": 0}
    assert evaluator.results()["per_class"][8] == {"pq": 0.0, "sq": 0.0, "rq": 0.0}
    assert [evaluator.stats[name] for name in ("PQ", "PQ_th", "PQ_st")] == [1.0, 1.0, -1.0]
    assert evaluator.per_class[1]["PQ"] is None


def test_boxes_and_segmentations_are_never_read():
    expected = score()
    edit("gt.json", lambda gt: segments(gt)[0].update(bbox="none", segmentation=3))
    assert score() == expected


def test_extra_predictions_are_not_scored():
    expected = score()
    edit("pred.json", lambda pred: pred["annotations"].append({"image_id": 9, "file_name": "", "segments_info": []}))
    assert score() == expected


@pytest.mark.parametrize("kind", ["rgba", "palette", "palette with transparency"])
def test_other_kinds_of_png_give_the_same_result(kind):
    expected = score()
    for path in [*Path("pred").iterdir(), Path("gt/1.png")]:
        rgb = colours(path)
        if kind == "rgba":
            alpha = np.random.default_rng(0).integers(0, 256, rgb.shape[:2], np.uint8)
            Image.fromarray(np.dstack([rgb, alpha])).save(path)
            continue
        palette, indices = np.unique(rgb.reshape(-1, 3), axis=0, return_inverse=True)
        image = Image.fromarray(indices.reshape(rgb.shape[:2]).astype(np.uint8))
        image.putpalette(palette.tobytes())
        image.save(path, **({} if kind == "palette" else {"transparency": 0}))
    assert score() == expected


def repeat_images(count):
    for name in ("gt.json", "pred.json"):
        document = load(name)
        document["annotations"] = [document["annotations"][i % 2] | {"image_id": i} for i in range(count)]
        Path(name).write_text(json.dumps(document))


def test_threads_and_rounds_change_nothing(monkeypatch):
    repeat_images(170)
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "1")
    expected = score()
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "5")
    monkeypatch.setattr("hotcoco._utils.progress.TASKS_A_THREAD", 2)
    assert score() == expected


def test_label_maps_are_not_kept(monkeypatch):
    decode, maps, alive = Png.colours, [], []

    def watched(png):
        label_map = decode(png)
        maps.append(weakref.ref(label_map))
        alive.append(sum(each() is not None for each in maps))
        return label_map

    monkeypatch.setattr(Png, "colours", watched)
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "2")
    repeat_images(60)
    score()
    assert len(alive) == 120 and max(alive) <= 2


BAD_INPUT = {
    "missing prediction": (
        lambda: edit("pred.json", lambda pred: pred["annotations"].pop()),
        r"pred.json has no prediction for gt.2.png \(image 2 of gt.json\)",
    ),
    "missing PNG": (lambda: Path("pred/2.png").unlink(), r"pred.+2.png"),
    "missing folder": (lambda: shutil.rmtree("pred"), "pred is not a folder.*--pred-folder"),
    "empty PNG": (lambda: Path("gt/2.png").write_bytes(b""), "gt.2.png cannot be read as a PNG"),
    "truncated PNG": (
        lambda: Path("pred/2.png").write_bytes(Path("pred/2.png").read_bytes()[:60]),
        "pred.2.png cannot be read as a PNG",
    ),
    "JPEG": (lambda: Image.new("RGB", (8, 6)).save("pred/2.png", "jpeg"), "pred.2.png .* it is a JPEG"),
    "huge PNG": (
        lambda: Path("pred/2.png").write_bytes(Path("pred/2.png").read_bytes()[:16] + b"\0\1\0\0" * 4),
        "pred.2.png is 65536x65536 pixels, above the limit",
    ),
    "BGR": (lambda: Image.fromarray(colours("pred/2.png")[..., ::-1]).save("pred/2.png"), "Red and blue are exchanged"),
    "image ids as text": (
        lambda: edit("pred.json", lambda pred: pred["annotations"][0].update(image_id="1")),
        r"no prediction for gt.1.png \(image 1 of gt.json\). It has image '1' instead",
    ),
    "greyscale PNG": (lambda: Image.new("L", (8, 6)).save("pred/2.png"), "pred.2.png is greyscale"),
    "other size": (
        lambda: Image.new("RGB", (6, 8)).save("pred/2.png"),
        "pred.2.png is 6x8 pixels, but gt.2.png is 8x6 pixels",
    ),
    "only in the PNG": (
        lambda: edit("pred.json", lambda pred: segments(pred).pop()),
        r"pred.2.png \(image 2 of pred.json\).* has pixels, but is not listed",
    ),
    "only in the JSON": (
        lambda: edit("pred.json", lambda pred: segments(pred).append({"id": 9, "category_id": 1})),
        r"pred.2.png \(image 2 of pred.json\).* segment 9 is listed, but has no pixels",
    ),
    "unknown category": (
        lambda: edit("pred.json", lambda pred: segments(pred)[0].update(category_id=9)),
        "pred.json.* category_id 9",
    ),
    "malformed segment": (
        lambda: edit("gt.json", lambda gt: segments(gt)[0].update(id="1")),
        r'gt.json: annotations\[1\]: segments_info\[0\]: "id" must be',
    ),
    "unhashable image id": (
        lambda: edit("pred.json", lambda pred: pred["annotations"][0].update(image_id=[1])),
        r'pred.json: annotations\[0\]: "image_id" must be',
    ),
    "no isthing": (
        lambda: edit("gt.json", lambda gt: gt["categories"][2].pop("isthing")),
        r'gt.json: categories\[2\]: "isthing" is missing',
    ),
    "files swapped": (lambda: shutil.copy("pred.json", "gt.json"), 'gt.json: .* "categories"'),
    "a list of results": (lambda: Path("pred.json").write_text("[]"), 'pred.json: .* "annotations"'),
    "instance annotations": (
        lambda: edit("pred.json", lambda pred: pred["annotations"][0].pop("segments_info")),
        "pred.json: .* not a panoptic annotation",
    ),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_is_named(case, capsys):
    spoil, message = BAD_INPUT[case]
    spoil()
    with pytest.raises(FileNotFoundError if case in ("missing PNG", "missing folder") else InputError, match=message):
        score()
    assert main(["panoptic", "gt.json", "pred.json"]) == 2
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda gt: segments(gt).pop(),
        lambda gt: segments(gt).append({"id": 9, "category_id": 1}),
        lambda gt: segments(gt)[0].update(category_id=9),
    ],
)
def test_flawed_ground_truth_is_scored_with_a_warning(spoil):
    expected = score()
    edit("gt.json", spoil)
    with pytest.warns(HotcocoWarning, match=r"gt.2.png \(image 2 of gt.json\): ground-truth segment"):
        assert score() != expected


def test_a_damaged_png_is_refused_or_read_right():
    expected, intact = score(), Path("pred/2.png").read_bytes()
    outcomes = []
    for position in range(len(intact)):
        Path("pred/2.png").write_bytes(intact[:position] + bytes([intact[position] ^ 4]) + intact[position + 1 :])
        try:
            outcomes.append(score() == expected)
        except InputError as error:
            assert "2.png" in str(error)
    assert all(outcomes) and len(outcomes) <= 12  # The end marker holds no pixels.


def exchange_image_ids(pred):
    first, second = pred["annotations"]
    first["image_id"], second["image_id"] = second["image_id"], first["image_id"]


def predict_nothing(pred):
    for annotation in pred["annotations"]:
        annotation["segments_info"] = []
        Image.new("RGB", (8, 6)).save(f"pred/{annotation['file_name']}")


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("gt.json", lambda gt: segments(gt)[0].update(area=100), "states an area of 100 but has"),
        ("gt.json", lambda gt: gt["annotations"].clear(), "ground truth has no segment to score"),
        ("pred.json", lambda pred: segments(pred).append(segments(pred)[0]), r"annotations\[1\] lists .* twice"),
        ("pred.json", exchange_image_ids, "gives 2.png the image id that the ground truth gives 1.png"),
        ("pred.json", predict_nothing, "predictions have no segment"),
    ],
)
def test_a_probable_mistake_gets_one_warning(name, spoil, message):
    edit(name, spoil)
    with pytest.warns(HotcocoWarning, match=message) as caught:
        score()
    assert len(caught) == 1


def test_listing_void_as_a_segment_warns():
    with pytest.warns(HotcocoWarning, match="id 0 means void"):
        PanopticEval.from_categories(THING).update([[0]], [{"id": 0, "category_id": 7}], [[0]], [])


def perfect_masks(labels_of, images):
    """An evaluator that has seen six segments an image, of categories 0 to 5, predicted as `labels_of()`."""
    evaluator = PanopticEval.from_categories([{"id": key, "isthing": 1} for key in range(7)])
    label_map = [[1, 2, 3, 4, 5, 6]]
    for _ in range(images):
        gt, pred = ([{"id": n + 1, "category_id": k} for n, k in enumerate(keys)] for keys in (range(6), labels_of()))
        evaluator.update(label_map, gt, label_map, pred)
    return evaluator


def test_shifted_categories_warn_once():
    evaluator = perfect_masks(lambda: range(1, 7), 2)
    with pytest.warns(HotcocoWarning, match="0 as 1, 1 as 2"):
        assert evaluator.stats["PQ"] == 0
    assert evaluator.results()["All"]["n"] == 7


@pytest.mark.parametrize("images", [1, 2, 8, 50])
def test_a_bad_classifier_gets_no_warning(images):
    rng = np.random.default_rng(images)
    for labels_of in [lambda: [3] * 6, *[lambda: rng.integers(0, 7, 6)] * 10]:
        assert perfect_masks(labels_of, images).stats["PQ"] < 0.6


def test_real_files_get_no_warning(real_data):
    path = real_data / "panoptic/panoptic_examples.json"
    assert panoptic.evaluate(path, path).stats["PQ"] == 1


def test_a_repeated_prediction_warns_and_the_last_is_scored():
    expected = score()
    edit("pred.json", lambda pred: pred["annotations"].insert(0, pred["annotations"][1] | {"image_id": 1}))
    with pytest.warns(HotcocoWarning, match="image 1 more than once"):
        assert score() == expected


def test_a_missing_decoder_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "kornia_rs", None)
    with pytest.raises(ImportError, match=r"\[panoptic\]"):
        score()


def test_the_command_prints_tables_or_json(capsys):
    evaluator = PanopticEval("gt.json", "pred.json")
    evaluator.evaluate()
    Path("gt").rename("truths")
    Path("pred").rename("guesses")
    command = ["panoptic", "gt.json", "pred.json", "--gt-folder", "truths", "--pred-folder", "guesses"]
    assert main(command) == 0
    assert capsys.readouterr().out == f"{evaluator}\n"
    assert main([*command, "--per-class"]) == 0
    assert "person  50.0  75.0   66.7   1   0   1" in capsys.readouterr().out
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == evaluator.to_dict()
    extras = {"version": __version__, "stats": evaluator.stats, "fingerprint": evaluator.fingerprint}
    extras["settings"] = evaluator.settings
    assert evaluator.to_dict() == json.loads(json.dumps(evaluator.results())) | extras


def test_wide_and_long_names_do_not_shift_the_table(capsys):
    names = ["人", "c" * 200]
    edit("gt.json", lambda gt: [each.update(name=name) for each, name in zip(gt["categories"], names, strict=False)])
    assert main(["panoptic", "gt.json", "pred.json", "--per-class"]) == 0
    assert "\n人     50.0" in capsys.readouterr().out


@pytest.mark.parametrize(("in_gt", "in_pred"), [(2, 1), (1, 2)])
def test_a_segment_that_is_listed_twice_gets_a_warning_in_memory_too(in_gt, in_pred):
    evaluator, segment = PanopticEval.from_categories(THING), {"id": 1, "category_id": 7}
    with pytest.warns(HotcocoWarning, match="listed twice"):
        evaluator.update([[1]], [segment] * in_gt, [[1]], [segment] * in_pred)
    assert evaluator.stats["PQ"] == 1
