"""The metric's rows through the engine, with the settings and the areas that torchmetrics gives its backend."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._compat import stages
from hotcoco._compat.params import Params, settings_of
from hotcoco._core import pipeline
from hotcoco._core.curves import Curves, sample_table
from hotcoco._core.selection import Selection, select
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.table import Categorical, Column
from hotcoco._kernels.io.columns import Kind
from hotcoco.torchmetrics._batches import AREA, BOX, CROWD, LABEL, SCORE


class Side(NamedTuple):
    """All the detections, or all the objects."""

    rows: NDArray[np.float64]
    image: NDArray[np.int32]
    rles: list[mask.RLE] | None

    def selection(self, params: Params, *, by_class: bool, is_truth: bool) -> Selection:
        rows, count = self.rows, len(self.rows)
        boxes = np.ascontiguousarray(rows[:, BOX])
        area = boxes[:, 2] * boxes[:, 3]
        # With both kinds of shape, an object has its mask's area even where boxes are scored.
        if self.rles and (is_truth or params.iouType == "segm"):
            area = mask.area(self.rles).astype(np.float64)
        numbers = {"bbox": boxes, "area": np.where(rows[:, AREA] > 0, rows[:, AREA], area)}
        numbers |= {"iscrowd": rows[:, CROWD].copy()} if is_truth else {"score": rows[:, SCORE].copy()}
        columns = {field: Column.of(values, Kind.FLOAT) for field, values in numbers.items()}
        if params.iouType == "segm":
            columns["segmentation"] = Column.of_objects(self.rles or [])
        image, label = (
            Categorical.of(Column.of(values.astype(np.float64), Kind.INTEGER))
            for values in (self.image, rows[:, LABEL] if by_class else np.zeros(count))
        )
        table = ArrayTable("target" if is_truth else "preds", image, label, columns)
        return select(table, params.imgIds, params.catIds, dict)


class Scored(NamedTuple):
    params: Params
    curves: Curves
    ious: stages.Ious


def score(gt: Side, dt: Side, params: Params, *, by_class: bool, nan_matches: bool, with_scores: bool) -> Scored:
    settings = settings_of(params)
    truths, found = (side.selection(params, by_class=by_class, is_truth=side is gt) for side in (gt, dt))
    inputs = pipeline.prepare(truths, found, settings, (len(params.imgIds), len(params.catIds)))
    table = pipeline.match(inputs, None if nan_matches else stages.without_nan(pipeline.comparer(inputs)))
    curves = sample_table(table, settings, params.recThrs, settings.max_dets, with_scores=with_scores)
    keys = stages.Keys(params.imgIds, params.catIds, params.areaRng, params.maxDets[-1])
    return Scored(params, curves, stages.Ious(stages.EvaluateSnapshot(keys, truths, found, inputs)))


def interleaved(images_by_rank: Sequence[int]) -> NDArray[Any]:
    """Number the ranks' images as torchmetrics gathers them: each rank's first, then each rank's second, and so on."""
    within_rank = np.concatenate([np.arange(count) for count in images_by_rank])
    return np.argsort(np.argsort(within_rank, kind="stable"))
