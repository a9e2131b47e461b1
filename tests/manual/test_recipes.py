"""The recipes of docs/build-your-own-metric.md, on harder input than the page's own."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import hotcoco
from hotcoco.panoptic import PanopticEval
from tests.support.snippets import ROOT, blocks_of


@pytest.fixture(scope="module")
def recipes():
    names = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        for block in blocks_of(ROOT / "docs" / "build-your-own-metric.md"):
            if block.label == "python":
                exec(block.code, names)
    return SimpleNamespace(**names)


def test_ap50_has_cocoevals_bits_on_real_annotations(recipes, real_data):
    paths = [real_data / "coco" / f"instances_val2014_{name}.json" for name in ("100", "fakebbox100_results")]
    gt = hotcoco.COCO(paths[0])
    evaluator = hotcoco.COCOeval(gt, gt.loadRes(paths[1]), "bbox")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    means = map(np.mean, evaluator.eval["precision"][0, :, :, 0, -1].T)
    expected = {category: ap for category, ap in zip(evaluator.params.catIds, means, strict=True) if ap >= 0}
    found = recipes.ap50_by_class(*map(recipes.load, paths))
    assert found == expected
    assert abs(np.mean(list(found.values())) - evaluator.stats[1]) < 1e-12


def test_optimal_f1_finds_the_pair_that_greedy_matching_loses(recipes):
    cell = {"image_id": 1, "category_id": 1}
    gt = {"annotations": [cell | {"bbox": [x, 0, 10, 10], "iscrowd": 0} for x in (0, 4)]}
    results = [cell | {"bbox": [x, 0, 10, 10], "score": score} for x, score in ((1, 0.9), (-1, 0.8))]
    assert recipes.ap50_by_class(gt, results)[1] < 0.51
    assert recipes.optimal_f1(gt, results) == 1
    assert recipes.optimal_f1(gt, results, min_score=0.85) == 2 / 3


def test_pq_equals_the_evaluators_with_the_sides_swapped(recipes, tmp_path):
    """The predictions state no areas, and the ground truth has crowds and void."""
    folder = ROOT / "examples" / "panoptic"
    gt, pred = (recipes.load(folder / f"{side}.json") for side in ("gt", "pred"))
    for name, side, contents in (("a", "pred", gt | {"annotations": pred["annotations"]}), ("b", "gt", gt)):
        (tmp_path / f"{name}.json").write_text(json.dumps(contents))
        shutil.copytree(folder / side, tmp_path / name)
    paths = tmp_path / "a.json", tmp_path / "b.json"
    expected = {row["id"]: row["PQ"] for row in PanopticEval(*paths).per_class if row["PQ"] is not None}
    assert recipes.pq_by_class(*paths) == expected
    assert 0 < min(expected.values()) < 1
