"""Each option of `evaluate` gives the bits of the same setting in pycocotools' `Params`."""

import numpy as np
import pytest

import hotcoco
from hotcoco.testing import assert_parity
from parity.cases import fixed_case
from parity.sides import REFERENCE, assert_identical
from parity.steps import write

SIGMAS = np.linspace(0.02, 0.1, 17)
RANGES = {"narrow": (0, 1280), "wide": (1280, 1e10)}

# The task, the option, and the setting that it stands for.
OPTIONS = [
    ("bbox", {"max_dets": [1, 2, 100]}, {"maxDets": [1, 2, 100]}),
    ("segm", {"max_dets": [1, 2, 3]}, {"maxDets": [1, 2, 3]}),
    ("bbox", {"max_dets": [2]}, {"maxDets": [2]}),
    ("keypoints", {"max_dets": [1]}, {"maxDets": [1]}),
    ("bbox", {"iou_thrs": [0.3, 0.5, 0.75]}, {"iouThrs": np.array([0.3, 0.5, 0.75])}),
    ("segm", {"iou_thrs": [0.94]}, {"iouThrs": np.array([0.94])}),
    ("keypoints", {"sigmas": SIGMAS.tolist()}, {"kpt_oks_sigmas": SIGMAS}),
    ("bbox", {"image_ids": [2]}, {"imgIds": [2]}),
    ("segm", {"category_ids": [2]}, {"catIds": [2]}),
    ("bbox", {"class_agnostic": True}, {"useCats": 0}),
    (
        "bbox",
        {"area_ranges": RANGES},
        {"areaRng": [[0, 1e10], [0, 1280], [1280, 1e10]], "areaRngLbl": ["all", "narrow", "wide"]},
    ),
]


def inputs(case, folder):
    if folder is None:
        return case.dataset, case.results
    return write(folder / "gt.json", case.dataset), write(folder / "dt.json", case.results)


def mean(values):
    defined = values[values > -1]
    return float(np.mean(defined)) if defined.size else -1.0


def scores_by_definition(case, setting):
    """`Result.stats`, worked out from pycocotools' curves."""
    ev = case.evaluator(REFERENCE)
    vars(ev.params).update(setting)
    ev.evaluate()
    ev.accumulate()
    p, precision, recall = ev.params, ev.eval["precision"], ev.eval["recall"]
    at = {str(percent): p.iouThrs == percent / 100 for percent in (50, 75)}
    sizes = {f"_{name}" if name in RANGES else name[0]: a for a, name in enumerate(p.areaRngLbl) if a}
    scores = {"AP": mean(precision[..., 0, -1])}
    scores |= {f"AP{name}": mean(precision[rows][..., 0, -1]) for name, rows in at.items()}
    scores |= {f"AP{name}": mean(precision[..., a, -1]) for name, a in sizes.items()}
    if case.iou_type == "keypoints":
        scores["AR"] = mean(recall[..., 0, -1])
        scores |= {f"AR{name}": mean(recall[rows][..., 0, -1]) for name, rows in at.items()}
    else:
        scores |= {f"AR{limit}": mean(recall[..., 0, m]) for m, limit in enumerate(p.maxDets)}
    return scores | {f"AR{name}": mean(recall[..., a, -1]) for name, a in sizes.items()}


@pytest.mark.parametrize(
    ("iou_type", "options", "setting"), OPTIONS, ids=[f"{t} {next(iter(o))}" for t, o, _ in OPTIONS]
)
def test_an_option_is_its_setting(folder, iou_type, options, setting):
    case = fixed_case(iou_type)
    expected = scores_by_definition(case, setting)
    assert expected != scores_by_definition(case, {}), "the setting makes no difference to this case"
    assert_identical(expected, hotcoco.evaluate(*inputs(case, folder), iou_type, **options).stats)
    assert_parity(*inputs(case, folder), iou_type, **options)


@pytest.mark.parametrize("category_map", [[1, 2], {0: 1, 1: 2}], ids=str)
def test_category_map_is_relabelling_the_results(folder, category_map):
    case = fixed_case()
    expected = scores_by_definition(case, {})
    for result in case.results:
        result["category_id"] -= 1
    assert_identical(expected, hotcoco.evaluate(*inputs(case, folder), category_map=category_map).stats)
    assert_parity(*inputs(case, folder), category_map=category_map)


def test_a_label_mapped_to_none_is_left_out(folder):
    assert_parity(*inputs(fixed_case(), folder), category_map={1: 1, 2: None}, image_ids=iter([1]))
