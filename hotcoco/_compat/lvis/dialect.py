"""How `LVISEval` differs from `COCOeval`."""

import itertools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from hotcoco._compat import checks, one_cell
from hotcoco._compat.dialect import Dialect
from hotcoco._compat.lazy import defer, is_overridden
from hotcoco._compat.lvis.sources import FileSource, unseen_index
from hotcoco._compat.params import CocoParams
from hotcoco._compat.prepare import PreparedAnnotations, Request, images_of
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import NO_LIMIT, Settings
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.table import DictTable, Record
from hotcoco._kernels.compat.one_cell import best_first, match_record
from hotcoco._protocols import federated
from hotcoco._protocols.lvis import LVIS

# The name in `evalImgs` of each field of `eval_imgs`.
COCO_FIELDS = {
    "image_id": "image_id",
    "category_id": "category_id",
    "area_rng": "aRng",
    "dt_ids": "dtIds",
    "gt_ids": "gtIds",
    "dt_matches": "dtMatches",
    "gt_matches": "gtMatches",
    "dt_scores": "dtScores",
    "gt_ignore": "gtIgnore",
    "dt_ignore": "dtIgnore",
}


class LvisDialect(Dialect):
    """Federated rules, and names in snake case."""

    records_attribute = "eval_imgs"
    match_method = "evaluate_img"
    compare_method = "compute_iou"

    @property
    def params(self) -> CocoParams:
        own = self.evaluator.params
        return SimpleNamespace(
            iouType=own.iou_type,
            imgIds=own.img_ids,
            catIds=own.cat_ids,
            useCats=own.use_cats,
            iouThrs=own.iou_thrs,
            recThrs=own.rec_thrs,
            areaRng=own.area_rng,
            areaRngLbl=own.area_rng_lbl,
            maxDets=[NO_LIMIT],  # The limit on detections was applied when they were loaded.
        )

    @property
    def datasets(self) -> tuple[Any, Any]:
        return self.evaluator.lvis_gt, self.evaluator.lvis_dt

    def request(self) -> Request:
        return super().request()._replace(filters_categories=True)

    def suits_columns(self) -> bool:
        return (
            len(self.params.catIds) > 0 and super().suits_columns() and not is_overridden(self.evaluator, "_get_gt_dt")
        )

    def prepare(self) -> None:
        """Set `_gts`, `_dts` and `img_nel`."""
        evaluator, (truth, results) = self.evaluator, self.datasets
        images: Sequence[Record] = truth.load_imgs(ids=self.params.imgIds)
        negative = federated.category_lists(images, federated.NEGATIVE)
        evaluator.img_nel = federated.category_lists(images, federated.NOT_EXHAUSTIVE)
        gt = self._choose(truth, DATASET_NAME, [*self.fields_read(is_truth=True), "ignore"])
        dt = self._choose(results, RESULTS_NAME, self.fields_read(is_truth=False))
        gt.edit(_default_ignore)
        _warn_of_shared_ids(truth)
        checks.warn_of_unknown_categories(dt.whole, truth.cats)
        dt.narrow(federated.verified(dt.selection, gt.selection, negative))
        defer(evaluator, gt, ("_gts",))
        defer(evaluator, dt, ("_dts",))

    def _choose(self, lvis: Any, name: str, fields: list[str]) -> PreparedAnnotations:
        request = self.request()
        needs_masks = request.iou_type == "segm"
        own_masks = needs_masks and (is_overridden(self.evaluator, "_to_mask") or is_overridden(lvis, "ann_to_rle"))
        prepared = None if own_masks else self._from_index(lvis, request, fields)
        if prepared is None:
            records = lvis.load_anns(lvis.get_ann_ids(img_ids=self.params.imgIds, cat_ids=request.category_ids or None))
            if own_masks:
                self.evaluator._to_mask(records, lvis)
            table = DictTable(name, records)
            table.load(fields)
            request = request._replace(category_ids=request.category_ids or table.categories.ids)
            prepared = PreparedAnnotations(request, table, images_of(lvis), None, is_queried=True)
        if needs_masks and not own_masks:
            prepared.convert_masks()
        return prepared

    def _from_index(self, lvis: Any, request: Request, fields: list[str]) -> PreparedAnnotations | None:
        """Choose what `get_ann_ids` and `load_anns` would. None if only they can tell."""
        index = unseen_index(lvis)
        plain = request.category_ids and len(set(request.image_ids)) == len(request.image_ids)
        if index is None or not plain or is_overridden(lvis, "get_ann_ids", "load_anns"):
            return None
        source, table = index.source, index.source.table(fields)
        if table is None:
            return None
        index.visited.update(dict.fromkeys(request.image_ids))
        prepared = PreparedAnnotations(request, table, images_of(lvis), source)
        selection = prepared.selection
        if isinstance(source, FileSource) and source.kept is not None:
            prepared.is_listed_by_id = True  # The limit has put the results in another order than the file's.
            if len(source.kept) < len(table):  # Only those kept have an id.
                selection = selection.keeping(selection.table.column("id").values > 0)
        prepared.narrow(federated.with_area(selection, self.settings()))
        return prepared

    def instances(
        self, gt: Selection, dt: Selection, settings: Settings, *, from_dicts: bool
    ) -> tuple[Instances, Instances]:
        return federated.truths(gt, settings), federated.detections(dt, settings, self.evaluator.img_nel)

    def settings(self) -> Settings:
        settings = super().settings()
        return settings._replace(protocol=LVIS._replace(matcher=settings.protocol.matcher))

    def match_arguments(self) -> Sequence[Any]:
        return ()

    @staticmethod
    def translate_records(records: list[Any]) -> None:
        for position in itertools.compress(itertools.count(), records):
            records[position] = _renamed(records[position])

    def match_one_cell(
        self, gts: list[Record], dts: list[Record], key: tuple[Any, Any], area: Sequence[float]
    ) -> Record:
        """Make one record from the live dicts. The kernel follows COCO, so it is shown no crowds."""
        shown, (truth, results) = [{**gt, "iscrowd": 0} for gt in gts], self.datasets
        ious, thresholds = self.evaluator.ious[key], self.params.iouThrs
        record = _renamed(match_record(shown, dts, ious, thresholds, *key, area, None, one_cell.area_of, truth))
        for gt, copy in zip(gts, shown, strict=True):
            gt["_ignore"] = copy["_ignore"]
        if dts and len(not_exhaustive := self.evaluator.img_nel[key[0]]):
            ranked = one_cell.as_selection(best_first(dts, None), results, RESULTS_NAME)
            excused = federated.detections(ranked, self.settings(), {key[0]: not_exhaustive}).ignore
            record["dt_ignore"] |= (record["dt_matches"] == 0) & excused
        return record


def _renamed(record: Record) -> Record:
    return {field: record[coco_field] for field, coco_field in COCO_FIELDS.items()}


def _default_ignore(annotation: Record) -> None:
    annotation.setdefault("ignore", 0)


def _warn_of_shared_ids(lvis: Any) -> None:
    """Look for shared ids among dicts. A file is read into columns only if its ids are distinct."""
    if unseen_index(lvis) is None and len(records := lvis.dataset.get("annotations", ())) > len(lvis.anns):
        checks.warn_of_shared_id(DictTable(DATASET_NAME, records), lvis.anns)
