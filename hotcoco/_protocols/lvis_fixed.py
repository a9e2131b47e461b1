"""LVIS's AP-fixed (Dave et al., 2021). `max_dets` limits each category's detections in the whole set."""

import numpy as np

from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Limit, Per, Settings
from hotcoco._data.results import measure_masks
from hotcoco._data.table import Column
from hotcoco._geometry.masks import Segmentations
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols import lvis

_DETECTIONS_PER_CATEGORY = 10_000


def _prepare(gt: Selection, dt: Selection, settings: Settings) -> tuple[Instances, Instances]:
    """Measure the masks, where LVIS takes the area of a result's box if it has one."""
    if isinstance(settings.geometry, Segmentations) and not dt.table.masks_are_checked:
        areas, _ = measure_masks(dt.table, settings.geometry.read(dt, dt.rows, is_truth=False), quietly=True)
        dt = dt._replace(table=dt.table.replaced(area=Column.of(areas.astype(np.float64), Kind.FLOAT)))
    return lvis.prepare_federated(gt, dt, settings)


LVIS_FIXED = lvis.LVIS._replace(
    name="lvis-fixed",
    selector=lvis.LVIS.selector._replace(prepare=_prepare),
    limit=Limit(Per.CATEGORY),
    defaults={"max_dets": [_DETECTIONS_PER_CATEGORY]},
)
