"""Reading the objects and the detections into `Instances`. Every protocol builds on these."""

import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import LARGEST_AREA, Settings
from hotcoco._data import fields
from hotcoco._data.table import Rows, Table, sorted_ids
from hotcoco._kernels.io.columns import Kind


def with_known_labels(table: Table, known: Collection[Any], settings: Settings, *, is_complete: bool = True) -> Table:
    """Give the detections the ground truth's category ids, where it is plain which their labels stand for.

    Where classes are ignored, any label will do, unless the rules read which classes an image was annotated for.
    If `known` is not complete, the other labels are further classes.
    """
    labels = fields.respelled(table.categories, known)
    is_any_label = settings.class_agnostic and settings.category_ids is None
    if is_any_label and is_complete and known and not settings.protocol.selector.image_fields:
        last = sorted_ids(known)[-1]
        labels = labels.renamed(lambda label: label if label in known or label is None else last)
    return table if labels is table.categories else table.replaced(category_id=labels)


def ground_truth_instances(
    selection: Selection, settings: Settings, ignore: NDArray[np.bool_], crowd: NDArray[np.bool_] | None = None
) -> Instances:
    """Read the selected objects. By default none is a crowd."""
    table = selection.table

    def needs_area() -> Rows:
        rows = selection.rows()
        return rows if "area" in settings.geometry.fields(is_truth=True) else rows[~ignore[rows]]

    area = object_areas(selection, needs_area, settings)
    ids = fields.ids(table, selection.rows)
    given_ids = fields.given_ids(table, selection.rows)
    if crowd is None:
        crowd = np.zeros(len(table), bool)
    return Instances(selection.image, selection.category, ids, area, ignore, crowd, given_ids)


def detection_instances(selection: Selection, settings: Settings) -> Instances:
    """Read the selected detections. None is ignored."""
    table = selection.table
    score = fields.numbers(table, "score", selection.rows)
    ids = fields.ids(table, selection.rows)
    area = stated_areas(selection, selection.rows, settings)
    if not settings.keeps_accidents and not _all_within(area, LARGEST_AREA):
        # Outside every range, a false positive would be ignored. A NaN area is inside them all.
        area = np.where(np.isinf(area), np.nan, np.clip(area, 0, LARGEST_AREA))
    ignore = np.zeros(len(table), bool)
    return Instances(selection.image, selection.category, ids, area, ignore, score=score, origin=table.origin)


def marked(selection: Selection, field: str, settings: Settings) -> NDArray[np.bool_]:
    """Flag the objects that a field says to ignore. To pycocotools and LVIS's API, the text "0" says so too."""
    return fields.flags(selection.table, field, selection.rows, bool if settings.keeps_accidents else int)


def object_areas(selection: Selection, wanted: fields.RowSelector, settings: Settings) -> NDArray[np.float64]:
    """Read the objects' areas. One that no shape can have, such as a placeholder of -1, counts as missing."""
    areas = stated_areas(selection, wanted, settings)
    if settings.keeps_accidents or _all_within(areas, sys.float_info.max):
        return areas
    rows = fields.rows_needing_fallback(~np.isfinite(areas) | (areas < 0), wanted)
    areas = areas.copy()
    if rows:
        areas[rows] = list(settings.geometry.missing_areas(selection, rows))
    return areas


def _all_within(areas: NDArray[np.float64], largest: float) -> bool:
    return not len(areas) or bool(areas.min() >= 0 and areas.max() <= largest)


def stated_areas(selection: Selection, wanted: fields.RowSelector, settings: Settings) -> NDArray[np.float64]:
    """Read the `area` field. The geometry fills in for a missing one."""
    table = selection.table
    areas = fields.numbers(table, "area", wanted, lambda rows: settings.geometry.missing_areas(selection, rows))
    if table.column("area").kinds.max(initial=0) < int(Kind.FLOAT32):
        return areas
    narrow_types = (np.float16, np.float32) if settings.keeps_accidents else (np.float32,)
    return _snap_to_bounds(areas, table, settings, narrow_types)


def _snap_to_bounds(
    given: NDArray[np.float64], table: Table, settings: Settings, narrow_types: Sequence[Any]
) -> NDArray[np.float64]:
    """Put areas of narrow types on the bounds that they equal in their own type.

    NumPy 2 rounds a Python bound to the area's type before it compares them.
    """
    lows, highs = zip(*settings.area_ranges, strict=True)
    areas = given.copy()
    is_typed = table.column("area").kinds >= int(Kind.FLOAT32)
    with np.errstate(over="ignore"):
        for narrow in narrow_types:
            # Of several bounds that round to one value, the last in this order suits the most ranges.
            for bound in [*sorted(highs, reverse=True), *sorted(lows)]:
                rounded = float(narrow(0) + bound)
                if rounded != bound or bound in lows:
                    rows = np.flatnonzero((given == rounded) & is_typed).tolist()
                    areas[[row for row in rows if _is_of_type(table, row, narrow)]] = bound
    return areas


def _is_of_type(table: Table, row: int, narrow: type) -> bool:
    if table.column("area").kinds[row] == Kind.FLOAT32:
        return narrow is np.float32
    return getattr(table.record(row).get("area"), "dtype", None) == narrow
