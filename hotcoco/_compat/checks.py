"""The drop-ins' warnings, and their run of the table of checks. Their `evaluate` may be one batch of a loop."""

import weakref
from collections.abc import Collection, Mapping
from typing import Any

from hotcoco._checks import Checker, labels
from hotcoco._checks.evidence import Evidence
from hotcoco._data.table import DictTable, Record, Table
from hotcoco._utils.errors import warn

# Kept apart from the evaluators, whose attributes are those of the imitated packages.
_checkers: weakref.WeakKeyDictionary[object, Checker] = weakref.WeakKeyDictionary()


def warn_of_unknown_categories(table: Table, known: Collection[Any], evaluated: Collection[Any] = ()) -> None:
    """Warn from `_prepare`, which is all that some loops call."""
    if message := labels.unknown_in(table, known, evaluated):
        warn(message)


def warn_of_shared_id(table: DictTable, by_id: Mapping[Any, Record]) -> None:
    for row, record in enumerate(table.records):
        if by_id.get(record.get("id"), record) is not record:
            warn(
                f"{table.describe(row)} shares its id with a later annotation, which is scored twice in its place. "
                "Give each annotation an id of its own."
            )
            return


def warn_of_pooling(iou_type: str) -> None:
    warn(
        f"pycocotools compares no {iou_type} when categories are ignored, so nothing matches. "
        "Evaluate by category, or use hotcoco.evaluate."
    )


def checker_of(evaluator: object) -> Checker:
    try:
        return _checkers.get(evaluator) or _checkers.setdefault(evaluator, Checker())
    except TypeError:  # A subclass may not be hashable.
        return Checker()


def run(evaluator: object, evidence: Evidence, skip: Collection[str] = ()) -> None:
    checker_of(evaluator).run(evidence, skip=["unknown category", *skip])
