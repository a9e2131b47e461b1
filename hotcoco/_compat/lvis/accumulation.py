"""`LVISEval.accumulate`: from the outcomes if nobody has seen the records, and otherwise from the records."""

import datetime
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat.lazy import LazyValue, defer, pending
from hotcoco._compat.lvis.stages import COCO_FIELDS, Records, category_keys
from hotcoco._core.curves import LANES_PER_WORD, Curves, DetectionFlags, sample_curves
from hotcoco._core.matching import accumulate
from hotcoco._core.settings import NO_LIMIT
from hotcoco._io import fields
from hotcoco._kernels.compat.record_reader import RecordReader
from hotcoco._kernels.matching.curves import ranking


class _Ranking(NamedTuple):
    """The detections of one category, for the area ranges whose lanes start at `first_lanes`."""

    category: int
    first_lanes: dict[int, int]
    ids: NDArray[Any]
    verdicts: DetectionFlags


class Accumulated(LazyValue):
    """`dt_pointers` holds arrays for every detection, threshold and area range, which the summary does not need."""

    names = ("eval",)

    def __init__(self, params: Any, curves: Curves, detections: Records | list[_Ranking]) -> None:
        self._counts, self._detections = list(curves.precision.shape[:-1]), detections
        self.known = {
            "params": params,
            "counts": list(self._counts),
            "date": datetime.datetime.now().strftime("%Y-%m-%d %H:%M:%S"),
            "precision": curves.precision.reshape(self._counts),
            "recall": curves.recall.reshape(curves.recall.shape[:-1]),
        }

    def build(self) -> dict[str, Any]:
        num_thresholds, _, num_categories, num_areas = self._counts
        pointers: Any = {category: {area: {} for area in range(num_areas)} for category in range(num_categories)}
        found = self._detections
        for category, first_lanes, ids, verdicts in _rankings(found) if isinstance(found, Records) else found:
            order = ranking(verdicts.score)
            for area, first in first_lanes.items():
                lanes = np.arange(first, first + num_thresholds)
                hits, misses = (
                    _flags(words[:, order], lanes) for words in (verdicts.true_positive, verdicts.false_positive)
                )
                pointers[category][area] = {"dt_ids": ids[order], "tps": hits, "fps": misses}
        return {"eval": {**self.known, "dt_pointers": pointers}}


def _flags(words: NDArray[np.uint64], lanes: NDArray[Any]) -> NDArray[np.bool_]:
    bits = np.uint64(1) << (lanes % LANES_PER_WORD).astype(np.uint64)
    return np.asfortranarray(words[lanes // LANES_PER_WORD] & bits[:, None] != 0)


def _rankings(records: Records) -> list[_Ranking]:
    scene, outcomes = records.scene, records.matches.outcomes
    ids = fields.as_given(scene.dt_selection.table, "id", scene.cells.dt_rows)
    # Joining the cells' lists makes floats of the ids if one list is empty.
    has_empty_cell = set(scene.cells.category[np.diff(scene.cells.dt_start) == 0].tolist())
    rankings = []
    for category, counts in enumerate(outcomes.count_gt(scene.settings).tolist()):
        if any(counts):
            rows = slice(*outcomes.dt_start[category : category + 2])
            lanes = {area: scene.settings.lane(area, 0) for area, count in enumerate(counts) if count}
            joined = np.concatenate([ids[rows], []] if category in has_empty_cell else [ids[rows]])
            rankings.append(_Ranking(category, lanes, joined, outcomes.verdicts.take(rows)))
    return rankings


def has_records(evaluator: Any) -> bool:
    return pending(evaluator, "eval_imgs", Records) is not None or len(evaluator.eval_imgs) > 0


def arrays_of(evaluator: Any) -> Any:
    """`eval`, to read anything but `dt_pointers` from."""
    promise = pending(evaluator, "eval", Accumulated)
    return evaluator.eval if promise is None else promise.known


def run(evaluator: Any) -> None:
    """Set `eval`."""
    params, records = evaluator.params, pending(evaluator, "eval_imgs", Records)
    layout = len(category_keys(params)), len(params.area_rng), len(params.img_ids), len(params.iou_thrs)
    if records is not None and layout == _layout_of(records):
        curves = accumulate(records.matches.outcomes, records.scene.settings, params.rec_thrs, [NO_LIMIT])
        defer(evaluator, Accumulated(params, curves, records))
    else:
        defer(evaluator, Accumulated(params, *_from_records(evaluator.eval_imgs, params.rec_thrs, *layout)))


def _layout_of(records: Records) -> tuple[int, ...]:
    keys, settings = records.scene[:2]
    return len(keys.category_ids), len(keys.area_ranges), len(keys.image_ids), len(settings.iou_thrs)


def _from_records(
    records: Any, rec_thrs: Any, num_categories: int, num_areas: int, num_images: int, num_thresholds: int
) -> tuple[Curves, list[_Ranking]]:
    """Each area range's records may have been edited by themselves, so each is ranked as a category of its own."""
    reader, starts, num_gt, ids = RecordReader(NO_LIMIT), [0], [], []
    for block in range(num_categories * num_areas):
        filled = _filled(records, block * num_images, (block + 1) * num_images)
        stop, count = reader.read(filled, 0, list(range(len(filled))))
        starts.append(stop)
        num_gt.append(count)
        ids.append(np.concatenate([record["dtIds"] for record in filled]) if count else np.empty(0))
    if any(num_gt) and reader.num_thresholds != num_thresholds:
        raise IndexError(f"the records have {reader.num_thresholds} IoU thresholds, but params has {num_thresholds}")
    rank, score, hits, misses = reader.columns()
    if not any(num_gt):
        hits = misses = np.zeros((num_thresholds // LANES_PER_WORD + 1, len(score)), np.uint64)
    verdicts, counts = DetectionFlags(rank, rank, score, hits, misses), np.array(num_gt, np.int64).reshape(-1, 1)
    flat = sample_curves(
        verdicts, np.array(starts, np.int64), counts, num_thresholds, rec_thrs, [NO_LIMIT], with_scores=False
    )
    precision, recall = (array.reshape(*array.shape[:-3], num_categories, num_areas, 1) for array in flat[:2])
    rankings = [
        _Ranking(block // num_areas, {block % num_areas: 0}, ids[block], verdicts.take(slice(*rows)))
        for block, rows in enumerate(itertools.pairwise(starts))
        if num_gt[block]
    ]
    return Curves(precision, recall, None), rankings


def _filled(records: Any, start: int, stop: int) -> list[dict[str, Any]]:
    """The records of one category and area range, under COCO's names."""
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
