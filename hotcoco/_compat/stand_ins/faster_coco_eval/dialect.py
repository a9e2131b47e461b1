"""How faster_coco_eval's evaluator differs from pycocotools'."""

import functools
import itertools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat import checks
from hotcoco._compat.dialect import Dialect
from hotcoco._compat.lazy import defer, is_overridden, origin_of
from hotcoco._compat.number_types import TypedKeypoints
from hotcoco._compat.params import CocoParams
from hotcoco._compat.prepare import PreparedAnnotations, Request, images_of
from hotcoco._compat.sources import unseen_source
from hotcoco._compat.stand_ins import _shared
from hotcoco._compat.stand_ins.faster_coco_eval.mask import segmToRle
from hotcoco._core.cells import Cells
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._data.annotations import masks_of
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.table import DictTable, Record
from hotcoco._geometry.boundary import Boundaries
from hotcoco._geometry.keypoints import Keypoints, body_areas
from hotcoco._protocols import federated
from hotcoco._utils.errors import InputError

DETECTION_TYPES = ("bbox", "segm", "boundary")


class _KeypointsScaledByBox(TypedKeypoints):
    """OKS with an area from the box. The ranges of area still use the stated one."""

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> NDArray[np.float64]:
        return super().compare(cells, gt._replace(area=body_areas(gt.shapes.boxes)), dt, floor, stop)


class FasterDialect(Dialect):
    """No records, no look-up by annotation id, 0 for a missing number, and optionally LVIS's lists of categories."""

    match_method = None
    nan_matches = False

    @functools.cached_property
    def params(self) -> CocoParams:
        own = self.evaluator.params
        if own.iouType not in DETECTION_TYPES and "keypoints" not in own.iouType:
            raise InputError(f"iouType must be segm, bbox, boundary or keypoints, not {own.iouType!r}")
        iou_type = {"bbox": "bbox", "segm": "segm", "boundary": "segm"}.get(own.iouType, "keypoints")
        return SimpleNamespace(**vars(own) | {"iouType": iou_type})

    def settings(self) -> Settings:
        settings, evaluator = super().settings(), self.evaluator
        if evaluator.params.iouType == "boundary":
            return settings._replace(geometry=Boundaries(evaluator.boundary_dilation_ratio))
        if isinstance(settings.geometry, Keypoints) and not evaluator.use_area:
            return settings._replace(geometry=_KeypointsScaledByBox(settings.geometry.sigmas))
        return settings

    def skipped_checks(self) -> Sequence[str]:
        skipped = {"federated": self.evaluator.lvis_style, "object area": not self.evaluator.use_area}
        return [name for name, is_skipped in skipped.items() if is_skipped]

    def suits_columns(self) -> bool:
        params = self.params
        if not (len(params.iouThrs) and len(params.areaRng) and params.maxDets[0] >= 0):
            raise InputError("params needs an IoU threshold, a range of area, and no negative maxDets")
        return True

    def prepare(self) -> None:
        """Set `_gts` and `_dts`. The annotations keep their polygons."""
        evaluator, request, (truth, results) = self.evaluator, self.request(), self.datasets
        gt = self._choose(truth, DATASET_NAME, request, self.fields_read(is_truth=True))
        dt = self._choose(results, RESULTS_NAME, request, self.fields_read(is_truth=False))
        gt.edit(_ignore_crowd_or_unlabelled if request.iou_type == "keypoints" else _ignore_crowd)
        if evaluator.lvis_style:
            images = truth.loadImgs(request.image_ids)
            negative, evaluator.img_nel = (
                {image["id"]: image.get(field, []) for image in images}
                for field in (federated.NEGATIVE, federated.NOT_EXHAUSTIVE)
            )
            dt.narrow(federated.verified(dt.selection, gt.selection, negative))
        for prepared in (gt, dt) if request.iou_type == "segm" else ():
            _read_masks(prepared, keep=evaluator.params.iouType == "segm")
        checks.warn_of_unknown_categories(dt.whole, truth.cats, request.category_ids)
        defer(evaluator, gt, ("_gts",))
        defer(evaluator, dt, ("_dts",))

    def _choose(self, coco: Any, default_name: str, request: Request, fields: Sequence[str]) -> PreparedAnnotations:
        """Choose what `getAnns` would. Unlike in pycocotools, two annotations may share an id."""
        name, source = origin_of(coco, default_name), unseen_source(coco)
        is_queried = hasattr(coco, "getAnns") and is_overridden(coco, "getAnns")
        table = None if source is None or is_queried else source.table(fields)
        if table is None:
            by_image, source = coco.imgToAnns, None
            in_index = itertools.chain.from_iterable(by_image.get(image, ()) for image in request.image_ids)
            table = DictTable(name, coco.getAnns(request.image_ids, request.category_ids) if is_queried else in_index)
            table.load(fields)
        return PreparedAnnotations(request, table, images_of(coco), source, is_queried=is_queried)

    def as_scored(self, selection: Selection, *, is_truth: bool) -> Selection:
        table, for_keypoints = selection.table, self.params.iouType == "keypoints"
        if for_keypoints and is_truth:
            table = _shared.filled_in(table, "num_keypoints", 0.0, _shared.absent(table, "num_keypoints"))
        if not (for_keypoints and is_truth and self.evaluator.use_area):
            table = _shared.filled_in(table, "area", 0.0, _shared.absent(table, "area"))
        return selection._replace(table=table)

    def instances(
        self, gt: Selection, dt: Selection, settings: Settings, *, from_dicts: bool
    ) -> tuple[Instances, Instances]:
        truths, detections = super().instances(gt, dt, settings, from_dicts=from_dicts)
        if self.evaluator.lvis_style:
            lists = self.evaluator.img_nel
            detections = federated.detections(dt, settings, {each: lists.get(each, ()) for each in dt.table.images.ids})
        return truths, detections


def _read_masks(prepared: PreparedAnnotations, *, keep: bool) -> None:
    """Read the masks. Polygons that enclose nothing, which pycocotools refuses, are empty masks here."""
    selection = prepared.selection
    try:
        masks = masks_of(selection.table, selection.rows(), selection.images)
    except InputError:
        prepared.rewrite(lambda annotations: None)
        table, images = prepared.selection.table, selection.images()
        table = DictTable(table.name, (with_rle(table.record(row), images) for row in range(len(table))))
        prepared.selection = selection._replace(table=table)
        masks = masks_of(table, selection.rows(), selection.images)
    prepared.masks = masks if keep else None


def with_rle(annotation: Record, images: Any) -> Record:
    """Copy an annotation whose polygons enclose nothing, with an empty mask in their place."""
    shape, image = annotation.get("segmentation"), images.get(annotation["image_id"], {})
    if isinstance(shape, list) and all(isinstance(part, list) and len(part) < 6 for part in shape) and "width" in image:
        return {**annotation, "segmentation": segmToRle([[]], image["width"], image["height"])}
    return annotation


def _ignore_crowd(annotation: Record) -> None:
    annotation["ignore"] = int(annotation.get("iscrowd", 0))


def _ignore_crowd_or_unlabelled(annotation: Record) -> None:
    annotation["ignore"] = annotation.get("num_keypoints", 0) == 0 or int(annotation.get("iscrowd", 0))
