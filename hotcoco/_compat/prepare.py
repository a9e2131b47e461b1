"""An evaluator's `_prepare`: the annotations that it chooses, and `_gts` and `_dts`, which are built from them."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat.checks import warn_of_shared_id
from hotcoco._compat.lazy import LazyValue, building, is_overridden, origin_of
from hotcoco._compat.sources import FileSource, Source, unseen_source
from hotcoco._compat.writes import DictWriter, Edit, Journal
from hotcoco._core.selection import Selection, select
from hotcoco._data.annotations import ImageLookup, masks_of
from hotcoco._data.table import DictTable, Record, Rows, Table, rows_where
from hotcoco._kernels.io.dicts import group
from hotcoco._kernels.masks.masks import Masks

AnnotationsByCell: TypeAlias = Mapping[tuple[Any, Any], list[Record]]
"""`_gts` or `_dts`: the annotations under each image id and category id."""


class Request(NamedTuple):
    """What an evaluation's parameters ask of a dataset."""

    iou_type: str
    image_ids: list[Any]
    category_ids: list[Any]
    filters_categories: bool  # If not, annotations of other categories are prepared too, though never scored.


class PreparedAnnotations(LazyValue):
    """The annotations that `_prepare` chose from one dataset. Their dict of cells is built on demand.

    `table` is one that `source` gave, or else holds dicts in the order that the package would list them. If it
    `is_queried`, the dataset's own methods have chosen its rows, so all of them count.
    """

    names = ("_gts", "_dts")

    def __init__(
        self, request: Request, table: Table, images: ImageLookup, source: Source | None, *, is_queried: bool = False
    ) -> None:
        self.request, self.whole = request, table
        self.selection = select(table, request.image_ids, request.category_ids, images, may_shrink=not is_queried)
        self.masks: Masks | None = None
        self.is_visited = False  # Whether an evaluation has looked every cell up.
        self.is_listed_by_id = False  # Whether an image's annotations are in the order of their ids, not the table's.
        self._file, self._in_given_order = source if isinstance(source, FileSource) else None, source is None
        in_category = (self.selection.category >= 0) | (not request.filters_categories)
        self._chosen = ((self.selection.image >= 0) & in_category) | is_queried

    def rows(self) -> Rows:
        return rows_where(self._chosen)

    def narrow(self, selection: Selection) -> None:
        """Keep only the rows that are left in a selection from the same table."""
        self.selection, self._chosen = selection, self._chosen & (selection.image >= 0)

    def is_untouched(self) -> bool:
        """Tell whether no dict exists that anybody could have edited since."""
        return self._file is not None and self._file.is_untouched()

    def convert_masks(self) -> None:
        """Replace polygons and plain counts by compressed RLEs."""
        self.masks = masks_of(self.selection.table, self.rows(), self.selection.images)
        mask_rows = np.array(self.masks.uncompressed_rows(), np.int32)
        with building():
            writer, rows = self._writer(mask_rows)
            writer.write_rles(rows, self.masks, mask_rows)

    def rewrite(self, override: Callable[[list[Record]], object]) -> None:
        """Let a program's own method edit the dicts, and read them again."""
        override(self._records(self._ordered_rows()))
        table = self.selection.table
        reread = DictTable(table.name, self._records(np.arange(len(table), dtype=np.int32)))
        self.selection = self.selection._replace(table=reread)

    def edit(self, edit: Edit) -> None:
        """Apply an edit to each dict, now or when it is built."""
        with building():
            writer, rows = self._writer(self.rows())
            writer.edit(rows, edit)

    def write_range_ignore(self, rows: Rows, flags: NDArray[np.bool_]) -> None:
        with building():
            writer, rows = self._writer(rows)
            writer.write_range_ignore(rows, flags)

    def build(self) -> dict[str, Any]:
        rows, table = self._ordered_rows(), self.selection.table
        keys = zip(table.images.of_rows(rows), table.categories.of_rows(rows), strict=True)
        cells = group(keys, self._records(rows))
        if self.is_visited:
            visit_cells(cells, self.request)
        return dict.fromkeys(self.names, cells)

    def _writer(self, rows: Rows) -> tuple[Journal | DictWriter, Rows]:
        """Find who takes the writes to these rows, and under which numbers."""
        table = self.selection.table
        if isinstance(table, DictTable):
            return DictWriter(table.records), rows
        assert self._file is not None
        return self._file.writer(), table.in_whole(rows)

    def _records(self, rows: Rows) -> list[Record]:
        table = self.selection.table
        if isinstance(table, DictTable):
            return list(map(table.records.__getitem__, rows.tolist()))
        assert self._file is not None
        return list(map(self._file.records().__getitem__, table.in_whole(rows).tolist()))

    def _ordered_rows(self) -> Rows:
        rows = self.rows()
        if self._in_given_order:
            return rows
        within_image = self.selection.table.column("id").values[rows] if self.is_listed_by_id else rows
        return rows[np.lexsort((within_image, self.selection.image[rows]))]


def images_of(dataset: object) -> ImageLookup:
    return functools.partial(getattr, dataset, "imgs")


def prepare_from_coco(coco: Any, default_name: str, request: Request, fields: Sequence[str]) -> PreparedAnnotations:
    """Choose what a `COCO`'s `getAnnIds` and `loadAnns` would, and call them only if nothing else can tell."""
    name, source, table = origin_of(coco, default_name), unseen_source(coco), None
    # An empty list of images means all annotations, and a repeated image gives its own twice.
    plain_images = 0 < len(request.image_ids) == len(set(request.image_ids))
    if plain_images and not is_overridden(coco, "getAnnIds", "loadAnns"):
        table = None if source is None else source.table(fields)
        if table is None:
            source, table = None, _indexed_table(coco, name, request.image_ids, fields)
    if table is None:
        filters = {"catIds": request.category_ids} if request.filters_categories else {}
        records = coco.loadAnns(coco.getAnnIds(imgIds=request.image_ids, **filters))
        prepared = PreparedAnnotations(request, DictTable(name, records), images_of(coco), None, is_queried=True)
    else:
        prepared = PreparedAnnotations(request, table, images_of(coco), source)
    prepared.selection.table.load(fields)
    return prepared


def _indexed_table(coco: Any, name: str, image_ids: Iterable[Any], fields: Sequence[str]) -> Table | None:
    """Gather these images' annotations from the index. None if `anns` holds other dicts under their ids."""
    by_image = coco.imgToAnns
    table = DictTable(name, itertools.chain.from_iterable(by_image[image] for image in image_ids if image in by_image))
    table.load(fields)
    ids = table.column("id").as_python()
    if all(map(operator.is_, map(coco.anns.get, ids), table.records)):
        return table
    warn_of_shared_id(table, coco.anns)
    return None


def visit_cells(cells: AnnotationsByCell, request: Request) -> None:
    """Look every cell up as pycocotools does, which leaves an empty list under each key that had none."""
    for key in itertools.product(request.image_ids, request.category_ids):
        cells[key]


def select_cells(cells: AnnotationsByCell, request: Request, dataset: object, default_name: str) -> Selection:
    """Read the selection that a dict of cells stands for, once somebody may have edited it."""
    image_at = {image: position for position, image in enumerate(request.image_ids)}
    category_at = {category: position for position, category in enumerate(request.category_ids)}
    filled = [
        (image_at[key[0]], category_at[key[1]], members)
        for key, members in cells.items()
        if len(members) and key[0] in image_at and key[1] in category_at
    ]
    counts = [len(members) for _, _, members in filled]
    image, category = (np.repeat(np.array([cell[axis] for cell in filled], np.int32), counts) for axis in (0, 1))
    records = itertools.chain.from_iterable(members for _, _, members in filled)
    return Selection(DictTable(origin_of(dataset, default_name), records), image, category, images_of(dataset))
