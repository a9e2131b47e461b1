"""J and F of frames in memory, with values worked out by hand."""

import numpy as np
import pytest

from hotcoco import HotcocoWarning, InputError, vos
from tests.support.sequences import random_sequence

pytestmark = pytest.mark.filterwarnings("error")


def square(left, label=1, top=10, side=10):
    labels = np.zeros((40, 60), np.uint8)  # Its tolerance is one pixel.
    labels[top : top + side, left : left + side] = label
    return labels


EMPTY = square(0, label=0)


def scored(gt, pred, skip_first_and_last=False, **options):
    evaluator = vos.VOSEval(skip_first_and_last=skip_first_and_last, **options)
    evaluator.update(gt, pred)
    return evaluator.compute()


def test_a_shift_within_the_tolerance_costs_only_j():
    assert scored(square(10), square(11)).stats == {"J&F": (9 / 11 + 1) / 2, "J": 9 / 11, "F": 1}


def test_a_shift_beyond_it_costs_f_too():
    # Of each contour's 40 pixels, the top and bottom have 9 near the other, and one side 1 at each end.
    assert scored(square(10), square(13)).stats["F"] == pytest.approx(20 / 40)
    assert scored(square(10), square(40)).stats == {"J&F": 0, "J": 0, "F": 0}


def test_the_border_is_no_contour():
    assert scored(EMPTY + 1, EMPTY).stats == {"J&F": 0.5, "J": 0, "F": 1}


def test_the_ends_are_left_out_and_frames_before_an_object_appears_count():
    gt = [square(10), EMPTY, square(10), square(10), square(10)]
    pred = [EMPTY, EMPTY, square(10), EMPTY, EMPTY]
    (row,) = scored(gt, pred, skip_first_and_last=True).per_class
    scores = dict.fromkeys(["J&F", "J", "F"], 2 / 3)
    assert row == {"id": "sequence_1", "name": "sequence_1", "sequence": "sequence", "object": 1, "frames": 3} | scores


def test_the_total_is_the_mean_over_objects_and_not_over_sequences():
    evaluator = vos.VOSEval(skip_first_and_last=False)
    evaluator.update(square(0) + square(20, 2) + square(40, 3), square(0) + square(20, 2), sequence="a")
    evaluator.update([square(0)] * 4, [EMPTY] * 4, sequence="b")
    assert [row["J"] for row in evaluator.per_class] == [1, 1, 0, 0]
    assert evaluator.to_flat_dict(per_class=True)["J&F/a_2"] == 1
    assert evaluator.stats["J&F"] == 0.5


def test_objects_pair_by_label_and_an_added_one_gets_a_warning():
    with pytest.warns(HotcocoWarning, match="label 2 in 'sequence'. Objects pair by label"):
        result = scored(square(10), square(10, 2))
    assert [(row["object"], row["J"]) for row in result.per_class] == [(1, 0)]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, ">i4", np.int64, np.uint64])
def test_any_integers_in_any_layout(dtype):
    gt, pred = random_sequence(np.random.default_rng(0), 70, 90, 3, 3)
    assert scored(np.asfortranarray(gt, dtype), pred.astype(dtype)).to_dict() == scored(gt, pred).to_dict()


@pytest.mark.parametrize("gt", [square(10), square(10, 255), square(10) > 0])
@pytest.mark.parametrize("pred", [square(11), square(11, 255), square(11) > 0])
def test_white_is_object_1(gt, pred):
    assert [(row["object"], row["J"]) for row in scored(gt, pred).per_class] == [(1, 9 / 11)]


def test_255_is_void_in_all_frames_of_a_sequence_that_numbers_its_objects():
    gt, pred = [square(10) + square(30, 255), square(30, 255), square(30, 255)], [square(10), EMPTY, square(30)]
    for result in scored(gt, pred), scored(gt, pred, void=255), scored(pred, gt):
        assert result.stats == dict.fromkeys(["J&F", "J", "F"], 2 / 3)


def test_grey_beside_white_is_refused_until_void_is_given():
    levels = square(10, 128) + square(30, 255)
    with pytest.raises(InputError, match=r"levels 128 and 255.*apply a threshold.*--void none"):
        scored(levels, levels)
    assert [row["object"] for row in scored(levels, levels, void=None).per_class] == [128, 255]
    assert [row["object"] for row in scored(levels, levels, void=255).per_class] == [128]


@pytest.mark.parametrize(
    ("pred", "message"),
    [
        ([EMPTY, EMPTY[1:]], "frame 4 of 'cat': pred is 60x39 pixels, but gt is 60x40"),
        ([EMPTY], "frame 4 of 'cat': one side lacks it, as gt has 2 frames and pred 1"),
        ([EMPTY, EMPTY.astype(float)], "frame 4 of 'cat': the pred label map must hold integers"),
        ([EMPTY, EMPTY.astype(np.int8) - 1], "frame 4 of 'cat': pred has a label that is negative"),
        ([EMPTY, EMPTY[:0]], "frame 4 of 'cat': pred must be a label map of shape"),
        (np.dstack([EMPTY] * 3), "frame 3 of 'cat': pred has the shape .* channels"),
        ([[1], [1, 2]], "frame 3 of 'cat': pred is no label map"),
    ],
)
def test_a_bad_frame_is_named_and_adds_nothing(pred, message):
    evaluator = vos.VOSEval(skip_first_and_last=False)
    evaluator.update([square(10)] * 2, [square(11)] * 2, sequence="cat")
    before = evaluator.to_dict()
    with pytest.raises(InputError, match=message):
        evaluator.update([square(10)] * 2, pred, sequence="cat")
    assert evaluator.to_dict() == before


def test_bad_options():
    for void in 0, True, "none", 2.5:
        with pytest.raises(InputError, match="void must be"):
            vos.VOSEval(void=void)
    for options in {"sequence": None}, {"frame": -1}, {"frame": 1.5}:
        with pytest.raises(InputError, match="must be a"):
            vos.VOSEval().update(EMPTY, EMPTY, **options)


def test_nothing_scored_is_undefined():
    evaluator = vos.VOSEval()
    assert evaluator.stats == {"J&F": -1, "J": -1, "F": -1}
    assert str(evaluator).split()[-6:] == ["All", "-", "-", "-", "0", "0"]


def test_the_halves_of_a_sequence_need_their_frames_numbers():
    first, second = scored(square(10), square(10)), scored(square(20), square(25))
    with pytest.raises(InputError, match=r"frame 1 of 'sequence' has come with two different predictions.*frame="):
        first.merge(second)
    second.reset()
    second.update(square(20), square(25), frame=2)
    first.merge(second)
    assert first.stats["J"] == (1 + 1 / 3) / 2
