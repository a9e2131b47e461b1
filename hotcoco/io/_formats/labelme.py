"""A JSON file for each image, as Labelme and X-AnyLabeling save it."""

import base64
import io
import itertools
import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.dataset import Dataset, ReadOptions
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, Floats
from hotcoco._data.table import Record
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, import_extra, with_context
from hotcoco.io._format import Format, Layout
from hotcoco.io._formats import drawn, has_shapes
from hotcoco.io._formats.label_folders import LabelFiles, image_records
from hotcoco.io._names import composed
from hotcoco.io._sources.files import read_json
from hotcoco.io._sources.images import decodable_image

_TURNED = ("rotation", "oriented_rectangle")
_WITHOUT_AREA = ("point", "points", "line", "linestrip", "cuboid")
_IGNORED = "__ignore__"  # Labelme's own scripts make no object of this label.


def _are_label_files(paths: Iterable[str]) -> bool:
    return any(map(has_shapes, itertools.islice(paths, 5)))


_LABEL_FILES = LabelFiles(".json", ("jsons",), _are_label_files)


def read(layout: Layout, options: ReadOptions) -> Dataset:
    documents = {path: document for path in layout.labels if (document := _document(path)) is not None}
    if not documents:
        raise InputError(f"{layout.source} has no file of Labelme's, which is an object with a list of 'shapes'")
    layout = layout._replace(labels=list(documents))
    images = image_records(layout, [str(document.get("imagePath") or "") for document in documents.values()])
    # As in Labelme's own export, a rectangle among masks is a mask too.
    types = {_type_of(shape) for document in documents.values() for shape in document["shapes"]}
    fills_boxes = bool(types & {"polygon", "circle", "mask"}) or options.geometry.batch_key == "masks"
    parts = []
    others: Counter[str] = Counter()
    for (path, document), image in zip(documents.items(), images, strict=True):
        image |= drawn.size_fields(document.get("imageWidth"), document.get("imageHeight"))
        if tags := _checked(document.get("flags")):
            image["tags"] = tags
        for number, shape in enumerate(document["shapes"], 1):
            if shape.get("label") == _IGNORED:
                others[_IGNORED] += 1
            elif _type_of(shape) in _WITHOUT_AREA:
                others[_type_of(shape)] += 1
            else:
                parts.append(_part(shape, image, f"{path}, shape {number}", fills_boxes))
    drawn.warn_of_left_out(layout.source, others)
    return drawn.dataset_of(layout, images, parts, options)


def _document(path: str) -> Record | None:
    """Read a file without its copy of the image. None is another JSON file among them, such as a tool's settings."""
    document = read_json(path)
    if not isinstance(document, dict) or not document.keys() & {"shapes", "imagePath"}:
        return None
    shapes = document.get("shapes")
    if not isinstance(shapes, list) or not all(isinstance(shape, dict) for shape in shapes):
        raise InputError(f"{path}: 'shapes' must be a list of objects")
    document.pop("imageData", None)
    return document


def _type_of(shape: Record) -> str:
    return str(shape.get("shape_type") or "polygon").strip().lower()


def _checked(flags: object) -> list[str]:
    return [name for name, is_set in flags.items() if is_set] if isinstance(flags, dict) else []


def _part(shape: Record, image: Record, place: str, fills_boxes: bool) -> drawn.Part:
    try:
        label = composed(str(shape["label"] or "")).strip()
        points = np.array(shape["points"], np.float64)
        if not label:
            raise ValueError("its label is empty")
        if points.ndim != 2 or points.shape[1] != 2 or len(points) < 2 or not np.isfinite(points).all():
            raise ValueError("'points' must be two or more pairs of numbers")
        own = _shape(shape, points, image, place)
        if fills_boxes and MASK.field not in own:
            corners = own.get(ORIENTED_BOX.field) or BOX.outline(np.array([own["bbox"]])).ravel().tolist()
            own[MASK.field] = [corners]
        group = None if shape.get("group_id") is None else str(shape["group_id"])
        return drawn.Part(image, label, place, own, _fields(shape), group)
    except InputError:
        raise
    except (*CONVERSION_ERRORS, OSError, SyntaxError) as error:
        raise with_context(error, place) from None


def _shape(shape: Record, points: Floats, image: Record, place: str) -> Record:
    kind = _type_of(shape)
    if kind == "rectangle":  # Labelme saves the two corners in the order of the drag, and X-AnyLabeling all four.
        return drawn.box(*points.min(axis=0).tolist(), *points.max(axis=0).tolist())
    if kind == "circle":
        radius = math.dist(points[0], points[1])
        return drawn.ellipse(points[0, 0], points[0, 1], radius, radius)
    if kind == "mask":
        return drawn.pixels(_window(shape["mask"]), int(points[0, 0]), int(points[0, 1]), image, place)
    if kind in _TURNED and len(points) == 4:
        return drawn.quadrilateral(points)
    if kind not in ("polygon", "quadrilateral", *_TURNED):
        raise ValueError(f"its shape_type {kind[:40]!r} is unknown")
    return drawn.polygon(points, place)


def _window(encoded: str) -> NDArray[np.bool_]:
    """Read a mask, which is a picture of its box in base64."""
    picture = decodable_image(import_extra("PIL.Image", "formats"), io.BytesIO(base64.b64decode(encoded)))
    return np.asarray(picture.convert("L")) > 0


def _fields(shape: Record) -> Record:
    fields: dict[str, Any] = {"difficult": int(bool(shape.get("difficult")))}
    if shape.get("score") is not None:
        fields["score"] = float(shape["score"])
    attributes = dict.fromkeys(_checked(shape.get("flags")), True) | dict(shape.get("attributes") or {})
    for flag in ("difficult", "iscrowd"):
        if attributes.pop(flag, None) is True:
            fields[flag] = 1
    if shape.get("description"):
        attributes["description"] = shape["description"]
    return fields | ({"attributes": attributes} if attributes else {})


FORMAT = Format(_LABEL_FILES.find, read, options=("split",))
