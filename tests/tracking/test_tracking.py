import doctest
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hotcoco import HotcocoWarning, InputError, __version__, tracking
from hotcoco._kernels.tracking.frames import Overlaps
from hotcoco.cli import main

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/tracking"
GT, TRACKER = EXAMPLE / "gt", EXAMPLE / "tracker"
BOX = [10, 10, 20, 40]
ROW = [[1, 1, *BOX]]


def arrays(name):
    return np.loadtxt(GT / name / "gt/gt.txt", delimiter=","), np.loadtxt(TRACKER / f"{name}.txt", delimiter=",")


@pytest.mark.parametrize("name", ["evaluate", "hota", "clear", "identity", "combine"])
def test_docstring_examples(name):
    function = getattr(tracking, name)
    example = doctest.DocTestParser().get_doctest(function.__doc__, {name: function}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_example():
    result = tracking.evaluate(GT, TRACKER)
    # Two walkers swap ids for the last 2 of 6 frames. A third is lost once, beside a reflection and a ghost.
    counts = {"CLR_TP": 16, "CLR_FN": 1, "CLR_FP": 1, "IDSW": 2, "Frag": 0, "IDTP": 12, "GT_IDs": 3, "CLR_Frames": 11}
    assert {field: result.stats[field] for field in counts} == counts
    assert (result.stats["MOTA"], result.stats["IDF1"]) == (13 / 17, 12 / 17)
    assert result.removed == {"crossing": {"gt": 0, "tracker": 0}, "doorway": {"gt": 3, "tracker": 2}}
    assert str(result) in (ROOT / "docs/tracking.md").read_text()
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (document["version"], document["stats"]) == (__version__, result.stats)
    assert (document["sequences"], document["settings"]["benchmark"]) == (result.sequences, "MOT17")


def test_values_at_each_threshold():
    result = tracking.evaluate(GT, TRACKER)
    assert result.per_threshold()["HOTA"].shape == (len(tracking.HOTA_THRESHOLDS),)
    assert result.per_threshold("doorway")["DetA"].mean() == result.sequences["doorway"]["DetA"]
    with pytest.raises(KeyError, match="was not scored"):
        result.per_threshold("lobby")


def test_folders_files_arrays_and_dicts_agree(monkeypatch):
    expected = tracking.evaluate(GT, TRACKER)
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "1")
    gt, tracker = ({name: arrays(name)[side] for name in expected.sequences} for side in (0, 1))
    assert tracking.evaluate(gt, tracker).to_dict() == expected.to_dict()
    assert tracking.evaluate(str(GT), tracker).to_dict() == expected.to_dict()
    doorway = expected.sequences["doorway"]
    assert tracking.evaluate(GT / "doorway/gt/gt.txt", TRACKER / "doorway.txt").sequences == {"doorway": doorway}
    assert tracking.evaluate(gt["doorway"].tolist(), tracker["doorway"][:, :6]).sequences == {"sequence": doorway}
    assert tracking.evaluate(GT, TRACKER, sequences=["doorway"]).sequences == {"doorway": doorway}


@pytest.mark.parametrize(
    ("benchmark", "kind", "false_positives"),
    [("MOT17", 8, 0), ("MOT16", 2, 0), ("MOT17", 3, 1), ("MOT17", 6, 1), ("MOT20", 6, 0), ("MOT15", 8, 1)],
)
def test_distractors(benchmark, kind, false_positives):
    gt = [[1, 1, *BOX, 0, kind], [2, 2, *BOX, 1, 1]]
    stats = tracking.evaluate(gt, [[1, 1, *BOX]], benchmark=benchmark).stats
    assert (stats["CLR_FP"], stats["GT_Dets"]) == (false_positives, 1)


def test_a_class_is_cut_to_a_whole_number():
    assert tracking.evaluate([[1, 1, *BOX, 1, 1.5]], [[1, 1, *BOX, 1, 1.9]]).stats["MOTA"] == 1


def test_the_id_minus_one_is_no_track():
    with pytest.raises(InputError, match="tracker, row 0: rows with the id -1 are detections"):
        tracking.evaluate([[1, 1, *BOX], [2, 1, *BOX]], [[1, -1, *BOX], [2, 5, *BOX]])


def table_of(library, columns):
    if library == "numpy":
        return np.rec.fromarrays(list(columns.values()), names=list(columns))
    module = pytest.importorskip(library)
    return module.table(columns) if library == "pyarrow" else module.DataFrame(columns)


@pytest.mark.parametrize("library", ["numpy", "pandas", "polars", "pyarrow"])
def test_a_data_frames_column_names_decide(library):
    def with_corners(rows, **others):
        frame, track, x, y, width, height = rows.T[:6].copy()
        corners = {"x1": x, "y1": y, "x2": x + width, "y2": y + height}
        return table_of(library, {"note": ["a"] * len(rows), **corners, **others, "track_id": track, "frame": frame})

    gt, tracker = arrays("doorway")
    result = tracking.evaluate(with_corners(gt, conf=gt[:, 6].copy(), cls=gt[:, 7].copy()), with_corners(tracker))
    assert result.stats == tracking.evaluate(gt, tracker).stats
    with pytest.raises(InputError, match="tracker: the columns must be named frame, id"):
        tracking.evaluate(gt, table_of(library, {name: [1] for name in ["x1", "y1", "x2", "y2", "id", "conf"]}))
    with pytest.raises(InputError, match="'id' is 'a', not a finite number"):
        tracking.evaluate(gt, table_of(library, {**{name: [1] for name in ["frame", *"xywh"]}, "id": ["a"]}))


@pytest.mark.filterwarnings("error")
def test_pandas_frames_without_names_or_with_an_index():
    pandas = pytest.importorskip("pandas")
    gt, tracker = arrays("doorway")
    indexed = pandas.DataFrame(tracker[:, :6], columns=["FrameId", "Id", "X", "Y", "Width", "Height"])
    result = tracking.evaluate(pandas.DataFrame(gt), indexed.set_index(["FrameId", "Id"]))
    assert result.stats == tracking.evaluate(gt, tracker).stats


# Class 0 is tracked perfectly, class 5 in one frame of four, and class 7 is a ghost. Each class has its own ids.
CLASS_GT = [[1, 1, *BOX, 1, 0], *([frame, 1, *BOX, 1, 5] for frame in (1, 2, 3, 4)), [1, 2, *BOX, 0, 9]]
CLASS_TRACKS = [[1, 1, *BOX, 1, 0], [1, 1, *BOX, 1, 5], [2, 1, *BOX, 1, 7]]


def test_by_class():
    result = tracking.evaluate(CLASS_GT, CLASS_TRACKS, by_class=True)
    assert [(row["id"], row["IDF1"]) for row in result.per_class] == [(0, 1), (5, 0.4), (7, 0)]
    assert (result.stats["IDF1"], result.pooled["IDF1"], result.stats["CLR_FN"]) == (0.7, 0.5, 3)
    assert result.sequences["sequence"]["IDF1"] == 0.7
    assert result.for_class(5).sequences["sequence"]["MOTA"] == 0.25
    assert json.loads(json.dumps(result.to_dict()))["per_class"] == result.per_class
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    assert tracking.evaluate(CLASS_GT, CLASS_TRACKS, classes=[0, 5, 6, 8]).stats["IDF1"] == 1.4 / 4


def test_a_class_without_ground_truth_stays_out_of_every_mean():
    gt = [[frame, track, 100 * track, 10, 20, 40, 1, 1] for frame in (1, 2) for track in (1, 2)]
    result = tracking.evaluate(gt, [*gt, [1, 9, 500, 500, 20, 40, 1, 7]], by_class=True)
    assert result.stats["HOTA"] == result.sequences["sequence"]["HOTA"] == tracking.combine(result)["HOTA"].mean() == 1
    assert (result.stats["CLR_FP"], result.pooled["MOTA"]) == (1, 0.75)


def test_each_sequence_gets_the_rules_that_its_name_gives(tmp_path):
    gt, tracks = [[1, 1, *BOX, 1, 1], [1, 2, 200, 10, 20, 40, 0, 6]], [[1, 1, *BOX], [1, 2, 200, 10, 20, 40]]
    names = ["MOT20-01", "MOT17-02-FRCNN", "mot2024"]
    result = tracking.evaluate(dict.fromkeys(names, gt), dict.fromkeys(names, tracks))
    assert ([each["MOTA"] for each in result.sequences.values()], result.benchmark) == ([1, 0, 0], "MOT17, MOT20")
    (tmp_path / "MOT20-01/gt").mkdir(parents=True)
    np.savetxt(tmp_path / "MOT20-01/gt/gt.txt", gt)
    assert tracking.evaluate(tmp_path / "MOT20-01/gt/gt.txt", tracks).stats["MOTA"] == 1
    assert tracking.evaluate(tmp_path / "MOT20-01/gt/gt.txt", tracks, benchmark="MOT17").stats["MOTA"] == 0


def test_combining_results():
    whole = tracking.evaluate(GT, TRACKER)
    parts = [tracking.evaluate(*arrays(name)) for name in whole.sequences]
    for combined in (tracking.combine(parts), tracking.combine(whole)):
        assert {field: np.mean(value) for field, value in combined.items()} == whole.stats
    by_class = [tracking.evaluate(CLASS_GT, CLASS_TRACKS, classes=[key]) for key in (0, 5)]
    assert tracking.combine(by_class)["IDF1"] == 0.7
    for wrong in ([whole.stats], whole.sequences, [whole, *by_class]):
        with pytest.raises(InputError, match="combine"):
            tracking.combine(wrong)


def test_a_sequence_ends_at_the_last_frame_of_either_side():
    assert tracking.evaluate([[1, 2**52, *BOX]], [[10**12, 0, *BOX]]).stats["CLR_Frames"] == 10**12


def test_dropping_all_ground_truth_is_an_error_or_among_others_a_warning():
    for kind in (-1, 3):
        with pytest.raises(InputError, match=r"would drop all the ground truth.*--benchmark MOT15"):
            tracking.evaluate([[1, 1, *BOX, 1, kind]], [])
    with pytest.warns(HotcocoWarning, match="cars.*would drop all"):
        tracking.evaluate(
            {"cars": [[1, 1, *BOX, 1, 3]], "people": [[1, 1, *BOX]]}, dict.fromkeys(["cars", "people"], ROW)
        )


@pytest.mark.parametrize(
    ("gt", "tracker", "options", "message"),
    [
        (GT, TRACKER, {"benchmark": "KITTI"}, "one of MOT15"),
        (GT, TRACKER, {"sequences": ["lobby"]}, "lobby.gt.gt.txt is missing"),
        (GT, TRACKER, {"sequences": []}, "sequences is empty"),
        (TRACKER, GT, {}, "holds no sequences"),
        (GT, TRACKER / "doorway.txt", {}, "both be one sequence"),
        ({"a": []}, {}, {}, "'a' has no tracker output"),
        ([[1, 1, 0, 0]], [], {}, r"gt must be rows.*\(1, 4\)"),
        ([], [[1, 1, *BOX], [1]], {}, "tracker must be rows"),
        ([[1, 1, *BOX, 1, 1], [1, 2, *BOX, 1, 14]], [], {}, r"gt, row 1: column 8 holds 14"),
        ([[1, 1, *BOX, 0.6]], ROW, {}, "column 7 holds 0.6, and any mark below 1"),
        ([[1, 1, *BOX, 0]], ROW, {}, "each row is marked 0"),
        ([[1, 1, *BOX, 1, 1]], ROW, {"by_class": True}, "tracker has no classes"),
        ([[1, 1, *BOX, 1, 1]], [[1, 1, *BOX, 1, -1]], {"by_class": True}, r"tracker, row 0: column 8 holds -1"),
        (ROW, ROW, {"classes": ["car"]}, "classes must list"),
        ([[1, 1, *BOX, 1], [2, 1, *BOX, np.nan]], [], {}, "'column 7' is 'nan'"),
    ],
)
def test_bad_arguments(gt, tracker, options, message):
    with pytest.raises(InputError, match=message):
        tracking.evaluate(gt, tracker, **options)


@pytest.mark.parametrize("metric", [tracking.hota, tracking.clear, tracking.identity])
@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (([[1]], [[1], [1]], [[[1]]]), "have 1, 2 and 1"),
        (([[1, 1]], [[]], [[]]), r"gt_ids\[0\] holds the id 1 twice"),
        (([1], [1], [1]), "one frame's ids"),
        (([[1]], [[np.nan]], [[[1]]]), "NaN"),
        (([[1, 2]], [[1]], [[[1, 1]]]), r"shape \(2, 1\)"),
        (([[1]], [[1]], [[[np.nan]]]), "between 0 and 1"),
        (([[1]], [[1]], [[[3.5]]]), "between 0 and 1"),
    ],
)
def test_bad_frames(metric, frames, message):
    with pytest.raises(InputError, match=message):
        metric(*frames)


def test_bad_thresholds_and_mixed_scores():
    with pytest.raises(InputError, match="threshold"):
        tracking.clear([], [], [], threshold=0)
    for scores in ([], [{}], [tracking.clear([], [], []), tracking.hota([], [], [])]):
        with pytest.raises(InputError, match="same metrics"):
            tracking.combine(scores)


def test_kernels_heed_the_stop_flag():
    starts, boxes = np.array([0, 1]), np.ones((1, 4))
    with pytest.raises(InterruptedError):
        Overlaps.of_boxes(starts, starts, boxes, boxes, bytearray([1]))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_follows_the_overlaps():
    # A table of 20,000 by 100,000 ids would take 16 GB.
    script = """
import numpy as np
from hotcoco import tracking
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
row = np.arange(100_000)
frame, place = divmod(row, 10)
tracker = np.column_stack([frame + 1, row, 30 * place, 0 * row, 0 * row + 20, 0 * row + 40])
gt = tracker.copy()
gt[:, 1] = frame // 5 * 10 + place
before = peak()
stats = tracking.evaluate(gt, tracker).stats
print(stats["IDTP"], stats["IDSW"], (peak() - before) // 1024)
"""
    # AddressSanitizer holds on to 256 MB of freed memory, unless it is told otherwise.
    variables = os.environ | {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=16"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=variables)
    matched, switches, megabytes = map(int, printed.split())
    assert (matched, switches) == (20_000, 80_000)
    assert megabytes < 200


def test_the_command(capsys):
    assert main(["track", str(GT), str(TRACKER)]) == 0
    assert capsys.readouterr().out == f"{tracking.evaluate(GT, TRACKER)}\n"
    options = ["--benchmark", "mot15", "--seqmap", str(EXAMPLE / "seqmap.txt"), "--json"]
    assert main(["track", str(GT), str(TRACKER), *options]) == 0
    expected = tracking.evaluate(GT, TRACKER, benchmark="MOT15", sequences=["crossing"])
    assert json.loads(capsys.readouterr().out) == expected.to_dict()
    assert main(["track", *(str(EXAMPLE / "classes" / name) for name in ("gt.txt", "tracks.txt")), "--by-class"]) == 0
    assert capsys.readouterr().out in (ROOT / "docs/tracking.md").read_text()
    assert main(["track", str(GT), "nowhere"]) == 2
    assert "nowhere" in capsys.readouterr().err
