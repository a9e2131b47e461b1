"""Probable mistakes get one warning at every door, and honest data gets none."""

import contextlib
import copy
import io
import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

from hotcoco import COCO, COCOeval, HotcocoWarning, StreamingEval, evaluate, mask
from hotcoco._checks import CHECKS
from hotcoco.cli import main
from tests.support.streams import example, fed, pairs_of


def warnings_of(call):
    with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("always")
        call()
    return list(dict.fromkeys(str(each.message) for each in caught if each.category is HotcocoWarning))


def by_cocoeval(gt, results, iou_type="bbox"):
    truth = COCO(copy.deepcopy(gt))
    COCOeval(truth, truth.loadRes(copy.deepcopy(results)), iou_type).evaluate()


def by_streaming(gt, results):
    fed(StreamingEval(gt=gt, box_format="xywh"), pairs_of(gt, results, ids_only=True), 32)


def scene(seed=0, images=64, classes=6):
    """Objects on images of several sizes, and the detections of a good model, which knows five of the classes."""
    random = np.random.default_rng(seed)
    gt = {"images": [], "annotations": [], "categories": [{"id": n, "name": f"class {n}"} for n in range(classes)]}
    results = []
    for image in range(1, images + 1):
        size = random.integers(300, 640, 2)
        gt["images"].append({"id": image, "width": int(size[0]), "height": int(size[1]), "file_name": f"{image}.jpg"})
        for label in random.integers(1, classes, 3).tolist():
            box = np.concatenate([random.uniform(0.1, 0.6, 2) * size, random.uniform(0.1, 0.3, 2) * size])
            where = {"image_id": image, "category_id": label}
            fields = {"id": len(gt["annotations"]) + 1, "bbox": box.tolist(), "area": box[2] * box[3], "iscrowd": 0}
            gt["annotations"].append(where | fields)
            results.append(where | {"bbox": (box + random.normal(0, 1.5, 4)).tolist(), "score": random.uniform(0.5, 1)})
            stray = [*random.uniform(0, 250, 2).tolist(), *random.uniform(10, 50, 2).tolist()]
            results.append(where | {"bbox": stray, "score": random.uniform(0, 0.5)})
    return gt, results


def with_boxes(gt, annotations, change):
    sizes = {image["id"]: np.array([image["width"], image["height"]] * 2, float) for image in gt["images"]}
    return [
        each | {"bbox": list(map(float, change(np.array(each["bbox"]), sizes[each["image_id"]])))}
        for each in annotations
    ]


def letterboxed(box, size):
    scale = 1024 / size.max()
    return box * scale + [*(1024 - size[:2] * scale) / 2, 0, 0]


BOX_MISTAKES = {
    "corners": (lambda b, _: [*b[:2], *(b[:2] + b[2:])], "two corners"),
    "centres": (lambda b, _: [*(b[:2] + b[2:] / 2), *b[2:]], "a centre"),
    "y first": (lambda b, _: b[[1, 0, 3, 2]], "y came before x"),
    "normalised": (lambda b, size: b / size, "normalised"),
    "negative": (lambda b, _: b * [1, 1, -1, 1], "negative size"),
    "halved": (lambda b, _: b / 2, "resized"),
    "stretched": (lambda b, size: b / size * 1024, "resized"),
    "shorter side": (lambda b, size: b * 800 / size.min(), "resized"),
    "letterboxed": (letterboxed, "resized"),
}
DOORS = pytest.mark.parametrize("door", [evaluate, by_cocoeval, by_streaming])


@DOORS
@pytest.mark.parametrize("mistake", BOX_MISTAKES)
def test_boxes_in_another_form(door, mistake):
    (gt, results), (change, said) = scene(), BOX_MISTAKES[mistake]
    [message] = warnings_of(lambda: door(gt, with_boxes(gt, results, change)))
    assert said in message


def test_the_objects_are_corners():
    gt, results = scene()
    gt["annotations"] = with_boxes(gt, gt["annotations"], BOX_MISTAKES["corners"][0])
    [message] = warnings_of(lambda: evaluate(gt, results))
    assert "the objects' boxes look like two corners" in message


def test_arrays_are_told_which_option_to_set():
    gt, results = scene()
    predictions, targets = zip(*pairs_of(gt, with_boxes(gt, results, BOX_MISTAKES["centres"][0])), strict=True)
    [message] = warnings_of(lambda: evaluate(targets, predictions, box_format="xywh"))
    assert 'box_format="cxcywh"' in message


@DOORS
@pytest.mark.parametrize(("labels", "said"), [([0, 0, 1, 2, 3, 4], "shifted"), ([0, 3, 5, 1, 2, 4], "another order")])
def test_labels_that_are_all_known_but_wrong(door, labels, said):
    gt, results = scene()
    [message] = warnings_of(lambda: door(gt, [each | {"category_id": labels[each["category_id"]]} for each in results]))
    assert said in message
    assert "category_map" in message


@pytest.mark.parametrize("door", [evaluate, by_cocoeval])
@pytest.mark.parametrize(
    ("objects", "detections", "said"),
    [
        ({}, lambda results: [each for each in results if each["image_id"] % 4 == 0], "16 of the 64.*image_ids"),
        ({}, lambda results: results * 2, "repeats another"),
        ({}, lambda results: [each | {"score": 1.0} for each in results], "every detection has the score 1"),
        ({}, lambda results: [each | {"score": 1 - each["score"]} for each in results], "must rise"),
        ({"iscrowd": 1}, list, "undefined.*iscrowd"),
        ({"area": 0}, list, "has the area 0"),
        ({"area": 1e11}, list, "has the area 1e.11.*ignored"),
    ],
)
def test_other_mistakes(door, objects, detections, said):
    gt, results = scene()
    gt["annotations"] = [each | objects for each in gt["annotations"]]
    [message] = warnings_of(lambda: door(gt, detections(results)))
    assert re.search(said, message)


def test_the_drop_in_warns_of_the_areas_that_it_cannot_mend():
    gt, results = scene()
    narrow = [results[0] | {"bbox": list(np.int8([9, 9, 15, 15]))}, *results[1:]]
    [message] = warnings_of(lambda: by_cocoeval(gt, narrow))
    assert "overflows" in message
    gt["annotations"] = [each | {"area": -1} for each in gt["annotations"]]
    [message] = warnings_of(lambda: by_cocoeval(gt, results))
    assert re.search("has the area -1.*ignored", message)


@DOORS
def test_more_objects_than_max_dets(door):
    gt, _ = scene(images=1)
    boxes = [[40 * (n % 15), 40 * (n // 15), 30, 30] for n in range(150)]
    gt["annotations"] = [gt["annotations"][0] | {"id": n, "bbox": box} for n, box in enumerate(boxes, 1)]
    [message] = warnings_of(lambda: door(gt, [each | {"score": 1 / each["id"]} for each in gt["annotations"]]))
    assert re.search("150 objects.*0.667.*max_dets", message)


def test_empty_masks():
    gt, results = scene(images=4)
    for image in gt["images"]:
        image.update(width=640, height=640)
    gt["annotations"] = [each | {"segmentation": [[0, 0, 99, 0, 99, 99]]} for each in gt["annotations"]]
    empty = {"segmentation": mask.encode(np.zeros((640, 640), bool))}
    found = [{key: each[key] for key in ("image_id", "category_id", "score")} | empty for each in results]
    [message] = warnings_of(lambda: evaluate(gt, found, "segm"))
    assert "masks are empty" in message


def test_repeated_image_ids():
    [message] = warnings_of(lambda: evaluate(*scene(), image_ids=[1, 1, 2]))
    assert "Result.subset" in message


def test_the_drop_in_warns_of_people_without_an_area():
    gt, results = example("keypoints")
    for person in gt["annotations"]:
        del person["area"]
        person.pop("segmentation", None)
    [message] = warnings_of(lambda: by_cocoeval(gt, results, "keypoints"))
    assert "neither an area nor a mask" in message


def test_the_command_warns_too(tmp_path, capsys):
    gt, results = scene()
    for name, contents in {"gt": gt, "dt": with_boxes(gt, results, BOX_MISTAKES["corners"][0])}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(contents))
    assert main(["eval", str(tmp_path / "gt.json"), str(tmp_path / "dt.json")]) == 0
    assert "two corners" in capsys.readouterr().err


def bad_model(kind, gt, results, random):
    labels = [category["id"] for category in gt["categories"]]
    changes = {
        "random boxes": lambda _: {"bbox": [*random.uniform(0, 400, 2).tolist(), *random.uniform(5, 300, 2).tolist()]},
        "random labels": lambda _: {"category_id": labels[random.integers(len(labels))]},
        "one label": lambda _: {"category_id": labels[2]},
        "sloppy boxes": lambda each: {"bbox": (each["bbox"] * random.lognormal(0, 0.3, 4)).tolist()},
    }
    return [each | changes[kind](each) | {"score": random.uniform()} for each in results]


@pytest.mark.parametrize("kind", ["random boxes", "random labels", "one label", "sloppy boxes"])
@pytest.mark.parametrize("images", [1, 8, 64])
def test_an_honestly_bad_model_gets_no_warning(kind, images):
    for seed in range(5):
        gt, results = scene(seed, images)
        found = bad_model(kind, gt, results, np.random.default_rng(seed))
        assert warnings_of(lambda: (evaluate(gt, found), by_streaming(gt, found))) == []  # noqa: B023


def test_a_model_that_finds_little_gets_no_warning():
    gt, results = scene()
    assert warnings_of(lambda: evaluate(gt, [each for each in results if each["score"] > 0.95])) == []


REAL = [
    ("coco/instances_val2014_100.json", "coco/instances_val2014_fakebbox100_results.json", "bbox"),
    ("coco/instances_val2014_100.json", "coco/instances_val2014_fakesegm100_results.json", "segm"),
    ("detr/instances.json", "detr/detr_800.json", "bbox"),
    ("detr/instances.json", "detr/detr_480.json", "bbox"),
]


@pytest.mark.parametrize(("gt", "dt", "iou_type"), REAL)
def test_real_files_get_no_warning(real_data, gt, dt, iou_type):
    gt, results = (json.loads((real_data / name).read_text()) for name in (gt, dt))
    assert warnings_of(lambda: (evaluate(gt, results, iou_type), by_cocoeval(gt, results, iou_type))) == []
    if iou_type == "bbox":
        assert warnings_of(lambda: evaluate(gt, bad_model("random boxes", gt, results, np.random.default_rng(0)))) == []


@pytest.mark.parametrize("mistake", BOX_MISTAKES)
def test_mistakes_in_a_real_model_s_boxes(real_data, mistake):
    gt, results = (json.loads((real_data / name).read_text()) for name in REAL[2][:2])
    change, said = BOX_MISTAKES[mistake]
    [message] = warnings_of(lambda: evaluate(gt, with_boxes(gt, results, change)))
    assert said in message


def test_the_manual_explains_every_check():
    page = (Path(__file__).parents[2] / "docs/why-is-my-ap-low.md").read_text().lower()
    assert [name for name in CHECKS if f"`{name}`" not in page] == []


def test_corners_that_are_listed_row_by_row():
    targets = [{"labels": [1], "boxes": [[0, 0, 90, 0, 90, 50, 0, 50]]}]
    crossed, concave = [0, 0, 90, 0, 0, 50, 90, 50], [0, 0, 90, 0, 20, 20, 0, 50]
    [message] = warnings_of(lambda: evaluate(targets, [{"labels": [1], "scores": [1], "boxes": [crossed]}], "obb"))
    assert "sides that cross" in message
    assert warnings_of(lambda: evaluate(targets, [{"labels": [1], "scores": [1], "boxes": [concave]}], "obb")) == []
