"""The stages as callers use them directly: on one cell, from the live dicts."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._compat.errors import raises_builtins
from hotcoco._compat.lazy import origin_of
from hotcoco._compat.params import settings_of
from hotcoco._compat.prepare import images_of
from hotcoco._core import pipeline
from hotcoco._core.selection import Selection
from hotcoco._core.sides import ground_truth_instances
from hotcoco._data import fields
from hotcoco._data.annotations import default_area, masks_of
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.table import DictTable, Record
from hotcoco._kernels.compat.one_cell import best_first
from hotcoco._kernels.masks.mask_ops import compress
from hotcoco._utils.errors import CONVERSION_ERRORS

OWN_IOU = mask.iou


def pooled(evaluator: Any, image_id: Any, category_ids: Iterable[Any]) -> tuple[list[Record], list[Record]]:
    """An image's ground truths and detections of all the evaluated categories."""
    gts, dts = (
        [annotation for category_id in category_ids for annotation in cells[image_id, category_id]]
        for cells in (evaluator._gts, evaluator._dts)
    )
    return gts, dts


def overlaps(gts: list[Record], dts: list[Record], evaluator: Any, iou: Callable[..., Any]) -> Any:
    """`iou` is `mask.iou`, or whatever a program has put in its place."""
    params = evaluator.params
    if params.iouType not in ("bbox", "segm"):
        raise ValueError(f"unknown iouType for iou computation: {params.iouType!r}")
    if iou is OWN_IOU and not (gts and dts):
        return []
    field = "bbox" if params.iouType == "bbox" else "segmentation"
    try:
        dt_shapes = [dt[field] for dt in best_first(dts, params.maxDets[-1])]
        return iou(dt_shapes, [gt[field] for gt in gts], [int(gt.get("iscrowd", 0)) for gt in gts])
    except CONVERSION_ERRORS:
        if iou is OWN_IOU:
            raise_with_annotation(gts, dts, evaluator, field)
        raise


@raises_builtins
def raise_with_annotation(gts: list[Record], dts: list[Record], evaluator: Any, shape_field: str | None = None) -> None:
    """After an error, read the cell as columns, whose errors name the annotation and the field."""
    gt_side, dt_side = _as_sides(gts, dts, evaluator)
    try:
        fields.numbers(dt_side.table, "score", dt_side.rows)
        for side in (gt_side, dt_side):
            if shape_field == "bbox":
                fields.boxes(side.table, side.rows)
            elif shape_field == "segmentation":
                compress(masks_of(side.table, side.rows(), side.images))
    except CONVERSION_ERRORS as error:
        raise error from None


@raises_builtins
def keypoint_similarity(gts: list[Record], dts: list[Record], evaluator: Any) -> NDArray[np.float64] | list[Any]:
    try:
        dts = best_first(dts, evaluator.params.maxDets[-1])
    except CONVERSION_ERRORS:
        raise_with_annotation(gts, dts, evaluator)
        raise
    if not (gts and dts):
        return []
    settings = settings_of(evaluator.params, "keypoints")._replace(max_dets=(len(dts),), class_agnostic=False)
    gt_side, dt_side = _as_sides(gts, dts, evaluator)
    gt = ground_truth_instances(gt_side, settings, np.zeros(len(gts), bool))
    inputs = pipeline.grouped(gt, gt._replace(image=dt_side.image, category=dt_side.category), settings, (1, 1))
    values = pipeline.all_similarities(pipeline.with_shapes(inputs, gt_side, dt_side))
    return values.reshape(len(gts), len(dts)).T.copy()


def _as_sides(gts: list[Record], dts: list[Record], evaluator: Any) -> tuple[Selection, Selection]:
    return as_selection(gts, evaluator.cocoGt, DATASET_NAME), as_selection(dts, evaluator.cocoDt, RESULTS_NAME)


def as_selection(records: list[Record], dataset: object, default_name: str) -> Selection:
    """Make a selection of one cell."""
    return Selection.of_one_cell(DictTable(origin_of(dataset, default_name), records), images_of(dataset))


def area_of(annotation: Record, dataset: object) -> float:
    return default_area(annotation, images_of(dataset))
