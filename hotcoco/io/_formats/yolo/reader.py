"""YOLO's text files: one for each image, with a line for each box, polygon, pose or oriented box."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._data import units
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import NOMINAL_SIDE, ClassKey, Dataset, ImageKey, Origin, ReadOptions, Role, Units
from hotcoco._data.fields import keypoint_count
from hotcoco._data.table import Categorical, Column, Record
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.arrays import box_corners
from hotcoco._utils.errors import InputError, warn
from hotcoco.io._format import Reader, adapted
from hotcoco.io._formats import building
from hotcoco.io._formats.building import Floats
from hotcoco.io._formats.yolo import layout as yolo_layout
from hotcoco.io._formats.yolo.writer import HOLDS, files_of
from hotcoco.io._names import is_whole_number, names_by_label
from hotcoco.io._sources.images import by_stem, image_records
from hotcoco.io._sources.lines import Lines, as_number, read_lines, sample_lines

_SLACK = 0.01  # Ultralytics skips an image that has a coordinate further outside it.
_PERSON = (17, 3)
_SCORED_PERSON = 57  # The fields of a class, a box, such a pose and a score.
_MOST_KEYPOINTS = 100_000
_PIECE = 8192
_NO_SCORE = "the line has no score. Save predictions with save_conf=True"


class YoloReader(Reader):
    def accepts(self, source: Any, *, is_truth: bool) -> bool:
        if yolo_layout.settings_file(path := Path(source)):
            return True
        if not path.is_dir():
            return path.suffix == ".txt" and path.is_file() and _look_right([str(path)])
        for recursive in (False, True):
            if any(yolo_layout.label_files(path, recursive=recursive)):
                return _look_right(yolo_layout.label_files(path, recursive=recursive))
        return not is_truth and _is_empty(path)

    def holds_predictions(self, source: Any, options: ReadOptions) -> bool:
        """A label has an odd number of fields, unless it is a pose, which ends in a visibility."""
        if yolo_layout.settings_file(path := Path(source)):
            return False
        folder = path.is_dir() and yolo_layout.label_folder(path, options.split)
        samples = list(sample_lines(yolo_layout.label_files(folder, recursive=True) if folder else [str(path)], 20))
        counts, ends = {len(fields) for fields in samples}, {as_number(fields[-1]) for fields in samples}
        if counts == {7} and all(end % 1 == 0 for end in ends) and max(ends) > 1:  # A score, and a track's id.
            return True
        is_pose = min(counts, default=0) > 6 and ends <= {0, 1, 2} and all(count % 3 == 2 for count in counts)
        return bool(counts) and not is_pose and (all(count % 2 == 0 for count in counts) or counts == {_SCORED_PERSON})

    def ground_truth(self, source: Any, options: ReadOptions) -> Dataset:
        name, layout = os.fsdecode(source), yolo_layout.layout_of(Path(source), options.split, is_truth=True)
        labels, files, stems = yolo_layout.paired(layout, options.images)
        if not stems:
            raise InputError(f"{name} has no YOLO labels and no images")
        labels = _with_an_image(labels, stems, name)
        lines = _without_repeats(read_lines(list(labels.values())))
        shape = _keypoint_shape(layout.settings, name) or _keypoint_shape_of(lines, options)
        columns = _poses(lines, lines.counts, shape) if shape else _outlines(lines, lines.counts, options)
        _check_range(lines, columns["bbox"].values, is_truth=True)
        names = _names(layout, options)
        table = _table(name, lines, list(labels), columns, names)
        images = image_records(files) or {stem: {"id": stem} for stem in stems}
        dataset = Dataset(
            name,
            table,
            images,
            _categories(names or dict.fromkeys(sorted(table.categories.ids))),
            bool(names),
            lists_all_images=bool(files or layout.listed),
            image_key=ImageKey.PATH,
            class_key=ClassKey.INDEX,
            units=Units.FRACTIONS,
            origin=Origin(defaults=_sigmas(layout.settings, shape, name), header=layout.settings),
        )
        return units.in_pixels(dataset, images) if files else dataset

    def predictions(self, source: Any, gt: Dataset, options: ReadOptions) -> Dataset:
        name, layout = os.fsdecode(source), yolo_layout.layout_of(Path(source), options.split, is_truth=False)
        labels = by_stem(layout.labels)
        lines = read_lines(list(labels.values()))
        shape, counts = _predicted_shape(lines, gt, options)
        if options.score_second:
            lines = _with_score_last(lines, counts)
        scores = lines.field(int(counts[0]) if lines.width else counts)
        columns = _poses(lines, counts, shape) if shape else _outlines(lines, counts, options, is_truth=False)
        # As in COCO's results, a detection's area is that of its box.
        if "obb" not in columns and not shape and lines.width != 6:
            columns |= building.box_columns(columns["bbox"].values)
        _check_range(lines, columns["bbox"].values, is_truth=False, hint=not options.score_second)
        _warn_of_second_run(lines)
        names = _names(layout, options)
        table = _table(name, lines, list(labels), columns | {"score": building.floats(scores)}, names)
        images = {stem: {"id": stem} for stem in labels}
        return Dataset(
            name,
            table,
            images,
            _categories(names),
            role=Role.PREDICTIONS,
            image_key=ImageKey.PATH,
            class_key=ClassKey.INDEX,
            units=Units.FRACTIONS,
        )


def _look_right(paths: Iterable[str]) -> bool:
    """Tell YOLO's fractions from the pixels of VOC's results and DOTA's files. One file that fits is enough."""
    samples = [list(map(as_number, fields)) for fields in sample_lines(paths)]
    return not samples or any(
        len(values) > 2
        and values[0] % 1 == 0
        and np.isfinite(values).all()
        and (len(values) == 5 or np.abs(values[1:5]).max() <= 2)
        for values in samples
    )


def _is_empty(folder: Path) -> bool:
    """A model that finds nothing leaves no files."""
    return not any((folder / "labels" if (folder / "labels").is_dir() else folder).iterdir())


def _with_an_image(labels: dict[str, str], stems: list[str], name: str) -> dict[str, str]:
    kept = {stem: labels[stem] for stem in stems if stem in labels}
    if strays := [path for stem, path in labels.items() if stem not in kept]:
        if not kept:
            raise InputError(
                f"{name}: no label file has an image of its name: {strays[0]} has none, and {stems[0]!r} is one"
            )
        warn(f"{name}: label files without an image are left out: {len(strays)} of {len(labels)}, such as {strays[0]}.")
    return kept


def _names(layout: yolo_layout.Layout, options: ReadOptions) -> Mapping[int, str | None]:
    """Of two sides, the user's names are for the one that has none of its own."""
    if any(layout.names.values()) and not options.keeps_everything:
        return layout.names
    return names_by_label(options.names) or layout.names


def _categories(names: Mapping[int, str | None]) -> dict[Any, Record]:
    return {label: {"id": label} | ({} if name is None else {"name": name}) for label, name in names.items()}


def _table(
    name: str, lines: Lines, stems: list[str], columns: dict[str, Column], names: Mapping[int, str | None]
) -> ArrayTable:
    numbers = lines.field(0)
    classes = Categorical.of(Column.of(numbers, Kind.FLOAT))
    for number in classes.ids:
        if number < 0 or number % 1:
            lines.refuse(numbers == number, "the first field must be the class, a whole number from 0")
        if names and number not in names:
            lines.refuse(
                numbers == number, f"class {number:g} is not among the {len(names)} classes, which count from 0"
            )
    return ArrayTable(
        name, building.labelled_by_file(lines.files, stems), classes.renamed(int), columns, lines.locator()
    )


def _keypoint_shape(settings: Mapping[str, Any], name: str) -> tuple[int, int] | None:
    if (shape := settings.get("kpt_shape")) is None:
        return None
    if not isinstance(shape, list) or len(shape) != 2 or not is_whole_number(shape[0]) or shape[1] not in ("2", "3"):
        raise InputError(f"{name}: 'kpt_shape' must be the number of keypoints and 2 or 3, such as [17, 3]")
    if not 0 < int(shape[0]) <= _MOST_KEYPOINTS:
        raise InputError(f"{name}: 'kpt_shape' must have from 1 to {_MOST_KEYPOINTS:,} keypoints")
    return int(shape[0]), int(shape[1])


def _keypoint_shape_of(lines: Lines, options: ReadOptions) -> tuple[int, int] | None:
    """Know poses without a data.yaml: by their visibilities, or because the run scores them."""
    if not len(lines) or (extra := int(lines.counts[0]) - 5) <= 0:
        return None
    is_scored = options.geometry.batch_key == "keypoints"
    if extra % 3 == 0 and (lines.counts == lines.counts[0]).all():
        visibility = lines.block(5, extra)[:, 2::3]
        if np.isin(visibility, (0, 1, 2)).all() and (is_scored or extra % 2 or (visibility == 2).any()):
            return extra // 3, 3
    return (extra // 2, 2) if is_scored else None


def _sigmas(settings: Mapping[str, Any], shape: tuple[int, int] | None, name: str) -> dict[str, Any]:
    """Give Ultralytics' tolerances: those of data.yaml, or COCO's for its skeleton, or else the same for all."""
    if shape is None or (stated := settings.get("kpt_oks_sigmas")) is None:
        return {} if shape is None or shape == _PERSON else {"sigmas": [1 / shape[0]] * shape[0]}
    sigmas = [as_number(each) if isinstance(each, str) else 0 for each in stated] if isinstance(stated, list) else []
    if len(sigmas) != shape[0] or not all(0 < sigma < np.inf for sigma in sigmas):
        raise InputError(f"{name}: 'kpt_oks_sigmas' must be {shape[0]} numbers above 0, one for each keypoint")
    return {"sigmas": sigmas}


def _predicted_shape(
    lines: Lines, gt: Dataset, options: ReadOptions
) -> tuple[tuple[int, int] | None, NDArray[np.int64]]:
    """Give the shape of the keypoints, if there are any, and each line's number of fields before its score."""
    counts = lines.counts
    if lines.width == 6 and (options.score_second or lines.values[5] % 1):  # The usual case, at a tenth of the cost.
        return None, np.broadcast_to(np.int64(5), len(lines))
    ends = lines.field(counts - 1)
    ends_in_id = bool(len(lines) and (ends % 1 == 0).all() and ends.max() > 1)
    lines.refuse(counts == 5, _NO_SCORE)
    if (points := _number_of_keypoints(lines, gt, options)) and counts[0] > 7:
        # A tracker adds an id after the score.
        forms = [(size, tail) for tail in ((2, 1) if ends_in_id else (1, 2)) for size in (3, 2)]
        fitting = [form for form in forms if 5 + form[0] * points + form[1] == counts[0]]
        lines.refuse(np.isin(counts, (5 + 2 * points, 5 + 3 * points)) & (not fitting), _NO_SCORE)
        size, tail = (fitting or forms)[0]
        return (points, size), counts - tail
    is_odd = counts % 2 == 1
    lines.refuse(is_odd & ((ends % 1 != 0) | ~((ends >= 1) | ends_in_id)) if is_odd.any() else is_odd, _NO_SCORE)
    if ends_in_id and not is_odd.any() and not options.score_second and (lines.field(1) <= 1).all():
        lines.refuse(ends > 1, f"{_NO_SCORE}: its last field looks like a track's id")
    return None, counts - 1 - is_odd


def _number_of_keypoints(lines: Lines, gt: Dataset, options: ReadOptions) -> int:
    is_scored = options.geometry.batch_key == "keypoints"
    if not len(lines) or (not is_scored and (lines.counts != lines.counts[0]).any()):
        return 0
    if gt is not None and isinstance(gt.annotations, ArrayTable) and "keypoints" in gt.annotations.filled_columns():
        return keypoint_count(gt.annotations)
    if is_scored:
        sigmas = options.geometry.sigmas  # type: ignore[attr-defined]  # Ultralytics' rules take any skeleton.
        return (keypoint_count(gt.annotations) or _PERSON[0]) if sigmas is None else len(sigmas)
    return _PERSON[0] if lines.counts[0] == _SCORED_PERSON else 0


def _with_score_last(lines: Lines, counts: NDArray[np.int64]) -> Lines:
    lengths = counts.clip(1) - 1
    moved = np.repeat(lines.starts + 1 - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    scores = lines.field(1)
    lines.values[moved] = lines.values[moved + 1]
    lines.values[lines.starts + counts] = scores
    return lines


def _boxes(lines: Lines) -> Floats:
    """Work in pieces that fit the cache, since fresh memory costs more than the arithmetic."""
    given, boxes = lines.block(1, 4), np.empty((len(lines), 4))
    for start in range(0, len(boxes), _PIECE):
        piece = np.multiply(given[start : start + _PIECE], NOMINAL_SIDE, out=boxes[start : start + _PIECE])
        piece[:, 0] -= piece[:, 2] / 2
        piece[:, 1] -= piece[:, 3] / 2
    return boxes


def _poses(lines: Lines, counts: NDArray[np.int64], shape: tuple[int, int]) -> dict[str, Column]:
    count, size = shape
    form = (
        f"a pose of {count} keypoints takes {5 + count * size} fields: the class, a box, and {size} for each keypoint"
    )
    lines.refuse(counts != 5 + count * size, form)
    given = lines.block(5, count * size).reshape(len(lines), count, size)
    visibility = given[..., 2] if size == 3 else 2.0 * (given >= 0).all(axis=2)
    keypoints = np.dstack([given[..., :2] * NOMINAL_SIDE, visibility]).reshape(len(lines), 3 * count)
    labelled = building.flags((visibility != 0).sum(axis=1))
    return building.box_columns(_boxes(lines)) | {"keypoints": building.floats(keypoints), "num_keypoints": labelled}


def _outlines(
    lines: Lines, counts: NDArray[np.int64], options: ReadOptions, *, is_truth: bool = True
) -> dict[str, Column]:
    """Read boxes, or polygons. A label's box among polygons is a rectangle."""
    is_box = counts == 5
    if is_box.all():
        return building.box_columns(_boxes(lines))
    is_short = counts < 5 if is_truth or counts.max() <= 5 else counts < 1  # An empty mask is saved with no points.
    form = "a line is the class and a box, `class x y width height`, or the class and three or more points"
    hint = ". If the last field is a score, are the ground truth and the predictions swapped?" * is_truth
    lines.refuse(
        is_short | (counts % 2 == 0),
        lambda row: f"it has {lines.counts[row]} fields, but {form}{hint * bool(counts[row] == 6)}",
    )
    given = (counts - 1) // 2
    sizes = np.where(given < 3, 4, given)
    starts = np.cumsum(sizes) - sizes
    # The last point of a polygon that has too few is repeated.
    position = np.minimum(np.arange(sizes.sum()) - np.repeat(starts, sizes), np.repeat(given - 1, sizes))
    first = np.repeat(lines.starts + 1, sizes) + 2 * position
    points = lines.values.take(first[:, None] + [0, 1], mode="clip") * NOMINAL_SIDE
    points[position < 0] = 0
    if is_truth:
        points[starts[is_box, None] + np.arange(4)] = box_corners(_boxes(lines.take(is_box))).reshape(-1, 4, 2)
    if options.geometry.name == "obb":
        lines.refuse(sizes != 4, "an oriented box is the class and four points")
    columns = building.polygon_columns(points, sizes, options)
    return {field: column for field, column in columns.items() if field != "obb" or (given == 4).all()}


def _check_range(lines: Lines, boxes: Floats, *, is_truth: bool, hint: bool = False) -> None:
    """Refuse pixels, and warn of coordinates outside the image."""
    if not len(boxes):
        return
    limit, slack = (1 + _SLACK) * NOMINAL_SIDE, _SLACK * NOMINAL_SIDE
    if is_truth and boxes.min() >= -slack and boxes.max() <= limit:
        return
    corner, size = boxes[:, :2], boxes[:, 2:]
    if np.median(size[:: len(size) // 1000 + 1]) > 2 * NOMINAL_SIDE:
        lines.refuse(
            size.max(axis=1) > limit, "these look like pixels. YOLO divides x by the width, and y by the height"
        )
    if is_truth:
        lines.refuse(size.min(axis=1) < 0, "the box has a negative width or height")
        centre = corner + size / 2
        if (outside := ((centre < -slack) | (centre > limit) | (size > limit)).any(axis=1)).any():
            warn(
                f"{lines.locator()(int(outside.argmax()))} has a coordinate outside 0 to 1 (lines like it: "
                f"{outside.sum()}). They are scored as they stand, but Ultralytics skips their whole images."
            )
    elif hint and (lines.counts == 6).all():
        _warn_of_score_second(lines)


def _warn_of_score_second(lines: Lines) -> None:
    """A model's boxes lie inside the image. See whether they do so only when the score is taken to come second."""
    sample = lines.block(1, 5)[:: len(lines) // 1000 + 1]
    last, second = (
        (np.abs(boxes[:, :2] - 0.5) + boxes[:, 2:] / 2 > 0.5 + _SLACK).any(axis=1).mean()
        for boxes in (sample[:, :4], sample[:, 1:])
    )
    if last > 0.2 and second < last / 4:
        warn(
            f"{os.path.dirname(lines.paths[0])}: {last:.0%} of the boxes reach outside their image, but would not "
            "if the score came second, after the class. If it does, use score_second=True (--score-second)."
        )


def _without_repeats(lines: Lines) -> Lines:
    """Drop a label that repeats another of its file, as Ultralytics does."""
    if not lines.is_repeat.any():
        return lines
    first, count = lines.locator()(int(lines.is_repeat.argmax())), lines.is_repeat.sum()
    warn(f"{first} repeats an earlier line. As in Ultralytics, such duplicates count once ({count} dropped).")
    return lines.take(~lines.is_repeat)


def _warn_of_second_run(lines: Lines) -> None:
    """A second `predict` into one folder appends, so that half of a file or more repeats the rest."""
    if lines.is_repeat.any():
        is_doubled = 2 * np.bincount(lines.files, lines.is_repeat) >= np.bincount(lines.files)
        for row in np.flatnonzero(lines.is_repeat & is_doubled[lines.files])[:1]:
            warn(
                f"{lines.locator()(row)} repeats an earlier line, and such duplicates count as false positives. "
                "A second run into the same folder appends to its files: empty it, and predict again."
            )


FORMAT = adapted(YoloReader(), files_of, ["split", "score_second"])._replace(holds=HOLDS)
