"""YOLO's text files: one for each image, with a line for each box, polygon, pose or oriented box."""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from hotcoco._data import units
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import NOMINAL_SIDE, ClassKey, Dataset, ImageKey, Origin, ReadOptions, Role, Units
from hotcoco._data.fields import keypoint_count
from hotcoco._data.shapes import MASK, POSE, Floats
from hotcoco._data.table import Column, Record
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.errors import InputError, warn
from hotcoco.io._format import Format, Layout
from hotcoco.io._formats import building
from hotcoco.io._formats.label_folders import ALL_SPLITS, image_paths
from hotcoco.io._formats.yolo import data_yaml, shapes
from hotcoco.io._formats.yolo.layout import SCORED_PERSON, find
from hotcoco.io._formats.yolo.shapes import BOX_FIELDS, Counts
from hotcoco.io._formats.yolo.writer import HOLDS, files_of
from hotcoco.io._names import names_by_label, plain_name
from hotcoco.io._sources.images import image_header
from hotcoco.io._sources.lines import Lines, read_lines

_SLACK = 0.01  # How far a coordinate may lie outside the image without a remark.
_ENCODINGS = ("JPEG", "MPO", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000")  # Those that Ultralytics loads.
_NO_SCORE = "the line has no score. Save predictions with save_conf=True"

ClassNames = Mapping[int, str | None]
Skeleton = tuple[int, int]  # The number of keypoints, and of the fields that each has.


def read(layout: Layout, options: ReadOptions) -> Dataset:
    return _ground_truth(layout, options) if layout.role is Role.TRUTH else _predictions(layout, options)


FORMAT = Format(find, read, files_of, ("split", "score_second"), HOLDS)


def _ground_truth(layout: Layout, options: ReadOptions) -> Dataset:
    """Read labels. Where the protocol screens the images, a bad file is a flaw of its image, and otherwise an error."""
    name, settings, ids = os.fsdecode(layout.source), layout.settings["yaml"], layout.settings["labelled"]
    _check_repeats(layout, options)
    lines = read_lines(layout.labels, is_lenient=options.screen is not None)
    skeleton = data_yaml.skeleton(settings, name) or _skeleton_of(lines, options)
    names = _names(layout, options)
    _refuse_odd_labels(lines, skeleton)
    _refuse_odd_classes(lines, {} if options.ignores_classes else names)
    lines = _without_repeats(lines.accepted())
    has_track = (lines.counts == BOX_FIELDS + 1) & (skeleton is None)
    counts = lines.counts - has_track
    if skeleton:
        columns = shapes.poses(lines, counts, skeleton)
    else:
        columns = shapes.outlines(lines, counts, options, is_truth=True)
    if skeleton and options.wants(POSE.field):
        del columns["area"]  # OKS needs the body's, which the box does not give.
    if has_track.any():
        columns["track_id"] = Column(lines.field(lines.counts - 1), (has_track * Kind.INTEGER).astype(np.uint8))
    _check_range(lines, columns["bbox"].values, options)
    table = _table(name, lines, ids, columns)
    images, flaws = _images(layout, options)
    flaws |= {ids[file]: problem for file, problem in _flawed_files(lines, skeleton).items()}
    shape = POSE.name if skeleton else shapes.kind_of(counts)
    dataset = Dataset(
        name,
        table,
        images,
        building.class_records(table.categories.ids, names),
        lists_all_categories=bool(names),
        lists_all_images=all("file_name" in record for record in images.values()),
        image_key=ImageKey.PATH,
        class_key=ClassKey.INDEX,
        units=Units.FRACTIONS,
        origin=Origin(
            shape=shape, defaults=data_yaml.stated_options(settings, skeleton, name), header=settings, flaws=flaws
        ),
    )
    return units.in_pixels(dataset, images) if layout.images else dataset


def _predictions(layout: Layout, options: ReadOptions) -> Dataset:
    name, lines, names = os.fsdecode(layout.source), read_lines(layout.labels), _names(layout, options)
    ids = image_paths(layout)
    skeleton, counts = _predicted_shape(lines, options)
    _refuse_odd_classes(lines, names)
    if options.score_second:
        lines = _with_score_last(lines, counts)
    scores = lines.field(int(counts[0]) if lines.width else counts)
    shape = POSE.name if skeleton else shapes.kind_of(counts)
    if skeleton:
        columns = shapes.poses(lines, counts, skeleton)
    else:
        columns = shapes.outlines(lines, counts, options, is_truth=False)
    if shape == MASK.name:  # As in COCO's results, the area is the box's.
        columns |= building.box_columns(columns["bbox"].values)
    _refuse_pixels(lines, columns["bbox"].values)
    if lines.width == BOX_FIELDS + 1 and not options.score_second:
        _warn_of_score_second(lines)
    _warn_of_second_run(lines)
    return Dataset(
        name,
        _table(name, lines, ids, columns | {"score": building.floats(scores)}),
        {each: {"id": each} for each in ids},
        building.class_records((), names),
        role=Role.PREDICTIONS,
        image_key=ImageKey.PATH,
        class_key=ClassKey.INDEX,
        units=Units.FRACTIONS,
        origin=Origin(shape=shape),
    )


def _check_repeats(layout: Layout, options: ReadOptions) -> None:
    """Ultralytics scores an image as often as its split names it, and saves its detections as often."""
    repeats = layout.settings["repeats"]
    if not repeats or options.split == ALL_SPLITS:
        return
    problem = f"{os.fsdecode(layout.source)} names images more than once: {len(repeats)}, such as {repeats[0]}"
    if options.screen is not None:
        raise InputError(f"{problem}. Ultralytics counts them each time. Remove the repeats, and validate again")
    warn(f"{problem}. They count once. If Ultralytics validated on this, it saved their detections each time.")


def _names(layout: Layout, options: ReadOptions) -> ClassNames:
    """Of two sides, the user's names are for the one that has none of its own."""
    if any(layout.names.values()) and options.role is not None:
        return layout.names
    given = names_by_label(options.names)
    own = {plain_name(name): number for number, name in layout.names.items() if name}
    is_another_order = any(own.get(plain_name(name), number) != number for number, name in given.items())
    return layout.names if is_another_order or not given else given  # Renaming so would swap the classes.


def _table(name: str, lines: Lines, ids: Sequence[str], columns: dict[str, Column]) -> ArrayTable:
    classes = lines.first_fields.renamed(int)
    return ArrayTable(name, building.labelled_by_file(lines.files, ids), classes, columns, lines.locator())


def _images(layout: Layout, options: ReadOptions) -> tuple[dict[str, Record], dict[str, str]]:
    """Give each image's record with its size, and what is wrong with any of the files."""
    images, flaws = dict(layout.settings["records"]), {}
    for each, path in layout.images.items():
        try:
            width, height, encoding = image_header(path, verifies=options.screen is not None)
        except InputError as error:
            if options.screen is None:
                raise
            width, height, encoding, flaws[each] = int(NOMINAL_SIDE), int(NOMINAL_SIDE), None, str(error)
        if encoding not in _ENCODINGS:
            flaws.setdefault(each, f"{path} is not a whole image of a kind that it loads")
        images[each] = images[each] | {"width": width, "height": height}
    return images, flaws


def _refuse_odd_labels(lines: Lines, skeleton: Skeleton | None) -> None:
    if lines.width == BOX_FIELDS:
        return
    counts = lines.counts
    if skeleton:
        lines.refuse((counts != BOX_FIELDS + skeleton[0] * skeleton[1]) & (counts != BOX_FIELDS), _form_of(skeleton))
        return
    ends = lines.field(counts - 1)
    has_track = (counts == BOX_FIELDS + 1) & (ends % 1 == 0) & (ends >= 0)  # As CVAT writes a track's id.
    has_track &= not (has_track & (ends == 1)).all()  # These would be scores.
    form = "a line is the class and a box, `class x y width height`, or the class and three or more points"
    hint = ". If the last field is a score, are the ground truth and the predictions swapped?"
    lines.refuse(
        (counts < BOX_FIELDS) | ((counts % 2 == 0) & ~has_track),
        lambda row: f"it has {counts[row]} fields, but {form}{hint if counts[row] == BOX_FIELDS + 1 else ''}",
    )


def _form_of(skeleton: Skeleton) -> str:
    count, size = skeleton
    return (
        f"a pose of {count} keypoints takes {5 + count * size} fields: the class, a box, and {size} for each keypoint"
    )


def _refuse_odd_classes(lines: Lines, names: ClassNames) -> None:
    for number in lines.first_fields.ids:
        if number < 0 or number % 1:
            problem = "the first field must be the class, a whole number from 0"
        elif names and number not in names:
            problem = f"class {number:g} is not among the {len(names)} classes, which count from 0"
        else:
            continue
        lines.refuse(lines.field(0) == number, problem)


def _flawed_files(lines: Lines, skeleton: Skeleton | None) -> dict[int, str]:
    """Say what is wrong with each file that was refused, or that is not as YOLO's own tools write it."""
    flaws = {file: f"{lines.paths[file]} has a comment" for file in lines.files_with_remarks}
    for file in np.unique(lines.files[lines.counts == BOX_FIELDS + 1]).tolist():
        flaws[file] = f"{lines.paths[file]} has a sixth field"
    is_box = lines.counts == BOX_FIELDS
    if skeleton is None and not is_box.all():
        for file in np.intersect1d(lines.files[is_box], lines.files[lines.counts > BOX_FIELDS + 1]).tolist():
            flaws[file] = f"{lines.paths[file]} has both boxes and polygons"
    return flaws | (lines.refused or {})


def _skeleton_of(lines: Lines, options: ReadOptions) -> Skeleton | None:
    """Know poses without a data.yaml: by their visibilities, or because the run scores them."""
    if not len(lines) or (extra := int(lines.counts[0]) - BOX_FIELDS) <= 0:
        return None
    is_scored = options.geometry.name == POSE.name
    if extra % 3 == 0 and (lines.counts == lines.counts[0]).all():
        visibility = lines.block(BOX_FIELDS, extra)[:, 2::3]
        if np.isin(visibility, (0, 1, 2)).all() and (is_scored or extra % 2 or (visibility == 2).any()):
            return extra // 3, 3
    return (extra // 2, 2) if is_scored else None


def _predicted_shape(lines: Lines, options: ReadOptions) -> tuple[Skeleton | None, Counts]:
    """Give the skeleton, if there is one, and each line's number of fields before its score."""
    counts = lines.counts
    if lines.width == BOX_FIELDS + 1 and (options.score_second or lines.values[BOX_FIELDS] % 1):
        return None, np.broadcast_to(np.int64(BOX_FIELDS), len(lines))  # The usual case needs no check.
    ends = lines.field(counts - 1)
    ends_in_id = bool(len(lines) and (ends % 1 == 0).all() and ends.max() > 1)  # A tracker adds it after the score.
    lines.refuse(counts == BOX_FIELDS, _NO_SCORE)
    if len(lines) and counts[0] > BOX_FIELDS + 2 and (points := _number_of_keypoints(lines, options)):
        forms = [(size, tail) for tail in ((2, 1) if ends_in_id else (1, 2)) for size in (3, 2)]
        for size, tail in forms:
            if BOX_FIELDS + size * points + tail == counts[0]:
                lines.refuse(counts != counts[0], f"{_form_of((points, size))}, and then the score")
                return (points, size), counts - tail
        lines.refuse(np.isin(counts, (BOX_FIELDS + 2 * points, BOX_FIELDS + 3 * points)), _NO_SCORE)
        if options.geometry.name == POSE.name:
            lines.refuse(counts > 0, f"{_form_of((points, 3))}, and then the score")
    is_odd = counts % 2 == 1
    lines.refuse(is_odd & ((ends % 1 != 0) | ((ends < 1) & (not ends_in_id))), _NO_SCORE)
    if ends_in_id and not is_odd.any() and not options.score_second and (lines.field(1) <= 1).all():
        lines.refuse(ends > 1, f"{_NO_SCORE}: its last field looks like a track's id")
    if len(lines) and counts.max() <= BOX_FIELDS + 2:  # Among masks, an empty one is saved with no points.
        lines.refuse(
            counts < BOX_FIELDS, lambda row: f"it has {counts[row]} fields, not `class x y width height score`"
        )
    return None, counts - 1 - is_odd


def _number_of_keypoints(lines: Lines, options: ReadOptions) -> int:
    """Predicted poses have the ground truth's skeleton, or else COCO's."""
    is_scored = options.geometry.name == POSE.name
    if not is_scored and (lines.counts != lines.counts[0]).any():
        return 0
    if options.truth is not None and (count := keypoint_count(options.truth.annotations)):
        return count
    return data_yaml.PERSON[0] if is_scored or lines.counts[0] == SCORED_PERSON else 0


def _with_score_last(lines: Lines, counts: Counts) -> Lines:
    lengths = counts.clip(1) - 1
    moved = np.repeat(lines.starts + 1 - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
    scores = lines.field(1)
    lines.values[moved] = lines.values[moved + 1]
    lines.values[lines.starts + counts] = scores
    return lines


def _refuse_pixels(lines: Lines, boxes: Floats) -> None:
    sizes = boxes[:, 2:]
    if len(sizes) and np.median(sizes[:: len(sizes) // 1000 + 1]) > 2 * NOMINAL_SIDE:
        is_large = sizes.max(axis=1) > (1 + _SLACK) * NOMINAL_SIDE
        lines.refuse(is_large, "these look like pixels. YOLO divides x by the width, and y by the height")


def _check_range(lines: Lines, boxes: Floats, options: ReadOptions) -> None:
    """Refuse what is no box, and warn of coordinates outside the image, unless the protocol has a rule for them."""
    _refuse_pixels(lines, boxes)
    left, top, width, height = boxes.T
    lines.refuse((width < 0) | (height < 0), "the box has a negative width or height")
    if options.screen is not None:
        return
    is_outside = np.zeros(len(boxes), bool)
    for stated in (left + width / 2, top + height / 2, width, height):
        is_outside |= (stated < -_SLACK * NOMINAL_SIDE) | (stated > (1 + _SLACK) * NOMINAL_SIDE)
    if is_outside.any():
        warn(
            f"{lines.locator()(int(is_outside.argmax()))} has a coordinate outside 0 to 1 (lines like it: "
            f"{is_outside.sum()}). They are scored as they stand, but Ultralytics' rules skip their whole images."
        )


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
    if not lines.is_repeat.any():
        return
    is_doubled = 2 * np.bincount(lines.files, lines.is_repeat) >= np.bincount(lines.files)
    rows = np.flatnonzero(lines.is_repeat & is_doubled[lines.files])
    if len(rows):
        warn(
            f"{lines.locator()(rows[0])} repeats an earlier line, and such duplicates count as false positives. "
            "A second run into the same folder appends to its files: empty it, and predict again."
        )
