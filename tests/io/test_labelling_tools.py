"""Files as CVAT, Labelme and VOC's and DOTA's tools save them, read by those tools' rules."""

import base64
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from hotcoco import HotcocoWarning, InputError, StreamingEval, evaluate, io, mask
from tests.support.exports import dataset, objects_of, saved, voc, written

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

HEN = ("hen", 30, 30, 70, 70)
BOX = '<box label="p" xtl="10" ytl="10" xbr="50" ybr="50" {}>{}</box>'.format
BRUSH = '<mask label="p" rle="0, 100" left="{}" top="60" width="10" height="10" group_id="2"/>'.format


def cvat(tmp_path, shapes, joints=()):
    labels = "<label><name>p</name></label><label><name>q</name></label>"
    labels += "".join(f"<label><name>{name}</name><parent>{parent}</parent></label>" for parent, name in joints)
    image = f'<image id="0" name="a.jpg" width="200" height="100">{shapes}</image>'
    text = f"<annotations><meta><task><labels>{labels}</labels></task></meta>{image}</annotations>"
    return saved(tmp_path, {"annotations.xml": text})


def skeleton(*points, label="p", more=""):
    joints = "".join(f'<points label="{name}" outside="0" occluded="0" points="{x},{y}"/>' for name, x, y in points)
    return f'<skeleton label="{label}" {more}>{joints}</skeleton>'


def test_cvat_s_groups(tmp_path):
    shapes = BOX('group_id="1"', "") + '<polygon label="p" points="12,12;48,12;30,48" group_id="1"/>'
    shapes += BRUSH(10) + BRUSH(30) + BOX('group_id="3"', "") + skeleton(("1", 20, 20), more='group_id="3"')
    shapes += '<polygon label="q" points="0,0;2,0;0,2" group_id="1"/>'
    outlined, painted, posed, other = objects_of(cvat(tmp_path, shapes))
    assert (outlined["bbox"], outlined["segmentation"]) == ([10, 10, 40, 40], [[12, 12, 48, 12, 30, 48]])
    assert (painted["bbox"], mask.area(painted["segmentation"])) == ([10, 60, 30, 10], 200)
    assert (posed["bbox"], posed["keypoints"], other["name"]) == ([10, 10, 40, 40], [20, 20, 2], "q")


def test_cvat_s_points_go_by_their_labels(tmp_path):
    shapes = skeleton(("foot", 50, 90), ("head", 40, 10)) + skeleton(("1", 5, 6), label="q")
    path = cvat(tmp_path, shapes, [("p", "head"), ("p", "hand"), ("p", "foot"), ("q", "1")])
    assert [each["keypoints"] for each in objects_of(path)] == [[40, 10, 2, 0, 0, 0, 50, 90, 2], [5, 6, 2]]
    assert io.to_coco(path)["categories"][0]["keypoints"] == ["head", "hand", "foot"]


def test_cvat_s_ellipse(tmp_path):
    [found] = objects_of(cvat(tmp_path, '<ellipse label="p" cx="100" cy="50" rx="40" ry="10" rotation="90"/>'))
    assert found["bbox"] == pytest.approx([90, 10, 20, 80])
    assert found["area"] == pytest.approx(400 * np.pi, rel=1e-3)


def test_cvat_s_attributes_and_tags(tmp_path):
    words = {"confidence": "high", "truncated": "__undefined__", "colour": "crimson", "Difficult": "true"}
    attributes = "".join(f'<attribute name="{name}">{word}</attribute>' for name, word in words.items())
    path = cvat(tmp_path, BOX("", attributes) + '<tag label="q"><attribute name="sure">true</attribute></tag>')
    for source in (path, written(path, tmp_path / "copy", "cvat")[0]):
        coco = io.to_coco(source)
        assert coco["annotations"][0]["attributes"] == {key: words[key] for key in list(words)[:3]}
        assert coco["annotations"][0]["difficult"] == 1
        assert (coco["images"][0]["tags"], coco["images"][0]["tag_attributes"]) == (["q"], {"q": {"sure": True}})


def test_cvat_s_subsets(tmp_path):
    def project(*subsets):
        images = "".join(f'<image name="{each}.jpg" subset="{each}">{BOX("", "")}</image>' for each in subsets)
        return saved(tmp_path, {"annotations.xml": f"<annotations>{images}</annotations>"})

    truth = io.read(project("Train", "Validation"))
    assert (list(truth.images), truth.origin.split, truth.origin.other_splits) == (
        ["Validation"],
        "Validation",
        ("Train",),
    )
    assert [len(io.read(tmp_path, split=split)) for split in ("train", "all")] == [1, 2]
    with pytest.raises(InputError, match="Choose Train or Test with split="):
        io.read(project("Train", "Test"))


def test_voc_s_lists(tmp_path):
    files = {f"Annotations/{name}.xml": voc(HEN) for name in "ab"}
    files |= {
        "ImageSets/Main/trainval.txt": "a\n",
        "ImageSets/Main/test.txt": "b\n",
        "ImageSets/Main/hen_test.txt": "b 1",
    }
    saved(tmp_path, files | {"found/comp4_det_test_hen.txt": "b .9 30 30 70 70"})
    for source in (tmp_path, tmp_path / "Annotations"):
        with pytest.raises(InputError, match="Choose test or trainval with split="):
            evaluate(source, tmp_path / "found", protocol="voc07")
        assert evaluate(source, tmp_path / "found", protocol="voc07", split="test").stats["AP"] == pytest.approx(1)


LABELS = {
    "voc": (".xml", voc(HEN)),
    "dota": (".txt", "30 30 70 30 70 70 30 70 hen 0"),
    "text": (".txt", "hen 30 30 70 70"),
    "labelme": (".json", {"shapes": [{"label": "hen", "shape_type": "rectangle", "points": [[70, 70], [30, 30]]}]}),
}


@pytest.mark.parametrize("format", LABELS)
def test_folders_of_splits_and_of_cameras(format, tmp_path):
    suffix, labels = LABELS[format]
    saved(
        tmp_path, {f"set/{name}{suffix}": labels for name in ("train/seen", "validation/day/1", "validation/night/1")}
    )
    truth = io.read(tmp_path / "set")
    assert (list(truth.images), truth.origin.format, truth.origin.other_splits) == (
        ["day/1", "night/1"],
        format,
        ("train",),
    )
    assert list(io.read(tmp_path / "set", split="train").images) == ["seen"]
    with pytest.raises(InputError, match="has no split 'test'"):
        io.read(tmp_path / "set", split="test")
    with pytest.raises(InputError, match="has no splits"):
        io.read(tmp_path / "set/validation/day", split="test")
    found = [
        {"image_id": f"{each}/1", "category_id": "hen", "bbox": [30, 30, 40, 40], "score": 1}
        for each in ("day", "night")
    ]
    assert evaluate(tmp_path / "set", found, "bbox").stats["AP"] == pytest.approx(1)


def test_a_folder_of_copies_is_not_read_in_silence(tmp_path):
    saved(tmp_path, {"a.xml": voc(HEN), "old/a.xml": voc(HEN)})
    with pytest.raises(InputError, match="If it is a copy"):
        io.read(tmp_path)
    assert list(io.read(tmp_path, split="all").images) == ["a", "old/a"]


def test_voc_s_polygons_and_turned_boxes(tmp_path):
    outline = "<polygon><x1>30</x1><y1>30</y1><x2>70</x2><y2>30</y2><x3>30</x3><y3>70</y3></polygon>"
    source = saved(tmp_path / "gt", {"shed.xml": voc((*HEN, outline, "<pose>Left</pose>"))})
    for each in (source, written(source, tmp_path, "voc")[0]):
        [found] = objects_of(each)
        assert (found["segmentation"], found["pose"]) == ([[30, 30, 70, 30, 30, 70]], "Left")
    turned = f"<robndbox><cx>100</cx><cy>50</cy><w>80</w><h>20</h><angle>{np.pi / 2}</angle></robndbox>"
    saved(source, {"shed.xml": f"<annotation><object><name>hen</name>{turned}</object></annotation>"})
    assert objects_of(source)[0]["obb"] == pytest.approx([110, 10, 110, 90, 90, 90, 90, 10])


def test_xml_in_a_windows_code_page(tmp_path):
    with pytest.raises(InputError, match=r"shed\.xml, line 1: not valid XML in UTF-8"):
        io.read(saved(tmp_path, {"shed.xml": voc(HEN, name="照片.jpg").encode("gbk")}))


def test_dota_s_class_with_a_space(tmp_path):
    with pytest.raises(InputError, match=r"bay\.txt, line 1: .*can have no space"):
        io.read(saved(tmp_path, {"labelTxt/bay.txt": "10 10 50 10 50 30 10 30 Type 45\n"}))


def test_dota_s_horizontal_task(tmp_path):
    saved(tmp_path, {"labelTxt/P1.txt": "10 10 50 10 50 50 10 50 ship 0", "found/Task2_ship.txt": "P1 .9 10 10 50 50"})
    with pytest.raises(InputError, match="voc07"):
        evaluate(tmp_path, tmp_path / "found", protocol="dota")
    assert evaluate(tmp_path, tmp_path / "found", protocol="voc07").stats["AP"] == pytest.approx(1)


def test_a_text_file_for_each_image(tmp_path):
    files = {"gt/IMG_1.txt": "hen 30 30 70 70\npotted plant 0 0 9 9 difficult\n", "gt/IMG_2.txt": ""}
    saved(tmp_path, files | {"found/IMG_1.txt": "hen 0.9 30 30 70 70", "found/IMG_2.txt": "hen 0.95 1 1 8 8"})
    assert [(each["name"], each["difficult"]) for each in objects_of(tmp_path / "gt")] == [
        ("hen", 0),
        ("potted plant", 1),
    ]
    assert list(io.read(tmp_path / "found").categories) == ["hen"]
    assert evaluate(tmp_path / "gt", tmp_path / "found", protocol="voc").stats["AP"] == 0.5
    with pytest.raises(InputError, match="swapped"):
        evaluate(tmp_path / "found", tmp_path / "gt")
    with pytest.raises(InputError, match="line 1: the box ends before it begins"):
        io.read(saved(tmp_path / "sizes", {"a.txt": "hen 30 30 20 20"}))


def test_files_for_images_or_for_classes(tmp_path):
    """Only the ground truth tells these apart."""
    truth = dataset({"bbox": [30, 30, 40, 40]}, names=["hen"], files=["yard.jpg"])
    saved(tmp_path, {"images_/yard.txt": "hen 0.9 30 30 70 70", "classes_/hen.txt": "yard 0.9 30 30 70 70"})
    for folder in ("images_", "classes_"):
        assert evaluate(truth, tmp_path / folder).stats["AP"] == pytest.approx(1)
        with pytest.raises(InputError, match="as voc or as text"):
            io.read(tmp_path / folder)


def test_cartucho_s_files(real_data):
    folder = real_data / "exports/cartucho"
    assert [len(io.read(folder / name)) for name in ("ground-truth", "detection-results")] == [169, 119]


def labelme(*shapes):
    drawn = [{"label": "hen", "group_id": None, "flags": {}} | shape for shape in shapes]
    return {
        "version": "5",
        "flags": {},
        "shapes": drawn,
        "imagePath": "..\\old.png",
        "imageHeight": 100,
        "imageWidth": 200,
    }


def test_labelme_s_shapes(tmp_path):
    png = BytesIO()
    Image.fromarray(np.uint8([[0, 1], [1, 1]])).save(png, "PNG")
    shapes = labelme(
        {"shape_type": "rectangle", "points": [[50, 10], [20, 30]], "flags": {"wet": True}},
        {"points": [[0, 0], [4, 0], [0, 4]], "group_id": 0},
        {"shape_type": "polygon", "points": [[10, 10], [14, 10], [10, 14]], "group_id": 0},
        {"shape_type": "circle", "points": [[100, 50], [103, 54]], "label": "egg", "group_id": 0},
        {"shape_type": "mask", "points": [[7, 8], [8, 9]], "mask": base64.b64encode(png.getvalue()).decode()},
        {"shape_type": "line", "points": [[0, 0], [9, 9]]},
        {"points": [[0, 0], [4, 0], [0, 4]], "label": "__ignore__"},
    )
    saved(tmp_path, {"yard.json": shapes, "settings.json": {"colour": "red"}})
    for source in (tmp_path, tmp_path / "yard.json"):
        with pytest.warns(HotcocoWarning, match="1 line, 1 __ignore__"):
            coco = io.to_coco(source)
        box, parts, circle, painted = coco["annotations"]
        assert coco["images"] == [{"id": 1, "file_name": "yard.png", "width": 200, "height": 100}]
        assert (box["bbox"], box["segmentation"]) == ([20, 10, 30, 20], [[20, 10, 50, 10, 50, 30, 20, 30]])
        assert (box["attributes"], parts["bbox"], circle["bbox"]) == ({"wet": True}, [0, 0, 14, 14], [95, 45, 10, 10])
        assert np.argwhere(mask.decode(painted["segmentation"])).tolist() == [[8, 8], [9, 7], [9, 8]]


def test_labelme_s_broken_mask_installs_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("PIL.Image.open", lambda *_: pytest.fail("Ultralytics would install a package here"))
    shape = {"shape_type": "mask", "points": [[7, 8], [8, 9]], "mask": base64.b64encode(b"no picture").decode()}
    with pytest.raises(InputError, match="shape 1: it is in no format that can be read"):
        io.read(saved(tmp_path, {"a.json": labelme(shape)}))


def test_x_anylabeling_s_scores(tmp_path):
    box = {"shape_type": "rectangle", "points": [[20, 10], [50, 10], [50, 30], [20, 30]], "difficult": False}
    saved(tmp_path, {"gt/yard.json": labelme(box | {"score": None}), "found/yard.json": labelme(box | {"score": 0.8})})
    assert [io.read(tmp_path / each).has_scores for each in ("gt", "found")] == [False, True]
    for iou_type in ("bbox", "segm", "obb"):
        assert evaluate(tmp_path / "gt", tmp_path / "found", iou_type).stats["AP"] == pytest.approx(1)
    evaluator = StreamingEval(gt=tmp_path / "found", names=["hen"])  # Labels that a model made, and a person checked.
    evaluator.update([{"boxes": [[20, 10, 50, 30]], "scores": [1], "labels": [0]}], [{"image_id": "yard"}])
    assert evaluator.compute().stats["AP"] == pytest.approx(1)
    with pytest.raises(InputError, match=r"yard\.json, shape 1 has no score"):
        evaluate(tmp_path / "found", tmp_path / "gt")


@pytest.mark.parametrize(
    ("shape", "message"),
    [({"points": [[0, 0], [1, 1]]}, "three points"), ({"points": "none"}, ""), ({}, "no 'points'")],
)
def test_a_bad_labelme_shape_is_named(shape, message, tmp_path):
    with pytest.raises(InputError, match=rf"yard\.json, shape 1: .*{message}"):
        io.read(saved(tmp_path, {"yard.json": labelme(shape)}))


def test_open_images_rows_without_a_box(tmp_path):
    boxes = "ImageID,LabelName,XMin,XMax,YMin,YMax\na.jpg,/m/1,.1,.5,.1,.5\nb.jpg,,,,,\n"
    found = "ImageID,LabelName,Score,XMin,XMax,YMin,YMax\na,/m/1,.8,.1,.5,.1,.5\nc,/m/1,.9,.1,.5,.1,.5\n"
    saved(tmp_path, {"gt.csv": boxes, "found.csv": found, "labels.csv": "ImageID,LabelName,Confidence\na,/m/1,1\n"})
    assert list(io.read(tmp_path / "gt.csv").images) == ["a", "b"]
    options = {"protocol": "open-images", "image_labels": tmp_path / "labels.csv"}
    assert evaluate(tmp_path / "gt.csv", tmp_path / "found.csv", **options).stats["AP"] == 1
