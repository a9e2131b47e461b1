"""`Result.matches` says what pycocotools' `evalImgs` says, and a subset is an evaluation of its images."""

import contextlib
import copy
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotcoco import evaluate
from hotcoco._core import cells
from parity.cases import IOU_TYPES, Case, cases
from parity.sides import REFERENCE, assert_identical
from parity.test_streaming import REAL_FILES

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def from_records(evaluator, threshold, area):
    """Each detection's status, match and similarity by its row, and each object's flags by its id."""
    detections, objects = {}, {}
    for record in evaluator.evalImgs:
        if record is None or record["aRng"] != evaluator.params.areaRng[area]:
            continue
        cell = record["image_id"], record["category_id"]
        columns = {gt["id"]: column for column, gt in enumerate(evaluator._gts[cell])}
        for at, dt_id in enumerate(record["dtIds"]):
            gt_id = int(record["dtMatches"][threshold, at])
            status = "ignored" if record["dtIgnore"][threshold, at] else "tp" if gt_id else "fp"
            similarity = float(evaluator.ious[cell][at, columns[gt_id]]) if gt_id else None
            detections[dt_id - 1] = (*cell, float(record["dtScores"][at]), status, gt_id or -1, similarity)
        for at, gt_id in enumerate(record["gtIds"]):
            objects[gt_id] = (*cell, bool(record["gtIgnore"][at]), int(record["gtMatches"][threshold, at]) - 1)
    return detections, objects


def from_matches(matches):
    dt, gt = ({key: values.tolist() for key, values in side.items()} for side in (matches.detections, matches.objects))
    assert gt["matched"] == [at >= 0 for at in gt["dt_index"]]
    assert dt["gt_id"] == [gt["id"][at] if at >= 0 else -1 for at in dt["gt_index"]]
    dt["similarity"] = [None if np.isnan(each) else each for each in dt["similarity"]]
    gt["match"] = [dt["row"][at] if at >= 0 else -1 for at in gt["dt_index"]]
    dt_rows = zip(*map(dt.get, ("image_id", "category_id", "score", "status", "gt_id", "similarity")), strict=True)
    gt_rows = zip(*map(gt.get, ("image_id", "category_id", "ignored", "match")), strict=True)
    return dict(zip(dt["row"], dt_rows, strict=True)), dict(zip(gt["id"], gt_rows, strict=True))


def assert_matches_agree(case, thresholds=range(10)):
    with contextlib.redirect_stdout(io.StringIO()):
        (reference := case.evaluator(REFERENCE)).evaluate()
    result = evaluate(case.dataset, case.results, case.iou_type)
    for area, name in enumerate(reference.params.areaRngLbl):
        for threshold in thresholds:
            matches = result.matches(reference.params.iouThrs[threshold], name)
            assert from_matches(matches) == from_records(reference, threshold, area)


def real_case(real_data, iou_type):
    return Case(iou_type, *(json.loads((real_data / name).read_text()) for name in REAL_FILES[iou_type]))


@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_matches_on_real_files(real_data, iou_type):
    assert_matches_agree(real_case(real_data, iou_type), [0, 5, 9])


def rows_of_records(evaluator, threshold, area, score):
    """The table's rows, by a detection's position or by a missed object's id."""
    rows = {}
    for record in evaluator.evalImgs:
        if record is None or record["aRng"] != evaluator.params.areaRng[area]:
            continue
        cell = record["image_id"], record["category_id"]
        columns = {gt["id"]: column for column, gt in enumerate(evaluator._gts[cell])}
        kept = sum(each >= score for each in record["dtScores"])
        ious = np.reshape(evaluator.ious[cell], (len(record["dtIds"]), len(columns)))[:kept]
        for at, dt_id in enumerate(record["dtIds"][:kept]):
            gt_id = int(record["dtMatches"][threshold, at])
            outcome = "ignored" if record["dtIgnore"][threshold, at] else "tp" if gt_id else "fp"
            similarity = ious[at, columns[gt_id]] if gt_id else ious[at].max(initial=0)
            rows[dt_id - 1, gt_id or -1] = (outcome, *cell, similarity)
        for at, gt_id in enumerate(record["gtIds"]):
            if not record["gtIgnore"][at] and record["gtMatches"][threshold, at] not in record["dtIds"][:kept]:
                rows[-1, gt_id] = ("fn", *cell, ious[:, columns[gt_id]].max(initial=0))
    return rows


@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_the_table_on_real_files(real_data, iou_type):
    case = real_case(real_data, iou_type)
    with contextlib.redirect_stdout(io.StringIO()):
        (reference := case.evaluator(REFERENCE)).evaluate()
    result, params = evaluate(case.dataset, case.results, iou_type), reference.params
    for area, score in (0, None), (0, 0.5), (2, None):
        table = result.to_table(params.iouThrs, score=score, area=params.areaRngLbl[area])
        for threshold, iou in enumerate(params.iouThrs):
            own = {key: column[table["iou_threshold"] == iou].tolist() for key, column in table.items()}
            keys = zip(own["dt_row"], own["gt_id"], strict=True)
            rows = zip(*map(own.get, ("outcome", "image_id", "category_id", "similarity")), strict=True)
            assert sorted(zip(keys, rows, strict=True)) == sorted(
                rows_of_records(reference, threshold, area, score or -np.inf).items()
            )
    for at in np.flatnonzero(table["dt_row"] >= 0)[:200]:
        x, y, width, height = reference.cocoDt.anns[table["dt_row"][at] + 1]["bbox"]
        assert [table[f"dt_{corner}"][at] for corner in ("x1", "y1", "x2", "y2")] == [x, y, x + width, y + height]


@settings(max_examples=40)
@given(cases(), st.sampled_from([1, 4, cells.PAIRS_IN_A_PIECE]))
def test_matches_in_pieces_of_any_size(case, pairs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "PAIRS_IN_A_PIECE", pairs)
        patch.setattr(cells, "_FEWEST_DETECTIONS", 1)
        assert_matches_agree(case, [0, 5])


def everything(result):
    return [result.to_dict() | {"fingerprint": None}, result.confusion_matrix(0.1), from_matches(result.matches())]


@pytest.mark.parametrize("protocol", ["coco", "voc"])
@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_a_subset_is_an_evaluation_of_its_images(real_data, iou_type, protocol):
    case = real_case(real_data, iou_type)
    chosen = case.image_ids[::-3]
    whole = evaluate(case.dataset, case.results, iou_type, protocol=protocol)
    part = evaluate(case.dataset, case.results, iou_type, protocol=protocol, image_ids=chosen)
    assert_identical(everything(part), everything(whole.subset(chosen)))


@settings(max_examples=40)
@given(cases(), st.data())
def test_an_image_that_is_named_twice_counts_twice(case, data):
    chosen = sorted(data.draw(st.lists(st.sampled_from(case.image_ids), min_size=1, max_size=6)))

    def copies(records):
        return [
            each | {"image_id": new} for new, old in enumerate(chosen) for each in records if each["image_id"] == old
        ]

    dataset = copy.deepcopy(case.dataset) | {
        "images": [case.dataset["images"][0] | {"id": n} for n in range(len(chosen))]
    }
    dataset["annotations"] = [each | {"id": n} for n, each in enumerate(copies(dataset["annotations"]), 1)]
    expected = evaluate(dataset, copies(case.results), case.iou_type)
    found = evaluate(case.dataset, case.results, case.iou_type).subset(chosen)
    for observe in (
        lambda r: r.stats,
        lambda r: r.per_class,
        lambda r: r.confusion_matrix(0),
        lambda r: r.matches().detections["status"],
    ):
        assert_identical(observe(expected), observe(found))
