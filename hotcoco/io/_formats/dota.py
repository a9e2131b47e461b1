"""DOTA: a text file of quadrilaterals for each image, and results with a text file for each class."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hotcoco._data.dataset import Dataset, ReadOptions
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Reader, adapted
from hotcoco.io._formats import building, class_files
from hotcoco.io._formats.writing import Export, Files, numbers
from hotcoco.io._sources.images import by_stem
from hotcoco.io._sources.lines import as_number, read_lines, sample_lines

_HEADERS = ("imagesource:", "gsd:")
_CLASS_COLUMN = 8


class DotaReader(Reader):
    def accepts(self, source: Any, *, is_truth: bool) -> bool:
        return _look_like_labels(Path(source)) or class_files.look_like_results(Path(source), 8)

    def holds_predictions(self, source: Any, options: ReadOptions) -> bool:
        return not _look_like_labels(Path(source)) and class_files.look_like_results(Path(source), 8)

    def ground_truth(self, source: Any, options: ReadOptions) -> Dataset:
        if self.holds_predictions(source, options):
            raise InputError(f"{source} holds DOTA's results, not its labels: are the two inputs swapped?")
        paths = by_stem(sorted(_label_files(Path(source), options.split)) if Path(source).is_dir() else [str(source)])
        if not paths:
            raise InputError(f"{source} has no text files, neither itself nor in a folder called labelTxt")
        lines = read_lines(list(paths.values()), _CLASS_COLUMN, (b"#", *map(str.encode, _HEADERS)))
        lines.refuse(lines.counts > 10, "a line is `x1 y1 x2 y2 x3 y3 x4 y4 class difficult`, and this has more")
        columns = building.polygon_columns(lines.block(0, 8).reshape(-1, 2), np.full(len(lines), 4), options)
        difficult = np.where(lines.counts == 10, lines.field(lines.counts - 1), 0)
        lines.refuse(difficult % 1 != 0, "the last field must be 0 or 1, for `difficult`")
        columns["difficult"] = building.flags(difficult != 0)  # The devkit's tiles have 2 for an object that is cut.
        images, image = {stem: {"id": stem} for stem in paths}, building.labelled_by_file(lines.files, list(paths))
        return building.named_dataset(str(source), images, image, lines.words, columns, lines.locator(), options)

    def predictions(self, source: Any, gt: Dataset, options: ReadOptions) -> Dataset:
        if _look_like_labels(Path(source)):
            raise InputError(f"{source} holds DOTA's labels, not results: are the two inputs swapped?")
        is_horizontal = not class_files.look_like_results(Path(source), 8) and class_files.look_like_results(
            Path(source), 4
        )
        return class_files.read_results(Path(source), 4 if is_horizontal else 8, options)


def _label_files(source: Path, split: str | None) -> Iterator[str]:
    roots = [source / split, source] if split else [source, source / "val", source / "valid"]
    folders = [folder for root in roots for folder in (root / "labelTxt", root / "annfiles") if folder.is_dir()]
    return class_files.text_files(folders[0] if folders else source)


def _look_like_labels(source: Path) -> bool:
    def is_label(fields: list[str]) -> bool:
        is_word = [math.isnan(as_number(field)) for field in fields]
        has_flag = len(fields) == 10 and fields[-1] in ("0", "1", "2") and max(map(as_number, fields[1:5])) > 2
        return len(fields) >= 9 and not any(is_word[:8]) and (is_word[8] or (has_flag and as_number(fields[1]) > 1))

    paths = (path for path in _label_files(source, None) if not Path(path).name.startswith(("Task1_", "Task2_")))
    return any(fields[0].startswith(_HEADERS) or is_label(fields) for fields in sample_lines(paths))


def files_of(export: Export) -> Files:
    """Make a text file for each image, or for predictions one for each class."""
    export.require_pixels()
    shapes, held = export.quadrilaterals(), ("obb", "poly", "rbox", "segmentation")
    if export.dataset.has_scores:
        export.note_fields_other_than(*held)
        return class_files.result_files(export, "Task1_", shapes)
    export.note_fields_other_than(*held, "difficult", "iscrowd", "ignore")
    export.note("crowds become difficult objects", sum(export.flags("iscrowd")))
    export.note("image sizes are left out", sum("width" in image for image in export.images.values()))
    export.note_unlisted(classes=True)
    names, difficult = (
        export.spelled(export.names, "class", False, True),
        export.flags("difficult", "iscrowd", "ignore"),
    )
    lines = [
        f"{numbers(shape)} {names[record['category_id']]} {flag}\n"
        for record, shape, flag in zip(export.records, shapes.tolist(), difficult, strict=True)
    ]
    return {f"{stem}.txt": "".join(lines[row] for row in export.rows[image]) for image, stem in export.stems().items()}


FORMAT = adapted(DotaReader(), files_of, ["split"])
