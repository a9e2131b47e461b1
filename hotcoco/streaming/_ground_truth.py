"""The `gt` of an evaluator: a copy, made once, of just what scoring reads."""

import copy
import dataclasses
import functools
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from hotcoco._core import instances
from hotcoco._core.geometry import masks_of, poses_of
from hotcoco._core.selection import Selection
from hotcoco._inputs import GroundTruth, GroundTruthInput, as_value_errors
from hotcoco._io import fields
from hotcoco._io.results import id_type_mismatch_note
from hotcoco._io.table import Categorical, Column, Record
from hotcoco._kernels.geometry import mask_ops
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols.coco import CocoRules
from hotcoco.mask import RLE
from hotcoco.streaming._table import ArrayTable

_IMAGE_FIELDS = ("id", "height", "width", "neg_category_ids", "not_exhaustive_category_ids")
# With how the rules read each.
_FLAGS_OF_PROTOCOLS: dict[str, list[tuple[str, type]]] = {"voc": [("difficult", int)], "lvis": [("ignore", bool)]}


@dataclasses.dataclass(frozen=True)
class KeptGroundTruth:
    """All fields are builtins and arrays, and go into a pickle as they are."""

    images: dict[Any, Record]
    categories: dict[Any, Record]
    image_ids: list[Any]  # Those that the options chose, in the order that decides ties.
    category_ids: list[Any]
    image: Any  # Each annotation's position among those, ascending.
    category: Any
    columns: dict[str, tuple[Any, Any]]  # The values and kinds of each field.
    rles: list[RLE]

    @classmethod
    def of(cls, gt: GroundTruthInput, rules: CocoRules) -> "KeptGroundTruth":
        settings = rules.settings
        with as_value_errors():
            truth = GroundTruth.open(gt)
            image_ids = truth.image_ids(rules.image_ids)
            category_ids = truth.category_ids(rules.category_ids, settings.class_agnostic)
            selection = truth.select(image_ids, category_ids, settings.iou_type)
            rows = selection.rows()
            selection = selection.take(rows[np.argsort(selection.image[rows], kind="stable")])
            columns = {field: column[:2] for field, column in _settled_columns(selection, rules).items()}
            rles = mask_ops.compress(masks_of(selection, selection.rows())) if settings.iou_type == "segm" else []
        images = {key: _needed_of(truth.coco.imgs.get(key, {})) for key in truth.images}
        categories = copy.deepcopy(truth.categories)
        return cls(images, categories, image_ids, category_ids, selection.image, selection.category, columns, rles)

    @functools.cached_property
    def table(self) -> ArrayTable:
        images, categories = (
            Categorical(codes, {each: code for code, each in enumerate(ids)})
            for codes, ids in ((self.image, self.image_ids), (self.category, self.category_ids))
        )
        columns = {field: Column(*arrays) for field, arrays in self.columns.items()}
        return ArrayTable("annotation", images, categories, columns, self.rles)

    @functools.cached_property
    def fingerprint(self) -> str:
        """The same whether the ground truth came as a path, as parsed JSON or as a `COCO`."""
        images = [self.images[image] for image in self.image_ids]
        checksum = zlib.crc32(_text([images, self.category_ids, self.rles]).encode())
        for values in (self.image, self.category, *(values for values, _ in self.columns.values())):
            checksum = zlib.crc32((values + 0.0).astype("<f8").ravel().data, checksum)
        return f"crc32 {checksum:08x}"

    def to_state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def require_image(self, image: Any) -> None:
        if image not in self.images:
            note = id_type_mismatch_note(image, self.images)
            raise ValueError(f"image {image!r}: the ground truth lacks this 'image_id'{note}")

    def select(self, image_ids: Sequence[Any]) -> Selection:
        """A table that knows of these images only, so that no later step costs in proportion to all."""
        codes = self.table.images.codes_of(image_ids)
        table = self.table.take(self.table.images.rows_with(codes))
        images = Categorical(table.images.positions_among(codes), {each: code for code, each in enumerate(image_ids)})
        return Selection(table.replaced(image_id=images), images.codes, table.categories.codes, lambda: self.images)

    def mask_size(self, image: Any) -> list[int] | None:
        """That of the image's first mask, or else the size that it states, if any."""
        images = self.table.images
        for row in images.rows_with(images.codes_of([image]))[:1]:
            return list(self.rles[row]["size"])
        record = self.images[image]
        return [record["height"], record["width"]] if record.get("height") and record.get("width") else None


def _needed_of(image: Record) -> Record:
    return {field: copy.copy(image[field]) for field in _IMAGE_FIELDS if field in image}


def _text(value: Any) -> str:
    return json.dumps(value, default=lambda each: each.tolist() if hasattr(each, "tolist") else repr(each))


def _settled_columns(selection: Selection, rules: CocoRules) -> dict[str, Column]:
    """Every field that the rules read, with odd values converted and missing ones derived."""
    table, rows, settings = selection.table, selection.rows, rules.settings
    truths = instances.truths(selection, settings, ignore=np.zeros(len(table), bool))
    assert truths.crowd is not None
    # COCO's rules read `iscrowd` once through `int` and once through `bool`. A half keeps them disagreeing.
    iscrowd = np.where(truths.crowd, 1, fields.flags(table, "iscrowd", rows) / 2)
    numbers = {"id": truths.id, "area": truths.area, "iscrowd": iscrowd}
    numbers |= {flag: fields.flags(table, flag, rows, read) for flag, read in _FLAGS_OF_PROTOCOLS.get(rules.name, ())}
    columns = {}
    if settings.iou_type != "segm":
        columns["bbox"] = fields.boxes(table, rows)
    if settings.iou_type == "keypoints":
        numbers["num_keypoints"] = ~instances.lack_keypoints(selection, rows)
        poses = poses_of(selection, rows, len(settings.variances), is_truth=True)
        columns["keypoints"] = Column(poses.keypoints, poses.kinds)
    return columns | {field: Column.of(values.astype(np.float64), Kind.FLOAT) for field, values in numbers.items()}
