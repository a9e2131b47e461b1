"""Under Ultralytics' rules, a YOLO dataset lacks the images that it skips."""

import pickle

import pytest

import hotcoco
from hotcoco import HotcocoWarning, InputError, evaluate, io
from tests.support.yolo import LEFT, LEFT_PIXELS, PHOTO, RIGHT, YAML, dataset, put, saved

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

PERFECT = pytest.approx(0.995)


def score(root, found="found", *iou_type, **options):
    return evaluate(root / "data.yaml", root / found, *iou_type, protocol="ultralytics", **options).stats["AP"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"labels/val/b.txt": f"{RIGHT}\n0 .1 .1 .3 .1 .2 .3"}, "both boxes and polygons"),
        ({"labels/val/b.txt": "0 1.05 .5 .1 .1"}, "line 1 has a coordinate outside"),
        ({"labels/val/b.txt": "0 .5 .5 -.1 .1"}, "negative"),
        ({"labels/val/b.txt": f"{RIGHT}\n5 .5 .5 .1 .1"}, "line 2: class 5"),
        ({"labels/val/b.txt": f"{RIGHT} 7"}, "sixth field"),
        ({"labels/val/b.txt": f"{RIGHT}\n0 .5 nan .1 .1"}, "line 2: field 3"),
        ({"labels/val/b.txt": f"# hens\n{RIGHT}"}, "comment"),
        ({"images/val/b.jpg": b""}, "not an image"),
        ({"images/val/b.jpg": (8, 80)}, "less than 10 pixels"),
        ({"images/val/b.gif": PHOTO}, "suffix"),
        ({"images/val/b.jfif": PHOTO}, "suffix"),
    ],
)
def test_a_skipped_image_has_neither_misses_nor_false_positives(tmp_path, files, reason):
    image = {} if any(name.startswith("images") for name in files) else {"images/val/b.jpg": PHOTO}
    put(tmp_path, dataset({"a.jpg": LEFT}, {"a": f"{LEFT} .8", "b": f"{LEFT} .9"}))
    put(tmp_path, {"labels/val/b.txt": RIGHT} | image | files)
    with pytest.warns(HotcocoWarning, match=f"skips 1 of the 2 images.*{reason}") as caught:
        assert score(tmp_path) == PERFECT
    assert len(caught) == 1


def test_every_door_skips(tmp_path):
    put(tmp_path, dataset({"a.jpg": LEFT, "b.jpg": f"{RIGHT}\n0 .1 .1 .3 .1 .2 .3"}, {"a": f"{LEFT} .9"}))
    truth, found = pickle.loads(pickle.dumps(io.read(tmp_path / "data.yaml"))), tmp_path / "found"
    with pytest.warns(HotcocoWarning, match="skips 1"):
        assert evaluate(truth, found, protocol="ultralytics").stats["AP"] == PERFECT
        ends = hotcoco.reconcile(tmp_path / "data.yaml", found, "coco", "ultralytics").stats
        evaluator = hotcoco.StreamingEval(gt=tmp_path / "data.yaml", protocol="ultralytics", box_format="xywh")
    assert (ends["from"], ends["to"]) == (evaluate(truth, found).stats["AP"], PERFECT)
    evaluator.update([{"boxes": [LEFT_PIXELS], "scores": [0.9], "labels": [0]}], [{"image_id": "a"}])
    assert evaluator.compute().stats["AP"] == PERFECT


def test_saved_names_follow_the_images_that_are_left(tmp_path):
    put(tmp_path, dataset({"day/1.jpg": LEFT, "night/1.jpg": "0 2 .5 .1 .1"}, {"1": f"{LEFT} .9"}))
    put(tmp_path, {"predictions.json": [saved("1.jpg", LEFT_PIXELS)]})
    with pytest.warns(HotcocoWarning, match="skips 1"):
        assert [score(tmp_path), score(tmp_path, "predictions.json")] == [PERFECT] * 2


def test_nothing_is_left(tmp_path):
    with pytest.raises(InputError, match=r"skip every image.*a\.txt, line 1: class 5"):
        score(put(tmp_path, dataset({"a.jpg": "5 .5 .5 .1 .1"}, {"a": f"{LEFT} .9"})))


def test_only_a_pose_model_minds_the_keypoints(tmp_path):
    labels = {"a.jpg": f"{LEFT} .3 .4 2 .3 .5 2", "b.jpg": f"{RIGHT} 1.2 .6 2 .7 .6 2", "c.jpg": RIGHT}
    put(tmp_path, dataset(labels, {"a": f"{labels['a.jpg']} .9"}, YAML + "kpt_shape: [2, 3]"))
    put(tmp_path, {"boxes/a.txt": f"{LEFT} .9", "boxes/b.txt": f"{RIGHT} .9", "boxes/c.txt": f"{RIGHT} .9"})
    assert score(tmp_path, "boxes") == PERFECT
    with pytest.warns(HotcocoWarning, match="skips 2 of the 3"):
        assert [score(tmp_path), score(tmp_path, "found", "keypoints")] == [PERFECT] * 2


def test_an_oriented_model_takes_the_rectangle_around_a_polygon(tmp_path):
    corners = ".2 .2 .8 .2 .8 .6 .2 .6"
    put(tmp_path, dataset({"a.jpg": f"0 {corners} .4 .4"}, {"a": f"0 {corners} .9"}))
    assert score(tmp_path, "found", "obb") == PERFECT


@pytest.mark.parametrize("names", ["[item]", "[hen, duck]"])
def test_single_cls(tmp_path, names):
    labels, found = {"a.jpg": f"{LEFT}\n1{RIGHT[1:]}"}, {"a": f"{LEFT} .9\n{RIGHT} .8"}
    put(tmp_path, dataset(labels, found, f"val: images/val\nnames: {names}"))
    assert score(tmp_path, class_agnostic=True) == PERFECT
    if "duck" in names:
        with pytest.warns(HotcocoWarning, match="single_cls.*--class-agnostic"):
            score(tmp_path)


def test_a_segmentation_run_s_text_files_have_no_boxes(tmp_path):
    outline = "0 .2 .2 .8 .2 .8 .8 .5 .8 .2 .8"
    put(tmp_path, dataset({"a.jpg": outline}) | {"run/labels/a.txt": f"{outline} .9", "run/predictions.json": []})
    with pytest.raises(InputError, match=r"not the boxes that Ultralytics scored.*run.predictions\.json"):
        score(tmp_path, "run/labels", "bbox")
    assert score(tmp_path, "run/labels", "segm") == PERFECT
