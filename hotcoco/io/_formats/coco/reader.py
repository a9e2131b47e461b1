"""COCO's format: a JSON file, its parsed contents, or an object like pycocotools' `COCO`."""

import operator
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._data import fields, results
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME, Dataset, Origin, ReadOptions, Role
from hotcoco._data.shapes import ORIENTED_BOX, TRACK
from hotcoco._data.table import DictTable, Record, Table
from hotcoco._utils.errors import (
    ContradictionError,
    InputError,
    InputMismatchError,
    InputTypeError,
    MissingFieldError,
)
from hotcoco.io._format import Format, Layout, chosen_split, wanted_split
from hotcoco.io._formats import video_tracks
from hotcoco.io._formats.coco import objects as coco_objects
from hotcoco.io._names import is_split_name
from hotcoco.io._sources.folders import files_in, folders_in
from hotcoco.io._sources.scan import Scan, scan_file

_PARTS = ("images", "annotations", "categories")
_SUFFIXES = (".json", ".json.gz")
_NAMES = {"images": "file_name", "categories": "name"}
_LABEL_STUDIO = "in Label Studio's own format. Export the project as COCO, YOLO or Pascal VOC"
_OTHER_FORMATS = {
    ("segments_info",): "for panoptic segmentation. Score it with hotcoco.panoptic (`hotcoco panoptic`)",
    ("data", "annotations"): _LABEL_STUDIO,
    ("data", "predictions"): _LABEL_STUDIO,
    ("annotator", "annotation_id"): _LABEL_STUDIO,
    ("shapes", "imagePath"): "in Labelme's format. Give its file or its folder, and name no other format",
    ("LabelName", "Subcategory"): "Open Images' hierarchy. Give it as the option hierarchy (--hierarchy)",
}


def find(source: Any, options: ReadOptions) -> Layout | None:
    """Find a folder's JSON file. Take anything else as it is, so that reading says what is wrong with it."""
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source):
        return Layout(source)
    folder = os.path.join(source, "annotations")
    files = files_in(source, _SUFFIXES) or (files_in(folder, _SUFFIXES) if os.path.isdir(folder) else [])
    splits = {_split_of(file): file for file in files}
    if not files:  # Roboflow has a folder for each split.
        below = {name: files_in(os.path.join(source, name), _SUFFIXES) for name in folders_in(source)}
        splits = {name: found[0] for name, found in below.items() if len(found) == 1 and is_split_name(name)}
    elif len(files) == 1 and (options.split is None or not any(map(is_split_name, splits))):
        return Layout(files[0])
    elif len(splits) < len(files) or not all(map(is_split_name, splits)) or options.role is Role.PREDICTIONS:
        names = ", ".join(os.path.basename(file) for file in files[:5])
        raise InputError(f"{os.fsdecode(source)} is a directory with the JSON files {names}. Name the one to read")
    if not splits:
        return None
    split = chosen_split(source, splits, options.split or wanted_split(splits, options))
    return Layout(splits[split]).with_split(split, splits)


def _split_of(file: str) -> str:
    """Give `val2017` for instances_val2017.json."""
    return os.path.basename(file).partition(".")[0].rpartition("_")[2]


def read(layout: Layout, options: ReadOptions) -> Dataset:
    source, role = layout.source, layout.role
    if options.wants(TRACK.field) or hasattr(source, "vidToAnns"):
        return video_tracks.read(source, role, options.truth)
    is_object = coco_objects.is_coco(source) or coco_objects.is_lvis(source)
    if is_object:
        coco_objects.note_file_of(source)
    if role is Role.PREDICTIONS and is_object:
        return coco_objects.predictions(source, options)
    if role is Role.TRUTH and coco_objects.is_coco(source):
        return coco_objects.ground_truth(source, options)
    name, found = _opened(source.dataset if is_object else source, options, is_truth=role is not Role.PREDICTIONS)
    if not isinstance(found, Scan) and video_tracks.holds_tracks(found):
        return video_tracks.dataset_of(name, found, role, options.truth if options.keeps_everything else None)
    if role is Role.PREDICTIONS or (role is None and _holds_results(found)):
        return _predictions(RESULTS_NAME if name == DATASET_NAME else name, found, options)
    return _ground_truth(name, found, options)


def _write(export: Any) -> Any:
    from hotcoco.io._formats.coco.writer import files_of  # Here, so that the drop-ins start without it.

    return files_of(export)


FORMAT = Format(find, read, _write)


def _holds_results(found: Any) -> bool:
    header = found.header if isinstance(found, Scan) else found
    if header is None or isinstance(header, list):
        return True
    return _is_scored_dataset(header, found) and not _has_nominal_scores(found)


def _ground_truth(name: str, found: Any, options: ReadOptions) -> Dataset:
    if isinstance(found, Scan) and (found.header is None or not found.table.column("id").is_plain()):
        found = found.parsed() if found.header is not None else []
    refuse_other_formats(name, found)
    header = require_dataset(name, found.header if isinstance(found, Scan) else found)
    images, categories = _index(name, header, "images", "image"), _index(name, header, "categories", "category")
    table = found.table if isinstance(found, Scan) else _objects_of(name, header, options)
    return Dataset(
        name, coco_objects.with_listed_ids(table, images, categories), images, categories, origin=_origin(header)
    )


def _origin(header: Mapping[str, Any]) -> Origin:
    return Origin(header={key: value for key, value in header.items() if key not in _PARTS})


def _predictions(name: str, found: Any, options: ReadOptions) -> Dataset:
    refuse_other_formats(name, found)
    header: Any = found.header if isinstance(found, Scan) else found
    if _is_scored_dataset(header, found):
        images, categories = _index(name, header, "images", "image"), _index(name, header, "categories", "category")
        found = found if isinstance(found, Scan) else header["annotations"]
    else:
        images, categories = {}, {}
        found = found.parsed() if isinstance(found, Scan) and header is not None else found
    if not isinstance(found, Scan):
        results.require_list(name, found)
    table: Table = found.table if isinstance(found, Scan) else DictTable(name, found, unwraps_labels=True)
    table.load(field for field in options.fields(is_truth=False) if field not in ("id", "area"))
    gt = options.truth
    if gt is not None and gt.has_ids and gt.lists_all_images and options.match_by != "name" and not images:
        from hotcoco.io._join import require_images_of  # Here, so that the drop-in starts without it.

        require_images_of(table, gt, {})  # Of several faults, this is the one to hear of first.
    origin = _origin(header if images else {})
    if len(table):
        origin = origin._replace(result_ids=_own_ids(table))
        table = _with_derived_fields(table, found, options)
    return Dataset(name, table, images, categories, role=Role.PREDICTIONS, origin=origin)


def refuse_other_formats(name: str, found: object) -> None:
    """Name JSON of another kind by the keys of its first record."""
    records = found.get("annotations") if isinstance(found, dict) else found
    first = records[0] if isinstance(records, list) and records else found
    if isinstance(first, dict) and "category_id" not in first:
        for keys, what in _OTHER_FORMATS.items():
            if set(keys) <= first.keys():
                raise InputMismatchError(f"{name} is {what}")


def _is_scored_dataset(header: object, found: Any) -> bool:
    """Say whether results come as a whole dataset, with images and categories of their own."""
    if not isinstance(header, dict) or not {"images", "annotations", "categories"} <= header.keys():
        return False
    if isinstance(found, Scan):
        return bool(found.table.column("score").kinds.any())
    records = header["annotations"]
    return isinstance(records, list) and all(hasattr(each, "keys") and "score" in each for each in records[:1])


def _has_nominal_scores(found: Any) -> bool:
    """Know ground truth that has scores, as some tools write it: they are all 1, or it has crowds."""
    table = found.table if isinstance(found, Scan) else DictTable(DATASET_NAME, found["annotations"])
    scores, crowds = table.column("score"), table.column("iscrowd")
    return bool(
        (scores.is_unparsed() | (scores.values == 1)).all() or (~crowds.is_unparsed() & (crowds.values != 0)).any()
    )


def _opened(source: Any, options: ReadOptions, *, is_truth: bool) -> tuple[str, Any]:
    if isinstance(source, str | os.PathLike):
        return scan_file(source, None if options.keeps_everything else options.fields(is_truth=is_truth))
    return DATASET_NAME if is_truth else RESULTS_NAME, source


def require_dataset(name: str, dataset: object) -> dict[str, Any]:
    if not isinstance(dataset, dict):
        hint = _what_a_list_is(dataset) if isinstance(dataset, list) else "not an object"
        raise InputMismatchError(f"annotation file format {type(dataset)} not supported: {name}: {hint}")
    return dataset


def _what_a_list_is(records: list[Any]) -> str:
    if records and isinstance(records[0], dict) and records[0].keys().isdisjoint(("image_id", "score", "scores")):
        return f"it is not in COCO's format, but a list of records with {', '.join(map(repr, records[0]))[:100]}"
    return "results look like this, so are the two files swapped?"


def pluck(records: Iterable[Record], field: str, what: str) -> list[Any]:
    """List one field of each record. `what` names them in an error."""
    try:
        return list(map(operator.itemgetter(field), records))
    except (KeyError, TypeError):
        for number, record in enumerate(records, 1):
            if not isinstance(record, Mapping):
                raise InputTypeError(f"{what} {number} is a {type(record).__name__}, not an object") from None
            if field not in record:
                raise MissingFieldError(f"{what} {record.get('id', f'number {number}')} has no '{field}'") from None
        raise


def _index(name: str, header: dict[str, Any], part: str, what: str) -> dict[Any, Record]:
    for each in _PARTS:
        if each not in header:
            raise InputError(f"{name} has no {each!r}, so it is not COCO ground truth")
    ids = pluck(header[part], "id", f"{name}: {what}") if isinstance(header[part], Collection) else [None]
    if not {type(None), list, dict}.isdisjoint(map(type, ids)):
        raise InputError(f"{name}: {part!r} must be a list of objects, each with a number or a string as its 'id'")
    by_id = dict(zip(ids, header[part], strict=True))
    if len(by_id) < len(ids) and part in _NAMES:
        _require_one_name_for_each_id(name, header[part], by_id, _NAMES[part])
    return by_id


def _require_one_name_for_each_id(
    name: str, records: Iterable[Record], by_id: Mapping[Any, Record], field: str
) -> None:
    """Refuse what merging two files leaves behind: nothing says which of the two an annotation means."""
    for record in records:
        first, last = record.get(field), by_id[record["id"]].get(field)
        if first != last and None not in (first, last):
            raise ContradictionError(
                f"{name}: {first!r} and {last!r} both have the id {record['id']!r}. Give each an id of its own"
            )


def _objects_of(name: str, dataset: dict[str, Any], options: ReadOptions) -> Table:
    if not isinstance(dataset["annotations"], list):
        _index(name, dataset, "annotations", "annotation")  # It refuses what is no collection of objects.
    table = DictTable(name, dataset["annotations"], unwraps_labels=True)
    table.load(options.fields(is_truth=True))
    if not table.column("id").is_plain():
        _index(name, dataset, "annotations", "annotation")  # It refuses what is no id.
    return table


def _own_ids(table: Table) -> NDArray[Any] | None:
    """Read the results' ids. Few files have any, so the first result decides whether they are looked for."""
    first = table.record(0)
    if not isinstance(first, Mapping) or "id" not in first:
        return None
    if table.column("id").is_whole():
        return table.column("id").values.astype(np.int64)
    return np.fromiter((table.record(row).get("id") for row in range(len(table))), object, len(table))


def _with_derived_fields(table: Table, found: Any, options: ReadOptions) -> Table:
    """Give the results their ids and areas, as `loadRes` would, but in columns or in copies of the dicts."""
    if options.geometry.fields(is_truth=False)[0] not in [kind.value for kind in results.ResultKind]:
        return results.numbered(table)  # `loadRes` knows no such shapes, so the geometry gives their areas.
    has_no_shape = results.kind_of(table) in (results.ResultKind.CAPTION, results.ResultKind.UNKNOWN)
    if options.keeps_everything and (has_no_shape or ORIENTED_BOX.is_in(table.record(0))):
        return results.numbered(table)
    if has_no_shape:
        is_oriented = ORIENTED_BOX.is_in(table.record(0))
        hint = '. For oriented boxes, use iou_type="obb" (--iou-type obb)' if is_oriented else ""
        raise InputError(f"{table.describe(0)} has no 'bbox', 'segmentation' or 'keypoints' to score{hint}")
    if (derived := results.with_derived_columns(table, np.int32)) is not None:
        return derived
    records = found.records() if isinstance(found, Scan) else found
    kind = results.kind_of(table)
    if kind is results.ResultKind.MASK:
        records = map(dict, records)
    else:
        records = fields.widened_records(table, records, str(kind.value))
    copies = DictTable(table.name, records, unwraps_labels=True)
    results.add_derived_fields(copies)
    return copies
