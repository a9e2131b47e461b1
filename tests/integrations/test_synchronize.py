"""`synchronize` under torchrun, with three ranks on gloo."""

import pickle
from pathlib import Path

import pytest
from torch.utils.data import DistributedSampler

from hotcoco import StreamingEval, evaluate
from tests.support.families import FAMILIES
from tests.support.programs import output
from tests.support.streams import EXAMPLES, assert_same_result, example, fed, pairs_of

PROGRAM = Path(__file__).parent / "frameworks" / "streaming_ranks.py"
TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3")

DATASET, RESULTS = example()
RESULTS = [each | {"score": 0.5} for each in RESULTS]  # With all scores tied, the order of the images shows.
PAIRS = pairs_of(DATASET, RESULTS)
UNNAMED = [(prediction, target | {"image_id": None}) for prediction, target in PAIRS]
MASK_PAIRS = pairs_of(*example("segm"), "segm", ids_only=True)
BLIND = ({}, PAIRS[0][1])
OTHER_TRUTH = (PAIRS[0][0], PAIRS[1][1] | {"image_id": 1})
BOXES, NOTHING = {"box_format": "xywh"}, [[], [], []]

# Each rank's options, and then for each `synchronize` the ranks of its group and what each rank scores before it.
SITUATIONS = {
    "uneven": (
        [BOXES] * 3,
        [(None, [[], PAIRS[3:6], PAIRS[:1]]), (None, NOTHING), (None, [PAIRS[6:], [], PAIRS[1:3]])],
    ),
    "sampler": (
        [{"iou_type": "segm", "gt": EXAMPLES / "instances.json"}] * 3,
        [(None, [[MASK_PAIRS[at] for at in DistributedSampler(MASK_PAIRS, 3, rank)] for rank in range(3)])],
    ),
    "empty": ([BOXES] * 3, [(None, NOTHING)]),
    "copies": ([BOXES] * 3, [(None, [PAIRS[1:], [BLIND], PAIRS[:1]])]),
    "unnamed": (
        [BOXES] * 3,
        [(None, [UNNAMED[:2], [], UNNAMED[5:7]]), (None, NOTHING), (None, [UNNAMED[2:3], UNNAMED[3:5], UNNAMED[7:]])],
    ),
    "groups": ([BOXES] * 3, [([0, 2], [UNNAMED[:2], UNNAMED[2:5], UNNAMED[5:]]), ([1, 2], NOTHING)]),
    "settings": ([BOXES, BOXES, BOXES | {"iou_thrs": [0.5]}], [(None, [PAIRS[:1], PAIRS[1:2], PAIRS[2:3]])]),
    "truths": ([BOXES] * 3, [(None, [PAIRS[:1], [OTHER_TRUTH], PAIRS[2:3]])]),
}


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """For each rank and situation, the result after each `synchronize`."""
    folder = tmp_path_factory.mktemp("ranks")
    (folder / "situations.pickle").write_bytes(pickle.dumps(SITUATIONS))
    output(*TORCHRUN, PROGRAM, folder, cwd=folder)
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(3)]


def alone(pairs):
    return fed(StreamingEval(**BOXES), pairs).compute()


def test_uneven_and_empty_shards_twice_and_after_more_updates(ranks):
    for first, again, later in (seen["uneven"] for seen in ranks):
        assert_same_result(evaluate(DATASET, RESULTS, image_ids=[1, 4, 5, 6]), first)
        assert_same_result(first, again)
        assert_same_result(evaluate(DATASET, RESULTS), later)


def test_the_samplers_padding_counts_once(ranks):
    assert sum(map(len, SITUATIONS["sampler"][1][0][1])) > len(MASK_PAIRS)
    for seen in ranks:
        assert_same_result(evaluate(*example("segm"), "segm"), seen["sampler"][0])


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_gives_every_rank_the_result_of_one_pass(ranks, name):
    expected = FAMILIES[name].in_one_pass().to_dict()
    assert [seen[name].to_dict() for seen in ranks] == [expected] * 3


def test_no_rank_has_images(ranks):
    assert [seen["empty"][0].stats["AP"] for seen in ranks] == [-1] * 3


def test_the_lowest_ranks_copy_wins(ranks):
    for seen in ranks:
        assert_same_result(alone([BLIND, *PAIRS[1:]]), seen["copies"][0])


def test_images_without_ids_are_in_order_of_rank_and_then_of_arrival(ranks):
    for first, again, later in (seen["unnamed"] for seen in ranks):
        assert_same_result(alone(UNNAMED[:2] + UNNAMED[5:7]), first)
        assert_same_result(first, again)
        assert_same_result(alone(UNNAMED), later)


def test_a_group_merges_its_members_only(ranks):
    ends, middle = UNNAMED[:2] + UNNAMED[5:], UNNAMED[2:5]
    for seen, expected in zip(ranks, [(ends, ends), (middle, UNNAMED), (ends, UNNAMED)], strict=True):
        for pairs, result in zip(expected, seen["groups"], strict=True):
            assert_same_result(alone(pairs), result)


@pytest.mark.parametrize(("name", "message"), [("settings", "ranks 0 and 2 have different"), ("truths", "image 1 has")])
def test_a_conflict_stops_every_rank_and_changes_nothing(ranks, name, message):
    for seen in ranks:
        ((error, result),) = seen[name]
        assert message in error
        assert result.to_dict()["images"]["scored"] == 1
