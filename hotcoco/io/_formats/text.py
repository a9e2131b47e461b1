"""A text file for each image, whose lines are `class [score] x1 y1 x2 y2 [difficult]`, in pixels."""

import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from hotcoco._data.array_table import ArrayTable, Places
from hotcoco._data.dataset import ClassKey, Dataset, ImageKey, ReadOptions, Role
from hotcoco._data.table import Categorical
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Format, Layout
from hotcoco.io._formats import building, class_files
from hotcoco.io._formats.label_folders import LabelFiles, image_records
from hotcoco.io._names import composed, is_whole_number, names_by_label, with_names
from hotcoco.io._sources.files import read_utf8
from hotcoco.io._sources.lines import as_number, sample_lines

_FORM = "a line is `class x1 y1 x2 y2`, or in predictions `class score x1 y1 x2 y2`"


class _Line(NamedTuple):
    label: str
    score: float | None
    corners: list[float]
    is_difficult: bool


def _parsed(fields: list[str]) -> _Line | None:
    """Read from the end, since a class's name may have spaces."""
    is_difficult = fields[-1] == "difficult"
    head, corners = fields[: -4 - is_difficult], list(map(as_number, fields[-4 - is_difficult :][:4]))
    if not head or not all(map(math.isfinite, corners)):
        return None
    if len(head) == 1 or math.isnan(score := as_number(head[-1])):
        return _Line(" ".join(head), None, corners, is_difficult)
    is_too_long = len(head) > 2 and not math.isnan(as_number(head[-2]))
    return None if is_too_long else _Line(" ".join(head[:-1]), score, corners, is_difficult)


def _are_labels(paths: Iterable[str]) -> bool:
    """Tell boxes in pixels from YOLO's fractions. If the classes are numbers too, the boxes must be corners."""
    own = (path for path in paths if not class_files.PREFIX.match(os.path.basename(path)))
    lines = [line for line in map(_parsed, sample_lines(own)) if line is not None]
    if any(is_whole_number(line.label) and _is_inside_out(line) for line in lines):
        return False
    return any(max(line.corners) > 2 and _is_a_name(line.label) for line in lines)


def _is_a_name(label: str) -> bool:
    return is_whole_number(label) or (math.isnan(as_number(label.split()[0])) and not set(label) & set(",;"))


def _is_inside_out(line: _Line) -> bool:
    return line.corners[2] < line.corners[0] or line.corners[3] < line.corners[1]


_LABEL_FILES = LabelFiles(".txt", (), _are_labels)


def find(source: Any, options: ReadOptions) -> Layout | None:
    layout = _LABEL_FILES.find(source, options)
    if layout is None:
        return None
    lines = [line for line in map(_parsed, sample_lines(layout.labels, 20)) if line is not None]
    if not lines:
        return layout
    if any(line.score is None for line in lines):
        return layout._replace(role=Role.TRUTH)
    if not options.named_format and class_files.are_for_classes(list(layout.labels), options):
        return None
    return layout._replace(role=Role.PREDICTIONS)


def read(layout: Layout, options: ReadOptions) -> Dataset:
    role = layout.role or Role.TRUTH
    lines, files, numbers = [], [], []
    for file, path in enumerate(layout.labels):
        for number, fields in enumerate(map(str.split, read_utf8(path).split("\n")), 1):
            if fields and not fields[0].startswith("#"):
                lines.append(_checked(fields, role, f"{path}, line {number}"))
                files.append(file)
                numbers.append(number)
    columns = building.corner_columns(np.reshape([line.corners for line in lines], (-1, 4)))
    if role is Role.PREDICTIONS:
        columns["score"] = building.floats([line.score for line in lines])
    else:
        columns["difficult"] = building.flags([line.is_difficult for line in lines])

    name = os.fsdecode(layout.source)
    places = Places(layout.labels, np.array(files, np.int32), np.array(numbers, np.int32))
    images = {image["id"]: image for image in image_records(layout)}
    by_image = building.labelled_by_file(places.files, list(images))
    classes = Categorical.of_ids(composed(line.label) for line in lines)
    table = ArrayTable(name, by_image, classes, columns, places)
    if not lines or not all(map(is_whole_number, classes.ids)) or _are_given_names(classes.ids, name, options):
        return building.named_dataset(table, images, options, role=role)
    table = table.replaced(category_id=classes.renamed(int))
    categories = building.class_records(table.categories.ids, {})
    dataset = Dataset(
        name, table, images, categories, False, role=role, image_key=ImageKey.PATH, class_key=ClassKey.INDEX
    )
    return with_names(dataset, options.names)


def _are_given_names(digits: list[str], source: str, options: ReadOptions) -> bool:
    """Tell classes that are called by digits, as on dice, from their numbers."""
    names = names_by_label(options.names)
    if not set(digits) <= set(names.values()) or options.has_category_map or options.match_by == "id":
        return False
    misread = [each for each in digits if names.get(int(each)) != each]
    if misread and options.match_by is None and all(int(each) in names for each in digits):
        raise InputError(
            f"in {source}, class {misread[0]} may be a name, or the number of the class {names[int(misread[0])]!r}. "
            'Say which with match_by="name" or "id" (--match-by)'
        )
    return bool(misread)


def _checked(fields: list[str], role: Role, place: str) -> _Line:
    line = _parsed(fields)
    if line is None or (line.score is None) != (role is Role.TRUTH) or not math.isfinite(line.score or 0):
        problem = f"{_FORM}, with spaces between the fields and points in the numbers"
    elif _is_inside_out(line):
        problem = "the box ends before it begins. Its numbers must be two corners, x1 y1 x2 y2"
    else:
        return line
    raise InputError(f"{place}: {problem}. The line is {' '.join(fields)[:80]!r}")


FORMAT = Format(find, read, options=("split",))
