"""Panoptic segments, label maps and overlap tables, checked and turned into the kernel's arrays."""

import math
import reprlib
import sys
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.panoptic.segment_matching import SEGMENT
from hotcoco._kernels.panoptic.segments import OVERLAP, count_overlaps
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError, InputTypeError

_INT64_END = 2**63
_MAP_ID_END = 2**32


def label_map_overlaps(gt: ArrayLike, pred: ArrayLike) -> NDArray[np.void]:
    """The `OVERLAP` rows of two label maps."""
    gt_map, pred_map = label_map(gt, "ground-truth"), label_map(pred, "predicted")
    if gt_map.shape != pred_map.shape:
        raise InputError(f"the ground-truth label map has shape {gt_map.shape}, and the predicted one {pred_map.shape}")
    return count_overlaps(gt_map, pred_map)


def label_map(labels: ArrayLike, side: str) -> NDArray[np.integer[Any]]:
    """A contiguous array of native integers."""
    try:
        array = np.asarray(labels)
    except ValueError:
        raise InputError(f"the {side} label map is ragged: its rows differ in length") from None
    if array.dtype.kind in "iu" and array.dtype.isnative and array.flags.carray:
        return array
    if array.dtype.kind in "fO" and isinstance(labels, list | tuple):
        # NumPy finds no integer type for an empty list, or for one with integers beyond 64 bits.
        elements = np.array(labels, dtype=object)
        if all(isinstance(element, Integral) for element in elements.flat):
            array = np.clip(elements, -1, _MAP_ID_END).astype(np.int64)
    if array.dtype.kind not in "iub":
        raise InputTypeError(f"the {side} label map must hold integers, not {array.dtype}")
    dtype = np.uint8 if array.dtype.kind == "b" else array.dtype.newbyteorder("=")
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def read_overlaps(overlaps: object) -> NDArray[np.void]:
    """A dict of pixel counts as sorted `OVERLAP` rows, less the pairs that have no pixels."""
    if not isinstance(overlaps, dict):
        raise InputTypeError(f"overlaps must be a dict, as segment_overlaps returns, not {type(overlaps).__name__}")
    rows = []
    for ids, pixels in overlaps.items():
        if not (isinstance(ids, tuple) and len(ids) == 2 and all(_is_index(value, _MAP_ID_END) for value in ids)):
            raise InputError(f"overlaps has the key {ids!r}, which is not a (gt_id, pred_id) pair of 32-bit ids")
        if not _is_index(pixels):
            raise InputError(f"overlaps[{ids!r}] must be a count of pixels, not {pixels!r}")
        if pixels:
            rows.append((int(ids[0]), int(ids[1]), int(pixels)))
    return np.array(sorted(rows), OVERLAP)


def read_segments(segments: object, name: str, *, check_geometry: bool = False) -> NDArray[np.void]:
    """A list of segments as `SEGMENT` rows. An id listed twice keeps its last entry, at its first position."""
    if not isinstance(segments, list | tuple):
        raise InputTypeError(f"{name} must be a list of dicts, not {type(segments).__name__}")
    rows = {}
    for position, segment in enumerate(segments):
        try:
            row = _segment_row(segment)
            if check_geometry:
                _check_geometry(segment)
        except InputError as error:
            raise InputError(f"{name}[{position}]: {error}") from None
        rows[row[0]] = row
    return np.array(list(rows.values()), SEGMENT)


def _segment_row(segment: object) -> tuple[int, int, float, bool]:
    if not isinstance(segment, Mapping):
        raise InputError(f"a segment must be a dict, not {type(segment).__name__}")
    return (
        read_id(segment, "id"),
        read_id(segment, "category_id"),
        _read_area(segment),
        "iscrowd" in segment and read_flag(segment, "iscrowd"),
    )


def read_id(record: Mapping[str, Any], field: str) -> int:
    value = record.get(field)
    if not _is_index(value):
        raise _bad_field(record, field, "a whole number from 0 to 2^63 - 1")
    return int(record[field])


def read_flag(record: Mapping[str, object], field: str) -> bool:
    value = record.get(field)
    if not (_is_index(value, 2) or isinstance(value, bool | np.bool_)):
        raise _bad_field(record, field, "0, 1 or a bool")
    return bool(value)


def _read_area(segment: Mapping[str, Any]) -> float:
    area = segment.get("area")
    if area is None:
        return math.nan
    if not (_is_number(area) and area >= 0):
        raise _bad_field(segment, "area", "a number of at least 0")
    # An int may be too large for a float.
    return float(min(area, sys.float_info.max) if isinstance(area, int) else area)


def _check_geometry(segment: Mapping[str, object]) -> None:
    if "bbox" in segment and not _are_numbers(segment["bbox"], count=4):
        raise _bad_field(segment, "bbox", "four numbers")
    if "segmentation" in segment and not _is_segmentation(segment["segmentation"]):
        raise _bad_field(segment, "segmentation", "a list of polygons or an RLE")


def _is_segmentation(value: object) -> bool:
    if isinstance(value, Mapping):
        counts = value.get("counts")
        return _are_numbers(value.get("size"), count=2) and (isinstance(counts, str | bytes) or _are_numbers(counts))
    return isinstance(value, list | tuple) and all(map(_are_numbers, value))


def _bad_field(record: Mapping[str, object], field: str, expected: str) -> InputError:
    if field not in record:
        return InputError(f'"{field}" is missing')
    return InputError(f'"{field}" must be {expected}, not {reprlib.repr(record[field])}')


def _is_index(value: Any, end: int = _INT64_END) -> bool:
    return is_whole(value) and 0 <= int(value) < end


def _is_number(value: object) -> bool:
    return type(value) is int or (isinstance(value, float | Real) and not isinstance(value, bool))


def _are_numbers(values: object, count: int | None = None) -> bool:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    return isinstance(values, list | tuple) and count in (None, len(values)) and all(map(_is_number, values))
