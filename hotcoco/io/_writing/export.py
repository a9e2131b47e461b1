"""A `Dataset` taken apart for a writer."""

import dataclasses
import functools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hotcoco._data import fields, units
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import NOMINAL_SIDE, ClassKey, Dataset, Names
from hotcoco._data.file_table import FileTable
from hotcoco._data.shapes import BOX, SHAPE_KINDS, TRACK, Floats, ShapeKind
from hotcoco._data.table import Categorical, DictTable, Record, Rows, Table, rows_where, sorted_ids
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath
from hotcoco.io._format import Holds
from hotcoco.io._names import names_by_label, path_of, real_categories
from hotcoco.io._sources.photos import file_name_of
from hotcoco.io._writing import choices, spelling
from hotcoco.io._writing.shapes import Shapes

Files: TypeAlias = bytes | Mapping[str, str]
"""The contents of one file, or the texts of several by their paths in a folder."""

_MOST_CLASSES = 1_000_000
_ROOTED = re.compile(r"/|\w+:/")  # An absolute path, a drive or an address.
# These keys of a data.yaml say where the files are and what their lines mean, so they hold for no other files.
_LAYOUT_KEYS = ("path", "train", "val", "test", "minival", "download", "names", "nc", "kpt_shape")


class Request(NamedTuple):
    """What the user asks `hotcoco.io.write` for."""

    format: str = "coco"
    target: Path = Path()
    iou_type: str | None = None
    split: str | None = None
    names: Names | None = None
    image_ids: FilePath | Iterable[Any] | None = None
    angle_convention: str | None = None
    overwrite: bool = False

    @property
    def suffix(self) -> str:
        return Path(self.target.name.lower().removesuffix(".gz")).suffix


class Export:
    """What a writer reads, and where it notes what it changes. `holds` is None for a format that keeps everything."""

    def __init__(self, dataset: Dataset, request: Request, holds: Holds | None) -> None:
        if dataset.origin.shape == TRACK.name:
            raise InputError(f"{dataset.name} has tracks in videos, and only annotations of images can be converted")
        self.request = request
        self.holds = holds
        self.notes: Counter[str] = Counter()
        self.updated: list[str] = []  # The files in the target that the writer has read and added to.
        self.kinds = list(SHAPE_KINDS.values() if holds is None or holds.shapes is None else holds.shapes)
        if request.image_ids is not None:
            dataset = choices.with_images(dataset, request.image_ids)
        if holds is not None:
            dataset = self._without_unlisted(dataclasses.replace(dataset, categories=real_categories(dataset)))
        self._take(dataset)
        if request.names is not None:
            self.order_classes(names_by_label(request.names))

    def _without_unlisted(self, dataset: Dataset) -> Dataset:
        """Ground truth that leaves out an image or a class also leaves out its objects, as an evaluation does."""
        if dataset.has_scores:
            return dataset
        table = dataset.annotations
        is_listed = np.ones(len(table), bool)
        if dataset.lists_all_images:
            is_listed &= _are_among(table.images, dataset.images)
        if dataset.lists_all_categories and dataset.categories:
            is_listed &= _are_among(table.categories, dataset.categories)
        if is_listed.all():
            return dataset
        self.note("objects of images or classes that it does not list are left out", int((~is_listed).sum()))
        return dataclasses.replace(dataset, annotations=table.take(rows_where(is_listed)))

    def _take(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.table = dataset.annotations
        self.records = records_of(self.table)
        self.rows: dict[Any, list[int]] = defaultdict(list)
        for row, record in enumerate(self.records):
            self.rows[record["image_id"]].append(row)
        self.images: dict[Any, Record] = dict(dataset.images)
        self.images |= {each: {} for each in self.rows if each not in dataset.images}
        self.used_classes = {record["category_id"] for record in self.records}
        listed = list(dataset.categories) if dataset.class_key is ClassKey.NAME else sorted_ids(dataset.categories)
        classes = listed + sorted_ids(self.used_classes - set(listed))
        self.names = {each: str(dataset.categories.get(each, {}).get("name", each)) for each in classes}

    def order_classes(self, order: dict[Any, str]) -> None:
        """Number the classes as `order` does. Classes that have only numbers keep them, and take their names."""
        names = self.names if self.has_names else {each: order.get(each, name) for each, name in self.names.items()}
        self._take(choices.with_class_order(self.dataset, names, order))

    @property
    def has_names(self) -> bool:
        is_named = any("name" in category for category in self.dataset.categories.values())
        return is_named or any(isinstance(each, str) for each in self.names)

    @functools.cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.table, self.records, self.images, self.request.angle_convention)

    @property
    def header(self) -> dict[str, Any]:
        """What the source says of the whole dataset, such as COCO's `licenses` or YOLO's `flip_idx`."""
        origin = self.dataset.origin
        if origin.format != "yolo":
            return dict(origin.header)
        left_out = {*_LAYOUT_KEYS, origin.split, *origin.other_splits}
        return {key: _typed(value) for key, value in origin.header.items() if key not in left_out}

    def note(self, what: str, count: int = 1) -> None:
        """Count something that is left out or changed."""
        if count:
            self.notes[what] += count

    def write_only(self, *kinds: ShapeKind) -> None:
        """Narrow the kinds of shape that are written. Every object keeps a box."""
        self.kinds = [BOX, *kinds]

    def numbered_names(self) -> tuple[dict[Any, int], list[str]]:
        """Give each class's number from 0, and the name of every number, as YOLO's predictions would mean them.

        Numbers stay. COCO's ids, and names, are counted in their order.
        """
        is_own = self.dataset.class_key is not ClassKey.ID
        if not is_own or not all(isinstance(each, int) and each >= 0 for each in self.names):
            return {each: number for number, each in enumerate(self.names)}, list(self.names.values())
        last = max(self.names, default=-1)
        if last > _MOST_CLASSES:
            raise InputError(f"{self.dataset.name} has class {last}, and all below it would have to be listed")
        return {each: each for each in self.names}, [self.names.get(each, str(each)) for each in range(last + 1)]

    def scores(self) -> list[str]:
        """Spell each score in full, so that no two come to tie."""
        scores = fields.numbers(self.table, "score", self._all)
        if not (is_finite := np.isfinite(scores)).all():
            raise InputError(f"{self.table.describe(int(is_finite.argmin()))} has a score that is not finite")
        return list(map(repr, scores.tolist()))

    def flags(self, *names: str) -> list[int]:
        """Say for each row whether any of these fields is set."""
        found = [fields.flags(self.table, name, self._all, int) for name in names]
        return list(np.any(found, axis=0).astype(int).tolist())

    def difficult_flags(self) -> list[int]:
        """Flag the rows that do not count, for a format whose only word for those is `difficult`."""
        self.note("crowds become difficult objects", sum(self.flags("iscrowd")))
        self.note("ignored objects become difficult ones", sum(self.flags("ignore")))
        return self.flags("difficult", "iscrowd", "ignore")

    def attributes(self, row: int) -> dict[str, Any]:
        """Give a row's `attributes` for a format that holds each as a word or a number."""
        given = self.records[row].get("attributes") or {}
        if not isinstance(given, Mapping):
            given = {"attributes": given}
        kept = {str(name): value for name, value in given.items() if isinstance(value, str | int | float)}
        has_others = any(value for name, value in given.items() if str(name) not in kept)
        self.note("attributes that are lists or objects are left out", has_others)
        return kept

    def _all(self) -> Rows:
        return np.arange(len(self.table), dtype=np.int32)

    def require_pixels(self) -> None:
        if not self.dataset.in_pixels:
            raise InputError(
                f"{self.dataset.name} gives fractions of the image, and {self.request.format} needs pixels. "
                + units.NAME_THE_IMAGES
            )

    def sizes(self) -> Floats:
        """Give what divides each row's x and y into fractions of its image."""
        if not self.dataset.in_pixels:
            return np.full((len(self.table), 2), NOMINAL_SIDE)
        return units.sizes_by_row(self.table, self.images, f"{self.request.format} holds fractions of that size")

    def file_name(self, image: Any) -> str:
        return file_name_of(self.images[image]) or str(image)

    def paths(self) -> dict[Any, str]:
        """Give each image's path within its split, without a suffix. Absolute ones lose the folder that they share."""
        paths = {each: path_of(each, record) for each, record in self.images.items()}
        rooted = {each: path for each, path in paths.items() if _ROOTED.match(path)}
        shared = posixpath.commonprefix(list(rooted.values())).rfind("/") + 1
        return paths | {each: path[shared:] for each, path in rooted.items()}

    def label_files(self, paths: Mapping[Any, str] | None = None) -> dict[Any, str]:
        """Name a file for each image, without a suffix."""
        return self.spelled(paths or self.paths(), "image", spelling.as_path, are_files=True)

    def spelled(
        self, names: Mapping[Any, str], what: str, fit: Callable[[str], str], *, are_files: bool = False
    ) -> dict[Any, str]:
        """Make names fit their place, and refuse two that would then be one. Files' names may lose their case."""
        spelled: dict[Any, str] = {}
        owners: dict[str, Any] = {}
        for each, name in names.items():
            spelled[each] = fitted = fit(name)
            self.note(f"{what} names are changed, to fit a file's name or a line", fitted != name)
            first = owners.setdefault(fitted.lower() if are_files else fitted, each)
            if first != each:
                raise InputError(
                    f"{self.dataset.name}: the {what} ids {first!r} and {each!r} would both be called {fitted!r} in "
                    f"{self.request.format}, which has only names. Rename one"
                )
        return spelled


def records_of(table: Table) -> list[Record]:
    """Give a new dict for each annotation."""
    if isinstance(table, ArrayTable):
        records: list[Record] = [{} for _ in range(len(table))]
        for field, column in table.filled_columns().items():
            for record, value, kind in zip(records, column.as_python(), column.kinds.tolist(), strict=True):
                if kind:
                    record[field] = value
    else:
        assert isinstance(table, FileTable | DictTable)
        records = table.records() if isinstance(table, FileTable) else [dict(each) for each in table.records]
        boxes = table.column("bbox")
        if not boxes.is_unparsed().any():  # They may have been derived, or changed in units.
            for record, box in zip(records, boxes.values.tolist(), strict=True):
                if not np.array_equal(record.get("bbox", ()), box):
                    record["bbox"] = box
    labels = zip(records, table.images.as_python(), table.categories.as_python(), strict=True)
    return [record | {"image_id": image, "category_id": category} for record, image, category in labels]


def _are_among(labels: Categorical, known: Mapping[Any, Record]) -> Any:
    return np.array([each in known for each in labels.ids], bool)[labels.codes]


def _typed(value: Any) -> Any:
    """A data.yaml is read as text, so that a class called `no` keeps its name. Its other numbers are numbers."""
    if isinstance(value, list):
        return list(map(_typed, value))
    if isinstance(value, dict):
        return {_typed(key): _typed(each) for key, each in value.items()}
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    return value
