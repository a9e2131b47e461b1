"""The look-up tables of a `COCO`, from its dataset."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from hotcoco._data.results import id_type_mismatch_note
from hotcoco._data.table import Record
from hotcoco._kernels.io.dicts import group
from hotcoco._utils.errors import warn
from hotcoco._utils.gc import collection_paused
from hotcoco.io.internal import pluck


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


def warn_of_retyped_ids(
    name: str, images: Collection[Any], categories: Collection[Any], used_images: Iterable[Any], used: Iterable[Any]
) -> None:
    """Warn of annotations that say "1" where the dataset lists 1. No evaluation sees them."""
    for field, labels, listed in (("image_id", used_images, images), ("category_id", used, categories)):
        strays = [label for label in labels if label not in listed]
        spellings = set(map(str, listed)) if strays else set()
        for label in strays:
            if str(label) in spellings:
                warn(
                    f"{name}: annotations with {field} {label!r} are left out, "
                    f"since the dataset does not list that id{id_type_mismatch_note(label, listed)}."
                )
                return
