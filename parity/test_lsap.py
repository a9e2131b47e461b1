"""`lsap` beside SciPy: the same pairs, ties included, and the same refusals."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from hotcoco.primitives import lsap

COSTS = {
    "two values": lambda rng, shape: rng.integers(0, 2, shape),
    "few values": lambda rng, shape: rng.integers(-3, 4, shape),
    "tenths, whose sums round": lambda rng, shape: rng.integers(0, 10, shape) / 10,
    "mostly zeros": lambda rng, shape: rng.integers(1, 4, shape) / 3 * (rng.random(shape) < 0.1),
    "signed zeros": lambda rng, shape: rng.choice([0.0, -0.0, 1.0, -1.0], shape),
    "products": lambda rng, shape: np.outer(rng.integers(0, 9, shape[0]), rng.random(shape[1])),
    "no ties": lambda rng, shape: rng.normal(size=shape),
    "forbidden pairs": lambda rng, shape: np.where(rng.random(shape) < rng.random(), np.inf, rng.integers(0, 3, shape)),
    "overflowing sums": lambda rng, shape: rng.choice([1.7e308, -1.7e308, 1e308, -1e308, 0, 1], shape),
}


def outcome(solve, cost, maximize):
    try:
        return [(indices.dtype, indices.tolist()) for indices in solve(cost, maximize)]
    except ValueError as error:
        return "infeasible" if "infeasible" in str(error) else "invalid"


def assert_same(cost):
    for signed, maximize in [(cost, False), (cost, True), (-cost, True)]:
        assert outcome(lsap, signed, maximize) == outcome(linear_sum_assignment, signed, maximize), signed


def compare_seeded(kind):
    rng = np.random.default_rng(0)
    for largest, count in [(8, 300), (40, 200), (150, 5)]:
        for _ in range(count):
            rows, columns = rng.integers(0, largest, 2)
            assert_same(COSTS[kind](rng, (rows, rows if rng.random() < 0.3 else columns)))


@pytest.mark.parametrize("kind", COSTS)
def test_seeded_matrices(kind):
    compare_seeded(kind)


def test_seeded_matrices_without_avx2():
    script = "from parity.test_lsap import *\nfor kind in COSTS: compare_seeded(kind)"
    environment = os.environ | {"HOTCOCO_DISABLE_AVX2": "1"}
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=Path(__file__).parents[1], check=True)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.int64, np.uint64, np.float16, np.float32, ">f8"])
def test_dtypes_and_strides(dtype):
    cost = np.random.default_rng(1).integers(0, 4, (23, 31)).astype(dtype)
    for view in [cost, cost.T, cost[::-2, ::3], np.broadcast_to(cost[0], (5, 31)), cost.tolist()]:
        for maximize in (False, True):
            assert outcome(lsap, view, maximize) == outcome(linear_sum_assignment, view, maximize)
