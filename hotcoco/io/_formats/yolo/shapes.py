"""The numbers on YOLO's lines, as boxes, polygons or poses in a square of `NOMINAL_SIDE`."""

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.dataset import NOMINAL_SIDE, ReadOptions
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, Floats
from hotcoco._data.table import Column
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.arrays import box_corners
from hotcoco.io._formats import building
from hotcoco.io._sources.lines import Lines

BOX_FIELDS = 5  # With the class.
QUADRILATERAL_FIELDS = 9
_PIECE = 8192

Counts = NDArray[np.int64]  # Of each line's fields, up to the end of its shape.


def kind_of(counts: Counts) -> str | None:
    """Name the kind of shape on lines that are no poses. Lines of four points each are oriented boxes."""
    if not len(counts):
        return None
    if (counts == BOX_FIELDS).all():
        return BOX.name
    return ORIENTED_BOX.name if (counts == QUADRILATERAL_FIELDS).all() else MASK.name


def boxes(lines: Lines) -> Floats:
    """Work in pieces that fit the cache, since fresh memory costs more than the arithmetic."""
    given, found = lines.block(1, 4), np.empty((len(lines), 4))
    for start in range(0, len(found), _PIECE):
        piece = np.multiply(given[start : start + _PIECE], NOMINAL_SIDE, out=found[start : start + _PIECE])
        piece[:, 0] -= piece[:, 2] / 2
        piece[:, 1] -= piece[:, 3] / 2
    return found


def poses(lines: Lines, counts: Counts, skeleton: tuple[int, int]) -> dict[str, Column]:
    """Read boxes with their keypoints. A line that has only the box has no keypoints."""
    count, size = skeleton
    has_points = counts > BOX_FIELDS
    given = np.zeros((len(lines), count, size))
    given[has_points] = lines.take(has_points).block(BOX_FIELDS, count * size).reshape(-1, count, size)
    visibility = given[..., 2] if size == 3 else 2.0 * (given >= 0).all(axis=2)
    points = np.dstack([given[..., :2] * NOMINAL_SIDE, visibility]).reshape(len(lines), 3 * count)
    keypoints = Column(points, np.where(has_points, Kind.FLOAT, Kind.ABSENT).astype(np.uint8))
    labelled = building.flags((visibility != 0).sum(axis=1) * has_points)
    return building.box_columns(boxes(lines)) | {"keypoints": keypoints, "num_keypoints": labelled}


def outlines(lines: Lines, counts: Counts, options: ReadOptions, *, is_truth: bool) -> dict[str, Column]:
    """Read boxes, or polygons. Among polygons, a label's box is a rectangle, and a prediction's is two points."""
    is_box = counts == BOX_FIELDS
    if is_box.all():
        return building.box_columns(boxes(lines))
    given = (counts - 1) // 2
    sizes = np.where(given < 3, 4, given)
    starts = np.cumsum(sizes) - sizes
    # The last point of a polygon that has too few is repeated.
    position = np.minimum(np.arange(sizes.sum()) - np.repeat(starts, sizes), np.repeat(given - 1, sizes))
    first = np.repeat(lines.starts + 1, sizes) + 2 * position
    points = lines.values.take(first[:, None] + [0, 1], mode="clip") * NOMINAL_SIDE
    points[position < 0] = 0
    if is_truth:
        points[starts[is_box, None] + np.arange(4)] = box_corners(boxes(lines.take(is_box))).reshape(-1, 4, 2)
    columns = building.polygon_columns(points, sizes, options)
    if (given != 4).any():
        columns.pop(ORIENTED_BOX.field, None)
        if options.wants(ORIENTED_BOX.field) and MASK.field not in columns:  # A protocol may make them of polygons.
            columns[MASK.field] = building.polygon_masks(points, sizes)
    return columns
