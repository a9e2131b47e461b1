"""`greedy_match` makes the matches that pycocotools' `evalImgs` records."""

import numpy as np
from hypothesis import given, settings

from hotcoco.primitives import greedy_match
from parity.cases import cases
from parity.sides import REFERENCE, assert_identical


def record_by_greedy_match(ev, record):
    """The similarities go in with their rows in file order, so the ranking is `greedy_match`'s too."""
    cell, (low, high) = (record["image_id"], record["category_id"]), record["aRng"]
    gts, dts = ev._gts[cell], ev._dts[cell]
    gt_ids, dt_ids = [gt["id"] for gt in gts], [dt["id"] for dt in dts]
    rows, columns = [dt_ids.index(n) for n in record["dtIds"]], [gt_ids.index(n) for n in record["gtIds"]]
    similarity = np.zeros((len(dts), len(gts)))
    if gts and dts:
        similarity[rows] = ev.ious[cell]
    matches = greedy_match(
        similarity,
        [dt["score"] for dt in dts],
        ev.params.iouThrs,
        gt_ignore=[bool(gt["ignore"]) or not low <= gt["area"] <= high for gt in gts],
        iscrowd=[gt["iscrowd"] for gt in gts],
        dt_ignore=[not low <= dt["area"] <= high for dt in dts],
    )
    return {  # The index -1 finds the 0 that stands for no match.
        "dtMatches": np.array([*gt_ids, 0.0])[matches["dt_matches"][:, rows]].tolist(),
        "gtMatches": np.array([*dt_ids, 0.0])[matches["gt_matches"][:, columns]].tolist(),
        "dtIgnore": matches["dt_ignore"][:, rows].tolist(),
    }


@settings(max_examples=80)
@given(case=cases())
def test_greedy_match_makes_the_recorded_matches(case):
    ev = case.evaluator(REFERENCE)
    ev.params.iouThrs = np.array([0, 0.25, 0.5, 0.75, 1])
    ev.evaluate()
    for record in filter(None, ev.evalImgs):
        found = record_by_greedy_match(ev, record)
        assert_identical({name: record[name].tolist() for name in found}, found)
