"""Open Images' CSV files: boxes, verified image-level labels, and predictions."""

import csv
import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import NOMINAL_SIDE, ClassKey, Dataset, ImageKey, Origin, ReadOptions, Role, Units
from hotcoco._data.table import Column, Record
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Reader, adapted
from hotcoco.io._formats import building
from hotcoco.io._formats.writing import Export, Files, number
from hotcoco.io._names import names_by_label, stem_of
from hotcoco.io._sources.csv_files import Sheet, csv_text, find_header, read_sheet
from hotcoco.io._sources.files import read_utf8
from hotcoco.io._sources.folders import files_in

_SUFFIXES = (".csv", ".csv.gz", ".tsv")
_CORNERS = ("XMin", "YMin", "XMax", "YMax")
_FLAGS = {
    "IsOccluded": "occluded",
    "IsTruncated": "truncated",
    "IsGroupOf": "is_group_of",
    "IsDepiction": "is_depiction",
    "IsInside": "is_inside",
}
_VERIFIED = {"pos_category_ids": 1, "neg_category_ids": 0}


class OpenImagesReader(Reader):
    def accepts(self, source: Any, *, is_truth: bool) -> bool:
        if os.path.isdir(source):
            return any("xmin" in _header(path) for path in files_in(source, _SUFFIXES))
        return os.fsdecode(source).lower().endswith(_SUFFIXES)

    def holds_predictions(self, source: Any, options: ReadOptions) -> bool:
        if os.path.isdir(source):
            return False
        if not {"score", "predictionstring"}.isdisjoint(header := _header(source)):
            return True
        is_open = "confidence" in header and "isgroupof" not in header
        return is_open and bool((read_sheet(source, "ImageID").numbers("Confidence", 1) % 1).any())

    def ground_truth(self, source: Any, options: ReadOptions) -> Dataset:
        files = _files_of_folder(Path(source), options.split) if os.path.isdir(source) else {"boxes": source}
        sheet = read_sheet(files["boxes"], "ImageID")
        if sheet.has("Score") or sheet.has("PredictionString"):
            raise InputError(f"{sheet.name} has scores, so it holds predictions: are the two inputs swapped?")
        # The challenge's evaluator takes one table, in which a row without a box is a verified label.
        is_box = np.any([[bool(cell.strip()) for cell in sheet.cells(side)] for side in _CORNERS], axis=0)
        boxes, verified = sheet.take(is_box), [sheet.take(~is_box)]
        if labels := options.image_labels or files.get("labels"):
            verified.append(read_sheet(labels, "ImageID"))
        columns = _box_columns(boxes)
        columns |= {
            field: building.flags(boxes.numbers(name, 0) > 0) for name, field in _FLAGS.items() if boxes.has(name)
        }
        if "is_group_of" in columns:  # So that COCO's rules do not ask for one box around a group.
            columns["iscrowd"] = columns["is_group_of"]
        image, classes = (
            building.labelled(boxes.words("ImageID")).renamed(stem_of),
            building.labelled(boxes.words("LabelName")),
        )
        images: dict[Any, Record] = {each: {"id": each} for each in image.ids}
        id_of = {} if _is_csv(options.names) else {name: at for at, name in names_by_label(options.names).items()}
        known = {*classes.ids}.union(*(_add_verified_labels(images, each, id_of) for each in verified if each.lines))
        defaults = {"hierarchy": files["hierarchy"]} if "hierarchy" in files else {}
        if id_of:
            places = boxes.locator()
            return building.named_dataset(
                sheet.name,
                images,
                image,
                classes,
                columns,
                places,
                options,
                units=Units.FRACTIONS,
                origin=Origin(defaults=defaults),
            )
        descriptions = options.names if _is_csv(options.names) else files.get("names")
        names = {} if descriptions is None else _display_names(descriptions)
        return Dataset(
            sheet.name,
            ArrayTable(sheet.name, image, classes, columns, boxes.locator()),
            images,
            {each: {"id": each, "name": names.get(each, each)} for each in sorted(known)},
            lists_all_categories=False,
            image_key=ImageKey.PATH,
            class_key=ClassKey.NAME,
            units=Units.FRACTIONS,
            origin=Origin(defaults=defaults),
        )

    def predictions(self, source: Any, gt: Dataset, options: ReadOptions) -> Dataset:
        sheet = read_sheet(source, "ImageID")
        sheet = _unpacked(sheet) if sheet.has("PredictionString") else sheet
        scores = sheet.numbers("Confidence" if sheet.has("Confidence") and not sheet.has("Score") else "Score")
        image, classes = (
            building.labelled(sheet.words("ImageID")).renamed(stem_of),
            building.labelled(sheet.words("LabelName")),
        )
        table = ArrayTable(
            sheet.name, image, classes, _box_columns(sheet) | {"score": building.floats(scores)}, sheet.locator()
        )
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


def _is_csv(names: object) -> bool:
    return isinstance(names, str | os.PathLike) and os.fsdecode(names).lower().endswith(_SUFFIXES)


def _header(path: Any) -> list[str]:
    if os.fsdecode(path).lower().endswith(".gz"):
        header = find_header(read_utf8(path)[: 1 << 16].split("\n"), "ImageID")
    else:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            header = find_header(file, "ImageID")
    return [] if header is None else header[2]


def _files_of_folder(folder: Path, split: str | None) -> dict[str, str]:
    """Tell the boxes, the labels, the class descriptions and the hierarchy apart, by their headers and names."""
    found: dict[str, list[str]] = {}
    for path in files_in(folder, (*_SUFFIXES, ".json")):
        name, header = os.path.basename(path).lower(), [] if path.endswith(".json") else _header(path)
        if "hierarchy" in name and name.endswith(".json"):
            found.setdefault("hierarchy", []).append(path)
        elif "description" in name:
            found.setdefault("names", []).append(path)
        elif "labelname" in header and "score" not in header and (split or "") in name:
            found.setdefault("boxes" if "xmin" in header else "labels", []).append(path)
    for paths in found.values():
        if len(paths) > 1:
            raise InputError(f"{folder} has both {paths[0]} and {paths[1]}. Name the file of boxes, or use --split")
    if "boxes" not in found:
        raise InputError(f"{folder} has no CSV file of boxes{f' with {split!r} in its name' if split else ''}")
    return {role: paths[0] for role, paths in found.items()}


def _box_columns(sheet: Sheet) -> dict[str, Column]:
    corners = np.stack([sheet.numbers(side) for side in _CORNERS], axis=1)
    if (is_outside := (np.abs(corners) > 2).any(axis=1)).any():
        place = sheet.locate(int(is_outside.argmax()))
        raise InputError(f"{place}: these look like pixels. Open Images divides x by the width, and y by the height")
    return building.corner_columns(corners * NOMINAL_SIDE)


def _add_verified_labels(images: dict[Any, Record], sheet: Sheet, id_of: dict[str, Any]) -> set[str]:
    """Note in the images' records which classes are there and which are not, and give those classes."""
    column = "ConfidenceImageLabel" if sheet.has("ConfidenceImageLabel") else "Confidence"
    if not sheet.has(column):
        raise InputError(f"{sheet.locate(0)} has neither a box nor the Confidence of a verified label")
    labels, confidences = sheet.words("LabelName"), sheet.numbers(column)
    if (is_guess := (confidences != 0) & (confidences != 1)).any():
        raise InputError(f"{sheet.locate(int(is_guess.argmax()))}: a verified label's {column} is 0 or 1")
    for image, label, is_there in zip(map(stem_of, sheet.words("ImageID")), labels, confidences.tolist(), strict=True):
        record = images.setdefault(image, {"id": image})
        record.setdefault("pos_category_ids" if is_there else "neg_category_ids", []).append(id_of.get(label, label))
    return set(labels)


def _display_names(path: Any) -> dict[str, str]:
    """Read class descriptions: a label and its name on each line."""
    try:
        return {row[0].strip(): row[1].strip() for row in csv.reader(read_utf8(path).split("\n")) if len(row) > 1}
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from None


def _unpacked(sheet: Sheet) -> Sheet:
    """Give a row to each detection of the challenge's submission, which has a row for each image."""
    names = ("labelname", "score", *map(str.lower, _CORNERS))
    fields, images, lines = [], [], []
    for row, (image, text) in enumerate(zip(sheet.words("ImageID"), sheet.cells("PredictionString"), strict=True)):
        count, rest = divmod(len(words := text.split()), len(names))
        if rest:
            raise InputError(f"{sheet.locate(row)}: a PredictionString repeats `label score XMin YMin XMax YMax`")
        fields += words
        images += [image] * count
        lines += [sheet.lines[row]] * count
    columns = {name: fields[at :: len(names)] for at, name in enumerate(names)}
    return dataclasses.replace(sheet, columns={**columns, "imageid": images}, lines=lines)


def files_of(export: Export) -> Files:
    """Make one table of boxes. Verified labels follow them, as rows without a box."""
    stems = export.stems(as_files=False)
    labels = {each: each if isinstance(each, str) else name for each, name in export.names.items()}
    labels = export.spelled(labels, "class", False, False)
    corners = (export.corners() / np.tile(export.sizes(), 2))[:, [0, 2, 1, 3]].tolist()
    rows = [
        (stems[record["image_id"]], labels[record["category_id"]], list(map(number, box)))
        for record, box in zip(export.records, corners, strict=True)
    ]
    sides = ["XMin", "XMax", "YMin", "YMax"]
    if export.dataset.has_scores:
        export.note_fields_other_than()
        scored = ([image, label, score, *box] for (image, label, box), score in zip(rows, export.scores(), strict=True))
        return csv_text([["ImageID", "LabelName", "Score", *sides], *scored])
    export.note_fields_other_than(*_FLAGS.values(), "iscrowd")
    export.note("image sizes are left out", sum("width" in image for image in export.images.values()))
    export.note_unlisted(images=True, classes=True)
    fields = [(field, "iscrowd") if field == "is_group_of" else (field,) for field in _FLAGS.values()]
    flags = zip(*(export.flags(*each) for each in fields), strict=True)
    boxes = [[image, "", label, 1, *box, *own] for (image, label, box), own in zip(rows, flags, strict=True)]
    verified = [
        [stems[image], "", labels.get(label, label), confidence, *[""] * (len(sides) + len(_FLAGS))]
        for image, record in export.images.items()
        for key, confidence in _VERIFIED.items()
        for label in record.get(key) or ()
    ]
    return csv_text([["ImageID", "Source", "LabelName", "Confidence", *sides, *_FLAGS], *boxes, *verified])


FORMAT = adapted(OpenImagesReader(), files_of, ["split", "image_labels"])
