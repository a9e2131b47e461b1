"""A dict of arrays for each image, as models and data loaders give them."""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcoco._data.array_table import ArrayTable
from hotcoco._data.arrays import read_column, read_id, read_labels
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.dataset import VIDEO_ID, ClassKey, Dataset, ImageKey, ReadOptions, Role
from hotcoco._data.results import with_derived_columns
from hotcoco._data.shapes import TRACK
from hotcoco._data.table import Categorical, Column, Record, sorted_ids
from hotcoco._kernels.io.batches import code_labels
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.errors import InputError
from hotcoco._utils.gc import collection_paused
from hotcoco.io._format import Format, Layout
from hotcoco.io._formats import ID_KEYS
from hotcoco.io._names import with_names


class Annotations(NamedTuple):
    """One side of one image. Each field is an array, or a list of objects such as RLEs."""

    labels: list[Any]
    fields: dict[str, Any]


def as_dicts(name: str, given: Any, options: ReadOptions) -> list[Any]:
    if hasattr(given, "keys") or not isinstance(given, Iterable):
        raise InputError(f"{name} must be a list with a dict for each image, not a {type(given).__name__}")
    dicts = list(given)
    for index, each in enumerate(dicts):
        if not hasattr(each, "get"):
            raise InputError(f"image {index} of the batch: {name} must hold dicts, not a {type(each).__name__}")
    if options.wants(TRACK.field):  # A video takes the place of an image.
        return [each if each.get("video_id") is None else {**each, "image_id": each["video_id"]} for each in dicts]
    return dicts


def read_image_ids(dicts: list[Any], options: ReadOptions, *, is_truth: bool, required: bool) -> list[Any] | None:
    """Read each dict's `image_id`. None if no dict has one, and none is required."""
    if not required and all(each.get("image_id") is None for each in dicts):
        return None
    images = (
        BatchFields(each, f"image {at} of the batch", options, is_truth=is_truth) for at, each in enumerate(dicts)
    )
    return [image.read("image_id", read_id) for image in images]


def read_prediction(given: Any, image: str, options: ReadOptions) -> Annotations:
    if not given.keys() - ID_KEYS:  # Some loops give an empty dict for an image without detections.
        given = dict.fromkeys(["labels", "scores", options.geometry.batch_key], ())
    fields = BatchFields(given, image, options, is_truth=False)
    labels = fields.read("labels", read_labels)
    scores = fields.read("scores", read_column, len(labels))
    return Annotations(labels, {"score": scores, **options.geometry.from_batch(fields, len(labels))})


def read_target(given: Any, image: str, options: ReadOptions) -> Annotations:
    fields = BatchFields(given, image, options, is_truth=True)
    labels = fields.read("labels", read_labels)
    count = len(labels)
    shapes = options.geometry.from_batch(fields, count)
    flags = {key: fields.read_optional(key, count, lambda: np.zeros(count)) for key in options.annotation_fields}
    return Annotations(labels, shapes | flags)


def read_video(target: Any) -> Record:
    """Give what a target adds to its image's record: the video of which it is a frame, if it names one."""
    if target.get(VIDEO_ID) is None:
        return {}
    try:
        return {VIDEO_ID: read_id(target[VIDEO_ID])}
    except (TypeError, ValueError):  # No score reads it, so an id of a rare type, such as a UUID, is no error.
        return {VIDEO_ID: str(target[VIDEO_ID])}


def table_of(
    images: Mapping[Any, Annotations], name_of: Callable[[Any], str], options: ReadOptions, *, is_truth: bool
) -> ArrayTable:
    """Copy one or more images' annotations into a table, widened to float64. Predictions get their areas."""
    sides, keys, side = list(images.values()), list(images), "target" if is_truth else "prediction"
    image_codes, codes, code_of = code_labels([each.labels for each in sides])

    def locate(row: int) -> str:
        image = image_codes[row]
        return f"{name_of(keys[image])}: the {side} at index {row - image_codes.searchsorted(image)}"

    columns = {field: _joined([each.fields[field] for each in sides]) for field in (sides[0].fields if sides else ())}
    image_labels = Categorical(image_codes, dict(zip(keys, itertools.count())))
    table = ArrayTable(side, image_labels, Categorical(codes, code_of), columns, locate)
    table.box_format = options.box_format_of(is_truth)
    if is_truth or not len(table) or "area" in columns:
        return table
    return with_derived_columns(table) or table


def _joined(values: Sequence[Any]) -> Column:
    if isinstance(values[0], list):
        return Column.of_objects(list(itertools.chain.from_iterable(values)))
    filled = [each for each in values if len(each)] or values[:1]  # An empty array may not know its width.
    return Column.of(np.concatenate(filled, dtype=np.float64), Kind.FLOAT)


def find(source: Any, options: ReadOptions) -> Layout | None:
    """Only predictions may be a dict of such dicts, by image id."""
    if isinstance(source, Mapping) and options.role is Role.TRUTH:
        return None
    dicts = source.values() if isinstance(source, Mapping) else source
    first = next(each for each in dicts if each.keys() - ID_KEYS)
    role = options.role or (Role.PREDICTIONS if "scores" in first else Role.TRUTH)
    return Layout(source, role, shape=TRACK.name if options.wants(TRACK.field) else None)


@collection_paused()  # It would walk every list of labels.
def read(layout: Layout, options: ReadOptions) -> Dataset:
    if layout.role is Role.PREDICTIONS:
        return _predictions(layout.source, options)
    return with_names(_targets(layout.source, options), options.names)


FORMAT = Format(find, read, options=("box_format", "target_box_format", "mask_threshold"))


def _targets(source: Any, options: ReadOptions) -> Dataset:
    targets = as_dicts("targets", source, options)
    ids = read_image_ids(targets, options, is_truth=True, required=False) or range(len(targets))
    images = {each: read_target(target, _name(each), options) for each, target in _by_image(ids, targets).items()}
    table = table_of(images, _name, options, is_truth=True)
    categories = {each: {"id": each} for each in sorted_ids(table.categories.ids)}
    records = {each: _record(each, target) for each, target in zip(ids, targets, strict=True)}
    return Dataset(
        "the targets", table, records, categories, False, image_key=ImageKey.POSITION, class_key=ClassKey.LABEL
    )


def _record(image_id: Any, target: Any) -> Record:
    record = {"id": image_id} | read_video(target)
    if isinstance(target.get("file_name"), str | os.PathLike):
        record["file_name"] = os.fspath(target["file_name"])
    return record


def _predictions(source: Any, options: ReadOptions) -> Dataset:
    dicts = as_dicts("predictions", source.values() if isinstance(source, Mapping) else source, options)
    if isinstance(source, Mapping):
        keys = (BatchFields({"image_id": key}, _name(key), options, is_truth=False) for key in source)
        ids: list[Any] | None = [key.read("image_id", read_id) for key in keys]
    else:
        ids = read_image_ids(dicts, options, is_truth=False, required=False)
    by_image = _by_image(ids or range(len(dicts)), dicts)
    images = {each: read_prediction(found, _name(each), options) for each, found in by_image.items()}
    return Dataset(
        "the predictions",
        table_of(images, _name, options, is_truth=False),
        {} if ids else {each: {"id": each} for each in images},
        {},
        role=Role.PREDICTIONS,
        image_key=ImageKey.ID if ids else ImageKey.POSITION,
        class_key=ClassKey.LABEL,
    )


def _name(image_id: Any) -> str:
    return f"image {image_id!r}"


def _by_image(ids: Iterable[Any], dicts: list[Any]) -> dict[Any, Any]:
    by_image: dict[Any, Any] = {}
    for image_id, each in zip(ids, dicts, strict=True):
        if image_id in by_image:
            raise InputError(
                f"{_name(image_id)} comes twice. Drop the repeats, or use StreamingEval, which skips them."
            )
        by_image[image_id] = each
    return by_image
