"""A fingerprint of the ground truth that was scored, which does not depend on the form that it came in.

It covers each image's id, and each object's class, shape, and whether and in which ranges of area it counts. The
order and the ids of the objects do not matter. Baselines store it, so its value must never change. What a protocol
reads of the images' and the categories' records therefore has a fingerprint of its own.
"""

import functools
import hashlib
import json
import zlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.instances import Instances
from hotcoco._core.match_table import MatchTable, lane_flags
from hotcoco._core.settings import Settings
from hotcoco._data.table import Column, Record
from hotcoco._kernels.io.columns import Kind

Digests = NDArray[np.uint64]

_STEPS_IN_A_PIXEL = 100  # COCO's own precision. Boxes that have passed through float32 corners round back to it.
_ODD = np.uint64(0x9E3779B97F4A7C15)


def image_digests(
    table: MatchTable, gt: Instances, settings: Settings, class_ids: Sequence[Any], num_images: int
) -> Digests:
    """Sum up each image's objects in one number. Streaming keeps this in the place of their shapes."""
    objects = table.objects
    classes = np.array([_id_digest(each) for each in class_ids], np.uint64)[table.gt_category]
    flags = [lane_flags(objects.counted, settings.lane(area, 0)) for area in range(len(settings.area_ranges))]
    shapes = [] if gt.shapes is None else list(settings.geometry.columns(gt.shapes, objects.row).values())
    if "area" in settings.geometry.fields(is_truth=True):  # The similarity depends on it.
        with np.errstate(over="ignore"):
            shapes.append(Column.of(np.rint(objects.area.astype(np.float32)), Kind.FLOAT))
    words = np.column_stack([classes, objects.crowd, *flags, *map(_words, shapes)])
    of_objects = _mixed((_mixed(words + np.arange(words.shape[1], dtype=np.uint64) * _ODD)).sum(axis=1))
    digests = np.zeros(num_images, np.uint64)
    np.add.at(digests, objects.image, of_objects)
    return digests


def fingerprint_of(image_ids: Sequence[Any], digests: Digests) -> str:
    ids = json.dumps([_plain(each) for each in image_ids]).encode()
    return hashlib.sha256(ids + digests.astype("<u8").tobytes()).hexdigest()[:16]


def fields_fingerprint_of(settings: Settings, images: Sequence[Record], classes: Sequence[Record]) -> str | None:
    """Sum up the images' fields that the protocol reads, and the groups of classes that its table has."""
    fields = [[_canonical(image.get(field)) for field in settings.protocol.selector.image_fields] for image in images]
    groups = [
        _canonical([classes[at]["id"] for at in row.categories(classes)])
        for row in settings.protocol.summary.rows(settings)
        if row.categories is not None and not settings.class_agnostic
    ]
    if not any(fields):  # The protocol reads none, or hotcoco 0.1 did not keep the records.
        return None
    return hashlib.sha256(json.dumps([fields, groups]).encode()).hexdigest()[:16]


def _canonical(value: Any) -> Any:
    """A list of categories is a set, in which neither order nor repeats matter."""
    if isinstance(value, Collection) and not isinstance(value, str):
        return sorted({json.dumps(_plain(each)) for each in value})
    return _plain(value)


def _plain(key: Any) -> int | str:
    """Let 1, 1.0 and NumPy's 1 be one id."""
    return int(key) if isinstance(key, int | float | np.integer | np.floating) and key % 1 == 0 else str(key)


@functools.lru_cache(4096)
def _id_digest(key: Any) -> int:
    return zlib.crc32(json.dumps(_plain(key)).encode())


def _words(column: Column) -> Digests:
    if column.objects is not None and column.values.ndim == 1:  # The values are not the shapes.
        return np.array([zlib.crc32(_as_bytes(each)) for each in column.objects], np.uint64)
    with np.errstate(over="ignore"):
        steps: NDArray[np.float64] = np.rint(column.values.astype(np.float64) * _STEPS_IN_A_PIXEL) + 0.0
    return np.where(np.isnan(steps), np.nan, steps).view(np.uint64)  # Every NaN is the same.


def _as_bytes(shape: Any) -> bytes:
    counts = shape.get("counts") if isinstance(shape, dict) else None
    return counts if isinstance(counts, bytes) else repr(shape).encode()


def _mixed(words: Digests) -> Digests:
    """Let every bit of a word affect all the others."""
    for _ in range(2):
        words = (words ^ words >> np.uint64(32)) * _ODD
    return words ^ words >> np.uint64(32)
