"""CLEAR's decisions, from Python and from the command."""

import csv
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from hotcoco import tracking
from hotcoco.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples/tracking"
BOX, FAR = [0, 0, 10, 10], [50, 50, 10, 10]


def rows_of(events):
    return [tuple(None if value != value else value for value in row) for row in zip(*events.values(), strict=True)]


def test_each_kind_of_event():
    gt = [[frame, 300, *BOX] for frame in (1, 2, 3, 4)]
    tracks = [[1, 7, 0, 0, 10, 8], [2, 7, *FAR], [3, 2**40, *BOX], [4, 2**40, *BOX]]
    events = pickle.loads(pickle.dumps(tracking.evaluate({"hall": gt}, {"hall": tracks}))).events()
    assert list(events) == ["sequence", "frame", "event", "gt_id", "track_id", "previous_track_id", "similarity"]
    assert rows_of(events) == [
        ("hall", 1, "match", 300, 7, -1, 0.8),
        ("hall", 2, "miss", 300, -1, 7, None),
        ("hall", 2, "fp", -1, 7, -1, None),
        ("hall", 3, "switch", 300, 2**40, 7, 1),
        ("hall", 4, "match", 300, 2**40, 2**40, 1),
    ]


@pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")
@pytest.mark.parametrize("by_class", [False, True])
def test_events_add_up_to_the_counts(by_class):
    rng = np.random.default_rng(0)

    def rows(count):
        cells = [(frame, track) for frame in range(1, 30) for track in range(count) if rng.random() < 0.7]
        return [[*cell, rng.integers(0, 12), 0, 6, 6, 1, rng.integers(0, 3) if by_class else 1] for cell in cells]

    gt, tracker = ({"a": rows(5), "b": rows(count), "c": rows(3 - count)} for count in (0, 3))
    result = tracking.evaluate(gt, tracker, by_class=by_class)
    for part in [result, *(result.for_class(row["id"]) for row in result.per_class)]:
        events, stats = part.events(), part.stats
        counts = Counter(events["event"].tolist())
        assert counts["switch"] == stats["IDSW"] > 0
        assert counts["match"] + counts["switch"] == stats["CLR_TP"]
        assert (counts["miss"], counts["fp"]) == (stats["CLR_FN"], stats["CLR_FP"])
        assert np.nansum(events["similarity"]) == pytest.approx(part.pooled["MOTP_sum"])
        assert ("class_id" in events) == by_class


def test_the_switches_of_tud_campus(real_data):
    """py-motmetrics finds them in these frames."""
    folders = real_data / "mot/gt", real_data / "mot/tracker"
    events = tracking.evaluate(*folders, benchmark="MOT15", sequences=["TUD-Campus"]).events()
    assert events["frame"][events["event"] == "switch"].tolist() == [24, 26, 33, 38, 41, 49, 57]


def test_the_command_writes_a_table(tmp_path, capsys):
    command = ["track", str(EXAMPLE / "gt"), str(EXAMPLE / "tracker"), "--events"]
    assert main([*command, str(tmp_path / "events.csv")]) == 0
    rows = list(csv.DictReader((tmp_path / "events.csv").read_text().splitlines()))
    assert Counter(row["event"] for row in rows) == {"match": 14, "switch": 2, "miss": 1, "fp": 1}
    capsys.readouterr()
    assert main([*command, str(tmp_path / "events.doc")]) == 2
    assert capsys.readouterr().out == ""


def test_the_events_do_not_replace_an_input(tmp_path):
    for side in ("gt", "tracker"):
        (tmp_path / f"{side}.csv").write_text("1,1,0,0,5,5\n")
    files = [str(tmp_path / f"{side}.csv") for side in ("gt", "tracker")]
    assert [main(["track", *files, "--events", file]) for file in files] == [2, 2]
    assert (tmp_path / "tracker.csv").read_text() == "1,1,0,0,5,5\n"
