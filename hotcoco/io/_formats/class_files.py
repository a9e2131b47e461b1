"""Results as VOC and DOTA take them: a file for each class, with an image, a score and a shape on each line."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hotcoco._data.dataset import Dataset, ReadOptions
from hotcoco._utils.errors import InputError
from hotcoco.io._formats import building
from hotcoco.io._formats.building import Floats
from hotcoco.io._formats.writing import Export, numbers
from hotcoco.io._names import stem_of
from hotcoco.io._sources.folders import each_file
from hotcoco.io._sources.lines import as_number, read_lines, sample_lines, stem_of_file

_PREFIX = re.compile(r"^(comp\d_([\w-]*?_)?det_[a-z0-9]+_|Task\d_)")
_PREFIXES = {4: ("comp3_", "comp4_", "Task2_"), 8: ("Task1_",)}
_FORMS = {4: "image score xmin ymin xmax ymax", 8: "image score x1 y1 x2 y2 x3 y3 x4 y4"}


def text_files(source: Path) -> Iterator[str]:
    if source.is_dir():
        yield from (path for path in each_file(source, (".txt",)) if not stem_of_file(path).startswith("README"))
    elif source.suffix.lower() == ".txt":
        yield str(source)


def look_like_results(source: Path, width: int) -> bool:
    """Know the files by their prefix, or by `width` coordinates in pixels after a name and a score."""
    if any(stem_of_file(path).startswith(_PREFIXES[width]) for path in itertools.islice(text_files(source), 100)):
        return True
    lines = sample_lines(text_files(source))
    samples = [list(map(as_number, fields[1:])) for fields in lines if len(fields) == width + 2]
    return any(np.isfinite(values).all() and abs(values[0]) <= 1 and max(values[1:]) > 2 for values in samples)


def read_results(source: Path, width: int, options: ReadOptions) -> Dataset:
    paths = sorted(text_files(source)) if source.is_dir() else [str(source)]
    classes = [_PREFIX.sub("", stem_of_file(path)) for path in paths]
    for name in {name for name in classes if classes.count(name) > 1} if len(set(classes)) < len(classes) else ():
        twins = [path for path, each in zip(paths, classes, strict=True) if each == name]
        raise InputError(f"{twins[0]} and {twins[1]} are both for the class {name!r}. Keep one run's files in a folder")
    lines = read_lines(paths, word_column=0)
    lines.refuse(lines.counts != width + 2, lambda row: f"it has {lines.counts[row]} fields, not `{_FORMS[width]}`")
    shapes = lines.block(2, width)
    if width == 4:
        columns = building.corner_columns(shapes)
    else:
        columns = building.polygon_columns(shapes.reshape(-1, 2), np.full(len(lines), 4), options)
    columns["score"] = building.floats(lines.field(1))
    by_class = building.labelled_by_file(lines.files, classes)
    image = lines.words.renamed(stem_of)
    return building.named_dataset(str(source), {}, image, by_class, columns, lines.locator(), options, classes)


def result_files(export: Export, prefix: str, shapes: Floats) -> dict[str, str]:
    stems = export.stems(as_files=False, as_words=True)
    lines = defaultdict(list)
    for record, score, shape in zip(export.records, export.scores(), shapes.tolist(), strict=True):
        lines[record["category_id"]].append(f"{stems[record['image_id']]} {score} {numbers(shape)}\n")
    names = export.spelled(export.names, "class", as_files=True, as_words=shapes.shape[1] == 8)
    return {f"{prefix}{name}.txt": "".join(lines[each]) for each, name in names.items()}
