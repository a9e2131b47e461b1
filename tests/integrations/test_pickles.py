"""The metrics, states and training evaluators that released versions stored take more batches."""

import pickle

import pytest

from tests.pickles.resumed import finished, frozen
from tests.support.programs import HOME

FROZEN = frozen("torch")


@pytest.mark.parametrize("key", FROZEN, ids="-".join)
def test_a_stored_object_goes_on(key, monkeypatch):
    monkeypatch.chdir(HOME)
    pickled, expected = FROZEN[key]
    assert finished(key[1], pickle.loads(pickled)) == expected
    assert finished(key[1], pickle.loads(pickle.dumps(pickle.loads(pickled)))) == expected
