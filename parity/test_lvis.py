"""`hotcoco.lvis` and `protocol="lvis"` against the `lvis` package."""

import contextlib
import copy
import io
import json
import pickle
import random

import lvis
import numpy as np
import pytest

import hotcoco
import hotcoco.lvis
from parity.cases import HEIGHT, WIDTH, compressed, polygons, uncompressed
from parity.sides import REFERENCE, assert_identical, raised
from parity.steps import write

IOU_TYPES = ("bbox", "segm")
TABLES = ("dataset", "anns", "imgs", "cats", "img_ann_map", "cat_img_map")


@pytest.fixture(autouse=True)
def _old_numpy(monkeypatch):
    monkeypatch.setattr(np, "float", float, raising=False)


def generated(seed, iou_type="bbox", per_image=12):
    """Boxes on a grid and few scores, so that both tie. Some objects are empty, ignored or flagged as crowds."""
    rng = random.Random(seed)
    image_ids, category_ids = rng.sample(range(40), 4), rng.sample(range(1, 30), 5)

    def box():
        return [*rng.choices([0, 8, 16, 7.35], k=2), *rng.choices([32, 32, 16, 24, 48, 96, 31.9, 100, 0], k=2)]

    def some():
        return rng.sample([*category_ids, 99], rng.randint(0, 3))

    anns = []
    for number in rng.sample(range(1, 99), rng.choice([3, 14, 25])):
        at = box()
        ann = {"id": number, "image_id": rng.choice(image_ids[:3]), "category_id": rng.choice(category_ids[:4])}
        shape = rng.choice([polygons, polygons, compressed, uncompressed])(at)
        extra = rng.choice([{}, {}, {}, {"ignore": 1}, {"iscrowd": 1}])
        anns.append(ann | {"bbox": at, "area": at[2] * at[3], "segmentation": shape} | extra)
    results, with_box = [], iou_type == "bbox" or rng.random() < 0.5
    for image in image_ids[rng.randint(0, 1) :]:
        own = [ann for ann in anns if ann["image_id"] == image]
        for _ in range(per_image + rng.choice([-2, 0, 1, per_image // 2])):
            near = rng.choice(own) if own and rng.random() < 0.5 else {}
            at, score = list(near.get("bbox") or box()), rng.choice([0.9, 0.5, 0.5, 0.1, 0.1, 0.1, 1, rng.random()])
            result = {"image_id": image, "category_id": near.get("category_id") or rng.choice(category_ids)}
            shapes = ({"bbox": at} if with_box else {}) | (
                {"segmentation": compressed(at)} if iou_type == "segm" else {}
            )
            results.append(result | {"score": score} | shapes)
    if rng.random() < 0.7:
        rng.shuffle(results)
    size = {"height": HEIGHT, "width": WIDTH}
    return {
        "info": {"year": 2020},
        "annotations": anns,
        "images": [
            {"id": i, **size, "neg_category_ids": some(), "not_exhaustive_category_ids": some()} for i in image_ids
        ],
        "categories": [{"id": each, "name": f"class {each}", "frequency": rng.choice("rcf")} for each in category_ids],
    }, results


@pytest.fixture(params=["file", "list", "seen"])
def load(request, tmp_path):
    """Results come from a file or a list. `seen` has the dicts built before the evaluation."""

    def load(lib, dataset, results, max_dets=10):
        gt = lib.LVIS(write(tmp_path / "gt.json", dataset))
        given = copy.deepcopy(results) if request.param == "list" else write(tmp_path / "dt.json", results)
        dt = lib.LVISResults(gt, given, max_dets)
        if request.param == "seen":
            assert gt.anns and dt.anns
        return gt, dt

    return load


def same(scenario):
    __tracebackhide__ = True
    expected = scenario(lvis)
    assert expected is not None
    assert_identical(expected, scenario(hotcoco.lvis))


def printed(call):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        call()
    return text.getvalue()


def tables_of(dataset):
    return {name: getattr(dataset, name) for name in TABLES}


def scores_of(evaluator):
    arrays = {key: value for key, value in evaluator.eval.items() if key not in ("params", "date")}
    return [list(evaluator.eval), arrays, evaluator.get_results(), printed(evaluator.print_results)]


def state_of(evaluator):
    own = [getattr(evaluator, name) for name in ("ious", "eval_imgs", "_gts", "_dts", "img_nel", "freq_groups")]
    return [scores_of(evaluator), own, vars(evaluator.params), *map(tables_of, (evaluator.lvis_gt, evaluator.lvis_dt))]


def finished(evaluator, **params):
    vars(evaluator.params).update(copy.deepcopy(params))
    evaluator.run()
    return evaluator


def assert_result_is(evaluator, result):
    assert_identical({key: float(value) for key, value in evaluator.results.items()}, result.stats)
    assert f"{result}\n" == printed(evaluator.print_results)


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@pytest.mark.parametrize("seed", range(8))
def test_everything_that_an_evaluation_leaves(seed, iou_type, load):
    case = generated(seed, iou_type)
    same(lambda lib: state_of(finished(lib.LVISEval(*load(lib, *case), iou_type))))


@pytest.mark.parametrize("iou_type", IOU_TYPES)
@pytest.mark.parametrize("seed", range(2))
def test_ties_at_the_limit_of_300(seed, iou_type, tmp_path):
    dataset, results = generated(seed, iou_type, per_image=300)
    paths = write(tmp_path / "gt.json", dataset), write(tmp_path / "dt.json", results)
    expected = finished(lvis.LVISEval(*paths, iou_type))
    assert len(expected.lvis_dt.anns) < len(results)
    assert_identical(state_of(expected), state_of(finished(hotcoco.lvis.LVISEval(*paths, iou_type))))
    assert_result_is(expected, hotcoco.evaluate(*paths, iou_type, protocol="lvis"))


@pytest.mark.parametrize("seed", range(20))
def test_evaluate_with_options(seed, tmp_path):
    iou_type, rng = IOU_TYPES[seed % 2], random.Random(seed)
    dataset, results = generated(seed, iou_type)
    images, categories = (
        sorted(rng.sample([each["id"] for each in dataset[part]], rng.choice([1, 3, 4])))
        for part in ("images", "categories")
    )
    gt = lvis.LVIS(write(tmp_path / "gt.json", dataset))
    expected = lvis.LVISEval(gt, lvis.LVISResults(gt, copy.deepcopy(results), 7), iou_type)
    finished(expected, img_ids=images, cat_ids=categories, max_dets=7)
    given = copy.deepcopy((dataset, results))
    options = {"max_dets": 7, "image_ids": images, "category_ids": categories}
    assert_result_is(expected, hotcoco.evaluate(*given, iou_type, protocol="lvis", **options))
    assert given == (dataset, results)


def other_params(dataset):
    images, categories = ([each["id"] for each in dataset[part]] for part in ("images", "categories"))
    return [
        {"img_ids": images[:1]},
        {"img_ids": [*images[1:], images[1]], "cat_ids": categories[3::-1]},
        {"cat_ids": [categories[0], categories[1], categories[0]]},
        {"cat_ids": []},
        {"img_ids": []},
        {"iou_thrs": np.array([0.0, 0.75, 0.25, 1.0]), "rec_thrs": np.array([0.0, 0.3, 1.0, 0.5]), "max_dets": 5},
        {"iou_thrs": np.linspace(0.05, 0.95, 70)},
        {"area_rng": [[0, 1e10], [0, 500], [500, 2304], [2304, 4000]], "img_count_lbl": ["f", "r", "c"]},
    ]


@pytest.mark.parametrize("which", range(8))
def test_other_params(which, load):
    dataset, results = generated(which + 30)
    params = other_params(dataset)[which]
    same(lambda lib: state_of(finished(lib.LVISEval(*load(lib, dataset, results), "bbox"), **params)))


@pytest.mark.parametrize("max_dets", [-1, 1, 1000])
def test_results(max_dets, load):
    dataset, results = generated(3, "segm")
    results[0]["caption"] = "changes nothing"

    def scenario(lib):
        _, dt = load(lib, dataset, results, max_dets)
        top = [dt.get_top_results(image["id"], 0.5) for image in dataset["images"]]
        return tables_of(dt), top, dt.limit_dets_per_image(copy.deepcopy(results), 11), sorted(vars(dt))

    same(scenario)


def test_results_from_a_path_to_the_ground_truth_and_with_float32(tmp_path):
    dataset, results = generated(4)
    results = [each | {"bbox": np.float32(each["bbox"]), "score": np.float32(each["score"])} for each in results]

    def scenario(lib):
        given, path = copy.deepcopy(results), write(tmp_path / "gt.json", dataset)
        return given, state_of(finished(lib.LVISEval(path, lib.LVISResults(path, given, 9), "bbox")))

    same(scenario)


def test_boxes_scored_as_masks_and_then_as_boxes(load):
    def scenario(lib):
        gt, dt = load(lib, *generated(5))
        evaluators = [finished(lib.LVISEval(gt, dt, iou_type)) for iou_type in ("segm", "bbox")]
        return list(map(state_of, evaluators))

    same(scenario)


def test_queries(load):
    dataset, results = generated(1)
    images, categories = ([each["id"] for each in dataset[part]] for part in ("images", "categories"))

    def scenario(lib):
        gt, _ = load(lib, dataset, results)
        filters = [{}, {"img_ids": [*images, 555]}, {"img_ids": []}, {"cat_ids": categories[:3]}, {"cat_ids": []}]
        found = [gt.get_ann_ids(**each) for each in (*filters, {"cat_ids": categories, "area_rng": [512, 3072]})]
        loaded = gt.load_anns(), gt.load_anns(found[3]), gt.load_cats(None), gt.load_imgs(images[::-1])
        masks = [(gt.ann_to_rle(ann), gt.ann_to_mask(ann)) for ann in gt.load_anns()]
        return found, loaded, masks, gt.get_img_ids(), gt.get_cat_ids(), tables_of(gt), sorted(vars(gt))

    same(scenario)


def test_every_name_is_there():
    for name in ("LVIS", "LVISResults", "LVISEval"):
        assert set(dir(getattr(lvis, name))) <= set(dir(getattr(hotcoco.lvis, name)))
    same(lambda lib: vars(lib.eval.Params("bbox")))


def test_errors_keep_their_types(tmp_path):
    dataset, results = generated(2)
    path, plain = write(tmp_path / "gt.json", dataset), {**dataset, "images": [{"id": 1}], "annotations": []}

    def scenario(lib):
        calls = [
            lambda: lib.LVIS(write(tmp_path / "list.json", results)),
            lambda: lib.LVISResults(path, []),
            lambda: lib.LVISResults(path, write(tmp_path / "empty.json", [])),
            lambda: lib.LVISResults(path, path),
            lambda: lib.LVISResults(path, [results[0] | {"image_id": 555}]),
            lambda: lib.LVISResults(path, write(tmp_path / "dt.json", [results[0] | {"image_id": 555}])),
            lambda: lib.LVISResults(5, results),
            lambda: lib.LVISEval(path, 5),
            lambda: lib.LVISEval(path, copy.deepcopy(results), "keypoints"),
            lambda: lib.LVISEval(path, copy.deepcopy(results)).summarize(),
            lambda: lib.LVISEval(path, copy.deepcopy(results)).accumulate(),
            lambda: finished(lib.LVISEval(path, copy.deepcopy(results)), img_ids=[555]),
            lambda: finished(lib.LVISEval(path, copy.deepcopy(results)), cat_ids=[555]),
            lambda: finished(lib.LVISEval(write(tmp_path / "coco.json", plain), [results[0] | {"image_id": 1}])),
        ]
        return list(map(raised, calls))

    same(scenario)


@pytest.mark.parametrize("annotation_id", [0, "repeated"])
def test_probable_mistakes_score_the_same_and_warn(annotation_id, load):
    dataset, results = generated(6)
    for ann in dataset["annotations"][:3]:
        ann |= {"area": 50, "category_id": dataset["annotations"][0]["category_id"]}
    dataset["annotations"][0]["id"] = annotation_id and dataset["annotations"][1]["id"]
    with pytest.warns(hotcoco.HotcocoWarning, match="id"):
        same(lambda lib: state_of(finished(lib.LVISEval(*load(lib, dataset, results), "bbox"))))


def _halve_scores(self):
    for cell in self._dts.values():
        for dt in cell[::2]:
            dt["score"] /= 2


def _rounded(record):
    return record and record | {"dt_scores": [round(score) for score in record["dt_scores"]]}


OVERRIDES = {
    "_prepare": lambda self, own: (own(), _halve_scores(self)),
    "_to_mask": lambda self, own, anns, lvis: own(anns[:1] + anns, lvis),
    "_get_gt_dt": lambda self, own, *cell: tuple(side[:2] for side in own(*cell)),
    "compute_iou": lambda self, own, *cell: np.sqrt(ious) if len(ious := own(*cell)) else [],
    "evaluate_img": lambda self, own, *cell: _rounded(own(*cell)),
    "_summarize": lambda self, own, *line, **named: own(*line, **named) * 100,
}


@pytest.mark.parametrize("method", OVERRIDES)
def test_overrides(method, load):
    def scenario(lib):
        def override(self, *arguments, **named):
            return OVERRIDES[method](self, getattr(super(subclass, self), method), *arguments, **named)

        subclass = type("Subclass", (lib.LVISEval,), {method: override})
        evaluator = finished(subclass(*load(lib, *generated(7, "segm")), "segm"))
        return scores_of(evaluator), evaluator.eval_imgs, evaluator.ious

    same(scenario)


def test_results_that_limit_and_index_by_themselves(tmp_path):
    dataset, results = generated(8)

    def scenario(lib):
        class BestOverall(lib.LVISResults):
            def limit_dets_per_image(self, anns, max_dets):
                return sorted(anns, key=lambda ann: -ann["score"])[:max_dets]

            def _create_index(self):
                super()._create_index()
                self.indexed = len(self.anns)

        gt = lib.LVIS(write(tmp_path / "gt.json", dataset))
        dt = BestOverall(gt, write(tmp_path / "dt.json", results), 20)
        return dt.indexed, state_of(finished(lib.LVISEval(gt, dt, "bbox")))

    same(scenario)


def test_edited_ground_truth_and_results(load):
    def scenario(lib):
        gt, dt = load(lib, *generated(9))
        evaluator = lib.LVISEval(gt, dt, "bbox")
        for ann in [*gt.load_anns()[::2], *dt.load_anns()[::3]]:
            ann["bbox"] = [8, 8, 32, 32]
        for image in gt.load_imgs(None):
            image["neg_category_ids"] = gt.get_cat_ids()
        return state_of(finished(evaluator))

    same(scenario)


def test_records_merged_from_batches(load):
    """As distributed training loops do."""
    dataset, results = generated(10)

    def scenario(lib):
        gt, dt = load(lib, dataset, results)
        image_ids, blocks = sorted(gt.get_img_ids()), []
        for batch in (image_ids[:1], image_ids[1:]):
            evaluator = lib.LVISEval(gt, dt, "bbox")
            evaluator.params.img_ids = batch
            evaluator.evaluate()
            blocks.append(np.asarray(evaluator.eval_imgs).reshape(-1, 4, len(batch)))
        evaluator.eval_imgs, evaluator.params.img_ids = list(np.concatenate(blocks, 2).ravel()), image_ids
        evaluator.accumulate()
        evaluator.summarize()
        return scores_of(evaluator)

    same(scenario)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies(clone, load):
    def scenario(lib):
        evaluator = clone(lib.LVISEval(*load(lib, *generated(11, "segm")), "segm"))
        return state_of(clone(finished(evaluator))), sorted(vars(evaluator))

    same(scenario)


def test_as_detectron2_and_mmdetection_call_it(tmp_path):
    dataset, results = generated(12, "segm")

    def scenario(lib):
        api = lib.LVIS(write(tmp_path / "gt.json", dataset))
        image_ids = sorted(api.imgs.keys())
        loaded = [api.load_imgs(image_ids), [api.img_ann_map[image] for image in image_ids]]
        without_boxes = [{key: copy.deepcopy(each[key]) for key in each if key != "bbox"} for each in results]
        evaluator = lib.LVISEval(api, lib.LVISResults(api, without_boxes, max_dets=300), "segm")
        evaluator.params.imgIds, evaluator.params.useCats = image_ids, 0  # COCO's names, which do nothing here.
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        evaluator.results["AP90"] = evaluator._summarize("ap", iou_thr=evaluator.params.iou_thrs[8])
        by_class = [evaluator.eval["precision"][:, :, index, 0].mean() for index in range(len(api.get_cat_ids()))]
        return loaded, scores_of(evaluator), by_class

    same(scenario)


def noisy_results(dataset, iou_type):
    """Several near each object, some of them in a negative category, and over 300 in the busiest image."""
    rng, images, results = random.Random(0), {image["id"]: image for image in dataset["images"]}, []
    for ann in dataset["annotations"]:
        image = images[ann["image_id"]]
        for _ in range(4):
            dx, dy = (rng.gauss(0, 0.07) * side for side in ann["bbox"][2:])
            category = rng.choice([ann["category_id"]] * 20 + image["neg_category_ids"] + [1, 2])
            result = {"image_id": image["id"], "category_id": category, "score": round(rng.random(), 2)}
            if iou_type == "bbox":
                results.append(result | {"bbox": (np.array(ann["bbox"]) + [dx, dy, 0, 0]).tolist()})  # noqa: RUF005
                continue
            parts = [(np.reshape(part, (-1, 2)) + np.array([dx, dy])).ravel().tolist() for part in ann["segmentation"]]
            rle = REFERENCE.mask.merge(REFERENCE.mask.frPyObjects(parts, image["height"], image["width"]))
            results.append(result | {"segmentation": rle | {"counts": rle["counts"].decode()}})
    return results


@pytest.mark.parametrize("iou_type", IOU_TYPES)
def test_real_annotations(iou_type, real_data, tmp_path):
    path = real_data / "lvis" / "lvis_val_100.json"
    results = noisy_results(json.loads(path.read_text()), iou_type)
    paths = str(path), write(tmp_path / "dt.json", results)
    expected = finished(lvis.LVISEval(*paths, iou_type))
    assert 0.05 < expected.results["AP"] < 0.95
    assert len(expected.lvis_dt.anns) < len(results)
    found = finished(hotcoco.lvis.LVISEval(*paths, iou_type))
    assert_identical(scores_of(expected), scores_of(found))
    assert_identical(expected.eval_imgs, found.eval_imgs)
    assert_identical(tables_of(expected.lvis_dt), tables_of(found.lvis_dt))
    assert_result_is(expected, hotcoco.evaluate(*paths, iou_type, protocol="lvis"))
