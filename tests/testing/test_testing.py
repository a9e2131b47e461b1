"""The comparison behind `assert_parity`, and its refusal to run without a reference."""

from collections import defaultdict

import numpy as np
import pytest

from hotcoco.testing._difference import first_difference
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
