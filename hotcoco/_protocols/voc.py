"""Pascal VOC's rules (Everingham et al., 2010), with the all-point AP of 2010 and later."""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from hotcoco._core.curves import UNDEFINED, area_under_envelope, integrate_each
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import NO_LIMIT, Envelope, Integrator, Limit, Matcher, Protocol, Selector, Settings, Summary
from hotcoco._core.sides import detection_instances, ground_truth_instances
from hotcoco._core.summary import SummaryRow, area_rows
from hotcoco._data import fields
from hotcoco._kernels.matching.greedy import MatchRule
from hotcoco._utils.tables import one_line

# Each of these marks a difficult object. COCO's own converter from VOC writes `ignore`.
_DIFFICULT = ("iscrowd", "difficult", "ignore")


def _prepare(gt: Selection, dt: Selection, settings: Settings) -> tuple[Instances, Instances]:
    """Ignore the difficult objects. A crowd is merely one of those, with the ordinary IoU."""
    difficult = settings.geometry.unscorable(gt, gt.rows)
    for field in _DIFFICULT:
        difficult |= fields.flags(gt.table, field, gt.rows, int)  # Converters from VOC's XML often leave "0".
    truths, detections = ground_truth_instances(gt, settings, difficult), detection_instances(dt, settings)
    return _pooled(truths, settings), _pooled(detections, settings)


def _pooled(side: Instances, settings: Settings) -> Instances:
    """Keep categories from deciding ties, where they are ignored."""
    return side._replace(category=np.minimum(side.category, 0)) if settings.class_agnostic else side


def ap_rows(settings: Settings) -> list[SummaryRow]:
    return area_rows("AP", {"all": "", **settings.area_suffixes})


def format_by_class(
    title: str, settings: Settings, scores: Sequence[tuple[SummaryRow, float]], classes: Iterable[tuple[str, float]]
) -> str:
    """Make a table with each class's AP, and then the means."""
    rows = [(one_line(name), ap) for name, ap in classes if ap != UNDEFINED]
    rows += [(f"mean {row.key}", ap) for row, ap in scores]
    width, thresholds = max(len(name) for name, _ in rows), ", ".join(f"{iou:.2f}" for iou in settings.iou_thrs)
    return "\n".join([f" {title} @[ IoU={thresholds} ]", *(f" {name:<{width}} = {ap:.3f}" for name, ap in rows)])


VOC = Protocol(
    "voc",
    Selector(_prepare, annotation_fields=_DIFFICULT),
    Limit(),
    Matcher(MatchRule.VOC_RULE, ties_in_input_order=True),
    Integrator(functools.partial(integrate_each, ap_of=area_under_envelope), Envelope()),
    Summary(ap_rows, functools.partial(format_by_class, "All-point Average Precision")),
    defaults={"iou_thrs": [0.5], "max_dets": [NO_LIMIT], "area_ranges": {"all": (-math.inf, math.inf)}},
)
