"""`LVISEval.eval`, whose `dt_pointers` are built on demand."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat import accumulate
from hotcoco._compat.accumulate import Accumulated, ReadRecords, Wanted
from hotcoco._compat.lazy import defer
from hotcoco._compat.lvis.dialect import COCO_FIELDS, LvisDialect
from hotcoco._compat.stages import Records
from hotcoco._core.match_table import DetectionFlags, lane_flags
from hotcoco._data import fields
from hotcoco._data.table import Record
from hotcoco._kernels.matching.curves import ranking


class _Ranking(NamedTuple):
    """The detections of one category, for the area ranges whose lanes start at `first_lanes`."""

    category: int
    first_lanes: dict[int, int]
    ids: NDArray[Any]
    flags: DetectionFlags


def _pointers(counts: Sequence[int], found: Records | list[_Ranking]) -> object:
    """Build `dt_pointers`, which holds arrays for every detection, threshold and area range."""
    num_thresholds, _, num_categories, num_areas = counts
    pointers: Any = {category: {area: {} for area in range(num_areas)} for category in range(num_categories)}
    for category, first_lanes, ids, flags in _rankings(found) if isinstance(found, Records) else found:
        order = ranking(flags.score)
        ranked = flags.take(order)
        for area, first in first_lanes.items():
            tps, fps = (
                np.array([lane_flags(words, lane) for lane in range(first, first + num_thresholds)], order="F")
                for words in (ranked.true_positive, ranked.false_positive)
            )
            pointers[category][area] = {"dt_ids": ids[order], "tps": tps, "fps": fps}
    return pointers


def _rankings(records: Records) -> list[_Ranking]:
    table, (settings, _, _, cells) = records.table, records.snapshot.inputs
    ids = fields.as_given(records.snapshot.dt.table, "id", cells.dt_rows)
    # Joining the cells' lists makes floats of the ids if one list is empty.
    has_empty_cell = set(cells.category[np.diff(cells.dt_start) == 0].tolist())
    rankings = []
    for category, counts in enumerate(table.count_gt(settings).tolist()):
        if any(counts):
            rows = slice(*table.dt_start[category : category + 2])
            lanes = {area: settings.lane(area, 0) for area, count in enumerate(counts) if count}
            joined = np.concatenate([ids[rows], []] if category in has_empty_cell else [ids[rows]])
            rankings.append(_Ranking(category, lanes, joined, table.flags_of(category)))
    return rankings


def run(dialect: LvisDialect) -> None:
    """Set `eval`."""
    evaluator, params = dialect.evaluator, dialect.params
    wanted, counts = accumulate.wanted_of(params, params), accumulate.counts_of(params)
    detections: Records | list[_Ranking] | None = accumulate.unseen_records(dialect, wanted)
    if isinstance(detections, Records):
        curves = accumulate.curves_of_matches(detections, wanted, params.recThrs, with_scores=False)
    else:
        read, detections = _read(evaluator.eval_imgs, wanted)
        curves = read.curves(wanted, params.recThrs, with_scores=False)
    if len(curves.recall) != counts[0] and (curves.recall >= 0).any():
        raise accumulate.threshold_mismatch(len(curves.recall), counts[0])
    precision, recall, _ = accumulate.padded(curves, counts)
    known = {"params": evaluator.params, "counts": counts[:-1], "date": accumulate.timestamp()}
    known |= {"precision": precision.reshape(counts[:-1]), "recall": recall.reshape(recall.shape[:-1])}
    defer(evaluator, Accumulated(known, "dt_pointers", functools.partial(_pointers, counts[:-1], detections)))


def _read(records: Sequence[Record | None], wanted: Wanted) -> tuple[ReadRecords, list[_Ranking]]:
    blocks = [_filled(records, offset, offset + wanted.num_images) for offset in wanted.offsets()]
    read = ReadRecords.of(((block, 0, list(range(len(block)))) for block in blocks), wanted.max_dets[-1])
    rankings = []
    for number, rows in enumerate(itertools.pairwise(read.starts)):
        if read.num_gt[number]:
            category, area = divmod(number, wanted.num_areas)
            ids = np.concatenate([record["dtIds"] for record in blocks[number]])
            rankings.append(_Ranking(category, {area: 0}, ids, read.flags.take(slice(*rows))))
    return read, rankings


def _filled(records: Sequence[Record | None], start: int, stop: int) -> list[Record]:
    """Give the records of one category and area range, under pycocotools' names."""
    block = records[start:stop] if isinstance(records, list) else [records[at] for at in range(start, stop)]
    if len(block) < stop - start:
        raise IndexError(f"eval_imgs has {len(records)} records, fewer than params calls for")
    if not isinstance(records, list) and any(isinstance(record, list) for record in block):
        raise TypeError("Please run evaluate() first: there is nothing to accumulate")
    return [
        {coco_field: record[field] for field, coco_field in COCO_FIELDS.items() if field in record}
        for record in block
        if record is not None
    ]
