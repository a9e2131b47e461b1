"""A query by image or id builds only the dicts that it finds, and nothing but time and memory can tell."""

import copy
import json
import os

import pytest

import hotcoco
from hotcoco import COCO, COCOeval
from hotcoco._data.file_table import FileTable
from hotcoco.lvis import LVIS

IMAGES = 600


def annotation(number):
    x = number // IMAGES * 12
    shapes = {"bbox": [x, 1, 9, 9], "segmentation": [[x, 1, x + 9, 1, x + 9, 10, x, 10]], "area": 81, "iscrowd": 0}
    return {"id": 7919 * number % 10007 + 1, "image_id": number % IMAGES, "category_id": 1, **shapes}


DATASET = {
    "images": [{"id": image, "height": 20, "width": 50} for image in range(IMAGES)],
    "categories": [{"id": 1}],
    "annotations": [annotation(number) for number in range(3 * IMAGES)],
}
RESULTS = [{"image_id": image, "category_id": 1, "bbox": [0, 1, 9, 9], "score": 0.5} for image in range(20)]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("queries") / "gt.json"
    path.write_text(json.dumps(DATASET))
    path.with_name("dt.json").write_text(json.dumps(RESULTS))
    return path


@pytest.fixture
def built(monkeypatch):
    """The rows of every dict that is built from a file."""
    rows, records = [], FileTable.records
    monkeypatch.setattr(FileTable, "records", lambda self, wanted: rows.extend(wanted) or records(self, wanted))
    return rows


def of_image(coco, image):
    return coco.loadAnns(coco.getAnnIds(image))


def scored(gt, iou_type="bbox"):
    evaluator = COCOeval(gt, gt.loadRes(copy.deepcopy(RESULTS)), iou_type)
    evaluator.params.imgIds = list(range(20))
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator


def test_each_dict_is_built_once_and_is_the_datasets(path, built):
    coco = COCO(path)
    found = of_image(coco, 5)
    assert found == DATASET["annotations"][5::IMAGES]
    assert coco.getAnnIds([5, -1, 5], iscrowd=0) == [each["id"] for each in found] * 2
    assert coco.loadAnns(found[1]["id"])[0] is found[1]
    assert built == [5, 605, 1205]
    assert coco.anns[found[0]["id"]] is coco.imgToAnns[5][0] is coco.dataset["annotations"][5] is found[0]
    assert coco.dataset == DATASET


@pytest.mark.parametrize("unknown", [0, 2, 10**6, 10**400, "1"])
def test_an_unknown_id_is_a_key_error(path, unknown):
    with pytest.raises(KeyError):
        COCO(path).loadAnns([1, unknown])


@pytest.mark.parametrize("edit", [{"bbox": [30, 9, 5, 5]}, {"iscrowd": 1}, {"image_id": 4}, {"category_id": 2}])
@pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")
def test_an_edit_counts_as_it_does_in_a_parsed_dataset(path, edit):
    lazy, parsed = COCO(path), COCO(copy.deepcopy(DATASET))
    for coco in (lazy, parsed):
        of_image(coco, 5)[0].update(edit)
    twin = copy.deepcopy(lazy)
    assert lazy.getAnnIds(5, 1, iscrowd=0) == parsed.getAnnIds(5, 1, iscrowd=0)
    assert scored(lazy).stats.tolist() == scored(parsed).stats.tolist() != scored(COCO(path)).stats.tolist()
    assert vars(lazy) == vars(parsed)
    if "category_id" not in edit:
        assert hotcoco.evaluate(twin, RESULTS).stats == hotcoco.evaluate(parsed, RESULTS).stats


def test_what_evaluations_write_shows_before_and_after_a_query(path, built):
    lazy, parsed = COCO(path), COCO(copy.deepcopy(DATASET))
    for coco in (lazy, parsed):
        scored(coco, "segm")
    assert [of_image(lazy, image) for image in (5, 30)] == [of_image(parsed, image) for image in (5, 30)]
    assert "counts" in of_image(lazy, 5)[0]["segmentation"]
    assert len(built) == 6

    coco = COCO(path)
    evaluator = COCOeval(coco, coco.loadRes(copy.deepcopy(RESULTS)), "bbox")
    evaluator._prepare()
    found = of_image(coco, 5)[0]
    assert found["ignore"] == 0
    assert evaluator._gts[5, 1][0] is found


def test_results_get_their_derived_fields(path, built):
    gt = COCO(path)
    assert of_image(gt.loadRes(path.with_name("dt.json")), 7) == of_image(gt.loadRes(copy.deepcopy(RESULTS)), 7)
    assert built == [7]


def test_lvis(path, built):
    lvis = LVIS(path)
    found = lvis.load_anns(lvis.get_ann_ids([5, -1]))
    assert built == [5, 605, 1205]
    assert lvis.img_ann_map[5][2] is found[2]
    assert -1 in lvis.img_ann_map


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_only_the_process_that_loaded_the_file_ends_up_building_it_all(path, built):
    coco, images = COCO(path), list(range(400))
    if not (child := os.fork()):
        try:
            coco.getAnnIds(images)
        finally:
            os._exit(len(built) != 1200)
    assert os.waitpid(child, 0)[1] == 0
    coco.getAnnIds(images)
    assert len(built) == 3 * IMAGES
