"""What matching needs to know of each annotation, whatever its geometry."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.geometry import default_area
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._io import fields
from hotcoco._io.table import Record, Rows, rows_where
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.errors import with_context


class Instances(NamedTuple):
    """One side of an evaluation. A row whose image or category is -1 takes no part."""

    image: Rows
    category: Rows
    id: NDArray[np.float64]
    area: NDArray[np.float64]
    ignore: NDArray[np.bool_]  # A ground truth that never counts, or a detection that counts only if it matches.
    crowd: NDArray[np.bool_] | None = None  # Ground truth only.
    score: NDArray[np.float64] | None = None  # Detections only.


def fields_read(iou_type: str, *, is_truth: bool) -> list[str]:
    """The fields that an evaluation will ask for, so that dicts can be read in one pass."""
    geometry = {"bbox": ["bbox"], "keypoints": ["keypoints", "bbox", "num_keypoints"] if is_truth else ["keypoints"]}
    return ["image_id", "category_id", "id", "area", "iscrowd" if is_truth else "score", *geometry.get(iou_type, [])]


def coco_ignore(selection: Selection, iou_type: str) -> NDArray[np.bool_]:
    """COCO's rule: crowds never count, and nor do people without labelled keypoints."""
    ignore = fields.flags(selection.table, "iscrowd", selection.rows)
    return ignore | lack_keypoints(selection, selection.rows) if iou_type == "keypoints" else ignore


def lack_keypoints(selection: Selection, wanted: fields.RowSelector) -> NDArray[np.bool_]:
    table = selection.table
    column = table.column("num_keypoints")
    lacking: NDArray[np.bool_] = column.values == 0
    for row in fields.rows_needing_fallback(column.is_unparsed(), wanted):
        try:
            lacking[row] = labelled_keypoints(table.record(row)) == 0
        except (KeyError, TypeError, ValueError) as error:
            raise with_context(error, f"{table.describe(row)}, num_keypoints") from None
    return lacking


def labelled_keypoints(annotation: Record) -> Any:
    if "num_keypoints" in annotation:
        return annotation["num_keypoints"]
    return int(np.count_nonzero(np.array(annotation["keypoints"], np.float64).ravel()[2::3] > 0))


def truths(selection: Selection, settings: Settings, ignore: NDArray[np.bool_]) -> Instances:
    table = selection.table

    def needs_area() -> Rows:
        rows = selection.rows()
        return rows if settings.iou_type == "keypoints" else rows[~ignore[rows]]

    area = areas_of(selection, needs_area, settings)
    crowd = fields.flags(table, "iscrowd", selection.rows, int)
    return Instances(selection.image, selection.category, fields.ids(table, selection.rows), area, ignore, crowd=crowd)


def detections(selection: Selection, settings: Settings) -> Instances:
    table = selection.table
    score = fields.numbers(table, "score", selection.rows)
    ids, area = fields.ids(table, selection.rows), areas_of(selection, selection.rows, settings)
    return Instances(selection.image, selection.category, ids, area, np.zeros(len(table), bool), score=score)


def areas_of(selection: Selection, wanted: fields.RowSelector, settings: Settings) -> NDArray[np.float64]:
    table = selection.table

    def derived(row: int) -> float:
        try:
            return default_area(table.record(row), selection.images)
        except (LookupError, TypeError, ValueError) as error:
            raise with_context(error, f"{table.describe(row)}, area") from None

    areas = fields.numbers(table, "area", wanted, derived)
    narrow = rows_where(table.column("area").kinds == int(Kind.FLOAT32))
    return _snap_to_bounds(areas, narrow, settings) if len(narrow) else areas


def _snap_to_bounds(areas: NDArray[np.float64], narrow: Rows, settings: Settings) -> NDArray[np.float64]:
    """NumPy 2 rounds a Python bound to float32 before comparing it with a float32 area. One equal to that is on it."""
    areas = areas.copy()
    with np.errstate(over="ignore"):
        for bound in {bound for bounds in settings.area_ranges for bound in bounds}:
            areas[narrow[areas[narrow] == float(np.float32(0) + bound)]] = bound
    return areas
