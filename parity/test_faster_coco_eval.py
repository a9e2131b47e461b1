"""The stand-in for faster-coco-eval beside the real package, whose precisions are off in the last place."""

import copy
import itertools
import pickle
import re
from types import SimpleNamespace

import faster_coco_eval
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotcoco import InputError
from hotcoco._compat.stand_ins.faster_coco_eval import cocoeval as ours
from hotcoco.testing._difference import first_difference
from parity.cases import cases, fixed_case
from parity.people import CROWDPOSE_SIGMAS, people
from parity.sides import OURS, observe
from parity.steps import by_image, from_dataset, index, read, write
from parity.test_lvis import generated

real = SimpleNamespace(**vars(faster_coco_eval.cocoeval), COCO=faster_coco_eval.COCO, maskUtils=faster_coco_eval.mask)

BOXES, MASKS = (f"coco/instances_val2014_fake{kind}100_results.json" for kind in ("bbox", "segm"))


def assert_same(scenario, *, may_warn=True):
    (expected, their_text, _), (found, our_text, warnings) = (
        observe(lambda lib=lib: scenario(lib)) for lib in (real, ours)
    )
    difference = first_difference(expected, found, tolerance=1e-12)
    assert difference is None, difference.describe("result", "faster-coco-eval")
    # A last place can decide how a score is rounded for printing.
    assert re.sub(r"= \d\.\d+", "", our_text) == re.sub(r"= \d\.\d+", "", their_text)
    assert may_warn or warnings == []
    return found


def scores(evaluator):
    arrays = {key: evaluator.eval[key] for key in ("counts", "precision", "recall", "scores", "evaluations_size")}
    return arrays | {"stats": evaluator.stats, "named": evaluator.stats_as_dict}


def everything(evaluator):
    evaluator.run()
    matched = dict(sorted(evaluator.eval["matched"].items()))
    return scores(evaluator) | {
        "ious": evaluator.ious,
        "matched": matched,
        "params": dict(sorted(vars(evaluator.params).items())),
    }


def load(lib, dataset, results, folder=None):
    if folder is not None:
        dataset, results = write(folder / "gt.json", dataset), write(folder / "dt.json", results)
    gt = lib.COCO(copy.deepcopy(dataset))
    return gt, gt.loadRes(copy.deepcopy(results))


EDITS = st.fixed_dictionaries(
    {},
    optional={
        "maxDets": st.sampled_from([[1, 2], [300, 1, 3], [1, 2, 3, 4]]),
        "iouThrs": st.just(np.array([0.3, 0.5, 1.0])),
        "imgIds": st.just([2, 1, 1, 41]),
    },
)


@settings(max_examples=80)
@given(cases(), EDITS, st.booleans(), st.booleans(), st.booleans(), st.sampled_from([None, {"tiny": [0, 600]}]))
def test_generated_cases(tmp_path_factory, case, edits, from_files, by_category, use_area, ranges):
    folder = tmp_path_factory.mktemp("case") if from_files else None

    def scenario(lib):
        gt, dt = load(lib, case.dataset, case.results, folder)
        evaluator = lib.COCOeval(gt, dt, case.iou_type, ranges, use_area=use_area)
        vars(evaluator.params).update(copy.deepcopy(edits), useCats=int(by_category or case.iou_type == "keypoints"))
        return everything(evaluator), [
            (ann["id"], ann.get("ignore"), ann.get("segmentation")) for ann in gt.anns.values()
        ]

    assert_same(scenario)


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize("seed", range(6))
def test_lvis_style(tmp_path, seed, iou_type):
    def scenario(lib):
        gt, dt = load(lib, *generated(seed, iou_type), tmp_path if seed % 2 else None)
        evaluator = lib.COCOeval_faster(gt, dt, iou_type, lvis_style=True, print_function=print)
        evaluator.params.maxDets = [[1, 10, 100], [300], [1, 2, 3, 4]][seed % 3]
        return everything(evaluator)

    assert "APr" in assert_same(scenario)["named"]


@pytest.mark.parametrize(
    ("gt", "dt", "options"),
    [
        ("coco/instances_val2014_100.json", BOXES, {"iouType": "bbox", "extra_calc": True}),
        ("coco/instances_val2014_100.json", MASKS, {"iouType": "segm"}),
        ("keypoints/example_coco_val.json", "keypoints/example_coco_preds.json", {"iouType": "keypoints"}),
        (
            "crowdpose/example_crowdpose_val.json",
            "crowdpose/example_crowdpose_preds.json",
            {"iouType": "keypoints_crowd", "kpt_oks_sigmas": list(CROWDPOSE_SIGMAS), "use_area": False},
        ),
    ],
    ids=["bbox", "segm", "keypoints", "crowdpose"],
)
def test_real_files(real_data, gt, dt, options):
    def scenario(lib):
        truth = lib.COCO(real_data / gt)
        evaluator = lib.COCOeval(truth, truth.loadRes(real_data / dt), **options)
        return everything(evaluator), evaluator.extended_metrics if options["iouType"] == "bbox" else None

    assert 0.1 < assert_same(scenario, may_warn=False)[0]["stats"][0] < 1


def test_real_lvis(real_data):
    dataset = read(real_data / "lvis/lvis_val_100.json")
    anns, rng = dataset["annotations"], np.random.default_rng(0)
    results = [
        {"image_id": ann["image_id"], "category_id": other["category_id"], "score": rng.random()}
        | {"bbox": (ann["bbox"] + rng.normal(0, 2, 4)).tolist()}
        for ann, next_ann in itertools.pairwise(anns)
        for other in (ann, next_ann)
    ]

    def scenario(lib):
        evaluator = lib.COCOeval_faster(*load(lib, dataset, results), "bbox", lvis_style=True)
        evaluator.params.catIds = sorted({ann["category_id"] for ann in anns})
        evaluator.run()
        return evaluator.stats_as_dict

    assert 0 < assert_same(scenario, may_warn=False)["APf"] < 1


@pytest.mark.parametrize(
    ("iou_type", "edit"),
    [
        ("bbox", lambda gt, dt: gt["annotations"][0].update(id=0)),
        ("bbox", lambda gt, dt: [ann.update(id=7) for ann in gt["annotations"]]),
        ("bbox", lambda gt, dt: [(ann.pop("area"), ann.pop("iscrowd")) for ann in gt["annotations"]]),
        ("bbox", lambda gt, dt: [ann.update(image_id=str(ann["image_id"])) for ann in gt["annotations"]]),
        ("bbox", lambda gt, dt: dt[0].update(bbox=[float("nan")] * 4)),
        ("bbox", lambda gt, dt: dt.clear()),
        ("segm", lambda gt, dt: gt["annotations"][0].update(segmentation=[])),
        ("segm", lambda gt, dt: gt["annotations"][0].update(segmentation=[[0, 0, 9, 9]])),
        ("keypoints", lambda gt, dt: gt["annotations"][0].pop("num_keypoints")),
        ("keypoints", lambda gt, dt: gt["categories"].append({"id": 99, "name": "unseen"})),
    ],
)
@pytest.mark.parametrize("from_files", [False, True])
def test_where_it_differs_from_pycocotools(tmp_path, iou_type, edit, from_files):
    case = fixed_case(iou_type)
    edit(case.dataset, case.results)

    def scenario(lib):
        evaluator = lib.COCOeval_faster(
            *load(lib, case.dataset, case.results, tmp_path if from_files else None), iou_type
        )
        evaluator.run()
        return scores(evaluator)

    assert_same(scenario)


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_an_override_decides_the_similarities(iou_type):
    case = fixed_case(iou_type)

    def scenario(lib):
        class Strict(lib.COCOeval_faster):
            def computeIoU(self, image, category):
                assert len(self.gt_dataset.get(image, category)) == len(
                    self.gt_dataset.get_instances([image], [category], True)[0][0]
                )
                return np.square(super().computeIoU(image, category))

            def computeOks(self, *cell):
                return np.square(super().computeOks(*cell))

        evaluator = Strict(*load(lib, case.dataset, case.results), iou_type)
        evaluator.run()
        return scores(evaluator)

    assert_same(scenario)


def test_the_dataset(tmp_path):
    dataset, results = people(0)

    def scenario(lib):
        gt = lib.COCO(
            write(tmp_path / "gt.json", dataset | {"annotations": dataset["annotations"][1:]}), print_function=print
        )
        best = gt.loadRes(write(tmp_path / "dt.json", results), min_score=0.5)
        rows = gt.loadRes(np.array([[1, 0, 0, 5, 5, 0.5, 1]]))
        found = (
            gt.get_ann_ids([3, 1, 1], None, [0, 5000], False),
            gt.getAnns(2),
            gt.get_img_ids(cat_ids=1),
            gt.load_cats(1),
        )
        tables = [dict(sorted(index(each)["dataset"].items())) for each in (best, rows, gt.loadRes([]))]
        return (
            found,
            tables,
            gt.get_cat_ids(["person"]),
            gt.loadImgs(),
            gt.cat_img_map,
            dict(pickle.loads(pickle.dumps(gt))),
        )

    assert_same(scenario)


def test_masks():
    pixels = np.zeros((20, 30), bool)
    pixels[2:15, 3:25] = True

    def scenario(lib):
        mask = lib.maskUtils
        rle = mask.encode(pixels)
        shapes = [[[0, 0, 9, 0, 9, 9]], [], [[0, 0, 3, 3]], {"size": [5, 4], "counts": [3, 4, 13]}, rle]
        as_rles = [mask.segmToRle(shape, 30, 20) for shape in [*shapes, {"size": [5, 4], "counts": "34="}]]
        return rle, mask.area(rle), mask.area([rle]), mask.decode(rle), as_rles, mask.rleToBoundary(rle, 0.05)

    assert_same(scenario)


@pytest.mark.parametrize(
    "shapes", [[[0, 0, 3, 3], [1.5, 2, 9, 4]], [1, 2, 9, 4], [0, 0, 9, 0, 9, 9], [[0, 0, 9, 0, 9, 9]]]
)
def test_lists_of_boxes_and_lone_shapes_are_rasterised(shapes):
    assert_same(lambda lib: lib.maskUtils.frPyObjects(shapes, 20, 30))


def in_batches(lib, gt, results, iou_type, ranks, *, sorts_entries):
    """The loop of D-FINE and RT-DETR: each rank matches its batches, and one accumulates what all have pickled."""
    by_id, sent = by_image(results), []
    evaluator = lib.COCOeval_faster(copy.deepcopy(gt), iouType=iou_type, print_function=print, separate_eval=True)
    params = evaluator.params
    for batches in ranks:
        image_ids, entries = [], []
        for batch in batches:
            own = [dict(result) for image in batch for result in by_id[image]]  # `loadRes` writes into them.
            evaluator.cocoDt, params.imgIds = lib.COCO.loadRes(gt, own) if own else lib.COCO(), batch
            evaluator.evaluate()
            image_ids += params.imgIds
            entries.append(np.array(evaluator._evalImgs_cpp).reshape(len(params.catIds), len(params.areaRng), -1))
        sent.append(pickle.dumps((image_ids, entries)))
    received = [pickle.loads(each) for each in sent]
    image_ids, first = np.unique([image for ids, _ in received for image in ids], return_index=True)
    entries = np.concatenate([batch for _, batches in received for batch in batches], axis=2)
    evaluator._evalImgs_cpp = (entries[..., first] if sorts_entries else entries).ravel().tolist()
    params.imgIds = image_ids.tolist()
    evaluator._paramsEval = copy.deepcopy(params)
    evaluator.accumulate()
    evaluator.summarize()
    evaluator.eval = pickle.loads(pickle.dumps(evaluator.eval))
    return scores(evaluator)


@settings(max_examples=30)
@given(cases(min_objects=1), st.data(), st.booleans())
def test_batches_across_pickled_ranks(case, data, sorts_entries):
    images = data.draw(st.permutations(case.image_ids))
    ranks = [[images[:2]], [[image] for image in images[2:]] + ([images[:1]] if sorts_entries else [])]

    def scenario(lib):
        gt = lib.COCO(copy.deepcopy(case.dataset))
        return in_batches(lib, gt, case.results, case.iou_type, ranks, sorts_entries=sorts_entries)

    assert_same(scenario)


def test_real_batches_and_images_that_a_sampler_repeats(real_data):
    path, results = real_data / "coco/instances_val2014_100.json", read(real_data / BOXES)
    images = np.random.default_rng(0).permutation([image["id"] for image in read(path)["images"]]).tolist()
    ranks = [[images[start : start + 10] for start in range(rank, 100, 20)] for rank in (0, 10)]
    expected = assert_same(lambda lib: in_batches(lib, lib.COCO(path), results, "bbox", ranks, sorts_entries=False))
    # The real package reads the wrong entries here. The ground truth is pycocotools', as in torchvision's datasets.
    ranks[1].append(images[:3])
    found = in_batches(ours, from_dataset(OURS, read(path)), results, "bbox", ranks, sorts_entries=False)
    assert first_difference(expected, found) is None


def test_batches_joined_on_the_wrong_axis_are_refused():
    case = fixed_case()
    evaluator = ours.COCOeval_faster(*load(ours, case.dataset, case.results), "bbox", separate_eval=True)
    evaluator.evaluate()
    first = evaluator._evalImgs_cpp
    evaluator.evaluate()
    evaluator._evalImgs_cpp = first + evaluator._evalImgs_cpp
    with pytest.raises(InputError, match="along the last axis"):
        evaluator.accumulate()
