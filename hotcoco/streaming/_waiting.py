"""Small batches of boxes wait to be scored together, since scoring one image costs nearly what scoring many does.

Only a batch that can give no error and no warning may wait, so nothing but time can tell. One thing comes late: a
warning about the objects that `gt` has for a waiting image.
"""

import math

import numpy as np

from hotcoco._core.settings import Settings
from hotcoco._kernels.io.batches import are_ordinary_boxes
from hotcoco.io.internal import Annotations
from hotcoco.streaming._batch import BatchImage

_IMAGES_AT_ONCE = 64


class WaitingImages:
    """`has_gt` says whether the evaluator has a `gt`, and so a list of categories."""

    def __init__(self, settings: Settings, *, has_gt: bool) -> None:
        self.images: list[BatchImage] = []
        self._is_open = settings.similarity is None  # A user's function may raise, or count its calls.
        self._takes_any_label = not has_gt and settings.category_map is None and settings.category_ids is None
        self._good_labels: set[int] = set()

    def is_full(self) -> bool:
        return len(self.images) >= _IMAGES_AT_ONCE

    def trust_labels(self, images: list[BatchImage]) -> None:
        """Note the predicted labels of a batch that was scored without a warning."""
        for image in images:
            self._good_labels.update(image.prediction.labels)

    def admit(self, images: list[BatchImage]) -> bool:
        """Keep copies of all these images, or else of none."""
        if not self._is_open or len(images) >= _IMAGES_AT_ONCE:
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
            copies.append(BatchImage(image.key, found, truth, image.fingerprint, image.video))
        self.images += copies
        return True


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
