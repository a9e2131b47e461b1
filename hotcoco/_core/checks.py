"""Warnings for input that has a well-defined score, but is probably a mistake."""

import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.geometry import Geometry, Poses
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.similarity import Shapes
from hotcoco._io.results import id_type_mismatch_note
from hotcoco._io.table import Table
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._protocols.federated import NEGATIVE
from hotcoco._utils.errors import warn


def _first_selected(selection: Selection, flags: NDArray[np.bool_]) -> str | None:
    """The name of the first flagged row that takes part."""
    if not flags.any():
        return None
    rows = selection.rows()
    rows = rows[flags[rows]]
    return selection.table.describe(int(rows[0])) if len(rows) else None


def warn_of_zero_id(selection: Selection, gt: Instances) -> None:
    if name := _first_selected(selection, gt.id == 0):
        warn(f"{name}: id 0 means 'no match' in COCO's records, so its match counts as a miss. Number ids from 1.")


def warn_of_nan(gt: Selection, dt: Selection, scores: NDArray[np.float64] | None, shapes: Shapes | None) -> None:
    suspects = [] if scores is None else [(dt, "score", scores, "NaN scores rank last")]
    for selection, geometry in zip((gt, dt), shapes or (), strict=False):
        if not isinstance(geometry, Masks):
            suspects.append((selection, *_numbers_of(geometry), "a NaN similarity counts as a match"))
    for selection, field, values, effect in suspects:
        if values.size and np.isnan(values.max()):
            name = _first_selected(selection, np.any(np.isnan(values).reshape(len(values), -1), axis=1))
            if name:
                warn(f"{name} has a NaN in its {field}, and {effect}. Drop such annotations, or mend their source.")
                return


def _numbers_of(geometry: Geometry) -> tuple[str, Any]:
    return ("keypoints", geometry.keypoints) if isinstance(geometry, Poses) else ("bbox", geometry)


def warn_of_masks(shapes: Shapes) -> None:
    for geometry in shapes:
        if isinstance(geometry, Masks):
            geometry.give_warnings()


def warn_of_agnostic_keypoints() -> None:
    warn("pycocotools compares no keypoints when categories are ignored, so nothing matches. Evaluate by category.")


def warn_of_federated(images: Mapping[Any, Any]) -> None:
    """For an evaluation by COCO's rules."""
    first: Mapping[str, Any] = next(iter(images.values()), {})
    if NEGATIVE in first:
        warn(
            f"the ground truth looks like LVIS: image {first.get('id')!r} has {NEGATIVE!r}. COCO's rules count objects "
            'that LVIS does not annotate as false positives. Use hotcoco.lvis, or protocol="lvis" (--protocol lvis).'
        )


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
