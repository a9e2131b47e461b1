"""`TrackingEval`. What it shares with the other evaluators is in `tests/family/`."""

import pickle

import numpy as np
import pytest

from hotcoco import InputError, tracking
from hotcoco.tracking import TrackingEval

pytestmark = pytest.mark.filterwarnings("error")

ONE = {"ids": [1], "boxes": [[0, 0, 10, 10]]}
SQUARE = np.pad(np.ones((1, 4, 4), bool), ((0, 0), (0, 4), (0, 4)))


@pytest.mark.parametrize("by_class", [False, True])
def test_frames_give_what_their_rows_give(by_class):
    rng = np.random.default_rng(1)

    def rows():
        cells = [(frame, track) for frame in range(1, 13) for track in range(4) if rng.random() < 0.7 or frame == 12]
        return np.array([[*cell, 2 * rng.integers(0, 6), 2, 8, 6, 1, rng.integers(0, 2)] for cell in cells], float)

    gt, tracker = ({"a": rows(), "b": rows()} for _ in range(2))
    evaluator = TrackingEval(target_box_format="xywh", by_class=by_class)
    for frame in range(1, 13):
        for name in gt:
            truth, found = (side[name][side[name][:, 0] == frame] for side in (gt, tracker))
            found[:, 4:6] += found[:, 2:4]
            sides = ({"ids": each[:, 1], "boxes": each[:, 2:6], "labels": each[:, 7]} for each in (truth, found))
            evaluator.update(*sides, sequence=name)
    result, expected = evaluator.compute(), tracking.evaluate(gt, tracker, benchmark="MOT15", by_class=by_class)
    assert (result.stats, result.sequences, result.per_class) == (
        expected.stats,
        expected.sequences,
        expected.per_class,
    )
    np.testing.assert_equal(result.events(), expected.events())
    assert result.stats["IDSW"] > 0


def test_masks_are_compared_by_their_pixels():
    evaluator = TrackingEval()
    evaluator.update({"ids": [1], "masks": SQUARE}, {"ids": [5], "masks": np.roll(SQUARE, 1, axis=2)})
    evaluator.update({"ids": [1], "masks": SQUARE}, {"ids": []})
    stats = evaluator.compute().stats
    assert (stats["MOTP"], stats["CLR_FN"]) == (12 / 20, 1)


def test_empty_frames_count_and_no_frame_scores_nothing():
    evaluator = TrackingEval()
    assert evaluator.compute().stats["GT_Dets"] == len(evaluator.compute().events()["frame"]) == 0
    for side in ONE, {"ids": [], "boxes": []}, {"ids": []}:
        evaluator.update(side, side)
    assert evaluator.compute().stats["CLR_Frames"] == 3


@pytest.mark.parametrize(
    ("gt", "tracks", "message"),
    [
        (ONE, [1], "must be a dict"),
        (ONE, {"boxes": [[0, 0, 1, 1]]}, "no 'ids'"),
        (ONE, {"ids": [1]}, "no 'boxes'"),
        (ONE, ONE | {"ids": [1, 2]}, "length .* is not that of its 'ids'"),
        (ONE, {"ids": [1, 1], "boxes": [[0, 0, 1, 1]] * 2}, "the id 1 appears twice"),
        (ONE, {"ids": ["a", "a"], "boxes": [[0, 0, 1, 1]] * 2}, "the id 'a' appears twice"),
        (ONE, {"ids": ["a", None], "boxes": [[0, 0, 1, 1]] * 2}, "a whole number or a string"),
        (ONE, {"ids": [1], "masks": [{"size": [2, 2], "counts": "1"}]}, "counts stop short"),
        (ONE, ONE | {"ids": [-1]}, "detections, not tracks"),
        (ONE, ONE | {"ids": [1.5]}, "not a whole number"),
        (ONE, ONE | {"boxes": [[0, 0, np.nan, 1]]}, "not finite"),
        (ONE, {"ids": [1], "masks": SQUARE}, "has masks"),
        ({"ids": [1], "masks": SQUARE}, {"ids": [1], "masks": SQUARE[:, :6]}, r"size \[6, 8\]"),
    ],
)
def test_a_bad_frame_is_named_and_changes_nothing(gt, tracks, message):
    evaluator = TrackingEval()
    evaluator.update(ONE, ONE, sequence="hall")
    with pytest.raises(InputError, match=f"tracks in frame 2 of 'hall'.*{message}"):
        evaluator.update(gt, tracks, sequence="hall")
    evaluator.update(ONE, ONE, sequence="hall")
    assert evaluator.compute().stats["CLR_Frames"] == 2


def test_two_videos_of_one_name_do_not_merge():
    first, second = TrackingEval(), TrackingEval()
    first.update(ONE, ONE)
    second.update(ONE | {"boxes": [[5, 5, 9, 9]]}, ONE)
    with pytest.raises(InputError, match=r"frame 1 of 'sequence' has come with two different ground truths.*frame="):
        first.merge(second)


def following(track_id, truths, frames=(None, None)):
    evaluator = TrackingEval()
    for truth, frame in zip(truths, frames, strict=True):
        evaluator.update(truth, truth | {"ids": [track_id]}, frame=frame)
    return pickle.loads(pickle.dumps(evaluator))


@pytest.mark.parametrize("still", [ONE, {"ids": [1], "masks": SQUARE}])
def test_the_halves_of_a_still_scene_need_their_frames_numbers(still):
    first = following(7, [still] * 2)
    first.merge(following(7, [still] * 2))
    with pytest.raises(InputError, match=r"frame 1 of 'sequence' has come with two different predictions.*frame="):
        first.merge(following(8, [still] * 2))
    first.merge(following(8, [still] * 2, [3, 4]))
    stats = first.compute().stats
    assert (stats["CLR_TP"], stats["IDSW"]) == (4, 1)


def test_a_moving_scene_that_two_workers_tracked_counts_as_the_first_did():
    moving = [ONE, ONE | {"boxes": [[1, 0, 11, 10]]}]
    first = following(7, moving)
    first.merge(following(8, moving))
    assert first.compute().events()["track_id"].tolist() == [7, 7]


def test_a_frame_without_a_number_follows_the_last_one():
    evaluator = following(7, [ONE] * 2, [101, None])
    evaluator.update(ONE, ONE)
    assert evaluator.compute().events()["frame"].tolist() == [101, 102, 103]


def test_no_events_have_the_types_of_any():
    none, some = TrackingEval().compute().events(), following(7, [ONE] * 2).compute().events()
    assert {key: each.dtype for key, each in none.items()} == {key: each.dtype for key, each in some.items()}


@pytest.mark.parametrize("form", [list, np.array, lambda ids: np.array(ids, object)])
def test_ids_may_be_strings(form):
    boxes = [[0, 0, 10, 10], [20, 0, 30, 10]]
    parts = [TrackingEval(), TrackingEval()]
    for frame, track_ids in enumerate([["x", "y"], ["y", "x"], ["7"], [7]]):
        tracks = {"ids": form(track_ids), "boxes": boxes[: len(track_ids)]}
        parts[frame % 2].update({"ids": form(["ann", "bob"]), "boxes": boxes}, tracks, sequence=12, frame=frame)
    parts[1].merge(pickle.loads(pickle.dumps(parts[0])))
    result = parts[1].compute()
    assert [result.sequences["12"][field] for field in ("IDSW", "IDs", "GT_IDs", "CLR_Frames")] == [3, 3, 2, 4]
    events = result.events()
    assert events["frame"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert events["gt_id"].tolist() == ["ann", "bob"] * 4
    assert events["track_id"].tolist() == ["x", "y", "y", "x", "7", None, "7", None]
    assert events["previous_track_id"].tolist() == [None, None, "x", "y", "y", "x", "7", "x"]


def test_a_mask_of_the_wrong_size_is_named_in_a_frame_without_ground_truth():
    evaluator = TrackingEval()
    evaluator.update({"ids": [1], "masks": SQUARE}, {"ids": []}, sequence="hall")
    evaluator.update({"ids": []}, {"ids": [1], "masks": SQUARE[:, :6]}, sequence="hall")
    with pytest.raises(InputError, match=r"tracks in frame 2 of 'hall': the mask has the size \[6, 8\]"):
        evaluator.compute()
