"""A result's pickled state. It holds only Python's and NumPy's own types, so it outlives any renaming of ours."""

from typing import Any

import numpy as np

from hotcoco._core.curves import DetectionFlags
from hotcoco._core.geometry import Geometry, Poses
from hotcoco._core.instances import Instances
from hotcoco._core.matching import MatchTable
from hotcoco._core.similarity import Shapes
from hotcoco._io.table import rows_where
from hotcoco._kernels.geometry import mask_ops
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._protocols import rules_for
from hotcoco._protocols.pipeline import Scene
from hotcoco._version import __version__
from hotcoco.result._scored import Scope, Scored

_FLAGS = ("image", "rank", "score", "hits", "misses")
FORMAT = 1  # Raise it when a stored field changes, and let `restore` convert the earlier formats.


def store(scored: Scored) -> dict[str, Any]:
    rules, scope, outcomes, scene = scored
    return {
        "format": FORMAT,
        "version": __version__,
        "rules": (rules.name, rules.settings.iou_type, dict(rules.options)),
        "scope": scope._asdict(),
        "outcomes": outcomes._asdict() | {"verdicts": dict(zip(_FLAGS, outcomes.verdicts, strict=True))},
        "scene": scene and list(map(_store_side, (scene.gt, scene.dt), scene.shapes or (None, None))),
    }


def restore(state: dict[str, Any]) -> Scored:
    if state["format"] > FORMAT:
        raise ValueError(
            f"this result was saved by hotcoco {state['version']} in format {state['format']}, "
            f"which hotcoco {__version__} cannot read: upgrade hotcoco"
        )
    outcomes = MatchTable(
        **state["outcomes"] | {"verdicts": DetectionFlags(*map(state["outcomes"]["verdicts"].get, _FLAGS))}
    )
    scene = state["scene"] and _restore_scene(*state["scene"])
    return Scored(rules_for(*state["rules"]), Scope(**state["scope"]), outcomes, scene)


def _store_side(objects: Instances, geometry: Geometry | None) -> dict[str, Any]:
    """Only the rows that take part."""
    rows = rows_where((objects.image >= 0) & (objects.category >= 0))

    def taken(columns: Instances | Poses) -> dict[str, Any]:
        return {name: None if column is None else column[rows] for name, column in columns._asdict().items()}

    side: dict[str, Any] = {"objects": taken(objects)}
    if isinstance(geometry, Masks):
        side["rles"] = mask_ops.compress(geometry, rows.tolist())
    elif isinstance(geometry, Poses):
        side["poses"] = taken(geometry)
    elif isinstance(geometry, np.ndarray):
        side["boxes"] = geometry[rows]
    return side


def _restore_scene(gt: dict[str, Any], dt: dict[str, Any]) -> Scene:
    gt_shapes, dt_shapes = _restore_geometry(gt), _restore_geometry(dt)
    shapes = None if gt_shapes is None or dt_shapes is None else Shapes(gt_shapes, dt_shapes)
    return Scene(Instances(**gt["objects"]), Instances(**dt["objects"]), shapes)


def _restore_geometry(side: dict[str, Any]) -> Geometry | None:
    if "rles" in side:
        return Masks.of_rles(side["rles"])
    return Poses(**side["poses"]) if "poses" in side else side.get("boxes")
