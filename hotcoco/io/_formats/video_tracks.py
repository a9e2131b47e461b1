"""YouTube-VIS's files, which OVIS and SA-Co share: videos, and tracks that have a mask or null for each frame."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, with_context
from hotcoco.io._sources.files import name_of, read_json


class Track(NamedTuple):
    id: int  # A result's is its place in its file, from 1.
    category_id: int
    segmentations: list[Any]


class VideoTracks(NamedTuple):
    name: str
    size: list[int]  # Height, width.
    length: int
    gt: list[Track]
    results: list[Track]


class VideoDataset(NamedTuple):
    gt_name: str
    results_name: str
    videos: list[VideoTracks]
    class_names: dict[int, str]


def holds_videos(gt: object) -> bool:
    if isinstance(gt, Mapping):
        return {"videos", "annotations"} <= gt.keys()
    return isinstance(gt, str | os.PathLike) and name_of(gt).lower().endswith((".json", ".json.gz"))


def read_videos(gt: Any, results: Any) -> VideoDataset:
    """Read the ground truth and the results, each from a path or from its parsed JSON."""
    gt_name, document = _loaded(gt, "gt")
    try:
        videos = {record["id"]: _video(record) for record in document["videos"]}
        class_names = {each["id"]: str(each.get("name", each["id"])) for each in document.get("categories", [])}
        annotations = document["annotations"]
    except (*CONVERSION_ERRORS, AttributeError) as error:
        raise with_context(error, f"{gt_name} is not in YouTube-VIS's format") from None
    if len({video.name for video in videos.values()}) < len(videos):
        videos = {key: video._replace(name=str(key)) for key, video in videos.items()}
    _add_tracks(annotations, gt_name, videos, class_names, is_gt=True)
    results_name, tracks = _loaded(results, "tracker")
    _add_tracks(tracks, results_name, videos, class_names, is_gt=False)
    return VideoDataset(gt_name, results_name, list(videos.values()), class_names)


def _loaded(source: Any, role: str) -> tuple[str, Any]:
    return (name_of(source), read_json(source)) if isinstance(source, str | os.PathLike) else (role, source)


def _video(record: Mapping[str, Any]) -> VideoTracks:
    """A video is named after the folder of its frames."""
    files = record.get("file_names")
    name = str(files[0]).partition("/")[0] if files else str(record["id"])
    length = len(files) if files else int(record["length"])
    return VideoTracks(name, [int(record["height"]), int(record["width"])], length, [], [])


def _add_tracks(
    records: Any, name: str, videos: Mapping[Any, VideoTracks], class_names: Mapping[int, str], *, is_gt: bool
) -> None:
    if not isinstance(records, list):
        raise InputError(f"{name} must hold a list of tracks, with video_id, category_id and segmentations")
    for position, record in enumerate(records):
        try:
            video_id, category_id, masks = record["video_id"], record["category_id"], record["segmentations"]
            if video_id not in videos:
                raise ValueError(f"the ground truth has no video {video_id!r}")
            if class_names and category_id not in class_names:
                raise ValueError(f"the ground truth has no category {category_id!r}")
            video = videos[video_id]
            if len(masks) != video.length:
                raise ValueError(
                    f"it has {len(masks)} segmentations, but the video {video.name!r} has {video.length} frames, so "
                    f"frame {1 + min(len(masks), video.length)} is on one side only. Write null for a frame without one"
                )
            track_id = record.get("id", position + 1) if is_gt else position + 1
            (video.gt if is_gt else video.results).append(Track(int(track_id), int(category_id), list(masks)))
        except CONVERSION_ERRORS as error:
            raise with_context(error, f"{name}: the track at index {position}") from None
