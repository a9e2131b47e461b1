"""Numbers in memory keep their NumPy types, and pycocotools computes in those. So must the drop-in."""

import contextlib
import io
import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hotcoco import evaluate
from hotcoco.testing import assert_parity
from parity.cases import IOU_TYPES, Case, cases
from parity.sides import REFERENCE, assert_same
from parity.steps import score

FLOATS = [np.float16, np.float32, np.float64, np.longdouble]
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
NUMBERS = FLOATS * 3 + SIGNED + UNSIGNED
# pycocotools ranks by the negated score, which an unsigned or a boolean one does not survive.
TYPES = {"score": FLOATS + SIGNED, "iscrowd": [*NUMBERS, np.bool_], "image_id": [np.int64, np.uint64, np.float64]}
SCALAR_FIELDS = ["score", "area", "iscrowd", "num_keypoints", "id", "category_id", "image_id"]
CONTAINERS = [list, np.array]


def typed(value, kind):
    """As NumPy would cast it, but within the type's range."""
    if np.issubdtype(kind, np.integer):
        value = np.clip(
            value, np.iinfo(kind).min, np.iinfo(kind).max // 2 * 2 - 2**11 * (kind in (np.int64, np.uint64))
        )
    return np.asarray(value).astype(kind)[()]


@st.composite
def typed_cases(draw, iou_type):
    case = draw(cases([iou_type], min_objects=1))
    scale = 1 if iou_type == "segm" else draw(st.sampled_from([1, 4]))  # Four times 96 squared overflows float16.
    for records in (case.dataset["annotations"], case.results):
        for field in ("bbox", "keypoints"):
            kind, container = draw(st.sampled_from([None, *NUMBERS])), draw(st.sampled_from(CONTAINERS))
            container = list if container is np.array and records is case.results and field == "bbox" else container
            for record in (each for each in records if field in each):
                values = np.multiply(record[field], scale)
                record[field] = values.tolist() if kind is None else container(typed(values, kind))
        for field in sorted(draw(st.sets(st.sampled_from(SCALAR_FIELDS)))):
            kind = draw(st.sampled_from(TYPES.get(field, NUMBERS)))
            for record in (each for each in records if field in each):
                record[field] = typed(record[field] * {"area": scale**2, "score": 100}.get(field, 1), kind)
    return case


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("iou_type", IOU_TYPES)
@settings(max_examples=80)
@given(data=st.data())
def test_every_type_in_every_field(iou_type, data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        case = data.draw(typed_cases(iou_type))
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                score(case.evaluator(REFERENCE))
        except OverflowError:  # NumPy 2 refuses to mix a Python integer with a type that cannot hold it.
            assume(False)

        def scenario(lib):
            evaluator = case.evaluator(lib)
            score(evaluator)
            return evaluator.ious, evaluator.eval["precision"], evaluator.eval["recall"], evaluator.stats

        assert_same(scenario)
        assert_parity(case.dataset, case.results, iou_type)  # `evaluate` computes in float64, or else in float32.


@pytest.mark.filterwarnings("ignore")
def test_a_false_positive_whose_float16_area_overflows():
    gt = {"images": [{"id": 1}], "categories": [{"id": 1}]}
    gt["annotations"] = [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 20, 20], "area": 400, "iscrowd": 0}]
    boxes = {0.9: [100, 100, 300, 300], 0.5: [0, 0, 20, 20]}
    results = [{"image_id": 1, "category_id": 1, "score": s, "bbox": list(np.float16(b))} for s, b in boxes.items()]
    score(reference := Case("bbox", gt, results).evaluator(REFERENCE))
    expected = 0.5 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 1  # NumPy 1 compares in float64.
    assert reference.stats[0] == pytest.approx(expected)
    assert_same(lambda lib: score(Case("bbox", gt, results).evaluator(lib)))
    assert evaluate(gt, results).stats["AP"] == pytest.approx(0.5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("box", [[0, 1, 32, 32], np.longdouble([0, 0.1, 32, 32])], ids=["int", "longdouble"])
@pytest.mark.parametrize("as_given", [np.int64, np.float16])
def test_whole_numbers_beside_a_person_without_labelled_keypoints(box, as_given):
    ids = {"image_id": 1, "category_id": 1}
    person = ids | {"id": 1, "bbox": box, "area": 1024, "iscrowd": 0, "keypoints": [0] * 51, "num_keypoints": 0}
    gt = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [person]}
    poses = np.random.default_rng(0).integers(30, 130, (20, 51)).tolist()
    results = [ids | {"score": 0.5, "bbox": [0, 0, 9, 9], "keypoints": as_given(pose)} for pose in poses]

    def scenario(lib):
        score(evaluator := Case("keypoints", gt, results).evaluator(lib))
        return evaluator.ious

    assert_same(scenario)
