"""xtcocotools' `COCO` and `COCOeval`: pycocotools with the parts of COCO-WholeBody, and CrowdPose."""

import contextlib
import functools
import io
import os
import warnings
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco import coco, cocoeval
from hotcoco import mask as maskUtils
from hotcoco._compat import one_cell, sources
from hotcoco._compat.dialect import Dialect
from hotcoco._compat.lazy import has_fast_path
from hotcoco._compat.params import CocoParams
from hotcoco._compat.prepare import PreparedAnnotations
from hotcoco._compat.stand_ins import _shared
from hotcoco._compat.writes import Edit
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._data import fields
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.table import Column, Record, Table
from hotcoco._geometry.keypoints import body_areas
from hotcoco._geometry.skeletons import PARTS, person_sigmas, score_field
from hotcoco._kernels.compat.one_cell import match_record
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols import crowdpose
from hotcoco._utils.files import FilePath
from hotcoco.io.internal import read_json

__all__ = ["COCO", "COCOeval", "Params", "maskUtils"]

_PARTS = {part: names for part, names in PARTS.items() if part != "body"}  # Those with a score of their own.


class COCO(coco.COCO):
    """A dataset. `ann_data` is the parsed file, if the caller has it, and `test_index` chooses among the keypoints."""

    def __init__(
        self, annotation_file: FilePath | None = None, test_index: Any = None, ann_data: Record | None = None
    ) -> None:
        self.anno_file: list[object] = [annotation_file]
        self.test_index = test_index
        super().__init__(annotation_file if annotation_file is None or ann_data is None else ann_data)
        source = sources.unseen_source(self)
        table = None if source is None else source.table(["iscrowd"])
        if test_index is None and table is not None and not _shared.absent(table, "iscrowd").any():
            return
        for ann in self.dataset.get("annotations", ()):
            if test_index is not None:
                ann["keypoints"] = np.reshape(ann["keypoints"], (-1, 3))[test_index, :].ravel().tolist()
            ann.setdefault("iscrowd", False)

    @has_fast_path
    def getAnnIds(self, imgIds: Any = (), catIds: Any = (), areaRng: Any = (), iscrowd: Any = None) -> list[Any]:
        """List the ids of the annotations that pass every filter given. `areaRng` includes its lower end."""
        if len(areaRng):
            areaRng = np.nextafter(float(areaRng[0]), -np.inf), areaRng[1]
        return super().getAnnIds(_whole(imgIds), _whole(catIds), areaRng, iscrowd)

    def getCatIds(self, catNms: Any = (), supNms: Any = (), catIds: Any = ()) -> list[Any]:
        return super().getCatIds(_whole(catNms), _whole(supNms), _whole(catIds))

    @has_fast_path
    def getImgIds(self, imgIds: Any = (), catIds: Any = ()) -> list[Any]:
        return super().getImgIds(_whole(imgIds), _whole(catIds))

    def loadRes(self, resFile: Any, resData: list[Record] | None = None) -> "COCO":
        """Load results on this dataset. `resData` is the parsed file, if the caller has it."""
        if len(self.anno_file) == 1:
            self.anno_file.append(resFile)
        print("Loading and preparing results...")
        name, given = RESULTS_NAME, resFile
        if isinstance(resFile, str | os.PathLike):
            name, given = sources.open_results(resFile) if resData is None else (name, resData)
        elif isinstance(resFile, np.ndarray):
            given = self.loadNumpyAnnotations(resFile)
        results = COCO()
        _shared.load_results(self, name, given, results, print, print)
        return results


def _whole(value: object) -> object:
    """Take a string as one value, where pycocotools takes it as a container."""
    return [value] if isinstance(value, str) else value


class Params(cocoeval.Params):
    """pycocotools' parameters, without the sigmas. Any `iouType` that contains "keypoints" is for keypoints."""

    def __init__(self, iouType: str = "segm") -> None:
        super().__init__(_geometry_name(iouType))
        self.iouType = iouType

    def setKpParams(self) -> None:
        super().setKpParams()
        del self.kpt_oks_sigmas


def _geometry_name(iou_type: str) -> str:
    return "keypoints" if "keypoints" in iou_type else iou_type


class XtDialect(Dialect):
    """A choice of keypoints with its own score, areas from boxes, and -1 for no match."""

    @functools.cached_property
    def params(self) -> CocoParams:
        own = self.evaluator.params
        changes = {"iouType": _geometry_name(own.iouType), "kpt_oks_sigmas": self.evaluator.sigmas}
        return SimpleNamespace(**vars(own) | changes)

    @property
    def _part(self) -> str:
        """What follows "keypoints_" in the `iouType`."""
        return str(self.evaluator.params.iouType).removeprefix("keypoints_")

    def apply_rules(self, gt: PreparedAnnotations, dt: PreparedAnnotations) -> None:
        if self.params.iouType != "keypoints":
            return super().apply_rules(gt, dt)
        gt.edit(_ignore_rule(self._part))
        if len(gt.rows()):
            self.evaluator.score_key = score_field(self._part) if self._part in _PARTS else "score"
        key = self.evaluator.score_key
        if self._part in _PARTS and _shared.absent(dt.selection.table, key)[dt.rows()].any():
            dt.edit(_default_score(key))
            warnings.warn(f"'{key}' not found, use 'score' instead.", stacklevel=2)
        points = self._points(dt.selection.table, dt.rows, is_truth=False).values
        return dt.narrow(dt.selection.keeping(np.count_nonzero(points[:, 2::3] > 0, axis=1) > 0))

    def as_scored(self, selection: Selection, *, is_truth: bool) -> Selection:
        table, key = selection.table, self.evaluator.score_key
        if is_truth:
            from_box = _shared.absent(table, "area") | (not self.evaluator.use_area)
            if from_box.any():
                areas = body_areas(fields.boxes(table, selection.rows).values)
                table = _shared.filled_in(table, "area", areas, from_box)
        elif key != "score":
            scores = fields.numbers(table, key, selection.rows, lambda rows: [0.0] * len(rows))
            table = _shared.filled_in(table, "score", scores, ~_shared.absent(table, key))
        if self.params.iouType == "keypoints":
            points = self._points(selection.table, selection.rows, is_truth=is_truth)
            table = table.replaced(keypoints=points)
            if is_truth and self._part != "crowd":
                labelled = (points.values[:, 2::3] > 0).sum(axis=1, dtype=np.float64)
                table = table.replaced(num_keypoints=Column.of(labelled, Kind.INTEGER))
        return selection._replace(table=table)

    def _points(self, table: Table, wanted: fields.RowSelector, *, is_truth: bool) -> Column:
        """Read the chosen keypoints, joined in one row for each person."""
        rows, columns = wanted(), []
        for field in _PARTS.get(self._part, ("keypoints",)):
            width = 3 * len(self.evaluator.sigmas)
            if self._part == "wholebody":
                width = len(fields.value_of(table, int(rows[0]), field)) if len(rows) else 0
            form = f"the sigmas call for {width} numbers, [x, y, visibility] for each keypoint"
            columns.append(fields.vectors(table, field, width, wanted, form, may_be_empty=is_truth))
        return Column(np.hstack([column.values for column in columns]), columns[0].kinds)

    def instances(
        self, gt: Selection, dt: Selection, settings: Settings, *, from_dicts: bool
    ) -> tuple[Instances, Instances]:
        """Add one to each id, since here -1 stands for no match, where in pycocotools 0 does."""
        truths, detections = super().instances(gt, dt, settings, from_dicts=from_dicts)
        return truths._replace(id=truths.id + 1), detections._replace(id=detections.id + 1)

    @staticmethod
    def translate_records(records: list[Record | None]) -> None:
        for record in filter(None, records):
            for field in ("dtMatches", "gtMatches"):
                record[field] = record[field].astype(np.int64) - 1

    def coco_records(self) -> Sequence[Record | None]:
        records = self.evaluator.evalImgs
        if isinstance(records, dict):  # Nothing has been evaluated.
            return super().coco_records()
        return [record and {**record, "dtMatches": np.asarray(record["dtMatches"]) >= 0} for record in records]

    def match_one_cell(self, gts: list[Record], dts: list[Record], key: tuple[Any, Any], *where: Any) -> Record:
        """Make one record from the live dicts. The kernel follows pycocotools, so it is shown copies."""
        evaluator = self.evaluator
        areas = self.as_scored(one_cell.as_selection(gts, evaluator.cocoGt, DATASET_NAME), is_truth=True).table
        shown_gts = [
            {**gt, "id": gt["id"] + 1, "area": area}
            for gt, area in zip(gts, areas.column("area").values.tolist(), strict=True)
        ]
        shown_dts = [{**dt, "id": dt["id"] + 1, "score": dt.get(evaluator.score_key, dt.get("score"))} for dt in dts]
        area_range, max_det = where
        ious, thresholds = evaluator.ious[key], self.params.iouThrs
        record = match_record(
            shown_gts, shown_dts, ious, thresholds, *key, area_range, max_det, one_cell.area_of, evaluator.cocoDt
        )
        for gt, shown in zip(gts, shown_gts, strict=True):
            gt["_ignore"] = shown["_ignore"]
        self.translate_records([record])
        return record | {field: [each - 1 for each in record[field]] for field in ("dtIds", "gtIds")}


@functools.cache
def _ignore_rule(part: str) -> Edit:
    def ignore_crowd_or_unlabelled(gt: Record) -> None:
        if part == "crowd":
            labelled = gt["num_keypoints"] if "num_keypoints" in gt else np.count_nonzero(gt["keypoints"][2::3])
        else:
            points = np.concatenate([np.ravel(gt[field]) for field in _PARTS.get(part, ("keypoints",))])
            labelled = np.count_nonzero(points[2::3] > 0)
        gt["ignore"] = labelled == 0 or gt.get("iscrowd", False)

    return ignore_crowd_or_unlabelled


@functools.cache
def _default_score(key: str) -> Edit:
    return lambda dt: key in dt or dt.setdefault(key, dt["score"])


class COCOeval(cocoeval.COCOeval):
    """Scores poses. Without `use_area`, a person's area is estimated from the box."""

    _hotcoco_dialect = XtDialect

    def __init__(
        self,
        cocoGt: Any = None,
        cocoDt: Any = None,
        iouType: str = "keypoints",
        sigmas: ArrayLike | None = None,
        use_area: bool = True,
    ) -> None:
        super().__init__(cocoGt, cocoDt, _geometry_name(iouType))
        chosen, self.params = self.params, Params(iouType)
        self.params.imgIds, self.params.catIds = chosen.imgIds, chosen.catIds
        self.sigmas = person_sigmas() if sigmas is None else sigmas
        self.use_area, self.score_key = use_area, "score"
        if cocoGt is not None:
            self.anno_file = getattr(cocoGt, "anno_file", [None])

    @has_fast_path
    def computeOks(self, imgId: Any, catId: Any) -> NDArray[np.float64] | list[Any]:
        return _shared.similarities_in_cell(XtDialect(self), self._gts[imgId, catId], self._dts[imgId, catId])

    @has_fast_path
    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> Record | None:
        gts, dts = one_cell.pooled(self, imgId, [catId] if self.params.useCats else self.params.catIds)
        return XtDialect(self).match_one_cell(gts, dts, (imgId, catId), aRng, maxDet) if gts or dts else None

    def summarize(self) -> None:
        """Print the table, and keep its numbers in `stats`. CrowdPose's ends with AP by how crowded images are."""
        if not self.eval:
            raise ValueError("Please run accumulate() first")
        if self.params.iouType != "keypoints_crowd":
            self.stats = cocoeval._print_rows(self, cocoeval._standard_rows(XtDialect(self).params), " .3f")
            return
        *_, limit = Params("keypoints").maxDets
        overall = cocoeval._print_rows(self, crowdpose.overall_rows(limit), " .3f")
        by_crowding = self.get_type_result(*crowdpose.CROWDING_BOUNDS)
        print(*_shared.crowding_lines(by_crowding, self.params.iouThrs, limit), sep="\n")
        self.stats = np.append(overall, by_crowding)

    def get_type_result(self, first: float = 0.01, second: float = 0.85) -> list[np.float64]:
        """Give the AP of the images whose `crowdIndex` is under `first`, under `second`, and more."""
        with contextlib.redirect_stdout(io.StringIO()):
            return _shared.ap_by_crowding(self, (first, second))

    def split(self, gt_file: FilePath, first: float = 0.01, second: float = 0.85) -> tuple[list[Any], ...]:
        """List the ids of those images in a file."""
        return _shared.split_by_crowding(read_json(gt_file)["images"], (first, second))
