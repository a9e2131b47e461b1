"""The IoU functions and the greedy matchers, against their rules written out plainly."""

import copy

import numpy as np
import pytest

from hotcoco import mask, metrics, panoptic, primitives
from hotcoco.primitives import bbox_iou, greedy_match, mask_iou, voc_match

BOXES = [[0, 0, 4, 4], [2, 0, 4, 4], [4, 0, 2, 2]]
IOUS = [[1, 1 / 3, 0], [1 / 3, 1, 1 / 4], [0, 1 / 4, 1]]
each_matcher = pytest.mark.parametrize("matcher", [greedy_match, voc_match])


def rles(boxes):
    return mask.frPyObjects(np.array(boxes, float), 8, 8) if boxes else []


each_geometry = pytest.mark.parametrize(("iou", "shapes"), [(bbox_iou, list), (mask_iou, rles)])


def test_mask_has_the_same_function():
    assert mask.bbox_iou is primitives.bbox_iou


@each_geometry
def test_iou(iou, shapes):
    found = iou(shapes(BOXES[:2]), shapes(BOXES))
    assert (found.dtype, found.tolist()) == (np.float64, IOUS[:2])


@each_geometry
@pytest.mark.parametrize("flags", [[0, 1], (False, True), np.array([0, 2]), np.array([False, True])])
def test_a_crowd_divides_by_the_detections_area(iou, shapes, flags):
    assert iou(shapes(BOXES[2:]), shapes([BOXES[1]] * 2), flags).tolist() == [[1 / 4, 1]]


@each_geometry
@pytest.mark.parametrize(("num_dt", "num_gt"), [(0, 3), (2, 0), (0, 0)])
def test_an_empty_side_keeps_the_shape(iou, shapes, num_dt, num_gt):
    found = iou(shapes(BOXES[:num_dt]), shapes(BOXES[:num_gt]))
    assert (found.shape, found.dtype) == ((num_dt, num_gt), np.float64)


@each_geometry
def test_each_ground_truth_needs_a_flag(iou, shapes):
    with pytest.raises(ValueError, match="2 flags for 3"):
        iou(shapes(BOXES), shapes(BOXES), [0, 1])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u4", "i8", "u8", "f2", "f4", "f8", ">f8", "g"])
def test_boxes_of_any_dtype_and_layout(dtype):
    array = np.array(BOXES, dtype)
    for boxes in (array, np.asfortranarray(array), np.repeat(array, 2, axis=0)[::2], list(array)):
        assert bbox_iou(boxes, tuple(map(tuple, BOXES))).tolist() == IOUS
    assert bbox_iou(array[:0], array).shape == (0, 3)


@pytest.mark.parametrize(
    ("boxes", "error"),
    [
        (rles(BOXES), TypeError),
        (rles(BOXES)[0], TypeError),
        (BOXES[0], TypeError),
        ([["0", "0", "1", "1"]], TypeError),
        (np.ones((2, 4), bool), TypeError),
        (None, TypeError),
        ([[0, 0, 1]], ValueError),
        (np.ones((2, 5)), ValueError),
        (np.ones(4), ValueError),
    ],
)
def test_what_is_not_boxes(boxes, error):
    for sides in ((boxes, BOXES), (BOXES, boxes), (boxes, [])):
        with pytest.raises(error):
            bbox_iou(*sides)


@pytest.mark.parametrize("masks", [BOXES, np.array(BOXES), [np.array(BOXES[0])], rles(BOXES)[0]])
def test_what_is_not_masks(masks):
    for sides in ((masks, rles(BOXES)), (rles(BOXES), masks), (masks, [])):
        with pytest.raises(TypeError):
            mask_iou(*sides)


def test_broken_counts():
    with pytest.raises(ValueError, match="counts"):
        mask_iou([{"size": [2, 2], "counts": [1, 9]}], [{"size": [2, 2], "counts": [0, 4]}])


def plain_match(sim, scores, threshold, gt_ignore, iscrowd, dt_ignore, voc):
    num_dt, num_gt = sim.shape
    found = {"dt_matches": [-1] * num_dt, "gt_matches": [-1] * num_gt, "dt_ignore": list(dt_ignore)}
    ignored, always_free = gt_ignore | iscrowd, gt_ignore if voc else iscrowd
    for row in sorted(range(num_dt), key=lambda row: -scores[row]):
        candidates = [
            column
            for column in ([sim[row].argmax()] if voc and num_gt else range(num_gt))
            if sim[row, column] >= min(threshold, 1 - 1e-10)
            and (always_free[column] or found["gt_matches"][column] < 0)
        ]
        if candidates:
            column = max(candidates, key=lambda column: (not ignored[column], sim[row, column], column))
            found["dt_matches"][row], found["gt_matches"][column] = column, row
            found["dt_ignore"][row] = ignored[column]
    return found


@each_matcher
def test_matchers_follow_their_rules(matcher):
    rng, voc = np.random.default_rng(0), matcher is voc_match
    for _ in range(250):
        num_dt, num_gt = rng.choice([0, 1, 2, 4, 7, 7, 55], 2, p=[0.1, 0.1, 0.2, 0.2, 0.2, 0.17, 0.03])
        sim, scores = rng.choice([0, 0.25, 0.5, 0.75, 1 - 1e-11, 1], (num_dt, num_gt)), rng.integers(-1, 3, num_dt)
        thresholds = rng.choice([0, 0.25, 0.5, 0.6, 1], rng.choice([1, 3, 66], p=[0.5, 0.47, 0.03]))
        flags = {"gt_ignore": rng.random(num_gt) < 0.3}
        flags |= {name: rng.random(n) < 0.3 * (not voc) for name, n in (("iscrowd", num_gt), ("dt_ignore", num_dt))}
        found = matcher(sim, scores, thresholds, **({"gt_ignore": flags["gt_ignore"]} if voc else flags))
        for at, threshold in enumerate(thresholds):
            expected = plain_match(sim, scores, threshold, **flags, voc=voc)
            assert {key: array[at].tolist() for key, array in found.items()} == expected


def test_where_the_two_matchers_part():
    tie, taken, hard = [[0.7, 0.7]], [[0.9, 0.6], [0.8, 0.7]], {"gt_ignore": [True, False]}
    for matcher, expected in ((greedy_match, ([1], [0, 1], [1, 0])), (voc_match, ([0], [0, -1], [0, 0]))):
        found = matcher(tie, [1], 0.5), matcher(taken, [2, 1], 0.5), matcher(taken, [2, 1], 0.5, **hard)
        assert tuple(each["dt_matches"].tolist() for each in found) == expected


def test_a_crowd_takes_any_number_and_names_the_last():
    found = greedy_match([[0.9], [0.8], [0.1]], [0.2, 0.9, 0.5], 0.5, iscrowd=[1])
    assert [array.tolist() for array in found.values()] == [[0, 0, -1], [0], [True, True, False]]


def test_default_thresholds():
    assert greedy_match([[0.72]], [1])["dt_matches"].ravel().tolist() == [0] * 5 + [-1] * 5
    assert voc_match([[0.49], [0.5]], [2, 1])["dt_matches"].tolist() == [-1, 0]


@each_matcher
@pytest.mark.parametrize(("thresholds", "axis"), [(0.5, ()), (np.float32(0.5), ()), ([0.5], (1,)), ([], (0,))])
def test_shapes_and_dtypes(matcher, thresholds, axis):
    found = matcher(np.ones((3, 2), np.float32, order="F"), (3, 2, 1), thresholds)
    assert {key: (array.shape, array.dtype) for key, array in found.items()} == {
        "dt_matches": ((*axis, 3), np.int64),
        "gt_matches": ((*axis, 2), np.int64),
        "dt_ignore": ((*axis, 3), bool),
    }


def test_the_columns_of_no_detections():
    calls = [(np.empty((0, 3)), {}), ([], {"gt_ignore": [0, 1]}), ([], {"iscrowd": [1]}), ([], {})]
    found = [greedy_match(sim, [], 0.5, **flags)["gt_matches"].tolist() for sim, flags in calls]
    assert found == [[-1] * 3, [-1] * 2, [-1], []]
    assert voc_match([], [], gt_ignore=[0, 1])["gt_matches"].tolist() == [-1, -1]


@each_matcher
def test_inputs_are_left_alone(matcher):
    inputs = np.array([[0.5, 1], [1, 0]]), np.array([0.1, 0.9]), np.array([1.0])
    before = copy.deepcopy(inputs)
    for array in inputs:
        array.flags.writeable = False
    assert matcher(*inputs)["dt_matches"].tolist() == [[1, 0]]
    np.testing.assert_equal(inputs, before)


@each_matcher
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sim", [[0.5, np.nan]]),
        ("scores", [np.nan]),
        ("iou_thrs", np.nan),
        ("iou_thrs", [0.5, np.nan]),
        ("iou_thrs", [[0.5]]),
        ("sim", [0.5, 0.5]),
        ("sim", [[0.5, 0.5], [0.5]]),
        ("scores", [1, 2]),
        ("scores", 1),
        ("gt_ignore", [True]),
    ],
)
def test_bad_arguments_are_named(matcher, name, value):
    with pytest.raises(ValueError, match=name):
        matcher(**{"sim": [[0.5, 0.5]], "scores": [1], name: value})


@pytest.mark.parametrize(
    "arguments",
    [{"iscrowd": [0]}, {"dt_ignore": [0, 0]}, {"sim": []}, {"sim": [], "scores": [], "gt_ignore": [0], "iscrowd": []}],
)
def test_lengths_must_agree_with_sim(arguments):
    with pytest.raises(ValueError, match="length must be"):
        greedy_match(**{"sim": [[0.5, 0.5]], "scores": [1], **arguments})


@pytest.mark.parametrize("module", [primitives, metrics, panoptic])
def test_every_public_name_has_an_example(module):
    """test_docs.py runs them."""
    assert [name for name in module.__all__ if ">>> " not in getattr(module, name).__doc__] == []


@pytest.mark.parametrize("match", [primitives.greedy_match, primitives.voc_match])
def test_a_threshold_above_one_is_itself(match):
    assert match([[2.0]], [0.9], [1.0, 2.0, 5.0])["dt_matches"].ravel().tolist() == [0, 0, -1]
    assert match([[1 - 1e-12]], [0.9], 1.0)["dt_matches"].tolist() == [0]
