"""LVIS's rules (Gupta et al., 2019), and its table. `max_dets` limits each image's detections of all categories."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Limit, Per, Selector, Settings, Summary
from hotcoco._core.summary import SummaryRow, area_rows, threshold_rows
from hotcoco._data.table import Record
from hotcoco._geometry import GEOMETRIES
from hotcoco._kernels.io.columns import count_each
from hotcoco._protocols import coco, federated
from hotcoco._utils.errors import InputError, with_context

_IMAGE_FIELDS = (federated.NEGATIVE, federated.NOT_EXHAUSTIVE)


def prepare_federated(gt: Selection, dt: Selection, settings: Settings) -> tuple[Instances, Instances]:
    """Apply all the rules but the limit on detections."""
    images = _images_with_detections(dt)
    try:
        negative, not_exhaustive = (federated.category_lists(images, field) for field in _IMAGE_FIELDS)
    except InputError as error:
        raise with_context(error, gt.table.name) from None
    gt = federated.with_area(gt, settings, is_truth=True)
    dt = federated.with_area(dt, settings)
    truths = federated.truths(gt, settings)
    return truths, federated.detections(federated.verified(dt, gt, negative), settings, not_exhaustive)


def _images_with_detections(dt: Selection) -> list[Record]:
    labels, images = dt.table.images, dt.images()
    is_chosen = dt.image >= 0
    counts = count_each(labels.codes if is_chosen.all() else labels.codes[is_chosen], len(labels.ids))
    return [images[labels.ids[code]] for code in np.flatnonzero(counts).tolist()]


def table_rows(limit: Any, suffixes: Mapping[str, str]) -> list[SummaryRow]:
    by_frequency = [
        SummaryRow(f"AP{label}", "AP", max_det=limit, group=label, categories=functools.partial(_with_frequency, label))
        for label in federated.FREQUENCIES
    ]
    recalls = area_rows("AR", {area: f"{suffix}@{limit}" for area, suffix in {"all": "", **suffixes}.items()}, limit)
    return [*threshold_rows("AP", limit), *area_rows("AP", suffixes, limit), *by_frequency, *recalls]


def _with_frequency(label: str, categories: Sequence[Record]) -> list[int]:
    return federated.frequency_groups(categories, federated.FREQUENCIES)[federated.FREQUENCIES.index(label)]


def format_row(row: SummaryRow, iou_thrs: Sequence[float], score: float) -> str:
    return coco.format_row(row, iou_thrs, score, f"catIds={row.group:>3}")


def _format(settings: Settings, scores: Sequence[tuple[SummaryRow, float]], classes: Iterable[object]) -> str:
    names = {"all": "all"} | {area: suffix.removeprefix("_") for area, suffix in settings.area_suffixes.items()}
    return "\n".join(format_row(row._replace(area=names[row.area]), settings.iou_thrs, score) for row, score in scores)


LVIS = coco.COCO._replace(
    name="lvis",
    selector=Selector(prepare_federated, annotation_fields=("ignore",), image_fields=_IMAGE_FIELDS),
    limit=Limit(Per.IMAGE),
    summary=Summary(lambda settings: table_rows(settings.max_dets[-1], settings.area_suffixes), _format),
    defaults={"max_dets": [federated.DETECTIONS_PER_IMAGE]},
    geometries={name: GEOMETRIES[name] for name in ("bbox", "segm", "boundary")},
)
