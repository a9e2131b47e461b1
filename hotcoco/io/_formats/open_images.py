"""Open Images' CSV files: boxes, verified image-level labels, and predictions."""

import csv
import os
from typing import Any

import numpy as np

from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import NOMINAL_SIDE, ClassKey, Dataset, ImageKey, Origin, ReadOptions, Role, Units
from hotcoco._data.shapes import BOX
from hotcoco._data.table import Categorical, Column, Record
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath
from hotcoco._utils.table_files import csv_contents
from hotcoco.io._format import Format, Holds, Layout, chosen_split
from hotcoco.io._formats import building
from hotcoco.io._formats.label_folders import ids_of, require_own_split, split_in_name, without_suffixes
from hotcoco.io._names import composed, names_by_label
from hotcoco.io._sources.files import read_utf8
from hotcoco.io._sources.folders import files_in
from hotcoco.io._sources.tables.opening import peek_keys, read_sheet
from hotcoco.io._sources.tables.sheet import Sheet
from hotcoco.io._writing.export import Export, Files
from hotcoco.io._writing.spelling import as_text, number

_SUFFIXES = (".csv", ".csv.gz", ".tsv")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {
    "IsOccluded": "occluded",
    "IsTruncated": "truncated",
    "IsGroupOf": "is_group_of",
    "IsDepiction": "is_depiction",
    "IsInside": "is_inside",
}
_VERIFIED = {"pos_category_ids": 1, "neg_category_ids": 0}
_PACKED = "predictionstring"


def _is_table(path: FilePath) -> bool:
    return os.fsdecode(path).lower().endswith(_SUFFIXES)


def has_own_columns(path: str) -> bool:
    """Tell these files from any other table."""
    keys = set(peek_keys(path)) if _is_table(path) else set()
    return {"imageid", _PACKED} <= keys or {"imageid", "labelname", "xmin", "xmax"} <= keys


def find(source: Any, options: ReadOptions) -> Layout | None:
    if os.path.isdir(source):
        return _in_folder(source, options)
    path = os.fsdecode(source)
    if not options.named_format and not has_own_columns(path):
        return None
    if options.role is not Role.PREDICTIONS:
        require_own_split(path, options.split)
    return Layout(source, Role.PREDICTIONS if _has_scores(path) else None, [path])


def _has_scores(path: str) -> bool:
    return not {"score", _PACKED}.isdisjoint(peek_keys(path))


def _has_verified_labels(path: str) -> bool:
    keys = peek_keys(path)
    return "labelname" in keys and "confidence" in keys and "xmin" not in keys


def _in_folder(folder: Any, options: ReadOptions) -> Layout | None:
    """Tell the boxes, the labels, the class descriptions and the hierarchy apart, by their headers and names."""
    tables = files_in(folder, _SUFFIXES)
    boxes = [path for path in tables if has_own_columns(path) and not _has_scores(path)]
    if not boxes:
        return None
    split = None
    splits = list(dict.fromkeys(filter(None, map(split_in_name, boxes))))
    if len(splits) > 1 or options.split is not None:
        split = chosen_split(folder, splits, options.split)
    elif splits:
        split = splits[0]
    own = [path for path in tables if split is None or split_in_name(path) in (split, None)]
    found = {
        "boxes": [path for path in own if path in boxes],
        "labels": list(filter(_has_verified_labels, own)),
        "names": [path for path in tables if "description" in os.path.basename(path).lower()],
        "hierarchy": [path for path in files_in(folder, (".json",)) if "hierarchy" in os.path.basename(path).lower()],
    }
    for paths in found.values():
        if len(paths) > 1:
            raise InputError(f"{folder} has both {paths[0]} and {paths[1]}. Name the file of boxes instead")
    settings = {role: paths[0] for role, paths in found.items() if paths}
    return Layout(folder, Role.TRUTH, found["boxes"], settings=settings).with_split(split, splits)


def read(layout: Layout, options: ReadOptions) -> Dataset:
    sheet = read_sheet(layout.labels[0])
    role = layout.role
    if role is None:  # A person's Confidence is 0 or 1, and only a person marks groups.
        may_be_scores = "confidence" in sheet and "isgroupof" not in sheet
        role = Role.PREDICTIONS if may_be_scores and (sheet.numbers("confidence", 1) % 1).any() else Role.TRUTH
    return _predictions(sheet, options) if role is Role.PREDICTIONS else _ground_truth(sheet, layout, options)


def _ground_truth(sheet: Sheet, layout: Layout, options: ReadOptions) -> Dataset:
    # The challenge's evaluator takes one table, in which a row without a box is a verified label.
    is_box = ~np.all([sheet.is_missing(side) for side in _CORNERS], axis=0)
    boxes = sheet.take(is_box)
    verified = [sheet.take(~is_box & ~sheet.is_missing("labelname"))]
    if labels := options.image_labels or layout.settings.get("labels"):
        verified.append(read_sheet(labels))
    columns = _box_columns(boxes)
    for heading, field in _FLAGS.items():
        if heading.lower() in boxes:
            columns[field] = building.flags(boxes.numbers(heading.lower(), empty=0) > 0)
    if "is_group_of" in columns:  # So that COCO's rules do not ask for one box around a group.
        columns["iscrowd"] = columns["is_group_of"]

    images = _images([sheet, *verified[1:]], options)
    by_image = _names(boxes, "imageid").renamed(lambda name: images[name]["id"])
    classes = _names(boxes, "labelname")
    has_descriptions = isinstance(options.names, str | os.PathLike) and _is_table(options.names)
    id_of = {} if has_descriptions else {name: at for at, name in names_by_label(options.names).items()}
    known = set(classes.ids).union(*(_add_verified_labels(images, each, id_of) for each in verified if len(each)))
    by_id = {image["id"]: image for image in images.values()}
    properties: dict[str, Any] = {
        "lists_all_images": False,  # The challenge's evaluator passes over predictions for any other image.
        "units": Units.FRACTIONS,
        "origin": Origin(defaults={key: layout.settings[key] for key in ("hierarchy",) if key in layout.settings}),
    }
    table = ArrayTable(sheet.name, by_image, classes, columns, boxes.locator())
    if id_of:
        return building.named_dataset(table, by_id, options, **properties)
    descriptions = options.names if has_descriptions else layout.settings.get("names")
    names = {} if descriptions is None else _display_names(descriptions)
    categories = {each: {"id": each, "name": names.get(each, each)} for each in sorted(known)}
    properties |= {"image_key": ImageKey.PATH, "class_key": ClassKey.NAME}
    return Dataset(sheet.name, table, by_id, categories, lists_all_categories=False, **properties)


def _predictions(sheet: Sheet, options: ReadOptions) -> Dataset:
    if _PACKED in sheet:
        sheet = _unpacked(sheet)
    else:
        sheet = sheet.take(~(sheet.is_missing("labelname") & sheet.is_missing("xmin")))
    if "score" not in sheet and ("confidence" not in sheet or "isgroupof" in sheet):
        raise InputError(f"{sheet.name} has no column Score, so it holds no predictions: are the two inputs swapped?")
    scores = sheet.numbers("score" if "score" in sheet else "confidence")
    columns = _box_columns(sheet) | {"score": building.floats(scores)}
    images = _names(sheet, "imageid")
    images = images.renamed(without_suffixes(images.ids, options).__getitem__)
    classes = _names(sheet, "labelname")
    table = ArrayTable(sheet.name, images, classes, columns, sheet.locator())
    return Dataset(
        sheet.name,
        table,
        {},
        {},
        role=Role.PREDICTIONS,
        image_key=ImageKey.PATH,
        class_key=ClassKey.LABEL,
        units=Units.FRACTIONS,
    )


def _names(sheet: Sheet, key: str) -> Categorical:
    return sheet.labels(key, as_names=True).renamed(lambda name: composed(str(name)))


def _images(sheets: list[Sheet], options: ReadOptions) -> dict[str, Record]:
    """Make a record for each image that any row names, and give it by each of its names."""
    path_of: dict[str, str] = {}
    for sheet in sheets:
        path_of |= without_suffixes(_names(sheet, "imageid").ids, options)
    names = {path: name for name, path in path_of.items()}
    records = {
        path: {"id": each} if each == name else {"id": each, "file_name": name}
        for (path, name), each in zip(names.items(), ids_of(names), strict=True)
    }
    return {name: records[path] for name, path in path_of.items()}


def _box_columns(sheet: Sheet) -> dict[str, Column]:
    corners = np.stack([sheet.numbers(side) for side in _CORNERS], axis=1)
    if (is_outside := (np.abs(corners) > 2).any(axis=1)).any():
        raise InputError(
            f"{sheet.locate(int(is_outside.argmax()))}: these look like pixels. Open Images divides x by the width, "
            "and y by the height. For pixels, name the format 'table'"
        )
    return building.corner_columns(corners * NOMINAL_SIDE)


def _add_verified_labels(images: dict[str, Record], sheet: Sheet, id_of: dict[str, Any]) -> set[str]:
    """Note in the images' records which classes are there and which are not, and give those classes."""
    key = "confidenceimagelabel" if "confidenceimagelabel" in sheet else "confidence"
    if key not in sheet:
        raise InputError(f"{sheet.locate(0)} has neither a box nor the Confidence of a verified label")
    labels = _names(sheet, "labelname")
    confidences = sheet.numbers(key)
    if (is_guess := (confidences != 0) & (confidences != 1)).any():
        raise InputError(f"{sheet.locate(int(is_guess.argmax()))}: a verified label's {sheet.headings[key]} is 0 or 1")
    paths = _names(sheet, "imageid").as_python()
    for path, label, is_there in zip(paths, labels.as_python(), confidences.tolist(), strict=True):
        field = "pos_category_ids" if is_there else "neg_category_ids"
        images[path].setdefault(field, []).append(id_of.get(label, label))
    return set(labels.ids)


def _display_names(path: Any) -> dict[str, str]:
    """Read class descriptions: a label and its name on each line."""
    try:
        return {row[0].strip(): row[1].strip() for row in csv.reader(read_utf8(path).split("\n")) if len(row) > 1}
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None


def _unpacked(sheet: Sheet) -> Sheet:
    """Give a row to each detection of the challenge's submission, which has a row for each image."""
    headings = ("LabelName", "Score", "XMin", "YMin", "XMax", "YMax")
    words, counts = [], []
    for row, text in enumerate(sheet.words(_PACKED)):
        own = str(text or "").split()
        if len(own) % len(headings):
            raise InputError(f"{sheet.locate(row)}: a PredictionString repeats `label score XMin YMin XMax YMax`")
        words += own
        counts.append(len(own) // len(headings))
    columns = dict(zip(headings, np.array(words, object).reshape(-1, len(headings)).T, strict=True))
    columns["ImageID"] = sheet.cells("imageid").repeat(counts)
    lines = sheet.places[sheet.rows].repeat(counts)
    return Sheet.of(sheet.name, columns, columns.__getitem__, lines, unit=sheet.unit, is_text=sheet.is_text)


def files_of(export: Export) -> Files:
    """Make one table of boxes. Verified labels and images without objects follow, as rows without a box."""
    paths = export.spelled(export.paths(), "image", as_text)
    labels = {each: each if isinstance(each, str) else name for each, name in export.names.items()}
    export.note("the classes' descriptions are left out", sum(labels[each] != export.names[each] for each in labels))
    labels = export.spelled(labels, "class", as_text)
    corners = (export.shapes.corners / np.tile(export.sizes(), 2))[:, [0, 2, 1, 3]].tolist()
    rows = [
        (paths[record["image_id"]], labels[record["category_id"]], list(map(number, box)))
        for record, box in zip(export.records, corners, strict=True)
    ]
    sides = ["XMin", "XMax", "YMin", "YMax"]
    if export.dataset.has_scores:
        scored = ([image, label, score, *box] for (image, label, box), score in zip(rows, export.scores(), strict=True))
        return csv_contents([["ImageID", "LabelName", "Score", *sides], *scored])
    flags = {field: export.flags(field) for field in _FLAGS.values()}
    flags["is_group_of"] = export.flags("is_group_of", "iscrowd")
    lines = [
        [image, "", label, 1, *box, *own]
        for (image, label, box), own in zip(rows, zip(*flags.values(), strict=True), strict=True)
    ]
    no_box = [""] * (len(sides) + len(_FLAGS))
    for image, record in export.images.items():
        verified: list[tuple[str, object]] = [
            (labels.get(each, each), value) for key, value in _VERIFIED.items() for each in record.get(key) or ()
        ]
        if not verified and not export.rows[image]:
            verified = [("", "")]
        lines += [[paths[image], "", label, confidence, *no_box] for label, confidence in verified]
    return csv_contents([["ImageID", "Source", "LabelName", "Confidence", *sides, *_FLAGS], *lines])


_HOLDS = Holds(shapes=(BOX,), fields=(*_FLAGS.values(), "iscrowd"), image_fields=tuple(_VERIFIED))
FORMAT = Format(find, read, files_of, ("split", "image_labels"), _HOLDS)
