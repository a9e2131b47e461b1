"""Choosing the images to show, and what to draw on each. The page has a fixed room for them, in bytes."""

import base64
import io
import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import analysis
from hotcoco._data.table import Record
from hotcoco._data.units import size_of
from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.progress import progress
from hotcoco.io.internal import photos
from hotcoco.report._model import LeftOut, Model, Rivalry
from hotcoco.report._text import CHANGES

_BYTES_FOR_PHOTOS = 6_000_000  # A third more in the page, as base64.
_BYTES_FOR_SHAPES = 3_500_000
_MOST_BYTES_FOR_A_PHOTO = 400_000
_LONGEST_SIDE = 2048
_MOST_SHAPES = 300  # Of the detections, and of the objects, in one image.


def gallery(
    models: Sequence[Model], rivalries: Mapping[int, Rivalry], folder: Path | None, limit: int
) -> dict[int, Record]:
    """Describe up to `limit` images, by their positions in `Result.images`."""
    if not limit or not all(model.result.has_shapes for model in models):
        return {}
    records = models[0].result.images
    paths = [photos.find_photo(folder, record) if folder else None for record in records]
    if folder and not any(paths):
        first = photos.title_of(records[0])
        warn(f"{folder} holds none of the images' files, such as {first!r}, so frames are left blank")
    has_photo = np.array([path is not None for path in paths], bool)
    changes = _changes_by_image(rivalries, records)
    entries, room = {}, _BYTES_FOR_SHAPES
    for at in itertools.islice(_by_priority(models, changes, has_photo), limit):
        record = records[at]
        entries[at] = {
            "id": str(record["id"]),
            "name": photos.title_of(record),
            "size": size_of(record),
            "drawings": [_drawing(model, at, record["id"]) for model in models],
            "changes": changes.get(at, [])[: 2 * _MOST_SHAPES],
        }
        room -= len(json.dumps(entries[at], separators=(",", ":")))
        if room < 0:
            break
    _add_photos([(entry, path, records[at]) for at, entry in entries.items() if (path := paths[at])])
    return entries


def errors_by_image(model: Model) -> NDArray[np.int64]:
    return np.bincount(_errors(model, "image_index"), minlength=len(model.result.images))


def _errors(model: Model, column: str) -> NDArray[np.int64]:
    """Give the image or the class of each false positive and each missed object."""
    matches, outcomes = model.matches, model.outcomes
    return np.append(matches.detections[column][outcomes.is_false], matches.objects[column][outcomes.is_missed])


def _by_priority(
    models: Sequence[Model], changes: Mapping[int, list[Record]], has_photo: NDArray[np.bool_]
) -> Iterator[int]:
    """Take turns between the worst images, the worst with a file, and each class's worst, so that filters find some."""
    most_changed = sorted(changes, key=lambda at: -len(changes[at]))
    queues = [most_changed, [at for at in most_changed if has_photo[at]]]
    for model in models:
        counts = errors_by_image(model)
        worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        queues += [worst.tolist(), worst[has_photo[worst]].tolist(), _worst_of_each_class(model, len(has_photo))]
        if not isinstance(model.label_issues, LeftOut):
            queues.append([image_of(model, issue) for issue in model.label_issues.issues])
    seen: set[int] = set()
    # Each queue spends its turn on an image that no other has taken.
    fresh = [(at for at in queue if at not in seen) for queue in queues]
    while fresh:
        for queue in list(fresh):
            if (at := next(queue, None)) is None:
                fresh.remove(queue)
            else:
                seen.add(at)
                yield at


def image_of(model: Model, issue: Record) -> int:
    return int(model.matches.detections["image_index"][issue["dt_index"]])


def _worst_of_each_class(model: Model, num_images: int) -> list[int]:
    """Give every class's worst image, then every class's second worst, and so on."""
    cells = _errors(model, "class_index").astype(np.int64) * num_images + _errors(model, "image_index")
    cells, counts = np.unique(cells, return_counts=True)
    order = np.lexsort((-counts, cells // num_images))
    classes, images = np.divmod(cells[order], num_images)
    place = np.arange(len(order)) - classes.searchsorted(classes)
    ranked: list[int] = images[np.lexsort((-counts[order], place))].tolist()
    return ranked


def _changes_by_image(rivalries: Mapping[int, Rivalry], records: Sequence[Record]) -> dict[int, list[Record]]:
    """Name each change by the model that the best is set against, and by the model and row of its detection."""
    position_of = {record["id"]: at for at, record in enumerate(records)}
    found: dict[int, list[Record]] = {}
    for rival, (_, changes) in rivalries.items():
        if isinstance(changes, LeftOut):
            continue
        for kind, meaning in CHANGES.items():
            for row in getattr(changes, kind):
                change = {"kind": kind, "rival": rival, "model": 0 if meaning.is_of_best else rival, "row": row["row"]}
                found.setdefault(position_of[row["image_id"]], []).append(change)
    return found


def _drawing(model: Model, position: int, image_id: Any) -> Record:
    """Give one model's counts and marks in one image."""
    matches, outcomes = model.matches, model.outcomes
    detections = matches.detections["image_index"] == position
    counts = {
        "tp": int(np.count_nonzero(outcomes.detection_types[detections] == "TP")),
        "fp": int(np.count_nonzero(outcomes.is_false[detections])),
        "fn": int(np.count_nonzero(outcomes.is_missed[matches.objects["image_index"] == position])),
    }
    marks = outcomes.marks(image_id, _MOST_SHAPES)
    drawn: Counter[str] = Counter(mark.outcome for mark in marks)
    is_cut = any(drawn[outcome] < count for outcome, count in counts.items())
    return counts | {"isCut": is_cut, "marks": list(map(_for_script, marks))}


def _for_script(mark: analysis.Mark) -> Record:
    """Round a mark, and leave out what it lacks."""
    record = {
        "type": mark.type,
        "outcome": mark.outcome,
        "class": mark.class_index,
        "row": mark.row,
        "score": None if mark.score is None else round(mark.score, 3),
        "aim": mark.aim,
        "similarity": None if mark.similarity is None else round(mark.similarity, 3),
        "bbox": mark.bbox.round(2).tolist(),
        "lines": [line.round(2).tolist() for line in mark.lines] or None,
        "points": mark.points.round(2).tolist() or None,
    }
    if mark.mask is not None:
        counts = mark.mask["counts"]
        record["rle"] = [int(mark.mask["size"][0]), counts.decode("ascii") if isinstance(counts, bytes) else counts]
    return {key: value for key, value in record.items() if value is not None}


def _add_photos(wanted: Sequence[tuple[Record, Path, Record]]) -> None:
    room, failures = _BYTES_FOR_PHOTOS, []
    with progress("Adding photographs", len(wanted), "image") as advance:
        for done, (entry, path, record) in enumerate(wanted):
            try:
                photo = photos.read_photo(path, record, "report")
            except InputError as failure:
                failures.append(failure)
            else:
                entry["size"] = entry["size"] or photo.size
                jpeg = _jpeg(photo, min(room // (len(wanted) - done), _MOST_BYTES_FOR_A_PHOTO))
                entry["photo"], room = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}", room - len(jpeg)
            advance()
    if failures:
        warn(f"{len(failures):,} of the images are drawn on a blank frame: {failures[0]}")


def _jpeg(photo: Any, room: int) -> bytes:
    """Lower the quality a little, and then the size, until it fits. The file's metadata stays behind."""
    photo.info.clear()
    side, quality = min(max(photo.size), _LONGEST_SIDE), 82
    while True:
        photo.thumbnail((side, side))
        photo.save(buffer := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        if buffer.tell() <= room or side <= 64:
            return buffer.getvalue()
        side, quality = (side, 60) if quality > 60 else (int(side * min((room / buffer.tell()) ** 0.5, 0.9)) or 1, 60)
