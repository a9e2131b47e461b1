"""segment_overlaps, match_segments and panoptic_quality."""

import copy
import math
from collections import Counter

import numpy as np
import pytest

from hotcoco.metrics import panoptic_quality
from hotcoco.primitives import match_segments, segment_overlaps

INTEGER_TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i2", ">u4", ">i8"]


def counted(gt, pred):
    return sorted(Counter(zip(np.ravel(gt).tolist(), np.ravel(pred).tolist(), strict=True)).items())


def runs(rng, size, dtype, longest):
    """Runs of ids that differ in one byte only, up to the largest that the type allows."""
    largest = min(np.iinfo(np.dtype(dtype)).max, 2**32 - 1)
    ids = np.array([0, 1, 256 & largest, 65536 & largest, 2**24 & largest, largest - 1, largest])
    return np.repeat(rng.choice(ids, size), rng.integers(1, longest + 1, size))[:size].astype(dtype)


def segment(segment_id, category_id=1, **fields):
    return {"id": segment_id, "category_id": category_id, **fields}


def verdicts(matched=(), missed=(), false_positives=(), ignored=()):
    return {
        "matched": list(matched),
        "missed": list(missed),
        "false_positives": list(false_positives),
        "ignored": list(ignored),
    }


def test_overlaps_are_python_ints_in_key_order():
    overlaps = segment_overlaps([[1, 1, 0], [2, 2, 2]], [[5, 5, 5], [5, 6, 6]])
    assert list(overlaps.items()) == [((0, 5), 1), ((1, 5), 2), ((2, 5), 1), ((2, 6), 2)]
    assert {type(value) for ids, pixels in overlaps.items() for value in (*ids, pixels)} == {int}


@pytest.mark.parametrize("dtype", INTEGER_TYPES)
def test_overlaps_equal_a_plain_count(dtype):
    rng = np.random.default_rng(0)
    for size in [*range(70), 1000]:
        gt = runs(rng, size, dtype, longest=rng.choice([1, 5, 90]))
        pred = runs(rng, size, rng.choice(INTEGER_TYPES), longest=rng.choice([1, 5, 90]))
        assert list(segment_overlaps(gt, pred).items()) == counted(gt, pred)


def test_every_pixel_may_be_its_own_pair():
    gt, pred = np.random.default_rng(0).integers(0, 2**32, (2, 100, 100))
    assert list(segment_overlaps(gt, pred).items()) == counted(gt, pred)


def test_memory_layout_changes_nothing():
    gt, pred = np.random.default_rng(0).integers(0, 4, (2, 6, 10))
    unaligned = np.frombuffer(b"\0" + gt.tobytes(), gt.dtype, offset=1).reshape(gt.shape)
    for view in (np.asfortranarray(gt), np.repeat(gt, 2, axis=1)[:, ::2], gt[::-1].copy()[::-1], unaligned):
        assert list(segment_overlaps(view, pred).items()) == counted(gt, pred)


def test_any_true_byte_is_id_one():
    mask = np.array([[0, 1, 255]], np.uint8).view(bool)
    assert segment_overlaps(mask, [[True, False, False]]) == {(0, 1): 1, (1, 0): 2}


@pytest.mark.parametrize("empty", [[], [[]], np.zeros((0, 4), int)])
def test_empty_maps_have_no_overlaps(empty):
    assert segment_overlaps(empty, empty) == {}


@pytest.mark.parametrize("labels", [[[1.0]], np.ones((1, 1), np.float32), [["1"]], [[None]], None])
def test_maps_must_hold_integers(labels):
    with pytest.raises(TypeError, match="ground-truth label map must hold integers"):
        segment_overlaps(labels, [[1]])
    with pytest.raises(TypeError, match="predicted label map must hold integers"):
        segment_overlaps([[1]], labels)


def test_maps_must_have_one_shape():
    with pytest.raises(ValueError, match=r"\(2, 3\).*\(3, 2\)"):
        segment_overlaps(np.zeros((2, 3), int), np.zeros((3, 2), int))
    with pytest.raises(ValueError):
        segment_overlaps([[1, 2], [3]], [[1, 2], [3]])


@pytest.mark.parametrize(
    "labels",
    [
        *(np.array([[0, -1]], dtype) for dtype in ("i1", "i2", "i4", "i8")),
        np.array([[0, 2**32]], np.uint64),
        [[0, 2**32]],
        [[0, 2**70]],
        [[-1, 2**63]],
    ],
)
def test_ids_must_fit_32_bits(labels):
    with pytest.raises(ValueError, match=r"ground-truth .* negative or over 32 bits"):
        segment_overlaps(labels, [[1, 1]])
    with pytest.raises(ValueError, match=r"predicted .* negative or over 32 bits"):
        segment_overlaps([[1, 1]], labels)


def test_a_match_needs_an_iou_above_half():
    gt, pred = [segment(1)], [segment(5)]
    assert match_segments(gt, pred, {(1, 0): 2, (1, 5): 3}) == verdicts([(1, 5, 0.6)])
    assert match_segments(gt, pred, {(1, 0): 3, (1, 5): 3}) == verdicts(missed=[1], false_positives=[5])


def test_a_match_needs_one_category():
    assert match_segments([segment(1, 1)], [segment(5, 2)], {(1, 5): 3}) == verdicts(missed=[1], false_positives=[5])


def test_void_is_left_out_of_the_union_but_an_unlisted_segment_is_not():
    overlaps = {(0, 5): 90, (1, 5): 3, (2, 5): 1}
    assert match_segments([segment(1)], [segment(5)], overlaps) == verdicts([(1, 5, 0.75)])


def test_a_stated_area_is_believed():
    assert match_segments([segment(1, area=2)], [segment(5)], {(1, 5): 4}) == verdicts([(1, 5, 2.0)])
    assert match_segments([segment(1, area=None)], [segment(5)], {(1, 5): 4}) == verdicts([(1, 5, 1.0)])
    assert match_segments([segment(1, area=10**400)], [segment(5)], {(1, 5): 4})["missed"] == [1]
    twice = match_segments([segment(1, area=5)], [segment(6), segment(5)], {(1, 6): 4, (1, 5): 3})
    assert twice == verdicts([(1, 5, 0.6), (1, 6, 0.8)])


def test_a_predictions_area_and_crowd_flag_are_not_used():
    assert match_segments([segment(1)], [segment(5, area=99, iscrowd=1)], {(1, 5): 4}) == verdicts([(1, 5, 1.0)])


@pytest.mark.parametrize(
    ("overlaps", "verdict"),
    [
        ({(1, 5): 4}, "false_positives"),  # A crowd of its category, but not the last.
        ({(2, 5): 4}, "ignored"),
        ({(3, 5): 4}, "false_positives"),
        ({(0, 5): 2, (2, 5): 2, (3, 5): 3}, "ignored"),
        ({(0, 5): 2, (2, 5): 2, (3, 5): 4}, "false_positives"),
    ],
)
def test_void_and_the_last_crowd_excuse_a_prediction(overlaps, verdict):
    crowds = [segment(1, iscrowd=1), segment(2, iscrowd=True), segment(3, 2, iscrowd=np.True_)]
    assert match_segments(crowds, [segment(5)], overlaps) == verdicts(**{verdict: [5]})


def test_lists_keep_the_inputs_order_and_a_repeated_id_its_first_position():
    gt = (segment(3, iscrowd=1), segment(1), segment(3), segment(2))
    pred = [segment(9), segment(8, 2), segment(7, 2), segment(6), segment(9, 2)]
    overlaps = {(0, 6): 1, (0, 8): 1, (1, 7): 1, (3, 9): 1}
    assert match_segments(gt, pred, overlaps) == verdicts(missed=[3, 1, 2], false_positives=[9, 7], ignored=[8, 6])


def test_id_zero_is_scored_when_listed():
    assert match_segments([segment(1)], [segment(0)], {(1, 0): 4}) == verdicts([(1, 0, 1.0)])
    assert match_segments([segment(0)], [], {(0, 0): 4}) == verdicts(missed=[0])


def test_numpy_numbers_and_whole_floats_are_ids():
    gt = [segment(1.0, np.int32(1), area=np.float32(4), iscrowd=np.uint8(0), bbox=np.zeros(4), note=object())]
    pred = [segment(np.uint64(5), 1.0, segmentation={"size": [2, 2], "counts": b"04"}), segment(6, segmentation=[])]
    overlaps = {(np.uint64(1), np.uint64(5)): np.int64(4), (0, 6): 1, (1, 7): 0}
    result = match_segments(gt, pred, overlaps)
    assert result == verdicts([(1, 5, 1.0)], ignored=[6])
    assert [type(value) for value in result["matched"][0]] == [int, int, float]


def test_inputs_are_left_alone():
    arguments = [segment(1, segmentation=[[0, 0, 1, 1.5, 2, 0]])], [segment(5)], {(1, 5): 4}
    before = copy.deepcopy(arguments)
    match_segments(*arguments)
    assert arguments == before


def test_containers_must_have_the_right_type():
    with pytest.raises(TypeError, match="overlaps must be a dict"):
        match_segments([], [], [((1, 5), 4)])
    with pytest.raises(TypeError, match="gt_segments must be a list"):
        match_segments(segment(1), [], {})


@pytest.mark.parametrize(
    "overlaps", [{1: 1}, {(1, 0, 0): 1}, {(-1, 0): 1}, {(2**32, 0): 1}, {(1, 0): -1}, {(1, 0): ""}]
)
def test_overlaps_must_be_counts_of_pairs(overlaps):
    with pytest.raises(ValueError, match="overlaps"):
        match_segments([], [], overlaps)


def test_predictions_must_have_both_pixels_and_an_entry():
    with pytest.raises(ValueError, match="segment 5 has pixels, but is not listed"):
        match_segments([], [], {(0, 5): 1})
    with pytest.raises(ValueError, match="segment 5 is listed, but has no pixels"):
        match_segments([], [segment(5)], {(0, 0): 1})


def test_a_union_of_zero_is_an_error():
    with pytest.raises(ValueError, match="union of 0"):
        match_segments([segment(1, area=0)], [segment(5)], {(1, 5): 4})


MALFORMED = {
    "id": [1.5, "1", True, np.True_, -1, None, math.nan, math.inf, 2**63],
    "category_id": [1.5, "1", True, -1, None],
    "area": [-1, "4", math.nan, True, [4]],
    "iscrowd": [2, -1, 0.5, "0", None],
    "bbox": [[1, 2, 3], [1, 2, 3, "4"], "1234", 4, None],
    "segmentation": ["04", [1, 2, 3, 4], [["1"]], {"counts": "04"}, {"size": [2, 2]}, None],
}


@pytest.mark.parametrize(("field", "value"), [(field, value) for field in MALFORMED for value in MALFORMED[field]])
def test_a_malformed_field_is_named(field, value):
    segments = [segment(2), segment(1) | {field: value}]
    with pytest.raises(ValueError, match=rf'gt_segments\[1\]: "{field}" must be'):
        match_segments(segments, [], {})
    with pytest.raises(ValueError, match=rf'pred_segments\[1\]: "{field}" must be'):
        match_segments([], segments, {(0, 1): 1, (0, 2): 1})


@pytest.mark.parametrize(
    ("entry", "message"),
    [({"category_id": 1}, '"id" is missing'), ({"id": 1}, '"category_id" is missing'), (1, "dict")],
)
def test_an_incomplete_segment_is_an_error(entry, message):
    with pytest.raises(ValueError, match=message):
        match_segments([entry], [], {})


def test_panoptic_quality():
    assert panoptic_quality(1.5, 2, 1, 3) == (0.375, 0.75, 0.5)
    assert panoptic_quality(0.0, 0, 1, 0) == (0.0, 0.0, 0.0)
    assert panoptic_quality(0.0, 0, 0, 0) == (-1.0, -1.0, -1.0)
    assert panoptic_quality(np.float32(1), np.uint8(200), np.uint8(200), 0) == (1 / 300, 1 / 200, 200 / 300)


@pytest.mark.parametrize("arguments", [(-1.0, 1, 0, 0), (math.nan, 1, 0, 0), (1.0, 1, -2, 0)])
def test_panoptic_quality_refuses_impossible_totals(arguments):
    with pytest.raises(ValueError, match="at least 0"):
        panoptic_quality(*arguments)
