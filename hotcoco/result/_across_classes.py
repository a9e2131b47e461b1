"""Comparing shapes again: detections with the objects of all classes, or with another model's detections."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core import pipeline
from hotcoco._core.cells import Piece, group_by_cell
from hotcoco._core.evaluation_data import EvaluationData
from hotcoco._core.match_table import lane_flags
from hotcoco._core.pipeline import MatchInputs
from hotcoco._core.settings import NO_LIMIT
from hotcoco._core.stored_shapes import as_objects
from hotcoco._data.table import Rows, rows_where
from hotcoco._utils.errors import InputError
from hotcoco.result._matches import Overlaps

_ROWS_IN_A_RUN = 100_000
_MOST_RUNS = 32  # Each looks through the whole table for its rows.


class _Regrouped(NamedTuple):
    inputs: MatchInputs
    gt_at: Rows  # The position in the match table of each of the cells' `gt_rows`.
    dt_at: Rows


def _regrouped(data: EvaluationData, what: str, gt_at: Rows, dt_at: Rows, *, pooled: bool = True) -> _Regrouped:
    """Group some objects and detections, given by their positions in the match table, into cells again."""
    if data.gt is None or data.dt is None:
        raise InputError(
            f"this result has no {what}: matching across classes needs the boxes, masks or keypoints. A streamed "
            "result lacks them, since streaming does not keep them by default. Give keep_shapes=True to StreamingEval, "
            "or to hotcoco.evaluate"
        )
    (detections, dt_start, objects, gt_start, _), shape = data.table, (len(data.ids.image_ids), len(data.classes))
    sides = (objects.image[gt_at], _classes(gt_start, gt_at)), (detections.image[dt_at], _classes(dt_start, dt_at))
    cells = group_by_cell(*sides, detections.score[dt_at], shape, NO_LIMIT, pooled=pooled)
    gt_at, dt_at = gt_at[cells.gt_rows], dt_at[cells.dt_rows]
    by_row = cells._replace(gt_rows=objects.row[gt_at], dt_rows=detections.row[dt_at])
    return _Regrouped(MatchInputs(data.settings, data.gt, data.dt, by_row), gt_at, dt_at)


def _classes(starts: NDArray[np.int64], ascending: Rows) -> Rows:
    return np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(ascending.searchsorted(starts.astype(np.int32))))


def overlaps(data: EvaluationData, min_similarity: float, *, across_classes: bool) -> Overlaps:
    everything = (np.arange(len(side.row), dtype=np.int32) for side in (data.table.objects, data.table.detections))
    return _close_pairs(_regrouped(data, "overlaps", *everything, pooled=across_classes), min_similarity)


def overlaps_between(
    data: EvaluationData, own_at: Rows, other: EvaluationData, other_at: Rows, min_similarity: float
) -> Overlaps:
    """Compare another evaluation's detections with some of this one's, which take the place of the objects."""
    if data.dt is None or other.dt is None:
        raise InputError("comparing detections needs their shapes: make both results with keep_shapes=True")
    if data.ids.image_ids != other.ids.image_ids or data.settings.geometry.name != other.settings.geometry.name:
        raise InputError("only the detections of results with the same images and iou_type can be compared")
    if not len(own_at) or not len(other_at):
        return Overlaps(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    own, others = data.table.detections, other.table.detections
    position_of = {each["id"]: at for at, each in enumerate(data.classes)}
    other_classes = np.array([position_of.get(each["id"], -1) for each in other.classes], np.int32)
    cells = group_by_cell(
        (own.image[own_at], data.table.dt_category[own_at]),
        (others.image[other_at], other_classes[other.table.dt_category[other_at]]),
        others.score[other_at],
        (len(data.ids.image_ids), len(data.classes)),
        NO_LIMIT,
    )
    other_at = other_at[cells.dt_rows]
    stand_ins = as_objects(data.dt, own.row[own_at], data.settings.geometry)
    inputs = MatchInputs(data.settings, stand_ins, other.dt, cells._replace(dt_rows=others.row[other_at]))
    return _close_pairs(_Regrouped(inputs, own_at[cells.gt_rows], other_at), min_similarity)


def _close_pairs(regrouped: _Regrouped, min_similarity: float) -> Overlaps:
    inputs, gt_at, dt_at = regrouped
    compare = pipeline.comparer(inputs, floor=min_similarity)

    def find(pieces: Iterator[Piece], stop: bytearray) -> list[tuple[Rows, Rows, NDArray[np.float64]]]:
        found = []
        for piece in pieces:
            values = compare(piece, stop)
            places = np.flatnonzero(values >= min_similarity)
            gt, dt = piece.cells.members_of(places)
            found.append((dt_at[dt + piece.first_dt], gt_at[gt + piece.first_gt], values[places]))
        return found

    nothing = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
    dt, gt, values = map(np.concatenate, zip(nothing, *pipeline.map_pieces(inputs, find), strict=True))
    # A detection's objects are in order already. Sorting packed values in place is faster than `argsort`.
    dt <<= 32
    dt |= np.arange(len(dt))
    dt.sort()
    order = dt & 0xFFFFFFFF
    dt >>= 32
    return Overlaps(dt, gt[order], values[order])


def confusions(data: EvaluationData, score: float, iou: float) -> dict[str, NDArray[np.int64]]:
    """Count the confusions in some runs of images, each of which takes little memory."""
    objects, detections = data.table.objects, data.table.detections
    kept = detections.score >= score
    runs = min((int(np.count_nonzero(kept)) + len(objects.row)) // _ROWS_IN_A_RUN + 1, _MOST_RUNS)
    found = []
    for first, last in itertools.pairwise(np.arange(runs + 1) * len(data.ids.image_ids) // runs):
        gt_at = rows_where((first <= objects.image) & (objects.image < last))
        dt_at = rows_where((first <= detections.image) & (detections.image < last) & kept)
        cells = _confusions(data, _regrouped(data, "confusion matrix", gt_at, dt_at), iou)
        found.append(np.unique(cells, return_counts=True))
    cells, at = np.unique(np.concatenate([cells for cells, _ in found]), return_inverse=True)
    counts = np.bincount(at, np.concatenate([counts for _, counts in found]), len(cells)).astype(np.int64)
    rows, columns = np.divmod(cells, len(data.classes) + 1)
    return {"row": rows, "column": columns, "count": counts}


def _confusions(data: EvaluationData, regrouped: _Regrouped, iou: float) -> NDArray[np.int64]:
    """Number the cell of the matrix in which each object and each false positive falls."""
    inputs, gt_at, dt_at = regrouped
    background = len(data.classes)
    matcher = data.settings.protocol.matcher._replace(ties_in_input_order=False)
    protocol = data.settings.protocol._replace(matcher=matcher)
    settings = data.settings._replace(protocol=protocol, iou_thrs=(iou,), area_ranges=data.settings.area_ranges[:1])
    inputs = inputs._replace(settings=settings)
    gt_class, dt_class = data.table.gt_category[gt_at], data.table.dt_category[dt_at]
    table = pipeline.match(inputs, _favouring_own_class(inputs, gt_class, dt_class))

    pairs, taken_for = table.pairs_in(0), np.full(len(gt_class), background)
    taken_for[pairs["gt"]] = dt_class[pairs["dt"]]
    counted, invented = lane_flags(table.objects.counted, 0), dt_class[lane_flags(table.detections.false_positive, 0)]
    rows = np.concatenate([gt_class[counted], np.full(len(invented), background)]).astype(np.int64)
    cells: NDArray[np.int64] = rows * (background + 1) + np.concatenate([taken_for[counted], invented])
    return cells


def _favouring_own_class(inputs: MatchInputs, gt_class: Rows, dt_class: Rows) -> pipeline.Comparer:
    """Let a crowd excuse only its own class. Of two equally similar objects, that of the detection's class wins."""
    plain, (lowest,) = (
        pipeline.comparer(inputs),
        inputs.settings.protocol.matcher.least_matching(inputs.settings.iou_thrs),
    )

    def compare(piece: Piece, stop: bytearray) -> NDArray[np.float64]:
        values = plain(piece, stop)
        places = np.flatnonzero(values >= lowest)
        gt, dt = piece.cells.members_of(places)
        alike = gt_class[gt + piece.first_gt] == dt_class[dt + piece.first_dt]
        values[places[~alike & inputs.gt.ignore[piece.cells.gt_rows[gt]]]] = -np.inf
        favoured = places[alike & (values[places] >= lowest)]
        values[favoured] = np.nextafter(values[favoured], np.inf)
        return values

    return compare
