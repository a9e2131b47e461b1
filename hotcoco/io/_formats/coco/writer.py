"""COCO's JSON, written. It holds everything."""

from typing import Any

from hotcoco._data.annotations import default_areas
from hotcoco._data.dataset import ClassKey, ImageKey
from hotcoco._data.table import Record
from hotcoco._utils.table_files import json_text
from hotcoco.io._writing.export import Export, Files

_CATEGORY_LISTS = ("pos_category_ids", "neg_category_ids", "not_exhaustive_category_ids")


def files_of(export: Export) -> Files:
    return f"{json_text(coco_of(export))}\n".encode()


def coco_of(export: Export) -> Any:
    """Give a dataset as COCO's JSON. Predictions that have the ids of some ground truth are a list of results."""
    export.require_pixels()
    dataset = export.dataset
    image_id = _image_ids(export)
    category_id, categories = _categories(export)
    records = [
        record | {"image_id": image_id[record["image_id"]], "category_id": category_id[record["category_id"]]}
        for record in export.records
    ]
    if dataset.is_joined or (dataset.has_scores and dataset.image_key is not ImageKey.PATH and not dataset.images):
        pairs = zip(records, export.records, strict=True)
        return [{key: value for key, value in new.items() if key != "id"} | _names(export, old) for new, old in pairs]
    images = [_image(export, each, image_id[each], category_id) for each in export.images]
    if not dataset.has_scores and dataset.class_key is ClassKey.ID:  # What it does not list stays unscored.
        images = [image for image in images if image["id"] in dataset.images or not dataset.lists_all_images]
        categories = [each for each in categories if each["id"] in dataset.categories or not dataset.categories]
    annotations = _completed(export, records)
    return {"info": {}, **export.header, "images": images, "categories": categories, "annotations": annotations}


def _names(export: Export, record: Record) -> Record:
    """Name a result's image and class where their ids are new, so that it still joins the ground truth it came with."""
    names = {}
    if export.dataset.image_key is ImageKey.PATH:
        names["file_name"] = export.file_name(record["image_id"])
    if export.dataset.counts_classes and export.has_names:
        names["category_name"] = export.names[record["category_id"]]
    return names


def _completed(export: Export, records: list[Record]) -> list[Record]:
    """Add what pycocotools needs: an id of its own, a crowd flag and an area."""
    bare = [row for row, record in enumerate(records) if "area" not in record and "bbox" in record]
    for row, area in zip(bare, default_areas(export.table, bare, lambda: export.images), strict=True):
        records[row]["area"] = area
    records = [{"id": number, "iscrowd": 0, **record} for number, record in enumerate(records, 1)]
    if len({record["id"] for record in records}) == len(records):
        return records
    export.note("annotations get new ids, since some shared one", len(records))  # Other tools would keep one of each.
    return [record | {"id": number} for number, record in enumerate(records, 1)]


def _image_ids(export: Export) -> dict[Any, Any]:
    """Keep ids. Stems of digits become their numbers, as in Ultralytics' results, and other stems are counted."""
    if export.dataset.image_key is not ImageKey.PATH:
        return {each: each for each in export.images}
    numbers = {each: int(each) for each in export.images if str(each).isdecimal() and len(str(each)) < 16}
    if len(set(numbers.values())) == len(export.images):
        return numbers
    return {each: at for at, each in enumerate(export.images, 1)}


def _categories(export: Export) -> tuple[dict[Any, Any], list[Record]]:
    """Keep ids. Class numbers count from 1, as in Ultralytics' results, and so do names.

    A number that no object has is listed too, since YOLO's predictions go by the classes' positions.
    """
    if export.dataset.class_key in (ClassKey.ID, ClassKey.LABEL):
        ids = {each: each for each in export.names}
        names = export.names
    else:
        numbers, listed = export.numbered_names()
        ids = {each: number + 1 for each, number in numbers.items()}
        names = dict(enumerate(listed, 1))
    records = {ids[each]: record for each, record in export.dataset.categories.items()}
    return ids, [{**records.get(each, {}), "id": each, "name": name} for each, name in names.items()]


def _image(export: Export, key: Any, image_id: Any, category_id: dict[Any, Any]) -> Record:
    record = {**export.images[key], "id": image_id}
    if export.dataset.image_key is ImageKey.PATH:
        record["file_name"] = export.file_name(key)
    for name in filter(record.get, _CATEGORY_LISTS):
        record[name] = [category_id.get(each, each) for each in record[name]]
    return record
