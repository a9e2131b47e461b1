"""Loading an `LVIS` or an `LVISResults` without building its dicts or its index."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from hotcoco._compat import sources
from hotcoco._compat.index import index_annotations, index_header
from hotcoco._compat.lazy import LazyValue, building, defer, unmaterialized
from hotcoco._compat.sources import ListSource, Source
from hotcoco._core.limits import best_of_each
from hotcoco._data import results
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.file_table import FileTable
from hotcoco._data.results import ResultKind
from hotcoco._data.table import LABEL_FIELDS, Column, DictTable, Record, Rows, Table
from hotcoco._kernels.compat.plain_objects import snapshot
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.memory import counting, to_fill
from hotcoco.io.internal import Scan

_OWN_NAMES = {"imgToAnns": "img_ann_map", "catToImgs": "cat_img_map"}


class FileSource(sources.FileSource):
    """For results, `kept` is the rows that the limit leaves. `records` still gives those of all rows."""

    def __init__(self, scanned: Scan, table: FileTable, header: dict[str, Any], kept: Rows | None = None) -> None:
        super().__init__(scanned, table, header)
        self.kept = kept

    def _complete(self, records: list[Record], rows: list[int]) -> None:
        if self.kept is not None:  # Results are never lent, so these are all rows.
            _complete(DictTable(self._table.name, self._annotations(records)), quietly=True)

    def _annotations(self, records: list[Record]) -> list[Record]:
        return list(records if self.kept is None else map(records.__getitem__, self.kept.tolist()))


class Index(LazyValue):
    """A source under this package's names."""

    names = ("dataset", "anns", "img_ann_map", "cat_img_map")

    def __init__(self, source: Source) -> None:
        self.source = source
        self.visited: dict[Any, None] = {}  # Looking an image up leaves a list under its key.

    def build(self) -> dict[str, Any]:
        values = _renamed(self.source.materialize())
        for image_id in self.visited:
            values["img_ann_map"][image_id]
        return values


def _renamed(tables: dict[str, Any]) -> dict[str, Any]:
    return {_OWN_NAMES.get(name, name): table for name, table in tables.items()}


def unseen_index(lvis: Any) -> Index | None:
    found = {unmaterialized(lvis, name, Index) for name in Index.names}
    index = found.pop() if len(found) == 1 else None
    return index if index is not None and index.source.values is None else None


def annotations_of(lvis: Any, image_ids: list[Any]) -> list[Record]:
    """Give what `img_ann_map` has for each image in turn, and build no other dicts of a ground truth."""
    with building():
        index = unmaterialized(lvis, "img_ann_map", Index)
        source = _lender(index)
        if index is not None and source is not None and (lent := source.of_images(image_ids)) is not None:
            index.visited.update(dict.fromkeys(image_ids))
            return lent
    return [annotation for image_id in image_ids for annotation in lvis.img_ann_map[image_id]]


def lend(lvis: Any, ids: list[Any]) -> list[Record] | None:
    """Build just the annotations with these ids. None means that `anns` should answer."""
    source = _lender(unmaterialized(lvis, "anns", Index))
    return None if source is None else source.with_ids(ids)


def _lender(index: Index | None) -> FileSource | None:
    source = None if index is None else index.source
    return source if isinstance(source, FileSource) and source.kept is None else None


def create_index(lvis: Any) -> None:
    dataset, name = lvis.dataset, DATASET_NAME
    for attribute, table in _renamed(index_annotations(dataset, name) | index_header(dataset, name)).items():
        setattr(lvis, attribute, table)


def defer_index(lvis: Any, source: Source) -> None:
    tables = index_header(source.header, DATASET_NAME)
    lvis.cats, lvis.imgs = tables["cats"], tables["imgs"]
    defer(lvis, Index(source))


def open_dataset(path: Any) -> Source | dict[str, Any]:
    _, dataset = sources.open_dataset(path)
    if not isinstance(dataset, sources.FileSource):
        return dataset
    return FileSource(dataset.scanned, dataset.scanned.table, dataset.header)


def header_of(lvis: Any) -> dict[str, Any]:
    """A deep copy of the dataset without its annotations."""
    index = unmaterialized(lvis, "dataset", Index)
    return copy_header(lvis.dataset if index is None else index.source.header)


def copy_header(dataset: dict[str, Any]) -> dict[str, Any]:
    header: dict[str, Any] = snapshot({**dataset, "annotations": None})
    return header


def within_limit(records: list[Record], limit: int) -> list[Record]:
    table = DictTable(RESULTS_NAME, records)
    table.load(["image_id", "score"])
    return list(map(table.records.__getitem__, _kept_rows(table, limit).tolist()))


def _kept_rows(table: Table, limit: int) -> Rows:
    return best_of_each(table, table.images.codes, limit)


def results_from_scan(scanned: Scan, header: dict[str, Any], limit: int) -> Source | None:
    """None where only the dicts can say what the results are."""
    table = scanned.table
    everything = counting(0, len(table), np.int32)
    kept = _kept_rows(table, limit) if limit >= 0 else everything
    if not len(kept) or _kind_of(table.record(kept[0])) is not results.kind_of(table):
        return None
    _require_known_images(table, header)
    completed = results.with_derived_columns(table)
    if completed is None:
        return None
    if not np.array_equal(kept, everything):
        ids = to_fill(len(table))
        ids[kept] = everything[: len(kept)] + 1
        completed = completed.replaced(id=Column.of(ids, Kind.INTEGER))
    return FileSource(scanned, completed, header, kept)


def results_from_list(
    name: str, given: Any, header: dict[str, Any], apply_limit: Callable[[list[Record]], list[Record]]
) -> Source | dict[str, Any]:
    """The dicts get their derived fields. The result is a dataset where the index cannot be put off."""
    try:
        results.require_list(name, given)
    except AssertionError as error:
        raise AssertionError(f"results is not a list: {str(error).partition(': ')[2]}") from None
    kept = apply_limit(given if isinstance(given, list) else list(given))
    if not kept:
        raise IndexError(f"list index out of range: {name}: the list of results is empty")
    table = DictTable(name, kept)
    table.load(LABEL_FIELDS)
    _require_known_images(table, header)
    if _kind_of(kept[0]) is ResultKind.UNKNOWN:
        return {**header, "annotations": kept}
    _complete(table)
    return ListSource(kept, table, header)


def _kind_of(first: Record) -> ResultKind:
    """Only a box or a mask counts here, so a caption beside one changes nothing."""
    shapes: Record = {field: first[field] for field in ("bbox", "segmentation") if field in first}
    return results.kind_of(DictTable("", [shapes]))


def _complete(table: DictTable, *, quietly: bool = False) -> None:
    results.add_derived_fields(table, quietly=quietly, kind=_kind_of(table.record(0)), with_iscrowd=False)


def _require_known_images(table: Table, header: dict[str, Any]) -> None:
    known: Collection[Any] = index_header(header, DATASET_NAME)["imgs"]
    results.require_known_images(table, known, "LVIS")
