"""VOC, DOTA, Open Images and CVAT, joining by name, and conversion between all formats."""

import json
import os

import numpy as np
import pytest

from hotcoco import COCO, HotcocoWarning, InputError, StreamingEval, evaluate, io, mask
from hotcoco.cli import main
from tests.io.test_yolo import write
from tests.support.exports import TARGETS, blank_images, dataset, scene, written

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")


def round_trip(source, folder, format, **options):
    path, said = written(source, folder, format, **options)
    return io.to_coco(io.read(path, images=blank_images(folder / "pictures", source)))["annotations"], said


@pytest.mark.parametrize("gt_format", TARGETS)
def test_any_two_formats_give_the_same_scores(tmp_path, gt_format):
    gt, dt = scene()
    expected, images = evaluate(gt, dt).stats, blank_images(tmp_path / "pictures", gt)
    assert 0.2 < expected["AP"] < 0.9
    gt_path, _ = written(gt, tmp_path / "gt", gt_format)
    for dt_format in TARGETS:
        dt_path, _ = written(dt, tmp_path / dt_format, dt_format)
        assert evaluate(gt_path, dt_path, images=images).stats == pytest.approx(expected, abs=1e-12), dt_format
        both = io.read(gt_path, images=images), io.read(dt_path)
        assert evaluate(*both).stats == pytest.approx(expected, abs=1e-12), dt_format


@pytest.mark.parametrize("gt", ["coco.json", "voc", "yolo", "cvat.xml", "open-images.csv"])
def test_real_files_of_the_same_images(real_data, gt):
    folder, expected = real_data / "formats", 0.3469581862666092
    if gt == "voc":  # Only these files say which objects are difficult.
        expected = 0.3544894262869419
    reading = {"names": folder / "detections.names", "score_second": True}
    found = evaluate(folder / gt, folder / "detections-score-second", **reading).stats["AP"]
    last_bit = 1e-16  # That of a long mean depends on NumPy's version, in pycocotools too.
    assert abs(found - expected) <= last_bit
    rounding = 1e-4 if gt in ("yolo", "open-images.csv") else last_bit
    assert abs(evaluate(folder / gt, folder / "detections.json", match_by="name").stats["AP"] - expected) <= rounding


def test_a_score_that_comes_second_is_noticed(real_data):
    folder = real_data / "formats"
    with pytest.warns(HotcocoWarning) as caught:
        evaluate(folder / "voc", folder / "detections-score-second", names=folder / "detections.names")
    assert "--score-second" in str(caught[0].message)


def renumbered(source):
    image_of, class_of = {10: 11, 11: 10}, {3: 5, 5: 3}
    return {
        "images": [each | {"id": image_of[each["id"]]} for each in source["images"]],
        "categories": [each | {"id": class_of[each["id"]]} for each in source["categories"]],
        "annotations": [
            each | {"image_id": image_of[each["image_id"]], "category_id": class_of[each["category_id"]]}
            for each in source["annotations"]
        ],
    }


@pytest.mark.parametrize("form", ["dict", "file", "COCO"])
def test_match_by_name(tmp_path, form):
    gt, dt = scene()
    other = renumbered(dt)
    other = {"dict": other, "file": write(tmp_path / "dt.json", json.dumps(other)), "COCO": COCO(other)}[form]
    assert evaluate(gt, other, match_by="name").stats == evaluate(gt, dt["annotations"]).stats
    with pytest.raises(InputError, match=r"image 11 is '0001\.jpg'.*match_by"):
        evaluate(gt, other)


def test_ground_truth_with_nominal_scores():
    gt, dt = scene()
    gt["annotations"] = [each | {"score": 1, "area": 5} for each in gt["annotations"]]
    assert [io.read(each).has_scores for each in (gt, dt)] == [False, True]
    assert evaluate(io.read(gt), dt).stats == evaluate(gt, dt).stats


def test_results_may_name_their_files():
    gt, dt = scene()
    named = [each | {"image_id": ["val/0001.png", "b.v2"][each["image_id"] - 10]} for each in dt["annotations"]]
    assert evaluate(gt, named, match_by="name").stats == evaluate(gt, dt).stats
    gt["images"][0]["file_name"], gt["images"][1]["file_name"] = "val/0001.jpg", "val/0001.bmp"
    with pytest.raises(InputError, match="several images"):
        evaluate(gt, named, match_by="name")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ([{"id": 1, "data": {"image": "a.jpg"}, "annotations": []}], "Label Studio"),
        (dataset() | {"annotations": [{"image_id": 10, "segments_info": []}]}, "hotcoco.panoptic"),
    ],
)
def test_other_json_is_named(tmp_path, contents, message):
    path = write(tmp_path / "other.json", json.dumps(contents))
    for sides in ((path, []), (scene()[0], path)):
        with pytest.raises(InputError, match=f"other.json is .*{message}"):
            evaluate(*sides)


@pytest.mark.parametrize("points", [3, 4, 5])
@pytest.mark.parametrize("area", [{}, {"area": 9}])
def test_a_polygon_of_pairs(points, area):
    gt = dataset({"segmentation": [[[n, n * n] for n in range(points)]], **area})
    with pytest.raises(InputError, match=r"annotation 1, .*\[x, y\] pairs"):
        evaluate(gt, [], "segm")


def test_errors_name_their_file(tmp_path):
    gt, dt = (write(tmp_path / f"{n}.json", json.dumps(each)) for n, each in zip(("gt", "dt"), scene(), strict=True))
    with pytest.raises(InputError, match=r"gt\.json: image 10 does not list its 'neg_category_ids'"):
        evaluate(gt, dt, protocol="lvis")
    with pytest.raises(InputError, match=r"dt\.json: .*category_map has no entry for the label 5"):
        evaluate(gt, dt, category_map={3: 3})


VOC = """<annotation><filename>before_renaming.jpg</filename><size><width>200</width><height>100</height></size>
<object><name>cat</name><part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox>
</part><bndbox><ymin>20</ymin><xmin>10.5</xmin><xmax>50</xmax><ymax>70</ymax></bndbox></object>
<object><name>dog</name><difficult>1</difficult>
<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></object></annotation>"""


def test_voc_devkit(tmp_path):
    for stem in ("000001", "000002"):
        write(tmp_path / f"Annotations/{stem}.xml", VOC)
    write(tmp_path / "ImageSets/Main/test.txt", "000001\n")
    write(tmp_path / "ImageSets/Main/cat_test.txt", "000001 -1\n")
    write(tmp_path / "results/comp4_det_test_cat.txt", "000001 0.9 10.5 20 50 70\n")
    coco = io.to_coco(io.read(tmp_path, split="test"))
    assert coco["images"] == [{"id": 1, "file_name": "000001.jpg", "width": 200, "height": 100}]
    assert [(a["bbox"], a["difficult"]) for a in coco["annotations"]] == [([10.5, 20, 39.5, 50], 0), ([0, 0, 5, 5], 1)]
    assert evaluate(tmp_path, tmp_path / "results", protocol="voc", split="test").stats["AP"] == 1
    evaluator = StreamingEval(gt=tmp_path, protocol="voc", split="all", names=["dog", "cat"])
    evaluator.update([{"boxes": [[10.5, 20, 50, 70]], "scores": [0.9], "labels": [1]}], [{"image_id": "000002"}])
    assert evaluator.compute().stats["AP"] == 1


def test_cvat_shapes(tmp_path):
    shapes = """<box label="a" xtl="0" ytl="2" xbr="8" ybr="4" rotation="90"/>
    <mask label="a" rle="1, 3, 2" left="2" top="1" width="3" height="2"/>
    <polygon label="a" points="0,0;2,0;0,2" group_id="1"/><polygon label="a" points="5,5;7,5;5,7" group_id="1"/>
    <polyline label="a" points="0,0;1,1"/>"""
    path = write(
        tmp_path / "a.xml", f'<annotations><image name="x.jpg" width="9" height="8">{shapes}</image></annotations>'
    )
    with pytest.warns(HotcocoWarning, match="1 <polyline>"):
        box, pixels, parts = io.to_coco(path)["annotations"]
    assert box["obb"] == pytest.approx([5, -1, 5, 7, 3, 7, 3, -1])  # Clockwise, the top left goes to the top right.
    assert np.argwhere(mask.decode(pixels["segmentation"])).tolist() == [[1, 3], [1, 4], [2, 2]]
    assert (len(parts["segmentation"]), parts["bbox"], parts["area"]) == (2, [0, 0, 7, 7], 4)


def test_dota(tmp_path):
    write(
        tmp_path / "labelTxt/P1.txt",
        "imagesource:GoogleEarth\ngsd:null\n4 0 8 4 4 8 0 4 ship 2\n0 0 4 0 4 2 0 2 plane\n",
    )
    found = [(a["obb"], a["bbox"], a["area"], a["difficult"]) for a in io.to_coco(tmp_path)["annotations"]]
    assert found == [([4, 0, 8, 4, 4, 8, 0, 4], [0, 0, 8, 8], 32, 1), ([0, 0, 4, 0, 4, 2, 0, 2], [0, 0, 4, 2], 8, 0)]


def test_open_images_folder(tmp_path):
    header = "ImageID,Source,LabelName,Confidence"
    write(tmp_path / "gt/val-bbox.csv", f"{header},XMin,XMax,YMin,YMax,IsGroupOf\n0e1,x,/m/a,1,0.1,0.5,0.2,0.9,0\n")
    write(tmp_path / "gt/val-labels.csv", f"{header}\n0e1,v,/m/a,1\n0e2,v,/m/a,0\n")
    write(tmp_path / "gt/class-descriptions.csv", "/m/a,Apple\n")
    gt = io.read(tmp_path / "gt")
    assert gt.images["0e1"]["pos_category_ids"] == gt.images["0e2"]["neg_category_ids"] == ["/m/a"]
    assert gt.categories == {"/m/a": {"id": "/m/a", "name": "Apple"}}
    submission = "ImageId,PredictionString\n0e1,/m/a 0.5 0.1 0.2 0.5 0.9\n0e2,/m/a 0.9 0 0 1 1\n"
    assert evaluate(gt, write(tmp_path / "dt.csv", submission), protocol="voc").stats["AP"] == 0.5


def test_open_images_with_numbered_classes(tmp_path):
    write(tmp_path / "gt/bbox.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,apple,0,1,0,1\n")
    write(tmp_path / "gt/labels.csv", "ImageID,LabelName,Confidence\nb,apple,0\n")
    tree = {"LabelName": "all", "Subcategory": [{"LabelName": "fruit", "Subcategory": [{"LabelName": "apple"}]}]}
    write(tmp_path / "gt/hierarchy.json", json.dumps(tree))
    write(tmp_path / "dt/a.txt", "1 0.5 0.5 1 1 0.5\n0 0.5 0.5 1 1 0.6")
    write(tmp_path / "dt/b.txt", "1 0.5 0.5 1 1 0.9")
    result = evaluate(tmp_path / "gt", tmp_path / "dt", protocol="open-images", names=["fruit", "apple"])
    assert {row["name"]: row["AP"] for row in result.per_class} == {"fruit": 1, "apple": 0.5}


ENTITIES = '<?xml version="1.0"?>\n<!DOCTYPE annotation [<!ENTITY a {}>]><annotation>&a;</annotation>'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", VOC.replace("10.5", "10,5"), "line 3: <xmin> is '10,5'"),
        ("a.xml", VOC.replace("<name>dog</name>", ""), "line 4: <object> has no <name>"),
        ("a.xml", VOC[:-5], "line 5: not valid XML"),
        ("a.xml", ENTITIES.format('"aaaa"'), "line 2: XML entities"),
        ("a.xml", ENTITIES.format('SYSTEM "other.txt"'), "line 2: XML entities"),
        ("a.xml", '<annotations>\n<track id="0"/></annotations>', "line 2: .*for video"),
        ("a.txt", "0 0 4 0 4 2 0 2 plane 0\n0 0 4 0 4 2 0 2 small vehicle 0", "line 2: field 10 is 'vehicle'"),
        ("a.txt", "0 0 4 0 4 2 0 2 plane 0\n\n0 0 4 0", "line 3: the line is short"),
        ("Task1_plane.txt", "P1 0.9 0 0 4 0 4 2 0", "line 1: it has 9 fields"),
        ("a.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,b,0,1,0,1\n\na,b,0,x,0,1", "line 4: 'XMax' is 'x'"),
        ("a.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,b,0,1,0", "line 2: it has 5 fields"),
        ("a.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,b,10,50,10,50", "line 2: these look like pixels"),
        ("a.yaml", "val: x\nnames: [a\n", "line 3: not valid YAML"),
    ],
)
def test_a_bad_line_is_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}, {message}"):
        io.read(write(tmp_path / name, text))


def test_a_folder_of_two_formats(tmp_path):
    write(tmp_path / "a.xml", VOC)
    write(tmp_path / "a.txt", "0 0.5 0.5 0.1 0.1")
    with pytest.raises(InputError, match="yolo or as voc"):
        io.read(tmp_path)
    assert [len(io.read(tmp_path, format)) for format in ("yolo", "voc")] == [1, 2]


TRIANGLE = {"segmentation": [[10, 10, 50, 10, 10, 40.5]], "bbox": [10, 10, 40, 30.5]}
PLAIN = {"bbox": [1, 2, 3, 4]}


def test_masks_survive(tmp_path):
    parts = {"segmentation": [*TRIANGLE["segmentation"], [100, 50, 150, 50, 150, 90]], "bbox": [10, 10, 140, 80]}
    rle = mask.merge(mask.frPyObjects(parts["segmentation"], 100, 200))
    [back], _ = round_trip(dataset(parts | {"segmentation": rle}), tmp_path / "cvat", "cvat")
    assert back["segmentation"] == rle
    [back], said = round_trip(dataset(parts), tmp_path / "yolo", "yolo")
    assert mask.iou(mask.frPyObjects(back["segmentation"], 100, 200), [rle], [0]) > 0.99
    assert "joined into one" in said


@pytest.mark.parametrize("format", ["yolo", "voc", "dota"])
@pytest.mark.parametrize("score", [{}, {"score": 0.5}])
def test_no_name_leads_outside_the_target(tmp_path, format, score):
    names = ["../../up", str(tmp_path / "absolute"), "..\\back", "..", "a\0b\n", '<&">: [', "x" * 999]
    objects = [PLAIN | score | {"image_id": 10 + n, "category_id": 3 + 2 * n} for n in range(len(names))]
    path, _ = written(dataset(*objects, names=names, files=names), tmp_path / "one/two", format)
    assert [each for each in tmp_path.rglob("*") if each.is_file() and path not in each.parents] == []
    assert len(io.read(path)) == len(names)


@pytest.mark.parametrize("format", TARGETS)
def test_nothing_is_overwritten_unless_asked(tmp_path, format):
    path, _ = written(dataset(PLAIN), tmp_path, format)
    with pytest.raises(InputError, match="--overwrite"):
        written(dataset(PLAIN, {"bbox": [5, 5, 5, 5]}), tmp_path, format)
    assert len(io.read(path)) == 1
    written(dataset(PLAIN, {"bbox": [5, 5, 5, 5]}), tmp_path, format, overwrite=True)
    assert len(io.read(path)) == 2


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_links_in_the_target_are_not_followed(tmp_path):
    precious = write(tmp_path / "elsewhere/precious", "kept")
    (tmp_path / "a").mkdir()
    (tmp_path / "a/0001.xml").symlink_to(precious)
    (tmp_path / "a/labels").symlink_to(precious.parent)
    written(dataset(PLAIN), tmp_path, "voc", overwrite=True)
    with pytest.raises(InputError, match="leads outside"):
        written(dataset(PLAIN), tmp_path, "yolo", overwrite=True)
    assert (precious.read_text(), os.listdir(precious.parent)) == ("kept", ["precious"])


def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gt, dt = scene()
    write(tmp_path / "gt.json", json.dumps(gt))
    io.write(dt, "found", "yolo")
    assert main(["convert", "gt.json", "data", "--to", "yolo"]) == 0
    assert capsys.readouterr().out == "Wrote data as yolo (images: 2; objects: 12)\n"
    assert main(["convert", "data/data.yaml", "back.json"]) == 2
    assert "--images" in capsys.readouterr().err
    assert main(["convert", "found", "results.json", "--gt", "gt.json"]) == 0
    assert len(COCO(gt).loadRes("results.json").anns) == 12
    for files in (["data/data.yaml", "found"], ["gt.json", "results.json"]):
        capsys.readouterr()
        assert main(["eval", "--max-dets", "100", *files, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["stats"]["AP"] == evaluate(gt, dt).stats["AP"]
