"""A `Dataset` as it is pickled: dicts, lists and arrays, with no class of ours among them."""

from collections.abc import Mapping
from typing import Any

from hotcoco._data.array_table import ArrayTable, Places
from hotcoco._data.dataset import ClassKey, Dataset, ImageKey, Origin, Role, Units
from hotcoco._data.file_table import FileTable, Outlines, ScannedAnnotations
from hotcoco._data.table import Categorical, Column, DictTable, Table
from hotcoco._utils.errors import InputError

FORMAT = 2  # The first had no number: it was the attributes themselves.
_PLAIN = ("name", "images", "categories", "lists_all_categories", "lists_all_images")
_KEYS = {"role": Role, "image_key": ImageKey, "class_key": ClassKey, "units": Units}
_OF_EVERY_TABLE = ("origin", "boxes_stand_for_masks", "box_format", "masks_are_checked")

State = dict[str, Any]


def dataset_to_state(dataset: Dataset) -> State:
    plain = {name: getattr(dataset, name) for name in _PLAIN}
    keys = {name: getattr(dataset, name).value for name in _KEYS}
    origin = dataset.origin._asdict()
    return {"format": FORMAT, **plain, **keys, "origin": origin, "annotations": _table_to_state(dataset.annotations)}


def dataset_from_state(state: State) -> Dataset:
    plain = {name: state[name] for name in _PLAIN}
    if "format" not in state:
        return Dataset(annotations=state["annotations"], **plain, **_keys_of_format_1(state))
    if state["format"] > FORMAT:
        raise InputError("this Dataset was pickled by a later version of hotcoco. Upgrade hotcoco to open it")
    keys: State = {name: kind(state[name]) for name, kind in _KEYS.items()}
    origin = Origin(**state["origin"])
    return Dataset(annotations=_table_from_state(state["annotations"]), origin=origin, **plain, **keys)


def _keys_of_format_1(state: State) -> State:
    table = state["annotations"]
    role = Role.PREDICTIONS if state["has_scores"] else Role.TRUTH
    are_numbers = all(isinstance(each, int) for each in [*state["categories"], *table.categories.ids])
    if not state["counts_classes"] and not isinstance(table, ArrayTable):
        class_key = ClassKey.ID
    elif not are_numbers:
        class_key = ClassKey.NAME
    else:
        class_key = ClassKey.INDEX if state["counts_classes"] else ClassKey.LABEL
    return {
        "role": Role.JOINED if state["is_joined"] else role,
        "image_key": ImageKey.ID if state["has_ids"] else ImageKey.PATH,
        "class_key": class_key,
        "units": Units.PIXELS if state["in_pixels"] else Units.FRACTIONS,
        "origin": Origin(defaults=state["defaults"]),
    }


def _table_to_state(table: Table) -> State:
    state = {name: getattr(table, name) for name in ("name", *_OF_EVERY_TABLE)}
    state |= _columns_to_state(table._columns, table._labels)
    if isinstance(table, DictTable):
        return state | {"records": list(table.records)}
    if isinstance(table, FileTable):
        scanned = table._annotations
        if scanned.scan_again is not None:
            scanned = scanned.in_full._annotations
        return state | {"outlines": tuple(scanned.outlines), "file": _columns_to_state(scanned.columns, scanned.labels)}
    assert isinstance(table, ArrayTable)
    if isinstance(table._locate, Places):
        return state | {"places": vars(table._locate)}
    return state | {"descriptions": [table.describe(row) for row in range(len(table))], "origin": None}


def _table_from_state(state: State) -> Table:
    columns, labels = _columns_from_state(state)
    table: Table
    if "records" in state:
        table = DictTable(state["name"], state["records"], unwraps_labels=True)
    elif "outlines" in state:
        in_file = _columns_from_state(state["file"])
        table = FileTable(ScannedAnnotations(state["name"], *in_file, Outlines(*state["outlines"]), True, None))
    else:
        locate = Places(**state["places"]) if "places" in state else state["descriptions"].__getitem__
        table = ArrayTable(state["name"], labels["image_id"], labels["category_id"], {}, locate)
    table = table.replaced(**columns).replaced(**labels)
    for name in _OF_EVERY_TABLE:
        setattr(table, name, state[name])
    return table


def _columns_to_state(columns: Mapping[str, Column], labels: Mapping[str, Categorical]) -> State:
    return {
        "columns": {field: tuple(column) for field, column in columns.items()},
        "labels": {field: (each.codes, each.code_of) for field, each in labels.items()},
    }


def _columns_from_state(state: State) -> tuple[dict[str, Column], dict[str, Categorical]]:
    columns = {field: Column(*arrays) for field, arrays in state["columns"].items()}
    labels = {field: Categorical(*parts) for field, parts in state["labels"].items()}
    return columns, labels
