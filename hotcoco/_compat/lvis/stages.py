"""`LVISEval.evaluate` after `_prepare`: each stage runs on columns unless somebody has overridden it."""

import itertools
from typing import Any

import numpy as np

from hotcoco._compat import stages
from hotcoco._compat.lazy import LazyValue, defer, is_native, pending
from hotcoco._compat.lvis.sides import Side, settings_of
from hotcoco._compat.sides import select_cells
from hotcoco._compat.sources import DATASET_NAME, RESULTS_NAME
from hotcoco._compat.stages import Keys, Scene
from hotcoco._core import checks
from hotcoco._core.cells import group_by_cell
from hotcoco._core.geometry import default_area
from hotcoco._core.matching import Matches, match
from hotcoco._core.similarity import shapes_of, similarities
from hotcoco._io.table import Record
from hotcoco._kernels.compat.one_cell import best_first, match_record
from hotcoco._protocols import federated
from hotcoco._utils.gc import collection_paused

# The name in `evalImgs` of each field of `eval_imgs`.
COCO_FIELDS = {
    "image_id": "image_id",
    "category_id": "category_id",
    "area_rng": "aRng",
    "dt_ids": "dtIds",
    "gt_ids": "gtIds",
    "dt_matches": "dtMatches",
    "gt_matches": "gtMatches",
    "dt_scores": "dtScores",
    "gt_ignore": "gtIgnore",
    "dt_ignore": "dtIgnore",
}


def _renamed(record: Record) -> Record:
    return {field: record[coco_field] for field, coco_field in COCO_FIELDS.items()}


class Records(LazyValue):
    names = ("eval_imgs",)

    def __init__(self, scene: Scene, matches: Matches) -> None:
        self.scene, self.matches = scene, matches

    def build(self) -> dict[str, Any]:
        records = stages.Records(self.scene, self.matches).build()["evalImgs"]
        for position in itertools.compress(itertools.count(), records):
            records[position] = _renamed(records[position])
        return {"eval_imgs": records}


def category_keys(params: Any) -> list[Any]:
    return list(params.cat_ids) if params.use_cats else [-1]


def run(evaluator: Any) -> None:
    """Set `ious` and `eval_imgs`."""
    params = evaluator.params
    keys = Keys(list(params.img_ids), category_keys(params), list(params.area_rng), None)
    plain = 0 < len(params.cat_ids) == len(set(params.cat_ids)) and len(params.iou_thrs) and len(params.area_rng)
    in_bulk = bool(plain) and is_native(evaluator, "_get_gt_dt")
    measures, matches = (in_bulk and is_native(evaluator, stage) for stage in ("compute_iou", "evaluate_img"))
    if not measures:
        evaluator.ious = stages.call_for_ious(evaluator.compute_iou, keys)
    if measures or matches:
        _run_on_columns(evaluator, keys, measures, matches)
    if not matches:
        cells = itertools.product(keys.category_ids, keys.area_ranges, keys.image_ids)
        with collection_paused():
            evaluator.eval_imgs = [evaluator.evaluate_img(image, category, area) for category, area, image in cells]


def _run_on_columns(evaluator: Any, keys: Keys, measures: bool, matches: bool) -> None:
    # An override may have edited any dict after `_prepare` read it.
    trusted = measures and is_native(evaluator, "_prepare")
    gt_side, dt_side = (_usable_side(evaluator, name, trusted) for name in ("_gts", "_dts"))
    scene, shapes = _read_scene(evaluator, keys, gt_side, dt_side), None
    if measures:
        ready = [None if side is None else side.masks for side in (gt_side, dt_side)]
        shapes = shapes_of(scene.gt_selection, scene.dt_selection, scene.cells, scene.settings, *ready)
        values = similarities(scene.cells, shapes, scene.gt, scene.settings)
        checks.warn_of_masks(shapes)
        defer(evaluator, stages.Ious(scene, shapes))
    else:
        values = stages.pack(evaluator.ious, scene)
    checks.warn_of_zero_id(scene.gt_selection, scene.gt)
    checks.warn_of_nan(scene.gt_selection, scene.dt_selection, scene.dt.score, shapes)
    if matches:
        found = match(scene.cells, scene.gt, scene.dt, values, scene.settings)
        stages.mark_last_range(scene, found, gt_side)
        defer(evaluator, Records(scene, found))


def _usable_side(evaluator: Any, name: str, trusted: bool) -> Side | None:
    """The side behind `_gts` or `_dts`, if its columns are still the truth."""
    params, side = evaluator.params, pending(evaluator, name, Side)
    if side is None or (side.image_ids, side.category_ids) != (list(params.img_ids), list(params.cat_ids)):
        return None
    side.visited = True
    return side if trusted or side.is_untouched() else None


def _read_scene(evaluator: Any, keys: Keys, gt_side: Side | None, dt_side: Side | None) -> Scene:
    settings, ids = settings_of(evaluator.params), (keys.image_ids, list(evaluator.params.cat_ids))
    gt_selection = gt_side.selection if gt_side else select_cells(evaluator._gts, DATASET_NAME, *ids, evaluator.lvis_gt)
    dt_selection = dt_side.selection if dt_side else select_cells(evaluator._dts, RESULTS_NAME, *ids, evaluator.lvis_dt)
    gt, dt = federated.truths(gt_selection, settings), federated.detections(dt_selection, settings, evaluator.img_nel)
    cells = group_by_cell(gt, dt, len(ids[0]), len(ids[1]), settings)
    return Scene(keys, settings, gt_selection, dt_selection, gt, dt, cells)


def match_one_cell(evaluator: Any, gts: list[Record], dts: list[Record], key: tuple[Any, Any], area: Any) -> Record:
    """One record from the live dicts. The kernel follows COCO, so it is shown no crowds, and its verdicts amended."""
    shown = [{**gt, "iscrowd": 0} for gt in gts]
    ious, thresholds = evaluator.ious[key], evaluator.params.iou_thrs
    record = _renamed(match_record(shown, dts, ious, thresholds, *key, area, None, _area_of, evaluator))
    for gt, copy in zip(gts, shown, strict=True):
        gt["_ignore"] = copy["_ignore"]
    excused = [dt["category_id"] in evaluator.img_nel[dt["image_id"]] for dt in best_first(dts, None)]
    record["dt_ignore"] |= (record["dt_matches"] == 0) & np.array(excused, bool)
    return record


def _area_of(annotation: Record, evaluator: Any) -> float:
    return default_area(annotation, lambda: evaluator.lvis_gt.imgs)
