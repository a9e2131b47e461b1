"""Panoptic evaluators and tracking results that version 0.1 pickled open whole, and go on working."""

import gzip
import pickle
from pathlib import Path

import pytest

from hotcoco import panoptic, tracking

ROOT = Path(__file__).parents[2]
SEGMENT = [{"id": 1, "category_id": 7}]


@pytest.fixture
def stored(monkeypatch):
    monkeypatch.chdir(ROOT)  # The evaluators of files hold relative paths.
    return pickle.loads(gzip.decompress((ROOT / "tests/pickles/families_0.1.pickle.gz").read_bytes()))


@pytest.mark.parametrize("name", ["panoptic files", "panoptic files, scored"])
def test_an_evaluator_of_files(stored, name):
    expected = panoptic.evaluate("examples/panoptic/gt.json", "examples/panoptic/pred.json")
    assert (stored[name].to_dict(), stored[name].per_class) == (expected.to_dict(), expected.per_class)


def test_an_evaluator_of_label_maps_takes_more(stored):
    evaluator = stored["panoptic label maps"]
    assert evaluator.stats["PQ"] == 0.75
    evaluator.update([[1]], SEGMENT, [[1]], SEGMENT)
    assert evaluator.stats["PQ"] == 0.875


def test_a_tracking_result(stored):
    result, expected = stored["tracking"], tracking.evaluate("examples/tracking/gt", "examples/tracking/tracker")
    assert (result.to_dict(), str(result), result.per_class) == (expected.to_dict(), str(expected), [])
    assert result.per_threshold("doorway")["HOTA"].tolist() == expected.per_threshold("doorway")["HOTA"].tolist()
    assert tracking.combine([result, expected])["CLR_TP"] == 32
