"""DOTA: a text file of quadrilaterals for each image, and results with a text file for each class."""

import dataclasses
import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import Dataset, ReadOptions, Role
from hotcoco._data.shapes import BOX, ORIENTED_BOX
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Format, Holds, Layout
from hotcoco.io._formats import building, class_files
from hotcoco.io._formats.label_folders import LabelFiles, image_records, is_label_name
from hotcoco.io._sources.lines import as_number, read_lines, sample_lines
from hotcoco.io._writing import spelling
from hotcoco.io._writing.export import Export, Files

_HEADERS = ("imagesource:", "gsd:")
_CLASS_COLUMN = 8
_DIFFICULTIES = (0, 1, 2)  # The devkit's tiles have 2 for an object that is cut.


def _are_labels(paths: Iterable[str]) -> bool:
    own = (path for path in paths if not class_files.PREFIX.match(os.path.basename(path)))
    return any(fields[0].startswith(_HEADERS) or _is_label(fields) for fields in sample_lines(own))


def _is_label(fields: list[str]) -> bool:
    """Know eight coordinates and a class. A class that is a number needs its flag, to tell the line from others."""
    values = list(map(as_number, fields))
    if len(values) <= _CLASS_COLUMN or any(map(math.isnan, values[:_CLASS_COLUMN])):
        return False
    if math.isnan(values[_CLASS_COLUMN]):
        return True
    return len(values) == 10 and values[-1] in _DIFFICULTIES and values[1] > 1 and max(values[1:5]) > 2


_LABEL_FILES = LabelFiles(".txt", ("labeltxt", "annfiles"), _are_labels)


def find(source: Any, options: ReadOptions) -> Layout | None:
    unnamed = dataclasses.replace(options, gt_format=None, dt_format=None)
    layout = _LABEL_FILES.find(source, unnamed) or class_files.find(source, 8, unnamed)
    if layout is None and options.named_format and options.role is Role.PREDICTIONS:
        layout = class_files.find(source, 4, unnamed) or class_files.find(source, 8, options)
    elif layout is None and options.named_format:
        layout = _LABEL_FILES.find(source, options)
    if layout is None or layout.role is Role.PREDICTIONS:
        return layout
    return layout._replace(role=Role.TRUTH, shape=ORIENTED_BOX.name)


def read(layout: Layout, options: ReadOptions) -> Dataset:
    if layout.role is Role.PREDICTIONS:
        return class_files.read(layout, options)
    lines = read_lines(layout.labels, _CLASS_COLUMN, (b"#", *map(str.encode, _HEADERS)))
    lines.refuse(lines.counts > 10, "a line is `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`, and this has more")
    columns = building.polygon_columns(lines.block(0, 8).reshape(-1, 2), np.full(len(lines), 4), options)
    difficult = np.where(lines.counts == 10, lines.field(lines.counts - 1), 0)
    lines.refuse(
        ~np.isin(difficult, _DIFFICULTIES),
        "the last field must be 0, 1 or 2, for `difficult`, and a class's name can have no space",
    )
    columns["difficult"] = building.flags(difficult != 0)
    images = {image["id"]: image for image in image_records(layout)}
    by_image = building.labelled_by_file(lines.files, list(images))
    table = ArrayTable(os.fsdecode(layout.source), by_image, lines.words, columns, lines.locator())
    return building.named_dataset(table, images, options)


def files_of(export: Export) -> Files:
    """Make a text file for each image, or for predictions one for each class."""
    export.require_pixels()
    rows = range(len(export.records))
    shapes = np.reshape([export.shapes.quadrilateral(row) for row in rows], (-1, 8))
    moved = sum(export.shapes.has_other_box(row, ORIENTED_BOX) for row in rows)
    export.note("boxes become the extents of their oriented boxes", moved)
    if export.dataset.has_scores:
        return class_files.result_files(export, "Task1_", shapes)
    difficult = export.difficult_flags()
    names = export.spelled({each: export.names[each] for each in export.used_classes}, "class", spelling.as_word)
    lines = [
        f"{spelling.numbers(shape)} {names[record['category_id']]} {flag}\n"
        for record, shape, flag in zip(export.records, shapes.tolist(), difficult, strict=True)
    ]
    files = {
        f"{path}.txt": "".join(lines[row] for row in export.rows[image]) for image, path in export.label_files().items()
    }
    for name in files:
        if not is_label_name(name):
            raise InputError(f"{export.dataset.name}: {name} would not be read as an image's labels. Rename the image")
    return files


_HOLDS = Holds(shapes=(BOX, ORIENTED_BOX), fields=("difficult", "iscrowd", "ignore"))
FORMAT = Format(find, read, files_of, ("split",), _HOLDS)
