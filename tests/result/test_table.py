"""The table of all matches. parity/test_matches.py holds it against pycocotools."""

import csv
import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hotcoco import InputError, evaluate
from hotcoco.cli import main
from tests.support.detections import TASKS, THERE, dataset, detection, truth

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def scene(names=("cat", "dog")):
    gt = dataset([truth(1), truth(1, THERE), truth(2, image=2, iscrowd=1)], names)
    gt["images"][0]["file_name"] = "1.jpg"
    found = [detection(1, [35, 30, 10, 10], 0.4), detection(1, [0, 0, 10, 8]), detection(2, image=2), detection(2)]
    return gt, found


def rows_of(table, *keys):
    columns = ([None if each != each else each for each in table[key].tolist()] for key in keys)
    return list(zip(*columns, strict=True))


def test_a_row_for_each_detection_and_each_miss():
    table = evaluate(*scene()).to_table()
    assert rows_of(
        table, "outcome", "file_name", "name", "dt_row", "score", "gt_id", "similarity", "dt_y2", "gt_x2"
    ) == [
        ("tp", "1.jpg", "cat", 1, 0.9, 1, 0.8, 8, 10),
        ("fp", "1.jpg", "cat", 0, 0.4, -1, 1 / 3, 40, None),
        ("fp", "1.jpg", "dog", 3, 0.9, -1, 0, 10, None),
        ("ignored", "", "dog", 2, 0.9, 3, 1, 10, 10),
        ("fn", "1.jpg", "cat", -1, None, 2, 1 / 3, None, 40),
    ]


def test_thresholds_scores_and_areas():
    result = evaluate(*scene())
    cats = [
        row[:3]
        for row in rows_of(result.to_table([0.5, 0.85], score=0.5), "iou_threshold", "outcome", "similarity", "name")
        if row[3] == "cat"
    ]
    assert cats == [(0.5, "tp", 0.8), (0.5, "fn", 0), (0.85, "fp", 0.8), (0.85, "fn", 0.8), (0.85, "fn", 0)]
    assert rows_of(result.to_table(score=1), "outcome", "gt_id") == [("fn", 1), ("fn", 2)]
    assert set(result.to_table(np.array(0.75))["iou_threshold"]) == {0.75}
    assert set(result.to_table(area="large")["outcome"]) == {"ignored"}
    for wrong, message in ({"iou": 0.33}, "not among"), ({"iou": []}, "at least one"), ({"score": math.nan}, "NaN"):
        with pytest.raises(InputError, match=message):
            result.to_table(**wrong)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([70, 50, 60, 80], [50, 70, 80, 60, -1]),
        ("abcd", [*"badc", None]),
        (None, [-1] * 5),
        ([70, None, 60, 80], [-1, 70, 80, 60, -1]),
        ([7, "b", 6, 8], [*"b786", None]),
        ([2**64, 5, 6, 8], ["5", str(2**64), "8", "6", None]),
    ],
)
def test_a_detection_keeps_its_own_id(ids, expected, tmp_path):
    gt, dt = scene()
    dt = dt if ids is None else [each | {"id": key} for each, key in zip(dt, ids, strict=True)]
    (tmp_path / "dt.json").write_text(json.dumps(dt))
    for result in evaluate(gt, dt), pickle.loads(pickle.dumps(evaluate(gt, tmp_path / "dt.json", keep_shapes=False))):
        assert result.to_table()["dt_id"].tolist() == expected


@pytest.mark.parametrize("renamed", [{}, {1: "a", 2: "b", 3: "c"}, {2: "b"}, {2: 2**64}])
def test_data_frames_take_it_as_it_is(renamed):
    gt, dt = scene()
    for each in [*gt["images"], *gt["annotations"], *dt]:
        each |= {key: renamed.get(each[key], each[key]) for key in ("id", "image_id") if key in each}
    table = evaluate(gt, dt[::-1]).to_table()
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape == pa.table(table).shape == (5, 19)
    assert pl.Object not in pl.DataFrame(table).dtypes


def test_without_shapes_only_matches_have_a_similarity():
    table = evaluate(*scene(), keep_shapes=False).to_table()
    assert rows_of(table, "outcome", "similarity")[:2] == [("tp", 0.8), ("fp", None)] and np.isnan(table["dt_x1"]).all()


def test_an_empty_evaluation_has_the_same_columns():
    table = evaluate(dataset([], names=()), []).to_table()
    assert list(table) == list(evaluate(*scene()).to_table()) and set(map(len, table.values())) == {0}
    assert pl.DataFrame(table).schema == pl.DataFrame(evaluate(*scene()).to_table()).schema


def test_the_command_writes_it_and_names_stay_text(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, contents in zip(("gt.json", "dt.json"), scene(["=1+1", 'a,"b"\né']), strict=True):
        (tmp_path / name).write_text(json.dumps(contents))
    command = ["eval", "gt.json", "dt.json", "--matches"]
    assert [main([*command, name]) for name in ("m.csv", "m.parquet", "m.jsonl")] == [0, 0, 0]
    with open("m.csv", encoding="utf-8", newline="") as file:
        assert {row["name"] for row in csv.DictReader(file)} == {"'=1+1", 'a,"b"\né'}
    assert pl.read_parquet("m.parquet")["name"].to_list() == pl.read_ndjson("m.jsonl")["name"].to_list()
    assert main([*command, "m.jsonl", "--score", "0.5"]) == 0
    assert pl.read_ndjson("m.jsonl")["outcome"].to_list() == ["tp", "fp", "ignored", "fn"]
    assert main(["eval", *map(str, TASKS["bbox"]), "--matches", "m.txt"]) == 2
    assert "must end in one of" in capsys.readouterr().err
