"""Panoptic quality beside panopticapi's single-core run. Floats are compared for equality."""

import copy
import json

import numpy as np
import pytest
from panopticapi import evaluation as reference
from PIL import Image

from hotcoco.metrics import panoptic_quality
from hotcoco.panoptic import PanopticEval, pq_compute
from hotcoco.primitives import match_segments, segment_overlaps

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")

CATEGORIES = [{"id": category_id, "isthing": category_id % 2} for category_id in (9, 2, 4, 7, 30, 1)]
UNKNOWN_CATEGORY = 99


def blocks(rng, ids):
    return np.kron(rng.choice(ids, (4, 5)), np.ones((6, 5), int))


def generated_image(rng):
    """Void, crowds, wrong areas, repeated ids, a listed id 0, and ground truth that disagrees with its map."""
    ids = [0, *rng.integers(1, 2**24, rng.integers(1, 12)).tolist()]
    categories = {key: int(rng.choice([9, 2, 4, 7])) for key in ids}
    gt_map = blocks(rng, ids)
    gt_segments = []
    for key in rng.choice(ids, 2 * len(ids)).tolist():
        area = int(np.sum(gt_map == key))
        gt_segments.append(
            {
                "id": key,
                "category_id": categories[key] if rng.random() < 0.95 else UNKNOWN_CATEGORY,
                "iscrowd": int(rng.random() < 0.25),
                # A listed void keeps a fractional area, so that its union cannot be 0.
                "area": area if key and rng.random() < 0.7 else area * rng.uniform(0.1, 1.5),
            }
        )
    pred_map = np.where(blocks(rng, [0, 0, 0, 0, 1]), blocks(rng, [*ids, 1, 2]), gt_map)
    pred_map = np.roll(pred_map, rng.integers(-1, 2, 2), (0, 1))
    return gt_map, gt_segments, pred_map, predicted_segments(rng, pred_map, categories, [9, 2, 4, 7, 30])


def predicted_segments(rng, pred_map, categories, choices):
    return [
        {"id": key, "category_id": categories[key] if key in categories and rng.random() < 0.8 else int(guess)}
        for key in rng.permutation(np.unique(pred_map)).tolist()
        if key or rng.random() < 0.2
        for guess in rng.choice(choices, rng.integers(1, 3))
    ]


def write(folder, images, categories):
    annotations = {"gt": [], "pred": []}
    for number, image in enumerate(images):
        for side, (labels, segments) in {"gt": image[:2], "pred": image[2:]}.items():
            (folder / side).mkdir(exist_ok=True)
            colours = np.dstack([labels & 255, labels >> 8 & 255, labels >> 16]).astype(np.uint8)
            Image.fromarray(colours).save(folder / side / f"{number}.png")
            annotations[side].append({"image_id": number, "file_name": f"{number}.png", "segments_info": segments})
    (folder / "gt.json").write_text(json.dumps({"annotations": annotations["gt"], "categories": categories}))
    (folder / "pred.json").write_text(json.dumps({"annotations": annotations["pred"][::-1]}))


def from_primitives(images, categories):
    """Each class's (IoU sum, TP, FP, FN)."""
    totals = {key: [0.0, 0, 0, 0] for key in (UNKNOWN_CATEGORY, *(category["id"] for category in categories))}
    for gt_map, gt_segments, pred_map, pred_segments in images:
        verdicts = match_segments(gt_segments, pred_segments, segment_overlaps(gt_map, pred_map))
        gt, pred = ({s["id"]: totals[s["category_id"]] for s in side} for side in (gt_segments, pred_segments))
        for gt_id, _, iou in verdicts["matched"]:
            gt[gt_id][0] += iou
            gt[gt_id][1] += 1
        for pred_id in verdicts["false_positives"]:
            pred[pred_id][2] += 1
        for gt_id in verdicts["missed"]:
            gt[gt_id][3] += 1
    return totals


def assert_parity(folder, images, categories, monkeypatch, capsys):
    write(folder, images, categories)
    paths = str(folder / "gt.json"), str(folder / "pred.json")
    reference_totals = reference.PQStat()

    def on_one_core(*arguments):
        reference_totals.pq_per_cat = reference.pq_compute_single_core(0, *arguments).pq_per_cat
        return copy.deepcopy(reference_totals)

    monkeypatch.setattr(reference, "pq_compute_multi_core", on_one_core)
    expected = reference.pq_compute(*paths)
    expected_output = capsys.readouterr().out
    results = pq_compute(*paths)
    assert results == expected
    assert (list(results), list(results["per_class"])) == (list(expected), list(expected["per_class"]))
    assert capsys.readouterr().out.splitlines() == expected_output.splitlines()[-6:-1]
    assert 0 < results["All"]["rq"] < 1

    in_memory = PanopticEval.from_categories(categories)
    for image in images:
        in_memory.update(*image)
    assert in_memory.results() == expected

    totals = from_primitives(images, categories)
    for key, counts in reference_totals.pq_per_cat.items():
        assert totals[key] == [counts.iou, counts.tp, counts.fp, counts.fn]
        if key in expected["per_class"] and any(totals[key]):
            assert panoptic_quality(*totals[key]) == tuple(expected["per_class"][key].values())


@pytest.mark.parametrize("seed", range(8))
def test_generated_maps(seed, tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(seed)
    assert_parity(tmp_path, [generated_image(rng) for _ in range(40)], CATEGORIES, monkeypatch, capsys)


def test_real_maps(real_data, tmp_path, monkeypatch, capsys):
    real = json.loads((real_data / "panoptic/panoptic_examples.json").read_text())
    rng = np.random.default_rng(0)
    images = []
    for annotation in real["annotations"]:
        with Image.open(real_data / "panoptic/panoptic_examples" / annotation["file_name"]) as png:
            gt_map = np.asarray(png.convert("RGB")) @ [1, 256, 65536]
        categories = {segment["id"]: segment["category_id"] for segment in annotation["segments_info"]}
        for shift in (0, 3, 12):
            pred_map = np.roll(gt_map, shift, (0, 1))
            pred_segments = predicted_segments(rng, pred_map, categories, list(categories.values()))
            images.append((gt_map, annotation["segments_info"], pred_map, pred_segments))
    assert_parity(tmp_path, images, real["categories"], monkeypatch, capsys)
