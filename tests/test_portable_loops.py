"""The loops that have an AVX2 version give the same bits without it.

The choice is made once in a process, so each side runs this module in a process of its own.
"""

import hashlib
import pickle

import numpy as np

import hotcoco
from hotcoco import mask, primitives, tracking
from tests.programs import output
from tests.snippets import ROOT

# Around the widths of a vector, a word and a block.
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 31, 64, 65, 127, 128, 129, 300]


def boxes(rng, count):
    return rng.uniform([0, 0, 0, 0], [40, 40, 60, 60], (count, 4))


def box_ious(rng):
    for count in SIZES:
        dt, gt = boxes(rng, count), boxes(rng, 6)
        dt[rng.random(dt.shape) < 0.05] = rng.choice([0, np.nan, np.inf, -1])
        yield primitives.bbox_iou(dt, gt, rng.random(6) < 0.3)


def encoded_masks(rng):
    for height in SIZES:
        for order in "CF":
            yield mask.encode(np.asarray(rng.random((height, 70)) < rng.choice([0.002, 0.5]), order=order))


def decoded_masks(rng):
    for count in SIZES:
        for longest in (9, 600, 40_000, 2_000_000):
            counts = rng.integers(0, rng.choice([9, longest], count)).tolist()
            rle = mask.frPyObjects({"size": [1, sum(counts)], "counts": counts}, 0, 0)
            yield mask.merge([rle]), mask.area(rle), mask.toBbox(rle)


def label_maps(rng):
    for height in SIZES:
        for dtype in ("u1", "u2", "u4", "i8"):
            maps = (rng.random((2, height * 70)) < rng.choice([0.002, 0.5])).cumsum(axis=1) % 5
            yield primitives.segment_overlaps(*maps.astype(dtype))


def assignments(rng):
    for count in SIZES:
        yield primitives.lsap(rng.random((count, 40)))
        yield primitives.lsap(rng.integers(0, 3, (20, count)), maximize=True)


def tracking_scores(rng):
    def rows(count):
        return [[frame, track, *box] for frame in (1, 2, 3) for track, box in enumerate(boxes(rng, count))]

    for count in SIZES:
        yield tracking.evaluate(rows(9), rows(count), benchmark="MOT15").stats


def curves(rng):
    truths = [
        {"id": number + 1, "image_id": number % 20, "category_id": number % 3, "bbox": box, "area": box[2] * box[3]}
        for number, box in enumerate(boxes(rng, 300).tolist())
    ]
    images, categories = ([{"id": number} for number in range(count)] for count in (20, 3))
    gt = hotcoco.COCO({"images": images, "categories": categories, "annotations": truths})
    for count in [*SIZES, 3000]:
        results = [
            dict(truth, bbox=(truth["bbox"] + rng.normal(0, 2, 4)).tolist(), score=round(rng.random(), 2))
            for truth in rng.choice(truths, count)
        ]
        evaluator = hotcoco.COCOeval(gt, gt.loadRes(results), "bbox")
        evaluator.evaluate()
        evaluator.accumulate()
        yield [evaluator.eval[name] for name in ("precision", "recall", "scores")]


def digests(**variables):
    printed = output("-m", "tests.test_portable_loops", cwd=ROOT, variables=variables)
    return [line for line in printed.splitlines() if line.startswith("digest")]


LOOPS = [box_ious, encoded_masks, decoded_masks, label_maps, assignments, tracking_scores, curves]


def test_the_bits_are_the_same_without_avx2(monkeypatch):
    monkeypatch.delenv("HOTCOCO_DISABLE_AVX2", raising=False)
    wide = digests()
    assert len(wide) == len(LOOPS)
    assert digests(HOTCOCO_DISABLE_AVX2="1") == wide


if __name__ == "__main__":
    for loop in LOOPS:
        values = list(loop(np.random.default_rng(0)))
        print("digest", loop.__name__, hashlib.sha256(pickle.dumps(values)).hexdigest())
