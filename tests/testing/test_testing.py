"""The comparison behind the parity checks, recorded answers, and the refusal to run without a reference."""

import dataclasses
import re
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from hotcoco import InputError
from hotcoco.testing import assert_identical
from hotcoco.testing._difference import first_difference
from hotcoco.testing._plain import plain
from hotcoco.testing._recording import Answer, read_answer, write_answer
from tests.support.programs import python

NAN = float("nan")
GRID = np.arange(6.0).reshape(2, 3)


def nest():
    return {"a": [1, "x", b"y", None, (float("nan"), np.float32(0.1))], (1, 2): GRID.copy(), "o": np.array([{}, None])}


def test_equal_values_have_no_difference():
    assert first_difference(nest(), nest()) is None


@pytest.mark.parametrize(
    ("expected", "found", "text"),
    [
        (0.0, -0.0, "x: pycocotools has 0.0, hotcoco has -0.0"),
        (NAN, -NAN, "bytes"),
        (1, 1.0, "1 (int), hotcoco has 1.0 (float)"),
        (1, True, "(bool)"),
        (0.5, np.float64(0.5), "(float64)"),
        (np.float32(1), np.nextafter(np.float32(1), np.float32(2)), "1.0000001"),
        ("a", b"a", "(bytes)"),
        ("-" * 500 + "a", "-" * 500 + "b", "-b'"),
        ([1], (1,), "(tuple)"),
        ([1], [1, 2], "1 items, hotcoco has 2 items"),
        ({}, defaultdict(list), "(defaultdict)"),
        ({"a": 1}, {}, "x['a']: pycocotools has 1, hotcoco has no such key"),
        ({}, {"a": 1}, "x['a']: pycocotools has no such key"),
        ({"a": 1, "b": 1}, {"b": 1, "a": 1}, "the key 'b' (str) in its place"),
        ({1: 0}, {np.int64(1): 0}, "(int64)"),
        (GRID, GRID.astype("f4"), "float32"),
        (GRID, GRID.reshape(3, 2), "(3, 2)"),
        (GRID, np.asfortranarray(GRID), "Fortran-order"),
        (GRID.T, np.where(GRID == 2, 7, GRID).T, "x[2, 0]: pycocotools has 2.0, hotcoco has 7.0"),
        (np.array([None, [{"a": 1}]], object), np.array([None, [{"a": 2}]], object), "x[1][0]['a']"),
    ],
)
def test_a_difference_is_found_and_named(expected, found, text):
    assert text in first_difference(expected, found).describe("x")


def test_a_value_that_cannot_be_compared_does_not_pass():
    with pytest.raises(TypeError, match="cannot compare"):
        first_difference([object()], [object()])


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("sys.modules['pycocotools'] = None", "pip install pycocotools"),
        ("hotcoco.init_as_pycocotools()", "resolves to hotcoco"),
    ],
)
def test_there_is_no_check_without_a_reference(tmp_path, before, cause):
    start = f"import sys, hotcoco.cli, hotcoco.testing; {before}; "
    command = python("-c", start + "sys.exit(hotcoco.cli.main(['parity', 'gt.json', 'dt.json']))", cwd=tmp_path)
    assert command.returncode == 2
    assert cause in command.stderr
    call = python("-c", start + "hotcoco.testing.assert_parity('gt.json', 'dt.json')", cwd=tmp_path)
    assert call.returncode == 1
    assert cause in call.stderr


@dataclasses.dataclass
class Scores:
    ap: float


class Rows(list):
    pass


def noted(value, note):
    value.note = note
    return value


def records(item):
    return np.array([(1, [item])], [("number", "i4"), ("items", object)])


def others():
    tables = [records(1), records(1)[0], pd.Series([0.5]), pd.DataFrame({"a": ["b"]})]
    containers = [{3, 1}, defaultdict(list, a=[GRID[:, ::2]]), noted(Rows(), 1)]
    return [Scores(0.5), Path("a"), 1j, SimpleNamespace(b=range(2)), *containers, *tables]


def test_assert_identical_takes_other_types_too():
    assert_identical([nest(), others()], [nest(), others()])
    with pytest.raises(TypeError, match="cannot compare a function"):
        assert_identical(nest, others)
    with pytest.raises(TypeError, match="columns share a name"):
        assert_identical(*(pd.DataFrame([[first, 2]], columns=["a", "a"]) for first in (0, 1)))


@pytest.mark.parametrize("dtype", [object, *(["T"] if np.__version__ >= "2" else [])])
def test_long_strings_are_compared_by_their_text(dtype):
    one, other = np.array(["a" * 30], dtype), np.array(["b" * 30], dtype)
    assert_identical(one, one.copy())
    assert first_difference(one, other).path == ((0,),)
    with pytest.raises(AssertionError, match=r"value\[0\]: expected has 'bbb"):
        assert_identical(one, other)


@pytest.mark.parametrize(
    ("actual", "expected", "text"),
    [
        ({"a": [0.0]}, {"a": [-0.0]}, "value['a'][0]: expected has -0.0, actual has 0.0"),
        (Scores(0.5), Scores(0.25), "expected has 0.25, actual has 0.5"),
        (SimpleNamespace(ap=1), SimpleNamespace(ap=2), "value['ap']"),
        ({1}, frozenset({1}), "(frozenset)"),
        ({1}, {1.0}, "(float)"),
        ({}, defaultdict(list), "(defaultdict)"),
        (GRID[:, ::2], GRID[:, ::2].copy(), "(strided array)"),
        (np.ma.array([1], mask=[True]), np.ma.array([1], mask=[False]), "value['mask'][0]"),
        (np.array(1), np.array(2), "value[()]: expected has 2"),
        (np.timedelta64(1, "s"), np.timedelta64(1, "ms"), "(1,'ms')"),
        (records(1), records(2), "value[0][1][0]: expected has 2"),
        (noted(Rows(), 1), noted(Rows(), 2), "value['attributes']['note']"),
        (noted(Scores(0.5), 1), noted(Scores(0.5), 2), "expected has 2, actual has 1"),
        (pd.Series([1.0]), pd.Series([2.0]), "expected has 2.0, actual has 1.0"),
        (pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [1]}, dtype="Int64"), "value['dtypes']['a']"),
    ],
)
def test_assert_identical_names_the_difference(actual, expected, text):
    with pytest.raises(AssertionError, match=re.escape(text)):
        assert_identical(actual, expected)


def stored(value, path):
    write_answer(path, Answer({"pycocotools": "2.0.11"}, plain(value)))
    return read_answer(path).outcome


def test_a_small_answer_is_recorded_whole(tmp_path):
    numbers = [-0.0, -NAN, float("inf"), 10**30, True, np.bool_(True), np.str_("a"), b"\xff", "\ud800", "digest"]
    arrays = [GRID.T, np.zeros((0, 3)), np.array(1), np.zeros(2, [("a", "i2"), ("b", "f4", 2)]), GRID.T.astype(object)]
    value = [nest(), others(), numbers, arrays]
    assert first_difference(plain(value), stored(value, tmp_path / "answer.json")) is None


@pytest.mark.parametrize(
    ("make", "place"),
    [
        (lambda last: {"a": 1, "b": np.append(np.zeros(10**6), last)}, "x['b']"),
        (lambda last: {"a": [*range(10**5), last]}, "x['a']"),
        (lambda last: [np.full(1500, value) for value in (*range(50), last)], "x[50]"),
        (lambda last: {"k" * 10**6: last}, "x:"),
        (lambda last: Scores([[*range(2 * 10**4), last]]), "x[0][1][0]"),
    ],
)
def test_a_large_answer_stays_small_and_still_tells(tmp_path, make, place):
    expected = stored(make(0), tmp_path / "answer.json")
    assert (tmp_path / "answer.json").stat().st_size < 40_000
    assert first_difference(expected, plain(make(0))) is None
    assert first_difference(expected, plain(make(1))).describe("x").startswith(place)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a recorded answer"),
        ('{"format": 1, "reference": {}, "returns": ["array", "|O", [1], "C", "0100000000000000"]}', "not a recorded"),
        ('{"format": 1, "reference": {}, "returns": ["scalar", "|O", "0100000000000000"]}', "not a recorded"),
        ('{"format": 2}', "upgrade hotcoco"),
    ],
)
def test_a_damaged_recording_is_refused(tmp_path, text, message):
    (tmp_path / "answer.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_answer(tmp_path / "answer.json")
