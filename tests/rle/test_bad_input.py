"""Bad input is an InputError that names the argument and the position."""

import re

import numpy as np
import pytest

from hotcoco import InputError, rle

GOOD = {"size": [2, 2], "counts": "22"}
OTHER_SIZE = {"size": [1, 4], "counts": "22"}
STRIPES = {"size": [4000, 1], "counts": [1] * 4000}
TRIANGLE = [0, 0, 2, 0, 2, 2]
HUGE = np.broadcast_to(np.float32(0), (70_000, 70_000))

ON_LISTS = {
    "decode": rle.decode,
    "to_label_map": rle.to_label_map,
    "crop": lambda rles: rle.crop(rles, (0, 0, 1, 1)),
    "paste": lambda rles: rle.paste(rles, (3, 3), (0, 0)),
    "flip": lambda rles: rle.flip(rles, 0),
    "resize": lambda rles: rle.resize(rles, (3, 3)),
    "subtract": lambda rles: rle.subtract(rles, GOOD),
    "nms": lambda rles: rle.nms(rles, [1, 2], 0.5),
    "remove_small": rle.remove_small,
}
BROKEN = [
    (None, "an RLE is a dict"),
    ([TRIANGLE], "rle.from_polygons"),
    ({"size": [2, 2]}, "it has no 'counts'"),
    ({"counts": "22"}, "it has no 'size'"),
    (GOOD | {"size": [2, 2, 1]}, "[height, width]"),
    (GOOD | {"size": [2, 2.5]}, "whole pixels"),
    (GOOD | {"size": [-2, -2]}, "negative"),
    (GOOD | {"size": [2**16, 2**16]}, "2^32"),
    (GOOD | {"size": [0, 2**70]}, "2^32"),
    (GOOD | {"counts": 4}, "a string, bytes or a list"),
    (GOOD | {"counts": "21"}, "stop short"),
    (GOOD | {"counts": []}, "stop short"),
    (GOOD | {"counts": "23"}, "overrun"),
    (GOOD | {"counts": "2é"}, "illegal character"),
    (GOOD | {"counts": "b'22'"}, "counts.decode()"),
    (GOOD | {"counts": [3, -1, 2]}, "negative"),
    (GOOD | {"counts": [2.5, 1.5]}, "whole numbers"),
    (GOOD | {"counts": ["2", "2"]}, "whole numbers"),
]


@pytest.mark.parametrize(("broken", "problem"), BROKEN)
def test_a_broken_rle(broken, problem):
    for function in ON_LISTS.values():
        with pytest.raises(InputError, match=rf"^rles\[1\]: .*{re.escape(problem)}"):
            function([GOOD, broken])
    with pytest.raises(InputError, match=r"^b\[1\]: "):
        rle.intersections([], [GOOD, broken])
    for function in (rle.components, rle.to_polygons):
        with pytest.raises(InputError, match=r"^rle\b"):
            function(broken)


@pytest.mark.parametrize("name", ["decode", "to_label_map", "subtract", "nms"])
def test_masks_of_two_sizes(name):
    with pytest.raises(InputError, match=r"^rles\[1\] has the size \[1, 4\], but .* has \[2, 2\]"):
        ON_LISTS[name]([GOOD, OTHER_SIZE])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rle.encode([1, 0]), "masks must be of shape"),
        (lambda: rle.encode(np.zeros((2, 3, 4, 4))), "masks must be of shape"),
        (lambda: rle.encode([[1, 0], [1]]), "masks: its rows differ"),
        (lambda: rle.encode(GOOD), "masks: it must hold numbers"),
        (lambda: rle.encode([[0.5]]), "masks holds other values"),
        (lambda: rle.encode([[[1.0]], [[np.nan]]]), "masks[1] holds other values"),
        (lambda: rle.encode(np.uint8([[[0, 1]], [[1, 2]]])), "masks[1] holds other values"),
        (lambda: rle.encode(np.uint8([[[0, 0, 1]], [[1, 0, 2]]])[..., ::2]), "masks[1] holds other values"),
        (lambda: rle.encode([[1]], threshold=np.nan), "threshold must be a number"),
        (lambda: rle.encode([[1]], threshold="0.5"), "threshold must be a number"),
        (lambda: rle.encode(HUGE), "masks: a mask must have under 2^32"),
        (lambda: rle.decode("22"), "rles must be an RLE or a list"),
        (lambda: rle.decode(GOOD, window=(0, 0, 2**16, 2**16)), "window: a mask must have under 2^32"),
        (lambda: rle.from_logits([[[0]], [[np.nan]]], (2, 2)), "logits[1] holds a NaN"),
        (lambda: rle.from_logits([[[-np.inf]]], (2, 2)), "logits[0] holds a NaN or an infinity"),
        (lambda: rle.from_logits(np.zeros((1, 0, 2)), (2, 2)), "logits has the shape"),
        (lambda: rle.from_logits([[[0]]], (2, 2), boxes=[[0, 0, 1, 1]] * 2), "boxes must be of shape (1, 4)"),
        (lambda: rle.from_logits([[[0]]], (2, 2), boxes=[[2, 0, 1, 1]]), "boxes[0] is (x1, y1, x2, y2), but"),
        (lambda: rle.from_logits([[[0]]], (2, 2), boxes=[[0, 0, np.nan, 1]]), "boxes[0] holds a NaN"),
        (lambda: rle.from_logits([[[1], [-1]]], (2, 2**30)), "size: a mask would have"),
        (lambda: rle.from_polygons(TRIANGLE, (2, 2)), "polygons[0] is the number 0"),
        (lambda: rle.from_polygons(GOOD, (2, 2)), "polygons must be a list"),
        (lambda: rle.from_polygons([TRIANGLE, [0, 0, 1, 1]], (2, 2)), "polygons[1] needs an x and a y"),
        (lambda: rle.from_polygons([[*TRIANGLE, 1]], (2, 2)), "polygons[0] needs an x and a y"),
        (lambda: rle.from_polygons([np.zeros((4, 3))], (2, 2)), "polygons[0] must be [x1"),
        (lambda: rle.from_polygons([TRIANGLE, [*TRIANGLE, 1, np.inf]], (2, 2)), "polygons[1] holds a coordinate"),
        (lambda: rle.from_polygons([[*TRIANGLE, 1, None]], (2, 2)), "polygons[0]: it must hold numbers"),
        (lambda: rle.to_polygons([GOOD]), "rle must be one RLE"),
        (lambda: rle.to_polygons(GOOD, tolerance=-1), "tolerance must be 0 or more"),
        (lambda: rle.from_label_map(np.zeros((2, 2, 3), int)), "labels must be of shape (H, W)"),
        (lambda: rle.from_label_map([[1, 0.5]]), "labels[0, 1] must be a whole number"),
        (lambda: rle.from_label_map([[1]], background=0.5), "background must be a whole number"),
        (lambda: rle.from_label_map(HUGE), "labels: a mask must have under 2^32"),
        (lambda: rle.to_label_map([]), "rles is empty"),
        (lambda: rle.to_label_map([GOOD], [1, 2]), "ids must have a value for each of the 1 masks"),
        (lambda: rle.to_label_map([GOOD], [np.nan]), "ids[0] must be a whole number"),
        (lambda: rle.crop(GOOD, (0, 0, 1)), "window must be (x1, y1, x2, y2)"),
        (lambda: rle.crop(GOOD, (0, 0, 1.5, 1)), "window[2] must be a whole number"),
        (lambda: rle.crop(GOOD, (1, 0, 0, 1)), "window is (x1, y1, x2, y2), but"),
        (lambda: rle.paste(GOOD, (2, 2), (0, 10**30)), "offset[1] must be a whole number"),
        (lambda: rle.paste(GOOD, (2, -2), (0, 0)), "size must not be negative"),
        (lambda: rle.paste({"size": [1, 2**30], "counts": [0, 2**30]}, (2, 2**30), (0, 0)), "size: a mask would have"),
        (lambda: rle.flip(GOOD, 2), "axis must be 0"),
        (lambda: rle.flip(GOOD, None), "axis must be 0"),
        (lambda: rle.resize(GOOD, 4), "size must be (height, width)"),
        (lambda: rle.resize(GOOD, (2**16, 2**16)), "size: a mask must have under 2^32"),
        (lambda: rle.resize(STRIPES, (4000, 1_000_000)), "size: a mask would have"),
        (lambda: rle.resize([GOOD, {"size": [0, 2], "counts": ""}], (1, 1)), "rles[1] has no pixels"),
        (lambda: rle.subtract(GOOD, [GOOD]), "other must be one RLE"),
        (lambda: rle.intersections([GOOD], [GOOD, OTHER_SIZE]), "b[1] has the size [1, 4], but a[0] has"),
        (lambda: rle.nms([GOOD], [1, 2], 0.5), "scores must have a value for each"),
        (lambda: rle.nms([GOOD, GOOD], [1, np.nan], 0.5), "scores[1] is NaN"),
        (lambda: rle.nms([GOOD], [1], 50), "threshold must be from 0 to 1"),
        (lambda: rle.nms([GOOD], [1], 0.5, labels=[1, 2]), "labels must have a value for each"),
        (lambda: rle.nms([GOOD, GOOD], [1, 2], 0.5, labels=[1, None]), "labels: "),
        (lambda: rle.nms([GOOD], [1], 0.5, measure="ios"), "measure must be 'iou' or 'smaller'"),
        (lambda: rle.components(GOOD, connectivity=2), "connectivity must be 4 or 8"),
        (lambda: rle.remove_small(GOOD, holes=-1), "holes must be 0 or more"),
    ],
)
def test_a_bad_argument(call, message):
    with pytest.raises(InputError, match=f"^{re.escape(message)}"):
        call()
