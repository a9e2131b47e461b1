"""The table reader gives the same columns however a table was saved, and the writer keeps text as text."""

import gzip

import numpy as np
import pytest

from hotcoco import InputError
from hotcoco._utils.table_files import write_table
from hotcoco.io._sources.tables.headings import box_columns
from hotcoco.io._sources.tables.opening import read_sheet

CLEAN = "image,label,score\na.jpg,hen,0.5\nb.jpg,duck,12.125\n"
SAVED = {
    "semicolons and decimal commas": b"image;label;score\na.jpg;hen;0,5\nb.jpg;duck;12,125\n",
    "quoted decimal commas": b'image,label,score\na.jpg,hen,"0,5"\nb.jpg,duck,"12,125"\n',
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "a title": f"sep=,\nImage, class and score of each bird\n\n{CLEAN}".encode(),
    "old line ends": CLEAN.replace("\n", "\r").encode(),
    "spaces and empty cells": b"Image , Label, Score (%),\n a.jpg, hen , 0.5,\n,,,\nb.jpg,duck,12.125,\n\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": b'{"image": "a.jpg", "label": "hen", "score": 0.5}\n\n{"score": 12.125, "label": "duck"}',
}


def sheet_of(contents, tmp_path):
    (tmp_path / "table").write_bytes(contents)
    return read_sheet(tmp_path / "table")


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(form, tmp_path):
    sheet = sheet_of(SAVED[form], tmp_path)
    assert sheet.labels("label").as_python() == ["hen", "duck"]
    assert sheet.numbers(sheet.find("score")).tolist() == [0.5, 12.125]


@pytest.mark.parametrize("row", ['0.5,"1,234"', "0,5;1.234", "7;1.234", "7;1,234"])
def test_a_mark_that_may_group_thousands(row, tmp_path):
    header = "score;x" if ";" in row else "score,x"
    with pytest.raises(InputError, match=r"line 2: 'x' is '1.234', whose mark .* thousands"):
        sheet_of(f"{header}\n{row}\n".encode(), tmp_path).numbers("x")


def test_a_row_names_its_line(tmp_path):
    sheet = sheet_of(b"Birds\nimage,score\n\na,1\nb,high\n", tmp_path)
    with pytest.raises(InputError, match="line 5: 'score' is 'high', not a finite number"):
        sheet.take(np.array([1])).numbers("score")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_what_is_written_is_read(suffix, tmp_path):
    names = ["=1+1", "'=1+1", "-2", "@home", "it's", 'a,"b"\nc']
    columns = {"name": names, "score": np.array([-0.1, np.nan, 1e-20, 2, 3, 1 / 3]), "bbox": [[1, 2.5]] * 6}
    write_table(tmp_path / f"table{suffix}", columns)
    sheet = read_sheet(tmp_path / f"table{suffix}")
    assert sheet.words("name") == names
    assert sheet.numbers("score", empty=9).tolist() == [-0.1, 9, 1e-20, 2, 3, 1 / 3]
    assert sheet.vectors("bbox").tolist() == columns["bbox"]


def test_a_spreadsheet_runs_no_name(tmp_path):
    write_table(tmp_path / "table.csv", {"=name": ["=1+1", " +A1", "-2", -2]})
    assert (tmp_path / "table.csv").read_text().splitlines() == ["'=name", "'=1+1", "' +A1", "-2", "-2"]


@pytest.mark.parametrize(
    ("keys", "box", "box_format"),
    [
        ("width height xmin ymin xmax ymax", "xmin ymin xmax ymax", "xyxy"),
        ("bbleft bbtop bbwidth bbheight x y z", "bbleft bbtop bbwidth bbheight", "xywh"),
        ("width height xcenter ycenter w h", "xcenter ycenter w h", "cxcywh"),
        ("x0 y0 x1 y1", "x0 y0 x1 y1", "xyxy"),
    ],
)
def test_the_columns_of_a_box(keys, box, box_format):
    assert box_columns(keys.split()) == (tuple(box.split()), box_format)
