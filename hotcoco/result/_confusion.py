"""Matching again with the classes pooled, to see which are taken for which."""

import numpy as np
from numpy.typing import NDArray

from hotcoco import metrics
from hotcoco._core.cells import Cells, group_by_cell
from hotcoco._core.curves import lane_flags
from hotcoco._core.instances import Instances
from hotcoco._core.matching import match
from hotcoco._core.settings import NO_LIMIT
from hotcoco._core.similarity import similarities
from hotcoco._protocols.pipeline import Scene
from hotcoco.result._scored import Scored


def confusion_matrix(scored: Scored, scene: Scene, score: float, iou: float) -> NDArray[np.int64]:
    settings, sizes = scored.rules.settings, (len(scored.scope.image_ids), len(scored.scope.categories))
    gt, dt = scene.gt, _kept(scene.dt, group_by_cell(scene.gt, scene.dt, *sizes, settings), score)
    pooled = settings._replace(
        class_agnostic=True, max_dets=(NO_LIMIT,), iou_thrs=(iou,), area_ranges=settings.area_ranges[:1]
    )
    cells = group_by_cell(gt, dt, *sizes, pooled)
    gt_class, dt_class = gt.category[cells.gt_rows], dt.category[cells.dt_rows]
    if settings.class_agnostic:
        gt_class, dt_class = np.zeros_like(gt_class), np.zeros_like(dt_class)
    values = np.zeros(cells.pair_start[-1]) if scene.shapes is None else similarities(cells, scene.shapes, gt, pooled)
    _favour_own_class(values, cells, gt_class, dt_class, gt.ignore[cells.gt_rows], iou)
    outcomes, pairs = match(cells, gt._replace(id=np.ones(len(gt.id))), dt, values, pooled)

    taken_for = np.full(len(gt_class), -1)
    taken_for[cells.gt_start[pairs["cell"]] + pairs["gt"]] = dt_class[cells.dt_start[pairs["cell"]] + pairs["dt"]]
    counted, invented = lane_flags(outcomes.gt_counted, 0), dt_class[lane_flags(outcomes.verdicts.false_positive, 0)]
    return metrics.confusion_matrix(
        np.concatenate([gt_class[counted], np.full(len(invented), -1)]),
        np.concatenate([taken_for[counted], invented]),
        len(scored.classes),
    )


def _kept(dt: Instances, cells: Cells, score: float) -> Instances:
    """The detections that the evaluation's limit let in, and that reach the score."""
    assert dt.score is not None
    rows = cells.dt_rows[dt.score[cells.dt_rows] >= score]
    image = np.full_like(dt.image, -1)
    image[rows] = dt.image[rows]
    return dt._replace(image=image, id=np.ones(len(image)))


def _favour_own_class(
    values: NDArray[np.float64],
    cells: Cells,
    gt_class: NDArray[np.int32],
    dt_class: NDArray[np.int32],
    gt_ignored: NDArray[np.bool_],
    iou: float,
) -> None:
    """A crowd excuses only detections of its own class. Of two equally similar objects, that of the own class wins."""
    places = np.flatnonzero(values)
    cell = np.searchsorted(cells.pair_start, places, side="right") - 1
    gt, dt = np.divmod(places - cells.pair_start[cell], np.diff(cells.dt_start)[cell])
    gt, dt = gt + cells.gt_start[cell], dt + cells.dt_start[cell]
    alike = gt_class[gt] == dt_class[dt]
    values[places[~alike & gt_ignored[gt]]] = 0
    favoured = places[alike & (values[places] >= iou)]
    values[favoured] = np.nextafter(values[favoured], np.inf)
