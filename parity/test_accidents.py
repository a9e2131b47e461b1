"""The parity check knows where `evaluate` differs from pycocotools on purpose, and still compares its scores."""

import numpy as np
import pytest

from hotcoco import HotcocoWarning, evaluate
from hotcoco.testing import assert_parity
from parity.cases import fixed_case
from parity.sides import REFERENCE
from parity.steps import score

NAN = float("nan")
BEST = {"score": 1.0}

# The task, a change to the first object, one to the first result, the options, and what the check says.
ACCIDENTS = [
    ("bbox", {"id": 2}, {}, {}, "share an id"),
    ("segm", {"image_id": "1"}, {}, {}, "another type"),
    ("bbox", {}, {"category_id": "1"}, {}, "another type"),
    ("bbox", {}, BEST | {"bbox": [NAN, 0, 30, 40]}, {}, "a NaN"),
    ("bbox", {"bbox": [NAN] * 4}, {}, {}, "a NaN"),
    ("segm", {}, {"score": NAN}, {}, "a NaN"),
    ("keypoints", {}, BEST | {"keypoints": [NAN] * 51}, {}, "a NaN"),
    ("bbox", {}, BEST | {"bbox": list(np.int16([0, 0, 200, 200]))}, {}, "NumPy type"),
    ("bbox", {}, BEST | {"bbox": [50, 0, -30, 40]}, {}, "an area is negative"),
    ("keypoints", {"area": -1}, {}, {}, "an area is negative"),
    ("bbox", {}, BEST | {"bbox": [0, 0, 1e6, 1e6]}, {}, "an area is above"),
    ("bbox", {"iscrowd": "0"}, {}, {}, "iscrowd is the text"),
    ("keypoints", {}, {}, {"class_agnostic": True}, "poses are not compared"),
    ("bbox", {}, {"category_id": 0}, {"class_agnostic": True}, "unknown category"),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("iou_type", "truth", "result", "options", "said"), ACCIDENTS)
def test_an_accident_is_named_and_is_no_failure(iou_type, truth, result, options, said):
    case = fixed_case(iou_type)
    case.dataset["annotations"][0].update(truth)
    case.results[0].update(result)
    reference = case.evaluator(REFERENCE)
    reference.params.useCats = int(not options)
    ours = evaluate(case.dataset, case.results, iou_type, **options).stats
    assert score(reference)["stats"].tolist() != list(ours.values())
    with pytest.warns(HotcocoWarning, match=f"in pycocotools and COCOeval, .*{said}"):
        assert_parity(case.dataset, case.results, iou_type, **options)


@pytest.mark.filterwarnings("ignore")
def test_the_drop_in_is_compared_on_input_that_evaluate_refuses():
    case = fixed_case("segm")
    case.results[0]["segmentation"] = REFERENCE.mask.encode(np.ones((5, 5), np.uint8, order="F"))
    with pytest.warns(HotcocoWarning, match="only COCOeval was compared.*its size is"):
        assert_parity(case.dataset, case.results, "segm")
