"""`LVISEval._prepare`: choosing each side's annotations, and the promise of `_gts` and `_dts`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hotcoco._compat.lazy import LazyValue, building, defer, is_native
from hotcoco._compat.lvis.sources import FileSource, Writer, unseen_index
from hotcoco._compat.sides import visit_cells, warn_of_shared_id
from hotcoco._compat.sources import DATASET_NAME, RESULTS_NAME
from hotcoco._compat.writes import DictWriter, Journal
from hotcoco._core import checks
from hotcoco._core.geometry import masks_of
from hotcoco._core.instances import fields_read
from hotcoco._core.selection import Selection, select
from hotcoco._core.settings import NO_LIMIT, Settings
from hotcoco._io.table import DictTable, Record, Rows, Table
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._kernels.io.dicts import group
from hotcoco._protocols import federated


def settings_of(params: Any) -> Settings:
    """The limit on detections was applied when they were loaded."""
    return Settings(
        iou_type=params.iou_type,
        iou_thrs=tuple(map(float, params.iou_thrs)),
        max_dets=(NO_LIMIT,),
        area_ranges=tuple((bounds[0], bounds[1]) for bounds in params.area_rng),
        area_names=tuple(params.area_rng_lbl),
        class_agnostic=not params.use_cats,
    )


class Side(LazyValue):
    """The annotations that `_prepare` chose from one `LVIS`. It builds their dict of cells on demand."""

    names = ("_gts", "_dts")
    whole: Table

    def __init__(self, evaluator: Any, lvis: Any, *, is_truth: bool) -> None:
        params = evaluator.params
        self.image_ids, self.category_ids = list(params.img_ids), list(params.cat_ids)
        self.masks: Masks | None = None
        self.visited = False  # Whether an evaluation has looked every cell up.
        self._file: FileSource | None = None
        self._images = functools.partial(getattr, lvis, "imgs")
        wanted = [*fields_read(params.iou_type, is_truth=is_truth), *(["ignore"] if is_truth else [])]
        needs_masks = params.iou_type == "segm"
        own_masks = needs_masks and not (is_native(evaluator, "_to_mask") and is_native(lvis, "ann_to_rle"))
        selection = None if own_masks else self._from_index(lvis, wanted, settings_of(params))
        self._in_given_order = selection is None
        if selection is None:
            records = lvis.load_anns(lvis.get_ann_ids(img_ids=params.img_ids, cat_ids=self.category_ids or None))
            if own_masks:
                evaluator._to_mask(records, lvis)
            self.whole = DictTable(DATASET_NAME if is_truth else RESULTS_NAME, records)
            self.whole.load(wanted)
            categories = self.category_ids or self.whole.categories.ids
            selection = select(self.whole, self.image_ids, categories, self._images, may_shrink=False)
        self.selection = selection
        if needs_masks and not own_masks:
            self._convert_masks()

    def _from_index(self, lvis: Any, wanted: list[str], settings: Settings) -> Selection | None:
        """What `get_ann_ids` and `load_anns` would give. None if only they can tell."""
        index = unseen_index(lvis)
        plain = self.category_ids and len(set(self.image_ids)) == len(self.image_ids)
        if index is None or not (plain and is_native(lvis, "get_ann_ids") and is_native(lvis, "load_anns")):
            return None
        whole = index.source.table(wanted)
        if whole is None:
            return None
        index.visited.update(dict.fromkeys(self.image_ids))
        self.whole = whole
        selection = select(whole, self.image_ids, self.category_ids, self._images)
        if isinstance(index.source, FileSource):
            self._file = index.source
            if self._file.kept is not None and len(self._file.kept) < len(whole):  # Only those kept have an id.
                selection = federated.keeping(selection, selection.table.column("id").values > 0)
        return federated.with_area(selection, settings)

    def _writer(self, rows: Rows) -> tuple[Journal | DictWriter, Rows]:
        """Who takes the writes to these rows, and under which numbers."""
        table = self.selection.table
        if isinstance(table, DictTable):
            return Writer(table.records), rows
        assert self._file is not None
        return self._file.writer, table.in_whole(rows)

    def _records(self, rows: Rows) -> list[Record]:
        table = self.selection.table
        if isinstance(table, DictTable):
            return list(map(table.record, rows.tolist()))
        assert self._file is not None
        return list(map(self._file.records().__getitem__, table.in_whole(rows).tolist()))

    def _convert_masks(self) -> None:
        self.masks = masks_of(self.selection, self.selection.rows())
        mask_rows = np.array(self.masks.uncompressed_rows(), np.int32)
        with building():
            writer, rows = self._writer(mask_rows)
            writer.write_rles(rows, self.masks, mask_rows)

    def mark_ignored(self) -> None:
        with building():
            writer, rows = self._writer(self.selection.rows())
            writer.write_ignore(rows, False)

    def mark_ignored_in_range(self, rows: Rows, flags: Any) -> None:
        with building():
            writer, rows = self._writer(rows)
            writer.write_range_ignore(rows, flags)

    def is_untouched(self) -> bool:
        """Whether no dict exists that anybody could have edited since."""
        return self._file is not None and self._file.values is None

    def _ordered_rows(self) -> Rows:
        rows = self.selection.rows()
        if self._in_given_order:
            return rows
        # Results are listed in the order of their ids, which the limit has made other than the file's.
        is_results = self._file is not None and self._file.kept is not None
        within_image = self.selection.table.column("id").values[rows] if is_results else rows
        return rows[np.lexsort((within_image, self.selection.image[rows]))]

    def build(self) -> dict[str, Any]:
        rows, table = self._ordered_rows(), self.selection.table
        keys = zip(table.images.of_rows(rows), table.categories.of_rows(rows), strict=True)
        cells = group(keys, self._records(rows))
        if self.visited:
            visit_cells(cells, self.image_ids, self.category_ids)
        return dict.fromkeys(self.names, cells)


def _warn_of_shared_ids(lvis: Any) -> None:
    """A file is read into columns only if its ids are distinct."""
    if unseen_index(lvis) is None and len(records := lvis.dataset.get("annotations", ())) > len(lvis.anns):
        warn_of_shared_id(DictTable(DATASET_NAME, records), [record.get("id") for record in records], lvis.anns)


def prepare(evaluator: Any) -> None:
    """Set `_gts`, `_dts` and `img_nel`."""
    truth = evaluator.lvis_gt
    images: Sequence[Record] = truth.load_imgs(ids=evaluator.params.img_ids)
    negative = federated.category_lists(images, federated.NEGATIVE)
    evaluator.img_nel = federated.category_lists(images, federated.NOT_EXHAUSTIVE)
    gt, dt = Side(evaluator, truth, is_truth=True), Side(evaluator, evaluator.lvis_dt, is_truth=False)
    gt.mark_ignored()
    _warn_of_shared_ids(truth)
    checks.warn_of_unknown_categories(dt.whole, truth.cats)
    dt.selection = federated.verified(dt.selection, gt.selection, negative)
    defer(evaluator, gt, ("_gts",))
    defer(evaluator, dt, ("_dts",))
