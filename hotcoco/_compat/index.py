"""The look-up tables of a `COCO`, from its dataset."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hotcoco._io.results import id_type_mismatch_note
from hotcoco._io.table import Record
from hotcoco._kernels.io.dicts import group
from hotcoco._utils.errors import warn
from hotcoco._utils.gc import collection_paused


def pluck(records: Iterable[Record], field: str, what: str) -> list[Any]:
    """One field of each record. `what` names them in an error."""
    try:
        return list(map(operator.itemgetter(field), records))
    except (KeyError, TypeError):
        for number, record in enumerate(records, 1):
            if not isinstance(record, Mapping):
                raise TypeError(f"{what} {number} is a {type(record).__name__}, not an object") from None
            if field not in record:
                raise KeyError(f"{what} {record.get('id', f'number {number}')} has no '{field}'") from None
        raise


def by_id(records: Iterable[Record], what: str) -> dict[Any, Record]:
    return dict(zip(pluck(records, "id", what), records, strict=True))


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


def index_annotations(dataset: Mapping[str, Any], name: str) -> dict[str, Any]:
    records, what = dataset.get("annotations", ()), f"{name}: annotation"
    image_ids, ids = pluck(records, "image_id", what), pluck(records, "id", what)
    category_ids = pluck(records, "category_id", what) if "categories" in dataset else None
    with collection_paused():
        return index_columns(records, ids, image_ids, category_ids)


def install_index(coco: Any, name: str) -> None:
    """Nothing is assigned unless all of it can be built."""
    tables = index_annotations(coco.dataset, name) | index_header(coco.dataset, name)
    for attribute, table in tables.items():
        setattr(coco, attribute, table)
    warn_of_retyped_ids(name, tables, tables["imgToAnns"], tables["catToImgs"])


def warn_of_retyped_ids(
    name: str, tables: Mapping[str, Any], image_ids: Iterable[Any], category_ids: Iterable[Any]
) -> None:
    """Annotations that say "1" where the dataset lists 1 belong to nothing, and no evaluation sees them."""
    for field, used, listed in (("image_id", image_ids, tables["imgs"]), ("category_id", category_ids, tables["cats"])):
        strays = [label for label in used if label not in listed]
        spellings = set(map(str, listed)) if strays else set()
        for label in strays:
            if str(label) in spellings:
                warn(
                    f"{name}: annotations with {field} {label!r} are left out, "
                    f"since the dataset does not list that id{id_type_mismatch_note(label, listed)}."
                )
                return
