"""A short cut for the batches of a validation loop, which evaluates a few images' boxes thousands of times.

Making columns of so few annotations costs far more than matching them. So these stages stay on the dicts, and use the
kernels behind `computeIoU` and `evaluateImg` on the cells that hold anything. They take only what is ordinary. Any
other batch goes the usual way, which owns all errors and warnings, and so does each batch on which the checks are due.
"""

import itertools
import weakref
from collections import defaultdict
from collections.abc import Container
from typing import Any

from hotcoco._compat import checks, one_cell
from hotcoco._compat.dialect import Dialect, ignore_crowd
from hotcoco._compat.lazy import LazyValue, defer, is_overridden, unmaterialized
from hotcoco._compat.prepare import AnnotationsByCell, Request, visit_cells
from hotcoco._compat.sources import FileSource, ListSource, unseen_source
from hotcoco._compat.stages import Keys
from hotcoco._data.table import Record
from hotcoco._kernels.compat.box_batch import are_ordinary, group_by_cell
from hotcoco._kernels.compat.one_cell import match_records
from hotcoco._kernels.compat.plain_objects import positions_of

_MOST_IMAGES = 64  # From about here on, columns are as quick.
_DICTS_PER_BATCH = 2000  # A file's dicts are built once the loop is long enough to pay for them.

_batches_so_far: weakref.WeakKeyDictionary[object, int] = weakref.WeakKeyDictionary()


class BatchCells(LazyValue):
    """Builds `_gts` and `_dts` from the cells that hold anything."""

    names = ("_gts", "_dts")

    def __init__(self, request: Request) -> None:
        self.request = request
        self.image_at = positions_of(request.image_ids)
        self.category_at = positions_of(request.category_ids)
        self.gts: AnnotationsByCell = {}
        self.dts: AnnotationsByCell = {}
        self.is_visited = False  # Whether an evaluation has looked every cell up.

    def has_distinct_ids(self) -> bool:
        request = self.request
        return len(self.image_at) == len(request.image_ids) and len(self.category_at) == len(request.category_ids)

    def build(self) -> dict[str, Any]:
        in_order_of_images = sorted(self.dts.items(), key=lambda cell: self.image_at[cell[0][0]])
        gts, dts = self.gts, defaultdict(list, in_order_of_images)
        if self.is_visited:
            visit_cells(gts, self.request)
            visit_cells(dts, self.request)
        return {"_gts": gts, "_dts": dts}


class BatchIous(LazyValue):
    """Builds `ious` from the matrices of the cells that have both sides."""

    names = ("ious",)

    def __init__(self, request: Request, matrices: dict[Any, Any]) -> None:
        self._request, self._matrices = request, matrices

    def build(self) -> dict[str, Any]:
        keys = itertools.product(self._request.image_ids, self._request.category_ids)
        return {"ious": {key: self._matrices.get(key, []) for key in keys}}


def prepare(dialect: Dialect) -> bool:
    """Do `_prepare`'s work, or else change nothing and give False."""
    if not _is_later_batch(dialect):
        return False
    (truth, results), cells = dialect.datasets, BatchCells(dialect.request())
    if not cells.category_at or not cells.has_distinct_ids():
        return False
    found = _detections(results, cells.image_at, getattr(truth, "cats", ()))
    objects = None if found is None else _objects(truth, cells.image_at)
    if found is None or objects is None:
        return False
    cells.gts = group_by_cell(objects, cells.category_at)
    cells.dts = group_by_cell(found, cells.category_at)
    for annotation in itertools.chain.from_iterable(cells.gts.values()):
        ignore_crowd(annotation)
    defer(dialect.evaluator, cells)
    return True


def run(dialect: Dialect) -> bool:
    """Do the rest of `evaluate` after `prepare`, or else change nothing and give False."""
    evaluator, params = dialect.evaluator, dialect.params
    cells = unmaterialized(evaluator, "_gts", BatchCells)
    has_lanes = len(params.areaRng) and len(params.iouThrs)
    if cells is None or not has_lanes or is_overridden(evaluator, "_prepare", "computeIoU", "evaluateImg"):
        return False
    request, gts, dts = cells.request, cells.gts, cells.dts
    ious = {key: one_cell.overlaps(gts[key], dts[key], evaluator, one_cell.OWN_IOU) for key in gts if key in dts}
    keys = Keys(request.image_ids, request.category_ids, list(params.areaRng), params.maxDets[-1])
    evaluator.evalImgs = match_records(gts, dts, ious, params.iouThrs, keys, cells.image_at, cells.category_at)
    defer(evaluator, BatchIous(request, ious))
    cells.is_visited = True
    checks.checker_of(evaluator).pass_over()
    return True


def _is_later_batch(dialect: Dialect) -> bool:
    """Count a batch of boxes, and tell whether it is one for the short cut."""
    params = dialect.params
    if type(dialect) is not Dialect or params.iouType != "bbox" or not params.useCats:
        return False
    try:
        if not 0 < len(params.imgIds) <= _MOST_IMAGES:
            return False
        number = _batches_so_far[dialect.evaluator] = _batches_so_far.get(dialect.evaluator, 0) + 1
    except TypeError:  # The images are one bare id, or a subclass is not hashable.
        return False
    truth, results = dialect.datasets
    if number.bit_count() == 1 or any(is_overridden(coco, "getAnnIds", "loadAnns") for coco in (truth, results)):
        return False
    unbuilt = unmaterialized(truth, "anns", FileSource)
    if unbuilt is not None and len(unbuilt.scanned.table) > number * _DICTS_PER_BATCH:
        return False
    return len(params.imgIds) < len(truth.imgs)


def _detections(results: Any, images: Container[Any], categories: Container[Any]) -> list[Record] | None:
    """Give the results, if they are ordinary ones of these images and categories, in a list as `loadRes` left it."""
    source = unseen_source(results)
    if not isinstance(source, ListSource):
        return None
    if not all(image in images for image in source.image_ids):
        return None
    if not all(category in categories for category in source.category_ids):
        return None
    found = source.unedited()
    return found if found is not None and are_ordinary(found, False) else None


def _objects(truth: Any, image_at: dict[Any, int]) -> list[Record] | None:
    """Give these images' annotations, if they are ordinary and the index is true of them."""
    by_image, by_id, objects = truth.imgToAnns, truth.anns, []
    for image in image_at:
        own = by_image.get(image, ())
        if not are_ordinary(own, True):
            return None
        for each in own:
            if by_id.get(each["id"]) is not each or each.get("image_id") != image:
                return None
            if type(each.get("category_id")) not in (int, str):
                return None
        objects += own
    return objects
