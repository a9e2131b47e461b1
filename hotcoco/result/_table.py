"""Every true positive, false positive and miss as one flat table."""

from collections.abc import Sequence
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.evaluation_data import EvaluationData
from hotcoco._data.shapes import BOX
from hotcoco._utils.arrays import is_whole
from hotcoco.result import _across_classes
from hotcoco.result._classes import identity
from hotcoco.result._drawing import shapes_of
from hotcoco.result._matches import Matches, Overlaps, matches_in

Columns: TypeAlias = dict[str, NDArray[Any]]

_CORNERS = ("x1", "y1", "x2", "y2")
_ANY_OVERLAP = np.finfo(np.float64).tiny


def table_of(data: EvaluationData, lanes: Sequence[int], score: float | None) -> Columns:
    detections = data.table.detections
    is_kept = np.ones(len(detections.score), bool) if score is None else detections.score >= score
    dt_columns, gt_columns = _of_each_side(data, is_kept)
    parts = [_rows(matches_in(data, lane), is_kept, dt_columns, gt_columns) for lane in lanes]
    columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]} if parts[1:] else parts[0]

    file_names = [record.get("file_name") for record in data.ids.images or [{}] * len(data.ids.image_ids)]
    columns["file_name"] = _texts(file_names)[columns["file_name"]]
    columns["name"] = _texts([identity(each)["name"] for each in data.classes])[columns["name"]]
    for key in ("image_id", "category_id", "dt_id", "gt_id"):
        columns[key] = _of_one_type(columns[key])
    if len(columns["name"]) == 0:  # No value would tell Polars that these objects are text.
        return {key: column.astype(str) if column.dtype == object else column for key, column in columns.items()}
    return columns


def _rows(matches: Matches, is_kept: NDArray[np.bool_], dt_columns: Columns, gt_columns: Columns) -> Columns:
    """Give the rows of one threshold. `file_name` and `name` hold positions among the images and the classes."""
    detections, objects = matches.detections, matches.objects
    dt = np.flatnonzero(is_kept)
    is_found = np.append(is_kept, False)[objects["dt_index"]]  # An index of -1 reads the last.
    missed = np.flatnonzero(~objects["ignored"] & ~is_found)
    gt = np.append(detections["gt_index"][dt], missed)

    def of_both(key: str) -> NDArray[Any]:
        return np.concatenate([detections[key][dt], objects[key][missed]])

    def of_detections(column: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([column[dt], _blanks(column, len(missed))])

    def of_objects(column: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([column, _blanks(column, 1)])[gt]

    similarity = np.where(detections["gt_index"] >= 0, detections["similarity"], dt_columns["best"])
    return {
        "iou_threshold": np.full(len(gt), matches.iou, np.float64),
        "outcome": np.concatenate([detections["status"][dt], np.full(len(missed), "fn")]),
        "image_id": of_both("image_id"),
        "file_name": of_both("image_index"),
        "category_id": of_both("category_id"),
        "name": of_both("class_index"),
        "dt_row": of_detections(detections["row"]),
        "dt_id": of_detections(dt_columns["id"]),
        "score": of_detections(detections["score"]),
        "gt_id": of_objects(objects["id"]),
        "similarity": np.concatenate([similarity[dt], gt_columns["best"][missed]]),
        **{f"dt_{corner}": of_detections(dt_columns[corner]) for corner in _CORNERS},
        **{f"gt_{corner}": of_objects(gt_columns[corner]) for corner in _CORNERS},
    }


def _of_each_side(data: EvaluationData, is_kept: NDArray[np.bool_]) -> tuple[Columns, Columns]:
    """Give what is the same at every threshold: the corners, the `best` similarity, and a detection's own `id`."""
    dt_count, gt_count = len(is_kept), len(data.table.objects.row)
    dt_boxes, gt_boxes = np.full((dt_count, 4), np.nan), np.full((gt_count, 4), np.nan)
    dt_best, gt_best = np.full(dt_count, np.nan), np.full(gt_count, np.nan)
    if data.gt is not None and data.dt is not None:
        shapes = shapes_of(data, is_kept, None)
        dt_boxes[is_kept] = shapes.detections[BOX.field]
        gt_boxes = shapes.objects[BOX.field]
        if (pairs := _pairs(data)) is not None:
            counts = is_kept[pairs.dt_index]
            dt_best = _best(pairs.dt_index[counts], pairs.similarity[counts], dt_count)
            gt_best = _best(pairs.gt_index[counts], pairs.similarity[counts], gt_count)
    ids = np.full(dt_count, -1, np.int64) if data.dt_ids is None else data.dt_ids[data.input_rows]
    return _corners(dt_boxes) | {"best": dt_best, "id": ids}, _corners(gt_boxes) | {"best": gt_best}


def _pairs(data: EvaluationData) -> Overlaps | None:
    own = data.settings.similarity
    if own is not None and own.function is None:  # A pickle keeps only its name.
        return None
    lowest = _ANY_OVERLAP if own is None else np.finfo(np.float64).min
    return _across_classes.overlaps(data, float(lowest), across_classes=False)


def _best(index: NDArray[np.int64], similarity: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    best = np.full(count, -np.inf)
    np.maximum.at(best, index, similarity)
    return np.where(best == -np.inf, 0.0, best)


@np.errstate(invalid="ignore", over="ignore")
def _corners(boxes: NDArray[np.float64]) -> Columns:
    x, y, width, height = np.asarray(boxes, np.float64).T
    return dict(zip(_CORNERS, (x, y, x + width, y + height), strict=True))


def _blanks(column: NDArray[Any], count: int) -> NDArray[Any]:
    """Stand in where a row lacks a side. Among texts that is None."""
    return np.full(count, {"f": np.nan, "O": None}.get(column.dtype.kind, -1), column.dtype)


def _of_one_type(ids: NDArray[Any]) -> NDArray[Any]:
    """Make ids all integers or all text, since a column of a data frame has one type."""
    if ids.dtype != object or set(map(type, ids)) <= {str, NoneType}:
        return ids
    if all(each is None or (is_whole(each) and -(2**63) <= each < 2**63) for each in ids):
        return np.array([-1 if each is None else each for each in ids], np.int64)
    return np.array([None if each is None else str(each) for each in ids], object)


def _texts(values: Sequence[Any]) -> NDArray[np.object_]:
    """Rows share these strings. An array of fixed width would hold the longest name once for each row."""
    return np.array(["" if value is None else str(value) for value in values], object)
