"""Checks of the detections' labels."""

import numbers
from collections.abc import Collection
from typing import Any

from hotcoco._checks.evidence import Evidence
from hotcoco._data.results import id_type_mismatch_note
from hotcoco._data.table import Table

MAP_THEM = (
    "Map them to category ids with the category_map option of hotcoco.evaluate or StreamingEval (--category-map). "
    "For files, it is enough to list the model's classes with names (--names)."
)


def unknown_category(evidence: Evidence) -> str | None:
    known = evidence.known_categories
    return None if known is None else unknown_in(evidence.dt_selection.table, known, evidence.category_ids)


def unknown_in(table: Table, known: Collection[Any], evaluated: Collection[Any] = ()) -> str | None:
    """Find a label that the ground truth lacks. Others that are `evaluated` on purpose are no mistake."""
    labels = table.categories
    unknown = [label for label in labels.ids if label not in known and label is not None]
    if unknown:
        on_purpose = set(evaluated)
        unknown = [label for label in unknown if label not in on_purpose]
    if not unknown:
        return None
    first, note = table.describe(labels.first_row_of(unknown[0])), id_type_mismatch_note(unknown[0], known)
    problem = f"{first} has category_id {unknown[0]!r}, which the ground truth lacks{note}."
    if _look_like_indices(labels.ids, known):
        return f"{problem} The labels look like class indices, so all classes are probably shifted. {MAP_THEM}"
    return f"{problem} Such detections are left out. Use the ground truth's ids, or the category_map option."


def _look_like_indices(labels: Collection[Any], known: Collection[Any]) -> bool:
    """Say whether the labels could count the known categories, from 0 or from 1."""
    if not all(isinstance(label, numbers.Real) and label % 1 == 0 for label in labels):
        return False
    return bool(min(labels) >= 0 and max(labels) < len(known) + (min(labels) > 0))
