"""Warnings for input that has a well-defined score, but is probably a mistake."""

import numbers
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.pipeline import MatchInputs
from hotcoco._core.selection import Selection
from hotcoco._io.results import id_type_mismatch_note
from hotcoco._io.table import Table
from hotcoco._utils.errors import warn


def run_checks(gt: Selection, dt: Selection, inputs: MatchInputs) -> None:
    """Warn of what an evaluation has seen. Call it after the shapes have been compared."""
    settings = inputs.settings
    if settings.class_agnostic and not settings.geometry.compares_pooled:
        warn_of_pooling(settings.geometry.name)
    for side in (inputs.gt, inputs.dt):
        if side.shapes is not None:
            settings.geometry.give_warnings(side.shapes)
    if settings.protocol.matcher.ids_mark_matches and (name := _first_selected(gt, inputs.gt.id == 0)):
        warn(f"{name}: id 0 means 'no match' in COCO's records, so its match counts as a miss. Number ids from 1.")
    _warn_of_nan(gt, dt, inputs)


def warn_of_pooling(iou_type: str) -> None:
    warn(f"pycocotools compares no {iou_type} when categories are ignored, so nothing matches. Evaluate by category.")


def _first_selected(selection: Selection, flags: NDArray[np.bool_]) -> str | None:
    """Name the first flagged row that takes part."""
    if not flags.any():
        return None
    rows = selection.rows()
    rows = rows[flags[rows]]
    return selection.table.describe(int(rows[0])) if len(rows) else None


def _warn_of_nan(gt: Selection, dt: Selection, inputs: MatchInputs) -> None:
    geometry, suspects = inputs.settings.geometry, [(dt, "score", inputs.dt.score, "NaN scores rank last")]
    for selection, side in ((gt, inputs.gt), (dt, inputs.dt)):
        if side.shapes is not None:
            field = geometry.fields(is_truth=side is inputs.gt)[0]
            suspects.append((selection, field, geometry.coordinates(side.shapes), "a NaN similarity counts as a match"))
    for selection, field, values, effect in suspects:
        if values is not None and values.size and np.isnan(values.max()):
            name = _first_selected(selection, np.any(np.isnan(values).reshape(len(values), -1), axis=1))
            if name:
                warn(f"{name} has a NaN in its {field}, and {effect}. Drop such annotations, or mend their source.")
                return


def warn_of_unknown_categories(table: Table, known: Collection[Any], evaluated: Sequence[Any] = ()) -> None:
    """`known` is the ground truth's categories. Others that are `evaluated` on purpose are no mistake."""
    labels = table.categories
    unknown = [label for label in labels.ids if label not in known and label is not None]
    unknown = unknown and [label for label in unknown if label not in set(evaluated)]
    if unknown:
        first = table.describe(labels.first_row_of(unknown[0]))
        warn(f"{first} has {describe_unknown_category(unknown[0], labels.ids, known)}")


def describe_unknown_category(label: Any, labels: Collection[Any], known: Collection[Any]) -> str:
    problem = f"category_id {label!r}, which the ground truth lacks{id_type_mismatch_note(label, known)}."
    if _look_like_indices(labels, known):
        return (
            f"{problem} The labels look like class indices, so all classes are probably shifted. Map them to category "
            "ids with the category_map option of hotcoco.evaluate or StreamingEval (--category-map)."
        )
    return f"{problem} Such detections are left out. Use the ground truth's ids, or the category_map option."


def _look_like_indices(labels: Collection[Any], known: Collection[Any]) -> bool:
    """Whether the labels could count the known categories, from 0 or from 1."""
    if not all(isinstance(label, numbers.Real) and label % 1 == 0 for label in labels):
        return False
    return bool(min(labels) >= 0 and max(labels) < len(known) + (min(labels) > 0))
