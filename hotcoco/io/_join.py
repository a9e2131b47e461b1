"""Giving predictions the ground truth's images, classes and units: by id, or by name."""

import dataclasses
import numbers
import os
import re
import reprlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from hotcoco._data import units
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import Dataset, ImageKey, ReadOptions, Role
from hotcoco._data.fields import keypoint_count
from hotcoco._data.results import require_known_images
from hotcoco._data.table import Categorical, Record, Table, sorted_ids
from hotcoco._utils.errors import InputError, InputMismatchError, warn
from hotcoco.io._names import composed, is_whole_number, names_by_label, stem_of

_BY_NAME = 'To join images by file name and classes by name, use match_by="name" (--match-by name).'
_COCO_IDS = [each for each in range(1, 91) if each not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def joined(dt: Dataset, gt: Dataset, options: ReadOptions) -> Dataset:
    """Give the predictions as the ground truth would name and measure them."""
    if dt.image_key is ImageKey.POSITION and dt.role is Role.PREDICTIONS:
        dt = _in_step_with(gt, dt)
    if gt.has_ids and dt.has_ids and options.match_by != "name":
        _require_same_ids(dt, gt, options)
        table, images, by_name = dt.annotations, dt.images, _has_names_for_ids(dt) or _has_names_for_ids(gt)
    else:
        image_of, by_name = _image_ids(dt, gt), True
        table = dt.annotations.replaced(image_id=dt.annotations.images.renamed(image_of.__getitem__))
        images = {image_of[each]: record for each, record in dt.images.items() if each in image_of}
    if options.names is not None and not options.has_category_map and _is_numbered_by_the_model(dt, gt):
        table = table.replaced(category_id=_by_given_names(dt, table, gt, names_by_label(options.names)))
    elif by_name and not options.has_category_map:
        table = table.replaced(category_id=_categories(dt, table, gt))
    if by_name and options.geometry.batch_key == "keypoints":
        table = _with_visibility(table, keypoint_count(gt.annotations))
    dt = dataclasses.replace(dt, annotations=table)
    if dt.in_pixels == gt.in_pixels:
        return dt
    sized = {**images, **{each: record for each, record in gt.images.items() if units.size_of(record)}}
    return units.in_pixels(dt, sized) if gt.in_pixels else units.boxes_in_fractions(dt, sized, gt.name)


def _in_step_with(gt: Dataset, dt: Dataset) -> Dataset:
    """Pair predictions with targets by position. A file's order of images is too easily another than the loader's."""
    if gt.image_key is not ImageKey.POSITION:
        raise InputError(f"{dt.name} do not say which images of {gt.name} they are for: give each an 'image_id'")
    if len(dt.images) != len(gt.images):
        raise InputError(
            f"there are {len(dt.images)} predictions but {len(gt.images)} targets: give one for each image"
        )
    table = dt.annotations.replaced(image_id=dt.annotations.images.renamed(list(gt.images).__getitem__))
    return dataclasses.replace(dt, annotations=table, images={}, image_key=ImageKey.ID)


def _with_visibility(table: Table, count: int) -> Table:
    """For a `kpt_shape` of [K, 2], Ultralytics' predictions.json has only x and y."""
    given = table.column("keypoints")
    if given.values.shape[1:] != (2 * count,) or not given.is_plain():
        return table
    points = np.insert(given.values.reshape(len(table), count, 2), 2, 1, axis=2)
    return table.replaced(keypoints=given._replace(values=points.reshape(len(table), 3 * count)))


def _has_names_for_ids(dataset: Dataset) -> bool:
    """Know a data frame that names its classes."""
    categories = dataset.categories.items()
    return not dataset.lists_all_categories and any(each == record.get("name") for each, record in categories)


def _require_same_ids(dt: Dataset, gt: Dataset, options: ReadOptions) -> None:
    conflict = _conflict(dt.images or _first_image(dt.annotations), gt.images, "file_name", "image")
    if conflict is None and not (options.has_category_map or _has_names_for_ids(dt) or _has_names_for_ids(gt)):
        conflict = _conflict(dt.categories, gt.categories, "name", "class")
    message = conflict and f"{dt.name} and {gt.name} {conflict}. {_BY_NAME}"
    try:
        if gt.lists_all_images or gt.images.keys().isdisjoint(dt.annotations.images.ids):
            require_known_images(dt.annotations, gt.images)
    except InputMismatchError as error:
        raise InputMismatchError(f"{error} {message}" if message else str(error)) from None
    if message and options.match_by is None:
        warn(message)


def _first_image(table: Table) -> dict[Any, Record]:
    """Give what the first result says of its image. Ultralytics' results have a `file_name`."""
    return {table.images.ids[table.images.codes[0]]: table.record(0)} if len(table) else {}


def require_images_of(table: Table, gt: Dataset) -> None:
    """Refuse results whose ids the ground truth lacks, and say so if they are the stems of its files."""
    try:
        require_known_images(table, gt.images)
    except InputMismatchError as error:
        if not all(map(_ImageIndex(gt).has_file, table.images.ids)):
            raise
        raise InputMismatchError(f"{error} The ids look like the files' names. {_BY_NAME}") from None


def _conflict(ours: Mapping[Any, Record], theirs: Mapping[Any, Record], key: str, what: str) -> str | None:
    """Find a name that has another id on the other side."""
    moved = {
        name: each
        for each, record in (() if ours is theirs else ours.items())
        if isinstance(name := record.get(key), str) and name != theirs.get(each, {}).get(key)
    }
    for each, record in theirs.items() if moved else ():
        if isinstance(name := record.get(key), str) and name in moved:
            return f"give the {what} {name!r} different ids, {moved[name]!r} and {each!r}"
    return None


class _ImageIndex:
    """Finds a dataset's images by file name, by stem, or by the number that Ultralytics makes of a stem of digits."""

    def __init__(self, dataset: Dataset) -> None:
        self._name = dataset.name
        self._by_name: dict[str, list[Any]] = defaultdict(list)
        self._by_stem: dict[str | int, list[Any]] = defaultdict(list)
        for each, record in dataset.images.items():
            name = _file_name(each, record)
            self._by_name[name].append(each)
            self._by_stem[stem := stem_of(name)].append(each)
            if is_whole_number(stem):
                self._by_stem[int(stem)].append(each)
            elif stem == os.path.basename(name) and "file_name" in record:  # A suffix such as .dcm.
                self._by_stem[stem.rpartition(".")[0]].append(each)

    def has_file(self, name: Any) -> bool:
        """Say whether this names a file, and is not merely an id of another type."""
        found = self._by_stem.get(stem_of(name) if isinstance(name, str) else name, [])
        return any(str(each) != str(name) for each in found)

    def find(self, name: Any) -> Any:
        """Give an image's id, or None."""
        found = self._by_name.get(name) or self._by_stem.get(stem_of(name) if isinstance(name, str) else name, [])
        if len(found) > 1:
            raise InputError(
                f"{self._name} has several images that {name!r} could name, with the ids {found[0]!r} and "
                f"{found[1]!r}. Give each image a file name of its own, whatever its folder and suffix"
            )
        return found[0] if found else None


def _file_name(image_id: Any, record: Record) -> str:
    """LVIS has only the URL."""
    return str(record.get("file_name") or record.get("coco_url") or image_id).replace("\\", "/")


def _image_names(dt: Dataset) -> dict[Any, Any]:
    """Give the name of each image that has detections. Ultralytics' results have it in each record."""
    table = dt.annotations
    if dt.images:
        require_known_images(table, dt.images, "results' own")
        return {each: _file_name(each, dt.images[each]) for each in table.images.ids}
    if len(table) and "file_name" in table.record(0):
        _, first_rows = np.unique(table.images.codes, return_index=True)
        ids = table.images.of_rows(first_rows.astype(np.int32))
        names = (table.record(row).get("file_name") for row in first_rows.tolist())
        return {each: name if isinstance(name, str) else each for each, name in zip(ids, names, strict=True)}
    return {each: each for each in table.images.ids}


def _image_ids(dt: Dataset, gt: Dataset) -> dict[Any, Any]:
    index, names = _ImageIndex(gt), _image_names(dt)
    found = {each: index.find(name) for each, name in names.items()}
    unknown = [each for each, image in found.items() if image is None]
    if unknown and (gt.lists_all_images or len(unknown) == len(found)):
        ours = _examples(names[each] for each in unknown)
        theirs = _examples(_file_name(*each) for each in gt.images.items())
        raise InputMismatchError(
            f"{dt.name} has detections for images that {gt.name} lacks: {len(unknown)} of {len(found)}, such as "
            f"{ours}. The ground truth has {theirs or 'no images'}. Images are joined by their files' names, without "
            "folder and suffix. Are both for the same split?"
        )
    return found | {each: stem_of(names[each]) for each in unknown}


def _examples(names: Iterable[Any]) -> str:
    return ", ".join(repr(name) for name, _ in zip(names, range(3), strict=False))


def _categories(dt: Dataset, table: Table, gt: Dataset) -> Categorical:
    """Give the ground truth's id for each detection's class."""
    labels, ours, theirs = table.categories, _class_names(dt), _class_names(gt)
    if ours and theirs:
        return _by_class_name(labels, ours, theirs, dt, gt)
    if not _are_numbers(labels):
        names = [label for label in labels.ids if label not in gt.categories]
        if names and not theirs and gt.counts_classes:
            raise InputError(
                f"{dt.name} names its classes, such as {_examples(names)}, but {gt.name} only numbers them. "
                "Give their names with names= (--names)"
            )
        id_of = {_plain(name): each for each, name in theirs.items()} | {name: each for each, name in theirs.items()}
        found = {name: id_of.get(name, id_of.get(_plain(str(name)), name)) for name in names}
        return labels.renamed(lambda label: found.get(label, label))
    if dt.counts_classes:
        return _by_position(table, gt)
    if not gt.counts_classes or isinstance(table, ArrayTable):  # Arrays and frames have the ground truth's own labels.
        return labels
    return _by_position(table.replaced(category_id=_class_numbers(table, gt)), gt)


def _are_numbers(labels: Categorical) -> bool:
    return all(isinstance(label, numbers.Real) and label % 1 == 0 for label in labels.ids)


def _is_numbered_by_the_model(dt: Dataset, gt: Dataset) -> bool:
    """Say whether the user's names can only be for COCO results, since the ground truth has ids and names."""
    if gt.counts_classes or dt.counts_classes or dt.categories or isinstance(dt.annotations, ArrayTable):
        return False
    return gt.lists_all_categories and bool(_class_names(gt)) and _are_numbers(dt.annotations.categories)


def _by_given_names(dt: Dataset, table: Table, gt: Dataset, names: Mapping[Any, str]) -> Categorical:
    """Join results such as Ultralytics' predictions.json by the model's class names."""
    labels, theirs = table.categories, _class_names(gt)
    if 0 in names:  # They count the classes. Any other keys are the results' own ids.
        number_of = {_plain(name): number for number, name in names.items()}
        objects = gt.annotations.categories.renamed(lambda each: number_of.get(_plain(theirs.get(each, ""))))
        classes = {number: {"id": number} for number in names}
        numbered = dataclasses.replace(gt, annotations=gt.annotations.replaced(category_id=objects), categories=classes)
        own_ids = {label: number_of.get(_plain(theirs.get(label, "")), -1) for label in labels.ids}
        labels = _class_numbers(table, numbered, own_ids)
    return _by_class_name(labels, names, theirs, dt, gt)


def _class_names(dataset: Dataset) -> dict[Any, str]:
    return {each: str(record["name"]) for each, record in dataset.categories.items() if "name" in record}


def _plain(name: str) -> str:
    """Formats that allow no space in a name have `traffic-light` or `traffic_light`."""
    return re.sub(r"[\s_-]+", " ", composed(name)).strip().casefold()


def _by_class_name(
    labels: Categorical, ours: Mapping[Any, str], theirs: Mapping[Any, str], dt: Dataset, gt: Dataset
) -> Categorical:
    if ours == theirs:
        return labels
    id_of = {name: each for each, name in theirs.items()}
    spellings = {_plain(name): name for name in id_of.keys() - set(ours.values())}
    ours = {label: name if name in id_of else spellings.get(_plain(name), name) for label, name in ours.items()}
    used = {ours[label] for label in labels.ids if label in ours}
    if len(id_of) < len(theirs):
        for name in {name for each, name in theirs.items() if id_of[name] != each} & used:
            raise InputError(f"{gt.name} has two classes named {name!r}. Rename one, or use category_map")
    strays, unclaimed = sorted(used - id_of.keys()), sorted(id_of.keys() - set(ours.values()))
    if strays and unclaimed and not gt.lists_all_categories:  # Otherwise any unknown category has its warning.
        warn(
            f"{dt.name} has classes that {gt.name} lacks, such as {_examples(strays)}, and lacks its "
            f"{_examples(unclaimed)}. Classes are joined by name. If these are the same, use category_map."
        )
    return labels.renamed(lambda label: id_of.get(ours[label], ours[label]) if label in ours else str(label))


def _by_position(table: Table, gt: Dataset) -> Categorical:
    """Take class numbers as positions among the ground truth's classes."""
    labels = table.categories
    if (gt.counts_classes or not gt.lists_all_categories) and all(isinstance(each, int) for each in gt.categories):
        return labels
    order = list(gt.categories) if gt.counts_classes else sorted_ids(gt.categories)
    for label in labels.ids:
        if not 0 <= label < len(order):
            raise InputError(
                f"{table.describe(labels.first_row_of(label))} has class {label}, but {gt.name} has only {len(order)} "
                "classes. Give the predictions' class names with names= (--names), or use category_map"
            )
    if not gt.lists_all_categories and labels.ids:
        warn(
            f"{table.name} numbers its classes, and {gt.name} only names them, so the numbers are taken to follow the "
            f"alphabet: {reprlib.repr(order)}. Give the model's classes in order with names= (--names)."
        )
    return labels.renamed(lambda label: order[int(label)])


def _class_numbers(table: Table, gt: Dataset, own_ids: dict[Any, int] | None = None) -> Categorical:
    """Undo the numbering of Ultralytics' predictions.json, which has been of three kinds.

    `own_ids` is a fourth: the class of each label, if the results have the ground truth's ids after all.
    """
    labels = table.categories
    is_numbered = all(isinstance(each, int) for each in gt.categories)
    known: Collection[Any] = gt.categories if is_numbered else range(len(gt.categories))
    numberings = {
        "the class number plus 1": {label: int(label) - 1 for label in labels.ids},
        "the class number": {label: int(label) for label in labels.ids},
    }
    if set(labels.ids) <= set(_COCO_IDS) and (len(known) == len(_COCO_IDS) or not gt.lists_all_categories):
        numberings["COCO's own id"] = {label: _COCO_IDS.index(label) for label in labels.ids}
    if own_ids is not None:
        numberings["the ground truth's id"] = own_ids

    def is_possible(classes: Collection[int]) -> bool:
        return all(each in known if gt.lists_all_categories else each >= 0 for each in classes)

    possible = {name: each for name, each in numberings.items() if is_possible(each.values())} or numberings
    usual, *others = possible
    if others and (fits := _fits(table, gt, possible, is_numbered)) and max(fits.values()) > 2 * fits[usual] + 5:
        best = max(fits, key=fits.__getitem__)
        warn(
            f"{table.name}: category_id is taken as {best}, which fits {gt.name} far better than {usual}. "
            "To say what it means yourself, use category_map (--category-map)."
        )
        usual = best
    return labels.renamed(possible[usual].__getitem__)


def _fits(table: Table, gt: Dataset, numberings: Mapping[str, Mapping[Any, int]], is_numbered: bool) -> dict[str, int]:
    """Count, for each numbering, the images that have an object of their best detection's class."""
    objects, position = gt.annotations, {each: each if is_numbered else at for at, each in enumerate(gt.categories)}
    rows = np.arange(len(objects), dtype=np.int32)
    present = set(zip(objects.images.of_rows(rows), map(position.get, objects.categories.of_rows(rows)), strict=True))
    scores, best_score = table.column("score").values, np.full(len(table.images.ids), -np.inf)
    np.fmax.at(best_score, table.images.codes, scores)
    rows = np.flatnonzero(scores == best_score[table.images.codes]).astype(np.int32)
    best = dict(zip(table.images.of_rows(rows), table.categories.of_rows(rows), strict=True))
    return {
        name: sum((image, class_of[label]) in present for image, label in best.items())
        for name, class_of in numberings.items()
    }
