"""One evaluation, run by pycocotools and by hotcoco on inputs of their own."""

import contextlib
import copy
import io
import os
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hotcoco._compat.params import IOU_TYPES
from hotcoco._core.options import checked
from hotcoco._geometry.coco_defaults import ALL_AREAS
from hotcoco._protocols.settings import all_options, split_options
from hotcoco._utils.errors import ContradictionError, HotcocoWarning, InputError, warn
from hotcoco.coco import COCO
from hotcoco.cocoeval import COCOeval
from hotcoco.evaluation import evaluate
from hotcoco.io.internal import is_path, read_json, relabel
from hotcoco.testing._accidents import mend
from hotcoco.testing._as_coco import Inputs, as_coco, ignore_difficult
from hotcoco.testing._difference import first_difference
from hotcoco.testing._evaluations import CURVES, evaluation_difference, stats_difference
from hotcoco.testing._findings import Findings
from hotcoco.testing._references import import_reference, no_reference, reference_errors, require_real, version_of

Source: TypeAlias = Any  # A path, parsed JSON, or either library's COCO.
Options: TypeAlias = Mapping[str, Any]

# The options that are one attribute of `Params` each.
_ATTRIBUTES = {
    "max_dets": "maxDets",
    "iou_thrs": "iouThrs",
    "sigmas": "kpt_oks_sigmas",
    "image_ids": "imgIds",
    "category_ids": "catIds",
}


@dataclass(frozen=True)
class Run:
    """A finished evaluation. The time covers reading, matching, accumulating and summarizing."""

    evaluator: Any
    summary: str
    seconds: float


def compare_pycocotools(gt: Source, dt: Source, iou_type: str, options: Options) -> Findings:
    reference_classes = _import_reference()
    if iou_type not in IOU_TYPES:
        raise InputError(f"iou_type must be one of {', '.join(IOU_TYPES)}, not {iou_type!r}")
    params_for(split_options(options)[0])  # Refuses an option that `Params` cannot express.
    try:
        result = evaluate(gt, dt, iou_type, **options)  # First, so that bad input gets our messages.
    except ContradictionError as error:
        result = None
        warn(f"only COCOeval was compared, since hotcoco.evaluate refuses what pycocotools scores: {error}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HotcocoWarning)  # They have been given once.
        inputs = as_coco(gt, dt, iou_type, options)
        gt, dt, options = repeatable(inputs.gt), repeatable(inputs.dt), inputs.options
        if result is not None:
            settings = result._data.settings  # It has ids where the options name categories.
            options |= {"category_ids": settings.category_ids, "category_map": settings.category_map}
        ours = _run(COCO, COCOeval, gt, dt, iou_type, options)
        with reference_errors("pycocotools"):
            reference = _run(*reference_classes, gt, dt, iou_type, options)
            mended, accidents = _without_accidents(*reference_classes, gt, dt, iou_type, options)
        difference = evaluation_difference(reference.evaluator, ours.evaluator)
    if difference is None and (in_text := first_difference(reference.summary, ours.summary)):
        difference = in_text.describe("the printed summary")
    if result is None:
        return _findings(reference, ours, inputs, difference)
    scores = {name: score for name, score in result.stats.items() if inputs.has_areas or name[-1] not in "sml"}
    difference = difference or stats_difference(mended if accidents else reference.evaluator, scores)
    if accidents:
        warn(
            f"in pycocotools and COCOeval, {'; '.join(accidents)}. hotcoco.evaluate has no such fault: its scores "
            "were compared with those that pycocotools gives once that is put right."
        )
    return _findings(reference, ours, inputs, difference)


def _findings(reference: Run, ours: Run, inputs: Inputs, difference: str | None) -> Findings:
    evaluator, params = reference.evaluator, reference.evaluator.params
    compared: dict[str, int | None] = {
        "ious": sum(table.size for table in evaluator.ious.values() if len(table)),
        "evalImgs": sum(record is not None for record in evaluator.evalImgs),
        **{name: evaluator.eval[name].size for name in CURVES},
        "stats": len(evaluator.stats),
    }
    scope = {"iou_type": params.iouType, "images": len(params.imgIds), "categories": len(params.catIds)}
    seconds = reference.seconds, ours.seconds
    version = version_of("pycocotools")
    return Findings("pycocotools", version, difference, compared, seconds, scope, converted_from=inputs.converted_from)


def _without_accidents(
    coco_class: Any, evaluator_class: Any, gt: Source, dt: Source, iou_type: str, options: Options
) -> tuple[Any, list[str]]:
    """Find the accidents of pycocotools that this input meets. If there are any, run it again without them."""
    gt, dt = _copied(gt), _copied(dt)
    with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        evaluator = _evaluator(coco_class, evaluator_class, gt, dt, iou_type, options)
        accidents = mend(evaluator) + ignore_difficult(evaluator)
        if accidents:
            evaluator.evaluate()
            evaluator.accumulate()
            _summarize(evaluator)
    return evaluator, accidents


def params_for(options: Options) -> dict[str, Any]:
    """Give the attributes of `Params` that these options set."""
    options = checked(options, all_options())
    params: dict[str, Any] = {_ATTRIBUTES[name]: value for name, value in options.items() if name in _ATTRIBUTES}
    if options.get("class_agnostic"):
        params["useCats"] = 0
    if (area_ranges := options.get("area_ranges")) is not None:
        params["areaRng"] = [list(ALL_AREAS), *map(list, area_ranges.values())]
        params["areaRngLbl"] = ["all", *area_ranges]
    return params


def _import_reference() -> tuple[Any, Any]:
    coco, cocoeval = (import_reference(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    require_real("pycocotools")
    for kind in (coco.COCO, cocoeval.COCOeval):
        if (owner := kind.__module__.partition(".")[0]) != "pycocotools":
            raise no_reference("pycocotools", owner)
    return coco.COCO, cocoeval.COCOeval


def repeatable(source: Source) -> Source:
    """The source in a form that can be read several times, which standard input and pipes cannot."""
    if is_path(source) and (source == "-" or not os.path.isfile(source)):
        return read_json(source)
    return source


def _run(coco_class: Any, evaluator_class: Any, gt: Source, dt: Source, iou_type: str, options: Options) -> Run:
    gt, dt = _copied(gt), _copied(dt)
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        evaluator = _evaluator(coco_class, evaluator_class, gt, dt, iou_type, options)
        evaluator.evaluate()
        evaluator.accumulate()
    summary = _summarize(evaluator)
    return Run(evaluator, summary, time.perf_counter() - start)


def _copied(source: Source) -> Source:
    """Both libraries write into the dicts they are given."""
    return copy.deepcopy(getattr(source, "dataset", source))


def _evaluator(coco_class: Any, evaluator_class: Any, gt: Source, dt: Source, iou_type: str, options: Options) -> Any:
    truth = _load_dataset(coco_class, gt)
    evaluator = evaluator_class(truth, _load_results(coco_class, truth, dt, options), iou_type)
    for name, value in params_for(options).items():
        setattr(evaluator.params, name, value)
    return evaluator


def _load_dataset(coco_class: Any, source: Source) -> Any:
    if is_path(source) and coco_class is COCO:
        return COCO(source)  # Our file reader is under test too.
    coco = coco_class()
    coco.dataset = read_json(source) if is_path(source) else source
    coco.createIndex()
    return coco


def _load_results(coco_class: Any, truth: Any, source: Source, options: Options) -> Any:
    if is_path(source) and coco_class is COCO and options.get("category_map") is None:
        with contextlib.suppress(IndexError):  # An empty list, which is dealt with below.
            return truth.loadRes(source)
    results = read_json(source) if is_path(source) else source
    if isinstance(results, np.ndarray):
        results = truth.loadNumpyAnnotations(results)
    if isinstance(results, dict):
        return _load_dataset(
            coco_class, results | {"annotations": _relabelled(results.get("annotations", []), options)}
        )
    results = _relabelled(results, options)
    return truth.loadRes(results) if results else coco_class()


def _relabelled(results: Iterable[dict[str, Any]], options: Options) -> list[dict[str, Any]]:
    if (category_map := options.get("category_map")) is None:
        return list(results)
    labelled = [result | {"category_id": relabel(category_map, result["category_id"])} for result in results]
    return [result for result in labelled if result["category_id"] is not None]


def _summarize(evaluator: Any) -> str:
    """The printed table. With fewer than three `maxDets` both libraries stop part of the way through it."""
    with contextlib.redirect_stdout(io.StringIO()) as text:
        try:
            evaluator.summarize()
        except IndexError:
            print("IndexError")
    return text.getvalue()
