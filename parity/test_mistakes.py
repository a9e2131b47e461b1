"""Input that is probably a mistake gets pycocotools' result, and one warning."""

import numpy as np
import pytest

from hotcoco.testing import assert_parity
from parity.cases import IOU_TYPES, fixed_case
from parity.sides import REFERENCE, assert_same
from parity.steps import score

NAN = float("nan")
SQUARES = [REFERENCE.mask.encode(np.ones((side, side), np.uint8, order="F")) for side in (3, 5)]


def warnings_of(case, folder, **params):
    def scenario(lib):
        ev = case.evaluator(lib, folder)
        vars(ev.params).update(params)
        return score(ev), ev.ious, ev.evalImgs

    return assert_same(scenario)


@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_sound_input_gets_no_warning(folder, iou_type):
    assert warnings_of(fixed_case(iou_type), folder) == []


@pytest.mark.parametrize(
    ("side", "change", "named"),
    [
        ("objects", {"id": 0}, "id 0"),
        ("objects", {"id": 7}, "7"),
        ("objects", {"image_id": "2"}, "image_id '2'"),
        ("objects", {"category_id": "1"}, "category_id '1'"),
        ("objects", {"bbox": [1, NAN, 3, 4]}, "NaN"),
        ("results", {"bbox": [1, 2, NAN, 4]}, "NaN"),
        ("results", {"score": NAN}, "NaN"),
        ("results", {"category_id": 44}, "44"),
        ("results", {"category_id": "1"}, "'1'"),
    ],
    ids=str,
)
def test_a_mistake_in_the_annotations(folder, side, change, named):
    case = fixed_case()
    items = case.results[1:3] if side == "results" else case.dataset["annotations"][1:2]
    for item in items:
        item.update(change)
    [message] = warnings_of(case, folder)
    assert named in message


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("position", [0, 1, 2, 24, 49])
def test_a_nan_among_the_keypoints_of_a_result(position):
    case = fixed_case("keypoints")
    case.dataset["annotations"] = [ann | {"area": 10_000} for ann in case.dataset["annotations"][::2]]
    for result in case.results:  # Image 2 has nothing to match, so its areas decide where the results count.
        if result["image_id"] == 2:
            result["score"], result["keypoints"][position] = 1.0, NAN
    assert_parity(case.dataset, case.results, "keypoints")


def test_max_dets_without_100(folder):
    [message] = warnings_of(fixed_case(), folder, maxDets=[1, 10, 300])
    assert "100" in message


def test_a_bare_name_is_searched_as_a_container(folder):
    [message] = assert_same(lambda lib: fixed_case().load(lib, folder)[0].getCatIds(catNms="carrot"))
    assert "carrot" in message


@pytest.mark.parametrize("method", ["getAnnIds", "getImgIds"])
def test_a_bare_string_id_is_read_as_its_characters(folder, method):
    [message] = assert_same(lambda lib: sorted(getattr(fixed_case().load(lib, folder)[0], method)("frame")))
    assert "['frame']" in message


def test_keypoints_without_categories_match_nothing(folder):
    [message] = warnings_of(fixed_case("keypoints"), folder, useCats=0)
    assert "by category" in message


def test_labels_that_are_class_indices(folder):
    case = fixed_case()
    for result in case.results:
        result["category_id"] -= 1
    [message] = warnings_of(case, folder)
    assert "shifted" in message
    assert "category_map" in message


@pytest.mark.parametrize(
    "call",
    [
        lambda mask: mask.iou(SQUARES, SQUARES, [0, 0]),
        lambda mask: mask.merge(SQUARES),
        lambda mask: mask.encode(np.asfortranarray([[0, 1, 2], [1, 2, 2]], np.uint8)),
    ],
    ids=["iou of two sizes", "merge of two sizes", "encode of two values"],
)
def test_a_mistake_in_masks(call):
    assert len(assert_same(lambda lib: call(lib.mask))) == 1


def test_results_of_another_size_than_their_image(folder):
    case = fixed_case("segm")
    for result in case.results[:3]:
        result["segmentation"] = SQUARES[1] | {"counts": SQUARES[1]["counts"].decode()}
    assert len(warnings_of(case, folder)) == 1


@pytest.mark.parametrize("broken", [None, [], [[1, 2]], "text", {"size": [1, 1], "counts": "b'~'"}], ids=str)
def test_a_field_that_is_never_read_may_be_broken(folder, broken):
    case = fixed_case()
    for item in (case.dataset["annotations"][0], case.results[0]):
        item.update(segmentation=broken, keypoints=broken)
    assert warnings_of(case, folder) == []


@pytest.mark.parametrize("change", [{"segmentation": []}, {"bbox": None}, {"area": None}], ids=str)
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_an_annotation_that_is_not_selected_may_be_broken(folder, iou_type, change):
    case = fixed_case(iou_type)
    case.dataset["annotations"][1].update(change)
    assert warnings_of(case, folder, imgIds=[1]) == []
