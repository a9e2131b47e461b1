"""The RLE string parser beside a plain reading of the format. Four bytes give the size, and the rest the counts."""

import io
import itertools
import json
import struct

import numpy as np

from hotcoco import mask
from hotcoco._kernels.masks import mask_ops
from hotcoco._kernels.masks.masks import Masks
from hotcoco.io._sources.scan import scan

SEEDS = [
    struct.pack("<HH", height, width) + counts
    for height, width, counts in [
        (0, 0, b""),
        (2, 2, b"22"),
        (3, 4, b"0120O11"),
        (40, 30, b"\\13`S1"),
        (40, 30, b"d0:n00O2N2Nk0Ua0"),
        (65535, 65535, b"1PPPPPP1oooooo0"),
    ]
]
WORDS = [b"\\", b"o", b"O", b"P", b"0", b"oooooo"]

_LONGEST_VALUE = 12  # Characters. The parser refuses a longer one.
_MOST_PIXELS_TO_DECODE = 10_000


def check(data: bytes) -> bool:
    """Whether the parser accepted the counts."""
    size, counts = list(struct.unpack("<HH", data[:4].ljust(4, b"\0"))), data[4:]
    rle = {"size": size, "counts": counts}
    runs = _plain_runs(counts)
    is_sound = runs is not None and min(runs, default=0) >= 0 and sum(runs) <= size[0] * size[1]
    compressed = _compressed(Masks.of_rles([rle]))
    assert (compressed is not None) == is_sound
    _check_inside_json(size, counts, compressed)
    if is_sound:
        assert _plain_runs(compressed["counts"]) == runs
        _check_operations(rle, runs)
    return is_sound


def _plain_runs(counts):
    runs, digits = [], []
    for code in (character - 48 for character in counts):
        digits.append(code % 32)
        if not 0 <= code < 64 or len(digits) > _LONGEST_VALUE:
            return None
        if code < 32:
            value = sum(digit * 32**place for place, digit in enumerate(digits)) - (code >= 16) * 32 ** len(digits)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            digits = []
    return None if digits else runs


def _compressed(masks):
    try:
        return mask_ops.compress(masks)[0]
    except ValueError:
        return None


def _check_inside_json(size, counts, expected):
    """In a file the string is parsed where it lies, with its backslashes doubled."""
    record = {"image_id": 1, "category_id": 1, "segmentation": {"size": size, "counts": counts.decode("latin-1")}}
    masks = Masks(1)
    unusual = scan("input", io.BytesIO(json.dumps([record]).encode())).table.set_masks(masks, np.zeros(1, np.int32), {})
    assert (None if unusual else _compressed(masks)) == expected


def _check_operations(rle, runs):
    area, pixels = sum(runs[1::2]), rle["size"][0] * rle["size"][1]
    whole = {"size": rle["size"], "counts": [0, pixels]}
    assert mask.area(rle) == mask.area(mask.merge([rle, rle])) == mask.area(mask.merge([rle, whole], True)) == area
    assert mask.iou([rle], [whole], [0])[0, 0] == (area / pixels if area else 0)
    box = mask.toBbox(rle).tolist()
    if pixels <= _MOST_PIXELS_TO_DECODE:
        bitmap = mask.decode(rle)
        flat = np.repeat([*itertools.islice(itertools.cycle([0, 1]), len(runs)), 0], [*runs, pixels - sum(runs)])
        assert np.array_equal(bitmap.ravel("F"), flat)
        ys, xs = np.nonzero(bitmap)
        assert box == ([xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1] if area else [0, 0, 0, 0])
