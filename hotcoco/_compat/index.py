"""The look-up tables of a `COCO`, from its dataset."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hotcoco._data.table import Record
from hotcoco._kernels.io.dicts import group
from hotcoco._utils.gc import collection_paused
from hotcoco.io.internal import pluck, warn_of_retyped_ids


def by_id(records: Iterable[Record], what: str) -> dict[Any, Record]:
    try:
        return {record["id"]: record for record in records}
    except (KeyError, TypeError):
        pluck(records, "id", what)  # Its error names the record.
        raise


def index_header(header: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {
        "imgs": by_id(header.get("images", ()), f"{name}: image"),
        "cats": by_id(header.get("categories", ()), f"{name}: category"),
    }


def index_columns(
    records: Sequence[Record], ids: Iterable[Any], image_ids: Sequence[Any], category_ids: Sequence[Any] | None
) -> dict[str, Any]:
    return {
        "anns": dict(zip(ids, records, strict=True)),
        "imgToAnns": group(image_ids, records),
        "catToImgs": defaultdict(list) if category_ids is None else group(category_ids, image_ids),
    }


def index_annotations(dataset: Mapping[str, Any], name: str, as_loaded: list[Record] | None = None) -> dict[str, Any]:
    """Index the annotations under their ids, or under those of their twins in `as_loaded`."""
    records, what = dataset.get("annotations", ()), f"{name}: annotation"
    labelled = records if as_loaded is None else as_loaded
    image_ids, ids = pluck(labelled, "image_id", what), pluck(labelled, "id", what)
    category_ids = pluck(labelled, "category_id", what) if "categories" in dataset else None
    with collection_paused():
        return index_columns(records, ids, image_ids, category_ids)


def install_index(coco: Any, name: str) -> None:
    """Nothing is assigned unless all of it can be built."""
    tables = index_annotations(coco.dataset, name) | index_header(coco.dataset, name)
    for attribute, table in tables.items():
        setattr(coco, attribute, table)
    warn_of_retyped_ids(name, tables["imgs"], tables["cats"], tables["imgToAnns"], tables["catToImgs"])
