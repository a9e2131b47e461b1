"""The stand-in for xtcocotools beside the real package. Equal means equal bits."""

import copy
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotcoco._compat.stand_ins import xtcocotools as ours
from hotcoco.testing._references import import_reference
from parity.cases import cases
from parity.people import CROWDPOSE_SIGMAS, PARTS, people
from parity.sides import assert_identical, observe
from parity.steps import finish, index, read, score, write

real = SimpleNamespace(
    COCO=import_reference("xtcocotools.coco").COCO, COCOeval=import_reference("xtcocotools.cocoeval").COCOeval
)

COUNTS = {"keypoints": 17, "keypoints_body": 17, "keypoints_crowd": 17, "keypoints_wholebody": 133}
COUNTS |= {f"keypoints_{field[:-5]}": count for field, count in list(PARTS.items())[1:]}


def assert_same(scenario, *, may_warn=True):
    (expected, their_text, _), (found, our_text, warnings) = (
        observe(lambda lib=lib: scenario(lib)) for lib in (real, ours)
    )
    assert_identical(expected, found)
    assert_identical(their_text, our_text, "printed")
    assert may_warn or warnings == []
    return found


def everything(evaluator):
    scores = score(evaluator)
    seen = {name: getattr(evaluator, name) for name in ("ious", "evalImgs", "score_key")}
    return scores | seen | {"params": vars(evaluator.params), "gt": evaluator.cocoGt.dataset}


@pytest.mark.filterwarnings("ignore:.*not found, use 'score'")
@pytest.mark.parametrize("way", ["files", "dicts", "subclass"])
@pytest.mark.parametrize("iou_type", COUNTS)
def test_each_kind_of_keypoints(tmp_path, iou_type, way):
    for seed, use_area in enumerate([True, False]):
        dataset, results = people(seed + len(iou_type) + len(way))
        paths = write(tmp_path / "gt.json", dataset), write(tmp_path / "dt.json", results)
        sigmas = np.random.default_rng(seed).uniform(0.02, 0.1, COUNTS[iou_type])

        def scenario(lib, paths=paths, sigmas=sigmas, use_area=use_area):
            class CellByCell(lib.COCOeval):
                def computeOks(self, *cell):
                    return super().computeOks(*cell)

                def evaluateImg(self, *cell):
                    return super().evaluateImg(*cell)

            parsed = [None if way == "files" else read(path) for path in paths]
            gt = lib.COCO(paths[0], ann_data=parsed[0])
            dt = gt.loadRes(paths[1], parsed[1])
            evaluator = (CellByCell if way == "subclass" else lib.COCOeval)(gt, dt, iou_type, sigmas, use_area)
            return everything(evaluator), finish(evaluator) if iou_type != "keypoints_crowd" else None

        assert 0 < assert_same(scenario)[0]["stats"][0] < 1


@settings(max_examples=40)
@given(cases(), st.booleans(), st.booleans())
def test_generated_cases(tmp_path_factory, case, use_area, by_category):
    folder = tmp_path_factory.mktemp("case")
    paths = write(folder / "gt.json", case.dataset), write(folder / "dt.json", case.results)

    def scenario(lib):
        gt = lib.COCO(paths[0])
        evaluator = lib.COCOeval(gt, gt.loadRes(paths[1]), case.iou_type, use_area=use_area)
        evaluator.params.useCats = int(by_category)
        return everything(evaluator), index(evaluator.cocoDt)["anns"]

    assert_same(scenario)


def test_a_missing_area_comes_from_the_box_and_no_results_score_zero(tmp_path):
    dataset, results = people(0)
    for ann in dataset["annotations"][::2]:
        del ann["area"]
    boxes = [{"image_id": 0, "category_id": 1, "score": 1} | ann for ann in dataset["annotations"][:9]]
    path = write(tmp_path / "gt.json", dataset)

    def scenario(lib):
        gt = lib.COCO(path)
        runs = [("bbox", boxes, True), ("keypoints", results, False), ("keypoints", [], True)]
        return [score(lib.COCOeval(gt, gt.loadRes(copy.deepcopy(dt)), kind, None, area)) for kind, dt, area in runs]

    assert assert_same(scenario)[-1]["stats"][0] == 0


def test_the_dataset(tmp_path):
    dataset, _ = people(1)
    path, edge = write(tmp_path / "gt.json", dataset), dataset["annotations"][0]["area"]

    def scenario(lib):
        gt = pickle.loads(pickle.dumps(lib.COCO(path, test_index=[3, 0])))
        by_name = [gt.getCatIds(catNms=name) for name in ("person", "salesperson")]
        return index(gt), gt.anno_file, gt.getAnnIds(areaRng=[edge, 1e9], iscrowd=False), by_name

    assert_same(scenario)


@pytest.mark.parametrize(
    ("files", "iou_type", "sigmas", "use_area", "ap"),
    [
        ("crowdpose/example_crowdpose", "keypoints_crowd", CROWDPOSE_SIGMAS, False, 0.7877215935879303),
        ("keypoints/example_coco", "keypoints", None, True, None),
    ],
)
def test_real_files(real_data, files, iou_type, sigmas, use_area, ap):
    def scenario(lib):
        gt = lib.COCO(f"{real_data / files}_val.json")
        return everything(lib.COCOeval(gt, gt.loadRes(f"{real_data / files}_preds.json"), iou_type, sigmas, use_area))

    found = assert_same(scenario, may_warn=False)["stats"][0]
    assert found == ap if ap else found > 0
