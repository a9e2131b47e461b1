"""Tracked masks in the text format of MOTS."""

import json

import numpy as np
import pytest

from hotcoco import HotcocoWarning, InputError, mask, tracking
from hotcoco.cli import main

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
        (row(3, 8, 2, 0, 4, width=21), r"the mask has the size \[30, 21\], .* Resize the masks of frame 3"),
        ("2 8 2 30 20 1", "counts stop short"),
        ("2 8 2 0 20 1", "the mask of frame 2 needs a whole height and width"),
        ("2 8 2 65536 65536 1", "the mask of frame 2 needs .* under 2\\^32 pixels"),
        (row(0, 8, 2, 0, 4), 'frame 0 is outside the sequence: .* pass benchmark="KITTI-MOTS"'),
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


def test_kitti_mots_counts_frames_from_0_and_scores_cars_and_pedestrians(tmp_path, capsys):
    gt = [row(0, 1001, 1, 0, 4), row(0, 2001, 2, 5, 9), row(1, 10000, 10, 12, 20), row(1, 1001, 1, 0, 4)]
    tracks = [row(0, 1, 1, 0, 4), row(0, 5, 3, 5, 9), row(1, 2, 1, 0, 4), row(1, 3, 2, 14, 18)]
    for folder, rows in {"instances_txt": gt, "runs": tracks}.items():
        (tmp_path / folder).mkdir()
        for name in "0002.txt", "0006.txt":
            (tmp_path / folder / name).write_text("\n".join(rows))
    result = tracking.evaluate(tmp_path, tmp_path / "runs", benchmark="KITTI-MOTS", sequences=["0002"])
    assert [(each["name"], each["MOTA"], each["CLR_FP"]) for each in result.per_class] == [
        ("car", 0.5, 0),
        ("pedestrian", 0, 0),
    ]
    assert (result.for_class(1).stats["CLR_Frames"], result.events()["frame"].tolist()) == (2, [0, 0, 1])

    (tmp_path / "val.seqmap").write_text("2 empty 000000 000001\n")
    flags = ["--benchmark", "kitti-mots", "--seqmap", str(tmp_path / "val.seqmap"), "--json"]
    assert main(["track", str(tmp_path), str(tmp_path / "runs"), *flags]) == 0
    assert json.loads(capsys.readouterr().out) == result.to_dict()
