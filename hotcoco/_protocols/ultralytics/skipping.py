"""A dataset as Ultralytics loads it: without the images that it skips, and the objects that it does not convert."""

import dataclasses
import os

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.settings import Settings
from hotcoco._data import units
from hotcoco._data.dataset import NOMINAL_SIDE, ClassKey, Dataset
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, POSE
from hotcoco._data.table import Column, Table, rows_where
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.errors import InputError, warn

_SUFFIXES = (
    ".avif",
    ".bmp",
    ".dng",
    ".heic",
    ".heif",
    ".jp2",
    ".jpeg",
    ".jpg",
    ".mpo",
    ".png",
    ".tif",
    ".tiff",
    ".webp",
)
_LEAST_SIDE = 10
_LOWEST, _HIGHEST = np.float32(-0.01), np.float32(1.01)


def as_loaded(truth: Dataset, predictions: Dataset | None, settings: Settings) -> Dataset:
    """Leave out what Ultralytics' validation never sees."""
    if predictions is not None:
        _require_its_boxes(predictions, settings)
    if truth.origin.format == "voc":  # Of its converters, only that for VOC reads `difficult`.
        is_kept = truth.annotations.column("difficult").values == 0
        return dataclasses.replace(truth, annotations=truth.annotations.take(rows_where(is_kept)))
    if truth.origin.format != "yolo":
        return truth
    has_poses = settings.geometry.kind is POSE
    if predictions is not None and len(predictions):
        has_poses |= truth.origin.shape == POSE.name and POSE.is_in(predictions.annotations.record(0))
        _warn_of_single_class(truth, predictions, settings)
    table, skipped = truth.annotations, skipped_images(truth, has_poses=has_poses)
    if skipped:
        first = next(iter(skipped.values()))
        if len(skipped) == len(truth.images):
            raise InputError(f"Ultralytics would skip every image of {truth.name}. The first: {first}")
        count = f"{len(skipped):,} of the {len(truth.images):,} images"
        warn(f"Ultralytics skips {count} of {truth.name}, so they are not scored. The first: {first}")
        table = table.take(rows_where(~np.isin(table.images.codes, table.images.codes_of(skipped))))
    if settings.geometry.kind is ORIENTED_BOX and truth.origin.shape == MASK.name:
        table = _with_rectangles(table)
    images = {each: record for each, record in truth.images.items() if each not in skipped}
    return dataclasses.replace(truth, annotations=table, images=images, origin=truth.origin._replace(flaws={}))


def skipped_images(truth: Dataset, *, has_poses: bool) -> dict[str, str]:
    """Give the reason for each image that is skipped. `has_poses` says that the model finds poses."""
    skipped = dict(truth.origin.flaws)
    for each, record in truth.images.items():
        name = record.get("file_name")
        if name is not None and not name.lower().endswith(_SUFFIXES):
            skipped[each] = f"{name} has a suffix that it does not load"
        elif min(units.size_of(record) or [_LEAST_SIDE]) < _LEAST_SIDE:
            skipped[each] = f"{name} has a side of less than {_LEAST_SIDE} pixels"
    table = truth.annotations
    if has_poses and truth.origin.shape == POSE.name:
        problems = {"has no keypoints": table.column(POSE.field).is_unparsed()}
        problems["has a coordinate outside 0 to 1"] = _are_outside(truth, has_poses=True)
    else:
        problems = {"has a coordinate outside 0 to 1": _are_outside(truth, has_poses=False)}
    for problem, flags in problems.items():
        rows = rows_where(flags)
        for each, row in zip(table.images.of_rows(rows), rows.tolist(), strict=True):
            skipped.setdefault(each, f"{table.describe(row)} {problem}")
    return skipped


def _are_outside(truth: Dataset, *, has_poses: bool) -> NDArray[np.bool_]:
    """Flag the lines with a number out of range. For a pose model, the upper limit holds only for the keypoints."""
    table = truth.annotations
    sizes = np.full((len(table), 2), NOMINAL_SIDE)
    if truth.in_pixels:
        sizes = units.sizes_by_row(table, truth.images, "its label is in fractions of that size")
    boxes = table.column(BOX.field).values
    points = box = np.stack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]], axis=1) / sizes[:, None]
    if has_poses:
        keypoints = table.column(POSE.field).values
        points = keypoints.reshape(len(table), keypoints.shape[1] // 3, 3)[..., :2] / sizes[:, None]
    lowest = np.minimum(box.min(axis=(1, 2)), points.min(axis=(1, 2)))
    with np.errstate(over="ignore"):
        return np.asarray(
            (lowest.astype(np.float32) < _LOWEST) | (points.max(axis=(1, 2)).astype(np.float32) > _HIGHEST)
        )


def _with_rectangles(table: Table) -> Table:
    """An oriented model's validation takes any polygon as the smallest rectangle around it."""
    rectangles = [
        _smallest_rectangle(np.reshape(polygon, (-1, 2))) for (polygon,) in table.column(MASK.field).as_python()
    ]
    return table.replaced(obb=Column.of(np.reshape(rectangles, (-1, 8)), Kind.FLOAT))


def _smallest_rectangle(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """One of its sides lies on an edge of the convex hull, and so joins two points that are neighbours there."""
    hull = np.unique(points @ [1, 1j])
    hull = hull[np.argsort(np.angle(hull - hull.mean()))]
    while len(hull) > 3 and (is_dent := ((np.roll(hull, -1) - hull) * np.conj(hull - np.roll(hull, 1))).imag < 0).any():
        hull = hull[~is_dent]
    directions = np.exp(1j * np.angle(np.roll(hull, -1) - hull))
    turned = hull / directions[:, None]
    best = np.argmin(np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1))
    x, y = np.sort(turned[best].real), np.sort(turned[best].imag)
    corners = (x[[0, -1, -1, 0]] + 1j * y[[0, 0, -1, -1]]) * directions[best]
    return np.column_stack([corners.real, corners.imag])


def _require_its_boxes(predictions: Dataset, settings: Settings) -> None:
    if predictions.origin.format == "yolo" and predictions.origin.shape == MASK.name and settings.geometry.kind is BOX:
        beside = [
            os.path.join(each, "predictions.json") for each in (predictions.name, os.path.dirname(predictions.name))
        ]
        saved = next(filter(os.path.isfile, beside), "the predictions.json that save_json=True writes")
        raise InputError(
            f"{predictions.name} has the outlines of masks, and not the boxes that Ultralytics scored. For those, give "
            f'{saved}. For the masks, use iou_type="segm" (--iou-type segm)'
        )


def _warn_of_single_class(truth: Dataset, predictions: Dataset, settings: Settings) -> None:
    first = 1 if predictions.class_key is ClassKey.ID else 0
    has_several = len(truth.annotations.categories.ids) > 1
    is_free = not settings.class_agnostic and settings.category_ids is None and settings.category_map is None
    if has_several and is_free and predictions.annotations.categories.ids == [first]:
        warn(
            f"{predictions.name} has only the first of {truth.name}'s classes. If Ultralytics ran with single_cls, "
            "use class_agnostic=True (--class-agnostic)."
        )
