"""LVIS's rules on cases small enough to score by eye, and what hotcoco does beyond the lvis package."""

import copy
import gzip
import json
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest

import hotcoco
from hotcoco.cli import main
from hotcoco.lvis import LVIS, LVISEval, LVISResults

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
GT, BOXES, MASKS = (EXAMPLES / f"{name}.json" for name in ("lvis", "boxes", "masks"))
ON_TARGET = [0, 0, 10, 10]


def dataset(negative=(), not_exhaustive=(), **annotation):
    """One cat, in image 1. The lists are those of image 2."""
    lists = [([], []), (list(negative), list(not_exhaustive))]
    return {
        "images": [
            {"id": number, "neg_category_ids": lacks, "not_exhaustive_category_ids": partly}
            for number, (lacks, partly) in enumerate(lists, 1)
        ],
        "categories": [{"id": 1, "name": "cat", "frequency": "r"}, {"id": 2, "name": "dog", "frequency": "f"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": ON_TARGET, "area": 100} | annotation],
    }


def detection(score, image=1, category=1, box=ON_TARGET):
    return {"image_id": image, "category_id": category, "bbox": box, "score": score}


def run(gt, dt, iou_type="bbox", **params):
    evaluator = LVISEval(gt, dt, iou_type)
    vars(evaluator.params).update(params)
    evaluator.run()
    return evaluator


def stats(gt, results):
    """Both ways in must agree."""
    found = hotcoco.evaluate(gt, results, protocol="lvis").stats
    assert run(copy.deepcopy(gt), copy.deepcopy(results)).results == found
    return {key: round(value, 9) for key, value in found.items()}


@pytest.mark.parametrize(
    ("lists", "expected"), [({}, 1), ({"negative": [1]}, 0.5), ({"negative": [1], "not_exhaustive": [1]}, 1)]
)
def test_a_stray_detection_counts_only_where_its_category_is_verified(lists, expected):
    assert stats(dataset(**lists), [detection(0.9, image=2), detection(0.5)])["AP"] == expected


def test_frequencies():
    found = stats(dataset(), [detection(0.5)])
    assert [found[key] for key in ("APr", "APc", "APf")] == [1, -1, -1]


@pytest.mark.parametrize(("before", "recall"), [(299, 1), (300, 0)])
def test_the_limit_spans_categories_and_keeps_the_earlier_of_a_tie(before, recall):
    dog = detection(0.5, category=2)
    assert stats(dataset(), [*[dict(dog) for _ in range(before)], detection(0.5), dog])["AR@300"] == recall


def test_labels_that_are_mapped_away_leave_the_limit_alone():
    results, options = [detection(0.9, category=0), detection(0.5)], {"protocol": "lvis", "max_dets": 1}
    assert hotcoco.evaluate(dataset(), results, category_map=[None, 1], **options).stats["AR@1"] == 1
    assert hotcoco.evaluate(dataset(), results, category_map=[2, 1], category_ids=[1], **options).stats["AR@1"] == 0


@pytest.mark.parametrize(("field", "expected"), [({"iscrowd": 1}, 1), ({"ignore": 1}, -1), ({"area": 0}, -1)])
def test_which_objects_count(field, expected):
    assert stats(dataset(**field), [detection(0.5)])["AP"] == expected


def test_a_missing_area_is_derived():
    gt = dataset()
    del gt["annotations"][0]["area"]
    assert stats(gt, [detection(0.5)])["APs"] == 1


def test_a_nan_score_is_the_first_to_go():
    results = [detection(float("nan")), detection(0.1), detection(0.7)]
    assert [ann["score"] for ann in LVISResults(dataset(), results, 2).load_anns()] == [0.7, 0.1]


def test_no_results_score_zero():
    assert hotcoco.evaluate(GT, [], protocol="lvis").stats["AP"] == 0


def test_evaluating_again_starts_afresh():
    evaluator = run(GT, BOXES)
    first, cells = dict(evaluator.results), copy.deepcopy(evaluator._gts)
    evaluator.run()
    assert (evaluator.results, evaluator._gts) == (first, cells)


@pytest.mark.parametrize("by_cell", [False, True])
def test_pooled_categories(by_cell):
    evaluator = LVISEval(GT, BOXES, "bbox")
    evaluator.params.use_cats = 0
    if by_cell:
        evaluator._get_gt_dt = lambda *cell: LVISEval._get_gt_dt(evaluator, *cell)
    evaluator.run()
    assert evaluator.results == hotcoco.evaluate(GT, BOXES, protocol="lvis", class_agnostic=True).stats
    assert evaluator.results["AP"] > 0 > evaluator.results["APr"]


def test_every_form_of_input(tmp_path):
    expected, parsed = run(str(GT), str(MASKS), "segm").results, json.loads(MASKS.read_text())
    packed, marked = tmp_path / "gt.json.gz", tmp_path / "dt.json"
    packed.write_bytes(gzip.compress(GT.read_bytes()))
    marked.write_text(MASKS.read_text(), encoding="utf-8-sig")
    assert run(packed, marked, "segm").results == expected
    assert run(json.loads(GT.read_text()), tuple(parsed), "segm").results == expected
    assert hotcoco.evaluate(LVIS(GT), LVISResults(GT, MASKS), "segm", protocol="lvis").stats == expected


def test_loaded_results_keep_the_areas_of_their_masks():
    """The stray mask is small, although its box is large."""
    stray = hotcoco.mask.encode(np.eye(200, dtype=np.uint8))
    whole = hotcoco.mask.encode(np.ones((200, 200), np.uint8))
    gt, cell = dataset(segmentation=whole, area=200**2), {"image_id": 1, "category_id": 1}
    results = LVISResults(gt, [cell | {"segmentation": rle, "score": 1} for rle in (stray, whole)])
    assert hotcoco.evaluate(gt, results, "segm", protocol="lvis").stats["APl"] == pytest.approx(1)


def test_an_area_range_needs_no_categories():
    assert [LVIS(dataset()).get_ann_ids(area_rng=[0, high]) for high in (100, 101)] == [[], [1]]


def test_download(tmp_path):
    gt, folder = dataset(), tmp_path / "images"
    for image in gt["images"]:
        (tmp_path / f"{image['id']}.jpg").write_text("new")
        image["coco_url"] = (tmp_path / f"{image['id']}.jpg").as_uri()
    LVIS(gt).download(folder, [1])
    (folder / "1.jpg").write_text("kept")
    LVIS(gt).download(folder)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"1.jpg": "kept", "2.jpg": "new"}


def test_streaming_gives_the_same():
    gt, results = json.loads(GT.read_text()), json.loads(BOXES.read_text())
    gt["annotations"][0]["ignore"] = 1
    stream = hotcoco.StreamingEval(gt=gt, protocol="lvis", box_format="xywh", max_dets=3)
    names = {"boxes": "bbox", "labels": "category_id", "scores": "score"}
    for image in gt["images"]:
        own = [result for result in results if result["image_id"] == image["id"]]
        stream.update([{name: [each[key] for each in own] for name, key in names.items()}], [{"image_id": image["id"]}])
    assert stream.compute().stats == hotcoco.evaluate(gt, results, protocol="lvis", max_dets=3).stats


def test_the_command(capsys):
    assert main(["eval", str(GT), str(BOXES), "--protocol", "lvis"]) == 0
    table = capsys.readouterr().out
    run(GT, BOXES).print_results()
    assert table == capsys.readouterr().out


def test_cocos_rules_warn_of_an_lvis_file():
    with pytest.warns(hotcoco.HotcocoWarning, match='protocol="lvis"'):
        hotcoco.evaluate(GT, BOXES)
    gt = hotcoco.COCO(GT)
    with pytest.warns(hotcoco.HotcocoWarning, match="hotcoco.lvis"):
        hotcoco.COCOeval(gt, gt.loadRes(BOXES), "bbox").evaluate()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        hotcoco.evaluate(GT, BOXES, protocol="lvis")
        run(GT, BOXES)


@pytest.mark.parametrize(
    ("part", "field", "value", "message"),
    [
        ("images", "neg_category_ids", ..., "image 1 does not list its 'neg_category_ids'"),
        ("images", "not_exhaustive_category_ids", None, "image 1, not_exhaustive_category_ids: None is not a list"),
        ("categories", "frequency", ..., "category 1 does not give its 'frequency'"),
        ("categories", "frequency", "rare", "category 1, frequency: 'rare'"),
    ],
)
def test_other_ground_truth_is_refused(part, field, value, message):
    gt = dataset()
    gt[part][0][field] = value
    if value is ...:
        del gt[part][0][field]
    with pytest.raises(ValueError, match=message):
        hotcoco.evaluate(gt, [detection(0.5)], protocol="lvis")


def test_keypoints_are_refused():
    with pytest.raises(ValueError, match="bbox, segm, boundary under LVIS's rules"):
        hotcoco.evaluate(GT, BOXES, "keypoints", protocol="lvis")


def test_nothing_grows_with_images_times_categories(tmp_path):
    """One byte for each pair would be 50 MB, and with one threshold and recall the curves are small."""
    images, categories = range(10_000), range(5_000)
    gt = {
        "images": [{"id": n, "neg_category_ids": [n // 2], "not_exhaustive_category_ids": []} for n in images],
        "categories": [{"id": n, "frequency": "c"} for n in categories],
        "annotations": dataset()["annotations"],
    }
    paths = tmp_path / "gt.json", tmp_path / "dt.json"
    for path, contents in zip(paths, (gt, [detection(0.5), *(detection(0.1, n, n // 2) for n in images)]), strict=True):
        path.write_text(json.dumps(contents))
    evaluator = LVISEval(*paths, "bbox")
    vars(evaluator.params).update(iou_thrs=np.array([0.5]), rec_thrs=np.array([1.0]))
    tracemalloc.start()
    try:
        evaluator.run()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert evaluator.results["APc"] == pytest.approx(1)
    assert peak < 15e6
