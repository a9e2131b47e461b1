"""Loading a `COCO` without building its dicts or its index.

A source stands in for `dataset`, `anns`, `imgToAnns` and `catToImgs`. Until one of them is seen, it can
give an evaluation a table instead.
"""

import abc
import functools
import itertools
import os
import weakref
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat.index import (
    by_id,
    index_annotations,
    index_columns,
    index_header,
    install_index,
    warn_of_retyped_ids,
)
from hotcoco._compat.lazy import (
    LazyValue,
    building,
    defer,
    is_overridden,
    origin_of,
    set_origin,
    unmaterialized,
)
from hotcoco._compat.writes import DictWriter, Journal
from hotcoco._data import results
from hotcoco._data.file_table import FileTable
from hotcoco._data.table import LABEL_FIELDS, Categorical, DictTable, Record, Table
from hotcoco._kernels.compat.box_batch import is_as_loaded
from hotcoco._kernels.compat.plain_objects import have_same_items, snapshot
from hotcoco._utils.files import FilePath
from hotcoco.io.internal import Scan, require_dataset, scan_file

_FEW_ANNOTATIONS = 1000
_QUICKLY_SORTED = 50_000  # Annotations.

_latest_images: weakref.WeakKeyDictionary[object, list[Record]] = weakref.WeakKeyDictionary()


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
    """Annotations that so far exist only as a file's columns.

    A query by image or id *lends* just the dicts that it asks for, so a data loader's worker pays for the images that
    it reads. Those dicts are part of the dataset once it is built.
    """

    def __init__(self, scanned: Scan, table: FileTable, header: dict[str, Any]) -> None:
        self.scanned, self._table, self.header = scanned, table, header
        self.image_ids, self.category_ids = table.images.ids, table.categories.ids
        self._writer: Journal | DictWriter = Journal(len(table))
        self._lent: dict[int, Record] = {}  # By row.
        self._lent_by_id: dict[int, Record] = {}  # By the id that the file gives them.
        self._most_lent = max(_FEW_ANNOTATIONS, len(table) // 32)
        self._process = os.getpid()

    def is_untouched(self) -> bool:
        """Tell whether no dict exists that anybody could have edited."""
        return self.values is None and not self._lent

    def table(self, fields: Iterable[str]) -> FileTable | None:
        return self._table if self.is_untouched() else None

    def writer(self) -> Journal | DictWriter:
        if self._lent:  # A journal cannot hold back what somebody may be looking at.
            self.materialize()
        return self._writer

    def records(self) -> Any:
        """The dicts in the file's order, whatever has become of `dataset` since."""
        self.materialize()
        assert isinstance(self._writer, DictWriter)
        return self._writer.records

    def of_images(self, image_ids: Iterable[Any]) -> list[Record] | None:
        """Lend each image's annotations in turn. None means that the index should answer."""
        images = self._table.images
        return self._lend(images.rows_with(images.codes_of(image_ids)).tolist())

    def with_ids(self, ids: list[Any]) -> list[Record] | None:
        """Lend the annotations with these ids. None means that the index should answer, or raise."""
        try:  # Usually they have just been found by their image.
            return list(map(self._lent_by_id.__getitem__, ids))
        except (KeyError, TypeError):
            pass
        if not len(self._table) or not all(isinstance(each, int | np.integer) for each in ids):
            return None
        if not all(abs(int(each)) < 2**53 for each in ids):
            return None
        known, order = self._table.column("id").values, self._by_id
        rows = order.take(known.searchsorted(np.array(ids, known.dtype), sorter=order), mode="clip")
        return self._lend(rows.tolist()) if known[rows].tolist() == ids else None

    def prepare_to_lend(self) -> None:
        """Do the sorting that the first query needs, which each forked worker would otherwise do for itself."""
        self._table.images.rows_with([])
        self._table.record(self._by_id[0])

    @functools.cached_property
    def _by_id(self) -> NDArray[np.intp]:
        return np.argsort(self._table.column("id").values, kind="stable")

    def _lend(self, rows: list[int]) -> list[Record] | None:
        with building():
            lent = self._lent
            new = [row for row in dict.fromkeys(rows) if row not in lent]
            if self.values is not None or self._is_walked(len(lent) + len(new)):
                return None
            for row, record in zip(new, self._built(new), strict=True):
                lent[row] = self._lent_by_id[record["id"]] = record
            return list(map(lent.__getitem__, rows))

    def _is_walked(self, count: int) -> bool:
        """A program that walks the whole dataset is served sooner by building it at once, unless it is a worker."""
        return count > self._most_lent and os.getpid() == self._process

    def _built(self, rows: list[int]) -> list[Record]:
        """Build new dicts, with all that `loadRes` and evaluations have written."""
        records = self.scanned.table.records(rows)
        if records and self.scanned.header is None:
            self._complete(records, rows)
        assert isinstance(self._writer, Journal)
        if not self._writer.is_empty():
            self._writer.replay(DictWriter(records), np.array(rows, np.int32))
        return records

    def _complete(self, records: list[Record], rows: list[int]) -> None:
        """Give results their derived fields."""
        kind = results.kind_of(self.scanned.table)
        results.add_derived_fields(DictTable(self._table.name, records), quietly=True, kind=kind)
        for position, row in enumerate(rows):
            if position != row:
                records[position]["id"] = row + 1

    def _annotations(self, records: list[Record]) -> list[Record]:
        """Choose the dataset's annotations among the file's dicts, as a new list."""
        return list(records)

    def build(self) -> dict[str, Any]:
        records = self._built(list(range(len(self._table))))
        as_loaded = self._annotations(records)  # The index is under the file's ids, even if a lent dict was edited.
        for row, record in self._lent.items():
            records[row] = record
        dataset = self._dataset(self._annotations(records))
        values = {"dataset": dataset, **index_annotations(dataset, self._table.name, as_loaded)}
        self._writer = DictWriter(records)
        return values


class ListSource(Source):
    """Results whose dicts the caller holds. Only the index is put off, and it shows the moment of `loadRes`."""

    def __init__(self, given: list[Record], table: DictTable, header: dict[str, Any]) -> None:
        self._given, self._table, self.header = given, table.unread(), header
        self.image_ids, self.category_ids = table.images.ids, table.categories.ids
        self._labels = {field: table.as_labelled(field) for field in LABEL_FIELDS}

    def table(self, fields: Iterable[str]) -> DictTable | None:
        table = self._table.unread()
        table.load(fields)
        ids_hold = np.array_equal(table.column("id").values, np.arange(1, len(table) + 1))
        labels_hold = all(table.as_labelled(field).equals(labels) for field, labels in self._labels.items())
        return table if ids_hold and labels_hold else None

    def unedited(self) -> list[Record] | None:
        """Give the dicts, if their ids and their integer labels still hold. For a few, this is quicker than `table`."""
        images, categories = self._labels.values()
        are_integers = isinstance(images, Categorical) and isinstance(categories, Categorical)
        return self._table.records if are_integers and is_as_loaded(self._table.records, images, categories) else None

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


def annotations_of(coco: Any, image_ids: Collection[Any]) -> Iterable[Record]:
    """Give what `imgToAnns` has for each image in turn, and build no other dicts."""
    source = unmaterialized(coco, "imgToAnns", FileSource)
    lent = None if source is None else source.of_images(image_ids)
    if lent is not None:
        return lent
    by_image = coco.imgToAnns
    return itertools.chain.from_iterable([by_image[image] for image in image_ids if image in by_image])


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
    if found.header is not None and _has_distinct_ids(found.table):
        return name, FileSource(found, found.table, found.header)
    return name, require_dataset(name, [] if found.header is None else found.parsed())


def install_dataset(coco: Any, name: str, dataset: Source | dict[str, Any]) -> None:
    if isinstance(dataset, Source):
        tables = index_header(dataset.header, name)
        coco.imgs, coco.cats = tables["imgs"], tables["cats"]
        defer(coco, dataset)
        if isinstance(dataset, FileSource) and len(dataset.scanned.table) > _QUICKLY_SORTED:
            dataset.prepare_to_lend()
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
    images = header["images"] if unmaterialized(gt, "dataset", Source) else _copied_images(gt, header["images"])
    return {"info": snapshot(header.get("info", {})), "images": images}


def _copied_images(gt: Any, images: Any) -> list[Record]:
    """Give a list that nobody changes. A loop's batches share one, since a copy costs more than a batch does."""
    try:
        copied = _latest_images.get(gt)
    except TypeError:  # A subclass may not be hashable.
        return list(images)
    if copied is None or type(images) is not list or not have_same_items(copied, images):
        copied = _latest_images[gt] = list(images)
    return copied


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
    if is_indexable:
        return ListSource(given, table, header)
    return {**header, "images": list(header["images"]), "annotations": given}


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


def _has_distinct_ids(table: Table) -> bool:
    ids = table.column("id")
    return ids.is_plain() and ids.is_distinct()
