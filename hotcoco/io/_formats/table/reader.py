"""A table's images and classes. The columns' headings say what they hold."""

import dataclasses
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import VIDEO_ID, ClassKey, Dataset, ImageKey, Origin, ReadOptions, Role
from hotcoco._data.results import with_derived_columns
from hotcoco._data.shapes import ORIENTED_BOX
from hotcoco._data.table import Categorical, Record
from hotcoco._utils.errors import InputError
from hotcoco._utils.table_files import TABLE_SUFFIXES
from hotcoco.io._format import Format, Layout, chosen_split, wanted_split
from hotcoco.io._formats import building, drawn, is_path
from hotcoco.io._formats.label_folders import chosen_subset, require_own_split
from hotcoco.io._formats.open_images import has_own_columns as is_open_images
from hotcoco.io._formats.table import columns
from hotcoco.io._formats.table.writer import HOLDS, files_of
from hotcoco.io._names import composed, is_split_name, names_by_label, plain_name, with_names
from hotcoco.io._sources.folders import files_in, folders_in
from hotcoco.io._sources.tables.headings import ALIASES, box_columns, plain
from hotcoco.io._sources.tables.opening import read_sheet, sheet_of_frame
from hotcoco.io._sources.tables.sheet import Sheet

FRAME_NAME = "the data frame"
_SUFFIXES = (*TABLE_SUFFIXES, *(f"{suffix}.gz" for suffix in TABLE_SUFFIXES))
_IN_A_FOLDER = ("_annotations.csv", "metadata.jsonl", "metadata.csv", "metadata.parquet")  # Roboflow's, Hugging Face's
_MAY_BE_AN_OBJECT_S_OWN = ("name", "file", "path", "filepath")  # Such as the file of its mask.
_SHARD = re.compile(r"(.+?)-\d{5}-of-\d{5}")


def find(source: Any, options: ReadOptions) -> Layout | None:
    if isinstance(source, Mapping):  # Hugging Face's DatasetDict.
        split = chosen_split("the DatasetDict", list(source), wanted_split(source, options))
        return Layout(source[split]).with_split(split, source)
    if not is_path(source):
        return Layout(source)
    if os.path.isdir(source):
        return _in_folder(source, options)
    path = os.fsdecode(source)
    if not options.named_format and (not path.lower().endswith(_SUFFIXES) or is_open_images(path)):
        return None
    return Layout(source, labels=[path])


def _in_folder(folder: Any, options: ReadOptions) -> Layout | None:
    """Find a folder's one table, a table in the folder of each split, or Hugging Face's Parquet files."""
    if path := _table_in(folder):
        return Layout(folder, labels=[path])
    splits = {name: [path] for name in folders_in(folder) if (path := _table_in(os.path.join(folder, name)))}
    data = os.path.join(folder, "data")
    for path in files_in(data if os.path.isdir(data) else folder, (".parquet",)):
        if shard := _SHARD.match(os.path.basename(path)):
            splits.setdefault(shard[1], []).append(path)
    if not splits:
        return None
    split = chosen_split(folder, splits, wanted_split(splits, options))
    return Layout(folder, labels=splits[split]).with_split(split, splits)


def _table_in(folder: Any) -> str | None:
    """Find the table that a tool puts beside the images. A `metadata` file must have objects to count."""
    for path in files_in(folder, _IN_A_FOLDER):
        if os.path.basename(path) == _IN_A_FOLDER[0]:
            return path
        if os.path.basename(path) in _IN_A_FOLDER and "objects" in read_sheet(path):
            return path
    return None


def read(layout: Layout, options: ReadOptions) -> Dataset:
    if len(layout.labels) > 1:
        sheet = Sheet.joined(f"{os.fsdecode(layout.source)} ({layout.split})", list(map(read_sheet, layout.labels)))
    elif layout.labels:
        sheet = read_sheet(layout.labels[0])
    else:
        sheet = sheet_of_frame(layout.source, FRAME_NAME)
    if layout.split is not None:
        return dataset_of(sheet, layout.role, options)
    sheet, split, other_splits = _of_split(sheet, layout, options)
    dataset = dataset_of(sheet, layout.role, options)
    return dataclasses.replace(dataset, origin=dataset.origin._replace(split=split, other_splits=other_splits))


def _of_split(sheet: Sheet, layout: Layout, options: ReadOptions) -> tuple[Sheet, str | None, tuple[str, ...]]:
    """Where a column names each row's split, give the rows of the one that is meant, its name, and the others'."""
    key = sheet.find("split")
    by_row = Categorical.of_ids([] if key is None else map(str, sheet.words(key)))
    subsets = by_row.ids if any(map(is_split_name, by_row.ids)) else []
    if not subsets and layout.labels and layout.role is not Role.PREDICTIONS:
        require_own_split(layout.labels[0], options.split)
    elif (split := chosen_subset(sheet.name, subsets, options)) is not None:
        return (
            sheet.take(by_row.codes == by_row.code_of[split]),
            split,
            tuple(each for each in subsets if each != split),
        )
    return sheet, None, ()


class _Images(NamedTuple):
    key: ImageKey
    records: dict[Any, Record]
    by_row: Categorical


def dataset_of(sheet: Sheet, role: Role | None, options: ReadOptions) -> Dataset:
    """Read a table as one side. Without a role, one that has scores holds predictions."""
    if role is Role.PREDICTIONS and not sheet.headings and not sheet.is_text:  # JSON Lines, or a frame, of nothing.
        return _without_objects(sheet, role, _Images(ImageKey.ID, {}, Categorical.of_ids([])))
    is_nested = "objects" in sheet and not columns.shape_keys(sheet)
    images = _images(sheet, options, is_nested=is_nested)
    objects, owners = sheet.exploded("objects") if is_nested else _without_bare_rows(sheet)
    score_key = objects.find("score")
    if role is None:
        role = Role.PREDICTIONS if score_key is not None and _holds_scores(objects, score_key) else Role.TRUTH
    if is_nested and not len(objects):
        return _without_objects(sheet, role, images)
    if role is Role.PREDICTIONS and score_key is None:
        raise objects.lacks("column 'score'")

    classes, names = _classes(objects, options)
    box_format = columns.box_format_of(objects, role, options)
    has_sizes = all("width" in each for each in images.records.values())
    fields = columns.read(objects, role, options, box_format, has_sizes=has_sizes)
    by_image = images.by_row
    if len(owners) != len(sheet) or is_nested:
        by_image = Categorical.of_ids(by_image.of_rows(owners.astype(np.int32)))
    table = ArrayTable(sheet.name, by_image, classes, fields, objects.locator())
    if role is Role.PREDICTIONS and len(table) and "area" not in fields:
        table = with_derived_columns(table) or table
    properties: dict[str, Any] = {
        "lists_all_images": is_nested,
        "role": role,
        "image_key": images.key,
        "origin": Origin(shape=ORIENTED_BOX.name if ORIENTED_BOX.field in fields else None, box_format=box_format),
    }
    if names is None:
        return building.named_dataset(table, images.records, options, **properties)
    categories = building.class_records(classes.ids, names)
    is_complete = bool(objects.class_names) and bool(names)
    dataset = Dataset(
        sheet.name, table, images.records, categories, is_complete, class_key=ClassKey.LABEL, **properties
    )
    return with_names(dataset, options.names)


def _holds_scores(sheet: Sheet, key: str) -> bool:
    """Ground truth may leave such a column empty, or have an annotator's words in it."""
    return not len(sheet) or any(re.search(r"\d", str(cell)) for cell in sheet.cells(key))


def _without_objects(sheet: Sheet, role: Role, images: _Images) -> Dataset:
    table = ArrayTable(sheet.name, Categorical.of_ids([]), Categorical.of_ids([]), {})
    return Dataset(sheet.name, table, images.records, {}, False, role=role, image_key=images.key)


def _without_bare_rows(sheet: Sheet) -> tuple[Sheet, NDArray[np.intp]]:
    """A row with neither a class nor a shape stands for an image without objects."""
    keys = [_class_key(sheet), *columns.required_shape_keys(sheet)]
    is_bare = np.ones(len(sheet), bool)
    for key in keys:
        is_bare[is_bare] = sheet.take(is_bare).is_missing(key)
    return sheet.take(~is_bare), np.flatnonzero(~is_bare)


def _images(sheet: Sheet, options: ReadOptions, *, is_nested: bool) -> _Images:
    id_key = sheet.find("image id")
    name_key = sheet.find("file name")
    names = [] if name_key is None else list(map(_file_name, sheet.words(name_key)))
    if id_key is not None:
        key = ImageKey.ID
        by_row = _labels(sheet, id_key, options.truth.images if options.truth else {})
        if name_key is not None and name_key not in _MAY_BE_AN_OBJECT_S_OWN:
            _require_one_name_for_each_id(sheet, by_row, names)
    elif is_nested and not any(names):
        key = ImageKey.POSITION
        by_row = Categorical.of_ids(range(len(sheet)))
    elif name_key is not None:
        key = ImageKey.PATH
        by_row = Categorical.of_ids(names) if all(names) else sheet.labels(name_key, as_names=True)
    else:
        raise sheet.lacks("column 'image_id' or 'file_name'")

    first_rows = np.unique(by_row.codes, return_index=True)[1]
    if is_nested and len(first_rows) < len(sheet):
        row = int(np.setdiff1d(np.arange(len(sheet)), first_rows)[0])
        raise InputError(f"{sheet.locate(row)}: the image {by_row.ids[by_row.codes[row]]!r} comes twice")
    records = {}
    for each, row, size in zip(by_row.ids, first_rows.tolist(), _sizes(sheet.take(first_rows)), strict=True):
        records[each] = {"id": each} | ({"file_name": names[row]} if names and names[row] else {}) | size
    if plain(VIDEO_ID) in sheet:
        for record, video in zip(records.values(), sheet.take(first_rows).words(plain(VIDEO_ID)), strict=True):
            if video not in (None, ""):
                record[VIDEO_ID] = video
    return _Images(key, records, by_row)


def _file_name(cell: Any) -> str | None:
    """A column `image` may hold the picture itself, alone or beside its path."""
    name = cell.get("path") if isinstance(cell, Mapping) else cell
    return name if isinstance(name, str) and name else None


def _sizes(sheet: Sheet) -> list[Record]:
    keys = [sheet.find("image width"), sheet.find("image height")]
    if None in keys and "width" in sheet and "height" in sheet and not _has_the_size_of_its_boxes(sheet):
        keys = ["width", "height"]
    sides = [sheet.numbers(key, empty=0).tolist() if key else [0] * len(sheet) for key in keys]
    return list(map(drawn.size_fields, *sides))


def _has_the_size_of_its_boxes(sheet: Sheet) -> bool:
    """`width` and `height` are the image's, unless the box needs them, or they repeat what its corners say."""
    box = box_columns(sheet.headings)
    if box is None or box.box_format != "xyxy":
        return box is not None and "width" in box.keys
    left, top, right, bottom, width, height = (sheet.numbers(key, empty=0) for key in (*box.keys, "width", "height"))
    return np.allclose([width, height], [right - left, bottom - top], atol=1) and bool(left.any() or top.any())


def _labels(sheet: Sheet, key: str, known: Mapping[Any, Record]) -> Categorical:
    """A CSV cannot tell 7 from "7", so ids take the ground truth's spelling."""
    spelled = {str(each): each for each in known}
    return sheet.labels(key).renamed(lambda each: each if each in known else spelled.get(str(each), each))


def _class_key(sheet: Sheet) -> str:
    key = sheet.find("class id") or sheet.find("class name")
    if key is None:
        raise sheet.lacks("column 'category_id' or 'label'")
    return key


def _classes(sheet: Sheet, options: ReadOptions) -> tuple[Categorical, dict[Any, str] | None]:
    """Give each row's class, and the names of those that have one. None means that the classes are their names."""
    key = _class_key(sheet)
    if key not in ALIASES["class id"]:
        return sheet.labels(key, as_names=True).renamed(_class_name), None
    classes = _labels(sheet, key, options.truth.categories if options.truth else {})
    if key in sheet.class_names:
        return classes, dict(enumerate(sheet.class_names[key]))
    first = sheet.take(np.unique(classes.codes, return_index=True)[1])
    for name_key in ALIASES["class name"]:
        if name_key != key and _holds_names(first, name_key):
            if name_key not in _MAY_BE_AN_OBJECT_S_OWN:
                _require_one_name_for_each_id(sheet, classes, sheet.words(name_key))
            return classes, dict(zip(classes.ids, map(_class_name, first.words(name_key)), strict=True))
    given = set(names_by_label(options.names).values())
    if given and key in ALIASES["class name"] and given.issuperset(map(str, classes.ids)):  # As on dice.
        return classes.renamed(str), None
    are_ids = options.truth is not None and all(each in options.truth.categories for each in classes.ids)
    if classes.ids and all(isinstance(each, str) for each in classes.ids) and not are_ids:
        return classes.renamed(_class_name), None
    return classes, {}


def _require_one_name_for_each_id(sheet: Sheet, ids: Categorical, names: list[Any]) -> None:
    """Refuse what putting two tables together leaves behind, where each has counted its images or classes anew."""
    first_names: dict[int, str] = {}
    for row, (code, name) in enumerate(zip(ids.codes.tolist(), names, strict=True)):
        if not name or not isinstance(name, str):
            continue
        first = first_names.setdefault(code, name)
        if first != name and plain_name(first) != plain_name(name):
            raise InputError(
                f"{sheet.locate(row)}: {first!r} and {name!r} both have the id {ids.ids[code]!r}. Give each an id of "
                "its own, or drop the column of ids"
            )


def _class_name(cell: Any) -> str:
    return composed(str(cell)).strip()


def _holds_names(sheet: Sheet, key: str) -> bool:
    """In a CSV, a column of digits holds names only if its heading says so."""
    if key not in sheet:
        return False
    words = sheet.words(key)
    if not all(isinstance(word, str) and word for word in words):
        return False
    return not sheet.is_text or key not in ALIASES["class id"] or not all(map(str.isdecimal, words))


FORMAT = Format(find, read, files_of, ("split", "box_format", "target_box_format"), HOLDS)
