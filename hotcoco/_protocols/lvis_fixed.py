"""LVIS's AP-fixed (Dave et al., 2021). `max_dets` limits each category's detections in the whole set."""

import dataclasses

import numpy as np

from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._data.results import measure_masks
from hotcoco._data.table import Column
from hotcoco._geometry.masks import Segmentations
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols import federated, lvis

_DETECTIONS_PER_CATEGORY = 10_000


def _limit(dt: Selection, settings: Settings) -> Selection:
    category = np.where(dt.image >= 0, dt.category, np.int32(-1))
    return dt.keeping(federated.best_of_each_image(dt.table, category, settings.max_dets[-1]))


def _prepare(gt: Selection, dt: Selection, settings: Settings) -> tuple[Instances, Instances]:
    """Measure the masks, where LVIS takes the area of a result's box if it has one."""
    if isinstance(settings.geometry, Segmentations) and not dt.table.masks_are_checked:
        areas, _ = measure_masks(dt.table, settings.geometry.read(dt, dt.rows, is_truth=False), quietly=True)
        dt = dt._replace(table=dt.table.replaced(area=Column.of(areas.astype(np.float64), Kind.FLOAT)))
    return lvis.prepare_federated(gt, dt, settings)


LVIS_FIXED = dataclasses.replace(
    lvis.LVIS,
    name="lvis-fixed",
    prepare=_prepare,
    limit=_limit,
    defaults={"max_dets": [_DETECTIONS_PER_CATEGORY]},
    streamable=False,
)
