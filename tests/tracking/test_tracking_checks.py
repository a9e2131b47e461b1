"""Probable mistakes in tracks get one warning each, and good or honestly bad trackers get none."""

import numpy as np
import pytest

from hotcoco import HotcocoWarning, tracking

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")


def walkers(speed=2):
    """Eight people of three classes in 40 frames, and a good tracker's rows for them."""
    rng = np.random.default_rng(0)
    starts, steps = rng.uniform(200, 1500, (8, 2)), rng.choice([-speed, speed], (8, 2))
    gt = np.array([[f, n, *(starts[n] + f * steps[n]), 40, 100, 1, n % 3] for f in range(1, 41) for n in range(8)])
    tracker = gt[rng.random(len(gt)) < 0.9]
    tracker[:, 2:6] += rng.normal(0, 1.5, (len(tracker), 4))
    return gt, tracker


def changed(rows, columns, values):
    rows = rows.copy()
    rows[:, columns] = values
    return rows


def corners(rows):
    return changed(rows, [4, 5], rows[:, 2:4] + rows[:, 4:6])


MISTAKES = {
    "look like corners": corners,
    "are their centres": lambda rows: changed(rows, [2, 3], rows[:, 2:4] + rows[:, 4:6] / 2),
    "boxes from 0 to 1": lambda rows: changed(rows, slice(2, 6), rows[:, 2:6] / 2000),
    r"x is multiplied by (3.0|2.9)\d and y by 1.(5|49)": lambda rows: rows / [1, 1, 3, 1.5, 3, 1.5, 1, 1],
    "x and y exchanged": lambda rows: changed(rows, slice(2, 6), rows[:, [3, 2, 5, 4]]),
    "width or height is not above 0": lambda rows: changed(rows, 4, -rows[:, 4]),
    "rows only for frames 1 to 20": lambda rows: rows[rows[:, 0] <= 20],
    "only one frame in 2": lambda rows: rows[rows[:, 0] % 2 == 0],
    "every box a new id": lambda rows: changed(rows, 1, np.arange(len(rows))),
    "has no rows": lambda rows: rows[:0],
}


def warning_of(gt, tracker, **options):
    with pytest.warns(HotcocoWarning) as caught:
        tracking.evaluate(gt, tracker, **options)
    assert len(caught) == 1
    return str(caught[0].message)


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_the_tracks(message):
    gt, tracker = walkers()
    with pytest.warns(HotcocoWarning, match=f"^tracker.*{message}") as caught:
        tracking.evaluate(gt[:, :6], MISTAKES[message](tracker)[:, :6])
    assert len(caught) == 1


@pytest.mark.parametrize("message", ["look like corners", "boxes from 0 to 1", "only one frame in 2", "has no rows"])
def test_a_mistake_in_the_ground_truth(message):
    gt, tracker = walkers()
    warning = warning_of(MISTAKES[message](gt)[:, :6], tracker[:, :6])
    assert warning.startswith("gt") and message in warning


def test_corners_on_both_sides_or_in_a_few_rows():
    gt, tracker = (rows[:, :6] for rows in walkers())
    assert "corners" in warning_of(corners(gt), corners(tracker))
    assert "corners" in warning_of(gt[:3], corners(gt[:3]))


def test_frames_that_are_off_by_one():
    gt, tracker = (rows[:, :6] for rows in walkers(speed=25))
    assert "-1 is added to each frame" in warning_of(gt, changed(tracker, 0, tracker[:, 0] + 1))


def test_classes_that_are_numbered_in_another_way():
    gt, tracker = walkers()
    assert "-1 is added to each class" in warning_of(gt, changed(tracker, 7, tracker[:, 7] + 1), by_class=True)
    assert "has the classes [9]" in warning_of(gt, changed(tracker, 7, 9), by_class=True)


def test_classes_of_ones_own_under_mot17():
    gt, tracker = walkers()
    assert "the class 2 is marked to be scored" in warning_of(changed(gt, 7, gt[:, 7] + 1), tracker[:, :6])


def test_a_fractional_mark():
    gt, tracker = walkers()
    gt[5, 6] = 0.6
    assert "gt, row 5: the ground truth's column 7 holds 0.6" in warning_of(gt[:, :7], tracker[:, :6])


def test_many_sequences_share_one_warning():
    gt, tracker = (rows[:, :6] for rows in walkers())
    assert warning_of(dict.fromkeys("abc", gt), {"a": tracker, "b": [], "c": []}).endswith("such a flaw: 2")


@pytest.mark.parametrize("by_class", [False, True])
def test_good_and_bad_trackers_get_no_warning(by_class):
    gt, good = walkers()
    rng = np.random.default_rng(1)
    trackers = [good, good[:8], good[good[:, 1] == 0], good[rng.random(len(good)) < 0.1]]
    for _ in range(5):
        trackers.append(changed(good, slice(2, 6), rng.uniform(1, [1500, 1500, 400, 400], (len(good), 4))))
        trackers.append(changed(good, [2, 3], good[:, 2:4] + rng.normal(0, 40, (len(good), 2))))
        trackers.append(changed(good, 7, rng.integers(0, 3, len(good))))
    width = 8 if by_class else 6
    scores = [tracking.evaluate(gt[:, :width], rows[:, :width], by_class=by_class).stats["HOTA"] for rows in trackers]
    assert scores[0] > 0.7 and min(scores) < 0.05


def test_real_files_get_no_warning_until_they_are_spoiled(real_data):
    assert tracking.evaluate(real_data / "mot/gt", real_data / "mot/tracker", benchmark="MOT15").stats["HOTA"] > 0.3
    for name in ("TUD-Campus", "TUD-Stadtmitte"):
        gt = real_data / f"mot/gt/{name}/gt/gt.txt"
        tracker = np.loadtxt(real_data / f"mot/tracker/{name}.txt", delimiter=",")[:, :6]
        assert "corners" in warning_of(gt, corners(tracker), benchmark="MOT15")
        assert "centres" in warning_of(gt, MISTAKES["are their centres"](tracker), benchmark="MOT15")
        assert "multiplied" in warning_of(gt, tracker * [1, 1, 0.5, 0.5, 0.5, 0.5], benchmark="MOT15")
