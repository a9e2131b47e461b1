"""However images are batched, ordered, sharded and pickled, `StreamingEval` gives the bits of one pycocotools run."""

import copy
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotcoco import COCO, StreamingEval
from parity.cases import IOU_TYPES, Case, cases, subsets
from parity.sides import REFERENCE, assert_identical
from tests.support.streams import fed, pairs_of, sampled_curves

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")

REAL_FILES = {
    "bbox": ("coco/instances_val2014_100.json", "coco/instances_val2014_fakebbox100_results.json"),
    "segm": ("coco/instances_val2014_100.json", "coco/instances_val2014_fakesegm100_results.json"),
    "keypoints": ("keypoints/example_coco_val.json", "keypoints/example_coco_preds.json"),
}


def with_rles(case):
    """The same case with compressed masks, which a target can hold, and with areas from the geometry being scored."""
    dataset, gt = copy.deepcopy(case.dataset), case.load(REFERENCE)[0]
    for annotation in dataset["annotations"] if case.iou_type == "segm" else ():
        annotation["segmentation"] = gt.annToRLE(annotation)
    results = [{k: v for k, v in each.items() if k != "bbox" or case.iou_type == "bbox"} for each in case.results]
    return Case(case.iou_type, dataset, results)


def reference_curves(case, **params):
    evaluator = case.evaluator(REFERENCE)
    vars(evaluator.params).update(params)
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator


def assert_same_curves(evaluator, result):
    curves = sampled_curves(result)
    assert_identical(evaluator.eval["precision"], curves.precision)
    assert_identical(evaluator.eval["recall"], curves.recall)
    assert_identical(evaluator.eval["precision"][..., -1].copy(), result._scores.precision)
    assert_identical(evaluator.eval["recall"], result._scores.recall)


def streamed(draw, new_evaluator, pairs):
    """One evaluator that has had all pairs, some of them twice, by a drawn route."""
    pairs = draw(st.permutations(pairs + draw(st.lists(st.sampled_from(pairs), max_size=2))))
    shards = [new_evaluator() for _ in range(draw(st.integers(1, 3)))]
    while pairs:
        size, at = draw(st.integers(1, 3)), draw(st.integers(0, len(shards) - 1))
        shards[at].update(*zip(*pairs[:size], strict=True))
        pairs, step = pairs[size:], draw(st.sampled_from(["nothing", "pickle", "compute", "merge"]))
        if step == "pickle":
            shards[at] = pickle.loads(pickle.dumps(shards[at]))
        elif step == "compute":
            shards[at].compute()
        elif step == "merge":
            shards[at].merge(draw(st.sampled_from(shards)))
    for shard in shards[1:]:
        shards[0].merge(shard)
    return shards[0]


def options_and_params(case):
    def both(option, attribute, values, convert=lambda value: value):
        return values.map(lambda value: ({option: value}, {attribute: convert(value)}))

    names, ranges = ["all", "a", "b"], [[0, 1e10], [0, 1024], [1023.999, 96**2]]
    sigmas = both("sigmas", "kpt_oks_sigmas", st.just(np.linspace(0.01, 0.3, 17)))
    return st.lists(
        st.one_of(
            both("max_dets", "maxDets", st.sampled_from([[1, 2, 3], [1]])),
            both("iou_thrs", "iouThrs", st.sampled_from([[0.25], np.linspace(0, 1, 37)]), np.array),
            sigmas if case.iou_type == "keypoints" else st.nothing(),
            both("image_ids", "imgIds", subsets(case.image_ids)),
            both("category_ids", "catIds", subsets(case.category_ids).map(lambda ids: list(dict.fromkeys(ids)))),
            st.just(({"class_agnostic": True}, {"useCats": 0})),
            st.just(({"area_ranges": {"a": ranges[1], "b": ranges[2]}}, {"areaRng": ranges, "areaRngLbl": names})),
        ),
        max_size=2,
    ).map(lambda chosen: [{k: v for each in chosen for k, v in each[side].items()} for side in (0, 1)])


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@settings(max_examples=40)
@given(data=st.data())
def test_any_route_with_targets(iou_type, data):
    case = with_rles(data.draw(cases([iou_type])))
    options, params = data.draw(options_and_params(case))
    pairs = pairs_of(case.dataset, case.results, iou_type)
    seen = [pair for pair in pairs if pair[1]["image_id"] in options.get("image_ids", case.image_ids)]
    labels = sorted({label for pair in seen for side in pair for label in side["labels"]})
    result = streamed(data.draw, lambda: StreamingEval(iou_type, box_format="xywh", **options), pairs).compute()
    if labels or "catIds" in params:
        assert_same_curves(reference_curves(case, **{"catIds": labels} | params), result)
    else:
        assert set(result.stats.values()) == {-1}


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@settings(max_examples=40)
@given(data=st.data())
def test_any_route_with_gt(iou_type, data):
    drawn = data.draw(cases([iou_type]))
    case = Case(iou_type, drawn.dataset, with_rles(drawn).results)
    options, params = data.draw(options_and_params(case))
    seen = {*data.draw(subsets(case.image_ids)), *options.get("image_ids", ())}
    pairs = [
        pair for pair in pairs_of(case.dataset, case.results, iou_type, ids_only=True) if pair[1]["image_id"] in seen
    ]
    evaluator = streamed(
        data.draw, lambda: StreamingEval(iou_type, gt=case.dataset, box_format="xywh", **options), pairs
    )
    assert_same_curves(reference_curves(case, **{"imgIds": list(seen)} | params), evaluator.compute())


@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_real_data(real_data, iou_type):
    gt_path, dt_path = (real_data / name for name in REAL_FILES[iou_type])
    dataset = json.loads(gt_path.read_text())
    case = with_rles(Case(iou_type, dataset, json.loads(dt_path.read_text())))
    expected = reference_curves(case)
    expected.summarize()
    with_gt = []
    for gt in (None, gt_path, dataset, COCO(gt_path), REFERENCE.COCO(gt_path)):
        evaluator = StreamingEval(iou_type, gt=gt, box_format="xywh", category_ids=case.category_ids)
        result = fed(evaluator, pairs_of(case.dataset, case.results, iou_type, ids_only=gt is not None), 8).compute()
        assert_same_curves(expected, result)
        assert_identical(expected.stats, np.array(list(result.stats.values())))
        with_gt += [evaluator] if gt is not None else []
    for other in with_gt[1:]:  # In whatever form it came, it is the same ground truth.
        with_gt[0].merge(other)
    assert_same_curves(expected, with_gt[0].compute())
