"""`StreamingEval`: the forms of its input, its errors and warnings, merging, and its memory."""

import copy
import pickle
import pickletools
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest

from hotcoco import COCO, HotcocoWarning, InputError, StreamingEval, evaluate, mask
from tests.support.programs import output
from tests.support.streams import EXAMPLES, assert_same_result, example, fed, pairs_of

pytestmark = pytest.mark.filterwarnings("error")

BOX = [10, 10, 50, 50]
SQUARE = np.pad(np.ones((1, 4, 4), bool), ((0, 0), (1, 1), (2, 2)))
POINTS = np.arange(34.0).reshape(1, 17, 2) * 3
SHAPES = {"bbox": {"boxes": [BOX]}, "segm": {"masks": SQUARE}, "keypoints": {"keypoints": POINTS}}


def hit(image=1, iou_type="bbox", **changes):
    """A prediction that is exactly its target."""
    shape = {"labels": [1], **SHAPES[iou_type]}
    return shape | {"scores": [0.5]} | changes, shape | ({} if image is None else {"image_id": image})


def miss(image=1, **changes):
    return hit(image, boxes=[[60, 60, 99, 99]], **changes)


def evaluator_of(*pairs, iou_type="bbox", **options):
    return fed(StreamingEval(iou_type, **options), pairs)


def ap(evaluator):
    return round(evaluator.compute().stats["AP"], 2)


def example_pairs(iou_type="bbox", **options):
    dataset, results = example(iou_type)
    return dataset, results, pairs_of(dataset, results, iou_type, **options)


# What it computes.


@pytest.mark.parametrize("iou_type", SHAPES)
def test_with_gt_only_the_images_seen_are_scored(iou_type):
    dataset, results, pairs = example_pairs(iou_type, ids_only=True)
    result = fed(StreamingEval(iou_type, gt=dataset, box_format="xywh"), pairs[5:1:-1]).compute()
    assert_same_result(evaluate(dataset, results, iou_type, image_ids=[3, 4, 5, 6]), result)
    assert result.to_dict()["images"] | {"without_detections": 0} == {
        "scored": 4,
        "in_ground_truth": 8,
        "without_detections": 0,
    }


@pytest.mark.parametrize("with_gt", [False, True])
@pytest.mark.parametrize("options", [{}, {"max_dets": 1}, {"class_agnostic": True}], ids=str)
def test_voc_ranks_ties_as_in_results_that_are_in_order_of_image(with_gt, options):
    dataset, results = example()
    results = [each | {"score": round(each["score"], 1)} for each in results]
    for annotation in dataset["annotations"]:
        annotation["difficult"] = int(annotation["id"] % 5 == 0)
    pairs = pairs_of(dataset, results, difficult="difficult")
    evaluator = StreamingEval(gt=dataset if with_gt else None, box_format="xywh", protocol="voc", **options)
    assert_same_result(evaluate(dataset, results, protocol="voc", **options), fed(evaluator, pairs[::-1]).compute())


@pytest.mark.parametrize("with_gt", [False, True])
@pytest.mark.parametrize("category_map", [[1, 3, None], {"0": 1, "1": 3, "2": 18}, np.array([1, 3, 18])], ids=str)
def test_category_map_relabels_the_predictions(with_gt, category_map):
    dataset, results = example()
    results = [each | {"category_id": [1, 3, 18].index(each["category_id"])} for each in results]
    evaluator = StreamingEval(gt=dataset if with_gt else None, box_format="xywh", category_map=category_map)
    expected = evaluate(dataset, results, category_map=category_map)
    assert_same_result(expected, fed(evaluator, pairs_of(dataset, results)).compute())


@pytest.mark.parametrize("with_gt", [False, True])
def test_strings_as_ids_and_labels(with_gt):
    dataset, results = example()
    for record in (*dataset["images"], *dataset["categories"]):
        record["id"] = str(record["id"] * 4)  # As strings, 12 comes before 4.
    for record in (*dataset["annotations"], *results):
        record.update({field: str(record[field] * 4) for field in ("image_id", "category_id")}, score=0.5)
    evaluator = StreamingEval(gt=dataset if with_gt else None, box_format="xywh")
    assert_same_result(evaluate(dataset, results), fed(evaluator, pairs_of(dataset, results)).compute())


@pytest.mark.parametrize("options", [{}, {"class_agnostic": True}, {"protocol": "voc"}, {"gt": example()[0]}])
def test_no_images_give_undefined_scores(options):
    evaluator = StreamingEval(**options)
    evaluator.update([], [])
    assert set(evaluator.compute().stats.values()) == {-1}
    assert evaluator.compute().to_dict()["images"]["scored"] == 0


@pytest.mark.parametrize("iou_type", SHAPES)
@pytest.mark.parametrize("nothing", [[], np.zeros(0), np.zeros((0, 1, 28, 28))], ids=["list", "flat", "shaped"])
def test_an_image_may_lack_either_side(iou_type, nothing):
    prediction, target = hit(1, iou_type)
    no_predictions, no_targets = dict.fromkeys(prediction, nothing), dict.fromkeys(target, nothing)
    for pairs, expected in [
        ([(no_predictions, target)], 0),
        ([({}, target)], 0),
        ([(prediction, no_targets | {"image_id": 0}), (prediction, target)], 0.5),
        ([(no_predictions, no_targets | {"image_id": 0})], -1),
    ]:
        assert ap(fed(StreamingEval(iou_type), pairs, batch_size=1)) == expected


def test_compute_changes_nothing_and_reset_starts_over():
    evaluator = evaluator_of(hit(1))
    first = evaluator.compute()
    assert ap(fed(evaluator, [miss(0)])) == ap(evaluator) == 0.25
    assert first.per_class[0]["num_gt"] == 1
    evaluator.reset()
    assert ap(fed(evaluator, [miss(1)])) == 0


def test_a_streamed_result_says_why_it_has_no_confusion_matrix():
    with pytest.raises(ValueError, match="streaming does not keep"):
        evaluator_of(hit()).compute().confusion_matrix()


def test_torch_is_not_imported(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('imported')")
    prediction, target = hit()
    program = f"import hotcoco; e = hotcoco.StreamingEval(); e.update([{prediction}], [{target}]); e.synchronize()"
    assert output("-c", program + "; print(e.compute().stats['AR1'])", cwd=tmp_path) == "1.0\n"


# The forms of the input.


def one_object(box, found, iou_thrs):
    dataset = {"images": [{"id": 1}], "categories": [{"id": 1}]}
    dataset["annotations"] = [{"id": 1, "image_id": 1, "category_id": 1, "bbox": box}]
    return evaluate(dataset, [{"image_id": 1, "category_id": 1, "bbox": found, "score": 0.5}], iou_thrs=iou_thrs)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("box_format", ["xyxy", "xywh", "cxcywh"])
def test_boxes_become_xywh_in_their_own_float_type(box_format, dtype):
    given = np.array([[25.7, 30.1, 900.3, 700.9]], dtype)
    first, second = np.split(given[0].astype(np.promote_types(dtype, np.float32)), 2)
    if box_format == "cxcywh":
        first, second = first - second / 2, first + second / 2
    xywh = [*first.tolist(), *(second if box_format == "xywh" else second - first).tolist()]
    truth = [-500, -500, 2000, 2000]
    iou = mask.iou([xywh], [truth], [0]).item()
    thresholds = [iou, np.nextafter(iou, 1)]  # Only these very bits pass the first and fail the second.
    pair = hit(boxes=given)[0], hit()[1] | {"boxes": [truth]}
    result = evaluator_of(pair, box_format=box_format, target_box_format="xywh", iou_thrs=thresholds).compute()
    assert result.stats["AR1"] == 0.5
    assert_same_result(one_object(truth, xywh, thresholds), result)


def test_narrow_integer_boxes_do_not_overflow():
    prediction, target = hit(boxes=np.array([BOX], np.uint8))
    assert evaluator_of((prediction, target | {"boxes": prediction["boxes"]})).compute().stats["ARm"] == 1


@pytest.mark.parametrize(
    ("masks", "threshold"),
    [
        (SQUARE[:, None], None),
        (SQUARE.astype(np.uint8) * 255, None),
        (SQUARE.astype(np.int64), None),
        (SQUARE.astype(np.float32), None),
        (np.asfortranarray(SQUARE), None),
        (list(SQUARE), None),
        (SQUARE.tolist(), None),
        ([mask.encode(SQUARE[0])], 0.5),
        ([{"size": (6, 8), "counts": mask.encode(SQUARE[0])["counts"].decode()}], None),
        ([{"size": [6, 8], "counts": [13, 4, 2, 4, 2, 4, 2, 4, 13]}], None),
        (np.where(SQUARE, 0.6, 0.5)[:, None].astype(np.float16), 0.5),
        (np.where(SQUARE, -1.0, -3.0), -2),
        (np.where(SQUARE, 200, 90).astype(np.uint8), 127),
        (SQUARE, 127),
    ],
)
def test_forms_of_masks(masks, threshold):
    evaluator = evaluator_of(hit(1, "segm", masks=masks), iou_type="segm", mask_threshold=threshold, iou_thrs=[1])
    assert ap(evaluator) == 1


def test_forms_of_keypoints():
    triples = np.dstack([POINTS, np.ones((1, 17))])
    for form in (POINTS, triples, triples.reshape(1, 51), triples.ravel(), POINTS.reshape(1, 34), triples.tolist()):
        prediction, target = hit(1, "keypoints", keypoints=form)
        for pair in [(prediction, target), (hit(1, "keypoints")[0], target | {"keypoints": form})]:
            assert ap(evaluator_of(pair, iou_type="keypoints", iou_thrs=[1])) == 1


@pytest.mark.parametrize(
    ("iou_type", "changes", "area"),
    [
        ("bbox", {}, 1600),
        ("bbox", {"area": [7]}, 7),
        ("bbox", {"area": None, "masks": SQUARE}, 1600),
        ("segm", {"boxes": [BOX]}, 16),
        ("keypoints", {"boxes": [BOX]}, 1600 * 0.53),
        ("keypoints", {"keypoints": np.dstack([POINTS, [np.arange(17) < 3]])}, 144),
    ],
)
def test_a_target_without_an_area_takes_that_of_its_geometry(iou_type, changes, area):
    prediction, target = hit(1, iou_type)
    evaluator = evaluator_of((prediction, target | changes), iou_type=iou_type, area_ranges={"exact": (area, area)})
    assert evaluator.compute().stats["AR_exact"] == 1


@pytest.mark.parametrize("image_id", [np.int32(7), np.array(7), np.array([7]), [7], 7.0])
def test_forms_of_ids(image_id):
    evaluator = evaluator_of(miss(image_id, labels=np.array([1.0])))
    assert evaluator.compute().worst_images() == [{"image_id": 7, "num_gt": 1, "misses": 1, "false_positives": 1}]


def test_the_callers_objects_are_neither_changed_nor_kept():
    dataset, results, pairs = example_pairs()
    pairs = [tuple({name: np.array(values) for name, values in side.items()} for side in pair) for pair in pairs]
    for side in (side for pair in pairs for side in pair):
        side["boxes"][:, 2:] += side["boxes"][:, :2]
    before, expected = pickle.dumps((dataset, pairs)), evaluate(dataset, results).stats["AP"]
    category_map, thresholds = {1: 1, 3: 3, 18: 18}, np.linspace(0.5, 0.95, 10)
    evaluators = [StreamingEval(gt=gt, category_map=category_map, iou_thrs=thresholds) for gt in (None, dataset)]
    assert pickle.dumps((dataset, pairs)) == before
    for annotation in dataset["annotations"]:
        annotation["bbox"][2] = 1
    category_map.clear(), thresholds.fill(1)
    before = pickle.dumps(pairs)
    for evaluator in evaluators:
        fed(evaluator, pairs)
    assert pickle.dumps(pairs) == before
    for values in (values for pair in pairs for side in pair for values in side.values()):
        values.fill(0)
    assert [evaluator.compute().stats["AP"] for evaluator in evaluators] == [expected] * 2


# Errors and warnings.

RLE = mask.encode(SQUARE[0])
BAD_FIELDS = [
    ("bbox", "boxes", None, "has no"),
    ("bbox", "boxes", BOX, r"\(N, 4\), not \(4,\)"),
    ("bbox", "boxes", [[*BOX, 1]], r"\(N, 4\)"),
    ("bbox", "boxes", [BOX, BOX], "length is 2"),
    ("bbox", "boxes", [BOX, [1]], "differ in length"),
    ("bbox", "boxes", [["a"] * 4], "must hold numbers"),
    ("bbox", "labels", None, "has no"),
    ("bbox", "labels", [1.5], "neither a whole number"),
    ("bbox", "labels", [None], "neither a whole number"),
    ("bbox", "labels", [[0, 1]], r"\(N,\)"),
    ("segm", "masks", None, "has no"),
    ("segm", "masks", SQUARE * 0.7, "mask_threshold"),
    ("segm", "masks", np.arange(48, dtype=np.uint8).reshape(1, 6, 8), "mask_threshold"),
    ("segm", "masks", SQUARE[0], r"\(N, H, W\)"),
    ("segm", "masks", SQUARE.repeat(2, 0), "length is 2"),
    ("segm", "masks", RLE, "not one RLE"),
    ("segm", "masks", [{"counts": RLE["counts"]}], "'size'"),
    ("segm", "masks", [RLE | {"counts": "~"}], "illegal character"),
    ("segm", "masks", [[[0, 0, 4, 0, 4, 4]]], "polygon"),
    ("keypoints", "keypoints", POINTS[:, :5], "sigmas"),
    ("keypoints", "keypoints", [], "length is 0"),
]
BAD_SIDES = [
    *((side, *case) for case in BAD_FIELDS for side in (0, 1)),
    (0, "bbox", "scores", None, "has no"),
    (0, "bbox", "scores", [0.5, 0.5], "length is 2"),
    (0, "segm", "masks", SQUARE[:, 1:], r"\[5, 8\], but the ground truth has \[6, 8\]"),
    (1, "bbox", "iscrowd", [0, 0], "length is 2"),
    (1, "bbox", "area", ["large"], "must hold numbers"),
]


def assert_refused(evaluator, change, message):
    before = pickle.dumps(evaluator)
    with pytest.raises(ValueError, match=message):
        change(evaluator)
    assert pickle.dumps(evaluator) == before


def feeding(*pairs):
    return lambda evaluator: fed(evaluator, pairs)


@pytest.mark.parametrize(("side", "iou_type", "field", "value", "problem"), BAD_SIDES)
def test_a_bad_field_is_named_and_changes_nothing(side, iou_type, field, value, problem):
    bad = hit(42, iou_type)
    bad[side][field] = value
    message = rf"^image 42\b(?=.*{('prediction', 'target')[side]})(?=.*'{field}')(?=.*{problem})"
    evaluator = evaluator_of(hit(1, iou_type), iou_type=iou_type)
    assert_refused(evaluator, feeding(hit(2, iou_type, labels=[9]), bad), message)


@pytest.mark.parametrize(
    ("predictions", "targets", "message"),
    [
        (*hit(2), "predictions must be a list with a dict for each image, not a dict"),
        ([hit(2)[0]], None, "targets must be a list"),
        ([hit(2)[0]], [], "1 predictions but 0 targets"),
        ([None], [hit(2)[1]], "image 0 of the batch: predictions must hold dicts"),
        ([{}, {}], [hit(2)[1], hit(None)[1]], "image 1 of the batch: the target has no 'image_id'"),
        ([{}], [hit(None)[1]], "image 1 has an 'image_id', but other targets have none"),
        ([{}], [hit([2, 3])[1]], "image 0 of the batch, the target's 'image_id': it must be one id"),
        ([{}], [{"image_id": 2}], "image 2: the target has no 'labels'.*its gt"),
    ],
)
def test_a_bad_batch_changes_nothing(predictions, targets, message):
    assert_refused(evaluator_of(hit(1)), lambda evaluator: evaluator.update(predictions, targets), message)


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (hit(99, "segm"), "image 99: the ground truth lacks this 'image_id'"),
        (hit("1", "segm"), "convert the ids from str"),
        (hit(None, "segm"), "has no 'image_id'"),
        (hit(1, "segm"), r"image 1, the prediction's 'masks'.*ground truth has \[240, 320\]"),
        (hit(1, "segm", masks=np.ones((1, 240, 320)), labels=[5]), "image 1.*'labels'.*no entry for the label 5"),
    ],
)
def test_a_batch_that_does_not_fit_the_gt(pair, message):
    evaluator = StreamingEval("segm", gt=EXAMPLES / "instances.json", category_map={1: 1})
    assert_refused(evaluator, feeding(pair), message)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"iou_type": "boxes"}, ValueError, "iou_type"),
        ({"box_format": "xxyy"}, ValueError, "box_format"),
        ({"target_box_format": ""}, ValueError, "target_box_format"),
        ({"mask_threshold": "0.5"}, ValueError, "mask_threshold"),
        ({"max_det": 5}, TypeError, "unknown option 'max_det'"),
        ({"gt": EXAMPLES / "boxes.json"}, ValueError, "boxes.json"),
        ({"gt": EXAMPLES / "instances.json", "image_ids": [99]}, ValueError, "image_ids has 99"),
    ],
)
def test_bad_settings(options, error, message):
    with pytest.raises(error, match=message):
        StreamingEval(**options)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    ("box", "message"), [([0.1, 0.2, 0.9, 1.02], "normalised"), ([50, 9, 40, 40], "negative size")]
)
def test_doubtful_boxes_warn_once(side, box, message):
    pairs = [hit(image) for image in range(9)]
    for pair in pairs:
        pair[side]["boxes"] = [box]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        evaluator_of(*pairs)
    (warning,) = caught
    assert warning.category is HotcocoWarning
    assert f"image 0: the {('prediction', 'target')[side]}" in str(warning.message)
    assert message in str(warning.message)


def test_labels_that_the_gt_lacks_warn():
    with pytest.warns(HotcocoWarning, match="image 2: the prediction at index 0 has category_id 0.*class indices"):
        evaluator_of(hit(1), hit(2, labels=[0]), gt=EXAMPLES / "instances.json")


def test_a_warning_that_is_an_error_changes_nothing():
    evaluator = evaluator_of(hit(1))
    for pair in (hit(1), hit(2, scores=[np.nan]), hit(2, boxes=[[9, 9, 0, 0]])):
        with pytest.raises(HotcocoWarning):
            fed(evaluator, [miss(3), pair])
    assert ap(evaluator) == 1


# Repeats and merging.


@pytest.mark.parametrize("batch_size", [1, 2])
def test_the_first_copy_of_an_image_wins(batch_size):
    prediction, target = miss(1)
    same_target = {"image_id": np.array([1]), "labels": np.ones(1), "boxes": np.float32([BOX]), "iscrowd": [False]}
    with pytest.warns(HotcocoWarning, match=r"image 1.*reset\(\)"):
        assert ap(fed(StreamingEval(), [(prediction, target), (hit()[0], same_target)], batch_size)) == 0


def test_a_merge_keeps_its_own_copy_without_a_warning():
    ours, theirs = evaluator_of(hit(1)), evaluator_of(miss(1, labels=[7]))
    before = pickle.dumps(theirs)
    assert ours.merge(theirs) is None
    assert ours.compute().to_dict() == evaluator_of(hit(1)).compute().to_dict()
    assert pickle.dumps(theirs) == before


@pytest.mark.parametrize(
    ("iou_type", "change"),
    [
        ("bbox", {"labels": [2]}),
        ("bbox", {"boxes": [[11, 10, 51, 50]]}),
        ("bbox", {"iscrowd": [1]}),
        ("bbox", {"area": [5]}),
        ("segm", {"masks": np.roll(SQUARE, 1)}),
        ("keypoints", {"keypoints": POINTS[:, ::-1]}),
    ],
)
def test_one_id_with_two_ground_truths_is_an_error(iou_type, change):
    first, message = hit(1, iou_type), "image 1 has come with two different ground truths"
    second, other = (first[0], first[1] | change), hit(0, iou_type, labels=[8])
    assert_refused(StreamingEval(iou_type), feeding(first, second), message)
    assert_refused(evaluator_of(first, iou_type=iou_type), feeding(other, second), message)
    theirs = evaluator_of(other, second, iou_type=iou_type)
    assert_refused(evaluator_of(first, iou_type=iou_type), lambda ours: ours.merge(theirs), message)


@pytest.mark.parametrize(
    "setting",
    [
        {"iou_type": "segm"},
        {"protocol": "voc"},
        {"box_format": "xywh"},
        {"target_box_format": "xywh"},
        {"mask_threshold": 0.5},
        {"max_dets": 5},
        {"iou_thrs": [0.5]},
        {"image_ids": [1]},
        {"category_ids": [1]},
        {"class_agnostic": True},
        {"area_ranges": {"tiny": (0, 9)}},
        {"category_map": [0, 1]},
        {"gt": EXAMPLES / "instances.json"},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_merge_refuses_other_settings(setting):
    message = f"different settings.*: {next(iter(setting))} is"
    assert_refused(evaluator_of(hit()), lambda ours: ours.merge(StreamingEval(**setting)), message)


def test_merge_compares_what_the_settings_mean():
    ours = StreamingEval(gt=EXAMPLES / "instances.json", category_ids=[1, 3])
    dataset = COCO(EXAMPLES / "instances.json").dataset
    ours.merge(evaluator_of(hit(), gt=dataset, category_ids=iter([3, 1]), max_dets=[100, 10, 1]))
    assert ours.compute().to_dict()["images"]["scored"] == 1
    dataset["annotations"][0].update(category_id=1, bbox=BOX)
    assert_refused(ours, lambda ours: ours.merge(StreamingEval(gt=dataset, category_ids=[1, 3])), "gt is")
    with pytest.raises(ValueError, match="sigmas is"):
        StreamingEval("keypoints").merge(StreamingEval("keypoints", sigmas=[0.1] * 17))


def test_images_without_ids_are_distinct_and_in_order_of_arrival():
    start = evaluator_of(miss(None))
    ours, theirs = (fed(copy.deepcopy(start), pairs) for pairs in ([miss(None)], [hit(None), hit(None), miss(None)]))
    ours.merge(theirs)
    ours.merge(theirs)
    assert_same_result(evaluator_of(miss(0), miss(1), hit(2), hit(3), miss(4)).compute(), ours.compute())
    assert_refused(ours, lambda ours: ours.merge(evaluator_of(hit(5))), "image 5 has an 'image_id'")


# Pickles and memory.

STORED = Path(__file__).parents[1] / "pickles" / "streaming_format_1.pickle"


def half_fed():
    """What `STORED` holds. That file is never written again: a new format gets a file of its own."""
    evaluators = {}
    for iou_type in SHAPES:
        dataset, _, pairs = example_pairs(iou_type)
        evaluator = StreamingEval(iou_type, gt=None if iou_type == "bbox" else dataset, box_format="xywh", max_dets=2)
        evaluators[iou_type] = fed(evaluator, pairs[:4])
    return evaluators


@pytest.mark.parametrize("iou_type", SHAPES)
def test_a_pickle_of_format_1_opens_and_goes_on(iou_type):
    evaluator, (dataset, results, pairs) = pickle.loads(STORED.read_bytes())[iou_type], example_pairs(iou_type)
    fed(evaluator, pairs[4:]).merge(half_fed()[iou_type])
    assert_same_result(evaluate(dataset, results, iou_type, max_dets=2), evaluator.compute())


def test_a_pickle_names_no_private_class():
    names = {value for code, value, _ in pickletools.genops(pickle.dumps(half_fed(), 3)) if code.name == "GLOBAL"}
    assert {name for name in names if not name.startswith("numpy")} == {"hotcoco.streaming StreamingEval"}


def test_a_later_format_is_refused():
    state = StreamingEval().__getstate__()
    with pytest.raises(ValueError, match="format 4, but this hotcoco reads format 3"):
        StreamingEval.__new__(StreamingEval).__setstate__(state | {"format": state["format"] + 1})


def test_a_subclass_keeps_its_attributes():
    evaluator = StreamingEval()
    evaluator.epoch = 3
    assert copy.copy(evaluator).epoch == 3


def test_many_detections_take_few_bytes_and_keep_their_bits():
    random, num_images = np.random.default_rng(0), 1500
    boxes = random.integers(20, 40, (num_images, 100, 4))
    labels, scores = random.integers(0, 5, (num_images, 100)), random.integers(0, 50, (num_images, 100))
    pairs = [
        (
            {"boxes": boxes[image], "labels": labels[image], "scores": scores[image]},
            {"boxes": boxes[image, :7] + 2, "labels": labels[image, :7], "image_id": image},
        )
        for image in range(num_images)
    ]
    tracemalloc.start()
    try:
        evaluator = fed(StreamingEval(box_format="xywh"), pairs[::-1], 50)
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert max(kept, len(pickle.dumps(evaluator))) <= 32 * scores.size

    def records(side):
        return [
            {"image_id": image, "category_id": label, "bbox": box, "score": score}
            for image, pair in enumerate(pairs)
            for label, box, score in zip(
                *(a.tolist() for a in (pair[side]["labels"], pair[side]["boxes"], scores[image])), strict=False
            )
        ]

    dataset = {"images": [{"id": n} for n in range(num_images)], "categories": [{"id": n} for n in range(5)]}
    dataset["annotations"] = [record | {"id": number} for number, record in enumerate(records(1), 1)]
    assert_same_result(evaluate(dataset, records(0)), evaluator.compute())


def test_labels_keep_their_types():
    target = {"image_id": 1, "boxes": [[0, 0, 9, 9], [20, 0, 29, 9]], "labels": [1, "a"]}
    prediction = {"boxes": [[0, 0, 9, 9]], "scores": [0.9], "labels": [1]}
    evaluator = StreamingEval()
    evaluator.update([prediction], [target])
    assert [(row["id"], row["AR"]) for row in evaluator.compute().per_class] == [(1, 1), ("a", 0)]
    with pytest.raises(InputError, match=r"label '1'.*of type int"):
        evaluator.update([prediction | {"labels": ["1"]}], [target | {"image_id": 2}])


def test_wholly_flat_keypoints_without_visibilities():
    points, evaluator = np.arange(34.0), StreamingEval("keypoints")
    target = {"image_id": 1, "labels": [1], "keypoints": points.reshape(1, 17, 2)}
    evaluator.update([{"keypoints": points, "scores": [1], "labels": [1]}], [target])
    assert evaluator.compute().stats["AR"] == 1
