"""The analyses beside slow, plain versions on pycocotools' `evalImgs`."""

import contextlib
import copy
import io
import json
import math
from collections import Counter, defaultdict
from statistics import fmean

import numpy as np
import pytest
import scipy.stats
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from hotcoco import analysis, evaluate
from hotcoco.analysis._uncertainty import t_quantile
from tests.support.detections import crowded, example, with_copied_images

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def reference(gt, dt, iou_type="bbox"):
    gt = copy.deepcopy(gt) | {"info": {}}
    for each in gt["annotations"]:
        each.setdefault("area", each["bbox"][2] * each["bbox"][3])
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = gt
        truth.createIndex()
        evaluator = COCOeval(truth, truth.loadRes(copy.deepcopy(dt)), iou_type)
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return evaluator


class Plain:
    """Each class's number of objects, and its (score, IoU or None, image) at IoU 0.5, the best first."""

    def __init__(self, gt, dt, iou_type):
        evaluator, self.result = reference(gt, dt, iou_type), evaluate(gt, dt, iou_type)
        self.num_images, self.objects, self.found = len(gt["images"]), defaultdict(list), defaultdict(list)
        for record in evaluator.evalImgs:
            if record is None or record["aRng"] != evaluator.params.areaRng[0]:
                continue
            cell = image, category = record["image_id"], record["category_id"]
            self.objects[category] += [image] * list(record["gtIgnore"]).count(0)
            columns = [each["id"] for each in evaluator._gts[cell]]
            for at, (score, match) in enumerate(zip(record["dtScores"], record["dtMatches"][0], strict=True)):
                if not record["dtIgnore"][0, at]:
                    iou = evaluator.ious[cell][at, columns.index(match)] if match else None
                    self.found[category].append((score, iou, image))
        for found in self.found.values():
            found.sort(key=lambda each: -each[0])
        self.pooled = [each for found in self.found.values() for each in found]
        self.all_objects = [image for images in self.objects.values() for image in images]

    def counts(self, score, category=None):
        found, objects = (self.found[category], self.objects[category]) if category else (self.pooled, self.all_objects)
        kept = [iou is not None for each, iou, _ in found if each >= score]
        tp, fp, fn = sum(kept), len(kept) - sum(kept), len(objects) - sum(kept)
        shares = {"precision": (tp, tp + fp), "recall": (tp, tp + fn), "F1": (2 * tp, 2 * tp + fp + fn)}
        shares["fp_per_image"] = fp, self.num_images
        return {"score": score, "tp": tp, "fp": fp, "fn": fn} | {
            k: a / b if b else None for k, (a, b) in shares.items()
        }


@pytest.fixture(scope="module", params=[1, 3, 5, "segm", "keypoints", "real"])
def plain(request):
    if request.param == "real":
        folder = request.getfixturevalue("real_data") / "coco"
        return Plain(
            *(
                json.loads((folder / f"instances_val2014_{name}.json").read_text())
                for name in ("100", "fakebbox100_results")
            ),
            "bbox",
        )
    if isinstance(request.param, str):
        return Plain(*example(request.param), request.param)
    return Plain(*crowded(request.param), "bbox")


def has(found, expected):
    return {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-12)


def test_the_counts_at_a_score(plain):
    for score in (0, 0.3, 0.5, 2):
        point = analysis.operating_point(plain.result, score=score)
        assert has(point.stats, plain.counts(score))
        assert all(has(row, plain.counts(score, row["id"])) for row in point.per_class)


def test_the_threshold_for_a_target(plain):
    points = [plain.counts(score) for score in sorted({each[0] for each in plain.pooled}, reverse=True)]
    assert has(analysis.operating_point(plain.result).stats, max(points, key=lambda point: point["F1"]))
    for name, other in ("precision", "recall"), ("recall", "precision"):
        for target in {point[name] for point in points[:: len(points) // 5 + 1]} - {0}:
            best = max((each for each in points if each[name] >= target), key=lambda each: (each[other], each[name]))
            assert has(analysis.operating_point(plain.result, **{name: target}).stats, best)


def test_the_intervals_of_precision_and_recall(plain):
    kept = [each for each in plain.pooled if each[0] >= 0.3]
    point = analysis.operating_point(plain.result, score=0.3)
    hits = [image for _, iou, image in kept if iou is not None]
    for name, trials in {"precision": [image for *_, image in kept], "recall": plain.all_objects}.items():
        ends, sizes = [point.stats[f"{name}_{end}"] for end in ("low", "high")], Counter(trials)
        if len(sizes) < 6:
            assert ends == [None, None]
            continue
        share, count = len(hits) / len(trials), len(sizes)
        spread = sum((hits.count(image) - share * size) ** 2 for image, size in sizes.items()) * count / (count - 1)
        size = len(trials) / (max(spread / (len(trials) * share * (1 - share)), 1) if 0 < share < 1 else 1)
        degrees = len(trials) ** 2 / sum(each**2 for each in sizes.values()) - 1
        t = float(t_quantile(0.95, degrees))
        assert t == pytest.approx(scipy.stats.t.ppf(0.975, degrees), rel=0.005)  # As its approximation promises.
        # Wilson's ends are the roots of (end - share) ** 2 = t ** 2 * end * (1 - end) / size.
        low, high = sorted(np.roots([1 + t * t / size, -2 * share - t * t / size, share * share]))
        seen = math.exp(-scipy.stats.chi2.ppf(0.975, 1) / (2 * count))
        assert ends == pytest.approx([min(low, share * seen), max(high, 1 - (1 - share) * seen)], abs=1e-7)
        on_the_curve = np.count_nonzero(point.curve["score"] >= 0.3) - 1
        assert [point.curve[f"{name}_{end}"][on_the_curve] for end in ("low", "high")] == pytest.approx(ends)


def plain_lrp(found, num_gt):
    best, tp, loss = {"oLRP": math.inf}, 0, 0
    for kept, (_, iou, _) in enumerate(found, 1):
        tp, loss = (tp, loss) if iou is None else (tp + 1, loss + (1 - iou))
        error = (loss / 0.5 + (kept - tp) + (num_gt - tp)) / (kept + num_gt - tp)
        if error < best["oLRP"]:
            best = {"oLRP": error, "Loc": loss / tp if tp else None, "FP": 1 - tp / kept, "FN": 1 - tp / num_gt}
    return best if tp else {"oLRP": 1, "Loc": None, "FP": None, "FN": 1}


def test_lrp(plain):
    expected = {key: plain_lrp(plain.found[key], len(objects)) for key, objects in plain.objects.items() if objects}
    ours = analysis.lrp(plain.result)
    assert all(has(row, expected.get(row["id"], {"oLRP": None})) for row in ours.per_class)
    means = {key: fmean(row[key] for row in expected.values() if row[key] is not None) for key in ours.stats}
    assert has(ours.stats, means)


def plain_calibration_error(found, worth):
    bins = defaultdict(list)
    for score, iou, _ in found:
        bins[max(at for at in range(10) if score >= at / 10)].append((score, 0 if iou is None else worth(iou)))
    return sum(len(own) * abs(fmean(s for s, _ in own) - fmean(w for _, w in own)) for own in bins.values()) / len(
        found
    )


@pytest.mark.parametrize("min_score", [0, 0.3])
def test_calibration(plain, min_score):
    by_class = [[each for each in found if each[0] >= min_score] for found in plain.found.values()]
    pooled, ours = (
        [each for found in by_class for each in found],
        analysis.calibration(plain.result, min_score=min_score),
    )
    by_iou = fmean(plain_calibration_error(found, float) for found in by_class if found)
    assert has(ours.stats, {"D-ECE": plain_calibration_error(pooled, lambda _: 1), "LaECE": by_iou})
    assert (ours.lowest_score, sum(row["count"] for row in ours.bins)) == (min(each[0] for each in pooled), len(pooled))


def test_a_comparison_is_pycocotools_on_halves_of_the_images():
    gt, b = example()
    a, changes = b[::2], []
    coins = np.random.default_rng(3).integers(2, size=(10, len(gt["images"])), dtype=bool)
    for copies in np.concatenate([coins, ~coins]).astype(int):
        before, after = (reference(*with_copied_images(gt, dt, copies)).stats[1] for dt in (a, b))
        changes.append(after - before)
    ours = analysis.compare(evaluate(gt, a), evaluate(gt, b), resamples=20, confidence=0.6, seed=3)
    low, *_, high = sorted(changes)[3:-3]  # A fifth of 21 places lies beyond the fourth from each end.
    difference = reference(gt, b).stats[1] - reference(gt, a).stats[1]
    assert low < high and has(ours.scores["AP50"], {"difference": difference, "low": low, "high": high})
