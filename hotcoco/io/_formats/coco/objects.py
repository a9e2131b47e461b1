"""The annotations of a `COCO` or an `LVIS`, ours or another library's, as its own methods would give them."""

import itertools
from collections.abc import Collection
from typing import Any

import numpy as np

from hotcoco._data import fields
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME, Dataset, ReadOptions
from hotcoco._data.table import DictTable, Record, Rows, Table, sorted_ids
from hotcoco._utils.inputs import note_inputs


def is_coco(value: object) -> bool:
    return hasattr(type(value), "getAnnIds")


def is_lvis(value: object) -> bool:
    return hasattr(type(value), "get_ann_ids") and not is_coco(value)


def note_file_of(coco: Any) -> None:
    """Count the file that one of our own objects was loaded from as an input, which no output may replace."""
    if hasattr(coco, "_loaded_from"):
        note_inputs([coco._loaded_from()])


def ground_truth(coco: Any, options: ReadOptions) -> Dataset:
    ids = coco.getImgIds()
    images = coco.imgs if ids == list(coco.imgs) else {each: coco.imgs.get(each, {"id": each}) for each in ids}
    categories = {category["id"]: category for category in coco.loadCats(coco.getCatIds())}
    name, table = _as_columns(coco, DATASET_NAME, options.fields(is_truth=True))
    if table is None:
        wanted = sorted_ids(images if options.image_ids is None else options.image_ids)
        spellings = set(map(str, wanted))
        retyped = [each for each in coco.imgToAnns if each not in images and str(each) in spellings]
        table = _queried(coco, name, wanted + retyped)
    table.load(options.fields(is_truth=True))
    return Dataset(name, with_listed_ids(table, images, categories), images, categories)


def predictions(coco: Any, options: ReadOptions) -> Dataset:
    if is_lvis(coco):
        return Dataset(RESULTS_NAME, DictTable(RESULTS_NAME, coco.dataset["annotations"]), coco.imgs, coco.cats)
    name, table = _as_columns(coco, RESULTS_NAME, options.fields(is_truth=False))
    if table is None:
        table = _queried(coco, name, list(coco.imgToAnns))
        table.origin = _positions_in(coco, table.records)
    table.load(options.fields(is_truth=False))
    return Dataset(name, fields.with_wide_areas(table), coco.imgs, coco.cats)


def _positions_in(coco: Any, records: list[Record]) -> Rows:
    """Find each record's place among all the annotations: by its id, unless some share one."""
    if len(coco.anns) < len(records):
        place_of = {id(record): place for place, record in enumerate(coco.dataset["annotations"])}
        return np.array([place_of.get(id(record), -1) for record in records], np.int32)
    place_of_id = dict(zip(coco.anns, itertools.count()))
    return np.array([place_of_id.get(record.get("id"), -1) for record in records], np.int32)


def _as_columns(coco: Any, default_name: str, wanted: list[str]) -> tuple[str, Table | None]:
    """Ask one of our own objects for its name, and for its columns, which it has until its dicts are seen."""
    name, table = coco._as_columns(wanted) if hasattr(coco, "_as_columns") else ("", None)
    return name or default_name, table


def _queried(coco: Any, name: str, image_ids: list[Any]) -> DictTable:
    if not image_ids:  # To `getAnnIds`, no images means all.
        return DictTable(name, [])
    by_image = coco.imgToAnns
    if len(coco.anns) < sum(map(len, by_image.values())):  # Looking up a shared id would give one annotation for all.
        return DictTable(name, itertools.chain.from_iterable(by_image.get(image, ()) for image in image_ids))
    return DictTable(name, coco.loadAnns(coco.getAnnIds(imgIds=image_ids)))


def with_listed_ids(table: Table, images: Collection[Any], categories: Collection[Any]) -> Table:
    """Give the annotations their images' and categories' ids as the dataset spells them."""
    labels = {
        "image_id": fields.respelled(table.images, images),
        "category_id": fields.respelled(table.categories, categories),
    }
    changed = {field: new for field, new in labels.items() if new is not table.labels(field)}
    return table.replaced(**changed) if changed else table
