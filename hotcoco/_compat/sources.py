"""Loading a `COCO` without building its dicts or its index.

A source stands in for `dataset`, `anns`, `imgToAnns` and `catToImgs`. Until one of them is seen, it can
give an evaluation a table instead.
"""

import abc
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from hotcoco._compat.index import (
    by_id,
    index_annotations,
    index_columns,
    index_header,
    install_index,
)
from hotcoco._compat.lazy import LazyValue, defer, is_overridden, origin_of, set_origin, snapshot, unmaterialized
from hotcoco._compat.writes import DictWriter, Journal
from hotcoco._io import results
from hotcoco._io.coco import has_distinct_ids, require_dataset, warn_of_retyped_ids
from hotcoco._io.file_table import FileTable
from hotcoco._io.files import FilePath
from hotcoco._io.scan import Scan, scan_file
from hotcoco._io.table import LABEL_FIELDS, DictTable, Record, Table


class Source(LazyValue):
    names = ("dataset", "anns", "imgToAnns", "catToImgs")
    header: dict[str, Any]  # The dataset without its annotations.
    image_ids: list[Any]  # Of the images that have annotations.
    category_ids: list[Any]

    @abc.abstractmethod
    def table(self, fields: Iterable[str]) -> Table | None:
        """The annotations as they are now, or None if only the index can say which those are."""

    def _dataset(self, annotations: list[Record]) -> dict[str, Any]:
        dataset = {**self.header, "annotations": annotations}
        if isinstance(dataset.get("images"), list):  # The header's own list never changes, so results can share it.
            dataset["images"] = list(dataset["images"])
        return dataset


class FileSource(Source):
    """Annotations that so far exist only as a file's text."""

    def __init__(self, scanned: Scan, table: FileTable, header: dict[str, Any]) -> None:
        self.scanned, self._table, self.header = scanned, table, header
        self.image_ids, self.category_ids = table.images.ids, table.categories.ids
        self.writer: Journal | DictWriter = Journal(len(table))

    def table(self, fields: Iterable[str]) -> FileTable:
        return self._table

    def records(self) -> Any:
        """The dicts in the file's order, whatever has become of `dataset` since."""
        self.materialize()
        assert isinstance(self.writer, DictWriter)
        return self.writer.records

    def _annotations(self, records: list[Record]) -> list[Record]:
        """Turn the file's dicts into the dataset's annotations."""
        if self.scanned.header is None:
            results.add_derived_fields(DictTable(self._table.name, records), quietly=True)
        return records

    def build(self) -> dict[str, Any]:
        records = self.scanned.records()
        dataset, writer = self._dataset(self._annotations(records)), DictWriter(list(records))
        assert isinstance(self.writer, Journal)
        self.writer.replay(writer)
        values = {"dataset": dataset, **index_annotations(dataset, self._table.name)}
        self.writer = writer
        return values


class ListSource(Source):
    """Results whose dicts the caller holds. Only the index is put off, and it shows the moment of `loadRes`."""

    def __init__(self, given: list[Record], table: DictTable, header: dict[str, Any]) -> None:
        self._given, self._table, self.header = given, table.unread(), header
        self.image_ids, self.category_ids = table.images.ids, table.categories.ids
        self._labels = {field: table.column(field) for field in LABEL_FIELDS}

    def table(self, fields: Iterable[str]) -> Table | None:
        table = self._table.unread()
        table.load(fields)
        ids_hold = np.array_equal(table.column("id").values, np.arange(1, len(table) + 1))
        labels_hold = all(table.column(field).equals(column) for field, column in self._labels.items())
        return table if ids_hold and labels_hold else None

    def build(self) -> dict[str, Any]:
        records, labels = self._table.records, [column.as_python() for column in self._labels.values()]
        return {"dataset": self._dataset(self._given), **index_columns(records, range(1, len(records) + 1), *labels)}


class _ImageIndex(LazyValue):
    """Put off so that loading a batch of results does not cost what the whole dataset costs."""

    names = ("imgs",)

    def __init__(self, images: list[Record]) -> None:
        self._images = images

    def build(self) -> dict[str, Any]:
        return {"imgs": by_id(self._images, "image")}


def unseen_source(coco: Any) -> Source | None:
    sources = {unmaterialized(coco, name, Source) for name in Source.names}
    return sources.pop() if len(sources) == 1 else None


def header_of(coco: Any) -> Mapping[str, Any]:
    """`coco.dataset`, to read anything but the annotations from."""
    source = unmaterialized(coco, "dataset", Source)
    header: Mapping[str, Any] = coco.dataset if source is None else source.header
    return header


def open_dataset(path: FilePath) -> tuple[str, Source | dict[str, Any]]:
    """A ground-truth file's name, and a source or else its parsed contents."""
    name, found = scan_file(path)
    if not isinstance(found, Scan):
        return name, require_dataset(name, found)
    if found.header is not None and has_distinct_ids(found.table):
        return name, FileSource(found, found.table, found.header)
    return name, require_dataset(name, [] if found.header is None else found.parsed())


def install_dataset(coco: Any, name: str, dataset: Source | dict[str, Any]) -> None:
    if isinstance(dataset, Source):
        tables = index_header(dataset.header, name)
        coco.imgs, coco.cats = tables["imgs"], tables["cats"]
        defer(coco, dataset)
        warn_of_retyped_ids(name, tables["imgs"], tables["cats"], dataset.image_ids, dataset.category_ids)
    else:
        coco.dataset = dataset
        install_index(coco, name)
    set_origin(coco, name)


def open_results(path: FilePath) -> tuple[str, Any]:
    """A results file's name, and its scan or else its parsed contents."""
    name, found = scan_file(path)
    if isinstance(found, Scan) and (found.header is not None or not len(found.table)):
        return name, found.parsed()
    return name, found


def known_images(coco: Any) -> Collection[Any]:
    images: Collection[Any] = set(coco.getImgIds()) if is_overridden(coco, "getImgIds") else coco.imgs
    return images


def as_columns(coco: Any, fields: Iterable[str]) -> tuple[str, Table | None]:
    """Give what messages call a `COCO`, and its annotations' columns if its methods would find just those."""
    source = None if is_overridden(coco, "getAnnIds", "loadAnns") else unseen_source(coco)
    return origin_of(coco, ""), None if source is None else source.table(fields)


def results_header(gt: Any) -> dict[str, Any]:
    header = header_of(gt)
    images = header["images"] if unmaterialized(gt, "dataset", Source) else list(header["images"])
    return {"info": snapshot(header.get("info", {})), "images": images}


def load_results(gt: Any, header: dict[str, Any], name: str, given: Any) -> Source | dict[str, Any]:
    """What `loadRes` makes of a scan or a list: a source, or a dataset where the index cannot be put off."""
    if isinstance(given, Scan):
        results.require_known_images(given.table, known_images(gt))
        completed = results.with_derived_columns(given.table)
        if completed is not None:
            return FileSource(given, completed, _with_categories(header, gt))
        given = given.records()
    results.require_list(name, given)
    if not given:
        raise IndexError(f"list index out of range: {name}: the list of results is empty")
    table = DictTable(name, given)
    kind = results.kind_of(table)
    has_categories = kind not in (results.ResultKind.CAPTION, results.ResultKind.UNKNOWN)
    is_indexable = has_categories and _load_labels(table)
    results.require_known_images(table, known_images(gt))
    if has_categories:
        header = _with_categories(header, gt)
    elif kind is results.ResultKind.CAPTION:
        header = {**header, "images": [image for image in header["images"] if image["id"] in table.images.code_of]}
    results.add_derived_fields(table)
    given = given if isinstance(given, list) else list(given)
    return ListSource(given, table, header) if is_indexable else {**header, "annotations": given}


def _load_labels(table: DictTable) -> bool:
    """False if one is missing. As in pycocotools, a category is not missed until the index is built."""
    try:
        table.load(LABEL_FIELDS)
    except KeyError:
        return False
    return True


def _with_categories(header: dict[str, Any], gt: Any) -> dict[str, Any]:
    return {**header, "categories": snapshot(header_of(gt)["categories"])}


def install_results(coco: Any, name: str, loaded: Source | dict[str, Any]) -> None:
    if isinstance(loaded, Source):
        coco.cats = by_id(loaded.header["categories"], "category")
        defer(coco, _ImageIndex(loaded.header["images"]))
        defer(coco, loaded)
        set_origin(coco, name)
    else:
        install_dataset(coco, name, loaded)
