"""One side's shapes as plain columns, for pickles and for streaming, and back."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from hotcoco._core.geometry import Geometry
from hotcoco._core.instances import Instances
from hotcoco._core.match_table import Detections, Objects
from hotcoco._core.selection import Selection
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.shapes import BOX
from hotcoco._data.table import Column, Rows
from hotcoco._kernels.io.columns import Kind

SideState: TypeAlias = dict[str, tuple[Any, Any, Any]]
"""Each field's values, kinds and objects: the geometry's fields, and the two below."""

_AREA, _IGNORE = "instance area", "instance ignore"


def side_to_state(side: Instances, rows: Rows, geometry: Geometry[Any]) -> SideState:
    """Copy what matching these rows again needs, beyond what the match table has."""
    columns = {} if side.shapes is None else geometry.columns(side.shapes, rows)
    columns |= {_AREA: Column.of(side.area[rows], Kind.FLOAT), _IGNORE: Column.of(side.ignore[rows], Kind.NUMERIC)}
    return {field: (column.values, column.kinds, column.objects) for field, column in columns.items()}


def side_from_states(states: Sequence[SideState], of: Objects | Detections, geometry: Geometry[Any]) -> Instances:
    """Join one or more states. `of` is that side of the match table, whose `row` numbers the states' rows."""
    columns = {field: Column.joined([Column(*state[field]) for state in states]) for field in states[0]}
    area, ignore = columns.pop(_AREA).values, columns.pop(_IGNORE).values
    selection = Selection.of_one_cell(ArrayTable.unlabelled("the stored shapes", columns, len(area)))
    shapes = geometry.read(selection, selection.rows, is_truth=isinstance(of, Objects)) if columns else None
    side, at = (
        Instances(selection.image, selection.category, np.ones(len(area)), area, ignore, shapes=shapes),
        np.argsort(of.row),
    )
    if isinstance(of, Objects):
        return side._replace(crowd=of.crowd[at], given_id=of.id[at])
    return side._replace(score=of.score[at])


def as_objects(dt: Instances, rows: Rows, geometry: Geometry[Any]) -> Instances:
    """Let some detections stand as ground truth, so that others can be compared with them."""
    columns = geometry.columns(dt.shapes, rows)
    if BOX.field not in columns and BOX.field in geometry.fields(is_truth=True):
        own = columns[geometry.kind.field]
        bounds = geometry.kind.bounds(own.values if own.objects is None else own.objects)
        columns[BOX.field] = Column.of(bounds, Kind.FLOAT)
    selection = Selection.of_one_cell(ArrayTable.unlabelled("the detections", columns, len(rows)))
    shapes = geometry.read(selection, selection.rows, is_truth=True)
    never = np.zeros(len(rows), bool)
    return Instances(
        selection.image, selection.category, np.ones(len(rows)), dt.area[rows], never, never, shapes=shapes
    )
