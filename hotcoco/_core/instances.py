"""What matching needs to know of each annotation, whatever its geometry."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._io import fields
from hotcoco._io.table import Rows, rows_where
from hotcoco._kernels.io.columns import Kind


class Instances(NamedTuple):
    """One side of an evaluation, with an entry for each row of its table. One whose image or category is -1 is out."""

    image: Rows
    category: Rows
    id: NDArray[np.float64]  # NaN for one that is no number.
    area: NDArray[np.float64]
    ignore: NDArray[np.bool_]  # A ground truth that never counts, or a detection that counts only if it matches.
    crowd: NDArray[np.bool_] | None = None  # Ground truth only. It is always free, and is compared by its own rule.
    given_id: NDArray[Any] | None = None  # Ground truth only.
    score: NDArray[np.float64] | None = None  # Detections only.
    origin: Rows | None = None  # Each row's position in the user's input, where that is another.
    shapes: Any = None  # The geometry's, once they are read.


def ground_truth_instances(
    selection: Selection, settings: Settings, ignore: NDArray[np.bool_], crowd: NDArray[np.bool_] | None = None
) -> Instances:
    """Read the selected objects. By default none is a crowd."""
    table = selection.table

    def needs_area() -> Rows:
        rows = selection.rows()
        return rows if settings.geometry.needs_area_of_ignored() else rows[~ignore[rows]]

    area, ids = areas_of(selection, needs_area, settings), fields.ids(table, selection.rows)
    crowd = np.zeros(len(table), bool) if crowd is None else crowd
    return Instances(
        selection.image, selection.category, ids, area, ignore, crowd, fields.given_ids(table, selection.rows)
    )


def detection_instances(selection: Selection, settings: Settings) -> Instances:
    """Read the selected detections. None is ignored."""
    table = selection.table
    score = fields.numbers(table, "score", selection.rows)
    ids, area = fields.ids(table, selection.rows), areas_of(selection, selection.rows, settings)
    ignore = np.zeros(len(table), bool)
    return Instances(selection.image, selection.category, ids, area, ignore, score=score, origin=table.origin)


def areas_of(selection: Selection, wanted: fields.RowSelector, settings: Settings) -> NDArray[np.float64]:
    """Read the `area` field. The geometry fills in for a missing one."""
    table = selection.table
    areas = fields.numbers(table, "area", wanted, lambda rows: settings.geometry.missing_areas(selection, rows))
    narrow = rows_where(table.column("area").kinds == int(Kind.FLOAT32))
    return _snap_to_bounds(areas, narrow, settings) if len(narrow) else areas


def _snap_to_bounds(areas: NDArray[np.float64], narrow: Rows, settings: Settings) -> NDArray[np.float64]:
    """Put float32 areas on the bounds that they equal: NumPy 2 rounds a Python bound to float32 before comparing."""
    areas = areas.copy()
    with np.errstate(over="ignore"):
        for bound in {bound for bounds in settings.area_ranges for bound in bounds}:
            areas[narrow[areas[narrow] == float(np.float32(0) + bound)]] = bound
    return areas
