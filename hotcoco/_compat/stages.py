"""`COCOeval.evaluate` after `_prepare`: each stage runs on columns unless somebody has overridden it."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat.lazy import LazyValue, defer, is_native, pending
from hotcoco._compat.sides import Side, select_cells, visit_cells
from hotcoco._compat.sources import DATASET_NAME, RESULTS_NAME
from hotcoco._compat.writes import DictWriter
from hotcoco._core import checks, instances
from hotcoco._core.cells import Cells, group_by_cell
from hotcoco._core.curves import lane_flags
from hotcoco._core.instances import Instances
from hotcoco._core.matching import Matches, match
from hotcoco._core.selection import Selection
from hotcoco._core.settings import IOU_TYPES, Settings, settings_from
from hotcoco._core.similarity import Shapes, shapes_of, similarities
from hotcoco._io import fields
from hotcoco._io.table import Rows
from hotcoco._kernels.compat.one_cell import similarity_matrix
from hotcoco._kernels.compat.records import build_records
from hotcoco._utils.gc import collection_paused


class Keys(NamedTuple):
    """The objects that label the cells in `ious` and `evalImgs`."""

    image_ids: list[Any]
    category_ids: list[Any]  # [-1] where categories are ignored.
    area_ranges: list[Any]
    max_det: Any


class Scene(NamedTuple):
    """Everything that one `evaluate()` read. Nothing in it changes afterwards."""

    keys: Keys
    settings: Settings
    gt_selection: Selection
    dt_selection: Selection
    gt: Instances
    dt: Instances
    cells: Cells


class Ious(LazyValue):
    """Computed again, since the evaluation itself skips the pairs of masks that cannot match."""

    names = ("ious",)

    def __init__(self, scene: Scene, shapes: Shapes) -> None:
        self._scene, self._shapes = scene, shapes

    def build(self) -> dict[str, Any]:
        keys, settings, _, _, gt, _, cells = self._scene
        values = similarities(cells, self._shapes, gt, settings, exact=True)
        ious: dict[Any, Any] = {key: [] for key in itertools.product(keys.image_ids, keys.category_ids)}
        order: Any = "C" if settings.iou_type == "keypoints" else "F"
        for key, start, num_dt, num_gt in _paired_cells(cells, keys):
            ious[key] = values[start : start + num_dt * num_gt].reshape(num_gt, num_dt).T.copy(order)
        return {"ious": ious}


class Records(LazyValue):
    names = ("evalImgs",)

    def __init__(self, scene: Scene, matches: Matches) -> None:
        self.scene, self.matches = scene, matches

    def build(self) -> dict[str, Any]:
        keys, settings, gt_selection, dt_selection, gt, dt, cells = self.scene
        gt_ids = fields.as_given(gt_selection.table, "id", cells.gt_rows)
        dt_ids, scores = (fields.as_given(dt_selection.table, field, cells.dt_rows) for field in ("id", "score"))
        outcomes, pairs = self.matches
        records = build_records(
            cells,
            outcomes.verdicts,
            outcomes.gt_counted,
            pairs[np.argsort(pairs["cell"], kind="stable")],
            len(settings.iou_thrs),
            keys,
            (gt_ids, gt.id[cells.gt_rows]),
            (dt_ids, dt.id[cells.dt_rows], scores),
        )
        return {"evalImgs": records}


def _paired_cells(cells: Cells, keys: Keys) -> Any:
    """The key, first similarity, and numbers of detections and ground truths of each cell that has both."""
    paired = np.flatnonzero(cells.paired())
    images = map(keys.image_ids.__getitem__, cells.image[paired].tolist())
    categories = map(keys.category_ids.__getitem__, cells.category[paired].tolist())
    sizes = (np.diff(start)[paired].tolist() for start in (cells.dt_start, cells.gt_start))
    return zip(zip(images, categories, strict=True), cells.pair_start[paired].tolist(), *sizes, strict=True)


def run(evaluator: Any, *, iou_is_replaced: bool = False) -> None:
    """Set `ious` and `evalImgs`. To replace `mask.iou` is to override `computeIoU`."""
    params = evaluator.params
    if params.iouType not in IOU_TYPES:
        raise ValueError(f"iouType not supported: {params.iouType!r} is not one of {', '.join(IOU_TYPES)}")
    keys = Keys(
        list(params.imgIds), list(params.catIds) if params.useCats else [-1], list(params.areaRng), params.maxDets[-1]
    )
    measure = "computeOks" if params.iouType == "keypoints" else "computeIoU"
    in_bulk = _suits_columns(params)
    measures_in_bulk = in_bulk and is_native(evaluator, measure) and not iou_is_replaced
    matches_in_bulk = in_bulk and is_native(evaluator, "evaluateImg")
    if not measures_in_bulk:
        evaluator.ious = call_for_ious(getattr(evaluator, measure), keys)
    if measures_in_bulk or matches_in_bulk:
        _run_on_columns(evaluator, keys, measures_in_bulk, matches_in_bulk)
    if not matches_in_bulk:
        evaluator.evalImgs = _call_for_records(evaluator.evaluateImg, keys)


def _suits_columns(params: Any) -> bool:
    """Cell by cell, the stages reproduce what pycocotools makes of stranger parameters than these."""
    if params.iouType == "keypoints" and not params.useCats:
        checks.warn_of_agnostic_keypoints()
        return False
    distinct = all(len(set(ids)) == len(ids) for ids in (params.imgIds, params.catIds))
    return bool(distinct and len(params.iouThrs) and len(params.areaRng) and params.maxDets[-1] >= 0)


def call_for_ious(measure: Callable[..., Any], keys: Keys) -> dict[Any, Any]:
    with collection_paused():
        return {key: measure(*key) for key in itertools.product(keys.image_ids, keys.category_ids)}


def _call_for_records(evaluate_image: Callable[..., Any], keys: Keys) -> list[Any]:
    cells = itertools.product(keys.category_ids, keys.area_ranges, keys.image_ids)
    with collection_paused():
        return [evaluate_image(image, category, area, keys.max_det) for category, area, image in cells]


def _run_on_columns(evaluator: Any, keys: Keys, measures: bool, matches: bool) -> None:
    # An override may have edited any dict after `_prepare` read it.
    trusted = measures and is_native(evaluator, "_prepare")
    gt_side, dt_side = (_usable_side(evaluator, name, trusted) for name in ("_gts", "_dts"))
    scene = _read_scene(evaluator, keys, gt_side, dt_side)
    shapes = None
    if measures:
        ready = [None if side is None else side.masks for side in (gt_side, dt_side)]
        shapes = shapes_of(scene.gt_selection, scene.dt_selection, scene.cells, scene.settings, *ready)
        values = similarities(scene.cells, shapes, scene.gt, scene.settings)
        checks.warn_of_masks(shapes)
        defer(evaluator, Ious(scene, shapes))
    else:
        values = pack(evaluator.ious, scene)
    checks.warn_of_zero_id(scene.gt_selection, scene.gt)
    checks.warn_of_nan(scene.gt_selection, scene.dt_selection, scene.dt.score, shapes)
    if matches:
        found = match(scene.cells, scene.gt, scene.dt, values, scene.settings)
        mark_last_range(scene, found, gt_side)
        defer(evaluator, Records(scene, found))


def _usable_side(evaluator: Any, name: str, trusted: bool) -> Side | None:
    """The side behind `_gts` or `_dts` if its columns are still the truth. Either way, all cells get visited."""
    params, side = evaluator.params, pending(evaluator, name, Side)
    visited = list(params.imgIds), list(params.catIds)
    if (
        side is not None
        and (trusted or side.is_untouched())
        and (side.image_ids, side.category_ids, side.iou_type) == (*visited, params.iouType)
    ):
        side.visited = visited
        return side
    visit_cells(getattr(evaluator, name), *visited)
    return None


def _read_scene(evaluator: Any, keys: Keys, gt_side: Side | None, dt_side: Side | None) -> Scene:
    params = evaluator.params
    settings, ids = settings_from(params, params.iouType), (keys.image_ids, list(params.catIds))
    if gt_side is None:
        gt_selection = select_cells(evaluator._gts, DATASET_NAME, *ids, evaluator.cocoGt)
        ignore = fields.flags(gt_selection.table, "ignore", gt_selection.rows)
    else:
        gt_selection = gt_side.selection
        ignore = instances.coco_ignore(gt_selection, settings.iou_type)
    if dt_side is None:
        dt_selection = select_cells(evaluator._dts, RESULTS_NAME, *ids, evaluator.cocoDt)
    else:
        dt_selection = dt_side.selection
    gt, dt = instances.truths(gt_selection, settings, ignore), instances.detections(dt_selection, settings)
    cells = group_by_cell(gt, dt, len(ids[0]), len(ids[1]), settings)
    return Scene(keys, settings, gt_selection, dt_selection, gt, dt, cells)


def pack(ious: Any, scene: Scene) -> NDArray[np.float64]:
    """An override's matrices as the flat array that matching reads. Where one is empty, nothing can match."""
    values = np.full(scene.cells.pair_start[-1], -np.inf)
    for key, start, num_dt, num_gt in _paired_cells(scene.cells, scene.keys):
        matrix = similarity_matrix(ious[key], num_dt, num_gt)
        if matrix is not None:
            values[start : start + num_dt * num_gt] = matrix[:num_dt, :num_gt].ravel("F")
    return values


def mark_last_range(scene: Scene, found: Matches, gt_side: Any) -> None:
    """`_ignore` is written for each area range in turn, so the last one's stays."""
    flags = ~lane_flags(found.outcomes.gt_counted, scene.settings.num_lanes - 1)
    rows: Rows = scene.cells.gt_rows
    if gt_side is None:
        table = scene.gt_selection.table
        DictWriter([table.record(row) for row in range(len(table))]).write_range_ignore(rows, flags)
    else:
        gt_side.mark_ignored_in_range(rows, flags)
