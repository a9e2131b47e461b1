"""From a source to a `Dataset`: finding its format, reading it, and joining predictions to their ground truth."""

import dataclasses
import numbers
import os
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from hotcoco._data.dataset import READING_OPTIONS, Dataset, ReadOptions, Role
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, POSE, SHAPE_KINDS, TRACK
from hotcoco._data.table import Record, Table
from hotcoco._data.units import NAME_THE_IMAGES
from hotcoco._utils.errors import ContradictionError, InputError, InputMismatchError, InputTypeError
from hotcoco._utils.table_files import TABLE_SUFFIXES
from hotcoco.io._format import Layout, chosen_split
from hotcoco.io._formats import FILE_FORMATS, FORMATS, are_arrays, format_named, is_path, video_tracks
from hotcoco.io._formats.building import polygon_areas
from hotcoco.io._formats.coco import reader as coco
from hotcoco.io._join import joined
from hotcoco.io._names import with_names
from hotcoco.io._sources.files import remembering_pipes
from hotcoco.io._sources.folders import each_file, remembering_folders

_FORMAT_OPTIONS = {
    None: "format= (--from)",
    Role.TRUTH: "gt_format= (--gt-format)",
    Role.PREDICTIONS: "dt_format= (--dt-format)",
}


def read_inputs(gt: object, dt: object, options: ReadOptions) -> tuple[Dataset, Dataset]:
    """Read both sides of an evaluation, and give the predictions the ground truth's images, classes and units."""
    options = dataclasses.replace(options, predictions_are_arrays=options.box_format is not None and are_arrays(dt))
    whole = _truth(gt, options)
    found = _predictions(dt, whole, options)
    truth = whole if options.screen is None else options.screen(whole, found)
    _require_objects(truth, gt)
    _require_stated_shape(found, truth, options)
    skipped = {} if truth is whole else {each: whole.images[each] for each in whole.images.keys() - truth.images.keys()}
    return truth, joined(found, truth, options, skipped)


def _require_objects(truth: Dataset, source: object) -> None:
    """Files without any object are not the ones that were meant."""
    if not len(truth) and (is_path(source) or isinstance(source, Dataset)):
        raise ContradictionError(f"{truth.name} has no objects, so there is nothing to score")


def read_ground_truth(source: object, options: ReadOptions, *, for_arrays: bool = False) -> Dataset:
    """Read ground truth whose predictions are yet to come, perhaps as batches of arrays."""
    options = dataclasses.replace(options, predictions_are_arrays=for_arrays)
    truth = _truth(source, options, ["target_box_format"] if for_arrays else [])
    truth = truth if options.screen is None else options.screen(truth, None)
    if for_arrays:
        _require_objects(truth, source)
    return truth


def read(source: object, options: ReadOptions, gt: object = None, *, also_read: Collection[str] = ()) -> Dataset:
    """Read a source as the side that it is, or as predictions for `gt`. The caller reads the options `also_read`."""
    if gt is None:
        dataset = _read(source, options)
        require_read(options, [dataset.origin.format], dataset.name, [None, *Role], _with_split(dataset, also_read))
        require_box_format(options, [dataset])
        return with_sizes(dataset, options)
    truth = with_names(_truth(gt, dataclasses.replace(options, gt_format=None, names=None), also_read), options.names)
    found = _predictions(source, truth, dataclasses.replace(options, dt_format=options.gt_format))
    found = joined(found, truth, options, {})
    truth = with_labels_of(truth, found.annotations.images.ids, found.annotations.categories.ids)
    origin = truth.origin._replace(format=found.origin.format, shape=found.origin.shape, flaws={})
    return dataclasses.replace(truth, name=found.name, annotations=found.annotations, role=Role.JOINED, origin=origin)


def _truth(source: object, options: ReadOptions, also_read: Collection[str] = ()) -> Dataset:
    truth = _read(source, dataclasses.replace(options, role=Role.TRUTH))
    _require_tracks_or_none(truth, options)
    require_read(options, [truth.origin.format], truth.name, [Role.TRUTH], _with_split(truth, also_read))
    truth = with_sizes(truth, options)
    if not truth.in_pixels and not options.geometry.is_scale_free:
        raise InputError(
            f"{truth.name} gives fractions of the image, and these rules for {options.geometry.name!r} need pixels. "
            + NAME_THE_IMAGES
        )
    return truth


def _predictions(source: object, truth: Dataset, options: ReadOptions) -> Dataset:
    found = _read(source, dataclasses.replace(options, role=Role.PREDICTIONS, truth=truth))
    _require_tracks_or_none(found, options)
    require_read(options, [found.origin.format], found.name, [Role.PREDICTIONS])
    require_read(options, [truth.origin.format, found.origin.format], f"{truth.name} and {found.name}", [None])
    require_box_format(options, [truth, found])
    if truth.in_pixels and not found.in_pixels and not truth.lists_all_images:  # An image that it omits has no size.
        return with_sizes(found, options)
    return found


def _require_tracks_or_none(dataset: Dataset, options: ReadOptions) -> None:
    """Refuse tracks under the rules for images, and the reverse."""
    has_tracks = dataset.origin.shape == TRACK.name
    if options.keeps_everything or has_tracks == options.wants(TRACK.field):
        return
    if has_tracks:
        raise InputMismatchError(
            f'{dataset.name} has tracks in videos. For their AP, use protocol="youtube-vis" (--protocol youtube-vis), '
            "and for HOTA, hotcoco.tracking (`hotcoco track`)"
        )
    raise InputMismatchError(f"{dataset.name} has no tracks in videos. {video_tracks.FOR_IMAGES}")


def _require_stated_shape(found: Dataset, truth: Dataset, options: ReadOptions) -> None:
    """Refuse to take the extents of outlines for the model's boxes, unless the user asks for that."""
    if found.origin.shape not in (MASK.name, ORIENTED_BOX.name):
        return
    if truth.origin.shape == POSE.name and found.role is Role.PREDICTIONS:
        raise InputMismatchError(
            f"{found.name} was read as polygons, and {truth.name} has poses. If both have poses, read the predictions "
            "with their ground truth, gt= (--gt), which has the number of keypoints"
        )
    if options.has_iou_type or options.geometry.name != BOX.name:
        return
    if found.origin.shape == MASK.name or any(map(_has_turned_boxes, (found, truth))):
        kind = SHAPE_KINDS[found.origin.shape]
        raise InputError(
            f'{found.name} has {kind.plural}. To score them as such, use iou_type="{kind.name}" (--iou-type '
            f'{kind.name}). For the upright boxes around them, use iou_type="bbox" (--iou-type bbox)'
        )


def _has_turned_boxes(dataset: Dataset) -> bool:
    """Only an upright rectangle fills the box around it."""
    if dataset.origin.shape != ORIENTED_BOX.name:
        return False
    boxes, shapes, areas = (dataset.annotations.column(each).values for each in (BOX.field, ORIENTED_BOX.field, "area"))
    if shapes.shape[1:] == (5,):
        return bool(shapes[:, 4].any())
    if shapes.shape[1:] == (8,):  # A result's own area is that of the box.
        areas = polygon_areas(shapes.reshape(-1, 2), np.full(len(shapes), 4))
    return not np.allclose(areas, boxes[:, 2] * boxes[:, 3])


def _read(source: object, options: ReadOptions) -> Dataset:
    if isinstance(source, Dataset):
        if options.role is not Role.PREDICTIONS and options.split is not None and source.origin.split is not None:
            chosen_split(f"{source.name}, as it was read,", [source.origin.split], options.split)
        is_results = source.has_scores and (not source.images or source.counts_classes)
        if options.role is Role.TRUTH and is_results:
            raise _swapped(source.name, Role.PREDICTIONS, Role.TRUTH)
        return source
    with remembering_pipes(), remembering_folders():
        format, layout = _find(source, options)
        if layout.role and options.role and layout.role is not options.role:
            raise _swapped(source, layout.role, options.role)
        dataset = format_named(format).read(layout._replace(role=layout.role or options.role), options)
    origin = dataset.origin._replace(format=format, shape=dataset.origin.shape or layout.shape)
    if origin.split is None:  # Only its contents tell a CVAT file's subsets.
        origin = origin._replace(split=layout.split, other_splits=layout.other_splits)
    return dataclasses.replace(dataset, origin=origin)


def _swapped(source: object, found: Role, wanted: Role) -> InputError:
    return InputMismatchError(f"{source} holds {found.value}, not {wanted.value}: are the two inputs swapped?")


def _find(source: object, options: ReadOptions) -> tuple[str, Layout]:
    """Find the layout of the format that the user names, or else of the only one that fits."""
    option = _FORMAT_OPTIONS[options.role]
    if options.named_format is not None:
        return options.named_format, _layout_as(options.named_format, source, options)
    found: dict[str, Layout | InputError] = {}
    for name, entry in FORMATS.items():
        try:
            if entry.could_be(source) and (layout := format_named(name).find(source, options)) is not None:
                found[name] = layout
        except InputError as error:  # It matters only if the source is not also of another format.
            found[name] = error
    is_one_error = all(isinstance(each, InputError) for each in found.values()) and len({*map(str, found.values())}) < 2
    if len(found) > 1 and not is_one_error:
        raise InputError(f"{source} could be read as {' or as '.join(found)}: choose one with {option}")
    for name, outcome in found.items():
        if isinstance(outcome, InputError):
            raise outcome
        return name, outcome
    if (layout := coco.find(source, options)) is not None:  # It takes whatever fits no other, and says what is wrong.
        return "coco", layout
    files = each_file(str(source), (".json", ".xml", *TABLE_SUFFIXES), recursive=True)
    example = next((f", such as {file}" for file in files), "")
    raise InputError(
        f"{source}: it is a directory, and its files look like none of the formats {', '.join(FILE_FORMATS)}. "
        f"Name the file to read{example}, or name the format with {option}"
    )


def _layout_as(format: str, source: Any, options: ReadOptions) -> Layout:
    if format not in FILE_FORMATS:
        raise InputError(f"{_FORMAT_OPTIONS[options.role]} must be one of {', '.join(FILE_FORMATS)}, not {format!r}")
    if format != "coco" and not is_path(source) and not FORMATS[format].could_be(source):
        raise InputTypeError(f"{format} is read from a file or a folder, not from a {type(source).__name__}")
    layout = format_named(format).find(source, options)
    if layout is None:
        shown = os.fsdecode(source) if is_path(source) else f"the {type(source).__name__}"
        raise InputError(f"{shown} has nothing in the format {format}")
    return layout


def _with_split(dataset: Dataset, also_read: Collection[str]) -> Collection[str]:
    """A COCO file has no splits, but the folder that it was found in may."""
    return also_read if dataset.origin.split is None else [*also_read, "split"]


def require_read(
    options: ReadOptions,
    formats: Collection[str],
    source: str,
    roles: Collection[Role | None],
    also_read: Collection[str] = (),
) -> None:
    """Refuse an option for one of these roles that none of these formats reads: the run is not the one meant."""
    read = {*also_read, *(name for format in formats if format for name in format_named(format).options)}
    for name, option in READING_OPTIONS.items():
        value = getattr(options, name)
        if value is None or value is False or option.is_general or option.role not in roles or name in read:
            continue
        flag = f" (--{name.replace('_', '-')})" if option.summary else ""
        owners = ", ".join(format for format in FORMATS if name in format_named(format).options)
        raise InputError(f"{name}={flag} has no effect on {source}. It is read by the formats {owners}")


def require_box_format(options: ReadOptions, sides: Sequence[Dataset]) -> None:
    """Refuse a `box_format` that no table was read in, unless it is for arrays."""
    tables = [side for side in sides if side.origin.box_format is not None]
    has_arrays = any(side.annotations.box_format is not None for side in sides)
    if options.box_format is None or not tables or has_arrays:
        return
    if all(table.origin.box_format != options.box_format for table in tables):
        raise InputError(
            f"box_format= (--box-format) has no effect on {tables[0].name}, whose boxes are read as "
            f"{tables[0].origin.box_format}. It is for a column of lists, and holds only when the table is read"
        )


def notes_on(truth: Dataset) -> list[str]:
    """Say which part of the ground truth was read, where it has others."""
    if not truth.origin.other_splits:
        return []
    others = " or ".join(map(repr, truth.origin.other_splits))
    return [f"{truth.name}: the split {truth.origin.split!r} is read, and not {others}."]


def with_sizes(dataset: Dataset, options: ReadOptions) -> Dataset:
    """Take the sizes that a dataset lacks from the folder of images, if the user has named one."""
    if options.images is None:
        return dataset
    if not os.path.isdir(options.images):
        raise InputError(f"images= (--images) must be a folder, and {os.fsdecode(options.images)} is none")
    from hotcoco.io._sources.images import with_image_sizes

    return with_image_sizes(dataset, options.images)


def with_labels_of(gt: Dataset, image_ids: Sequence[Any], category_ids: Sequence[Any]) -> Dataset:
    """Add these images and categories to ground truth that has no full list of its own."""

    def completed(known: Mapping[Any, Record], ids: Sequence[Any], is_complete: bool) -> Mapping[Any, Record]:
        if is_complete:
            return known
        # A writer counts them in this order, so the ground truth's own must come first.
        return {**known, **{each: {"id": each} for each in ids if each is not None and each not in known}}

    images = completed(gt.images, image_ids, gt.lists_all_images)
    return dataclasses.replace(
        gt, images=images, categories=completed(gt.categories, category_ids, gt.lists_all_categories)
    )


def relabelled(table: Table, category_map: Mapping[Any, Any] | Sequence[Any] | None, key: str = "category_id") -> Table:
    """Replace the predictions' labels by category ids. `key` is what the user's input calls them."""
    if category_map is None:
        return table

    def category_of(label: Any) -> Any:
        try:
            return relabel(category_map, label)
        except InputError as error:
            raise InputError(f"{table.describe(table.categories.first_row_of(label))}, {key!r}: {error}") from None

    return table.replaced(category_id=table.categories.renamed(category_of))


def relabel(category_map: Mapping[Any, Any] | Sequence[Any], label: Any) -> Any:
    """Give the category id of a prediction's label. None leaves the prediction out."""
    if isinstance(category_map, Mapping):
        # A map that was saved as JSON has strings for keys.
        found = [category_map[key] for key in (label, str(label)) if key in category_map]
    else:
        is_number = isinstance(label, numbers.Real)
        is_index = is_number and label % 1 == 0 and 0 <= label < len(category_map)
        found = [category_map[int(label)]] if is_index else []
    if not found:
        raise InputError(f"category_map has no entry for the label {label!r}. Map it to None to leave it out.")
    category = found[0].item() if hasattr(found[0], "item") else found[0]
    if not isinstance(category, Hashable):
        raise InputError(f"category_map maps the label {label!r} to {category!r}, which is not one category id")
    return category
