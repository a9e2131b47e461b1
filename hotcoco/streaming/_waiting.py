"""Small batches of boxes wait to be scored together, since scoring one image costs nearly what scoring many does.

Only a batch that can give no error and no warning may wait, so nothing but time can tell.
"""

import math
from collections.abc import Mapping

import numpy as np

from hotcoco._core.settings import Settings
from hotcoco._kernels.io.batches import are_ordinary_boxes
from hotcoco.io.internal import Annotations
from hotcoco.streaming._batch import BatchImage
from hotcoco.streaming._ground_truth import KeptGroundTruth

_IMAGES_AT_ONCE = 64
_SMALL_BATCH = 16  # Images. A larger one gains little by waiting, and its copies take memory.


class WaitingImages:
    """`has_gt` says whether the evaluator has a `gt`, and so a list of categories."""

    def __init__(self, settings: Settings, *, has_gt: bool) -> None:
        self.images: list[BatchImage] = []
        calls_user = settings.similarity is not None  # A user's function may raise, or count its calls.
        may_misspell = not has_gt and _has_text_ids(settings)  # Any batch's targets may bring the 1 to refuse "1" for.
        self._is_open = not (calls_user or may_misspell)
        self._takes_any_label = not has_gt and settings.category_map is None and settings.category_ids is None
        self._good_labels: set[int] = set()

    def is_full(self) -> bool:
        return len(self.images) >= _IMAGES_AT_ONCE

    def trust_labels(self, images: list[BatchImage]) -> None:
        """Note the predicted labels of a batch that was scored without a warning."""
        for image in images:
            self._good_labels.update(image.prediction.labels)

    def admit(self, images: list[BatchImage], gt: KeptGroundTruth | None) -> bool:
        """Keep copies of all these images, or else of none."""
        if not self._is_open or len(images) > _SMALL_BATCH:
            return False
        copies = []
        for image in images:
            prediction, target = image.prediction, image.target
            if not (self._takes_any_label or self._good_labels.issuperset(prediction.labels)):
                return False
            found = _copy_if_ordinary(prediction, is_truth=False)
            truth = None if target is None else _copy_if_ordinary(target, is_truth=True)
            if found is None or (truth is None and target is not None):
                return False
            if gt is not None and not _has_ordinary_objects(gt, image):
                return False
            copies.append(BatchImage(image.key, found, truth, image.fingerprint, image.video))
        self.images += copies
        return True


def _has_text_ids(settings: Settings) -> bool:
    mapping = settings.category_map or ()
    mapped = mapping.values() if isinstance(mapping, Mapping) else mapping
    return any(isinstance(each, str) for each in (*mapped, *(settings.category_ids or ())))


def _has_ordinary_objects(gt: KeptGroundTruth, image: BatchImage) -> bool:
    images = gt.table.images
    rows = images.rows_with(images.codes_of([image.key]))
    return are_ordinary_boxes(gt.columns["bbox"].values.take(rows, axis=0), True)


def _copy_if_ordinary(side: Annotations, *, is_truth: bool) -> Annotations | None:
    """Give None unless the labels are integers, the shapes are true boxes in pixels, and all numbers are finite."""
    if "bbox" not in side.fields or str in map(type, side.labels):
        return None
    fields = {}
    for field, values in side.fields.items():
        if field == "bbox":
            is_ordinary = are_ordinary_boxes(values, is_truth)
        else:
            is_ordinary = isinstance(values, np.ndarray) and values.ndim == 1 and math.isfinite(sum(values.tolist()))
        if not is_ordinary:
            return None
        fields[field] = values.copy()
    return Annotations(side.labels, fields)
