"""COCO's rules (Lin et al., 2014), and its table."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.curves import integrate_samples
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Envelope, Integrator, Limit, Matcher, Protocol, Selector, Settings, Summary
from hotcoco._core.sides import detection_instances, ground_truth_instances, marked
from hotcoco._core.summary import SummaryRow, area_rows, threshold_rows
from hotcoco._data import fields
from hotcoco._data.dataset import Dataset
from hotcoco._data.table import Column
from hotcoco._geometry.coco_defaults import recall_thresholds
from hotcoco._geometry.keypoints import Keypoints
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.errors import warn

_TITLES = {"AP": "Average Precision  (AP)", "AR": "Average Recall     (AR)"}


def ignored_objects(gt: Selection, settings: Settings) -> NDArray[np.bool_]:
    """Flag the objects that never count: crowds, and those that nothing can be compared with."""
    return marked(gt, "iscrowd", settings) | settings.geometry.unscorable(gt, gt.rows)


def crowds(gt: Selection) -> NDArray[np.bool_]:
    """Flag the objects that are matched as crowds. Here the reference reads the field through `int`."""
    return fields.flags(gt.table, "iscrowd", gt.rows, int)


def _without_difficult_in_coco_files(truth: Dataset, settings: Settings) -> Dataset:
    """Let a file in COCO's own format mean what it means to every other evaluator, to which no object is difficult."""
    table = truth.annotations
    if truth.origin.format != "coco" or not table.column("difficult").kinds.any():
        return truth
    difficult = np.flatnonzero(table.column("difficult").values)
    if len(difficult):
        warn(
            f"{table.describe(int(difficult[0]))} is marked as difficult, which means nothing in COCO's format, so it "
            "counts. To ignore such objects, set their iscrowd to 1, or use a VOC protocol, such as voc12."
        )
    return dataclasses.replace(
        truth, annotations=table.replaced(difficult=Column.of(np.zeros(len(table)), Kind.ABSENT))
    )


def _prepare(gt: Selection, dt: Selection, settings: Settings) -> tuple[Instances, Instances]:
    """Also ignore the objects that are marked as difficult, as those of Pascal VOC and DOTA may be."""
    ignored = ignored_objects(gt, settings) | fields.flags(gt.table, "difficult", gt.rows, int)
    return ground_truth_instances(gt, settings, ignored, crowds(gt)), detection_instances(dt, settings)


def table_rows(
    limits: Sequence[int], largest: int, suffixes: Mapping[str, str], *, recall_by_threshold: bool
) -> list[SummaryRow]:
    by_limit = [SummaryRow(f"AR{limit}", "AR", max_det=limit) for limit in limits]
    return [
        *threshold_rows("AP", largest),
        *area_rows("AP", suffixes, largest),
        *(threshold_rows("AR", largest) if recall_by_threshold else by_limit),
        *area_rows("AR", suffixes, largest),
    ]


def _rows(settings: Settings) -> list[SummaryRow]:
    limits, by_threshold = settings.max_dets, isinstance(settings.geometry, Keypoints)
    return table_rows(limits, limits[-1], settings.area_suffixes, recall_by_threshold=by_threshold)


def format_row(
    row: SummaryRow, iou_thrs: Sequence[float], score: float, remark: str = "", number_format: str = ".3f"
) -> str:
    """Make one line of the table. `remark` goes at the end of its brackets."""
    iou = f"{iou_thrs[0]:.2f}:{iou_thrs[-1]:.2f}" if row.iou is None else f"{row.iou:.2f}"
    where = f"IoU={iou:<9} | area={row.area:>6} | maxDets={row.max_det:>3d} {remark}"
    return f" {_TITLES[row.metric]} @[ {where}] = {score:{number_format}}"


def _format(settings: Settings, scores: Sequence[tuple[SummaryRow, float]], classes: Iterable[object]) -> str:
    return "\n".join(format_row(row, settings.iou_thrs, score) for row, score in scores)


COCO = Protocol(
    "coco",
    Selector(_prepare, annotation_fields=("iscrowd", "difficult"), expand=_without_difficult_in_coco_files),
    Limit(),
    Matcher(),
    Integrator(
        functools.partial(integrate_samples, rec_thrs=recall_thresholds()), Envelope.mean_at(recall_thresholds())
    ),
    Summary(_rows, _format),
)
