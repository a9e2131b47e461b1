"""The fuzzers' checks hold on their seeds, which include every find, and on seeded edits of them."""

import random

import pytest

from fuzz import columns, masks, rle

pytestmark = [
    pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning"),
    pytest.mark.parametrize("target", [columns, masks, rle], ids=["columns", "masks", "rle"]),
]


def edited(seed, words, rng):
    start = rng.randrange(len(seed) + 1)
    insert = rng.choice([b"", rng.choice(words), rng.randbytes(1), bytes(rng.choices(seed, k=2))])
    return seed[:start] + insert + seed[start + rng.randrange(3) :]


def test_seeds_are_accepted(target):
    assert [seed for seed in target.SEEDS if not target.check(seed)] == []


def test_edited_seeds(target):
    rng = random.Random(0)
    verdicts = [target.check(edited(rng.choice(target.SEEDS), target.WORDS, rng)) for _ in range(2000)]
    assert 100 < sum(verdicts) < 1900
