"""Results as VOC and DOTA take them: a file for each class, with an image, a score and a shape on each line."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import Dataset, ReadOptions, Role
from hotcoco._data.shapes import ORIENTED_BOX, Floats
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Layout
from hotcoco.io._formats import building
from hotcoco.io._formats.label_folders import ids_of, is_label_name, without_suffixes
from hotcoco.io._names import path_of, stem_of
from hotcoco.io._sources.folders import each_file
from hotcoco.io._sources.lines import as_number, read_lines, sample_lines, stem_of_file
from hotcoco.io._writing import spelling
from hotcoco.io._writing.export import Export

PREFIX = re.compile(r"^(comp\d_([\w-]*?_)?det_[a-z0-9]+_|Task\d_)")
_PREFIXES = {4: ("comp3_", "comp4_", "Task2_"), 8: ("Task1_",)}
_FORMS = {4: "image score xmin ymin xmax ymax", 8: "image score x1 y1 x2 y2 x3 y3 x4 y4"}
_SAMPLE = 20


def find(source: Any, width: int, options: ReadOptions) -> Layout | None:
    """Know the files by their prefix, or by `width` coordinates in pixels after an image and a score."""
    sample = list(itertools.islice(_text_files(source), 100))
    if not any(stem_of_file(path).startswith(_PREFIXES[width]) for path in sample):
        if options.named_format:
            is_own = bool(sample) or (options.role is Role.PREDICTIONS and os.path.isdir(source))
        else:
            is_own = have_scored_shapes(sample, width) and (width == 8 or are_for_classes(sample, options) is not False)
        if not is_own:
            return None
    shape = ORIENTED_BOX.name if width == 8 else None
    return Layout(source, Role.PREDICTIONS, sorted(_text_files(source)), shape=shape, settings={"width": width})


def have_scored_shapes(paths: Iterable[str], width: int) -> bool:
    samples = [list(map(as_number, fields[1:])) for fields in sample_lines(paths) if len(fields) == width + 2]
    return any(np.isfinite(values).all() and abs(values[0]) <= 1 and max(values[1:]) > 2 for values in samples)


def are_for_classes(paths: list[str], options: ReadOptions) -> bool | None:
    """Say whether each file is for a class and its lines begin with images, or the other way round. None is unclear.

    The ground truth's images tell. Without those, images are the side whose names all have digits.
    """
    stems = set(map(stem_of_file, paths[:_SAMPLE]))
    words = {stem_of(fields[0]) for fields in sample_lines(paths, _SAMPLE)}
    if options.truth is not None:
        images = {path_of(*each).rpartition("/")[2] for each in options.truth.images.items()}
        images |= set(map(str, options.truth.images))
        if stems.isdisjoint(images) != words.isdisjoint(images):
            return stems.isdisjoint(images)
        if (stems <= images) != (words <= images):  # Classes that are numbers may look like some images.
            return words <= images
    files_have_digits = all(re.search(r"\d", stem) for stem in stems)
    words_have_digits = all(re.search(r"\d", word) for word in words)
    return None if files_have_digits == words_have_digits else words_have_digits


def _text_files(source: Any) -> Iterator[str]:
    if os.path.isdir(source):
        yield from filter(is_label_name, each_file(source, (".txt",)))
    elif os.fsdecode(source).lower().endswith(".txt"):
        yield os.fsdecode(source)


def read(layout: Layout, options: ReadOptions) -> Dataset:
    name, width = os.fsdecode(layout.source), layout.settings["width"]
    if width == 4 and options.geometry.name == ORIENTED_BOX.name:
        raise InputError(
            f'{name} holds upright boxes. DOTA\'s Task 2 is scored with protocol="voc07" (--protocol voc07)'
        )
    files: dict[str, str] = {}
    for path in layout.labels:
        label = PREFIX.sub("", stem_of_file(path))
        if files.setdefault(label, path) != path:
            raise InputError(f"{files[label]} and {path} are both for the class {label!r}. Keep one run in a folder")
    lines = read_lines(layout.labels, word_column=0)
    lines.refuse(lines.counts != width + 2, lambda row: f"it has {lines.counts[row]} fields, not `{_FORMS[width]}`")
    shapes = lines.block(2, width)
    if width == 4:
        columns = building.corner_columns(shapes)
    else:
        columns = building.polygon_columns(shapes.reshape(-1, 2), np.full(len(lines), 4), options)
    columns["score"] = building.floats(lines.field(1))
    classes = building.labelled_by_file(lines.files, list(files))
    images = lines.words.renamed(without_suffixes(lines.words.ids, options).__getitem__)
    table = ArrayTable(name, images, classes, columns, lines.locator())
    return building.named_dataset(table, {}, options, list(files), role=Role.PREDICTIONS)


def result_files(export: Export, prefix: str, shapes: Floats) -> dict[str, str]:
    paths = export.paths()
    shortest = dict(zip(paths, ids_of(paths.values()), strict=True))
    images = export.spelled(shortest, "image", spelling.as_word)
    lines = defaultdict(list)
    for record, score, shape in zip(export.records, export.scores(), shapes.tolist(), strict=True):
        lines[record["category_id"]].append(f"{images[record['image_id']]} {score} {spelling.numbers(shape)}\n")

    def fit(name: str) -> str:  # DOTA's labels can have no space in a name, and its results must match them.
        return spelling.as_file_name(spelling.as_word(name) if shapes.shape[1] == 8 else name)

    names = export.spelled(export.names, "class", fit, are_files=True)
    return {f"{prefix}{name}.txt": "".join(lines[each]) for each, name in names.items()}
