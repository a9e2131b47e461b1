"""The annotations of a `COCO` or an `LVIS`, ours or another library's, as its own methods would give them."""

import itertools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME, Dataset, ReadOptions
from hotcoco._data.table import DictTable, Record, Table, sorted_ids
from hotcoco._utils.errors import warn


def is_coco(value: object) -> bool:
    return hasattr(type(value), "getAnnIds")


def is_lvis(value: object) -> bool:
    return hasattr(type(value), "get_ann_ids") and not is_coco(value)


def ground_truth(coco: Any, options: ReadOptions) -> Dataset:
    ids = coco.getImgIds()
    images = coco.imgs if ids == list(coco.imgs) else {each: coco.imgs.get(each, {"id": each}) for each in ids}
    categories = {category["id"]: category for category in coco.loadCats(coco.getCatIds())}
    name, table = _as_columns(coco, DATASET_NAME, options.fields(is_truth=True))
    if table is None:
        table = _queried(coco, name, sorted_ids(images if options.image_ids is None else options.image_ids))
    table.load(options.fields(is_truth=True))
    return Dataset(name, table, images, categories)


def predictions(coco: Any, options: ReadOptions) -> Dataset:
    if is_lvis(coco):
        return Dataset(RESULTS_NAME, DictTable(RESULTS_NAME, coco.dataset["annotations"]), coco.imgs, coco.cats)
    name, table = _as_columns(coco, RESULTS_NAME, options.fields(is_truth=False))
    if table is None:
        table = _queried(coco, name, list(coco.imgToAnns))
        row_of = dict(zip(coco.anns, itertools.count()))
        table.origin = np.array([row_of.get(record.get("id"), -1) for record in table.records], np.int32)
    table.load(options.fields(is_truth=False))
    return Dataset(name, table, coco.imgs, coco.cats)


def _as_columns(coco: Any, default_name: str, fields: list[str]) -> tuple[str, Table | None]:
    """Ask one of our own objects for its name, and for its columns, which it has until its dicts are seen."""
    name, table = coco._as_columns(fields) if hasattr(coco, "_as_columns") else ("", None)
    return name or default_name, table


def _queried(coco: Any, name: str, image_ids: list[Any]) -> DictTable:
    if not image_ids:  # To `getAnnIds`, no images means all.
        return DictTable(name, [])
    by_image = coco.imgToAnns
    if len(coco.anns) < sum(map(len, by_image.values())):
        listed = itertools.chain.from_iterable(by_image[image] for image in image_ids if image in by_image)
        warn_of_shared_id(DictTable(name, listed), coco.anns)
    return DictTable(name, coco.loadAnns(coco.getAnnIds(imgIds=image_ids)))


def looked_up(table: DictTable, by_id: Mapping[Any, Record], image_ids: Collection[Any]) -> DictTable:
    """Give what a `COCO` finds for these images where annotations share ids: the last one of each id, for all."""
    listed = table.take(table.images.rows_with(table.images.codes_of(sorted_ids(image_ids))))
    warn_of_shared_id(listed, by_id)
    return DictTable(table.name, [by_id[record["id"]] for record in listed.records])


def warn_of_shared_id(table: DictTable, by_id: Mapping[Any, Record]) -> None:
    for row, record in enumerate(table.records):
        if by_id.get(record.get("id"), record) is not record:
            warn(
                f"{table.describe(row)} shares its id with a later annotation, which is scored twice in its place. "
                "Give each annotation an id of its own."
            )
            return
