"""`hotcoco.metrics`, against the definitions written out plainly. `panoptic_quality` is in test_segments.py."""

import numpy as np
import pytest

from hotcoco.metrics import average_precision, confusion_matrix, precision_recall_curve

each_curve_function = pytest.mark.parametrize("function", [average_precision, precision_recall_curve])


def rankings():
    """Scores that tie, with flags, and enough ground truth for the matches."""
    rng = np.random.default_rng(1)
    for count in rng.choice([1, 2, 5, 30, 200], 60):
        matched = rng.random(count) < rng.random()
        yield rng.integers(0, 9, count) / 8, matched, int(matched.sum() + rng.integers(1, 4)), rng.random(count) < 0.2


def plain_curve(scores, matched, num_gt, ignored):
    order = [at for at in sorted(range(len(scores)), key=lambda at: -scores[at]) if not ignored[at]]
    hits = np.cumsum(matched[order])
    return hits / (np.arange(1, len(order) + 1) + 2**-52), hits / num_gt, scores[order]


def best_precision_from(recall, curve):
    return max(curve[0][curve[1] >= recall], default=0.0)


def test_the_curve():
    for ranking in rankings():
        np.testing.assert_equal(precision_recall_curve(*ranking), plain_curve(*ranking))


@pytest.mark.parametrize("points", [None, np.linspace(0, 1, 11), [0.35]])
def test_the_grid_samples_the_envelope(points):
    for ranking in rankings():
        curve, grid = plain_curve(*ranking), np.linspace(0, 1, 101) if points is None else points
        assert average_precision(*ranking, points) == np.mean([best_precision_from(each, curve) for each in grid])


def test_all_points_give_the_area_under_the_envelope():
    for ranking in rankings():
        curve, num_gt = plain_curve(*ranking), ranking[2]
        area = sum(best_precision_from(hits / num_gt, curve) for hits in range(1, num_gt + 1)) / num_gt
        assert average_precision(*ranking, interpolation="all") == pytest.approx(area, abs=1e-12)


def test_ties_keep_the_order_given():
    assert [average_precision([1, 1], hits, 1, interpolation="all") for hits in ([1, 0], [0, 1])] == [1, 0.5]


@pytest.mark.parametrize("interpolation", ["grid", "all"])
@pytest.mark.parametrize("arguments", [([], [], 3), ([0.5], [False], 0), ([], [], 0), ([0.5], [True], 1, [True])])
def test_nothing_to_score(arguments, interpolation):
    found = average_precision(*arguments, interpolation=interpolation)
    assert (type(found), found) == (float, 0.0)


def test_empty_curves():
    assert [array.shape for array in precision_recall_curve([], [], 2)] == [(0,)] * 3
    assert precision_recall_curve([0.5], [False], 0)[1].tolist() == [0]


@each_curve_function
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scores", [np.nan, 1]),
        ("scores", [[1, 2]]),
        ("matched", [True]),
        ("matched", [0, -1]),
        ("ignored", [True]),
        ("num_gt", -1),
        ("num_gt", 1.5),
    ],
)
def test_bad_rankings_are_named(function, name, value):
    with pytest.raises(ValueError, match=name):
        function(**{"scores": [1, 2], "matched": [True, False], "num_gt": 1, name: value})


@pytest.mark.parametrize(("name", "value"), [("interpolation", "11"), ("rec_thrs", []), ("rec_thrs", [np.nan])])
def test_bad_sampling_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        average_precision([1], [True], 1, **{name: value})


@pytest.mark.parametrize("form", [list, tuple, iter, np.array])
@pytest.mark.parametrize("missing", [None, -1])
def test_confusion_matrix(form, missing):
    found = confusion_matrix(form([0, 0, 0, 1, missing]), form([0, 1, 1, missing, 0]), 2)
    assert (found.dtype, found.tolist()) == (np.int64, [[1, 2, 0], [0, 0, 1], [1, 0, 0]])


def test_narrow_class_indices_do_not_overflow():
    assert confusion_matrix(np.array([199], np.uint8), np.array([-1], np.int8), 200)[199, 200] == 1


def test_no_pairs():
    assert confusion_matrix([], [], 1).tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("gt", "error"),
    [([2], ValueError), ([-2], ValueError), ([0, 0], ValueError), ([[0]], ValueError), (["cat"], TypeError)],
)
def test_bad_classes(gt, error):
    with pytest.raises(error, match="gt"):
        confusion_matrix(gt, [0], 2)


@pytest.mark.parametrize("interpolation", ["grid", "all"])
def test_average_precision_cannot_exceed_one(interpolation):
    assert average_precision([0.9, 0.8, 0.7], [1, 1, 1], 2, interpolation=interpolation) == pytest.approx(1)
