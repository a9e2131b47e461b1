"""Evaluators and results of the other families that released versions pickled open whole, and go on working."""

import gzip
import pickle
from pathlib import Path

import pytest

from hotcoco import InputError, panoptic, semantic, tracking

ROOT = Path(__file__).parents[2]
SEGMENT = [{"id": 1, "category_id": 7}]


def opened(version):
    return pickle.loads(gzip.decompress((ROOT / f"tests/pickles/families_{version}.pickle.gz").read_bytes()))


@pytest.fixture(params=["0.1", "0.2"])
def stored(monkeypatch, request):
    monkeypatch.chdir(ROOT)  # The evaluators of files hold relative paths.
    return opened(request.param)


@pytest.mark.parametrize("name", ["panoptic files", "panoptic files, scored"])
def test_an_evaluator_of_files(stored, name):
    expected = panoptic.evaluate("examples/panoptic/gt.json", "examples/panoptic/pred.json")
    assert (stored[name].results(), stored[name].per_class) == (expected.results(), expected.per_class)


def test_a_semantic_evaluator_merges_with_a_new_one():
    stored = opened("0.2")
    assert stored["semantic, reduced"].confusion_matrix.tolist() == [[1, 0], [1, 1]]
    evaluator = semantic.evaluate([[2]], [[2]], ["sky", "road", "car"])
    evaluator.merge(stored["semantic"])
    assert evaluator.confusion_matrix.tolist() == [[1, 0, 0], [0, 1, 0], [0, 1, 1]]
    assert (evaluator.per_class[1]["FN"], evaluator.num_images) == (1, 2)


def test_an_evaluator_of_label_maps_takes_more(stored):
    evaluator = stored["panoptic label maps"]
    assert evaluator.stats["PQ"] == 0.75
    evaluator.update([[1]], SEGMENT, [[1]], SEGMENT)
    assert evaluator.stats["PQ"] == 0.875


def test_a_tracking_result_by_class():
    result = opened("0.2")["tracking by class"]
    expected = tracking.evaluate(
        *(ROOT / f"examples/tracking/classes/{side}.txt" for side in ("gt", "tracks")), by_class=True
    )
    assert (result.stats, result.per_class, str(result)) == (expected.stats, expected.per_class, str(expected))
    with pytest.raises(InputError, match="score the tracks again"):
        result.for_class(0).events()


def test_a_tracking_result(stored):
    result, expected = stored["tracking"], tracking.evaluate("examples/tracking/gt", "examples/tracking/tracker")
    assert result.to_dict() == expected.to_dict() | {"fingerprint": None}
    assert (str(result), result.per_class) == (str(expected), [])
    assert result.per_threshold("doorway")["HOTA"].tolist() == expected.per_threshold("doorway")["HOTA"].tolist()
    assert tracking.combine([result, expected])["CLR_TP"] == 32
