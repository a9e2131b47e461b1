"""One evaluation, run by a package that hotcoco stands in for and by its stand-in. pycocotools has its own module."""

import contextlib
import copy
import importlib
import io
import os
import time
import warnings
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hotcoco._protocols.federated import DETECTIONS_PER_IMAGE, NEGATIVE
from hotcoco._protocols.settings import split_options
from hotcoco._utils.errors import InputError
from hotcoco.io.internal import is_json_file, is_path
from hotcoco.testing._as_coco import Inputs, as_coco
from hotcoco.testing._difference import first_difference
from hotcoco.testing._findings import Findings
from hotcoco.testing._references import import_reference, reference_errors, require_real, version_of
from hotcoco.testing._side_by_side import Options, Source, params_for, repeatable

Outputs: TypeAlias = dict[str, Any]

_LVIS_NAMES = {
    "imgIds": "img_ids",
    "catIds": "cat_ids",
    "iouThrs": "iou_thrs",
    "useCats": "use_cats",
    "areaRng": "area_rng",
    "areaRngLbl": "area_rng_lbl",
}


class Task(NamedTuple):
    gt: Source
    dt: Source
    iou_type: str
    params: dict[str, Any]  # Attributes of pycocotools' `Params`.


def _faster_coco_eval(modules: list[ModuleType], task: Task) -> Outputs:
    gt = modules[0].COCO(task.gt)
    is_lvis = NEGATIVE in next(iter(gt.imgs.values()), {})
    options = {"lvis_style": is_lvis, "use_area": task.iou_type != "keypoints_crowd"}
    evaluator = modules[-1].COCOeval_faster(gt, gt.loadRes(task.dt), task.iou_type, **options)
    _set(evaluator.params, task.params)
    evaluator.run()
    return {"ious": evaluator.ious, **_curves(evaluator, "scores"), "stats_as_dict": evaluator.stats_as_dict}


def _xtcocotools(modules: list[ModuleType], task: Task) -> Outputs:
    params, is_file = dict(task.params), isinstance(task.gt, str)
    gt = modules[0].COCO(task.gt) if is_file else modules[0].COCO("", ann_data=task.gt)
    sigmas, use_area = params.pop("kpt_oks_sigmas", None), task.iou_type != "keypoints_crowd"
    evaluator = modules[-1].COCOeval(gt, gt.loadRes(task.dt), task.iou_type, sigmas, use_area)
    _set(evaluator.params, params)
    evaluator.evaluate()
    evaluator.accumulate()
    outputs = {"ious": evaluator.ious, "evalImgs": evaluator.evalImgs, **_curves(evaluator, "scores")}
    evaluator.summarize()
    return outputs | {"stats": evaluator.stats}


def _lvis(modules: list[ModuleType], task: Task) -> Outputs:
    (lvis,), limit = modules, task.params.get("maxDets", [DETECTIONS_PER_IMAGE])[-1]
    gt = lvis.LVIS(task.gt)
    evaluator = lvis.LVISEval(gt, lvis.LVISResults(gt, task.dt, limit), task.iou_type)
    _set(evaluator.params, {own: task.params[name] for name, own in _LVIS_NAMES.items() if name in task.params})
    with _numpy_float():
        evaluator.run()
    return {**_curves(evaluator), "results": evaluator.results}


def _panopticapi(modules: list[ModuleType], task: Task) -> Outputs:
    if task.params:
        raise InputError("panopticapi has no settings")
    results = modules[0].pq_compute(task.gt, task.dt)
    groups = {name: results[name] for name in ("All", "Things", "Stuff")}
    return {
        part: {key: {name: float(score) for name, score in row.items()} for key, row in rows.items()}
        for part, rows in {"means": groups, "per_class": results["per_class"]}.items()
    }


class _Package(NamedTuple):
    run: Callable[[list[ModuleType], Task], Outputs]
    real_modules: tuple[str, ...]
    our_module: str
    tolerance: float = 0.0


_PACKAGES = {
    # Its precisions are one unit in the last place off pycocotools'.
    "faster_coco_eval": _Package(
        _faster_coco_eval, ("faster_coco_eval",), "hotcoco._compat.stand_ins.faster_coco_eval.cocoeval", 1e-12
    ),
    "xtcocotools": _Package(
        _xtcocotools, ("xtcocotools.coco", "xtcocotools.cocoeval"), "hotcoco._compat.stand_ins.xtcocotools"
    ),
    "lvis": _Package(_lvis, ("lvis",), "hotcoco.lvis"),
    "panopticapi": _Package(_panopticapi, ("panopticapi.evaluation",), "hotcoco._compat.stand_ins.panopticapi"),
}


def compare_stand_in(name: str, gt: Source, dt: Source, iou_type: str, options: Options) -> Findings:
    """Run a package and its stand-in, each on its own copy of the input, and find the first difference."""
    package = _PACKAGES[name]
    real_modules = [import_reference(module) for module in package.real_modules]
    require_real(name)
    if options.get("category_map") is not None:
        raise InputError(f"{name} has no category_map")
    inputs = _inputs(name, gt, dt, iou_type, options)
    gt, dt = (os.fspath(side) if isinstance(side, os.PathLike) else side for side in map(repeatable, inputs[:2]))
    task = Task(gt, dt, iou_type, params_for(inputs.options))
    found, our_seconds = _timed(package, [importlib.import_module(package.our_module)], task)
    with reference_errors(name), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Ours have been given.
        expected, their_seconds = _timed(package, real_modules, task)
    differences = ((part, first_difference(expected[part], found[part], package.tolerance)) for part in expected)
    difference = next((each.describe(part, name) for part, each in differences if each), None)
    compared, seconds = dict.fromkeys(expected), (their_seconds, our_seconds)
    return Findings(name, version_of(name), difference, compared, seconds, {}, package.tolerance, inputs.converted_from)


def _inputs(name: str, gt: Source, dt: Source, iou_type: str, options: Options) -> Inputs:
    """Convert other formats for faster_coco_eval. The other packages score fields that only their own files have."""
    scoring, reading = split_options(options)
    has_other_files = any(is_path(side) and not is_json_file(side) for side in (gt, dt))
    if name == "faster_coco_eval" and (reading or has_other_files):
        inputs = as_coco(gt, dt, iou_type, options)
        return inputs._replace(dt=inputs.dt["annotations"]) if inputs.converted_from else inputs
    if reading:
        raise InputError(f"{name} reads its own files, so {next(iter(reading))} has no effect")
    return Inputs(gt, dt, scoring)


def _timed(package: _Package, modules: list[ModuleType], task: Task) -> tuple[Outputs, float]:
    task, started = copy.deepcopy(task), time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        return package.run(modules, task), time.perf_counter() - started


def _set(params: object, values: Options) -> None:
    for name, value in values.items():
        setattr(params, name, value)


def _curves(evaluator: Any, *others: str) -> Outputs:
    return {name: evaluator.eval[name] for name in ("precision", "recall", *others)}


@contextlib.contextmanager
def _numpy_float() -> Iterator[None]:
    """Lend NumPy the name `float`, which it dropped in 1.24 and which lvis needs."""
    was_missing = "float" not in vars(np)
    vars(np).setdefault("float", float)
    try:
        yield
    finally:
        if was_missing:
            del vars(np)["float"]
