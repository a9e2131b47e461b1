"""Every function of `mask`, and every case of its type dispatch."""

import copy
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import _mask as reference_kernels

from hotcoco import mask
from parity.sides import REFERENCE, assert_identical, assert_same, raised, same_in_both

sizes = st.tuples(*[st.sampled_from([1, 2, 3, 7, 8, 9, 31, 64, 65, 130])] * 2)
seeds = st.integers(0, 2**32 - 1)
coordinates = st.integers(-6, 40) | st.integers(-60, 400).map(lambda n: n / 10) | st.floats(-300, 300)
polygons = st.integers(3, 8).flatmap(lambda points: st.lists(coordinates, min_size=2 * points, max_size=2 * points))
box_values = st.integers(-2, 6) | st.floats(-10, 50) | st.sampled_from([np.nan, np.inf, 1e200, -0.0])
box_lists = st.lists(st.lists(box_values, min_size=4, max_size=4), min_size=1, max_size=9)


def bitmaps(size, count, seed):
    """A Fortran-order stack of empty, full, noisy and rectangular masks."""
    rng, stack = np.random.default_rng(seed), np.zeros((*size, count), np.uint8, order="F")
    for n in range(count):
        rows, columns = (slice(*sorted(rng.integers(0, side + 1, 2))) if rng.random() < 0.6 else ... for side in size)
        window = stack[:, :, n][rows].T[columns]
        window[...] = rng.random(window.shape) < rng.choice([0, 0.02, 0.5, 0.98, 1, 1])
    return stack


def as_text(rles):
    return [rle | {"counts": rle["counts"].decode()} for rle in rles]


@given(size=sizes, count=st.integers(1, 5), seed=seeds)
@same_in_both
def test_the_codec_and_the_measures(lib, size, count, seed):
    m, stack = lib.mask, bitmaps(size, count, seed)
    rles, one = m.encode(stack), m.encode(stack[:, :, 0])
    return rles, one, [f(x) for f in (m.decode, m.area, m.toBbox) for x in (rles, one, as_text(rles), as_text(rles)[0])]


@given(size=sizes, count=st.integers(0, 5), seed=seeds, intersect=st.sampled_from([0, 1, False, True]))
@same_in_both
def test_merge(lib, size, count, seed, intersect):
    rles = REFERENCE.mask.encode(bitmaps(size, count, seed))
    return lib.mask.merge(rles, intersect), lib.mask.merge(as_text(rles), intersect=intersect), lib.mask.merge(rles)


@given(size=sizes, crowd=st.lists(st.integers(0, 1), min_size=1, max_size=5), count=st.integers(1, 6), seed=seeds)
@same_in_both
def test_mask_iou(lib, size, crowd, count, seed):
    rles = REFERENCE.mask.encode(bitmaps(size, count + len(crowd), seed))
    return lib.mask.iou(rles[:count], as_text(rles[count:]), crowd)


@given(dt=box_lists, gt=box_lists, seed=seeds)
@same_in_both
def test_box_iou(lib, dt, gt, seed):
    crowd = np.random.default_rng(seed).integers(0, 2, len(gt))
    return lib.mask.iou(dt, gt, crowd.tolist()), lib.mask.iou(np.array(dt), np.array(gt), crowd)


@pytest.mark.parametrize("crowd", [0, 1])
@same_in_both
def test_which_nan_a_box_iou_keeps(lib, crowd):
    boxes = np.array(list(itertools.product([0, 2, np.inf, -np.inf, np.nan, -np.nan], repeat=4)))
    return lib.mask.iou(boxes, boxes, [crowd] * len(boxes))


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i4", "u1", "?", ">f8", "O"])
@same_in_both
def test_box_iou_of_each_dtype(lib, dtype):
    boxes = np.random.default_rng(0).uniform(0, 60, (300, 4)).astype(dtype)
    return lib.mask.iou(boxes, boxes[:7], np.arange(7) % 2)


@settings(max_examples=200)
@given(parts=st.lists(polygons, min_size=1, max_size=3), size=sizes)
@same_in_both
def test_polygons(lib, parts, size):
    return lib.mask.frPyObjects(parts, *size), lib.mask.frPyObjects([np.array(part) for part in parts], *size)


@pytest.mark.parametrize("decimals", [0, 1, 2, 9])
@same_in_both
def test_thousands_of_polygons(lib, decimals):
    """Rounding differences show in about one polygon of several hundred."""
    return lib.mask.frPyObjects(np.random.default_rng(0).uniform(-20, 120, (2000, 10)).round(decimals).tolist(), 97, 83)


@given(boxes=st.lists(st.lists(coordinates, min_size=4, max_size=4), min_size=1, max_size=4), size=sizes)
@same_in_both
def test_rasterised_boxes(lib, boxes, size):
    return lib.mask.frPyObjects(np.array(boxes, float), *size)


@given(runs=st.lists(st.integers(1, 40) | st.integers(1, 2**26), min_size=1, max_size=12), starts_set=st.booleans())
@same_in_both
def test_uncompressed_counts(lib, runs, starts_set):
    # pycocotools overruns its own buffer if every count takes six characters, so a short one goes first then.
    starts_set = starts_set or min(runs[:3]) >= 2**24
    m, rle = lib.mask, {"size": [sum(runs), 1], "counts": [0] * starts_set + runs}
    one = m.frPyObjects(rle, *rle["size"])
    return one, m.frPyObjects([rle, rle], 5, 5), m.area(one), m.toBbox(one), m.iou([one], [one], [0])


def reference_string(runs):
    return REFERENCE.mask.frPyObjects({"size": [1, 1], "counts": runs}, 1, 1)["counts"]


@pytest.mark.parametrize("longest", [2, 40, 1100, 2**17, 2**26])
@same_in_both
def test_strings_of_any_runs(lib, longest):
    """Differences of either sign and of every length, in every place of the string."""
    rng, measures = np.random.default_rng(longest), []
    for count in range(1, 60):
        runs = np.exp(rng.uniform(0, np.log(longest + 1), count)).astype(int).tolist()
        height = int(rng.integers(1, 300))
        runs[-1] += -sum(runs) % height
        rle = {"size": [height, sum(runs) // height], "counts": reference_string([0] * (count % 2) + runs)}
        other = rle | {"counts": reference_string(runs[::-1])}
        measures += [lib.mask.area(rle), lib.mask.toBbox(rle), lib.mask.iou([rle], [other, other], [0, 1])]
        measures += [lib.mask.merge([rle, other], intersect) for intersect in (0, 1)]
        measures += [lib.mask.decode(rle)] if sum(runs) < 10**5 else []
    return measures


@pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")
def test_damaged_strings_are_refused_or_read_alike():
    """Of pycocotools, only `area` is safe to call on them."""
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(3000):
        counts = bytearray(reference_string(rng.integers(0, 200, rng.integers(1, 20)).tolist()))
        counts[rng.integers(len(counts))] = rng.integers(48, 112)
        rle = {"size": [50, 40], "counts": bytes(counts)}
        area = raised(lambda rle=rle: mask.area(rle))
        outcomes.add(type(area))
        assert area == "ValueError" or area == REFERENCE.mask.area(rle) == mask.decode(rle).sum()
    assert outcomes == {str, np.uint32}


RLE, OTHER = REFERENCE.mask.encode(np.asfortranarray(np.arange(24).reshape(3, 4, 2) % 5 < 3, np.uint8))
RUNS = {"size": [3, 4], "counts": [2, 7, 3]}
BOX, TRIANGLE = [0, 0, 2.5, 2], [0, 0, 4, 0, 0, 3]
BOXES = np.array([BOX, [1, 1, 2, 2]])

ACCEPTED = [
    ("iou", [], [], []),
    ("iou", [], [BOX], [0]),
    ("iou", [BOX], [], []),
    ("iou", [], [RLE], [0]),
    ("iou", [RLE], [], []),
    ("iou", np.zeros((0, 4)), BOXES, [0, 0]),
    ("iou", BOXES, np.zeros((0, 4)), []),
    ("iou", [RLE], np.zeros((0, 4)), []),
    ("iou", np.zeros(0), BOXES, [0, 0]),
    ("iou", BOXES, [BOX], [True]),
    ("iou", list(BOXES), BOXES, (0, 1)),
    ("iou", [BOX, BOXES[1]], BOXES, np.array([0.0, 1.0])),
    ("iou", BOXES[::-1], BOXES[:1], [2]),
    ("iou", [RLE, OTHER], [OTHER, RLE], np.array([True, False])),
    ("frPyObjects", RUNS, 3, 4),
    ("frPyObjects", [RUNS], 3, 4),
    ("frPyObjects", RUNS | {"counts": np.array([2, 7, 3])}, 3, 4),
    ("frPyObjects", RUNS | {"counts": [2.0, 7.0, 3.0]}, 3, 4),
    ("frPyObjects", RUNS | {"counts": [2, 3]}, 3, 4),
    ("frPyObjects", [TRIANGLE], 3, 4),
    ("frPyObjects", [tuple(TRIANGLE)], np.int64(3), np.int32(4)),
    ("frPyObjects", [TRIANGLE], 3.0, 4.0),
    ("frPyObjects", [np.float32(TRIANGLE) / 3], 3, 4),
    ("frPyObjects", [[*TRIANGLE, 9]], 3, 4),
    ("frPyObjects", [[0, 0, 4, 4, 1]], 3, 4),
    ("frPyObjects", [TRIANGLE, BOX], 3, 4),
    ("frPyObjects", [TRIANGLE, [1, 1]], 3, 4),
    ("frPyObjects", [[1, 1] * 3], 3, 4),
    ("frPyObjects", [[-9e4, -9e4, 9e4, 2, 1, 9e4]], 3, 4),
    ("frPyObjects", [TRIANGLE], 0, 0),
    ("frPyObjects", BOXES, 3, 4),
    ("frPyObjects", np.zeros((0, 4)), 3, 4),
    ("encode", np.zeros((3, 4, 0), np.uint8, order="F")),
    ("encode", np.zeros((0, 4), np.uint8, order="F")),
    ("encode", np.full((3, 4), 255, np.uint8, order="F")),
    ("encode", np.ones((1, 4), np.uint8)),
    ("area", []),
    ("toBbox", []),
    ("merge", []),
    ("merge", [RLE]),
    ("merge", (RLE, OTHER)),
    ("area", [RLE, {"size": [1, 1], "counts": b"01"}]),
    ("area", RLE | {"size": (3, 4), "extra": None}),
    ("decode", RLE | {"size": np.array([3, 4])}),
    ("toBbox", {"size": [0, 0], "counts": b""}),
]

REFUSED = [
    ("iou", [RLE], [BOX], [0]),
    ("iou", BOXES, [RLE], [0]),
    ("iou", [RLE, BOX], [RLE], [0]),
    ("iou", RLE, RLE, [0]),
    ("iou", "text", [BOX], [0]),
    ("iou", None, [BOX], [0]),
    ("iou", BOX, [BOX], [0]),
    ("iou", [BOX[:3]], [BOX], [0]),
    ("iou", [BOX, [*BOX, 1]], [BOX], [0]),
    ("iou", np.ones((2, 5)), [BOX], [0]),
    ("iou", np.ones((2, 4, 1)), [BOX], [0]),
    ("iou", [BOX], [BOX], []),
    ("iou", [RLE], [RLE], [0, 0]),
    ("frPyObjects", [], 3, 4),
    ("frPyObjects", [[]], 3, 4),
    ("frPyObjects", [[1, 2]], 3, 4),
    ("frPyObjects", "text", 3, 4),
    ("frPyObjects", None, 3, 4),
    ("frPyObjects", {"counts": [12]}, 3, 4),
    ("frPyObjects", [{"size": [3, 4]}], 3, 4),
    ("frPyObjects", [["a"] * 6], 3, 4),
    ("area", {"size": [3, 4]}),
    ("decode", {"counts": b"0<"}),
    ("toBbox", None),
    ("merge", RLE),
]


def label(call):
    return " ".join(repr(call).split())[:70]


@pytest.mark.parametrize("call", ACCEPTED, ids=label)
def test_dispatch(call):
    def scenario(lib):
        name, *arguments = copy.deepcopy(call)
        return getattr(lib.mask, name)(*arguments), arguments

    assert_same(scenario)


@pytest.mark.parametrize("call", REFUSED, ids=label)
def test_errors_keep_their_types(call):
    name, *arguments = call
    with pytest.raises(Exception) as theirs:
        getattr(REFERENCE.mask, name)(*arguments)
    with pytest.raises((ValueError, TypeError) if theirs.type is Exception else theirs.type):
        getattr(mask, name)(*arguments)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [("frPoly", [TRIANGLE, BOX]), ("frPoly", [BOX]), ("frPoly", []), ("frBbox", BOXES), ("frUncompressedRLE", [RUNS])],
)
def test_the_converters_under_fr_py_objects(name, shapes):
    assert_identical(getattr(reference_kernels, name)(shapes, 3, 4), getattr(mask, name)(shapes, 3, 4))
