"""COCO's JSON, written."""

import json
from typing import Any

from hotcoco._data.annotations import default_areas
from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError
from hotcoco.io._formats.writing import Export, Files

_CATEGORY_LISTS = ("pos_category_ids", "neg_category_ids")


def files_of(export: Export) -> Files:
    return json.dumps(coco_of(export), default=_plain) + "\n"


def coco_of(export: Export) -> Any:
    """Give a dataset as COCO's JSON. Predictions that have the ids of some ground truth are a list of results."""
    export.require_pixels()
    dataset = export.dataset
    image_id, category_id = _image_ids(export), _category_ids(export)
    records = [
        record | {"image_id": image_id[record["image_id"]], "category_id": category_id[record["category_id"]]}
        for record in export.records
    ]
    if dataset.is_joined or (dataset.has_scores and dataset.has_ids and not dataset.images):
        return [{key: value for key, value in record.items() if key != "id"} for record in records]
    images = [_image(export, each, image_id[each], category_id) for each in export.images]
    categories = [
        {**dataset.categories.get(each, {}), "id": category_id[each], "name": name}
        for each, name in export.names.items()
    ]
    bare = [row for row, record in enumerate(export.records) if "area" not in record and "bbox" in record]
    areas = dict(zip(bare, default_areas(export.table, bare, lambda: export.images), strict=True))
    annotations = [
        {"id": row + 1, "iscrowd": 0, **record, **({"area": areas[row]} if row in areas else {})}
        for row, record in enumerate(records)
    ]
    if len({each["id"] for each in annotations}) < len(annotations):  # Other tools would keep one of each id.
        export.note("annotations get new ids, since some shared one", len(annotations))
        annotations = [each | {"id": number} for number, each in enumerate(annotations, 1)]
    return {"info": {}, "images": images, "categories": categories, "annotations": annotations}


def _image_ids(export: Export) -> dict[Any, Any]:
    """Keep ids. Stems of digits become their numbers, as in Ultralytics' results, and other stems are counted."""
    if export.dataset.has_ids:
        return {each: each for each in export.images}
    numbers = {each: int(each) for each in export.images if str(each).isdecimal() and len(str(each)) < 16}
    if len(set(numbers.values())) == len(export.images):
        return numbers
    return {each: at for at, each in enumerate(export.images, 1)}


def _category_ids(export: Export) -> dict[Any, Any]:
    """Keep ids. Class numbers count from 1, as in Ultralytics' results, and so do names."""
    is_numbered = all(isinstance(each, int) for each in export.names)
    if not export.dataset.counts_classes and (export.dataset.has_ids or is_numbered):
        return {each: each for each in export.names}
    return {each: each + 1 if is_numbered else at for at, each in enumerate(export.names, 1)}


def _image(export: Export, key: Any, image_id: Any, category_id: dict[Any, Any]) -> Record:
    record = export.images[key]
    lists = {
        name: [category_id.get(each, each) for each in record[name]] for name in _CATEGORY_LISTS if record.get(name)
    }
    name = {} if export.dataset.has_ids else {"file_name": export.file_name(key)}
    return {**record, "id": image_id, **name, **lists}


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):  # An RLE's counts.
        return value.decode()
    if not hasattr(value, "tolist"):
        raise InputError(f"a field holds a {type(value).__name__}, which JSON cannot hold")
    return value.tolist()
