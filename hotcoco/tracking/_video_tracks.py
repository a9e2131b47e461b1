"""Scoring files in YouTube-VIS's format, where each video is a sequence."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hotcoco._data import fields
from hotcoco._data.dataset import Dataset, Role
from hotcoco._data.tracks import folder_of, misfit_with_videos, tracks_of
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError
from hotcoco.io.internal import is_json_file, video_tracks
from hotcoco.tracking._result import TrackingResult
from hotcoco.tracking._rows import CLASS, FRAME, ID, MASK_SIZE, TrackRows, blank_table
from hotcoco.tracking._scoring import Video, score_videos
from hotcoco.tracking._sources import chosen_names


def has_videos(gt: object) -> bool:
    return {"videos", "annotations"} <= gt.keys() if isinstance(gt, Mapping) else is_json_file(gt)


def score_video_tracks(gt: Any, tracker: Any, names: Iterable[str] | None, classes: list[int] | None) -> TrackingResult:
    truth = video_tracks.read(gt, Role.TRUTH)
    if not len(truth):
        raise InputError(f"{truth.name} has no tracks to score")
    found = video_tracks.read(tracker, Role.PREDICTIONS, truth)
    for side in (truth, found):
        _require_classes(side, truth)
    video_ids = {folder_of(video) or str(key): key for key, video in truth.images.items()}
    if len(video_ids) < len(truth.images):
        video_ids = {str(key): key for key in truth.images}
    readers = {}
    for name in chosen_names(names, video_ids):
        if name not in video_ids:
            raise InputError(f"the sequence {name!r} has no ground truth: it is not in {truth.name}")
        readers[name] = functools.partial(_read, truth, found, video_ids[name])
    result = score_videos(readers, by_class=True, classes=classes)
    result._class_names = {key: str(each.get("name", key)) for key, each in truth.categories.items()}
    return result


def _require_classes(side: Dataset, truth: Dataset) -> None:
    labels = side.annotations.categories
    for label in labels.ids:
        track = side.annotations.describe(labels.first_row_of(label))
        if truth.categories and label not in truth.categories:
            raise InputError(f"{track}: the ground truth has no category {label!r}")
        if not is_whole(label):
            raise InputError(f"{track}: its category_id {label!r} is not a whole number")


def _read(truth: Dataset, found: Dataset, video_id: Any) -> Video:
    gt, tracker = (_rows_of(side, video_id, truth.images) for side in (truth, found))
    return Video(gt, tracker, truth.images[video_id].get("length"), "YouTube-VIS")


def _rows_of(side: Dataset, video_id: Any, videos: Mapping[Any, Any]) -> TrackRows:
    """Give a row to each mask of a video's tracks."""
    labels = side.annotations.images
    own = side.annotations.take(labels.rows_with(labels.codes_of([video_id])))
    rows = np.arange(len(own), dtype=np.int32)
    tracks = tracks_of(own, rows, lambda: videos, quietly=True)
    if misfit := misfit_with_videos(tracks, own, rows, lambda: videos):
        raise InputError(misfit)
    entries = np.flatnonzero(tracks.has_mask)
    owners = tracks.owners()[entries]
    table = blank_table(len(entries))
    table[:, FRAME] = entries - tracks.start[owners] + 1
    table[:, ID] = fields.ids(own, lambda: rows)[owners]
    table[:, CLASS] = np.array(own.categories.as_python())[owners]
    table[:, MASK_SIZE] = tracks.sizes()[entries]
    label = f"{side.name}, video {video_id!r}"
    return TrackRows(table, entries, label, tracks.locate, {CLASS: "category_id"}, tracks.masks)
