"""What differs between the imitated packages' evaluators. `Dialect` is pycocotools', and a subclass is another's."""

from collections.abc import Sequence
from typing import Any, ClassVar

from hotcoco._compat import checks
from hotcoco._compat.lazy import defer, is_overridden
from hotcoco._compat.params import IOU_TYPES, CocoParams, as_collection, settings_of
from hotcoco._compat.prepare import PreparedAnnotations, Request, prepare_from_coco
from hotcoco._core.cells import Cells
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._core.sides import detection_instances, ground_truth_instances
from hotcoco._data import fields
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME, ReadOptions
from hotcoco._data.table import Record
from hotcoco._geometry import GEOMETRIES
from hotcoco._geometry.keypoints import Keypoints, labelled_keypoints
from hotcoco._protocols import coco as coco_rules


class Dialect:
    """One evaluator as the engine sees it: the names of its parts, its parameters, and its rules for what counts.

    A dialect lives for one call. The evaluator is any object with its package's attributes, since programs borrow
    single methods for classes of their own.
    """

    records_attribute: ClassVar[str] = "evalImgs"
    match_method: ClassVar[str | None] = "evaluateImg"  # None where the package has no such stage, and no records.
    nan_matches: ClassVar[bool] = True  # Whether a NaN similarity reaches every threshold.

    def __init__(self, evaluator: Any) -> None:
        self.evaluator = evaluator

    @property
    def params(self) -> CocoParams:
        """The parameters, in pycocotools' spelling."""
        params: CocoParams = self.evaluator.params
        return params

    @property
    def datasets(self) -> tuple[Any, Any]:
        """The ground truth and the results."""
        return self.evaluator.cocoGt, self.evaluator.cocoDt

    @property
    def compare_method(self) -> str:
        return "computeOks" if self.params.iouType == "keypoints" else "computeIoU"

    def request(self) -> Request:
        params = self.params
        image_ids, category_ids = list(as_collection(params.imgIds)), list(as_collection(params.catIds))
        return Request(params.iouType, image_ids, category_ids, bool(params.useCats and category_ids))

    def settings(self) -> Settings:
        return settings_of(self.params)

    def suits_columns(self) -> bool:
        """Tell whether the parameters are ordinary. Cell by cell, the stages reproduce the effect of stranger ones."""
        params = self.params
        if params.iouType == "keypoints" and not params.useCats:
            checks.warn_of_pooling(params.iouType)
            return False
        distinct = all(len(set(ids)) == len(ids) for ids in (params.imgIds, params.catIds))
        return bool(distinct and len(params.iouThrs) and len(params.areaRng) and params.maxDets[-1] >= 0)

    def prepare(self) -> None:
        """Set `_gts` and `_dts`, and write into the annotations what the package writes."""
        request, datasets = self.request(), self.datasets
        gt = prepare_from_coco(datasets[0], DATASET_NAME, request, self.fields_read(is_truth=True))
        dt = prepare_from_coco(datasets[1], RESULTS_NAME, request, self.fields_read(is_truth=False))
        if request.iou_type == "segm":
            for prepared, coco in zip((gt, dt), datasets, strict=True):
                _convert_masks(prepared, coco)
        self.apply_rules(gt, dt)
        checks.warn_of_unknown_categories(dt.whole, getattr(datasets[0], "cats", ()), request.category_ids)
        defer(self.evaluator, gt, ("_gts",))
        defer(self.evaluator, dt, ("_dts",))

    def fields_read(self, *, is_truth: bool) -> list[str]:
        iou_type = self.params.iouType if self.params.iouType in IOU_TYPES else "segm"  # A subclass may have its own.
        return ReadOptions(GEOMETRIES[iou_type]()).fields(is_truth=is_truth)

    def apply_rules(self, gt: PreparedAnnotations, dt: PreparedAnnotations) -> None:
        """Mark the ground truth that is ignored, and drop the detections that take no part."""
        if self.params.iouType == "keypoints":
            Keypoints().unscorable(gt.selection, gt.rows)  # Raises now for what could not be written later.
        gt.edit(_ignore_crowd_or_unlabelled if self.params.iouType == "keypoints" else ignore_crowd)

    def as_scored(self, selection: Selection, *, is_truth: bool) -> Selection:
        """Put what the package scores, such as another area, in the place of the usual fields."""
        return selection

    def instances(
        self, gt: Selection, dt: Selection, settings: Settings, *, from_dicts: bool
    ) -> tuple[Instances, Instances]:
        """Read what matching needs. `from_dicts` says that somebody may have edited `ignore` since `prepare`."""
        ignore = fields.flags(gt.table, "ignore", gt.rows) if from_dicts else coco_rules.ignored_objects(gt, settings)
        return ground_truth_instances(gt, settings, ignore, coco_rules.crowds(gt)), detection_instances(dt, settings)

    def skipped_checks(self) -> Sequence[str]:
        """Name the checks whose findings are no mistake under this package's rules."""
        return ()

    def match_arguments(self) -> Sequence[Any]:
        """Give what `match_method` takes after the image, the category and the area range."""
        return (self.params.maxDets[-1],)

    @staticmethod
    def translate_records(records: list[Record | None]) -> None:
        """Turn pycocotools' records into the package's own, in place."""

    @staticmethod
    def translate_ious(ious: dict[Any, Any], cells: Cells, image_ids: list[Any], category_ids: list[Any]) -> None:
        """Turn pycocotools' `ious` into the package's own, in place."""

    def coco_records(self) -> Sequence[Record | None]:
        """Give the evaluator's records as pycocotools would have them, as far as accumulating reads them."""
        records: Sequence[Record | None] = getattr(self.evaluator, self.records_attribute)
        return records


def dialect_of(evaluator: object) -> Dialect:
    """Find the dialect of a `COCOeval`, of a stand-in's subclass, or of an object that borrows their methods."""
    kind: type[Dialect] = getattr(evaluator, "_hotcoco_dialect", Dialect)
    return kind(evaluator)


def _convert_masks(prepared: PreparedAnnotations, coco: Any) -> None:
    def by_override(annotations: list[Record]) -> None:
        for annotation in annotations:
            annotation["segmentation"] = coco.annToRLE(annotation)

    if is_overridden(coco, "annToRLE"):
        prepared.rewrite(by_override)
    else:
        prepared.convert_masks()


def ignore_crowd(annotation: Record) -> None:
    annotation["ignore"] = annotation.get("iscrowd", False)


def _ignore_crowd_or_unlabelled(annotation: Record) -> None:
    annotation["ignore"] = labelled_keypoints(annotation) == 0 or annotation.get("iscrowd", False)
