"""`COCOeval`, from `ious` to the printed table, and what it leaves in the dicts."""

import copy
import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotcoco.testing import assert_parity
from parity.cases import IOU_TYPES, cases, fixed_case, param_values, subsets
from parity.sides import OURS, REFERENCE, assert_identical, assert_same, observe, raised, same_in_both
from parity.steps import finish, from_dataset, index, read, score, tables

REAL_FILES = {
    "bbox": ("coco/instances_val2014_100.json", "coco/instances_val2014_fakebbox100_results.json"),
    "segm": ("coco/instances_val2014_100.json", "coco/instances_val2014_fakesegm100_results.json"),
    "keypoints": ("keypoints/example_coco_val.json", "keypoints/example_coco_preds.json"),
}
each_type = pytest.mark.parametrize("iou_type", IOU_TYPES)


def everything(ev):
    """The scores come first, while hotcoco has not yet built any of the objects that are read next."""
    out = score(ev) | {"ious": ev.ious, "evalImgs": ev.evalImgs}
    out |= {"params": vars(ev.params), "_paramsEval": vars(ev._paramsEval), "eval": list(ev.eval)}
    return out | {"gt": index(ev.cocoGt), "dt": index(ev.cocoDt)}


@each_type
@pytest.mark.parametrize("load", [str, read], ids=["files", "dicts"])
def test_real_files(real_data, iou_type, load):
    assert_parity(*(load(real_data / name) for name in REAL_FILES[iou_type]), iou_type)


@each_type
@settings(max_examples=30)
@given(data=st.data())
def test_generated_datasets(folder, iou_type, data):
    case = data.draw(cases([iou_type]))
    assert_same(lambda lib: everything(case.evaluator(lib, folder)))


@settings(max_examples=70)
@given(case=cases(), data=st.data())
def test_custom_params(folder, case, data):
    changes = data.draw(st.fixed_dictionaries({}, optional=param_values(case)))

    def scenario(lib):
        ev = case.evaluator(lib, folder)
        vars(ev.params).update(copy.deepcopy(changes))
        if case.iou_type == "keypoints":
            ev.params.areaRng = ev.params.areaRng[:3]
        return everything(ev)

    assert_same(scenario)


@pytest.mark.parametrize(("areas", "thresholds"), [(4, 16), (5, 13), (1, 130), (70, 1)])
@settings(max_examples=4)
@given(case=cases(min_objects=5))
@same_in_both
def test_many_area_ranges_and_thresholds(lib, case, areas, thresholds):
    ev = case.evaluator(lib)
    ev.params.iouThrs, ev.params.recThrs = np.linspace(0.05, 1, thresholds), np.linspace(0, 1, 5)
    ev.params.areaRng = [[0, 1e10]] + [[32 * n, 1024 * n] for n in range(1, areas)]
    ev.params.areaRngLbl = ["all", *map(str, range(1, areas))]
    return everything(ev)


@settings(max_examples=40)
@given(case=cases(), data=st.data(), in_place=st.booleans(), records_seen=st.booleans())
def test_accumulate_with_changed_params(case, data, in_place, records_seen):
    values = param_values(case) | {"areaRng": subsets(REFERENCE.Params(case.iou_type).areaRng)}
    names = ("imgIds", "catIds", "maxDets", "recThrs", "areaRng", "useCats")
    changes = data.draw(st.fixed_dictionaries({}, optional={name: values[name] for name in names}))

    def scenario(lib):
        ev = case.evaluator(lib)
        ev.evaluate()
        records = ev.evalImgs if records_seen else None
        params = ev.params if in_place else copy.deepcopy(ev.params)
        vars(params).update(copy.deepcopy(changes))
        outcome = raised(lambda: ev.accumulate(None if in_place else params) or tables(ev))
        return outcome, records, vars(params), ev.eval.get("params") is params

    assert_same(scenario)


def as_float32(case):
    for item in case.dataset["annotations"] + case.results:
        item.update({name: np.float32(item[name]) for name in ("score", "area") if name in item})
        item.update({name: list(np.float32(item[name]) * 1.01) for name in ("bbox", "keypoints") if name in item})


def as_arrays(case):
    for item in case.dataset["annotations"] + case.results:
        item.update(image_id=np.int64(item["image_id"]), category_id=np.int32(item["category_id"]))
    for ann in case.dataset["annotations"]:
        ann.update({name: np.array(ann[name], np.float32) for name in ("bbox", "keypoints") if name in ann})
        ann["iscrowd"] = np.bool_(ann["iscrowd"])


def renaming(table, field, rename):
    def edit(case):
        for row in case.dataset[table]:
            row["id"] = rename(row["id"])
        for item in case.dataset["annotations"] + case.results if field else ():
            item[field] = rename(item[field])

    return edit


def with_nans(case):
    for result in case.results[::3]:
        result["score"] = float("nan")
    for item in case.results[1::4] + case.dataset["annotations"][::3]:
        if "bbox" in item and case.iou_type == "bbox":
            item["bbox"][len(case.results) % 4] = float("nan")
    for ann in case.dataset["annotations"][1::4]:
        ann["area"] = float("nan")


def with_infinite_scores(case):
    for result, value in zip(case.results[::2], [np.inf, -np.inf, np.inf], strict=False):
        result["score"] = value


def with_boolean_crowds(case):
    for ann in case.dataset["annotations"]:
        ann["iscrowd"] = bool(ann["iscrowd"])


def with_strays(case):
    """Annotations of images and categories that are not listed, and listed ones that repeat."""
    for ann, change in zip(case.dataset["annotations"], [{"image_id": 404}, {"category_id": 404}], strict=False):
        ann.update(change)
    case.results[0]["category_id"] = 404
    for table in ("images", "categories"):
        case.dataset[table].append(dict(case.dataset[table][0]))


def with_fields_that_load_res_replaces(case):
    for n, result in enumerate(case.results):
        result.update(id=n % 2, area=5, iscrowd=n % 2, ignore=1)


ODDITIES = {
    "string image ids": renaming("images", "image_id", "frame {}".format),
    "string category ids": renaming("categories", "category_id", "class {}".format),
    "string annotation ids": renaming("annotations", None, str),
    "float image ids": renaming("images", "image_id", float),
    "float category ids": renaming("categories", "category_id", float),
    "negative image ids": renaming("images", "image_id", lambda n: -n),
    "annotation ids from 0": renaming("annotations", None, lambda n: n // 3),
    "negative annotation ids": renaming("annotations", None, lambda n: -n),
    "huge annotation ids": renaming("annotations", None, lambda n: 2**62 + n),
    "duplicate annotation ids": renaming("annotations", None, lambda n: 1 + n // 6),
    "NaN": with_nans,
    "infinite scores": with_infinite_scores,
    "boolean crowds": with_boolean_crowds,
    "strays": with_strays,
    "replaced fields": with_fields_that_load_res_replaces,
}


@pytest.mark.parametrize("oddity", ODDITIES)
@settings(max_examples=8)
@given(case=cases(min_objects=2), use_cats=st.sampled_from([1, 1, 0]))
def test_odd_values(folder, oddity, case, use_cats):
    ODDITIES[oddity](case)

    def scenario(lib):
        ev = case.evaluator(lib, folder)
        ev.params.useCats, ev.params.iouThrs = use_cats, np.array([0.5, 0.75])
        return everything(ev)

    assert_same(scenario)


@pytest.mark.parametrize("convert", [as_float32, as_arrays])
@settings(max_examples=20)
@given(case=cases())
def test_numpy_fields(convert, case):
    convert(case)
    assert_same(lambda lib: everything(case.evaluator(lib)))


@each_type
@same_in_both
def test_more_detections_and_objects_than_any_block(lib, folder, iou_type):
    case = fixed_case(iou_type)
    case.results = copy.deepcopy([dict(result) for result in case.results[:4] * 70])
    anns = case.dataset["annotations"][:2] * (70 if iou_type != "keypoints" else 5)
    case.dataset["annotations"] = [ann | {"id": n + 1, "iscrowd": int(n % 9 == 8)} for n, ann in enumerate(anns)]
    ev = case.evaluator(lib, folder)
    ev.params.maxDets, ev.params.iouThrs = [20, 100, 135], np.array([0.5, 0.75])
    return everything(ev)


@pytest.mark.parametrize("count", [1, 7, 8, 9, 127, 128, 129, 133, 300])
@same_in_both
def test_oks_sums_in_numpys_order(lib, folder, count):
    case, rng = fixed_case("keypoints"), np.random.default_rng(count)
    for item in case.dataset["annotations"] + case.results:
        item["keypoints"] = np.column_stack([rng.uniform(0, 9, (count, 2)), np.ones(count)]).ravel().tolist()
    ev = case.evaluator(lib, folder)
    ev.params.kpt_oks_sigmas = rng.uniform(0.02, 0.2, count)
    return everything(ev)


@pytest.mark.parametrize("position", [0, 3])
@same_in_both
def test_a_person_with_an_empty_list_of_keypoints(lib, folder, position):
    case = fixed_case("keypoints")
    case.dataset["annotations"][position].update(keypoints=[], num_keypoints=0)
    return everything(case.evaluator(lib, folder))


@same_in_both
def test_box_results_scored_as_masks(lib, folder):
    return everything(lib.COCOeval(*fixed_case("bbox").load(lib, folder), "segm"))


@pytest.mark.parametrize("source", ["segm", "keypoints"])
@same_in_both
def test_other_results_scored_as_boxes(lib, folder, source):
    return everything(lib.COCOeval(*fixed_case(source).load(lib, folder), "bbox"))


@each_type
@same_in_both
def test_ground_truth_scored_against_itself(lib, iou_type):
    dataset = fixed_case().dataset
    for ann in dataset["annotations"]:
        ann["score"] = 1 / ann["id"]
    coco = from_dataset(lib, dataset)
    return everything(lib.COCOeval(coco, coco, iou_type))


@each_type
@same_in_both
def test_no_detections(lib, folder, iou_type):
    return everything(lib.COCOeval(fixed_case().load(lib, folder)[0], lib.COCO(), iou_type))


@pytest.mark.parametrize("name", ["imgIds", "catIds"])
@same_in_both
def test_nothing_selected(lib, folder, name):
    ev = fixed_case().evaluator(lib, folder)
    setattr(ev.params, name, [])
    return everything(ev)


@pytest.mark.parametrize("use_segm", [0, 1])
@same_in_both
def test_the_deprecated_use_segm(lib, use_segm):
    ev = lib.COCOeval(*fixed_case("segm").load(lib), "keypoints" if use_segm else "segm")
    ev.params.useSegm, ev.params.maxDets = use_segm, [1, 10, 100]
    return everything(ev)


@each_type
@same_in_both
def test_a_new_evaluator(lib, iou_type):
    ev, bare = fixed_case().evaluator(lib), lib.COCOeval(iouType=iou_type)
    names = ("evalImgs", "eval", "_gts", "_dts", "_paramsEval", "stats", "ious")
    return [[getattr(e, name) for name in names] + [vars(e.params)] for e in (ev, bare)], bare.cocoGt


@each_type
@same_in_both
def test_the_groups_after_prepare_and_after_evaluate(lib, folder, iou_type):
    case = fixed_case(iou_type)
    case.dataset["images"].append({"id": 3, "height": 5, "width": 5})
    ev = case.evaluator(lib, folder)
    ev._prepare()
    prepared = copy.deepcopy((ev._gts, ev._dts, ev.evalImgs, ev.eval))
    ev.evaluate()
    return prepared, ev._gts, ev._dts, ev._gts[1, 1][0] is ev.cocoGt.anns[1]


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@same_in_both
def test_a_replaced_mask_iou_is_used(lib, folder, iou_type):
    inherited = lib.mask.iou
    with mock.patch.object(lib.mask, "iou", lambda *arguments: np.asarray(inherited(*arguments)) ** 2):
        return everything(fixed_case(iou_type).evaluator(lib, folder))


class Config(dict):
    __setattr__ = dict.__setitem__

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]


@same_in_both
def test_params_of_another_class(lib):
    ev = fixed_case().evaluator(lib)
    ev.params = Config(vars(ev.params))
    ev.evaluate()
    ev.params.imgIds.pop()
    return finish(ev)


@same_in_both
def test_stages_out_of_order(lib):
    ev = fixed_case().evaluator(lib)
    with pytest.raises(Exception, match="accumulate"):
        ev.summarize()
    return raised(ev.accumulate), score(ev)


@same_in_both
def test_the_order_of_the_groups_after_an_annotation_has_moved(lib):
    ev = fixed_case().evaluator(lib, None)
    ev.cocoDt.anns[1]["image_id"] = 2
    ev._prepare()
    return ev._dts


def test_str_prints_the_summary():
    """pycocotools prints it too, and then fails for want of a string to return."""
    theirs, ours = (fixed_case().evaluator(lib) for lib in (REFERENCE, OURS))
    assert_identical(score(theirs), score(ours))
    outcome, table, _ = observe(theirs.__str__)
    assert outcome is None
    assert observe(lambda: str(ours)) == ("", table, [])


@same_in_both
def test_a_failed_evaluation_leaves_the_objects_usable(lib):
    ev = fixed_case().evaluator(lib)
    removed = ev.cocoDt.anns[3].pop("score")
    failure = raised(ev.evaluate)
    ev.cocoDt.anns[3]["score"] = removed
    return failure, everything(ev)


def test_a_pickle_made_by_pycocotools_loads_as_ours():
    """Dataset caches and saved evaluations outlive the switch."""
    theirs = fixed_case().evaluator(REFERENCE)
    theirs.evaluate()
    ours = pickle.loads(pickle.dumps(theirs, protocol=2).replace(b"cpycocotools.", b"chotcoco."))
    assert (type(ours), type(ours.cocoGt)) == (OURS.COCOeval, OURS.COCO)
    assert_identical(finish(theirs), finish(ours))
    assert_identical(everything(theirs), everything(ours))


@same_in_both
def test_no_thresholds(lib):
    case = fixed_case()
    gt = from_dataset(lib, copy.deepcopy(case.dataset))
    ev = lib.COCOeval(gt, gt.loadRes(copy.deepcopy(case.results)), "bbox")
    ev.params.iouThrs = np.array([])
    ev.evaluate()
    return ev.evalImgs
