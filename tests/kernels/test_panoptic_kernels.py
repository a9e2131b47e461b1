"""The short cuts for label maps and panoptic files give what the plain way gives."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from hotcoco._data.segments import read_segments
from hotcoco._kernels.panoptic.byte_labels import count_byte_labels
from hotcoco._kernels.panoptic.segment_json import lift_segments
from hotcoco._kernels.panoptic.segments import Runs

EXAMPLE = Path(__file__).parents[2] / "examples/panoptic"


@pytest.mark.parametrize("size", [1, 2, 21, 22, 23, 43, 44, 1344, 1345, 1346, 1367, 2689, 4097, 4098, 20_000])
@pytest.mark.parametrize("run_length", [1, 40])
def test_runs_count_every_pixel(size, run_length):
    rng = np.random.default_rng(size)
    rgb = rng.integers(0, 2, (size, 3), np.uint8).repeat(rng.integers(1, run_length + 1, size), axis=0)[None, :size]
    other = rng.integers(0, 2, (size, 3), np.uint8).repeat(run_length, axis=0)[None, :size]
    expected = Counter(zip(*((each[0] @ [1, 256, 65536]).tolist() for each in (rgb, other)), strict=True))
    assert Runs(rgb).overlaps(Runs(other)).tolist() == sorted((*pair, pixels) for pair, pixels in expected.items())


@pytest.mark.parametrize("size", [0, 1, 2, 2048, 2049, 9000])
@pytest.mark.parametrize("run_length", [1, 40])
@pytest.mark.parametrize(("gt_type", "pred_type"), [("u1", "u1"), ("u1", "i8"), ("i2", "u4")])
def test_byte_labels_count_every_pixel(size, run_length, gt_type, pred_type):
    rng = np.random.default_rng(size)
    gt, pred = (rng.choice([0, 1, 255], size).repeat(run_length)[:size].astype(each) for each in (gt_type, pred_type))
    expected = Counter(zip(gt.tolist(), pred.tolist(), strict=True))
    assert count_byte_labels(gt, pred).T.tolist() == sorted([*pair, pixels] for pair, pixels in expected.items())
    for label in (256, -1, 2**32):
        assert count_byte_labels(np.append(gt, 0), np.append(pred.astype(np.int64), label)) is None


def is_lifted_right(text):
    """Whether the scanner takes this text. If so, it gives what `json` and the checks of segments do."""
    if (lifted := lift_segments(text)) is None:
        return False
    try:
        rest = json.loads(lifted[0])
    except ValueError:
        with pytest.raises(ValueError):
            json.loads(text)
        return False
    whole = json.loads(text)
    for ours, theirs in zip(rest.get("annotations", []), whole.get("annotations", []), strict=True):
        if "segments_info" in theirs:
            expected = read_segments(theirs["segments_info"], "")
            assert len(expected) == len(theirs.pop("segments_info"))
            assert lifted[1][ours.pop("segments_info")].tobytes() == expected.tobytes()
    assert rest == whole
    return True


def test_plain_files_are_scanned(real_data):
    for path in [EXAMPLE / "gt.json", EXAMPLE / "pred.json", real_data / "panoptic/panoptic_examples.json"]:
        assert is_lifted_right(path.read_bytes())


def test_a_damaged_file_is_declined_or_scanned_right():
    segments = [{"id": 1, "category_id": 20, "area": 1.5, "iscrowd": 1, "bbox": [1, 2]}, {"category_id": 0, "id": 2}]
    annotations = [{"segments_info": segments, "image_id": "é"}, {"segments_info": []}]
    text = json.dumps({"images": [{"segments_info": [7]}], "annotations": annotations}, ensure_ascii=False).encode()
    marks = [b"", *(bytes([mark]) for mark in b'012-.e,:"\\[]{} \0\xff')]
    taken = [
        is_lifted_right(text[:at] + mark + text[at + replaced :])
        for at in range(len(text))
        for mark in marks
        for replaced in (0, 1)
    ]
    assert 0.1 < np.mean(taken) < 0.6
