"""Each class's scores, and how precision and recall follow the score threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hotcoco._core.curves import UNDEFINED, Scores
from hotcoco._core.evaluation_data import EvaluationData
from hotcoco._core.match_table import lane_flags
from hotcoco._core.settings import Settings
from hotcoco._core.summary import SummaryRow, score_of, threshold_rows
from hotcoco._data.table import Record
from hotcoco._utils.sweep import Sweep
from hotcoco._utils.tables import Cells, cell

_SCORES = [*threshold_rows("AP"), SummaryRow("AR", "AR")]
_BEST_F1 = ("F1", "score_threshold", "precision", "recall")


def sweep_of(data: EvaluationData, position: int, lane: int) -> Sweep | None:
    """Lower the score threshold for one class. None for a class without ground truth."""
    table = data.table
    objects = slice(*table.gt_start[position : position + 2])
    num_gt = int(np.count_nonzero(lane_flags(table.objects.counted[:, objects], lane)))
    if not num_gt:
        return None
    flags = table.flags_of(position)
    is_hit = lane_flags(flags.true_positive, lane)
    counts = is_hit | lane_flags(flags.false_positive, lane)
    return Sweep.of(flags.score[counts], is_hit[counts], num_gt)


def class_rows(data: EvaluationData, scores: Scores) -> list[Record]:
    num_gt, lane = data.table.count_gt(data.settings)[:, 0].tolist(), data.settings.lane_at(None)
    return [
        {
            **identity(category),
            "num_gt": num_gt[position],
            **_scores(data.settings, scores, position),
            **_best_f1(sweep_of(data, position, lane)),
        }
        for position, category in enumerate(data.classes)
    ]


def identity(category: Record) -> Record:
    key, name = category["id"], category.get("name")
    return {"id": key.item() if isinstance(key, np.generic) else key, "name": str(key if name is None else name)}


def _scores(settings: Settings, scores: Scores, position: int) -> dict[str, float | None]:
    precision = None if scores.precision is None else scores.precision[:, :, scores.sampled_among([position])]
    own = Scores(scores.ap[:, position, None], scores.recall[:, position, None], precision)
    means = {row.key: score_of(row, own, settings) for row in _SCORES}
    return {key: None if score == UNDEFINED else score for key, score in means.items()}


def _best_f1(sweep: Sweep | None) -> dict[str, Any]:
    if sweep is None:
        return dict.fromkeys(_BEST_F1)
    best = sweep.best
    if best is None:
        return dict.fromkeys(_BEST_F1) | {"F1": 0.0, "recall": 0.0}
    columns = sweep.f1, sweep.score, sweep.precision, sweep.recall
    return {key: float(column[best]) for key, column in zip(_BEST_F1, columns, strict=True)}


def class_cells(rows: Sequence[Record]) -> Cells:
    keys = ["num_gt", *(row.key for row in _SCORES), *_BEST_F1]
    return [["name", "id", *keys], *([row["name"], str(row["id"]), *(cell(row[key]) for key in keys)] for row in rows)]
