"""Pascal VOC's rules (Everingham et al., 2010), with the all-point AP of 2010 and later."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hotcoco._core import instances, summary
from hotcoco._core.cells import Cells
from hotcoco._core.curves import Curves, DetectionFlags, lane_flags
from hotcoco._core.instances import Instances
from hotcoco._core.matching import MatchTable
from hotcoco._core.selection import Selection
from hotcoco._core.settings import NO_LIMIT
from hotcoco._io import fields
from hotcoco._io.table import Record
from hotcoco._kernels.matching.greedy import MatchRule
from hotcoco._options import Options
from hotcoco._protocols.coco import CocoRules, Summary
from hotcoco.metrics import average_precision


class VocRules(CocoRules):
    name = "voc"

    def __init__(self, iou_type: str, options: Options) -> None:
        super().__init__(iou_type, options)
        self.settings = self.settings._replace(rule=MatchRule.VOC_RULE, max_dets=self.settings.max_dets[-1:])

    def defaults(self) -> dict[str, Any]:
        return {"iouThrs": [0.5], "maxDets": [NO_LIMIT], "areaRng": [[-math.inf, math.inf]], "areaRngLbl": ["all"]}

    def objects(self, gt: Selection, dt: Selection) -> tuple[Instances, Instances]:
        """A crowd is merely difficult, with the ordinary IoU. No id keeps a match from counting."""
        # Through `int`, since converters from VOC's XML often leave "0".
        difficult = fields.flags(gt.table, "iscrowd", gt.rows, int) | fields.flags(gt.table, "difficult", gt.rows, int)
        if self.settings.iou_type == "keypoints":
            difficult |= instances.lack_keypoints(gt, gt.rows)
        truths, detections = instances.truths(gt, self.settings, difficult), instances.detections(dt, self.settings)
        return (
            self._pooled(truths)._replace(id=np.ones(len(gt.table)), crowd=np.zeros(len(gt.table), bool)),
            self._pooled(detections)._replace(id=np.where(detections.id > 0, detections.id, 1)),
        )

    def _pooled(self, side: Instances) -> Instances:
        """Where categories are ignored, they do not decide ties either."""
        return side._replace(category=np.minimum(side.category, 0)) if self.settings.class_agnostic else side

    def in_tie_order(self, outcomes: MatchTable, cells: Cells, dt: Instances) -> MatchTable:
        """Tied scores keep the results' order, across images too. The ids hold it, however the rows were gathered."""
        category = np.repeat(np.arange(cells.num_categories), np.diff(outcomes.dt_start))
        return outcomes._replace(verdicts=outcomes.verdicts.take(np.lexsort((dt.id[cells.dt_rows], category))))

    def curves(self, outcomes: MatchTable) -> Curves:
        """There is no grid of recalls: the one entry along that axis of `precision` is the AP."""
        num_gt = outcomes.count_gt(self.settings)
        recall = np.full((len(self.settings.iou_thrs), *num_gt.shape, 1), summary.UNDEFINED)
        precision = recall[:, None].copy()
        for category, area in np.argwhere(num_gt).tolist():
            verdicts = outcomes.verdicts.take(slice(*outcomes.dt_start[category : category + 2]))
            for threshold in range(len(self.settings.iou_thrs)):
                scores = _score(verdicts, self.settings.lane(area, threshold), int(num_gt[category, area]))
                precision[threshold, 0, category, area], recall[threshold, category, area] = scores
        return Curves(precision, recall, None)

    def summarize(self, curves: Curves, categories: Sequence[Record]) -> Summary:
        endings, limit = {"all": "", **self.area_suffixes}, self.settings.max_dets[-1]
        lines = [summary.Line(f"AP{ending}", True, None, area, limit) for area, ending in endings.items()]
        stats = {line.key: self.score(curves, line) for line in lines}
        rows = [
            (str(category.get("name", category["id"])), summary.mean_of_defined(curves.precision[:, 0, index, 0]))
            for index, category in enumerate(categories)
        ]
        rows = [row for row in rows if row[1] != summary.UNDEFINED] + [(f"mean {key}", ap) for key, ap in stats.items()]
        width = max(len(name) for name, _ in rows)
        title = f" All-point Average Precision @[ IoU={', '.join(f'{iou:.2f}' for iou in self.settings.iou_thrs)} ]"
        return Summary(stats, "\n".join([title, *(f" {name:<{width}} = {ap:.3f}" for name, ap in rows)]))


def _score(verdicts: DetectionFlags, lane: int, num_gt: int) -> tuple[float, float]:
    hits, misses = lane_flags(verdicts.true_positive, lane), lane_flags(verdicts.false_positive, lane)
    scores = np.where(np.isnan(verdicts.score), -np.inf, verdicts.score)
    return average_precision(scores, hits, num_gt, ~(hits | misses), interpolation="all"), hits.sum() / num_gt
