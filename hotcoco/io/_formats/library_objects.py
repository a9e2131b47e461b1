"""Ultralytics' `Results` and supervision's `Detections`, one for each image. They are read by their attributes."""

import dataclasses
import itertools
import re
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask, rle
from hotcoco._data.array_table import ArrayTable, Places
from hotcoco._data.arrays import read_id
from hotcoco._data.dataset import ClassKey, Dataset, ImageKey, Origin, ReadOptions, Role
from hotcoco._data.shapes import MASK, ORIENTED_BOX, POSE, Floats
from hotcoco._data.table import Categorical, Column, Record
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, with_context
from hotcoco._utils.tensors import as_numbers
from hotcoco.io._format import Format, Layout
from hotcoco.io._formats import building, is_library_object
from hotcoco.io._names import is_image_name, plain_name, with_names

_MADE_UP_PATH = re.compile(r"image\d+\.jpg")  # What Ultralytics calls an array or a tensor.


class _Found(NamedTuple):
    """What one image's object holds."""

    corners: Floats
    scores: Floats | None
    labels: list[Any]
    names: Mapping[Any, str]  # By label, where the object has them.
    fields: dict[str, Any]  # Other shapes and flags, by COCO's names.
    image: Record


class _Corners(np.ndarray[Any, Any]):
    """Boxes that say how they are given, as torchvision's do, whatever `box_format` is."""

    format = types.SimpleNamespace(name="xyxy")


def _found(given: Any, options: ReadOptions, place: str) -> _Found:
    if not is_library_object(given):
        raise InputError(f"{place} is a {type(given).__name__}, unlike the first")
    try:
        return _of_results(given, options) if hasattr(given, "orig_shape") else _of_detections(given, options)
    except CONVERSION_ERRORS as error:
        raise with_context(error, place) from None


def _floats(values: Any) -> Floats:
    return np.array(as_numbers(values), np.float64)


def _of_results(results: Any, options: ReadOptions) -> _Found:
    height, width = map(int, results.orig_shape[:2])
    turned = getattr(results, "obb", None)
    boxes = results.boxes if turned is None else turned
    if boxes is None:
        raise ValueError("it has no boxes, so it is not from a model that detects objects")
    fields: dict[str, Any] = {}
    if turned is not None:
        fields[ORIENTED_BOX.field] = _floats(turned.xyxyxyxy).reshape(-1, 8)
    if getattr(results, "masks", None) is not None and options.wants(MASK.field):
        fields[MASK.field] = _in_image(rle.encode(as_numbers(results.masks.data) > 0.5), height, width)
    if getattr(results, "keypoints", None) is not None and len(boxes.cls):
        points = _floats(results.keypoints.data)
        fields[POSE.field] = points if points.shape[2] == 3 else np.insert(points, 2, 1, axis=2)
    labels = _floats(boxes.cls).astype(int).tolist()
    names = results.names if isinstance(results.names, Mapping) else dict(enumerate(results.names or ()))
    image = {"file_name": str(results.path), "width": width, "height": height}
    return _Found(_floats(boxes.xyxy).reshape(-1, 4), _floats(boxes.conf), labels, names, fields, image)


def _in_image(masks: list[mask.RLE], height: int, width: int) -> list[mask.RLE]:
    """Without `retina_masks`, masks cover the model's input: the image, scaled and centred between margins."""
    if not masks or list(masks[0]["size"]) == [height, width]:
        return masks
    input_height, input_width = masks[0]["size"]
    gain = min(input_height / height, input_width / width)
    inner_height, inner_width = max(round(height * gain), 1), max(round(width * gain), 1)
    top, left = (input_height - inner_height) // 2, (input_width - inner_width) // 2
    return rle.resize(rle.crop(masks, (left, top, left + inner_width, top + inner_height)), (height, width))


def _of_detections(detections: Any, options: ReadOptions) -> _Found:
    corners = _floats(detections.xyxy).reshape(-1, 4)
    data = getattr(detections, "data", None) or {}
    fields: dict[str, Any] = {
        field: _floats(data[field]) for field in ("area", *options.annotation_fields) if field in data
    }
    if "xyxyxyxy" in data:
        fields[ORIENTED_BOX.field] = _floats(data["xyxyxyxy"]).reshape(-1, 8)
    if getattr(detections, "mask", None) is not None and options.wants(MASK.field):
        fields[MASK.field] = [rle.encode(np.asarray(detections.mask[at])) for at in range(len(corners))]
    class_names = list(map(str, data.get("class_name", ())))
    if detections.class_id is not None:
        labels = _floats(detections.class_id).astype(int).tolist()
    elif len(class_names) == len(corners):
        labels = class_names
    else:
        raise ValueError("it has neither a class_id nor a class_name")
    scores = None if detections.confidence is None else _floats(detections.confidence)
    return _Found(corners, scores, labels, dict(zip(labels, class_names, strict=False)), fields, {})


def as_arrays(given: Any, options: ReadOptions, place: str, categories: Mapping[Any, Record]) -> Record:
    """Give one image's dict of arrays. Classes get the ids that their names have among `categories`."""
    found = _found(given, options, place)
    id_of = {plain_name(str(record["name"])): each for each, record in categories.items() if "name" in record}
    id_of |= {record["name"]: each for each, record in categories.items() if "name" in record}
    labels = found.labels
    if id_of and found.names:
        names = [found.names.get(label, str(label)) for label in labels]
        labels = [id_of.get(name, id_of.get(plain_name(name), name)) for name in names]
    arrays = {"labels": labels, "scores": found.scores, "boxes": found.corners.view(_Corners), **found.fields}
    arrays["masks"] = found.fields.get(MASK.field)
    if options.geometry.name == ORIENTED_BOX.name:
        arrays["boxes"] = found.fields.get(ORIENTED_BOX.field)
    if _has_a_file(found):
        arrays["path"] = found.image["file_name"]
    if not labels:
        arrays |= dict.fromkeys(["scores", options.geometry.batch_key], ())
    return arrays


def find(source: Any, options: ReadOptions) -> Layout | None:
    """Look at the first that a generator gives, such as `predict(stream=True)`. No other format reads one."""
    if not isinstance(source, Iterator):
        return Layout(source)
    first = next(source, None)
    return Layout(itertools.chain([first], source)) if is_library_object(first) else None


def read(layout: Layout, options: ReadOptions) -> Dataset:
    source = layout.source
    given = iter(source.values() if isinstance(source, Mapping) else source)  # No list keeps a generator's pictures.
    first = next(given)
    name = f"the {type(first).__name__}"
    found = [_found(each, options, f"{name} at index {at}") for at, each in enumerate(itertools.chain([first], given))]
    filled = [each for each in found if each.labels]
    has_scores = all(each.scores is not None for each in filled or found)
    role = layout.role or (Role.PREDICTIONS if has_scores else Role.TRUTH)
    if role is Role.PREDICTIONS and filled and not has_scores:
        raise InputError(f"{name} have no confidence, so they are no predictions: are the two inputs swapped?")

    image_key, image_ids = _image_ids(source, found, name, options)
    counts = [len(each.labels) for each in found]
    owners = np.repeat(np.arange(len(found), dtype=np.int32), counts)
    indices = np.concatenate([np.arange(count, dtype=np.int32) for count in counts])
    places = Places([f"{name} of image {each!r}" for each in image_ids], owners, indices, "index")
    columns = _columns(filled, role, options)
    images = {each: {"id": each, **own.image} for each, own in zip(image_ids, found, strict=True)}
    by_image = building.labelled_by_file(owners, image_ids)
    class_key, labels, names = _classes(found, options)
    table = ArrayTable(name, by_image, Categorical.of_ids(labels), columns, places)
    categories = building.class_records(labels, names)
    dataset = Dataset(name, table, images, categories, class_key is ClassKey.INDEX, role=role)
    origin = Origin(shape=ORIENTED_BOX.name if ORIENTED_BOX.field in columns else None)
    dataset = dataclasses.replace(dataset, image_key=image_key, class_key=class_key, origin=origin)
    return with_names(dataset, options.names)


def _image_ids(source: Any, found: list[_Found], name: str, options: ReadOptions) -> tuple[ImageKey, list[Any]]:
    """A dict's keys are ids or file names. In a list, `Results` name their files, and otherwise the order counts."""
    truth = options.truth
    if isinstance(source, Mapping):
        keys = [str(key) if hasattr(key, "__fspath__") else read_id(key) for key in source]
        are_ids = not all(isinstance(key, str) for key in keys) or (truth is not None and keys[0] in truth.images)
        for key, each in zip(keys, found, strict=True):
            each.image.pop("file_name", None)
            each.image.update({} if are_ids else {"file_name": key})
        return ImageKey.ID if are_ids else ImageKey.PATH, keys
    paths = [each.image.get("file_name") for each in found]
    if None in paths or (truth is not None and _go_by_position(found, truth)):
        return ImageKey.POSITION, list(range(len(found)))
    if len(set(paths)) < len(paths):
        raise InputError(f"several of {name} have one path. Give a dict of them by image id")
    return ImageKey.PATH, paths


def _go_by_position(found: list[_Found], truth: Dataset) -> bool:
    """Targets come in the order of their predictions, unless both name their files."""
    if truth.image_key is not ImageKey.POSITION:
        return False
    names_files = all("file_name" in record for record in truth.images.values())
    return not names_files or not all(map(_has_a_file, found))


def _has_a_file(found: _Found) -> bool:
    path = found.image.get("file_name", "")
    return is_image_name(path) and not _MADE_UP_PATH.fullmatch(path)


def _classes(found: list[_Found], options: ReadOptions) -> tuple[ClassKey, list[Any], dict[Any, str]]:
    labels = [label for each in found for label in each.labels]
    if "width" in found[0].image:  # `Results` list all of their model's classes.
        return ClassKey.INDEX, labels, dict(found[0].names)
    names = [each.names.get(label) for each in found for label in each.labels]
    truth = options.truth
    goes_by_name = truth is not None and any("name" in record for record in truth.categories.values())
    if None in names or options.has_category_map:
        return ClassKey.LABEL, labels, {}
    # A model with an open vocabulary numbers its classes anew in each image.
    is_renumbered = len(set(zip(labels, names, strict=True))) > len(set(labels))
    if goes_by_name or is_renumbered or labels == names:
        return ClassKey.NAME, names, {each: str(each) for each in names}
    return ClassKey.LABEL, labels, dict(zip(labels, map(str, names), strict=True))


def _columns(found: Sequence[_Found], role: Role, options: ReadOptions) -> dict[str, Column]:
    def joined(arrays: list[Any]) -> NDArray[Any]:
        return np.concatenate([np.reshape(each, (len(each), -1)) if np.ndim(each) > 1 else each for each in arrays])

    columns = building.corner_columns(np.concatenate([np.zeros((0, 4)), *(each.corners for each in found)]))
    if role is Role.PREDICTIONS:
        columns["score"] = building.floats(joined([each.scores for each in found] or [np.zeros(0)]))
    shared = [field for field in found[0].fields if all(field in each.fields for each in found)] if found else []
    if ORIENTED_BOX.field in shared:
        del columns["area"]
    if MASK.field in shared:
        masks = [own for each in found for own in each.fields[MASK.field]]
        columns[MASK.field] = Column.of_objects(masks)
        if role is Role.TRUTH or not options.keeps_everything:  # A result that has a box has that box's area.
            columns["area"] = building.floats(mask.area(masks))
    for field in shared:
        if field != MASK.field and (role is Role.TRUTH or field in (ORIENTED_BOX.field, POSE.field)):
            columns[field] = building.floats(joined([each.fields[field] for each in found]))
    return columns


FORMAT = Format(find, read)
