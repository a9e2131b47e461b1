"""Shapes as labelling tools draw them, and the objects that they make. Those of one label and one group are one."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask, rle
from hotcoco._data import units
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import Dataset, Origin, ReadOptions, Role
from hotcoco._data.shapes import BOX, ORIENTED_BOX, Floats
from hotcoco._data.table import Categorical, Record
from hotcoco._utils.errors import InputError, warn
from hotcoco.io._format import Layout
from hotcoco.io._formats import building

_CORNERS_OF_AN_ELLIPSE = 128


class Part(NamedTuple):
    """One drawn shape."""

    image: Record
    label: str
    place: str
    shape: Record  # What one of the functions below gives.
    fields: Mapping[str, Any] = {}
    group: object = None  # None is an object by itself.


def box(left: float, top: float, right: float, bottom: float) -> Record:
    return {"bbox": [left, top, right - left, bottom - top], "area": (right - left) * (bottom - top)}


def polygon(points: Floats, place: str) -> Record:
    if len(points) < 3:
        raise InputError(f"{place}: a polygon needs three points or more")
    return {"bbox": _extent(points), "area": _area(points), "segmentation": [points.ravel().tolist()]}


def quadrilateral(corners: Floats) -> Record:
    return {"bbox": _extent(corners), "area": _area(corners), "obb": corners.ravel().tolist()}


def turned_box(x: float, y: float, width: float, height: float, degrees: float) -> Record:
    """Turn a box clockwise about its centre, which is at x and y."""
    corners = ORIENTED_BOX.turned(np.array([[x, y, width, height, degrees]]), "cvat").reshape(4, 2)
    return quadrilateral(corners) | {"area": width * height}


def ellipse(x: float, y: float, x_radius: float, y_radius: float, degrees: float = 0) -> Record:
    turns = np.linspace(0, 2 * np.pi, _CORNERS_OF_AN_ELLIPSE, endpoint=False)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    upright = np.column_stack([x_radius * np.cos(turns), y_radius * np.sin(turns)])
    points = upright @ np.array([[cos, sin], [-sin, cos]]) + [x, y]
    across = float(np.hypot(x_radius * cos, y_radius * sin))
    down = float(np.hypot(x_radius * sin, y_radius * cos))
    return polygon(points, "") | {"bbox": [x - across, y - down, 2 * across, 2 * down]}


def pixels(window: NDArray[np.bool_], left: int, top: int, image: Record, place: str) -> Record:
    """Place the pixels of a window in their image."""
    try:
        runs = mask.merge([rle.paste(rle.encode(window), _size(image), (left, top))])
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return {"bbox": mask.toBbox(runs).tolist(), "area": float(mask.area(runs)), "segmentation": runs}


def pose(keypoints: Floats) -> Record:
    is_labelled = keypoints[:, 2] > 0
    left, top, width, height = _extent(keypoints[is_labelled, :2] if is_labelled.any() else keypoints[:, :2])
    return box(left, top, left + width, top + height) | {"keypoints": keypoints.ravel().tolist()}


def size_fields(width: object, height: object) -> Record:
    """Tools write 0 for a size that they do not know."""
    size = units.size_of({"width": width, "height": height})
    return {} if size is None else {"width": round(size[0]), "height": round(size[1])}


def warn_of_left_out(source: object, others: Counter[str]) -> None:
    if others:
        listed = ", ".join(f"{count} {kind}" for kind, count in others.items())
        warn(f"{source}: shapes that cannot be scored are left out: {listed}.")


def dataset_of(
    layout: Layout,
    images: Iterable[Record],
    parts: Iterable[Part],
    options: ReadOptions,
    listed: Sequence[str] | None = None,
) -> Dataset:
    """Make the objects. Unless the layout says which side they are, they are predictions if all have scores."""
    groups = _groups(parts)
    firsts = [group[0] for group in groups]
    records = list(map(_merged, groups))
    role = layout.role
    if role is None:
        role = Role.PREDICTIONS if records and all("score" in record for record in records) else Role.TRUTH
    for part, record in zip(firsts, records, strict=True):
        if role is Role.PREDICTIONS and "score" not in record:
            raise InputError(f"{part.place} has no score, so it is no prediction: are the two inputs swapped?")

    is_oriented = any("obb" in record for record in records)
    if is_oriented or options.geometry.name == ORIENTED_BOX.name:
        for record in records:
            if not record.keys() & {"obb", "segmentation", "keypoints"}:
                record["obb"] = BOX.outline(np.array([record["bbox"]])).ravel().tolist()
    table = ArrayTable(
        os.fsdecode(layout.source),
        Categorical.of_ids(part.image["id"] for part in firsts),
        Categorical.of_ids(part.label for part in firsts),
        building.columns_of(records),
        [part.place for part in firsts].__getitem__,
    )
    by_id = {image["id"]: image for image in images}
    origin = Origin(shape=ORIENTED_BOX.name if is_oriented else None)
    return building.named_dataset(table, by_id, options, listed, role=role, origin=origin)


def _groups(parts: Iterable[Part]) -> list[list[Part]]:
    groups: dict[object, list[Part]] = {}
    for number, part in enumerate(parts):
        key: object = (part.image["id"], part.label, part.group)
        is_second_pose = "keypoints" in part.shape and any("keypoints" in each.shape for each in groups.get(key, ()))
        if part.group is None or is_second_pose:
            key = number
        groups.setdefault(key, []).append(part)
    return list(groups.values())


def _merged(parts: list[Part]) -> Record:
    """Join an object's shapes. If some are boxes, those alone give its box."""
    if len(parts) == 1:
        return {**parts[0].shape, **parts[0].fields}
    shapes = [part.shape for part in parts]
    masks = [shape for shape in shapes if "segmentation" in shape]
    poses = [shape for shape in shapes if "keypoints" in shape]
    boxes = [shape for shape in shapes if not shape.keys() & {"segmentation", "keypoints"}]
    if len(boxes) == 1:
        record = dict(boxes[0])
    else:
        extents = np.array([shape["bbox"] for shape in boxes or shapes])
        record = box(*extents[:, :2].min(axis=0).tolist(), *(extents[:, :2] + extents[:, 2:]).max(axis=0).tolist())
    if masks:
        record |= _union(masks, parts[0].image)
    if poses:
        record["keypoints"] = poses[0]["keypoints"]
    for part in parts:
        for field, value in part.fields.items():
            record[field] = value | record.get(field, {}) if isinstance(value, dict) else record.get(field) or value
    return record


def _union(shapes: list[Record], image: Record) -> Record:
    masks = [shape["segmentation"] for shape in shapes]
    if all(isinstance(each, list) for each in masks):
        return {"segmentation": [each[0] for each in masks], "area": sum(shape["area"] for shape in shapes)}
    runs = mask.merge([rle.from_polygons(each, _size(image)) if isinstance(each, list) else each for each in masks])
    return {"segmentation": runs, "area": float(mask.area(runs))}


def _size(image: Record) -> tuple[int, int]:
    if "width" not in image:
        raise InputError("a mask needs the size of its image, which the file does not state")
    return image["height"], image["width"]


def _extent(points: Floats) -> list[float]:
    return [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]


def _area(points: Floats) -> float:
    return float(building.polygon_areas(points, np.array([len(points)]))[0])
