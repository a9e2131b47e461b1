"""What the user chooses of a dataset that is written: its images, and the order of its classes."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from hotcoco._data.dataset import ClassKey, Dataset
from hotcoco._data.table import rows_where
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco._utils.files import FilePath
from hotcoco.io._names import path_of, plain_name, without_suffix
from hotcoco.io._sources.tables.opening import read_sheet


def with_images(dataset: Dataset, wanted: FilePath | Iterable[Any]) -> Dataset:
    """Keep the images with these ids, or those that a table's `image_id` or `file_name` lists."""
    table = dataset.annotations
    known = {each: {"id": each} for each in table.images.ids} | dict(dataset.images)
    by_id = {str(each): each for each in known}
    by_path = defaultdict(list)
    for each, record in known.items():
        by_path[path_of(each, record)].append(each)

    kept = set()
    for image_id, file_name in _listed_images(wanted):
        named = by_path.get(without_suffix(file_name), []) if file_name else []
        if len(named) == 1:  # A spreadsheet turns the id 0001 into 1, but leaves a file's name as it is.
            kept.add(named[0])
        elif str(image_id) in by_id:
            kept.add(by_id[str(image_id)])
        elif dataset.images:  # Results have no list of images, and may have no detection in this one.
            shown = file_name if image_id is None else image_id
            raise InputError(f"image_ids= (--image-ids) has {shown!r}, which is no image of {dataset.name}")
    rows = rows_where(table.images.positions_among(table.images.codes_of(kept & table.images.code_of.keys())) >= 0)
    images = {each: record for each, record in dataset.images.items() if each in kept}
    return dataclasses.replace(dataset, annotations=table.take(rows), images=images)


def _listed_images(wanted: FilePath | Iterable[Any]) -> list[tuple[Any, Any]]:
    """Give each image's id and file name, of which one may be None."""
    if not isinstance(wanted, Iterable | os.PathLike):
        raise InputTypeError(f"image_ids must be a list of ids or a table's path, not {wanted!r}")
    if not isinstance(wanted, str | os.PathLike):
        images = [(each.item() if hasattr(each, "item") else each, None) for each in wanted]
    else:
        sheet = read_sheet(wanted)
        keys = [sheet.find("image id"), sheet.find("file name")]
        if not any(keys):
            raise sheet.lacks("column 'image_id' or 'file_name'")
        ids, file_names = (sheet.words(key) if key else [None] * len(sheet) for key in keys)
        images = list(zip(ids, file_names, strict=True))
    if not images:
        raise InputError("image_ids= (--image-ids) lists no image, so there is nothing to write")
    return images


def with_class_order(dataset: Dataset, names: dict[Any, str], order: dict[Any, str]) -> Dataset:
    """Give the classes, which have `names`, the numbers of `order`. Those that it lacks come after its own."""
    number_of = {name: number for number, name in order.items()}
    if not all(isinstance(number, int) and number >= 0 for number in order):
        raise InputError("to number the classes, names= (--names) must list them in order")
    unclaimed = {plain_name(name): number for name, number in number_of.items() if name not in names.values()}
    categories = {number: {"id": number, "name": name} for number, name in sorted(order.items())}
    following = max(order, default=-1) + 1
    numbers: dict[Any, int] = {}
    for each, name in names.items():
        if order.get(each) == name:
            number = each
        elif name in number_of:
            number = number_of[name]
        else:
            number = unclaimed.pop(plain_name(name), following)
        if number in numbers.values():
            raise InputError(f"{dataset.name} has two classes named {name!r}, so their numbers are unclear. Rename one")
        following = max(following, number + 1)
        numbers[each] = number
        categories[number] = {**dataset.categories.get(each, {}), "id": number, "name": order.get(number, name)}
    table = dataset.annotations.replaced(category_id=dataset.annotations.categories.renamed(numbers.get))
    return dataclasses.replace(dataset, annotations=table, categories=categories, class_key=ClassKey.INDEX)
