"""What the writers keep, change and refuse, and `hotcoco convert`."""

import json
import os
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
import yaml

from hotcoco import InputError, evaluate, io, mask
from hotcoco.cli import main
from tests.support.exports import TARGETS, dataset, objects_of, saved, scene, voc, written

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

BOX = {"bbox": [20, 10, 40, 30]}
HEN = ("hen", 30, 30, 70, 70)


def lines_of(path):
    return [list(map(float, line.split())) for line in path.read_text().splitlines()]


def test_coco_holds_everything(tmp_path):
    listed = BOX | {"area": 7, "iscrowd": 0, "note": "x"}
    source = dataset(listed, listed | {"image_id": 99}, listed | {"category_id": 99})
    source |= {"info": {"version": "3"}, "licenses": [{"id": 1, "name": "CC BY"}], "videos": [{"id": 1}]}
    io.write(saved(tmp_path, {"gt.json": source}) / "gt.json", tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == source


@pytest.mark.parametrize("format", [each for each in TARGETS if each != "coco"])
def test_what_is_not_listed_stays_out(format, tmp_path):
    path, said = written(dataset(BOX, BOX | {"image_id": 99}, BOX | {"category_id": 99}), tmp_path, format)
    assert "that it does not list are left out (2)" in said
    assert (len(io.read(path)), len(io.read(path).images)) == (1, 2)


@pytest.mark.parametrize("format", ["voc", "dota", "cvat", "open-images"])
def test_classes_never_merge(format, tmp_path):
    source = dataset(BOX, BOX | {"category_id": 5}, names=("cat", "cat "))
    with pytest.raises(InputError, match="would both be called 'cat'"):
        written(source, tmp_path, format)


def test_a_name_that_ends_in_a_space_is_one_class(tmp_path):
    path, said = written(dataset(BOX, names=("cat ", "dog")), tmp_path, "cvat")
    assert (list(io.read(path).categories), "names are changed" in said) == (["cat", "dog"], True)


@pytest.mark.parametrize("format", [each for each in TARGETS if each != "coco"])
def test_roboflow_s_parent_is_no_class(format, tmp_path):
    source = dataset(BOX | {"category_id": 1})
    source["categories"] = [
        {"id": 0, "name": "crack", "supercategory": "none"},
        {"id": 1, "name": "crack", "supercategory": "crack"},
    ]
    path, _ = written(source, tmp_path, format)
    assert [each["name"] for each in io.read(path).categories.values()] == ["crack"]


@pytest.mark.parametrize("format", ["open-images", "table"])
def test_a_formula_stays_text(format, tmp_path):
    truth = dataset(BOX, names=["=1+1"], files=["@a.jpg"])
    io.write(io.read([truth["annotations"][0] | {"score": 0.5}], gt=truth), tmp_path / "found.csv", format)
    text = (tmp_path / "found.csv").read_text()
    assert ",'=1+1," in text and "'@a" in text
    assert evaluate(truth, tmp_path / "found.csv").stats["AP"] == pytest.approx(1)


def test_subfolders_are_kept(tmp_path):
    files = ["cam1/a.jpg", "set/images/b.jpg", "C:\\data\\x\\c.jpg", "C:\\data\\y\\c.jpg"]
    path, _ = written(dataset(BOX, files=files), tmp_path, "yolo")
    found = sorted(each.relative_to(path / "labels/val").as_posix() for each in path.rglob("*.txt"))
    assert found == ["b.txt", "cam1/a.txt", "x/c.txt", "y/c.txt"]


def test_yolo_gets_no_line_that_ultralytics_refuses(tmp_path):
    boxes = [[-9, -9, 224, 114], [-10, 10, 40, 30], [300, 10, 20, 20]]
    path, said = written(dataset(*({"bbox": box} for box in boxes)), tmp_path / "boxes", "yolo")
    assert lines_of(path / "labels/val/0001.txt") == [[0, 0.5, 0.5, 1, 1], [0, 0.05, 0.25, 0.2, 0.3]]
    assert "clipped, since Ultralytics would skip the image (1)" in said and "are left out (1)" in said

    path, _ = written(dataset({"segmentation": [[100, 0, 300, 0, 100, 100]]}), tmp_path / "masks", "yolo")
    assert lines_of(path / "labels/val/0001.txt") == [[0, 0.5, 0, 1, 0, 1, 0.5, 0.5, 1]]

    path, said = written(dataset(BOX | {"keypoints": [20, 10, 2, 250, 10, 2]}), tmp_path / "poses", "yolo")
    assert lines_of(path / "labels/val/0001.txt")[0][5:] == [0.1, 0.1, 2, 0, 0, 0]
    assert "become unlabelled (1)" in said


def test_shorter_poses_are_filled_out(tmp_path):
    source = dataset(BOX | {"keypoints": [20, 10, 2]}, BOX | {"keypoints": [20, 10, 2, 40, 20, 1], "category_id": 5})
    path, said = written(source, tmp_path, "yolo")
    assert [line[5:] for line in lines_of(path / "labels/val/0001.txt")] == [
        [0.1, 0.1, 2, 0, 0, 0],
        [0.1, 0.1, 2, 0.2, 0.2, 1],
    ]
    assert "fewer keypoints" in said


def test_results_need_no_boxes(tmp_path):
    pose = [20, 10, 0.9, 60, 40, 0.8]
    truth = dataset(BOX | {"keypoints": pose})
    results = io.read([{"image_id": 10, "category_id": 3, "keypoints": pose, "score": 0.9}], gt=truth)
    path, _ = written(results, tmp_path, "yolo")
    assert lines_of(path / "0001.txt") == [[0, 0.2, 0.25, 0.2, 0.3, 0.1, 0.1, 0.9, 0.3, 0.4, 0.8, 0.9]]


def test_many_long_polygons_are_joined_in_little_memory(tmp_path):
    turns = np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    rings = [
        np.column_stack([x + 20 * np.cos(turns), 50 + 20 * np.sin(turns)]).ravel().tolist() for x in (30, 170, 100)
    ]
    tracemalloc.start()
    path, _ = written(dataset({"segmentation": rings}), tmp_path, "yolo")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    outline = np.reshape(lines_of(path / "labels/val/0001.txt")[0][1:], (-1, 2)) * [200, 100]
    joined, parts = (mask.merge(mask.frPyObjects(each, 100, 200)) for each in ([outline.ravel().tolist()], rings))
    assert mask.iou([joined], [parts], [0]) > 0.99


def test_a_flat_polygon_is_named(tmp_path):
    with pytest.raises(InputError, match="annotation 1, segmentation: it is one flat list"):
        written(dataset(BOX | {"segmentation": [30, 30, 70, 30, 30, 70]}), tmp_path, "yolo")


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ({"bbox": [60, 40, 80, 20], "attributes": {"occluded": False, "rotation": 90.0}}, {}),
        ({"rbox": [100, 50, 80, 20, np.pi / 2]}, {"angle_convention": "mmrotate"}),
        ({"bbox": [100, 50, 80, 20, -90]}, {"angle_convention": "detectron2"}),
    ],
)
@pytest.mark.parametrize("format", ["dota", "cvat", "table"])
def test_an_angle_is_kept(shape, options, format, tmp_path):
    path, said = written(dataset(shape), tmp_path, format, **options)
    assert objects_of(path)[0]["obb"] == pytest.approx([110, 10, 110, 90, 90, 90, 90, 10])
    assert "attributes" not in said
    if options:
        with pytest.raises(InputError, match="--angle-convention"):
            written(dataset(shape), tmp_path / "other", format)


def test_an_area_that_no_shape_gives_is_counted(tmp_path):
    assert (
        "stated areas are left out (1)"
        in written(dataset(BOX | {"area": 500}, BOX | {"area": 1200}), tmp_path, "cvat")[1]
    )


def test_names_number_the_classes(tmp_path, monkeypatch):
    source = dataset(BOX | {"category_id": 5}, BOX, BOX | {"category_id": 7}, names=("duck", "hen", "goose"))
    monkeypatch.chdir(saved(tmp_path, {"gt.json": source, "order.txt": "Hen\nswan\nduck\n"}))
    assert main(["convert", "gt.json", "out", "--to", "yolo", "--names", "order.txt"]) == 0
    assert [line[0] for line in lines_of(tmp_path / "out/labels/val/0001.txt")] == [0, 2, 3]
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["names"] == {
        0: "Hen",
        1: "swan",
        2: "duck",
        3: "goose",
    }


def test_a_second_split_renumbers_nothing(tmp_path, monkeypatch, capsys):
    files = {"voc/Annotations/a.xml": voc(("duck", 9, 9, 20, 20), HEN), "voc/ImageSets/Main/train.txt": "a\n"}
    files |= {"voc/Annotations/b.xml": voc(HEN), "voc/ImageSets/Main/val.txt": "b\n"}
    monkeypatch.chdir(saved(tmp_path, files))
    assert main(["convert", "voc", "out", "--to", "yolo", "--split", "train"]) == 0
    assert "from the split train, without val" in capsys.readouterr().out
    settings = tmp_path / "out/data.yaml"
    settings.write_text(settings.read_text() + "nc: 2\nmine: [1, on]\n")
    saved(tmp_path, {"voc/Annotations/b.xml": voc(HEN, ("cock", 9, 9, 20, 20))})
    assert main(["convert", "voc", "out", "--to", "yolo"]) == 0
    assert [line[0] for line in lines_of(tmp_path / "out/labels/val/b.txt")] == [1, 2]
    assert yaml.safe_load(settings.read_text()) == {
        "train": "images/train",
        "val": "images/val",
        "names": {0: "duck", 1: "hen", 2: "cock"},
        "nc": 3,
        "mine": [1, True],
    }
    with pytest.raises(InputError, match="calls class 0 'duck'"):
        io.write(dataset(BOX, names=["hen"]), "out", "yolo", split="test", names=["hen", "duck"])
    with pytest.raises(InputError, match="kpt_shape"):
        io.write(dataset(BOX | {"keypoints": [20, 10, 2]}), "out", "yolo", split="test")


def test_labels_go_where_the_data_yaml_looks(tmp_path):
    settings = "# From Roboflow\ntrain: ../train/images\nval: ../valid/images\nnames: [traffic light, cat]\n"
    io.write(dataset(BOX), saved(tmp_path, {"data.yaml": settings}), "yolo")
    assert lines_of(tmp_path / "valid/labels/0001.txt")[0][0] == 1
    assert (tmp_path / "data.yaml").read_text() == settings


def test_a_split_of_a_source_without_any_names_the_output(tmp_path, monkeypatch):
    monkeypatch.chdir(saved(tmp_path, {"xml/shed.xml": voc(HEN)}))
    assert main(["convert", "xml", "out", "--to", "yolo", "--split", "train"]) == 0
    assert (tmp_path / "out/labels/train/shed.txt").exists()
    assert main(["convert", "xml", "out.json", "--split", "train"]) == 2


def test_a_pose_dataset_keeps_its_settings(tmp_path):
    settings = "val: images/val\nnames: [a]\nkpt_shape: [2, 3]\nflip_idx: [1, 0]\nroboflow: {version: 2}\n"
    saved(tmp_path, {"data.yaml": settings, "labels/val/a.txt": "0 .5 .5 .4 .4 .4 .4 2 .6 .6 2"})
    io.write(tmp_path / "data.yaml", tmp_path / "out", "yolo")
    copy = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert (copy["flip_idx"], copy["kpt_shape"], copy["roboflow"]) == ([1, 0], [2, 3], {"version": 2})


@pytest.mark.parametrize(
    "chosen",
    [["11"], ["issues.csv"], ["named.csv"]],
)
def test_only_some_images_are_written(chosen, tmp_path, monkeypatch, capsys):
    files = {
        "gt.json": scene()[0],
        "issues.csv": "kind,image_id\nmissing,11\nloose,11\n",
        "named.csv": "file_name\nb.v2.png",
    }
    monkeypatch.chdir(saved(tmp_path, files))
    assert main(["convert", "gt.json", "doubted.xml", "--image-ids", *chosen]) == 0
    assert "images: 1; objects: 6" in capsys.readouterr().out
    assert list(io.read("doubted.xml").images) == ["b.v2"]


def test_an_image_id_that_the_dataset_lacks(tmp_path):
    io.write(scene()[0], tmp_path / "a.json", image_ids=np.array([10]))
    assert len(io.read(tmp_path / "a.json")) == 6
    with pytest.raises(InputError, match="has 12, which is no image"):
        io.write(scene()[0], tmp_path / "b.json", image_ids=[10, 12])


@pytest.mark.parametrize("name", ["a.xml.gz", "a.csv.gz", "a.jsonl.gz", "a.parquet", "a.tsv"])
def test_a_suffix_is_enough(name, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Open Images holds no sizes.
        io.write(scene()[0], tmp_path / name)
    assert len(io.read(tmp_path / name)) == 12


def test_standard_input_and_a_dash_as_target(tmp_path, monkeypatch):
    path, _ = written(scene()[0], tmp_path, "open-images")
    command = [sys.executable, "-m", "hotcoco", "convert", "-", str(tmp_path / "copy.csv"), "--from", "open-images"]
    subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True)
    assert len(io.read(tmp_path / "copy.csv")) == 12
    monkeypatch.chdir(tmp_path)
    assert main(["convert", "copy.csv", "-", "--to", "open-images"]) == 2
    assert not os.path.exists("-")
