"""YOLO's text files, written."""

from collections.abc import Iterator, Sized

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco.io._formats.building import Floats
from hotcoco.io._formats.writing import Export, Files, number, numbers

_HELD = {
    "bbox": (),
    "segm": ("segmentation",),
    "keypoints": ("keypoints",),
    "obb": ("obb", "poly", "rbox", "segmentation"),
}


def files_of(export: Export) -> Files:
    """Make data.yaml and a label file for each image, in Ultralytics' layout. Predictions get a classes.txt."""
    has_scores, is_crowd = export.dataset.has_scores, export.flags("iscrowd")
    rows = [row for row, flag in enumerate(is_crowd) if not flag]
    shape = export.shape or _richest_shape(export, rows)
    export.note("crowds are left out", sum(is_crowd))
    export.note_fields_other_than("iscrowd", *_HELD[shape])
    names = _names_by_number(export)
    is_numbered = export.dataset.counts_classes and all(isinstance(each, int) for each in export.names)
    class_of = {each: each if is_numbered else at for at, each in enumerate(export.names)}
    endings = [f" {score}\n" for score in export.scores()] if has_scores else ["\n"] * len(is_crowd)
    shapes = dict(zip(rows, _fields(export, rows, shape), strict=True))
    lines = {
        row: f"{class_of[export.records[row]['category_id']]} {numbers(shapes[row])}{endings[row]}" for row in rows
    }
    split = export.spelled({0: export.split or "val"}, "split", True, False)[0]
    folder = "" if has_scores else f"labels/{split}/"
    files = {
        f"{folder}{stem}.txt": "".join(lines.get(row, "") for row in export.rows[image])
        for image, stem in export.stems().items()
    }
    if not has_scores:
        return files | {
            "data.yaml": _settings(export, names, split, list(shapes.values()) if shape == "keypoints" else [])
        }
    if "classes.txt" in files:
        raise InputError(
            f"{export.dataset.name} has an image called 'classes', and classes.txt holds the names. Rename it"
        )
    is_named = any("name" in category for category in export.dataset.categories.values()) or not is_numbered
    return files | (
        {"classes.txt": "".join(f"{' '.join(name.split()) or '_'}\n" for name in names)} if is_named else {}
    )


def _names_by_number(export: Export) -> list[str]:
    if export.dataset.counts_classes and all(isinstance(each, int) for each in export.names):
        if (last := max(export.names, default=-1)) > 1_000_000:
            raise InputError(f"{export.dataset.name} has class {last}, and data.yaml would have to name all below it")
        return [export.names.get(each, str(each)) for each in range(last + 1)]
    return list(export.names.values())


def _settings(export: Export, names: list[str], split: str, poses: list[list[float]]) -> str:
    """Ultralytics asks for both `train` and `val`, whichever is there."""
    splits = dict.fromkeys(["train", "val", split])
    lines = [f"{each if each.isalpha() else _quoted(each)}: {_quoted(f'images/{each}')}" for each in splits]
    if poses:
        lines.append(f"kpt_shape: [{(len(poses[0]) - 4) // 3}, 3]")
        if "sigmas" in export.dataset.defaults:
            lines.append(f"kpt_oks_sigmas: [{', '.join(map(number, export.dataset.defaults['sigmas']))}]")
    return "\n".join([*lines, "names:", *(f"  {at}: {_quoted(name)}" for at, name in enumerate(names)), ""])


def _quoted(name: str) -> str:
    escaped = (each if each.isprintable() and each not in '"\\' else f"\\U{ord(each):08x}" for each in name)
    return f'"{"".join(escaped)}"'


def _richest_shape(export: Export, rows: list[int]) -> str:
    """Choose what every object has. Polygons replace the boxes, so they must agree with them."""
    records = [export.records[row] for row in rows]
    if records and all(isinstance(poses := record.get("keypoints"), Sized) and len(poses) for record in records):
        return "keypoints"
    if records and all("obb" in record or "poly" in record for record in records):
        return "obb"
    corners = export.corners()
    for row in rows:
        if not (polygons := export.polygons(row)):
            return "bbox"
        points = np.concatenate(polygons)
        if np.abs(np.append(points.min(axis=0), points.max(axis=0)) - corners[row]).max() > 1:
            return "bbox"
    return "segm"


def _fields(export: Export, rows: list[int], shape: str) -> Iterator[list[float]]:
    """Give the numbers between each row's class and its score."""
    sizes = export.sizes()
    if shape == "obb":
        yield from (export.quadrilaterals() / np.tile(sizes, 4))[rows].tolist()
        return
    boxes = export.boxes()
    centred = (np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]]) / np.tile(sizes, 2)).tolist()
    for row in rows:
        if shape == "segm":
            yield (_outline(export, row, boxes[row]) / sizes[row]).ravel().tolist()
        elif shape == "keypoints":
            points = export.points(row, "keypoints", export.records[row].get("keypoints", ()), 3)
            if not points.size or points.size != np.size(export.records[rows[0]]["keypoints"]):
                raise InputError(f"{export.table.describe(row)}: in YOLO's files all poses have the same keypoints")
            yield centred[row] + (points / [*sizes[row], 1]).ravel().tolist()
        else:
            yield centred[row]


def _outline(export: Export, row: int, box: Floats) -> Floats:
    """Give one polygon for an object. Its parts are joined by lines that go there and back, and so enclose nothing."""
    if not (polygons := export.polygons(row)):
        export.note("objects without polygons, such as RLE masks, become rectangles")
        return np.asarray(box[:2] + box[2:] * [[0, 0], [1, 0], [1, 1], [0, 1]])
    outline, *others = polygons
    export.note("masks of several polygons are joined into one", bool(others))
    for part in others:
        distances = ((outline[:, None] - part) ** 2).sum(axis=2)
        here, there = np.unravel_index(distances.argmin(), distances.shape)
        outline = np.concatenate([outline[: here + 1], part[there:], part[: there + 1], outline[here:]])
    return outline
