"""Each protocol gives its benchmark's number with no option, and refuses an option that it would not read."""

import pickle
import warnings

import numpy as np
import pytest

from hotcoco import HotcocoWarning, InputError, StreamingEval, evaluate, reconcile
from tests.support.detections import HERE, THERE, dataset, detection, example, truth
from tests.support.streams import fed, pairs_of

pytestmark = pytest.mark.filterwarnings("error")


def streamed(gt, results, **options):
    return fed(StreamingEval(gt=gt, box_format="xywh", **options), pairs_of(gt, results, ids_only=True)).compute()


def voc_files(folder, objects, found):
    def element(corners, difficult):
        sides = "".join(f"<{n}>{v}</{n}>" for n, v in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))
        return f"<object><name>cat</name><difficult>{difficult}</difficult><bndbox>{sides}</bndbox></object>"

    for name in ("gt", "found"):
        (folder / name).mkdir()
    size = "<size><width>100</width><height>100</height></size>"
    body = "".join(element(*each) for each in objects)
    (folder / "gt/a.xml").write_text(f"<annotation><filename>a.jpg</filename>{size}{body}</annotation>")
    (folder / "found/comp4_det_test_cat.txt").write_text(found)
    return folder / "gt", folder / "found"


@pytest.mark.parametrize("door", [evaluate, streamed])
def test_ignore_marks_a_difficult_object_under_voc_s_rules(door):
    gt = dataset([truth(1), truth(1, THERE, ignore=1)])
    assert door(gt, [detection(1)], protocol="voc").stats["AP"] == 1


def test_a_difficult_object_is_no_miss_by_default(tmp_path):
    files = voc_files(tmp_path, [((11, 11, 40, 40), 0), ((50, 50, 90, 90), 1)], "a .9 11 11 40 40")
    assert evaluate(*files).stats["AR100"] == 1
    found = {"boxes": [[11, 11, 40, 40]], "labels": [1], "scores": [0.9]}
    target = {"boxes": [[11, 11, 40, 40], [50, 50, 90, 90]], "labels": [1, 1], "difficult": [0, 1]}
    assert fed(StreamingEval(), [(found, target)]).compute().stats["AR100"] == 1


@pytest.mark.parametrize("door", [evaluate, streamed])
def test_in_a_coco_file_a_difficult_object_counts_as_it_does_for_pycocotools(door):
    with pytest.warns(HotcocoWarning, match="annotation 2 is marked as difficult"):
        result = door(dataset([truth(1), truth(1, THERE, difficult=1)]), [detection(1)])
    assert result.stats["AR100"] == 0.5


@pytest.mark.parametrize(("bottom", "aps"), [(15.3, (0, 1, 1)), (15, (0, 1, 0))])
def test_the_kits_count_both_ends_and_only_2007_needs_more_than_a_half(tmp_path, bottom, aps):
    files = voc_files(tmp_path, [((11, 11, 20, 20), 0)], f"a .9 11 11 20 {bottom}")
    assert [evaluate(*files, protocol=name).stats["AP"] for name in ("voc", "voc12", "voc07")] == pytest.approx(aps)


def test_voc12_takes_the_area_under_the_whole_curve():
    gt = dataset([truth(1), truth(1, THERE), truth(1, image=2)])
    assert evaluate(gt, [detection(1)], protocol="voc12").stats["AP"] == pytest.approx(1 / 3)


def dense():
    """One image has 400 objects. The other has one, which is found by the 351st of 450 detections."""
    boxes = [[20 * (n % 20), 20 * (n // 20), 16, 16] for n in range(450)]
    gt = dataset([*(truth(1, box) for box in boxes[:400]), truth(2, boxes[350], 2), truth(2, boxes[420], 2)])
    gt["annotations"] = [each | {"area": 256, "iscrowd": 0} for each in gt["annotations"]]
    found = [detection(label, box, 0.9 - n / 1000, label) for label in (1, 2) for n, box in enumerate(boxes)]
    return gt, found[:400] + found[450:]


def test_ultralytics_limit_rises_to_the_densest_image():
    gt, found = dense()
    expected = evaluate(gt, found, protocol="ultralytics", max_dets=400)
    assert [row["AR"] for row in expected.per_class] == [1, 0.5, None]
    without_gt = StreamingEval(protocol="ultralytics", box_format="xywh", keep_shapes=True)
    without_gt = pickle.loads(pickle.dumps(fed(without_gt, pairs_of(gt, found)[::-1], 1)))
    for result in (
        evaluate(gt, found, protocol="ultralytics"),
        streamed(gt, found, protocol="ultralytics", keep_shapes=True),
        pickle.loads(pickle.dumps(without_gt.compute())),
    ):
        assert (result.stats, result.settings["max_dets"]) == (expected.stats, [400])
        assert result.matches().detections["gt_id"].tolist() == expected.matches().detections["gt_id"].tolist()
        assert result.confusion_matrix(0.1)[:2, :2].tolist() == [[400, 0], [0, 1]]


def test_a_limit_that_was_given_or_an_older_version_stays():
    warnings.simplefilter("ignore", HotcocoWarning)
    gt, found = dense()
    for options in ({"protocol": "ultralytics", "max_dets": 300}, {"protocol": "ultralytics@8.4.134"}):
        assert [row["AR"] for row in evaluate(gt, found, **options).per_class] == [0.75, 0, None]
    steps = reconcile(gt, found, "ultralytics@8.4.134", "ultralytics@8.4.135").steps
    assert [step["rule"] for step in steps[1:]] == ["limit"]


@pytest.mark.parametrize("door", [evaluate, streamed])
def test_open_images_without_labels_counts_every_false_positive(door):
    gt = dataset([truth(1), truth(2, image=2)])
    found = [detection(1, score=0.8), detection(1, image=2), detection(2, image=2)]
    assert door(gt, found, protocol="open-images").stats["AP"] == 0.75
    gt["images"][0]["neg_category_ids"] = [3]
    assert door(gt, found, protocol="open-images").stats["AP"] == 1


def node(name, *children):
    return {"LabelName": name, "Subcategory": list(children)}


@pytest.mark.parametrize(
    "branches",
    [
        [node("cat", node("cat"))],
        [node("cat", node("dog", node("cat")))],
        [node("cat", node("dog")), node("dog", node("owl")), node("owl", node("cat"))],
    ],
)
def test_a_class_cannot_be_its_own_ancestor(branches):
    with pytest.raises(InputError, match="its own ancestor"):
        evaluate(dataset([truth(1, HERE)]), [], protocol="open-images", hierarchy=node("root", *branches))


def test_a_class_without_people_stays_out_of_crowdpose_s_levels():
    gt, results = example("keypoints")
    for image in gt["images"]:
        image["crowdIndex"] = 0.5
    options = {"protocol": "crowdpose", "sigmas": "coco"}
    expected = evaluate(gt, results, **options).stats
    gt["categories"].append({"id": 99})
    assert evaluate(gt, results, **options).stats == expected
    assert expected["medium"] == np.round(expected["AP"], 4) > 0


@pytest.mark.parametrize(
    ("option", "owner"),
    [
        ({"dilation_ratio": 0.02}, "boundary"),
        ({"sigmas": [0.1]}, "keypoints"),
        ({"part": "face"}, "keypoints"),
        ({"angle_convention": "cvat"}, "obb"),
    ],
)
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_an_option_of_another_geometry_is_refused(option, owner, iou_type):
    for call in (lambda: evaluate(*example(iou_type), iou_type, **option), lambda: StreamingEval(iou_type, **option)):
        with pytest.raises(InputError, match=f"{next(iter(option))} is an option of iou_type='{owner}'"):
            call()


def test_a_limit_that_cannot_rise_while_streaming_is_refused():
    gt, found = dense()
    options = {"protocol": "ultralytics", "category_ids": [1]}
    evaluator = pickle.loads(pickle.dumps(StreamingEval(box_format="xywh", **options)))
    with pytest.raises(InputError, match=r"has 400 objects.*Give max_dets"):
        fed(evaluator, pairs_of(gt, found))
    evaluator = fed(StreamingEval(box_format="xywh", max_dets=400, **options), pairs_of(gt, found))
    assert evaluator.compute().stats == evaluate(gt, found, **options).stats
