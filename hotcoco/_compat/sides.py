"""`COCOeval._prepare`: choosing each side's annotations, and the promise of `_gts` and `_dts`."""

import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hotcoco._compat.lazy import LazyValue, building, is_native, origin_of
from hotcoco._compat.sources import DATASET_NAME, RESULTS_NAME, FileSource, unseen_source
from hotcoco._compat.writes import DictWriter, Journal
from hotcoco._core.geometry import masks_of
from hotcoco._core.instances import fields_read, lack_keypoints
from hotcoco._core.selection import Selection, select
from hotcoco._io.table import DictTable, Record, Rows, Table, rows_where
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._kernels.io.dicts import group
from hotcoco._utils.errors import warn


class Side(LazyValue):
    """The annotations that `_prepare` chose from one `COCO`. It builds their dict of cells on demand."""

    names = ("_gts", "_dts")

    def __init__(
        self,
        coco: Any,
        image_ids: list[Any],
        category_ids: list[Any],
        iou_type: str,
        *,
        is_truth: bool,
        by_category: bool,
    ) -> None:
        self.image_ids, self.category_ids, self.iou_type = image_ids, category_ids, iou_type
        self.masks: Masks | None = None
        self.visited: Iterable[Any] | None = None  # The cells that an evaluation has looked up.
        self._coco, self._is_truth = coco, is_truth
        self._by_category = by_category and bool(category_ids)
        self._source = unseen_source(coco)
        from_source, indexed = None, None
        if self._can_use_index():
            from_source = None if self._source is None else self._source.table(self._fields())
            indexed = self._indexed_table() if from_source is None else from_source
        self._in_given_order = from_source is None
        self.whole = self._queried_table() if indexed is None else indexed
        images = functools.partial(getattr, coco, "imgs")
        self.selection = select(self.whole, image_ids, category_ids, images, may_shrink=from_source is not None)
        self.selection.table.load(self._fields())
        chosen = (self.selection.image >= 0) & ((self.selection.category >= 0) | (not self._by_category))
        self._chosen = chosen | (indexed is None)

    def _fields(self) -> list[str]:
        return fields_read(self.iou_type, is_truth=self._is_truth)

    def _name(self) -> str:
        return origin_of(self._coco, DATASET_NAME if self._is_truth else RESULTS_NAME)

    def _can_use_index(self) -> bool:
        """An empty list of images means all annotations, and a repeated image gives its own twice."""
        plain_images = 0 < len(self.image_ids) == len(set(self.image_ids))
        return plain_images and is_native(self._coco, "getAnnIds") and is_native(self._coco, "loadAnns")

    def _indexed_table(self) -> Table | None:
        """What `getAnnIds` and `loadAnns` would give, before categories are filtered. None if only they can tell."""
        by_image = self._coco.imgToAnns
        records = itertools.chain.from_iterable(by_image[image] for image in self.image_ids if image in by_image)
        table = DictTable(self._name(), records)
        table.load(self._fields())
        ids = table.column("id").as_python()
        if all(map(operator.is_, map(self._coco.anns.get, ids), table.records)):
            return table
        warn_of_shared_id(table, ids, self._coco.anns)
        return None

    def _queried_table(self) -> Table:
        filters = {"catIds": self.category_ids} if self._by_category else {}
        return DictTable(self._name(), self._coco.loadAnns(self._coco.getAnnIds(imgIds=self.image_ids, **filters)))

    def is_untouched(self) -> bool:
        """Whether no dict exists that anybody could have edited since."""
        return not isinstance(self.whole, DictTable) and self._source is not None and self._source.values is None

    def _writer(self, rows: Rows) -> tuple[Journal | DictWriter, Rows]:
        """Who takes the writes to these rows, and under which numbers."""
        table = self.selection.table
        if isinstance(table, DictTable):
            return DictWriter(table.records), rows
        assert isinstance(self._source, FileSource)
        return self._source.writer, table.in_whole(rows)

    def _records(self, rows: Rows) -> list[Record]:
        table = self.selection.table
        if isinstance(table, DictTable):
            return list(map(table.records.__getitem__, rows.tolist()))
        assert isinstance(self._source, FileSource)
        return list(map(self._source.records().__getitem__, table.in_whole(rows).tolist()))

    def convert_masks(self) -> None:
        """Replace polygons and plain counts by compressed RLEs."""
        if not is_native(self._coco, "annToRLE"):
            for annotation in self._records(self._ordered_rows()):
                annotation["segmentation"] = self._coco.annToRLE(annotation)
            self.selection = self.selection._replace(table=self._reread())
            return
        self.masks = masks_of(self.selection, rows_where(self._chosen))
        mask_rows = np.array(self.masks.uncompressed_rows(), np.int32)
        with building():
            writer, rows = self._writer(mask_rows)
            writer.write_rles(rows, self.masks, mask_rows)

    def _reread(self) -> Table:
        table = self.selection.table
        return DictTable(table.name, self._records(np.arange(len(table), dtype=np.int32)))

    def mark_ignored(self) -> None:
        chosen = rows_where(self._chosen)
        if self.iou_type == "keypoints":
            lack_keypoints(self.selection, lambda: chosen)  # Raises now for what could not be written later.
        with building():
            writer, rows = self._writer(chosen)
            writer.write_ignore(rows, self.iou_type == "keypoints")

    def mark_ignored_in_range(self, rows: Rows, flags: Any) -> None:
        with building():
            writer, rows = self._writer(rows)
            writer.write_range_ignore(rows, flags)

    def _ordered_rows(self) -> Rows:
        rows = rows_where(self._chosen)
        return rows if self._in_given_order else rows[np.argsort(self.selection.image[rows], kind="stable")]

    def build(self) -> dict[str, Any]:
        rows, table = self._ordered_rows(), self.selection.table
        keys = zip(table.images.of_rows(rows), table.categories.of_rows(rows), strict=True)
        cells = group(keys, self._records(rows))
        if self.visited is not None:
            visit_cells(cells, *self.visited)
        return dict.fromkeys(self.names, cells)


def warn_of_shared_id(table: DictTable, ids: list[Any], by_id: Any) -> None:
    for row, (annotation_id, record) in enumerate(zip(ids, table.records, strict=True)):
        if by_id.get(annotation_id, record) is not record:
            warn(
                f"{table.describe(row)} shares its id with a later annotation, which is scored twice in its place. "
                "Give each annotation an id of its own."
            )
            return


def visit_cells(cells: Any, image_ids: Sequence[Any], category_ids: Sequence[Any]) -> None:
    """pycocotools looks every cell up, which leaves an empty list under each key that had none."""
    for key in itertools.product(image_ids, category_ids):
        cells[key]


def select_cells(cells: Any, name: str, image_ids: list[Any], category_ids: list[Any], coco: Any) -> Selection:
    """The selection that a dict of cells stands for, once somebody may have edited it."""
    image_at = {image: position for position, image in enumerate(image_ids)}
    category_at = {category: position for position, category in enumerate(category_ids)}
    filled = [
        (image_at[key[0]], category_at[key[1]], members)
        for key, members in cells.items()
        if len(members) and key[0] in image_at and key[1] in category_at
    ]
    counts = [len(members) for _, _, members in filled]
    image, category = (np.repeat(np.array([cell[axis] for cell in filled], np.int32), counts) for axis in (0, 1))
    table = DictTable(origin_of(coco, name), itertools.chain.from_iterable(members for _, _, members in filled))
    return Selection(table, image, category, functools.partial(getattr, coco, "imgs"))
