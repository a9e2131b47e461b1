"""The drop-ins that released versions pickled finish their work with the scores that they would have given."""

import pickle

import pytest

from tests.pickles.resumed import finished, frozen

FROZEN = frozen("drop-ins")


@pytest.mark.parametrize("key", FROZEN, ids="-".join)
def test_a_stored_evaluator_goes_on(key):
    pickled, expected = FROZEN[key]
    assert finished(key[1], pickle.loads(pickled)) == expected
