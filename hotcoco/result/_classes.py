"""Each class's scores, and how precision and recall follow the score threshold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.curves import Curves, lane_flags
from hotcoco._core.matching import accumulate
from hotcoco._core.summary import UNDEFINED, Line
from hotcoco._geometry import coco_defaults
from hotcoco._io.table import Record
from hotcoco._kernels.matching.curves import ranking
from hotcoco._utils.tables import Cells, cell
from hotcoco.result._scored import Scored

_SCORES = {"AP": (True, None), "AP50": (True, 0.5), "AP75": (True, 0.75), "AR": (False, None)}
_BEST_F1 = ("F1", "score_threshold", "precision", "recall")


class Sweep(NamedTuple):
    """What keeping the detections of at least each score gives, from the highest score down."""

    f1: NDArray[np.float64]
    score: NDArray[np.float64]
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]


def sweep_of(scored: Scored, position: int, lane: int) -> Sweep | None:
    """None for a class without ground truth."""
    outcomes, span = scored.outcomes, slice(position, position + 2)
    num_gt = np.count_nonzero(lane_flags(outcomes.gt_counted[:, slice(*outcomes.gt_start[span])], lane))
    if not num_gt:
        return None
    verdicts = outcomes.verdicts.take(slice(*outcomes.dt_start[span]))
    hits, misses = lane_flags(verdicts.true_positive, lane), lane_flags(verdicts.false_positive, lane)
    order = ranking(verdicts.score)
    order = order[((hits | misses) & ~np.isnan(verdicts.score))[order]]  # No threshold keeps a NaN score.
    scores = verdicts.score[order]
    # A threshold keeps all of a run of tied scores or none of it, so only the end of each run is a choice.
    ends = np.flatnonzero(scores != np.append(scores[1:], np.nan))
    true_positives, kept = np.cumsum(hits[order])[ends], ends + 1
    return Sweep(2 * true_positives / (kept + num_gt), scores[ends], true_positives / kept, true_positives / num_gt)


def sampled_precision(scored: Scored) -> NDArray[np.float64]:
    """(thresholds, COCO's recall points, classes) over all areas, whatever the protocol takes its AP from."""
    settings = scored.rules.settings._replace(area_ranges=scored.rules.settings.area_ranges[:1])
    curves = accumulate(scored.outcomes, settings, coco_defaults.recall_thresholds(), settings.max_dets[-1:])
    return curves.precision[..., 0, 0]


def class_rows(scored: Scored, curves: Curves) -> list[Record]:
    num_gt, lane = scored.outcomes.count_gt(scored.rules.settings)[:, 0].tolist(), scored.lane_at(None)
    return [
        {
            **_identity(category),
            "num_gt": num_gt[position],
            **_scores(scored, curves, position),
            **_best_f1(sweep_of(scored, position, lane)),
        }
        for position, category in enumerate(scored.classes)
    ]


def _identity(category: Record) -> Record:
    key, name = category["id"], category.get("name")
    return {"id": key.item() if isinstance(key, np.generic) else key, "name": str(key if name is None else name)}


def _scores(scored: Scored, curves: Curves, position: int) -> dict[str, float | None]:
    own = Curves(curves.precision[:, :, position, None], curves.recall[:, position, None], None)
    limit = scored.rules.settings.max_dets[-1]
    scores = {key: scored.rules.score(own, Line(key, *line, "all", limit)) for key, line in _SCORES.items()}
    return {key: None if score == UNDEFINED else score for key, score in scores.items()}


def _best_f1(sweep: Sweep | None) -> dict[str, Any]:
    """Of equally good thresholds, the highest. Where nothing was found, none is better than another."""
    if sweep is None:
        return dict.fromkeys(_BEST_F1)
    if not sweep.f1.any():
        return dict.fromkeys(_BEST_F1) | {"F1": 0.0, "recall": 0.0}
    best = sweep.f1.argmax()
    return {key: float(column[best]) for key, column in zip(_BEST_F1, sweep, strict=True)}


def class_cells(rows: Sequence[Record]) -> Cells:
    keys = ["num_gt", *_SCORES, *_BEST_F1]
    return [["name", "id", *keys], *([row["name"], str(row["id"]), *(cell(row[key]) for key in keys)] for row in rows)]
