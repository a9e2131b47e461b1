"""Input on which pycocotools fails, but which has one obvious meaning, gets the right value and no warning."""

import gzip
import json

import numpy as np
import pytest

import hotcoco
from hotcoco import COCO, COCOeval, mask
from tests.support.ways_in import SIZE, Sample, Way, assert_right, bitmap, compressed, finish, outline, runs

pytestmark = pytest.mark.filterwarnings("error")
each_type = pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])

PIXELS = np.array([[0, 1, 1], [0, 1, 0]])
RLE = {"size": [2, 3], "counts": b"231"}
BOX = [10, 10, 40, 40]


@each_type
def test_the_plain_sample(way, iou_type):
    assert_right(way.score(Sample.make(iou_type)))


# Masks


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i8", ">u2", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("order", ["C", "F", "strided", "reversed"])
def test_masks_of_any_order_and_dtype(order, dtype):
    pixels = PIXELS.astype(dtype)
    pixels = {
        "C": pixels,
        "F": np.asfortranarray(pixels),
        "strided": np.repeat(pixels, 2, axis=1)[:, ::2],
        "reversed": pixels[::-1, ::-1].copy()[::-1, ::-1],
    }[order]
    assert mask.encode(pixels) == RLE
    assert mask.encode(np.stack([pixels, pixels], axis=2)) == [RLE, RLE]


@pytest.mark.parametrize("value", [0.7, 2, -1, np.nan])
def test_a_mask_of_other_values_has_no_obvious_meaning(value):
    with pytest.raises(ValueError, match="threshold"):
        mask.encode(PIXELS * value)


def test_the_areas_of_many_masks():
    areas = mask.area([RLE] * 300)
    assert (areas.dtype, areas.tolist()) == (np.uint32, [3] * 300)


# RLEs


@pytest.mark.parametrize("container", [list, tuple, np.array])
def test_plain_counts_in_every_function(container):
    rle = {"size": (2, 3), "counts": container([2, 3, 1])}
    assert np.array_equal(mask.decode(rle), PIXELS)
    assert (mask.area(rle), mask.toBbox(rle).tolist()) == (3, [1, 0, 2, 2])
    assert mask.merge([rle]) == mask.merge([rle, RLE], intersect=True) == RLE
    assert mask.iou([rle], [RLE, rle], [0, 1]).tolist() == [[1, 1]]


@pytest.mark.parametrize("with_boxes", [False, True])
def test_plain_counts_in_results(way, with_boxes):
    sample = Sample.make("segm")
    for result in sample.results:
        box = mask.toBbox(result["segmentation"]).astype(int).tolist()
        result.update({"bbox": box} if with_boxes else {}, segmentation=runs(box))
    assert_right(way.score(sample))


# Containers and ids


def as_tuples(value):
    if isinstance(value, dict):
        return {key: as_tuples(item) for key, item in value.items()}
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


@each_type
@pytest.mark.parametrize("name", ["COCOeval dicts", "evaluate dicts"])
def test_tuples_for_lists(name, iou_type):
    sample = Sample.make(iou_type)
    assert_right(Way(name, None).score(Sample(iou_type, as_tuples(sample.dataset), as_tuples(sample.results))))


def test_tuples_in_mask_functions():
    assert mask.frPyObjects((tuple(outline([1, 0, 1, 2])),), 2, 3) == [{"size": [2, 3], "counts": b"222"}]
    assert mask.decode((RLE, RLE)).shape == (2, 3, 2)
    assert (mask.area((RLE,)).tolist(), mask.toBbox((RLE,)).shape) == ([3], (1, 4))
    assert mask.iou((RLE,), (RLE,), (0,)) == 1
    assert mask.iou(((0, 0, 2, 2),), ((0, 0, 2, 4),), (0,)) == 0.5


@pytest.mark.parametrize("container", [list, tuple])
def test_thresholds_and_sigmas_as_lists(container):
    sample = Sample.make("keypoints")
    truth = COCO(sample.dataset)
    evaluator = COCOeval(truth, truth.loadRes(sample.results), "keypoints")
    for name in ("iouThrs", "recThrs", "kpt_oks_sigmas"):
        setattr(evaluator.params, name, container(getattr(evaluator.params, name).tolist()))
    stats = finish(evaluator)
    assert_right(stats)
    assert stats[1:3] == pytest.approx([1 / 3, 1 / 3])


def test_a_dataset_given_to_coco_is_not_copied():
    dataset = Sample.make().dataset
    assert COCO(dataset).dataset is dataset


@pytest.mark.parametrize("name", ["COCOeval dicts", "evaluate dicts"])
def test_numpy_fields(name):
    sample = Sample.make()
    for item in sample.objects + sample.results:
        item.update(image_id=np.int64(item["image_id"]), category_id=np.uint8(item["category_id"]))
        item["bbox"] = np.array(item["bbox"], np.float32)
    assert_right(Way(name, None).score(sample))


@pytest.mark.parametrize("given", [np.int64(7), np.uint8(7), "seven", np.str_("seven")], ids=repr)
def test_one_bare_id(given):
    item = {"id": "seven" if isinstance(given, str) else 7, "image_id": 1, "category_id": 1}
    coco = COCO({"images": [item], "annotations": [item], "categories": [item]})
    assert coco.loadAnns(given) == coco.loadImgs(given) == coco.loadCats(given) == [item]


def test_annotation_ids_that_are_no_numbers(way):
    sample = Sample.make()
    for annotation in sample.objects:
        annotation["id"] = f"object {annotation['id']}"
    assert_right(way.score(sample))


def test_an_id_that_is_no_number_is_nan_among_the_matches():
    sample = Sample.make()
    sample.objects[0]["id"] = "first"
    truth = COCO(sample.dataset)
    evaluator = COCOeval(truth, truth.loadRes(sample.results), "bbox")
    evaluator.evaluate()
    assert evaluator.evalImgs[0]["gtIds"] == ["first"]
    np.testing.assert_array_equal(evaluator.evalImgs[0]["dtMatches"], [[0, np.nan]] * 10)


# Files


def with_float_ids(value):
    def convert(item):
        return {key: float(value) if key.endswith("id") else value for key, value in item.items()}

    return json.loads(json.dumps(value), object_hook=convert)


SAVED = {
    "BOM": lambda value: json.dumps(value).encode("utf-8-sig"),
    "UTF-16": lambda value: json.dumps(value, ensure_ascii=False).encode("utf-16"),
    "UTF-16 big-endian": lambda value: json.dumps(value, ensure_ascii=False).encode("utf-16-be"),
    "UTF-8": lambda value: json.dumps(value, ensure_ascii=False).encode(),
    "CRLF": lambda value: (json.dumps(value, indent="\t") + "\n").replace("\n", "\r\n").encode(),
    "sorted keys": lambda value: json.dumps(value, sort_keys=True, separators=(",", ":")).encode(),
    "ids as floats": lambda value: json.dumps(with_float_ids(value)).encode(),
    "gzip": lambda value: gzip.compress(json.dumps(value).encode()),
}


@each_type
@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(tmp_path, how, iou_type):
    sample = Sample.make(iou_type)
    # In UTF-16, these characters hold the bytes of a backslash and of a bracket.
    sample.dataset = {"info": {"title": "小", "note": "字" * 600}} | sample.dataset
    paths = [tmp_path / (name + ".json" + ".gz" * (how == "gzip")) for name in ("gt", "dt")]
    for path, value in zip(paths, (sample.dataset, sample.results), strict=True):
        path.write_bytes(SAVED[how](value))
    truth = COCO(paths[0])
    assert_right(finish(COCOeval(truth, truth.loadRes(paths[1]), iou_type)))
    assert_right(list(hotcoco.evaluate(*paths, iou_type).stats.values()))
    assert truth.dataset["info"] == sample.dataset["info"]


# Ground truth


@each_type
@pytest.mark.parametrize("field", ["iscrowd", "area", "num_keypoints"])
def test_a_missing_field(way, field, iou_type):
    sample = Sample.make(iou_type)
    for annotation in sample.objects:
        del annotation[field]
    assert_right(way.score(sample))


@pytest.mark.parametrize("shape", [lambda box: [outline(box)], runs, compressed])
def test_a_missing_area_is_the_masks_not_the_boxes(way, shape):
    sample = Sample.make()
    del sample.objects[2]["area"]
    sample.objects[2]["segmentation"] = shape([0, 0, 5, 5])
    small, _, large = way.score(sample)[3:6]
    assert (small, large) == (0, -1)


@pytest.mark.parametrize("change", [{}, {"segmentation": []}, {"segmentation": None, "area": None}], ids=str)
def test_a_missing_area_is_the_boxes_where_there_is_no_mask(way, change):
    sample = Sample.make()
    for annotation in sample.objects:
        del annotation["area"], annotation["segmentation"]
        annotation.update(change)
    assert_right(way.score(sample))


def test_a_missing_num_keypoints_may_come_to_none(way):
    sample = Sample.make("keypoints")
    del sample.objects[2]["num_keypoints"]
    sample.objects[2]["keypoints"] = [0] * 51
    assert way.score(sample)[0] == pytest.approx(2 / 3)


def test_queries_on_missing_fields():
    sample = Sample.make()
    for annotation in sample.objects:
        del annotation["area"], annotation["iscrowd"]
    truth = COCO(sample.dataset)
    assert truth.getAnnIds(areaRng=[1500, 1601], iscrowd=False) == [701]
    assert truth.getAnnIds(iscrowd=True) == []


def test_rles_need_no_image_size(way):
    sample = Sample.make("segm")
    sample.dataset["images"] = [{"id": 1}, {"id": 2}]
    for annotation in sample.objects:
        annotation["segmentation"] = runs(annotation["bbox"])
    assert_right(way.score(sample))


# Polygons


@pytest.mark.parametrize("position", [0, 1])
def test_a_part_of_two_points_is_empty(way, position):
    sample = Sample.make("segm")
    for annotation in sample.objects:
        annotation["segmentation"].insert(position, [60, 60, 90, 55])
    assert_right(way.score(sample))
    assert np.array_equal(COCO(sample.dataset).annToMask(sample.objects[0]), bitmap(BOX))
    assert mask.area(mask.frPyObjects(sample.objects[0]["segmentation"], *SIZE))[position] == 0


def test_box_results_stand_for_their_masks(way):
    sample = Sample.make("bbox")
    assert_right(way.score(Sample("segm", sample.dataset, sample.results)))


@each_type
def test_evaluate_scores_no_results_as_zero(tmp_path, iou_type):
    sample = Sample(iou_type, Sample.make().dataset, [])
    for name in ("evaluate files", "evaluate dicts"):
        assert Way(name, tmp_path).score(sample)[:3] == [0, 0, 0]
