"""Giving predictions the ground truth's images, classes and units."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from hotcoco._data import units
from hotcoco._data.dataset import ClassKey, Dataset, ImageKey, ReadOptions, Role
from hotcoco._data.fields import keypoint_count
from hotcoco._data.results import require_known_images
from hotcoco._data.shapes import POSE
from hotcoco._data.table import Categorical, Record, Table, rows_where
from hotcoco._utils.errors import ContradictionError, InputError, InputMismatchError
from hotcoco.io._image_index import ImageIndex, ImageName
from hotcoco.io._join_classes import BY_NAME, DIGITS_MAY_BE_NAMES, examples, joined_classes

Images = Mapping[Any, Record]

_IDS_NEED_NAMES = "Results that have only ids need the COCO file that those ids come from, as their ground truth"


def joined(dt: Dataset, gt: Dataset, options: ReadOptions, skipped: Images) -> Dataset:
    """Give the predictions as the ground truth would name and measure them. Those for `skipped` images are dropped."""
    is_by_path = ImageKey.PATH in (dt.image_key, gt.image_key) or options.match_by == "name"
    may_have_digits = any(side.origin.format in DIGITS_MAY_BE_NAMES for side in (dt, gt))
    if is_by_path and options.match_by == "id" and not may_have_digits:
        nameless = dt if dt.image_key is ImageKey.PATH else gt
        raise InputError(f'match_by="id" (--match-by id) has no effect, since {nameless.name} has no ids')
    if (is_by_path or gt.counts_classes) and not dt.categories and options.names is None:
        dt = dataclasses.replace(dt, categories=_stated_classes(dt.annotations))
    if dt.image_key is ImageKey.POSITION and dt.role is Role.PREDICTIONS:
        dt = _by_position(dt, gt)
    elif is_by_path:
        dt = _by_path(dt, gt, skipped)
    else:
        _require_same_ids(dt, gt, options)
    table = dt.annotations
    if not options.has_category_map:
        table = table.replaced(category_id=joined_classes(dt, gt, options, is_by_id=not is_by_path))
    if gt.class_key is ClassKey.INDEX and options.wants(POSE.field):
        table = _with_visibility(table, keypoint_count(gt.annotations))
    dt = dataclasses.replace(dt, annotations=table)
    if dt.units is gt.units:
        return dt
    sized = {**dt.images, **{each: record for each, record in gt.images.items() if units.size_of(record)}}
    return units.in_pixels(dt, sized) if gt.in_pixels else units.boxes_in_fractions(dt, sized, gt.name)


def _by_position(dt: Dataset, gt: Dataset) -> Dataset:
    """Pair predictions with targets. A file's order of images is too easily another than the loader's."""
    if gt.image_key is not ImageKey.POSITION:
        raise InputError(f"{dt.name} do not say which images of {gt.name} they are for: give each an 'image_id'")
    if len(dt.images) != len(gt.images):
        counts = f"{len(dt.images)} predictions but {len(gt.images)} targets"
        raise InputError(f"there are {counts}: give one for each image")
    images = dt.annotations.images.renamed(list(gt.images).__getitem__)
    return dataclasses.replace(dt, annotations=dt.annotations.replaced(image_id=images), images={})


def _require_same_ids(dt: Dataset, gt: Dataset, options: ReadOptions) -> None:
    if gt.lists_all_images or gt.images.keys().isdisjoint(dt.annotations.images.ids):
        require_images_of(dt.annotations, gt, dt.images)
    if options.match_by is not None:
        return
    others = {
        each: record
        for each, record in (dt.images or _stated_images(dt.annotations)).items()
        if gt.images.get(each, {}).get("file_name") not in (None, record.get("file_name")) and record.get("file_name")
    }
    index = ImageIndex(gt.images if others else {})
    for each, record in others.items():
        if each not in index.find(ImageName.of(each, record)):
            raise ContradictionError(
                f"image {each!r} is {record['file_name']!r} in {dt.name}, but {gt.images[each]['file_name']!r} in "
                f'{gt.name}. {BY_NAME} If the ids are right, use match_by="id" (--match-by id).'
            )


def require_images_of(table: Table, gt: Dataset, own: Images) -> None:
    """Refuse results whose ids the ground truth lacks, and say so if their files' names would do."""
    try:
        require_known_images(table, gt.images)
    except InputMismatchError as error:
        index = ImageIndex({each: record for each, record in gt.images.items() if "file_name" in record})
        records = own or _stated_images(table)
        if not all(index.find(ImageName.of(each, records.get(each, {}))) for each in table.images.ids):
            raise
        raise InputMismatchError(f"{error} The files' names do fit. {BY_NAME}") from None


def _file_names(table: Table) -> Categorical | None:
    """Give each result's own `file_name`, where all have one, as Ultralytics' do."""
    if not len(table) or "file_name" not in table.record(0):
        return None
    names = table.column("file_name")
    if names.objects is None or not all(isinstance(name, str) for name in names.objects):
        return None
    return Categorical.of(names)


def _stated_images(table: Table) -> Images:
    if (names := _file_names(table)) is None:
        return {}
    first_rows = np.unique(names.codes, return_index=True)[1].astype(np.int32)
    pairs = zip(table.images.of_rows(first_rows), names.of_rows(first_rows), strict=True)
    return {each: {"file_name": name} for each, name in pairs}


def _stated_classes(table: Table) -> dict[Any, Record]:
    """Give the classes by their results' own `category_name`, if all have one."""
    if not len(table) or "category_name" not in table.record(0):
        return {}
    labels = table.categories
    names = {each: table.record(labels.first_row_of(each)).get("category_name") for each in labels.ids}
    return {} if None in names.values() else {each: {"id": each, "name": name} for each, name in names.items()}


def _by_path(dt: Dataset, gt: Dataset, skipped: Images) -> Dataset:
    table, keys, records = dt.annotations, dt.annotations.images, dt.images
    if records:
        require_known_images(table, records, "results' own")
    elif (file_names := _file_names(table)) is not None:
        keys, records = file_names, {name: {"file_name": name} for name in file_names.ids}
    names = {key: ImageName.of(key, records.get(key, {})) for key in keys.ids}
    image_of = _find_all(names, dt, gt)
    unknown = [key for key in names if key not in image_of]
    if unknown and skipped:
        index = ImageIndex({**gt.images, **skipped})
        image_of |= {key: None for key in unknown if index.find(names[key])}
        unknown = [key for key in unknown if key not in image_of]
    if unknown and (gt.lists_all_images or len(unknown) == len(names)):
        theirs = examples(ImageName.of(*each) for each in gt.images.items())
        has_only_ids = not records and len(unknown) == len(names) and all(isinstance(key, int) for key in unknown)
        advice = _IDS_NEED_NAMES if has_only_ids else "Are both for the same split?"
        raise InputMismatchError(
            f"{dt.name} has detections for images that {gt.name} lacks: {len(unknown)} of {len(names)}, such as "
            f"{examples(names[key] for key in unknown)}. The ground truth has {theirs or 'no images'}. Images are "
            f"joined by their files' names. {advice}"
        )
    image_of |= {key: str(names[key].path) for key in unknown}
    images = keys.renamed(image_of.__getitem__)
    table = table.replaced(image_id=images)
    if None in images.code_of:
        table = table.take(rows_where(images.codes != images.code_of[None]))
    own = {image_of[key]: record for key, record in records.items() if image_of.get(key) is not None}
    return dataclasses.replace(dt, annotations=table, images=own)


def _find_all(names: Mapping[Any, ImageName], dt: Dataset, gt: Dataset) -> dict[Any, Any]:
    """Give the ground truth's id for each name that it has an image of."""
    index = ImageIndex(gt.images)
    has_folders = any("/" in str(name.path) for name in names.values())
    image_of: dict[Any, Any] = {}
    name_of: dict[Any, ImageName] = {}
    for key, name in names.items():
        found = index.find(name, has_folders=has_folders)
        if len(found) > 1:
            first, second = (ImageName.of(each, gt.images[each]) for each in found[:2])
            raise InputError(
                f"{gt.name} has several images that {name} of {dt.name} could name: {first} and {second}. Give the "
                "predictions the images' folders, as Ultralytics' text files have them, or give each image a name of "
                "its own"
            )
        for image in found:
            image_of[key] = image
            other = name_of.setdefault(image, name)
            if other.path != name.path and "/" in f"{other.path}{name.path}":
                raise InputMismatchError(f"{dt.name} has both {other} and {name}, and {gt.name} has one such image")
    return image_of


def _with_visibility(table: Table, count: int) -> Table:
    """For a `kpt_shape` of [K, 2], Ultralytics' predictions.json has only x and y."""
    given = table.column(POSE.field)
    if not count or given.values.shape[1:] != (2 * count,) or not given.is_plain():
        return table
    points = np.insert(given.values.reshape(len(table), count, 2), 2, 1, axis=2)
    return table.replaced(keypoints=given._replace(values=points.reshape(len(table), 3 * count)))
