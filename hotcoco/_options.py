"""The options of `evaluate`: checking them, and what each means in `Params`."""

import numbers
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias, TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike

from hotcoco._core.settings import IOU_TYPES
from hotcoco._geometry.coco_defaults import LARGEST_AREA

CategoryMap: TypeAlias = Mapping[Any, Any] | Sequence[Any]

# The options that are one attribute of `Params` each.
_ATTRIBUTES = {
    "max_dets": "maxDets",
    "iou_thrs": "iouThrs",
    "sigmas": "kpt_oks_sigmas",
    "image_ids": "imgIds",
    "category_ids": "catIds",
}


class Options(TypedDict, total=False):
    max_dets: int | Sequence[int] | None
    iou_thrs: ArrayLike | None
    sigmas: ArrayLike | None
    image_ids: Iterable[Any] | None
    category_ids: Iterable[Any] | None
    class_agnostic: bool
    area_ranges: Mapping[str, tuple[float, float]] | None
    category_map: CategoryMap | None


def checked(options: Options) -> Options:
    """The options that are set, as copies that can be read again and that the caller cannot change."""
    for name in options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown option {name!r}: the options are {', '.join(Options.__annotations__)}")
    checks: dict[str, Callable[[Any], Any]] = {
        "max_dets": _limits,
        "iou_thrs": lambda values: _numbers("iou_thrs", values, "from 0 to 1", 0, 1).astype(np.float64),
        "sigmas": lambda values: _numbers("sigmas", values, "above 0", sys.float_info.min, sys.float_info.max),
        "image_ids": distinct_ids,
        "category_ids": distinct_ids,
        "class_agnostic": bool,
        "area_ranges": _area_ranges,
        "category_map": _category_map,
    }
    return cast(Options, {name: checks[name](value) for name, value in options.items() if value is not None})


def params_for(iou_type: str, options: Options) -> dict[str, Any]:
    """The attributes of `Params` that these options set."""
    if iou_type not in IOU_TYPES:
        raise ValueError(f"iou_type must be one of {', '.join(IOU_TYPES)}, not {iou_type!r}")
    options = checked(options)
    params: dict[str, Any] = {_ATTRIBUTES[name]: value for name, value in options.items() if name in _ATTRIBUTES}
    if options.get("class_agnostic"):
        params["useCats"] = 0
    if (area_ranges := options.get("area_ranges")) is not None:
        params["areaRng"] = [[0, LARGEST_AREA], *map(list, area_ranges.values())]
        params["areaRngLbl"] = ["all", *area_ranges]
    return params


def _limits(max_dets: Any) -> list[int]:
    limits = distinct_ids(max_dets)
    if not limits or not all(isinstance(limit, numbers.Integral) and int(limit) > 0 for limit in limits):
        raise ValueError(f"max_dets must be whole numbers above 0, not {max_dets!r}")
    return sorted(map(int, limits))


def _numbers(name: str, values: ArrayLike, rule: str, low: float, high: float) -> Any:
    array = np.array(values, ndmin=1)
    if (
        array.dtype.kind not in "iuf"
        or array.ndim != 1
        or not array.size
        or not low <= float(array.min()) <= float(array.max()) <= high
    ):
        raise ValueError(f"{name} must be one or more numbers {rule}, not {values!r}")
    return array


def distinct_ids(ids: Any) -> list[Any]:
    """Without repeats, and as Python's own values."""
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    given = [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids
    return list(dict.fromkeys(each.item() if hasattr(each, "item") else each for each in given))


def _area_ranges(area_ranges: Any) -> dict[str, tuple[Any, ...]]:
    if not isinstance(area_ranges, Mapping):
        raise TypeError(f"area_ranges must be a dict of name: (low, high), not a {type(area_ranges).__name__}")
    for name, bounds in area_ranges.items():
        if not isinstance(name, str) or name in ("", "all"):
            raise ValueError(f"area_ranges cannot have the name {name!r}: a name is a string other than 'all'")
        if (
            np.shape(bounds) != (2,)
            or not all(isinstance(end, numbers.Real) for end in bounds)
            or not bounds[0] <= bounds[1]
        ):
            raise ValueError(f"area_ranges[{name!r}] must be (low, high) with low <= high, not {bounds!r}")
    return {name: tuple(bounds) for name, bounds in area_ranges.items()}


def _category_map(category_map: Any) -> CategoryMap:
    if isinstance(category_map, Mapping):
        return dict(category_map)
    if isinstance(category_map, str | bytes | Set) or not isinstance(category_map, Iterable):
        kind = type(category_map).__name__
        raise TypeError(f"category_map must be a dict, or a sequence of ids indexed by label, not a {kind}")
    return list(category_map.tolist() if hasattr(category_map, "tolist") else category_map)


def relabel(category_map: CategoryMap, label: Any) -> Any:
    """The category id of a prediction's label. None leaves the prediction out."""
    if isinstance(category_map, Mapping):
        # A map that was saved as JSON has strings for keys.
        found = [category_map[key] for key in (label, str(label)) if key in category_map]
    else:
        is_number = isinstance(label, numbers.Real)
        is_index = is_number and label % 1 == 0 and 0 <= label < len(category_map)
        found = [category_map[int(label)]] if is_index else []
    if not found:
        raise ValueError(f"category_map has no entry for the label {label!r}. Map it to None to leave it out.")
    category = found[0].item() if hasattr(found[0], "item") else found[0]
    if not isinstance(category, Hashable):
        raise ValueError(f"category_map maps the label {label!r} to {category!r}, which is not one category id")
    return category
