"""Tracked masks in the text format of MOTS."""

import numpy as np
import pytest

from hotcoco import HotcocoWarning, InputError, mask, tracking

pytestmark = pytest.mark.filterwarnings("error")


def row(frame, track, kind, start, end, width=20):
    """A mask of the columns from `start` up to `end`."""
    pixels = np.zeros((30, width), np.uint8, order="F")
    pixels[:, start:end] = 1
    return f"{frame} {track} {kind} 30 {width} {mask.encode(pixels)['counts'].decode()}"


GT = [row(1, 2001, 2, 0, 4), row(1, 1001, 1, 5, 9), row(1, 10000, 10, 12, 20), row(2, 2001, 2, 0, 4)]


@pytest.fixture
def scored(tmp_path):
    def score(tracks, **options):
        for name, rows in {"gt.txt": GT, "hall.txt": tracks}.items():
            (tmp_path / name).write_text("\n".join(rows))
        return tracking.evaluate(tmp_path / "gt.txt", tmp_path / "hall.txt", **options)

    return score


@pytest.mark.parametrize("benchmark", [None, "MOTS"])
def test_pedestrians_are_scored_outside_the_ignored_regions(scored, benchmark):
    half_inside, inside = row(1, 8, 2, 10, 14), row(1, 9, 2, 15, 18)
    result = scored([row(1, 7, 2, 0, 3), row(1, 6, 1, 5, 9), half_inside, inside], benchmark=benchmark)
    assert [result.stats[field] for field in ("CLR_TP", "CLR_FN", "CLR_FP", "MOTP")] == [1, 1, 1, 0.75]
    assert (result.benchmark, result.removed["hall"]) == ("MOTS", {"gt": 2, "tracker": 2})


def test_by_class_the_regions_are_no_class(scored):
    result = scored([row(1, 6, 1, 5, 9), row(1, 9, 1, 15, 18)], by_class=True)
    assert [(each["id"], each["MOTA"]) for each in result.per_class] == [(1, 1), (2, 0)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (row(2, 8, 2, 0, 4, width=21), r"the mask has the size \[30, 21\], but another of frame 2 has \[30, 20\]"),
        (row(2, 8, 2, 2, 6) + "\n" + row(2, 9, 2, 5, 7), "the mask overlaps another of frame 2"),
        (row(2, 8, 2, 0, 4)[:-2], ""),
        ("2,8,0,0,4,30", "a row of MOTS has"),
    ],
)
def test_a_bad_mask_is_named(scored, line, message):
    with pytest.raises(InputError, match=f"hall.txt, line 2: {message}"):
        scored([row(1, 7, 2, 0, 3), line])


def test_a_tracker_without_masks_misses_all(scored):
    with pytest.warns(HotcocoWarning, match="has no rows"):
        assert scored([]).stats["CLR_FN"] == 2


def test_masks_are_not_scored_by_the_rules_for_boxes(scored):
    with pytest.raises(InputError, match="has masks, which MOT17 does not score"):
        scored([row(1, 7, 2, 0, 3)], benchmark="MOT17")


def test_a_tracker_without_pedestrians_gets_a_warning(scored):
    with pytest.warns(HotcocoWarning, match="line 1: the class is 1, and no mask is of class 2"):
        assert scored([row(1, 7, 1, 0, 4)]).stats["CLR_FN"] == 2


@pytest.mark.parametrize("gt", ["train", "train/instances_txt"])
def test_the_ground_truth_may_be_a_file_for_each_sequence(tmp_path, gt):
    for folder, rows in {"train/instances_txt": GT, "runs": GT[:1]}.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "0002.txt").write_text("\n".join(rows))
    assert tracking.evaluate(tmp_path / gt, tmp_path / "runs").sequences["0002"]["MOTA"] == 0.5
