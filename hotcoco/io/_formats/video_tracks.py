"""YouTube-VIS's files, which OVIS and SA-Co share. They are COCO's, with videos for images and tracks for objects."""

import os
from collections.abc import Mapping, Sized
from typing import Any

from hotcoco._data import fields, results
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME, Dataset, Origin, Role
from hotcoco._data.shapes import TRACK
from hotcoco._data.table import DictTable, Record, Table
from hotcoco._data.tracks import mean_area
from hotcoco._utils.errors import CONVERSION_ERRORS, ContradictionError, InputError, InputMismatchError, with_context
from hotcoco.io._formats.coco.objects import with_listed_ids
from hotcoco.io._sources.files import name_of
from hotcoco.io._sources.track_files import read_track_file

_ORIGIN = Origin(shape=TRACK.name)
FOR_IMAGES = "For annotations of single images, leave out protocol= (--protocol)"


def holds_tracks(document: object) -> bool:
    """Know parsed ground truth or results. COCO's files may list videos too, but then list their frames as images."""
    if isinstance(document, Mapping) and "videos" in document and "images" not in document:
        return True
    records = document.get("annotations") if isinstance(document, Mapping) else document
    first = records[0] if isinstance(records, list | tuple) and records else None
    return isinstance(first, Mapping) and TRACK.field in first and "image_id" not in first


def read(source: Any, role: Role | None, truth: Dataset | None = None) -> Dataset:
    """Read a file, its parsed JSON, or an object like `YTVOS`."""
    name = RESULTS_NAME if role is Role.PREDICTIONS else DATASET_NAME
    return dataset_of(*opened(getattr(source, "dataset", source), name), role, truth)


def opened(source: Any, name: str) -> tuple[str, Any]:
    """Give a file's name and its contents, with their frames packed. Contents that are parsed already get `name`."""
    return (name_of(source), read_track_file(source)) if isinstance(source, str | os.PathLike) else (name, source)


def dataset_of(name: str, document: Any, role: Role | None, truth: Dataset | None = None) -> Dataset:
    """Read parsed contents. The geometry reads the masks, and holds them against their videos."""
    if role is Role.PREDICTIONS or (role is None and not isinstance(document, Mapping)):
        return _predictions(name, document, truth)
    return _ground_truth(name, document)


def _ground_truth(name: str, document: Any) -> Dataset:
    if not isinstance(document, Mapping):
        raise InputMismatchError(f"{name} is no dataset: results look like this, so are the two files swapped?")
    if "videos" not in document or not (holds_tracks(document) or not document.get("annotations")):
        raise InputMismatchError(f"{name} is not in YouTube-VIS's format: it has no 'videos' with tracks. {FOR_IMAGES}")
    table = _table_of(name, document.get("annotations") or [], is_truth=True)
    videos = _by_id(name, document["videos"], "videos")
    categories = _by_id(name, document.get("categories"), "categories")
    shown = {track["image_id"]: track.get(TRACK.field) for track in table.records}
    for video_id, video in videos.items():
        try:
            videos[video_id] = _with_form(video, shown.get(video_id))
        except CONVERSION_ERRORS as error:
            raise with_context(error, f"{name}: video {video_id!r}") from None
    return Dataset(name, with_listed_ids(table, videos, categories), videos, categories, origin=_ORIGIN)


def _by_id(name: str, records: Any, part: str) -> dict[Any, Record]:
    try:
        by_id = {record["id"]: record for record in records}
    except CONVERSION_ERRORS:
        raise InputError(f"{name}: {part!r} must be a list of objects, each with an 'id'") from None
    for record in records:
        if by_id[record["id"]] != record:
            raise ContradictionError(f"{name}: two {part} have the id {record['id']!r}. Give each an id of its own")
    return by_id


def _with_form(video: Record, frames: Any) -> Record:
    """State the length and the size. Where `length` and `file_names` disagree, an object's frames decide."""
    form = {key: int(video[key]) for key in ("length", "height", "width") if video.get(key) is not None}
    num_files = len(video.get("file_names") or ())
    if num_files and ("length" not in form or (isinstance(frames, Sized) and len(frames) == num_files)):
        form["length"] = num_files
    return {**video, **form}


def _predictions(name: str, document: Any, truth: Dataset | None) -> Dataset:
    records = document.get("annotations") if isinstance(document, Mapping) and "videos" in document else document
    results.require_list(name, records)
    table: Table = results.numbered(_table_of(name, records, is_truth=False))
    if truth is not None:
        table = table.replaced(image_id=fields.respelled(table.images, truth.images))
        for stray in [each for each in table.images.ids if each not in truth.images][:1]:
            track = table.describe(table.images.first_row_of(stray))
            raise InputMismatchError(f"{track} has video_id {stray!r}, but {truth.name} has no video {stray!r}")
    return Dataset(name, table, {}, {}, role=Role.PREDICTIONS, origin=_ORIGIN)


def _table_of(name: str, records: Any, *, is_truth: bool) -> DictTable:
    """Copy the tracks, with COCO's names for their videos and their areas."""
    if not isinstance(records, list | tuple):
        raise InputError(f"{name}: 'annotations' must be a list of tracks")
    copies = []
    for number, record in enumerate(records, 1):
        try:
            if not isinstance(record, Mapping):
                raise TypeError(f"it is a {type(record).__name__}, not an object")
            if "video_id" not in record and "image_id" in record:
                raise ValueError(f"it has no 'video_id', so it is no track. {FOR_IMAGES}")
            areas = record.get("areas") if is_truth else None
            area = None if areas is None or not len(areas) else float(mean_area(areas))
            copies.append({"id": number, **record, "image_id": record["video_id"], "area": area})
        except CONVERSION_ERRORS as error:
            raise with_context(error, f"{name}: the track at index {number - 1}") from None
    table = DictTable(name, copies, unwraps_labels=True)
    table.load(["image_id", "category_id", "id"])
    return table
