"""The one table of the options that every geometry and protocol takes, and their checks."""

import numbers
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._utils.errors import InputError, InputTypeError, warn

CategoryMap: TypeAlias = Mapping[Any, Any] | Sequence[Any]


class Option(NamedTuple):
    """An option of `evaluate`, which is also a flag of the command line."""

    check: Callable[[Any], Any]  # Gives a copy of the value that the caller cannot change, or raises an InputError.
    summary: str
    metavar: str | None = None  # None makes the flag a switch.
    item_type: Callable[[str], Any] | None = None  # Of each value on the command line. None is an id.
    is_list: bool = True


def numbers_between(name: str, values: ArrayLike, rule: str, low: float, high: float) -> NDArray[Any]:
    """Copy one or more numbers into an array of their own type. `rule` says the bounds in words."""
    array = np.array(values, ndmin=1)
    if (
        array.dtype.kind not in "iuf"
        or array.ndim != 1
        or not array.size
        or not low <= float(array.min()) <= float(array.max()) <= high
    ):
        raise InputError(f"{name} must be one or more numbers {rule}, not {values!r}")
    return array


def as_ids(ids: Any) -> list[Any]:
    """List one id or several, as Python's own values."""
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    given = [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids
    return [each.item() if hasattr(each, "item") else each for each in given]


def distinct_ids(ids: Any) -> list[Any]:
    given = as_ids(ids)
    try:
        return list(dict.fromkeys(given))
    except TypeError:
        raise InputTypeError(f"expected a flat list of numbers or strings, not {reprlib.repr(given)}") from None


def _image_ids(image_ids: Any) -> list[Any]:
    given = as_ids(image_ids)
    distinct = distinct_ids(given)
    if len(distinct) < len(given):
        warn(
            f"image_ids repeats {len(given) - len(distinct):,} of its ids, and each image counts once. "
            "For a bootstrap use Result.subset, in which an image that is named twice counts twice."
        )
    return distinct


def _limits(max_dets: Any) -> list[int]:
    limits = distinct_ids(max_dets)
    if not limits or not all(isinstance(limit, numbers.Integral) and int(limit) > 0 for limit in limits):
        raise InputError(f"max_dets must be whole numbers above 0, not {max_dets!r}")
    return sorted(map(int, limits))


def _thresholds(iou_thrs: Any) -> NDArray[np.float64]:
    return numbers_between("iou_thrs", iou_thrs, "from 0 to 1", 0, 1).astype(np.float64)


def _area_ranges(area_ranges: Any) -> dict[str, tuple[Any, ...]]:
    if not isinstance(area_ranges, Mapping):
        raise InputTypeError(f"area_ranges must be a dict of name: (low, high), not a {type(area_ranges).__name__}")
    for name, bounds in area_ranges.items():
        if not isinstance(name, str) or name in ("", "all"):
            raise InputError(f"area_ranges cannot have the name {name!r}: a name is a string other than 'all'")
        if (
            np.shape(bounds) != (2,)
            or not all(isinstance(end, numbers.Real) for end in bounds)
            or not bounds[0] <= bounds[1]
        ):
            raise InputError(f"area_ranges[{name!r}] must be (low, high) with low <= high, not {bounds!r}")
    return {name: tuple(bounds) for name, bounds in area_ranges.items()}


def _category_map(category_map: Any) -> CategoryMap:
    if isinstance(category_map, Mapping):
        return dict(category_map)
    if isinstance(category_map, str | bytes | Set) or not isinstance(category_map, Iterable):
        kind = type(category_map).__name__
        raise InputTypeError(f"category_map must be a dict, or a sequence of ids indexed by label, not a {kind}")
    return list(category_map.tolist() if hasattr(category_map, "tolist") else category_map)


OPTIONS = {
    "iou_thrs": Option(_thresholds, "thresholds for a match", "IOU", float),
    "max_dets": Option(_limits, "limits on detections for each image and category", "N", int),
    "area_ranges": Option(_area_ranges, "ranges of area, in place of small, medium and large", "NAME=LOW:HIGH"),
    "image_ids": Option(_image_ids, "score only these images; quote a string of digits, as in '\"42\"'", "ID"),
    "category_ids": Option(distinct_ids, "score only these categories, by id or name", "ID"),
    "class_agnostic": Option(bool, "let any detection match any object"),
    "category_map": Option(
        _category_map, "the category id of each label: ids in order of label, LABEL=ID pairs, or a JSON file", "ENTRY"
    ),
}


def checked(options: Mapping[str, Any], known: Mapping[str, Option]) -> dict[str, Any]:
    """Check and copy the options that are set."""
    for name in options.keys() - known.keys():
        raise InputTypeError(f"unknown option {name!r}: the options are {', '.join(known)}")
    return {name: known[name].check(value) for name, value in options.items() if value is not None}
