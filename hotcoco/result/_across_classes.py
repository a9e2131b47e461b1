"""Comparing each image's detections with its objects of all classes: overlaps, and confusions."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco import metrics
from hotcoco._core import pipeline
from hotcoco._core.cells import Piece, group_by_cell
from hotcoco._core.match_table import lane_flags
from hotcoco._core.pipeline import MatchInputs
from hotcoco._core.settings import NO_LIMIT
from hotcoco._io.table import Rows
from hotcoco._utils.errors import InputError
from hotcoco.result._data import EvaluationData
from hotcoco.result._matches import Overlaps


class _Regrouped(NamedTuple):
    inputs: MatchInputs
    gt_at: Rows  # The position in the match table of each of the cells' `gt_rows`.
    dt_at: Rows


def _regrouped(data: EvaluationData, what: str, kept: NDArray[np.bool_] | None, *, pooled: bool = True) -> _Regrouped:
    """Group the objects and the `kept` detections of the match table into cells again."""
    if data.gt is None or data.dt is None:
        raise InputError(
            f"this result has no {what}: matching across classes needs the boxes, masks or keypoints, which a streamed "
            "result by default does not keep. Give keep_shapes=True to StreamingEval, or to hotcoco.evaluate"
        )
    table, shape = data.table, (len(data.ids.image_ids), len(data.classes))
    dt_image = table.detections.image if kept is None else np.where(kept, table.detections.image, np.int32(-1))
    sides = (table.objects.image, table.gt_category), (dt_image, table.dt_category)
    cells = group_by_cell(*sides, table.detections.score, shape, NO_LIMIT, pooled=pooled)
    by_row = cells._replace(gt_rows=table.objects.row[cells.gt_rows], dt_rows=table.detections.row[cells.dt_rows])
    return _Regrouped(MatchInputs(data.settings, data.gt, data.dt, by_row), cells.gt_rows, cells.dt_rows)


def overlaps(data: EvaluationData, min_similarity: float, *, across_classes: bool) -> Overlaps:
    inputs, gt_at, dt_at = _regrouped(data, "overlaps", None, pooled=across_classes)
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
    # A detection's objects are in order already. Sorting packed values in place is twice as fast as `argsort`.
    dt <<= 32
    dt |= np.arange(len(dt))
    dt.sort()
    order = dt & 0xFFFFFFFF
    dt >>= 32
    return Overlaps(dt, gt[order], values[order])


def confusion_matrix(data: EvaluationData, score: float, iou: float) -> NDArray[np.int64]:
    inputs, gt_at, dt_at = _regrouped(data, "confusion matrix", data.table.detections.score >= score)
    matcher = data.settings.protocol.matcher._replace(ties_in_input_order=False)
    protocol = dataclasses.replace(data.settings.protocol, matcher=matcher)
    settings = data.settings._replace(protocol=protocol, iou_thrs=(iou,), area_ranges=data.settings.area_ranges[:1])
    inputs = inputs._replace(settings=settings)
    gt_class, dt_class = data.table.gt_category[gt_at], data.table.dt_category[dt_at]
    table = pipeline.match(inputs, _favouring_own_class(inputs, gt_class, dt_class))

    pairs, taken_for = table.pairs_in(0), np.full(len(gt_class), -1)
    taken_for[pairs["gt"]] = dt_class[pairs["dt"]]
    counted, invented = lane_flags(table.objects.counted, 0), dt_class[lane_flags(table.detections.false_positive, 0)]
    return metrics.confusion_matrix(
        np.concatenate([gt_class[counted], np.full(len(invented), -1)]),
        np.concatenate([taken_for[counted], invented]),
        len(data.classes),
    )


def _favouring_own_class(inputs: MatchInputs, gt_class: Rows, dt_class: Rows) -> pipeline.Comparer:
    """Let a crowd excuse only its own class. Of two equally similar objects, that of the detection's class wins."""
    plain, (lowest,) = (
        pipeline.comparer(inputs),
        inputs.settings.protocol.matcher.least_matching(inputs.settings.iou_thrs),
    )

    def compare(piece: Piece, stop: bytearray) -> NDArray[np.float64]:
        values = plain(piece, stop)
        places = np.flatnonzero(~(values < lowest))
        gt, dt = piece.cells.members_of(places)
        alike = gt_class[gt + piece.first_gt] == dt_class[dt + piece.first_dt]
        values[places[~alike & inputs.gt.ignore[piece.cells.gt_rows[gt]]]] = -np.inf
        favoured = places[alike & (values[places] >= lowest)]
        values[favoured] = np.nextafter(values[favoured], np.inf)
        return values

    return compare
