"""The loops that have an AVX2 version give the same bits without it.

The choice is made once in a process, so each side runs this module in a process of its own.
`make test-arm` compares its output on ARM and on x86-64 in the same way. NumPy's `uniform` and `normal` fuse a
multiplication and an addition on ARM, so the inputs come from `random` alone.
"""

import contextlib
import hashlib
import os
import pickle

import numpy as np

import hotcoco
from hotcoco import mask, primitives, tracking
from tests.support.detections import TASKS
from tests.support.programs import output
from tests.support.snippets import ROOT

# Around the widths of a vector, a word and a block.
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 31, 64, 65, 127, 128, 129, 300]


def boxes(rng, count):
    return rng.random((count, 4)) * [40, 40, 60, 60]


def box_ious(rng):
    for count in SIZES:
        dt, gt = boxes(rng, count), boxes(rng, 6)
        dt[rng.random(dt.shape) < 0.05] = rng.choice([0, np.nan, np.inf, -1])
        yield primitives.bbox_iou(dt, gt, rng.random(6) < 0.3)


def encoded_masks(rng):
    for height in SIZES:
        for order in "CF":
            yield mask.encode(np.asarray(rng.random((height, 70)) < rng.choice([0.002, 0.5]), order=order))


def large_masks(rng):
    for order in "CF":
        pixels = np.zeros((1500, 1500), bool, order)
        pixels[tuple(rng.integers(0, 1500, (2, 5)))] = True
        yield mask.encode(pixels)


def decoded_masks(rng):
    for count in SIZES:
        for longest in (9, 600, 40_000, 2_000_000):
            counts = rng.integers(0, rng.choice([9, longest], count)).tolist()
            rle = mask.frPyObjects({"size": [1, sum(counts)], "counts": counts}, 0, 0)
            yield mask.merge([rle]), mask.area(rle), mask.toBbox(rle)


def polygons(rng):
    """Vertices on a coarse grid put edges exactly between two pixels, where a fused multiply-add rounds otherwise."""
    for places in (0, 1, 2, 15):
        yield mask.frPyObjects((rng.random((500, 12)) * 220 - 10).round(places).tolist(), 200, 200)


def mask_ious(rng):
    for masks in polygons(rng):
        yield mask.iou(masks[:40], masks[40:60], rng.random(20) < 0.3)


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
            dict(truth, bbox=(truth["bbox"] + rng.random(4) * 6 - 3).tolist(), score=round(rng.random(), 2))
            for truth in rng.choice(truths, count)
        ]
        evaluator = hotcoco.COCOeval(gt, gt.loadRes(results), "bbox")
        evaluator.evaluate()
        evaluator.accumulate()
        yield [evaluator.eval[name] for name in ("precision", "recall", "scores")]


def evaluate_files(gt_path, results_path, iou_type):
    gt = hotcoco.COCO(gt_path)
    evaluator = hotcoco.COCOeval(gt, gt.loadRes(results_path), iou_type)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    assert 0 < evaluator.stats[0] < 1
    # OKS comes from NumPy's exp, whose last bit depends on the processor.
    ious = [] if iou_type == "keypoints" else [np.asarray(each).tolist() for each in evaluator.ious.values()]
    return ious, evaluator.stats, [evaluator.eval[name] for name in ("precision", "recall", "scores")]


def evaluations(_):
    for iou_type, paths in TASKS.items():
        yield evaluate_files(*paths, iou_type)
    if data := os.environ.get("HOTCOCO_DATA"):
        for iou_type in ("bbox", "segm"):
            paths = (f"{data}/coco/instances_val2014_{name}.json" for name in ("100", f"fake{iou_type}100_results"))
            yield evaluate_files(*paths, iou_type)


def digests(**variables):
    return output("-m", "tests.kernels.test_portable_loops", cwd=ROOT, variables=variables).splitlines()


LOOPS = [box_ious, encoded_masks, decoded_masks, label_maps, assignments, tracking_scores, curves]
LOOPS += [large_masks, polygons, mask_ious, evaluations]


def test_the_bits_are_the_same_without_avx2(monkeypatch):
    monkeypatch.delenv("HOTCOCO_DISABLE_AVX2", raising=False)
    wide = digests()
    assert len(wide) == len(LOOPS)
    assert digests(HOTCOCO_DISABLE_AVX2="1") == wide


if __name__ == "__main__":
    for loop in LOOPS:
        with contextlib.redirect_stdout(None):
            values = list(loop(np.random.default_rng(0)))
        print(loop.__name__, hashlib.sha256(pickle.dumps(values)).hexdigest())
