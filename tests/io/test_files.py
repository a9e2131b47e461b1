"""Compressed files, and files that are not JSON at all."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import hotcoco
from hotcoco.io._sources import files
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


def archive(kind):
    return lambda path: Path(shutil.make_archive(path.parent / "packed", kind, path.parent, path.name)).read_bytes()


def array(_):
    np.save(file := io.BytesIO(), np.zeros((2, 7)))
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("a zip archive", archive("zip")),
        ("a tar archive", archive("gztar")),
        ("compressed, but not by gzip", lambda path: bz2.compress(path.read_bytes())),
        ("compressed, but not by gzip", lambda path: lzma.compress(path.read_bytes())),
        ("compressed twice", lambda path: gzip.compress(gzip.compress(path.read_bytes()))),
        ("a pickle", lambda _: pickle.dumps([{}])),
        ("a NumPy array", array),
        ("an image", lambda _: (Path(__file__).parents[2] / "examples/panoptic/gt/1.png").read_bytes()),
        ("XML or a web page", lambda _: b'\n<?xml version="1.0"?><a/>'),
        ("a Git LFS pointer", lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, kind, make):
    gt, dt = Sample.make().save(tmp_path)
    dt.write_bytes(make(dt))
    with pytest.raises(json.JSONDecodeError, match=f"guesses.json: not JSON: the file is {kind}") as caught:
        hotcoco.COCO(gt).loadRes(dt)
    assert isinstance(caught.value, hotcoco.InputError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
