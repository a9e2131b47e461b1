"""Choosing the images to show, and what to draw on each. The page has a fixed room for them, in bytes."""

import base64
import io
import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.progress import progress
from hotcoco._utils.tables import one_line
from hotcoco.io._sources import photos
from hotcoco.report._model import LeftOut, Model

LABEL_ISSUES_SHOWN = 10
_BYTES_FOR_PHOTOS = 6_000_000  # A third more in the page, as base64.
_BYTES_FOR_SHAPES = 3_500_000
_MOST_BYTES_FOR_A_PHOTO = 400_000
_LONGEST_SIDE = 2048
_MOST_SHAPES = 300  # Of the detections, and of the objects, in one image.


def gallery(models: Sequence[Model], folder: Path | None, limit: int) -> dict[int, Record]:
    """Describe up to `limit` images, by their positions in `Result.images`."""
    if not limit or not all(model.result.has_shapes for model in models):
        return {}
    records = models[0].result.images
    paths = [photos.find_photo(folder, record) if folder else None for record in records]
    if folder and not any(paths):
        warn(f"{folder} holds none of the images' files, such as {name_of(records[0])!r}, so frames are left blank")
    entries, room = {}, _BYTES_FOR_SHAPES
    for at in itertools.islice(_by_priority(models, np.array([path is not None for path in paths], bool)), limit):
        drawings = [_drawing(model, at) for model in models]
        entries[at] = {"name": name_of(records[at]), "size": photos.size_of(records[at]), "drawings": drawings}
        if (room := room - len(json.dumps(drawings, separators=(",", ":")))) < 0:
            break
    _add_photos([(entry, path, records[at]) for at, entry in entries.items() if (path := paths[at])])
    return entries


def name_of(record: Record) -> str:
    return one_line(photos.file_name_of(record) or f"Image {record['id']}")


def errors_by_image(model: Model) -> NDArray[np.int64]:
    return np.bincount(_errors(model, "image_index"), minlength=len(model.result.images))


def _errors(model: Model, column: str) -> NDArray[np.int64]:
    """Give the image or the class of each false positive and each missed object."""
    matches, mistakes = model.matches, model.mistakes
    return np.append(matches.detections[column][mistakes.is_false], matches.objects[column][mistakes.missed])


def _by_priority(models: Sequence[Model], has_photo: NDArray[np.bool_]) -> Iterator[int]:
    """Take turns between the worst images, the worst with a file, and each class's worst, so that filters find some."""
    queues = []
    for model in models:
        counts = errors_by_image(model)
        worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        queues += [worst.tolist(), worst[has_photo[worst]].tolist(), _worst_of_each_class(model, len(has_photo))]
        if not isinstance(model.label_issues, LeftOut):
            queues.append([image_of(model, issue) for issue in model.label_issues.issues[:LABEL_ISSUES_SHOWN]])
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


def _drawing(model: Model, image: int) -> Record:
    """List one model's marks in one image: its false positives, the most confident first, and then the rest."""
    detections, objects, mistakes = model.matches.detections, model.matches.objects, model.mistakes
    dt = np.flatnonzero(detections["image_index"] == image)
    dt, gt = dt[mistakes.types[dt] != ""], np.flatnonzero(objects["image_index"] == image)
    is_found = mistakes.types[dt] == "TP"
    counts = {"tp": int(is_found.sum()), "fp": int((~is_found).sum()), "fn": int(mistakes.missed[gt].sum())}
    dt = dt[np.lexsort((-detections["score"][dt], is_found))]
    gt = gt[mistakes.missed[gt] | objects["ignored"][gt]]
    gt = gt[np.lexsort((-objects["area"][gt], objects["ignored"][gt]))]
    is_cut, dt, gt = max(len(dt), len(gt)) > _MOST_SHAPES, dt[:_MOST_SHAPES], gt[:_MOST_SHAPES]
    aimed_at = np.unique(mistakes.aims[dt][mistakes.aims[dt] >= 0])
    gt = np.append(gt, np.setdiff1d(aimed_at, gt))
    shapes, place_of = model.result.shapes(dt, gt), {row: len(dt) + at for at, row in enumerate(gt.tolist())}
    marks = [_detection(model, row, place_of) | _shape(shapes.detections, at) for at, row in enumerate(dt.tolist())]
    marks += [_object(model, row) | _shape(shapes.objects, at) for at, row in enumerate(gt.tolist())]
    return counts | {"isCut": is_cut, "marks": marks}


def _detection(model: Model, row: int, place_of: dict[int, int]) -> Record:
    detections, mistakes = model.matches.detections, model.mistakes
    mark = {"type": str(mistakes.types[row]), "class": int(detections["class_index"][row])}
    mark |= {"row": row, "score": round(float(detections["score"][row]), 3)}
    if (aim := int(mistakes.aims[row])) >= 0:
        mark |= {"aim": place_of[aim], "similarity": round(float(mistakes.similarities[row]), 3)}
    return mark


def _object(model: Model, row: int) -> Record:
    objects, mistakes = model.matches.objects, model.mistakes
    mark: Record = {"class": int(objects["class_index"][row])}
    if not mistakes.missed[row]:
        return mark | {"type": "Ignored" if objects["ignored"][row] else "Found"}
    if objects["matched"][row]:
        mark["lowScore"] = round(float(model.matches.detections["score"][objects["dt_index"][row]]), 3)
    return mark | {"type": "Explained" if mistakes.explained[row] else "Miss"}


def _shape(shapes: dict[str, NDArray[Any]], at: int) -> Record:
    shape: Record = {key: shapes[key][at].round(2).tolist() for key in ("bbox", "obb", "keypoints") if key in shapes}
    if "segmentation" in shapes:
        rle = shapes["segmentation"][at]
        counts = rle["counts"]
        shape["rle"] = [int(rle["size"][0]), counts.decode("ascii") if isinstance(counts, bytes) else counts]
    return shape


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
