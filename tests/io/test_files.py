"""Compressed files, and files that are not JSON at all."""

import gzip
import io
import json
import os
import pickle
import random
import sys

import pytest

import hotcoco
from hotcoco.io._sources import files
from hotcoco.io._sources.scan import scan_file
from tests.support.ways_in import Sample


def test_gzip_on_standard_input_and_under_any_name(tmp_path, monkeypatch):
    gt, dt = Sample.make().save(tmp_path)
    expected = hotcoco.evaluate(gt, dt).stats
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(dt.read_bytes()))))
    monkeypatch.setattr(files, "_PIECE", 64)
    gt.write_bytes(gzip.compress(gt.read_bytes()))
    assert hotcoco.evaluate(gt, "-").stats == expected


def test_gzip_that_expands_past_the_limit_is_refused_before_its_end(tmp_path):
    path = tmp_path / "huge.json.gz"
    path.write_bytes(gzip.compress(b" " * (8 << 20)) * 1000 + b"never reached")
    with pytest.raises(hotcoco.InputError, match=r"huge\.json\.gz.*more than 200 times"):
        hotcoco.COCO(path)


def test_large_gzip_within_the_limit_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "GZIP_ALWAYS_ALLOWED", 1000)
    path, contents = tmp_path / "large.gz", random.Random(0).randbytes(1000) * 50
    path.write_bytes(gzip.compress(contents))
    assert files.read_bytes(path) == contents


@pytest.mark.parametrize(
    "contents", [b"[]", gzip.compress(b"[]", mtime=0)[:-5], gzip.compress(b"[]", mtime=0)[:10] + b"\xff" * 20]
)
def test_broken_gzip(tmp_path, contents):
    (tmp_path / "cut.gz").write_bytes(contents)
    with pytest.raises(hotcoco.InputError, match=r"cut\.gz: not a whole gzip file"):
        hotcoco.COCO(tmp_path / "cut.gz")


@pytest.mark.parametrize(
    ("begins", "contents"),
    [
        ("PK", b"PK\x03\x04\x14\x00\xff"),
        ("x93NUMPY", b"\x93NUMPY\x01\x00"),
        ("<.xml", b'\n<?xml version="1.0"?><a/>'),
        ("version https://git-", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"),
    ],
)
def test_another_kind_of_file_is_shown(tmp_path, begins, contents):
    gt, dt = Sample.make().save(tmp_path)
    dt.write_bytes(contents)
    with pytest.raises(json.JSONDecodeError, match=f"guesses.json: not .*JSON: .*{begins}") as caught:
        hotcoco.COCO(gt).loadRes(dt)
    assert isinstance(caught.value, hotcoco.InputError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_file_that_is_replaced_between_its_two_scans(tmp_path):
    path, other = tmp_path / "results.json", tmp_path / "other.json"
    for each, note in ((path, "old"), (other, "new")):
        each.write_text(json.dumps([{"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1], "note": note}] * 3))
        os.utime(each, (0, 0))
    _, scanned = scan_file(path, ["bbox"])
    other.replace(path)
    with pytest.raises(hotcoco.InputError, match="changed while it was being scored"):
        scanned.records()
