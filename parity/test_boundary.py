"""Boundary AP beside faster-coco-eval, whose precisions are off in the last place, and beside plain pixels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotcoco import evaluate, mask
from hotcoco._kernels.masks.boundary import boundaries
from hotcoco._kernels.masks.masks import Masks
from parity.cases import cases
from parity.sides import observe
from parity.steps import read
from parity.test_faster_coco_eval import MASKS, assert_same, everything, load, real

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def boundary_of(pixels, ratio):
    depth = max(1, round(ratio * np.sqrt(pixels.shape[0] ** 2 + pixels.shape[1] ** 2)))
    squares = np.lib.stride_tricks.sliding_window_view(np.pad(pixels, depth), (2 * depth + 1,) * 2)
    return pixels & ~squares.all(axis=(2, 3))


@pytest.mark.parametrize("ratio", [0, 0.02, 0.05, 0.09, 0.2, 1])
def test_a_boundary_is_what_erosion_takes_away(ratio):
    random = np.random.default_rng(0)
    for size in [(30, 40), (1, 9), (9, 1), (3, 3), *random.integers(2, 60, (60, 2)).tolist()]:
        pixels = np.kron(random.random((6, 6)) < random.choice([0.5, 0.9, 1]), np.ones((10, 10), bool))
        pixels = pixels[: size[0], : size[1]] & (random.random(size) > random.choice([0, 0.003]))
        one_run_for_each_pixel = [count for pixel in pixels.T.flat for count in (int(not pixel), int(pixel))]
        rles = [mask.encode(np.asfortranarray(pixels, np.uint8)), {"size": size, "counts": one_run_for_each_pixel}]
        expected = mask.encode(np.asfortranarray(boundary_of(pixels, ratio), np.uint8))
        assert boundaries(Masks.of_rles(rles), ratio) == [expected, expected]


def assert_same_scores(dataset, results, ratio):
    def scenario(lib):
        return everything(lib.COCOeval_faster(*load(lib, dataset, results), "boundary", boundary_dilation_ratio=ratio))

    assert_same(scenario)
    expected = observe(lambda: scenario(real))[0]["stats"]
    found = evaluate(dataset, results, "boundary", dilation_ratio=ratio).stats
    np.testing.assert_allclose(list(found.values()), expected[:12], rtol=0, atol=1e-12)
    return found


@settings(max_examples=25)
@given(cases(["segm"]), st.sampled_from([0.02, 0.005, 0.1]))
def test_generated_cases(case, ratio):
    assert_same_scores(case.dataset, case.results, ratio)


def test_real_files(real_data):
    dataset, results = read(real_data / "coco/instances_val2014_100.json"), read(real_data / MASKS)
    found = assert_same_scores(dataset, results, 0.02)
    assert 0 < found["AP"] < evaluate(dataset, results, "segm").stats["AP"]
