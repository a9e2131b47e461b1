"""The `COCO` class."""

import copy
import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parity.cases import IOU_TYPES, cases, fixed_case, queries
from parity.sides import OURS, REFERENCE, assert_same, raised, same_in_both
from parity.steps import from_dataset, index, write


@pytest.mark.parametrize("kind", ["COCO", "COCOeval", "Params"])
def test_every_method_takes_the_same_arguments(kind):
    for name, theirs in inspect.getmembers(getattr(REFERENCE, kind), inspect.isfunction):
        ours = getattr(getattr(OURS, kind), name)
        expected, found = (
            [(p.name, p.default is p.empty) for p in inspect.signature(f).parameters.values()] for f in (theirs, ours)
        )
        assert found == expected, name


@pytest.mark.parametrize(
    "name",
    ["coco/instances_val2014_100.json", "keypoints/person_keypoints_train2017_80.json", "lvis/lvis_val_100.json"],
)
@same_in_both
def test_real_files(lib, real_data, name):
    coco = lib.COCO(str(real_data / name))
    ids = [coco.getAnnIds(), coco.getImgIds(), coco.getCatIds(), coco.getImgIds(catIds=[1]), coco.getAnnIds(catIds=1)]
    return ids, raised(coco.info), [coco.annToRLE(ann) for ann in coco.anns.values()], index(coco)


@settings(max_examples=60)
@given(case=cases(), data=st.data(), side=st.sampled_from([0, 1]))
def test_queries(folder, case, data, side):
    calls = data.draw(st.lists(queries(case, of_results=side == 1), min_size=3, max_size=6))

    def scenario(lib):
        coco = case.load(lib, folder)[side]
        return [raised(lambda n=name, a=arguments: getattr(coco, n)(**a)) for name, arguments in calls], index(coco)

    assert_same(scenario)


@settings(max_examples=20)
@given(case=cases(["bbox", "segm"]))
@same_in_both
def test_masks_of_annotations(lib, folder, case):
    return [[(c.annToRLE(ann), c.annToMask(ann)) for ann in c.anns.values()] for c in case.load(lib, folder)]


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@same_in_both
def test_load_res_writes_into_the_callers_dicts_at_once(lib, folder, iou_type):
    case = fixed_case(iou_type)
    dt = case.load(lib, folder)[0].loadRes(case.results)
    return copy.deepcopy(case.results), dt.anns[1] is case.results[0]


RESULT = {"image_id": 1, "category_id": 1, "score": 0.5}
BOX, RLE = {"bbox": [1, 2, 3.5, 4]}, {"segmentation": {"size": [3, 4], "counts": "0<"}}
ODD_RESULTS = {
    "none": [],
    "zeros with signs": [RESULT | {"bbox": [-0.0, -0.0, a, b]} for a in (0, 0.0, -0.0, -8) for b in (0, 0.0, -8, -8.0)],
    "an unknown image": [RESULT | BOX | {"image_id": 9}],
    "an image id in quotes": [RESULT | BOX | {"image_id": "1"}],
    "an image id as a float": [RESULT | BOX | {"image_id": 1.0}],
    "no image id": [{"category_id": 1, "score": 0.5} | BOX],
    "no score": [{"image_id": 1, "category_id": 1} | BOX],
    "no category": [{"image_id": 1, "score": 0.5} | BOX],
    "no shape": [RESULT],
    "an empty box beside a mask": [RESULT | {"bbox": []} | RLE],
    "a box in the first only": [RESULT | BOX | RLE, RESULT | RLE],
    "a box in the second only": [RESULT | RLE, RESULT | BOX | RLE],
    "a mask in the second only": [RESULT | BOX, RESULT | BOX | RLE],
    "a mask beside keypoints": [RESULT | RLE | {"keypoints": [1, 2, 1, 5, 9, 1]}],
    "integer keypoints": [RESULT | {"keypoints": [1, 2, 1, 5, 9, 1]}],
    "a caption beside a box": [RESULT | BOX | {"caption": "a car"}],
    "five numbers": [RESULT | {"bbox": [1, 2, 3, 4, 45]}],
    "an object": {"annotations": [RESULT | BOX]},
}


@pytest.mark.parametrize("name", ODD_RESULTS)
@same_in_both
def test_odd_results(lib, folder, name):
    gt, results = fixed_case().load(lib, folder)[0], copy.deepcopy(ODD_RESULTS[name])
    return raised(lambda: index(gt.loadRes(write(folder / "odd.json", results) if folder else results)))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
@same_in_both
def test_results_as_an_array(lib, dtype):
    gt, rows = fixed_case().load(lib)[0], np.array([[1, 0.1, 2, 30.7, 4, 0.5, 2], [2, 5, 6, 7, 8, 1, 1]], dtype)
    return index(gt.loadRes(rows)), gt.loadNumpyAnnotations(rows), raised(lambda: gt.loadRes(rows[:, :6]))


@pytest.mark.parametrize("missing", ["images", "annotations", "categories"])
@same_in_both
def test_a_dataset_without_a_table(lib, folder, missing):
    dataset = fixed_case().dataset
    del dataset[missing]
    coco = lib.COCO(write(folder / "partial.json", dataset)) if folder else from_dataset(lib, dataset)
    calls = [coco.getAnnIds, coco.getImgIds, coco.getCatIds, lambda: index(coco.loadRes([RESULT | BOX]))]
    return [raised(call) for call in calls], index(coco)


@same_in_both
def test_an_empty_coco_and_files_that_are_no_dataset(lib, tmp_path):
    paths = [write(tmp_path / "list.json", [RESULT]), str(tmp_path / "absent.json")]
    return index(lib.COCO()), lib.COCO().getImgIds(), [raised(lambda p=path: lib.COCO(p)) for path in paths]


@same_in_both
def test_the_file_is_not_needed_once_read(lib, tmp_path):
    cocos = fixed_case().load(lib, tmp_path)
    for path in list(tmp_path.iterdir()):
        path.unlink()
    return [index(coco) for coco in cocos]


@same_in_both
def test_download_copies_each_image_once(lib, tmp_path_factory):
    source, target = (tmp_path_factory.mktemp(name) for name in ("source", "target"))
    for name in "ab":
        (source / name).write_text(name)
    (target / "b.jpg").write_text("kept")
    images = [{"id": n, "file_name": f"{x}.jpg", "coco_url": (source / x).as_uri()} for n, x in enumerate("ab")]
    coco = from_dataset(lib, {"images": images})
    return coco.download(), coco.download(str(target)), {p.name: p.read_text() for p in sorted(target.iterdir())}


@pytest.mark.parametrize("draw_bbox", [False, True])
@same_in_both
def test_show_anns_draws_the_same_pixels(lib, draw_bbox):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    case = fixed_case("segm")
    for category in case.dataset["categories"]:
        category["skeleton"] = [[1, 2], [2, 7]]
    case.dataset["annotations"][2].update(iscrowd=1, segmentation=case.results[4]["segmentation"])
    gt = case.load(lib)[0]
    figure = pyplot.figure(figsize=(2, 2))
    pyplot.imshow(np.zeros((120, 136, 3)))
    np.random.seed(0)
    returned = gt.showAnns(gt.imgToAnns[1], draw_bbox), gt.showAnns([])
    figure.canvas.draw()
    pixels = np.array(figure.canvas.buffer_rgba())
    pyplot.close(figure)
    return returned, pixels
