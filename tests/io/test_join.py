"""Joining predictions to ground truth: what a class's number means, ids against names, and the kind of shape."""

import json
from pathlib import Path

import pytest

from hotcoco import HotcocoWarning, InputError, evaluate, io
from tests.support.yolo import LEFT, LEFT_PIXELS, RIGHT_PIXELS, YAML, dataset, put, saved

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

HEN = [{"id": 1, "name": "hen"}]


def coco(categories=HEN, files=("a.jpg", "b.jpg"), **fields):
    images = [{"id": at, "file_name": name, "width": 160, "height": 120} for at, name in enumerate(files, 1)]
    annotation = {"id": 1, "image_id": 1, "category_id": 1, "bbox": LEFT_PIXELS} | fields
    return {"images": images, "categories": categories, "annotations": [annotation]}


def ap(*inputs, **options):
    return round(evaluate(*inputs, **options).stats["AP"], 6)


@pytest.mark.parametrize(
    "first",
    [{"name": "birds", "supercategory": "none"}, {"name": "hen", "supercategory": "none"}, {"name": "_background_"}],
)
@pytest.mark.parametrize("names", [None, ["hen"]])
def test_an_empty_parent_or_background_is_not_class_0(tmp_path, first, names):
    truth = coco([{"id": 0} | first, {"id": 1, "name": "hen", "supercategory": first["name"]}])
    assert ap(truth, put(tmp_path, {"a.txt": f"{LEFT} .9"}), names=names) == 1


def test_numbers_are_not_taken_to_follow_the_alphabet(tmp_path):
    boxes = "ImageID,LabelName,XMin,XMax,YMin,YMax\na,hen,.2,.4,.25,.55\nb,duck,.2,.4,.25,.55\n"
    put(tmp_path, {"gt.csv": boxes, "found/a.txt": f"{LEFT} .9"})
    with pytest.raises(InputError, match=r"only names them.*--names"):
        ap(tmp_path / "gt.csv", tmp_path / "found")
    assert ap(tmp_path / "gt.csv", tmp_path / "found", names=["hen", "duck"]) == 0.5


def test_a_class_that_is_spelled_otherwise_gets_a_warning(tmp_path):
    boxes = "ImageID,LabelName,XMin,XMax,YMin,YMax{}\na,{},.2,.4,.25,.55{}\n".format
    put(tmp_path, {"gt.csv": boxes("", "motorbike", ""), "dt.csv": boxes(",Score", "motorcycle", ",.9")})
    with pytest.warns(HotcocoWarning, match="such as 'motorcycle', and lacks its 'motorbike'"):
        assert ap(tmp_path / "gt.csv", tmp_path / "dt.csv") == 0


def test_the_objects_never_choose_a_numbering(tmp_path):
    truth = put(tmp_path, dataset({"a.jpg": f"1{LEFT[1:]}"}, settings="val: images/val\nnc: 3")) / "data.yaml"
    found = {"image_id": "a", "bbox": LEFT_PIXELS, "score": 0.9}
    assert ap(truth, [found | {"category_id": 2}]) == 1
    with pytest.raises(InputError, match=r"could also be the class number.*--category-map"):
        ap(truth, [found | {"category_id": 1}])
    assert ap(truth, [found | {"category_id": 1}], category_map={1: 1}) == 1
    assert ap(truth, [saved("a.jpg", LEFT_PIXELS, 1)]) == 0  # Every version that saves the file's name adds 1.


def test_a_run_on_coco_has_its_ids(tmp_path):
    files = dataset({"a.jpg": f"11{LEFT[1:]}"}, settings="val: val2017.txt\nnc: 80")
    put(tmp_path, files | {"val2017.txt": "./images/val/a.jpg"})
    assert ap(tmp_path / "data.yaml", [saved("a.jpg", LEFT_PIXELS, 13)]) == 1


@pytest.mark.parametrize("files", [("b.jpg", "a.jpg"), ("c.jpg", "d.jpg")])
def test_file_names_that_contradict_the_ids(files):
    whole = coco(files=files, image_id=2, score=0.9)
    listed = [whole["annotations"][0] | {"file_name": files[1]}]
    for found in (whole, listed):
        with pytest.raises(InputError, match=r"image \d is '.\.jpg' in the results, but '.\.jpg'.*--match-by name"):
            ap(coco(), found)
    assert ap(coco(image_id=2), whole, match_by="id") == 1


def test_other_folders_and_suffixes_contradict_nothing():
    assert ap(coco(), coco(files=("val/a.png", "val/b.png"), score=0.9)) == 1


def test_a_folder_decides_between_images_of_one_name():
    truth = coco(files=("images/day/1.jpg", "images/night/1.jpg"))
    found = [
        {"image_id": "/data/day/1.jpg", "category_id": 1, "bbox": LEFT_PIXELS, "score": 0.8},
        {"image_id": "/data/night/1.jpg", "category_id": 1, "bbox": RIGHT_PIXELS, "score": 0.9},
    ]
    assert ap(truth, found, match_by="name") == 0.5
    with pytest.raises(InputError, match=r"lacks: 1 of 1, such as '/data/dusk/1\.jpg'"):
        ap(truth, [found[0] | {"image_id": "/data/dusk/1.jpg"}], match_by="name")


def test_results_with_only_ids_are_told_what_they_need():
    found = [{"image_id": 7, "category_id": 1, "bbox": LEFT_PIXELS, "score": 0.8}]
    with pytest.raises(InputError, match="need the COCO file that those ids come from"):
        ap(coco(files=("day.jpg", "night.jpg")), found, match_by="name")


def test_oriented_boxes_are_not_scored_upright_unasked(tmp_path):
    crossing = {"a.jpg": "0 .2 .2 .25 .15 .8 .75 .75 .8"}, {"a": "0 .2 .75 .25 .8 .8 .2 .75 .15 .9"}
    inputs = put(tmp_path, dataset(*crossing)) / "data.yaml", tmp_path / "found"
    for sides in (inputs, map(io.read, inputs)):
        with pytest.raises(InputError, match=r"has oriented boxes.*--iou-type obb"):
            ap(*sides)
    assert (ap(*inputs, "obb"), ap(*inputs, "bbox")) == (0, 1)


def test_poses_have_the_skeleton_of_the_ground_truth(tmp_path):
    put(tmp_path, {"a.txt": f"{LEFT} .25 .3 .9 .35 .5 .9 .8"})
    assert ap(coco(keypoints=[40, 36, 2, 56, 60, 2]), tmp_path) == 1


def test_poses_that_were_read_without_their_skeleton(tmp_path):
    pose = f"{LEFT} .25 .3 .35 .5 .3 .4"
    put(tmp_path, dataset({"a.jpg": pose}, {"a": f"{pose} .9"}, YAML + "kpt_shape: [3, 2]"))
    with pytest.raises(InputError, match=r"was read as polygons.*--gt"):
        ap(tmp_path / "data.yaml", io.read(tmp_path / "found"), "bbox")
    assert ap(tmp_path / "data.yaml", io.read(tmp_path / "found", gt=tmp_path / "data.yaml"), "keypoints") == 1


def test_a_yolo_pose_has_part_of_its_box_as_its_area(tmp_path):
    labels, found = {"a.jpg": "0 .5 .5 .5 .5" + " .5 .5 2" * 17}, {"a": "0 .5 .5 .5 .5" + " .53 .5 .9" * 17 + " .9"}
    put(tmp_path, dataset(labels, found, YAML + "kpt_shape: [17, 3]"))
    points = {"keypoints": [80, 60, 2] * 17, "bbox": [40, 30, 80, 60]}
    part, whole = (ap(coco(area=4800 * share, **points), tmp_path / "found", "keypoints") for share in (0.53, 1))
    assert ap(tmp_path / "data.yaml", tmp_path / "found", "keypoints") == part < whole


@pytest.mark.parametrize(("name", "iou_type"), [("poses", "keypoints"), ("masks", "segm"), ("boxes", "bbox")])
def test_results_score_the_same_after_read(name, iou_type):
    examples = Path(__file__).parents[2] / "examples"
    gt, dt = examples / ("people.json" if name == "poses" else "instances.json"), examples / f"{name}.json"
    for source in (dt, json.loads(dt.read_text())):
        assert evaluate(gt, io.read(source), iou_type).stats == evaluate(gt, dt, iou_type).stats


def test_arrays_with_scores_are_predictions():
    target = {"boxes": [[0, 0, 5, 5]], "labels": [1]}
    for ids in ({}, {"image_id": 7}):
        truth, found = io.read([target | ids]), io.read([target | ids | {"scores": [0.9]}])
        assert (truth.has_scores, found.has_scores, ap(truth, found)) == (False, True, 1)
