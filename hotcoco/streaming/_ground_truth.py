"""The `gt` of an evaluator: a copy, made once, of just what scoring reads."""

import copy
import dataclasses
import functools
import os
import pickle
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._core import pipeline
from hotcoco._core.evaluation_data import plain_fields
from hotcoco._core.fingerprint import fields_fingerprint_of, fingerprint_of, image_digests
from hotcoco._core.selection import Selection, chosen_ids, select
from hotcoco._core.settings import Settings
from hotcoco._core.sides import object_areas
from hotcoco._data import fields
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import Dataset
from hotcoco._data.results import id_type_mismatch_note
from hotcoco._data.table import Categorical, Column, Record, Rows
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols.settings import read_options
from hotcoco._utils.errors import InputError
from hotcoco.io.internal import ImageIndex, read_ground_truth

# The pickled key of each field but the columns, in the order of the fields.
_STORED = ("images", "categories", "image_ids", "category_ids", "image", "category")
_FEW_RECORDS = 2000  # Of images and annotations. So few are not worth leaving out of a pickle.
_FEW_BYTES = 2**20  # Few records may still be heavy: a track has a mask for each frame.

ImageInTruth: TypeAlias = tuple[int, Record, NDArray[Any]]
"""What a result needs of an image: its place in the ground truth's order, its record, and its objects' ids."""

Location: TypeAlias = tuple[str, dict[str, Any]]
"""A ground truth's path, and the options that read it."""


@dataclasses.dataclass(frozen=True)
class KeptGroundTruth:
    images: dict[Any, Record]
    categories: dict[Any, Record]
    image_ids: list[Any]  # Those that the options chose, in the order that decides ties.
    category_ids: list[Any]
    image: Rows  # Each annotation's position among those, ascending.
    category: Rows
    columns: dict[str, Column]
    settings: Settings

    @classmethod
    def of(cls, truth: Dataset, settings: Settings) -> "KeptGroundTruth":
        truth, settings = pipeline.expanded(truth, settings)
        image_ids, category_ids = chosen_ids(truth, settings.image_ids, settings.category_ids, settings.class_agnostic)
        selection = select(truth.annotations, image_ids, category_ids, lambda: truth.images)
        rows = selection.rows()
        selection = selection.take(rows[np.argsort(selection.image[rows], kind="stable")])
        settings.protocol.selector.prepare(selection, _no_detections(selection), settings)  # Bad input is refused now.
        images = {key: copy.deepcopy(plain_fields(record)) for key, record in truth.images.items()}
        ids = images, copy.deepcopy(dict(truth.categories)), image_ids, category_ids
        return cls(*ids, selection.image, selection.category, _copied_columns(selection, settings), settings)

    def to_state(self) -> dict[str, Any]:
        values = self.images, self.categories, self.image_ids, self.category_ids, self.image, self.category
        columns = {field: tuple(column) for field, column in self.columns.items()}
        return dict(zip(_STORED, values, strict=True)) | {"columns": columns}

    @classmethod
    def from_state(cls, state: dict[str, Any], settings: Settings) -> "KeptGroundTruth":
        columns = {field: Column(*arrays) for field, arrays in state["columns"].items()}
        if state.get("rles"):  # Format 1 kept the masks apart.
            columns["segmentation"] = Column.of_objects(state["rles"])
        return cls(*[state[key] for key in _STORED], columns=columns, settings=settings)  # type: ignore[misc]

    @property
    def num_images(self) -> int:
        return len(self.images)

    @functools.cached_property
    def is_large(self) -> bool:
        if len(self.images) + len(self.image) > _FEW_RECORDS:
            return True
        return len(pickle.dumps(self.to_state())) > _FEW_BYTES

    def absent(self) -> "AbsentGroundTruth":
        return AbsentGroundTruth(self.fingerprint, self.categories, self.category_ids, self.num_images)

    @functools.cached_property
    def table(self) -> ArrayTable:
        images, categories = (
            Categorical(codes, {each: code for code, each in enumerate(ids)})
            for codes, ids in ((self.image, self.image_ids), (self.category, self.category_ids))
        )
        return ArrayTable("the ground truth", images, categories, self.columns)

    @functools.cached_property
    def fingerprint(self) -> str:
        """The fingerprints of a result on all of it, and one of the objects' ids, by whose order matches name them."""
        settings, whole = self.settings, self.select(self.image_ids)
        shape = len(self.image_ids), len(self.category_ids)
        inputs, table = pipeline.run(whole, _no_detections(whole), settings, shape)
        class_ids = [None] if settings.class_agnostic else self.category_ids
        digests = image_digests(table, inputs.gt, settings, class_ids, len(self.image_ids))
        images = [self.images[each] for each in self.image_ids]
        classes = [self.categories[each] for each in self.category_ids]
        of_fields = fields_fingerprint_of(settings, images, classes)
        of_ids = fingerprint_of([*self.category_ids, *inputs.gt.id], np.empty(0, np.uint64))
        return f"{fingerprint_of(self.image_ids, digests)} {of_fields} {of_ids}"

    @functools.cached_property
    def image_index(self) -> ImageIndex:
        return ImageIndex(self.images)

    def require_image(self, image: Any) -> None:
        if image not in self.images:
            note = id_type_mismatch_note(image, self.images)
            raise InputError(f"image {image!r}: the ground truth lacks this 'image_id'{note}")

    def select(self, image_ids: Sequence[Any]) -> Selection:
        """Make a table that knows of these images only, so that no later step costs in proportion to all."""
        codes = self.table.images.codes_of(image_ids)
        table = self.table.take(self.table.images.rows_with(codes))
        images = Categorical(table.images.positions_among(codes), {each: code for code, each in enumerate(image_ids)})
        return Selection(table.replaced(image_id=images), images.codes, table.categories.codes, lambda: self.images)

    def origins(self, image_ids: Sequence[Any]) -> list[ImageInTruth]:
        codes = self.table.images.codes_of(image_ids)
        starts, ends = (self.image.searchsorted(codes, side).tolist() for side in ("left", "right"))
        return [
            (self._place_of[image], self.images[image], self._object_ids[start:end])
            for image, start, end in zip(image_ids, starts, ends, strict=True)
        ]

    @functools.cached_property
    def _place_of(self) -> dict[Any, int]:
        return {image: place for place, image in enumerate(self.images)}

    @functools.cached_property
    def _object_ids(self) -> NDArray[Any]:
        return fields.given_ids(self.table, lambda: np.arange(len(self.image), dtype=np.int32))

    def mask_size(self, image: Any) -> list[int] | None:
        """Give the size of the image's first mask, or else the size that it states, if any."""
        images = self.table.images
        for row in images.rows_with(images.codes_of([image]))[:1]:
            return list(self.table.column("segmentation").take([row]).as_python()[0]["size"])
        record = self.images[image]
        return [record["height"], record["width"]] if record.get("height") and record.get("width") else None


@dataclasses.dataclass(frozen=True)
class AbsentGroundTruth:
    """What a shard's pickle keeps of a large ground truth. It is enough to merge and to compute."""

    fingerprint: str
    categories: dict[Any, Record]
    category_ids: list[Any]
    num_images: int

    def to_state(self) -> dict[str, Any]:
        return dict(vars(self))

    def read_again(self, location: Location | None, settings: Settings) -> KeptGroundTruth:
        remedy = "To add images, make a StreamingEval with gt, and merge this one into it"
        if location is None:
            raise InputError(
                "this evaluator was pickled with the ground truth of its own images only, since its gt was large and "
                f"in memory. {remedy}. An evaluator whose gt is a path reads it again by itself"
            )
        path, reading = location
        if not os.path.exists(path):
            raise InputError(f"this evaluator was pickled without its ground truth, and {path} is not here. {remedy}")
        truth = read_ground_truth(path, read_options(settings, reading), for_arrays=True)
        whole = KeptGroundTruth.of(truth, settings)
        if whole.fingerprint != self.fingerprint:
            raise InputError(f"{path} is not the ground truth that this evaluator was pickled with. {remedy}")
        return whole


def location_of(gt: object, reading: Mapping[str, Any]) -> Location | None:
    """Say where a ground truth can be read again, if it is on a disk."""
    if not isinstance(gt, str | os.PathLike) or not (os.path.isfile(gt) or os.path.isdir(gt)):
        return None
    options = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in reading.items()}
    return os.path.abspath(gt), plain_fields(options)


def _no_detections(gt: Selection) -> Selection:
    return Selection.of_one_cell(ArrayTable.unlabelled("no detections", {}, 0), gt.images)


def _copied_columns(selection: Selection, settings: Settings) -> dict[str, Column]:
    """Copy every field that the protocol and the geometry read. Missing areas are derived once."""
    columns = {"area": Column.of(object_areas(selection, selection.rows, settings), Kind.FLOAT)}
    shapes = settings.geometry.read(selection, selection.rows, is_truth=True)
    columns |= settings.geometry.columns(shapes, selection.rows())
    others = ["id", *settings.protocol.selector.annotation_fields, *settings.geometry.fields(is_truth=True)]
    return columns | {field: fields.copied(selection.table, field) for field in others if field not in columns}
