"""Reading the dicts of a batch, with errors that name the image and the field."""

import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._io import results
from hotcoco._io.table import Categorical, Column
from hotcoco._kernels.io.batches import code_labels
from hotcoco._kernels.io.columns import Kind
from hotcoco.streaming._geometry import boxes_around, read_boxes, read_keypoints, read_masks
from hotcoco.streaming._keys import Key, name_of, unnamed_keys
from hotcoco.streaming._setup import Setup
from hotcoco.streaming._table import ArrayTable
from hotcoco.streaming._values import read_column, read_id, read_labels

Value = TypeVar("Value")

GEOMETRY_FIELDS = {"bbox": "boxes", "segm": "masks", "keypoints": "keypoints"}


class Annotations(NamedTuple):
    """One side of one image. The columns have the names of COCO's fields."""

    labels: list[Any]
    columns: dict[str, NDArray[Any]]
    rles: list[mask.RLE]

    def fingerprint(self) -> int:
        """The same for the same values, whatever types they came in."""
        numbers = np.concatenate(list(self.columns.values()), axis=None, dtype="<f8")
        numbers += 0.0  # -0.0 becomes 0.0.
        return zlib.crc32(repr((self.labels, self.rles)).encode(), zlib.crc32(numbers.data))


class _Fields:
    """One image's prediction or target."""

    def __init__(self, given: Any, image: Key, side: str) -> None:
        self._given, self._image, self._side = given, image, side

    def has(self, field: str) -> bool:
        return self._given.get(field) is not None

    def read(self, field: str, reader: Callable[..., Value], *arguments: Any) -> Value:
        if (value := self._given.get(field)) is None:
            raise self._missing(field)
        try:
            return reader(value, *arguments)
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            raise ValueError(f"{name_of(self._image)}, the {self._side}'s {field!r}: {error}") from None

    def _missing(self, field: str) -> ValueError:
        present = [name for name in self._given if self.has(name)]
        hint = " To take the objects from an annotation file, give StreamingEval its gt." * (present == ["image_id"])
        return ValueError(f"{name_of(self._image)}: the {self._side} has no {field!r}. It has {present}.{hint}")


def as_dicts(name: str, given: Any) -> list[Any]:
    if hasattr(given, "keys") or not isinstance(given, Iterable):
        raise ValueError(f"{name} must be a list with a dict for each image, not a {type(given).__name__}")
    dicts = list(given)
    for index, each in enumerate(dicts):
        if not hasattr(each, "get"):
            raise ValueError(f"image {index} of the batch: {name} must hold dicts, not a {type(each).__name__}")
    return dicts


def read_keys(targets: list[Any], *, needs_ids: bool) -> Sequence[Key]:
    unnamed = unnamed_keys(len(targets))
    fields = [_Fields(target, key, "target") for target, key in zip(targets, unnamed, strict=True)]
    if needs_ids or any(each.has("image_id") for each in fields):
        return [each.read("image_id", read_id) for each in fields]
    return unnamed


def read_prediction(given: Any, image: Key, setup: Setup) -> Annotations:
    if not len(given):  # Some loops give an empty dict for an image without detections.
        given = dict.fromkeys(["labels", "scores", GEOMETRY_FIELDS[setup.iou_type]], ())
    fields = _Fields(given, image, "prediction")
    labels = fields.read("labels", read_labels)
    count, rles = len(labels), []
    columns = {"score": fields.read("scores", read_column, count)}
    if setup.iou_type == "bbox":
        columns["bbox"] = fields.read("boxes", read_boxes, count, setup.box_format)
    elif setup.iou_type == "segm":
        rles = fields.read("masks", read_masks, count, setup.mask_threshold)
    else:
        columns["keypoints"] = fields.read("keypoints", read_keypoints, count, setup.num_keypoints)
    return Annotations(labels, columns, rles)


def read_target(given: Any, image: Key, setup: Setup) -> Annotations:
    fields = _Fields(given, image, "target")
    labels = fields.read("labels", read_labels)
    count, rles = len(labels), []
    columns: dict[str, NDArray[Any]] = {}

    def read_optional(field: str, default: "Callable[[], NDArray[Any]]") -> None:  # Quotes spare each call building it.
        columns[field] = fields.read(field, read_column, count) if fields.has(field) else default()

    if setup.iou_type == "segm":
        rles = fields.read("masks", read_masks, count, None)
        read_optional("area", lambda: mask.area(rles))
    else:
        if setup.iou_type == "keypoints":
            keypoints = columns["keypoints"] = fields.read("keypoints", read_keypoints, count, setup.num_keypoints)
            read_optional("num_keypoints", lambda: (keypoints[:, 2::3] > 0).sum(axis=1))
        if setup.iou_type == "bbox" or fields.has("boxes"):
            columns["bbox"] = fields.read("boxes", read_boxes, count, setup.target_box_format)
        else:
            columns["bbox"] = boxes_around(keypoints)
        read_optional("area", lambda: columns["bbox"][:, 2] * columns["bbox"][:, 3])
    for flag in ("iscrowd", "difficult") if setup.protocol == "voc" else ("iscrowd",):
        read_optional(flag, lambda: np.zeros(count))
    return Annotations(labels, columns, rles)


def require_mask_size(image: Key, side: str, rles: list[mask.RLE], size: list[int] | None, source: str) -> None:
    for rle in rles:
        if rle["size"] != size:
            raise ValueError(
                f"{name_of(image)}, the {side}'s 'masks': one has the size {rle['size']}, but {source} has {size}. "
                "Resize the masks to their image."
            )


def table_of(name: str, images: dict[Key, Annotations]) -> ArrayTable:
    """A copy of one or more images' annotations, widened to float64."""
    sides = list(images.values())
    image_codes, codes, code_of = code_labels([side.labels for side in sides])
    columns = {
        field: Column.of(np.concatenate([side.columns[field] for side in sides], dtype=np.float64), Kind.FLOAT)
        for field in sides[0].columns
    }
    return ArrayTable(
        name,
        Categorical(image_codes, dict(zip(images, itertools.count()))),
        Categorical(codes, code_of),
        columns | {"id": Column.of(np.arange(1.0, len(codes) + 1), Kind.INTEGER)},
        [rle for side in sides for rle in side.rles],
    )


def with_areas(predictions: ArrayTable) -> ArrayTable:
    """The areas that `loadRes` would derive."""
    completed = results.with_derived_columns(predictions) if len(predictions) else predictions
    assert completed is not None
    return completed
