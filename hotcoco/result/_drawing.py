"""The shapes of detections and objects, in the form that drawing them needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.evaluation_data import EvaluationData
from hotcoco._core.geometry import Geometry
from hotcoco._core.instances import Instances
from hotcoco._data.table import Rows
from hotcoco._utils.errors import InputError


@dataclass(frozen=True)
class Shapes:
    """Where detections and objects lie in their images, in pixels.

    Attributes
    ----------
    detections, objects : dict of str to ndarray
        Each has `bbox`, the upright box `[x, y, width, height]` around each shape. Masks add `segmentation`, an RLE
        for each. Poses add `keypoints`, a row of x, y and visibility in turn. Any other kind adds the field that
        holds it in COCO's annotations, which for oriented boxes is a row of the four corners' x and y in turn.
    """

    __module__ = "hotcoco.result"

    detections: dict[str, NDArray[Any]]
    objects: dict[str, NDArray[Any]]


def shapes_of(data: EvaluationData, detections: ArrayLike | None, objects: ArrayLike | None) -> Shapes:
    if data.gt is None or data.dt is None:
        raise InputError(
            "a streamed result has no shapes to draw. Use StreamingEval(keep_shapes=True), or hotcoco.evaluate"
        )
    geometry, table = data.settings.geometry, data.table
    return Shapes(
        _side(geometry, data.dt, _chosen("detections", table.detections.row, detections)),
        _side(geometry, data.gt, _chosen("objects", table.objects.row, objects)),
    )


def detections_at(data: EvaluationData, which: ArrayLike) -> Rows:
    return _chosen("the detections", np.arange(len(data.table.detections.row), dtype=np.int32), which)


def _chosen(name: str, rows: Rows, which: ArrayLike | None) -> Rows:
    if which is None:
        return rows
    try:
        return rows[np.atleast_1d(which)] if np.size(which) else rows[:0]
    except IndexError as error:
        raise InputError(f"{name} must be positions in that table of `matches`, or a flag for each: {error}") from None


def _side(geometry: Geometry[Any], side: Instances, rows: Rows) -> dict[str, NDArray[Any]]:
    if side.shapes is None:  # Nothing on this side was compared, so nothing was read.
        return {"bbox": np.full((len(rows), 4), np.nan)}
    shapes = {
        field: column.values if column.objects is None else column.objects
        for field, column in geometry.columns(side.shapes, rows).items()
    }
    if "bbox" in shapes:
        return shapes
    return {"bbox": geometry.kind.bounds(shapes[geometry.kind.field])} | shapes
