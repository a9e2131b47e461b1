"""AP-fixed beside the `lvis` package, run without a limit on results that were cut to each category's best."""

import collections
import copy

import numpy as np
import pytest

import hotcoco
from parity.sides import assert_identical
from parity.steps import write
from parity.test_lvis import IOU_TYPES, finished, generated, lvis

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def best_of_each_category(results, limit):
    by_category = collections.defaultdict(list)
    for result in sorted(copy.deepcopy(results), key=lambda each: -each["score"]):
        by_category[result["category_id"]].append(result)
    return [result for ranked in by_category.values() for result in ranked[:limit]]


@pytest.mark.parametrize(("limit", "per_image"), [(None, 400), (9, 12), (30, 40)])
@pytest.mark.parametrize("seed", range(8))
def test_generated_cases(seed, limit, per_image, tmp_path, monkeypatch):
    monkeypatch.setattr(np, "float", float, raising=False)
    iou_type = IOU_TYPES[seed % 2]
    dataset, results = generated(seed, iou_type, per_image)
    gt = lvis.LVIS(write(tmp_path / "gt.json", dataset))
    cut = best_of_each_category(results, limit)
    if iou_type == "segm":  # The boxes that come with masks must not give the areas.
        cut = [{key: value for key, value in each.items() if key != "bbox"} for each in cut]
        results = [each | {"bbox": [0, 0, 200, 200]} for each in results]
    expected = finished(lvis.LVISEval(gt, lvis.LVISResults(gt, cut, max_dets=-1), iou_type))
    for given in (results, write(tmp_path / "dt.json", results)):
        found = hotcoco.evaluate(dataset, given, iou_type, protocol="lvis-fixed", max_dets=limit)
        assert_identical(list(map(float, expected.results.values())), list(found.stats.values()))
