"""An extension compiled against `hotcoco.capi` gets what the Python functions give."""

import importlib.util
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from hotcoco import capi, mask, primitives
from tests.support.programs import python
from tests.support.snippets import ROOT, blocks_of

# Plain C with no optimisation and no NumPy headers, unlike hotcoco's own build.
SETUP = """
from Cython.Build import cythonize
from setuptools import Extension, setup

import hotcoco.capi

client = Extension("client", ["client.pyx"], extra_compile_args=["-O0", "-g0"])
setup(ext_modules=cythonize([client], include_path=[hotcoco.capi.get_include()]), script_args=["build_ext", "-i"])
"""
SHAPES = [(0, 3), (3, 0), (1, 1), (5, 3), (4, 9), (70, 66)]
each_shape = pytest.mark.parametrize("shape", SHAPES)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """The manual's example is compiled with it."""
    pytest.importorskip("Cython")
    folder = tmp_path_factory.mktemp("capi")
    source = Path(shutil.copy(Path(__file__).with_name("capi_client.pyx"), folder / "client.pyx"))
    (example,) = (block.code for block in blocks_of(ROOT / "docs/build-your-own-metric.md") if block.label == "cython")
    source.write_text(source.read_text() + example)
    build = python("-c", SETUP, cwd=folder)
    if re.search(r"Microsoft Visual C\+\+ .* is required", build.stderr):
        pytest.skip("needs MSVC, to compile a client")
    assert build.returncode == 0, build.stderr
    (library,) = (path for path in folder.glob("client.*") if path.suffix in (".so", ".pyd"))
    spec = importlib.util.spec_from_file_location("client", library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def test_the_declarations_stand_alone_and_hold_no_code():
    text = re.sub("#.*", "", Path(capi.get_include(), "hotcoco", "capi.pxd").read_text())
    assert re.findall(r"(\S+) cimport", text) == ["libc.stdint"]
    assert re.findall(r".*:$", text, re.MULTILINE) == ["cdef struct Rle:", "cdef struct Overlap:"]


def test_the_manuals_example(client):
    assert client.first_iou(np.array([[0.0, 0, 2, 2]]), np.array([[0.0, 0, 2, 1]])) == 0.5


@each_shape
def test_bbox_iou(client, rng, shape):
    dt, gt = (rng.uniform(0, 30, (count, 4)) for count in shape)
    for crowd in (None, rng.random(shape[1]) < 0.4):
        assert client.bbox_iou(dt, gt, crowd).tobytes() == primitives.bbox_iou(dt, gt, crowd).tobytes()


@each_shape
def test_mask_iou(client, rng, shape):
    dt, gt = ([mask.encode(rng.random((9, 14)) < rng.choice([0, 0.05, 0.6])) for _ in range(n)] for n in shape)
    for crowd in (None, rng.random(shape[1]) < 0.4):
        assert client.mask_iou(dt, gt, crowd).tobytes() == primitives.mask_iou(dt, gt, crowd).tobytes()


@each_shape
@pytest.mark.parametrize("flags", [[], ["gt_ignore"], ["gt_ignore", "iscrowd", "dt_ignore"]])
def test_the_matchers(client, rng, shape, flags):
    inputs = rng.integers(0, 5, shape) / 4, rng.integers(0, 3, shape[0]) / 2, np.array([0.25, 0.5, 1.0])
    options = {name: rng.random(shape[name != "dt_ignore"]) < 0.3 for name in flags}
    np.testing.assert_equal(client.match(False, *inputs, **options), primitives.greedy_match(*inputs, **options))
    if len(flags) < 2:
        np.testing.assert_equal(client.match(True, *inputs, **options), primitives.voc_match(*inputs, **options))


@each_shape
@pytest.mark.parametrize("maximize", [False, True])
def test_lsap(client, rng, shape, maximize):
    cost = rng.integers(0, 4, shape).astype(float)
    np.testing.assert_equal(tuple(client.lsap(cost, maximize)), primitives.lsap(cost, maximize))


@pytest.mark.parametrize("capacity", [0, 5, 64])
def test_segment_overlaps(client, rng, capacity):
    gt, pred = rng.choice(np.array([0, 3, 70_000, 2**32 - 1], np.uint32), (2, 500))
    expected = list(primitives.segment_overlaps(gt, pred).items())
    assert client.segment_overlaps(gt, pred, capacity) == (16, expected[:capacity])


def test_errors_cross_the_boundary(client):
    nan, one, ids = np.array([[np.nan]]), np.ones(1), np.zeros(1, np.uint32)
    calls = {
        "NaN": lambda: client.match(False, nan, one, one),
        "NaN|invalid": lambda: client.lsap(nan),
        "overrun": lambda: client.mask_iou([{"size": [1, 2], "counts": b"9"}], []),
        r"2\^32": lambda: client.mask_iou([], [{"size": [2**16, 2**16], "counts": b"0"}]),
        "negative": lambda: client.segment_overlaps(ids, ids, -1),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
