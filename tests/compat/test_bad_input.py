"""Input on which pycocotools crashes, hangs or scores nonsense gets the right value, or an error that says where."""

import copy
import itertools
import json
import pickle
import re
import tracemalloc

import numpy as np
import pytest

import hotcoco
from hotcoco import COCO, COCOeval, HotcocoWarning, mask
from tests.support.ways_in import PIXELS, SIZE, Sample, assert_right, compressed, finish, runs

pytestmark = pytest.mark.filterwarnings("error")

NAN, INFINITY = float("nan"), float("inf")
SOUND = compressed([10, 10, 40, 40])


def assert_refused(way, sample, side, row, *words, kind=ValueError):
    with pytest.raises(kind) as caught:
        way.score(sample)
    assert "evaluate" not in way.name or isinstance(caught.value, ValueError)
    assert re.search(re.escape(way.place(side, row)) + r"\b", str(caught.value))
    assert [word for word in words if word not in str(caught.value)] == []


def rows_read(way, paired, alone):
    """`computeIoU`, called by itself, does not look into a cell that has only one side."""
    return paired if "cells" in way.name else [*paired, alone]


def with_change(iou_type, side, row, **change):
    sample = Sample.make(iou_type)
    getattr(sample, side)[row].update(change)
    return sample


# The right value


@pytest.mark.parametrize("arrange", [np.asfortranarray, lambda boxes: np.repeat(boxes, 2, axis=1)[:, ::2]])
def test_boxes_in_any_memory_order(arrange):
    boxes = np.array([[0, 0, 2, 2], [0, 0, 2, 4], [3, 3, 1, 1]], float)
    assert mask.iou(arrange(boxes), arrange(boxes[:2]), [0, 0]).tolist() == [[1, 0.5], [0.5, 1], [0, 0]]
    assert mask.area(mask.frPyObjects(arrange(boxes), 5, 5)).tolist() == [4, 8, 1]


@pytest.mark.parametrize("counts", [[2, 0, 3, 4, 0, 3, 4], [0, 0, 5, 7, 4], [5, 7, 4, 0, 0], [5, 0, 0, 7, 2, 0, 2]])
def test_runs_of_no_length(counts):
    plain, padded = ({"size": [4, 4], "counts": each} for each in ([5, 7, 4], counts))
    for rle in (padded, mask.frPyObjects(padded, 4, 4)):
        assert mask.decode(rle).ravel("F").tolist() == [0] * 5 + [1] * 7 + [0] * 4
        assert (mask.area(rle), mask.toBbox(rle).tolist()) == (7, [1, 0, 2, 4])
        assert mask.iou([rle], [plain, rle], [0, 0]).tolist() == [[1, 1]]
        assert mask.merge([rle, plain]) == mask.merge([rle, rle], True) == mask.frPyObjects(plain, 4, 4)


def test_runs_of_no_length_are_scored(way):
    sample = Sample.make("segm")
    for annotation in sample.objects:
        annotation["segmentation"] = runs(annotation["bbox"])
        annotation["segmentation"]["counts"][3:3] = [0, 0]
    assert_right(way.score(sample))


READERS = {
    "decode": lambda rle: mask.decode(rle).tolist(),
    "area": lambda rle: mask.area([SOUND, rle]).tolist(),
    "toBbox": lambda rle: mask.toBbox(rle).tolist(),
    "merge of one": lambda rle: mask.merge([rle]),
    "merge": lambda rle: mask.merge([rle | {"counts": [PIXELS]}, rle]),
    "iou as dt": lambda rle: mask.iou([rle], [SOUND], [0]).tolist(),
    "iou as gt": lambda rle: mask.iou([SOUND | {"counts": [PIXELS]}], [rle], [0]).tolist(),
    "annToMask": lambda rle: COCO().annToMask({"id": 5, "segmentation": rle}).tolist(),
}
SHORT = runs([10, 10, 40, 40]) | {"counts": runs([10, 10, 40, 40])["counts"][:-1]}
SHORT_STRING = SHORT | {"counts": mask.frPyObjects(SHORT, *SIZE)["counts"].decode()}


@pytest.mark.parametrize("rle", [SHORT, SHORT_STRING], ids=["list", "string"])
@pytest.mark.parametrize("reader", READERS)
def test_counts_that_stop_short(reader, rle):
    expected = READERS[reader](SOUND)
    with pytest.warns(HotcocoWarning, match="stop short") as caught:
        assert READERS[reader](rle) == expected
    assert [warning.filename for warning in caught] == [__file__]


def test_fr_py_objects_encodes_short_counts_as_given():
    assert mask.frPyObjects({"size": [4, 4], "counts": [2, 3]}, 4, 4)["counts"] == b"23"


@pytest.mark.parametrize("rle", [SHORT, SHORT_STRING], ids=["list", "string"])
@pytest.mark.parametrize(("side", "row"), [("objects", 0), ("results", 1)])
def test_counts_that_stop_short_are_scored(way, side, row, rle):
    with pytest.warns(HotcocoWarning, match="stop short") as caught:
        assert_right(way.score(with_change("segm", side, row, segmentation=rle)))
    assert "cells" in way.name or way.place(side, row) in str(caught[0].message)
    assert len(caught) == 1 or ("COCOeval" in way.name and side == "results")  # From loadRes, then from evaluate.


# Broken masks

BROKEN_RLES = {
    "overrun": (SOUND | {"counts": [5, PIXELS]}, "overrun"),
    "overrun in a string": (SOUND | {"counts": SOUND["counts"] + "9"}, "overrun"),
    "negative": (SOUND | {"counts": [5, -1, PIXELS - 4]}, "negative"),
    "negative in a string": (SOUND | {"counts": "5O"}, "negative"),
    "illegal character": (SOUND | {"counts": "5 5"}, "illegal character"),
    "not ASCII": (SOUND | {"counts": "5é"}, "illegal character"),
    "cut off": (SOUND | {"counts": "5P"}, "cut off"),
    "str(bytes)": (SOUND | {"counts": str(SOUND["counts"].encode())}, "str(bytes)"),
    "negative size": (SOUND | {"size": [-120, -150]}, "negative"),
    "2^32 pixels": (SOUND | {"size": [2**16, 2**16]}, "2^32"),
}
BAD_COORDINATES = [NAN, INFINITY, -INFINITY, 10**7 + 1, -1e30, None]


@pytest.mark.parametrize("fault", BROKEN_RLES)
@pytest.mark.parametrize("reader", READERS)
def test_a_broken_rle_in_every_function(reader, fault):
    rle, cause = BROKEN_RLES[fault]
    with pytest.raises(ValueError, match=re.escape(cause)):
        READERS[reader](rle)


@pytest.mark.parametrize("fault", ["overrun", "negative"])
def test_broken_counts_are_not_compressed(fault):
    with pytest.raises(ValueError, match=fault):
        mask.frPyObjects(BROKEN_RLES[fault][0], *SIZE)


@pytest.mark.parametrize("fault", BROKEN_RLES)
def test_a_broken_rle_wherever_it_is(way, fault):
    """Matched, far from everything, or alone in its cell. Results with boxes are not decoded when they are loaded."""
    rle, cause = BROKEN_RLES[fault]
    for side, rows in (("objects", rows_read(way, [0], 2)), ("results", rows_read(way, [0, 1], 3))):
        for row, with_boxes in itertools.product(rows, (False, True)):
            sample = with_change("segm", side, row, segmentation=rle)
            for result in sample.results if with_boxes else ():
                result["bbox"] = [0, 0, 9, 9]
            assert_refused(way, sample, side, row, "segmentation", cause)


@pytest.mark.parametrize("value", BAD_COORDINATES)
def test_a_bad_coordinate(value):
    with pytest.raises(ValueError, match="coordinate"):
        mask.frPyObjects([[0, 0, 5, 0, 5, 5], [0, 0, value, 0, 5, 5]], 9, 9)
    with pytest.raises(ValueError, match="coordinate"):
        mask.frPyObjects(np.array([[0, 0, 5, value]], float), 9, 9)


def test_coordinates_at_the_limit():
    assert mask.area(mask.frPyObjects([[-1e7, -1e7, 1e7, -1e7, 1e7, 1e7, -1e7, 1e7]], 9, 9)) == 81


@pytest.mark.parametrize("value", BAD_COORDINATES)
def test_a_bad_coordinate_in_an_evaluation(way, value):
    for row in rows_read(way, [0], 2):
        sample = with_change("segm", "objects", row, segmentation=[[0, 0, value, 0, 5, 5]])
        assert_refused(way, sample, "objects", row, "segmentation", "coordinate")


def test_a_box_that_is_too_large_to_stand_for_its_mask(way):
    for row in rows_read(way, [1], 3):
        sample = with_change("bbox", "results", row, bbox=[0, 0, 1e9, 5])
        assert_refused(way, Sample("segm", sample.dataset, sample.results), "results", row, "coordinate")


@pytest.mark.parametrize("size", [(-1, 150), (2**16, 2**16)])
def test_an_image_of_an_impossible_size(way, size):
    sample = Sample.make("segm")
    sample.dataset["images"][0].update(height=size[0], width=size[1])
    assert_refused(way, sample, "objects", 0, "segmentation", str(list(size)))


@pytest.mark.parametrize(
    ("shape", "kind", "cause"),
    [([], IndexError, "empty"), ([[1, 2, 30, 40]], TypeError, "might be a box"), ([1, 2] * 3, TypeError, "flat list")],
)
def test_what_is_no_polygon(way, shape, kind, cause):
    assert_refused(way, with_change("segm", "objects", 1, segmentation=shape), "objects", 1, cause, kind=kind)
    with pytest.raises(kind, match=cause):
        mask.frPyObjects(shape, *SIZE)


# Limits


def peak_bytes_of_refusal(call, match):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=match):
            call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "call",
    [
        lambda: mask.decode({"size": [2**16, 2**16], "counts": "0"}),
        lambda: mask.decode({"size": [2**63, 2], "counts": "0"}),
        lambda: mask.frPyObjects([[0, 0, 9e4, 0, 9e4, 9e4]], 10**5, 10**5),
        lambda: mask.encode(np.broadcast_to(np.uint8(0), (2**16, 2**16))),
        lambda: mask.encode(np.broadcast_to(0.0, (2**16, 2**16, 1))),
    ],
)
def test_too_many_pixels_are_refused_before_any_is_made(call):
    assert peak_bytes_of_refusal(call, r"2\^32") < 2**20


def test_the_largest_mask():
    full = {"size": [2**16 - 1, 2**16 + 1], "counts": [0, 2**32 - 1]}
    assert (mask.area(full), mask.toBbox(full).tolist()) == (2**32 - 1, [0, 0, 2**16 + 1, 2**16 - 1])
    assert mask.iou([full], [mask.merge([full, full])], [0]) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("place", ["info", "annotation"])
def test_nesting_is_limited_to_500_levels(tmp_path, place, encoding):
    dataset, path = Sample.make().dataset, tmp_path / "deep.json"
    (dataset if place == "info" else dataset["annotations"][1])["extra"] = "HERE"

    def load(depth):
        inner = depth - (1 if place == "info" else 3)
        path.write_text(json.dumps(dataset).replace('"HERE"', "[" * inner + "]" * inner), encoding)
        return COCO(path)

    assert len(load(500).anns) == 3
    for depth in (501, 10**6):
        assert peak_bytes_of_refusal(lambda depth=depth: load(depth), "deep.json.* 500 levels") < 2**25


# Boxes, keypoints and other fields


@pytest.mark.parametrize("box", [[], [1, 2, 3], [1, 2, 3, 4, 5], [1, None, 3, 4], ["a"] * 4, None, {"x": 1}], ids=str)
@pytest.mark.parametrize("side", ["objects", "results"])
def test_a_box_that_is_not_four_numbers(way, side, box):
    assert_refused(way, with_change("bbox", side, 1, bbox=box), side, 1, "bbox", "four numbers")


@pytest.mark.parametrize("boxes", [[[1, 2, 3]], [[1, 2, 3, 4, 5]], [[1, None, 3, 4]], np.ones((1, 5))], ids=str)
def test_iou_of_a_box_that_is_not_four_numbers(boxes):
    with pytest.raises(ValueError, match="Nx4"):
        mask.iou(boxes, [[1, 2, 3, 4]], [0])


def test_rotated_boxes_pass_through_load_res(tmp_path):
    class Rotated(COCOeval):
        def computeIoU(self, *cell):
            dts, gts = ([each["bbox"][:4] for each in side[cell]] for side in (self._dts, self._gts))
            return mask.iou(dts, gts, [0] * len(gts))

    sample = Sample.make()
    for item in sample.objects + sample.results:
        item["bbox"] = [*item["bbox"], 45]
    for gt, dt in (sample.save(tmp_path), (sample.dataset, sample.results)):
        truth = COCO(gt)
        assert_right(finish(Rotated(truth, truth.loadRes(dt), "bbox")))


@pytest.mark.parametrize("keypoints", [[1, 2, 2], [1] * 50, [1] * 54, [[1, 2, 2]] * 17, [None] * 51], ids=len)
@pytest.mark.parametrize(("side", "row"), [("objects", 0), ("objects", 1), ("results", 0), ("results", 2)])
def test_keypoints_that_do_not_fit_the_sigmas(way, side, row, keypoints):
    assert_refused(way, with_change("keypoints", side, row, keypoints=keypoints), side, row, "keypoints")


def test_another_skeleton_needs_its_sigmas(way):
    sample = Sample.make("keypoints")
    for item in sample.objects + sample.results:
        item["keypoints"] = item["keypoints"][:42]
    assert_refused(way, sample, "objects", 0, "17 sigmas", "42 values")


@pytest.mark.parametrize(
    ("iou_type", "side", "field"),
    [
        *((iou_type, "results", "score") for iou_type in ("bbox", "segm", "keypoints")),
        *(("bbox", side, field) for side in ("objects", "results") for field in ("bbox", "image_id", "category_id")),
        *(("segm", side, "segmentation") for side in ("objects", "results")),
        *(("keypoints", side, "keypoints") for side in ("objects", "results")),
    ],
)
def test_a_missing_field(way, iou_type, side, field):
    sample = Sample.make(iou_type)
    del getattr(sample, side)[1][field]
    assert_refused(way, sample, side, 1, f"has no '{field}'", kind=KeyError)


@pytest.mark.parametrize("score", [None, "0.9", [0.9]], ids=str)
def test_a_score_that_is_no_number(way, score):
    assert_refused(way, with_change("bbox", "results", 2, score=score), "results", 2, "score", kind=TypeError)


@pytest.mark.parametrize(("image", "cause"), [(99, "lacks"), ("1", "of type int")])
def test_results_on_an_unknown_image(way, image, cause):
    sample = with_change("bbox", "results", 3, image_id=image)
    assert_refused(way, sample, "results", 3, "do not correspond to current coco set", cause, kind=AssertionError)


def test_the_errors_that_callers_catch():
    truth = COCO(Sample.make().dataset)
    with pytest.raises(IndexError, match="empty"):
        truth.loadRes([])
    for load in (truth.loadAnns, truth.loadImgs, truth.loadCats):
        with pytest.raises(KeyError):
            load([404])
    with pytest.raises(ValueError, match="iouType"):
        COCOeval(truth, truth, "boxes")


def test_negative_max_dets_are_refused():
    sample = Sample.make()
    truth = COCO(sample.dataset)
    evaluator = COCOeval(truth, truth.loadRes(sample.results), "bbox")
    evaluator.params.maxDets = [-1, 10, 100]
    with pytest.raises(ValueError, match="negative"):
        finish(evaluator)


def test_errors_can_leave_a_worker_process():
    sample = with_change("bbox", "results", 1, bbox=[1, 2, 3])
    with pytest.raises(ValueError) as caught:
        hotcoco.evaluate(sample.dataset, sample.results)
    twin = pickle.loads(pickle.dumps(caught.value))
    assert (type(twin), str(twin)) == (caught.type, str(caught.value))


# Slips in files

SLIPS = {
    "wrapped in an object": lambda results: json.dumps({"predictions": results}),
    "single result": lambda results: json.dumps(results[0]),
    "swapped": lambda _: json.dumps(Sample.make().dataset),
    "JSON Lines": lambda results: "\n".join(map(json.dumps, results)),
    "empty": lambda _: "\n",
    "double quotes": str,
    "epoch 3": lambda results: "// epoch 3\n" + json.dumps(results),
    "DOCTYPE": lambda _: "<!DOCTYPE html><title>Not found</title>",
}


@pytest.mark.parametrize("cause", SLIPS)
def test_a_slip_in_the_results_file(tmp_path, cause):
    sample = Sample.make()
    gt, dt = sample.save(tmp_path)
    dt.write_text(SLIPS[cause](sample.results))
    with pytest.raises(ValueError, match=f"guesses.json.*{cause}"):
        hotcoco.evaluate(gt, dt)
    with pytest.raises((json.JSONDecodeError, AssertionError), match=f"guesses.json.*{cause}"):
        COCO(gt).loadRes(dt)


def test_results_given_as_ground_truth(tmp_path):
    gt, dt = Sample.make().save(tmp_path)
    with pytest.raises(ValueError, match=r"guesses\.json.*swapped"):
        hotcoco.evaluate(dt, gt)
    with pytest.raises(AssertionError, match=r"guesses\.json.*swapped"):
        COCO(dt)


def test_a_file_cut_off_anywhere(tmp_path):
    annotation = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [-1.5, 2e-9], "iscrowd": False, "note": "é\n"}
    text, path = json.dumps({"annotations": [annotation] * 2, "images": [{"id": None}]}), tmp_path / "cut.json"
    for length in range(1, len(text)):
        path.write_text(text[:length])
        with pytest.raises(ValueError, match=r"cut\.json.*truncated"):
            COCO(path)


# After a failure


@pytest.mark.parametrize("from_files", [False, True])
@pytest.mark.parametrize("side", ["objects", "results"])
def test_a_failed_evaluation_can_be_mended_and_run_again(tmp_path, side, from_files):
    sample = with_change("segm", side, 1, segmentation=BROKEN_RLES["overrun"][0])
    for result, boxed in zip(sample.results, Sample.make().results, strict=True):
        result["bbox"] = boxed["bbox"]
    gt, dt = sample.save(tmp_path) if from_files else (sample.dataset, sample.results)
    truth = COCO(gt)
    evaluator = COCOeval(truth, truth.loadRes(dt), "segm")
    with pytest.raises(ValueError, match="overrun"):
        evaluator.evaluate()
    assert_right(finish(COCOeval(truth, evaluator.cocoDt, "bbox")))
    broken = truth.anns[702] if side == "objects" else evaluator.cocoDt.anns[2]
    assert broken["segmentation"] == BROKEN_RLES["overrun"][0]
    broken["segmentation"] = compressed(broken["bbox"])
    assert_right(finish(evaluator))


def test_failed_calls_leave_a_coco_as_it_was():
    sample = Sample.make()
    truth, before = COCO(sample.dataset), copy.deepcopy(sample)
    with pytest.raises(AssertionError):
        truth.loadRes([*sample.results, sample.results[0] | {"image_id": 99}])
    assert sample == before
    truth.dataset["annotations"].append({"id": 9})
    with pytest.raises(KeyError, match="annotation 9 has no 'image_id'"):
        truth.createIndex()
    assert_right(finish(COCOeval(truth, truth.loadRes(sample.results), "bbox")))


def test_an_empty_list_of_polygons_raises_the_very_built_in_error():
    coco = COCO({"images": [{"id": 1, "height": 9, "width": 9}], "categories": [], "annotations": []})
    for convert in (coco.annToRLE, coco.annToMask):
        with pytest.raises(IndexError) as caught:
            convert({"image_id": 1, "segmentation": []})
        assert type(caught.value) is IndexError
