"""The options of reading, folders of COCO files, and pipes."""

import json
import os
import threading
from pathlib import Path

import pytest

from hotcoco import InputError, StreamingEval, evaluate, io
from hotcoco.cli import main
from tests.support.yolo import LEFT, dataset, put

EXAMPLES = Path(__file__).parents[2] / "examples"
GT, DT = EXAMPLES / "instances.json", EXAMPLES / "boxes.json"
UNREAD = [{"split": "val"}, {"image_labels": "a.csv"}, {"score_second": True}, {"target_box_format": "xywh"}]


@pytest.mark.parametrize("option", [*UNREAD, {"box_format": "xywh"}, {"mask_threshold": 0.5}])
def test_an_option_that_nothing_reads(option):
    message = f"{next(iter(option))}=.* has no effect on"
    with pytest.raises(InputError, match=message):
        evaluate(GT, DT, **option)
    with pytest.raises(InputError, match=message):
        io.read(GT, **option)


@pytest.mark.parametrize("option", UNREAD[:3])
@pytest.mark.parametrize("gt", [None, GT])
def test_an_option_that_no_stream_reads(gt, option):
    with pytest.raises(InputError, match="has no effect on"):
        StreamingEval(gt=gt, **option)


def test_a_dataset_keeps_the_split_that_it_was_read_with(tmp_path):
    truth = io.read(put(tmp_path, dataset({"a.jpg": LEFT}, {"a": f"{LEFT} .9"})))
    assert evaluate(truth, tmp_path / "found", split="val").stats["AP"] == pytest.approx(1)
    with pytest.raises(InputError, match="as it was read, has no split 'train'"):
        evaluate(truth, tmp_path / "found", split="train")


def test_the_command_line_names_flags(tmp_path, capsys):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox>"
    put(tmp_path, {"a.xml": f"<annotation><object><name>hen</name>{box}</object></annotation>", "a.txt": LEFT})
    assert main(["check", str(tmp_path)]) == 2
    assert capsys.readouterr().err.endswith("choose one with --gt-format\n")
    assert main(["eval", str(GT), str(DT), "--split", "val"]) == 2
    assert capsys.readouterr().err.startswith("hotcoco: --split has no effect")


@pytest.mark.parametrize("flag", ["--max-dets 1 100", "--category-ids hen duck", "--area-ranges a=0:9 b=9:99"])
def test_folders_may_follow_a_flag_of_several_values(tmp_path, monkeypatch, capsys, flag):
    monkeypatch.chdir(put(tmp_path, dataset({"a.jpg": LEFT}, {"a": f"{LEFT} .9"}) | {"duck/a.txt": ""}))
    printed = []
    for words in (f"labels found {flag}", f"{flag} labels found", f"{flag} data.yaml found"):
        assert main(["eval", *words.split(), "--json"]) == 0
        printed.append(json.loads(capsys.readouterr().out)["stats"])
    assert printed[0] == printed[1] == printed[2]


@pytest.mark.parametrize("names", [["_annotations.coco.json"], ["annotations/instances_default.json"]])
def test_a_folder_with_one_json_file(tmp_path, names):
    put(tmp_path, dict.fromkeys(names, GT.read_text()))
    assert evaluate(tmp_path, DT).stats == evaluate(GT, DT).stats


@pytest.mark.parametrize("pattern", ["{}/_annotations.coco.json", "annotations/instances_{}2017.json"])
def test_a_folder_with_a_json_file_for_each_split(tmp_path, pattern):
    whole = json.loads(GT.read_text())
    put(tmp_path, {pattern.format("train"): whole | {"annotations": []}, pattern.format("val"): whole})
    assert [len(io.read(tmp_path, split=split)) for split in (None, "train")] == [32, 0]


def test_a_folder_with_other_json_files(tmp_path):
    with pytest.raises(InputError, match=r"a\.json, b\.json. Name the one"):
        io.read(put(tmp_path, {"a.json": {}, "b.json": {}}))


def test_check_names_another_tool_s_json(tmp_path, capsys):
    put(tmp_path, {"export.json": [{"id": 1, "data": {"image": "a.jpg"}, "annotations": []}]})
    assert main(["check", str(tmp_path / "export.json")]) == 2
    assert "Label Studio" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="needs named pipes")
@pytest.mark.parametrize(
    "command", ["check GT DT", "compare GT DT DT", "report GT DT --resamples 10", "convert DT out.json --gt GT"]
)
def test_every_command_reads_pipes(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    for name, file in {"GT": GT, "DT": DT}.items():
        os.mkfifo(name)
        threading.Thread(target=(tmp_path / name).write_bytes, args=[file.read_bytes()], daemon=True).start()
    assert main(command.split()) == 0


def test_a_box_format_that_no_table_is_read_in(tmp_path):
    corners = "image,class,xmin,ymin,xmax,ymax,score\na,hen,10,10,50,50,.9"
    put(tmp_path, {"a.csv": corners, "b.jsonl": {"image": "a", "class": "hen", "bbox": [30, 30, 40, 40], "score": 1}})
    named, listed = tmp_path / "a.csv", tmp_path / "b.jsonl"
    assert evaluate(named, listed, box_format="cxcywh").stats["AP"] == pytest.approx(1)
    for found in (named, io.read(listed)):
        with pytest.raises(InputError, match=r"box_format=.* has no effect on .*a\.csv, whose boxes are read as xyxy"):
            evaluate(named, found, box_format="cxcywh")


def test_names_that_neither_side_takes(tmp_path):
    put(tmp_path, dataset({"a.jpg": LEFT}, {"a": f"{LEFT} .9", "classes": "hen\nduck"}))
    assert evaluate(tmp_path / "data.yaml", tmp_path / "found", names=["hen", "duck"]).stats["AP"] == pytest.approx(1)
    with pytest.raises(InputError, match=r"names=.* has no effect"):
        evaluate(tmp_path / "data.yaml", tmp_path / "found", names=["duck", "hen"])


def test_files_without_ids_are_not_joined_by_id(tmp_path):
    put(tmp_path, dataset({"a.jpg": LEFT}, {"a": f"{LEFT} .9"}))
    with pytest.raises(InputError, match="found has no ids"):
        evaluate(tmp_path / "data.yaml", tmp_path / "found", match_by="id")


@pytest.mark.parametrize(("format", "message"), [("coco", "no effect"), ("table", "no effect"), ("dota", "hold masks")])
def test_a_kind_of_shape_that_no_writer_chooses(tmp_path, format, message):
    with pytest.raises(InputError, match=message):
        io.write(GT, tmp_path / "out.jsonl", format, iou_type="segm")
