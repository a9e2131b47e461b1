"""What matching needs to know of each annotation, whatever its geometry."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._data import fields
from hotcoco._data.table import Rows, Table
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
    kinds = table.column("area").kinds
    return _snap_to_bounds(areas, table, settings) if len(kinds) and kinds.max() >= int(Kind.FLOAT32) else areas


def _snap_to_bounds(areas: NDArray[np.float64], table: Table, settings: Settings) -> NDArray[np.float64]:
    """Put areas of narrow types on the bounds that they equal in their own type.

    NumPy 2 rounds a Python bound to the area's type before it compares them. So a float16 area that has overflowed
    to infinity is on the upper bound, which overflows too.
    """
    lows, highs = zip(*settings.area_ranges, strict=True)
    given, areas, kinds = areas, areas.copy(), table.column("area").kinds
    with np.errstate(over="ignore"):
        for narrow in (np.float16, np.float32):
            # Of several bounds that round to one value, the last in this order suits the most ranges.
            for bound in [*sorted(highs, reverse=True), *sorted(lows)]:
                if (rounded := float(narrow(0) + bound)) != bound or bound in lows:
                    rows = np.flatnonzero((given == rounded) & (kinds >= int(Kind.FLOAT32))).tolist()
                    areas[[row for row in rows if _is_of_type(table, row, narrow)]] = bound
    return areas


def _is_of_type(table: Table, row: int, narrow: type) -> bool:
    if table.column("area").kinds[row] == Kind.FLOAT32:
        return narrow is np.float32
    return getattr(table.record(row).get("area"), "dtype", None) == narrow
