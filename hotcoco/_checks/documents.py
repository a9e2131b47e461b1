"""Ground truth as records, for the checks that read each one."""

from collections.abc import Mapping
from typing import Any

from hotcoco._checks.dataset import Document
from hotcoco._data.dataset import DATASET_NAME
from hotcoco._protocols.settings import read_options, settings_for, split_options
from hotcoco._utils.errors import InputError
from hotcoco.io.internal import (
    STANDARD_INPUT,
    coco_objects,
    is_json_file,
    name_of,
    read_json,
    readers,
    refuse_other_formats,
    require_dataset,
    video_tracks,
)

_PARTS = ("images", "categories", "annotations")
_PARTS_OF_TRACKS = ("videos", "categories", "annotations")


def document_of(gt: Any, iou_type: str | None, options: Mapping[str, Any]) -> tuple[object, Document]:
    """Give a source that can be read again, and its records. COCO's are taken as they stand, flaws and all."""
    is_stdin, name = isinstance(gt, str) and gt == STANDARD_INPUT, DATASET_NAME
    if coco_objects.is_coco(gt) or coco_objects.is_lvis(gt):
        parsed = gt.dataset
    elif is_stdin or (options.get("gt_format") in (None, "coco") and is_json_file(gt)):
        name, parsed = name_of(gt), read_json(gt)
    elif isinstance(gt, dict):
        parsed = gt
    else:
        return gt, _by_reader(gt, iou_type, options)
    refuse_other_formats(name, parsed)
    has_tracks = video_tracks.holds_tracks(require_dataset(name, parsed))
    keys = _PARTS_OF_TRACKS if has_tracks else _PARTS
    parts: list[Any] = [parsed.get(part) for part in keys]
    for part, records in zip(keys, parts, strict=True):
        if not isinstance(records, list | tuple) or not all(isinstance(record, Mapping) for record in records):
            raise InputError(f"{name} has no list of objects under {part!r}, so it is not COCO ground truth")
    if has_tracks:
        parts[-1] = [{**track, "image_id": track.get("video_id")} for track in parts[-1]]
    return parsed if is_stdin else gt, Document(*parts)


def _by_reader(gt: object, iou_type: str | None, options: Mapping[str, Any]) -> Document:
    scoring, reading = split_options(options)
    settings = settings_for(scoring.pop("protocol", "coco"), iou_type, scoring)
    truth = readers.read_ground_truth(gt, read_options(settings, reading))
    annotations = list(map(truth.annotations.record, range(len(truth.annotations))))
    return Document(
        list(truth.images.values()), list(truth.categories.values()), annotations, truth.annotations.describe
    )
