"""Input on which pycocotools has an accident gets the right score from `evaluate` and `StreamingEval`."""

import contextlib
import io as text_io
import json
import tracemalloc
import warnings

import numpy as np
import pytest

import hotcoco
from hotcoco import COCO, HotcocoWarning, InputError, StreamingEval, evaluate, io, mask
from hotcoco._core import pipeline
from hotcoco._protocols import PROTOCOLS
from tests.support.streams import example, fed, pairs_of

pytestmark = pytest.mark.filterwarnings("error")

NAN, INF = float("nan"), float("inf")
BOX, ELSEWHERE = [50, 60, 100, 80], [300, 60, 100, 80]
FOUND = {"image_id": 1, "category_id": 1, "score": 0.9, "bbox": BOX}
POSE = [value for point in range(17) for value in (60 + 4 * point, 70 + 3 * point, 2)]


def dataset(*objects):
    annotations = [{"id": n, "image_id": 1, "category_id": 1, "bbox": BOX} | each for n, each in enumerate(objects, 1)]
    return {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": annotations}


def streamed(gt, results, **options):
    return fed(
        StreamingEval(gt=gt, box_format="xywh", keep_shapes=True, **options), pairs_of(gt, results, ids_only=True)
    ).compute()


def as_coco(gt, results, *arguments, **options):
    with contextlib.redirect_stdout(text_io.StringIO()), np.errstate(all="ignore"):
        truth = COCO(gt)
        found = truth.loadRes(results)
    return evaluate(truth, found, *arguments, **options)


DOORS = pytest.mark.parametrize("door", [evaluate, streamed, as_coco])


@pytest.mark.parametrize("door", [evaluate, streamed])
def test_an_object_with_id_0_can_be_found(door):
    result = door(dataset({"id": 0}), [FOUND])
    assert result.stats["AR100"] == 1
    assert result.matches().detections["gt_id"].tolist() == [0]


@pytest.mark.parametrize("door", [evaluate, streamed])
def test_matches_keep_ids_that_are_no_numbers(door):
    result = door(dataset({"id": "first"}, {"id": 2**70, "bbox": ELSEWHERE}), [FOUND])
    assert result.matches().objects["id"].tolist() == ["first", 2**70]


def test_0_d_arrays_in_results_are_numbers():
    wrapped = {key: np.array(value) for key, value in FOUND.items()} | {"bbox": list(map(np.array, BOX))}
    assert evaluate(dataset({}), [wrapped]).stats["AR100"] == 1


def test_bad_input_has_a_public_type_and_a_bug_keeps_its_own(monkeypatch):
    with pytest.raises(hotcoco.MissingFieldError, match="has no 'category_id'"):
        evaluate(dataset({}), [{"image_id": 1, "score": 1, "bbox": BOX}])
    monkeypatch.setattr(pipeline, "match_cells", lambda *_: [][0])
    with pytest.raises(IndexError) as caught:
        evaluate(dataset({}), [FOUND])
    assert not isinstance(caught.value, ValueError)


@DOORS
@pytest.mark.parametrize("box", [[NAN] * 4, [NAN, 60, 100, 80], [50, NAN, 100, 80], [50, 60, NAN, 80]], ids=str)
def test_a_box_with_a_nan_is_a_false_positive(door, box):
    with pytest.warns(HotcocoWarning, match="NaN in its bbox"):
        result = door(dataset({}), [FOUND | {"bbox": box}, FOUND | {"score": 0.5}])
    assert result.stats["AP"] == pytest.approx(0.5)
    assert result.confusion_matrix(0.1).tolist() == [[1, 0], [1, 0]]


@pytest.mark.parametrize("box", [[-INF, -INF, INF, INF], [0, 0, INF, INF], [150, 60, -100, 80]], ids=str)
def test_a_box_with_an_impossible_area_is_a_false_positive(box):
    warnings.simplefilter("ignore", HotcocoWarning)
    assert evaluate(dataset({}), [FOUND | {"bbox": box}, FOUND | {"score": 0.5}]).stats["AP"] == pytest.approx(0.5)


SHAPES = {"bbox": BOX, "obb": [0, 0, 90, 0, 90, 90, 0, 90], "keypoints": POSE}
RUNS = [
    (name, iou_type)
    for name, protocol in PROTOCOLS.items()
    for iou_type in SHAPES
    if iou_type in (protocol.geometries or SHAPES)
]


@pytest.mark.parametrize(("protocol", "iou_type"), RUNS)
def test_a_nan_matches_nothing_under_any_rules(protocol, iou_type):
    warnings.simplefilter("ignore", HotcocoWarning)
    options = {"protocol": protocol, "sigmas": "coco" if iou_type == "keypoints" else None}

    def ap(truth, found):
        gt = dataset(SHAPES | truth)
        gt["images"][0].update(crowdIndex=0.5, neg_category_ids=[], not_exhaustive_category_ids=[])
        gt["categories"][0].update(frequency="f")
        return evaluate(gt, [FOUND | SHAPES | found], iou_type, **options).stats["AP"]

    shape = SHAPES[iou_type]
    assert ap({}, {}) > 0.99
    assert ap({}, {"score": NAN}) == 0
    for broken in ([NAN, *shape[1:]], [NAN] * len(shape)):
        assert ap({}, {iou_type: broken}) == 0
    assert ap({iou_type: [NAN, *shape[1:]]}, {}) == 0


def test_a_nan_at_a_point_that_is_not_labelled_does_no_harm():
    gt = dataset({"keypoints": [NAN, NAN, 0, *POSE[3:]]})
    with pytest.warns(HotcocoWarning, match="NaN"):
        assert evaluate(gt, [FOUND | {"keypoints": POSE}], "keypoints").stats["AR"] == 1


def from_a_file(folder):
    def door(gt, results):
        (folder / "gt.json").write_text(json.dumps(gt))
        return evaluate(folder / "gt.json", results)

    return door


@pytest.mark.parametrize("shared", [1, "a"])
def test_annotations_that_share_an_id_each_count_once(shared, tmp_path):
    gt = dataset({"id": shared}, {"id": shared, "bbox": ELSEWHERE})
    for door in (evaluate, streamed, as_coco, from_a_file(tmp_path)):
        assert door(gt, [FOUND, FOUND | {"bbox": ELSEWHERE, "score": 0.8}]).stats["AP"] == pytest.approx(1)
        assert door(gt, [FOUND]).stats["AR100"] == 0.5


def test_writing_keeps_annotations_that_share_an_id(tmp_path):
    with pytest.warns(HotcocoWarning, match="new ids"):
        io.write(dataset({"id": 7}, {"id": 7, "bbox": ELSEWHERE}), tmp_path / "copy.json")
    written = json.loads((tmp_path / "copy.json").read_text())["annotations"]
    assert [(each["id"], each["bbox"]) for each in written] == [(1, BOX), (2, ELSEWHERE)]


@pytest.mark.parametrize(("part", "field"), [("images", "file_name"), ("categories", "name")])
def test_two_records_with_one_id_are_refused(part, field):
    gt = dataset({}) | {part: [{"id": 1, field: "hen"}, {"id": 1, field: "hen"}]}
    assert evaluate(gt, [FOUND]).stats["AR100"] == 1
    gt[part][1][field] = "fox"
    with pytest.raises(InputError, match="'hen' and 'fox' both have the id 1"):
        evaluate(gt, [FOUND])


@pytest.mark.parametrize("retyped", [{"image_id": "1"}, {"category_id": "1"}], ids=str)
def test_an_id_of_another_type_means_the_listed_one(retyped, tmp_path):
    for door in (evaluate, streamed, from_a_file(tmp_path)):
        assert door(dataset(retyped), [FOUND | {"category_id": "1"}]).stats["AR100"] == 1
    with pytest.warns(HotcocoWarning, match="left out"):  # The `COCO` speaks for `COCOeval`.
        assert as_coco(dataset(retyped), [FOUND]).stats["AR100"] == 1


@DOORS
@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.float16])
def test_a_false_positive_counts_in_a_narrow_type(door, kind):
    side = 255 if kind is np.uint8 else 300 if kind is np.float16 else 200
    found = [FOUND | {"bbox": list(kind([0, 0, side, side]))}, FOUND | {"score": 0.5}]
    stats = door(dataset({}), found).stats
    assert (stats["AP"], stats["APm"]) == pytest.approx((0.5, 1))


@pytest.mark.parametrize("area", [-1, NAN, np.float16("inf"), None])
def test_an_object_whose_area_is_impossible_has_that_of_its_shape(area):
    gt = dataset({"area": area, "bbox": np.int16([0, 0, 200, 200])})
    for door in (evaluate, streamed):
        stats = door(gt, [FOUND | {"bbox": [0, 0, 200, 200]}]).stats
        assert (stats["ARs"], stats["ARm"], stats["ARl"]) == (-1, -1, 1)


def test_pooled_poses_are_compared():
    gt, results = example("keypoints")
    assert evaluate(gt, results, "keypoints", class_agnostic=True).stats == evaluate(gt, results, "keypoints").stats


def test_a_person_without_an_area_fills_a_share_of_the_box():
    gt, found = dataset({"keypoints": POSE}), [FOUND | {"keypoints": POSE}]
    area = 100 * 80 * 0.53
    assert evaluate(gt, found, "keypoints", area_ranges={"exact": (area, area)}).stats["AR_exact"] == 1


@pytest.mark.parametrize("door", [evaluate, streamed])
def test_any_label_takes_part_where_classes_are_ignored(door):
    assert door(dataset({}), [FOUND | {"category_id": 0}], class_agnostic=True).stats["AR100"] == 1


@pytest.mark.parametrize("iou_type", ["segm", "boundary"])
@pytest.mark.parametrize("category", [1, 2])
def test_a_mask_of_another_size_is_refused(iou_type, category):
    gt = dataset({"segmentation": [[0, 0, 9, 0, 9, 9]]})
    gt["images"][0].update(height=20, width=30)
    gt["categories"].append({"id": 2})
    found = FOUND | {"category_id": category, "segmentation": mask.encode(np.ones((30, 20), bool))}
    with pytest.raises(InputError, match=r"annotation 1, segmentation: its size is \[30, 20\].*\[20, 30\]"):
        evaluate(gt, [found], iou_type)


def test_classes_without_objects_take_little_memory_and_change_no_bit():
    gt, results = example()
    expected = evaluate(gt, results)
    gt["categories"] = [{"id": -n} for n in range(1, 2001)] + gt["categories"]
    tracemalloc.start()
    result = evaluate(gt, results)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 4000
    assert result._scores.precision.nbytes == expected._scores.precision.nbytes  # It is mapped, so it is not traced.
    assert result.stats == expected.stats
    assert result.per_class[2000:] == expected.per_class
    assert result.per_class[0]["AP"] is None
    np.testing.assert_array_equal(result.curves().precision[2000:], expected.curves().precision)


def federated(gt):
    image = {"id": 1, "neg_category_ids": [], "not_exhaustive_category_ids": []}
    return gt | {"images": [image], "categories": [{"id": 1, "frequency": "f"}]}


@DOORS
@pytest.mark.parametrize("protocol", ["coco", "lvis"])
def test_no_false_positive_is_too_large_to_count(door, protocol):
    warnings.simplefilter("ignore", HotcocoWarning)
    huge = {"bbox": [0, 0, 2e5, 2e5]}
    stats = door(federated(dataset({})), [FOUND | huge, FOUND | {"score": 0.5}], protocol=protocol).stats
    assert stats["AP"] == pytest.approx(0.5)


@DOORS
@pytest.mark.parametrize(("protocol", "field"), [("coco", "iscrowd"), ("lvis", "ignore")])
def test_a_flag_in_quotes_means_its_number(door, protocol, field):
    warnings.simplefilter("ignore", HotcocoWarning)
    gt = federated(dataset({field: "0"}, {field: "1", "bbox": ELSEWHERE}))
    assert door(gt, [FOUND], protocol=protocol).stats["AP"] == pytest.approx(1)


@DOORS
@pytest.mark.parametrize("area", [-1, NAN, INF])
def test_lvis_keeps_an_object_whose_area_is_a_placeholder(door, area):
    gt = federated(dataset({"area": area}))
    assert door(gt, [FOUND], protocol="lvis").stats["APm"] == pytest.approx(1)
