"""The scores of groups of images."""

import bisect
import numbers
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco._utils.tables import distinct_names
from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Row, score_of
from hotcoco.analysis._uncertainty import method, resampled, score_interval
from hotcoco.analysis._units import FEWEST_UNITS, GroupBy, Support, Units, plural, units_of
from hotcoco.result import Result

Groups: TypeAlias = dict[Any, list[Any]]

_MOST_SLICES = 1000
_WITHOUT_A_VALUE = "(none)"
# The lowest value of each built-in slice.
_CROWDING = {0: "no objects", 1: "1 to 2 objects", 3: "3 to 5 objects", 6: "6 to 15 objects", 16: "16 to 50 objects"}
_CROWDING |= {51: "over 50 objects"}
_PIXELS = {0: "under 0.2 MP", 200_000: "0.2 to 0.3 MP", 300_000: "0.3 to 1 MP", 1_000_000: "1 to 4 MP"}
_PIXELS |= {4_000_000: "4 MP or more"}


@dataclass(frozen=True, repr=False, eq=False)
class Slices(Analysis):
    """The scores of groups of images.

    Attributes
    ----------
    stats : dict
        Each slice's AP, by its name.
    rows : list of dict
        Each slice's `name`, its numbers of `images` and `objects`, its `AP` with the interval from `low` to `high`,
        all its scores as `stats`, and its `image_ids`. `units` is how many independent images or groups have objects.
        With fewer than six there is no interval.
    by : str
        What made the slices.
    resamples, confidence, seed
        As they were given.
    group_by : str
        The key that the images of one unit share. It is "id" where each image is a unit.
    """

    __module__ = "hotcoco.analysis"

    rows: list[Row]
    by: str
    resamples: int
    confidence: float
    seed: int
    group_by: str = "id"

    def __str__(self) -> str:
        rows = zip(distinct_names(self.stats), self.rows, strict=True)
        table = _common.table(self.by, rows, ("images", "objects", "AP", "low", "high"))
        counts = [row["units"] for row in self.rows if "units" in row]
        lines = [table, method(max(counts, default=None), self.group_by, self.resamples, self.confidence)]
        if counts and min(counts) < FEWEST_UNITS <= max(counts):
            lines.append(f"A slice needs {FEWEST_UNITS} {plural(self.group_by)} with objects to have one.")
        return "\n".join(lines)


def slices(
    result: Result,
    by: str | Callable[[dict[str, Any]], Any] | Mapping[Any, Iterable[Any]],
    *,
    resamples: int = 200,
    confidence: float = 0.95,
    seed: int = 0,
    group_by: GroupBy = None,
) -> Slices:
    """Score groups of images, each as `evaluate` would with their `image_ids`, and with an interval.

    Parameters
    ----------
    result : Result
        The evaluation.
    by : str, function or mapping
        A key of the images' records, or a function of a record. If the value is a list, the image is in a slice for
        each item. Without a value it is in the slice "(none)". The keys "crowding" and "image_size" are built in.
        A mapping gives the image ids of each name.
    resamples : int, default 200
        How many random halves to score of each slice. Fewer than 20 give no interval.
    confidence : float, default 0.95
        That of the intervals.
    seed : int, default 0
        The same seed gives the same intervals.
    group_by : str or function, optional
        A key of the images' records, or a function of a record. Images with the same value are one unit, since they
        are not independent. The default is "video_id" where the images have it. "id" makes each image a unit.

    Returns
    -------
    Slices
        A row for each slice.

    Raises
    ------
    InputError
        If no image has the key, or there are over 1,000 slices.

    Notes
    -----
    "crowding" goes by the number of objects in the image, and "image_size" by its megapixels.

    Examples
    --------
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> list(hotcoco.analysis.slices(result, lambda image: "odd" if image["id"] % 2 else "even").stats)
    ['even', 'odd']
    """
    _common.require_result(result)
    confidence = _common.fraction("confidence", confidence, may_be_one=False)
    groups = _groups(result, by)
    if len(groups) > _MOST_SLICES:
        raise InputError(
            f"that makes {len(groups):,} slices, and the limit is {_MOST_SLICES:,}. "
            "Slice by a function that puts similar values together"
        )
    images = result.images
    units = units_of(images, group_by)
    unit_of = {image["id"]: unit for image, unit in zip(images, units.of_image.tolist(), strict=True)}

    def scored(part: Result) -> Row:
        ids = [image["id"] for image in part.images]
        distinct, of_image = np.unique(np.array([unit_of[key] for key in ids], np.intp), return_inverse=True)
        objects = part.images_of_objects()[0]["AP"]
        support = Support.of(of_image[objects])
        halves = np.empty(0)
        if support.units >= FEWEST_UNITS:
            halves = resampled([part], Units(of_image, len(distinct), units.key), resamples, seed)[0].stats["AP"]
        return {
            "images": len(ids),
            "objects": len(objects),
            "units": support.units,
            "AP": score_of(part, "AP"),
            **score_interval(score_of(part, "AP"), halves, support, confidence),
            "stats": {key: score_of(part, key) for key in part.stats},
            "image_ids": ids,
        }

    rows = [{"name": name, **scored(result.subset(ids))} for name, ids in groups.items()]
    stats = {row["name"]: row["AP"] for row in rows}
    return Slices(stats, rows, by if isinstance(by, str) else "slice", resamples, confidence, seed, units.key)


def _groups(result: Result, by: Any) -> Groups:
    images = result.images
    if isinstance(by, Mapping):
        return {name: _distinct(ids) for name, ids in by.items()}
    if callable(by):
        return _by_value(images, map(by, images))
    if not isinstance(by, str):
        raise InputTypeError(f"by must be a key of the images, a function or a mapping, not a {type(by).__name__}")
    if any(by in image for image in images):
        return _by_value(images, (image.get(by) for image in images))
    if by == "crowding":
        objects = result.matches().objects
        counts = np.bincount(objects["image_index"][~objects["ignored"]], minlength=len(images))
        return _by_range(images, counts.tolist(), _CROWDING)
    if by == "image_size":
        return _by_range(images, map(_pixels, images), _PIXELS)
    keys = dict.fromkeys([*(str(key) for image in images for key in image), "crowding", "image_size"])
    raise InputError(f"no image has the key {by!r} to slice by. There are {', '.join(keys)}")


def _distinct(ids: Any) -> list[Any]:
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    return [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else list(dict.fromkeys(ids))


def _pixels(image: Row) -> float:
    sides = image.get("width"), image.get("height")
    if not all(isinstance(side, numbers.Real) and float(side) > 0 for side in sides):
        raise InputError(f"slices by image_size need each image's width and height, which image {image['id']!r} lacks")
    return float(operator.mul(*sides))


def _by_range(images: Sequence[Row], values: Iterable[float], names: Mapping[int, str]) -> Groups:
    lowest = list(names)
    groups = _by_value(images, (lowest[bisect.bisect(lowest, value) - 1] for value in values))
    return {names[low]: ids for low, ids in groups.items()}


def _by_value(images: Sequence[Row], values: Iterable[Any]) -> Groups:
    groups: Groups = {}
    for image, value in zip(images, values, strict=True):
        for name in dict.fromkeys(_names(image, value)):
            groups.setdefault(name, []).append(image["id"])
    return {name: groups[name] for name in sorted(groups, key=_place)}


def _names(image: Row, value: Any) -> Iterable[Any]:
    """List the slices that a value puts its image in."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    for name in (list(value) or [None]) if isinstance(value, list | set) else [value]:
        if not isinstance(name, Hashable):
            raise InputTypeError(f"image {image['id']!r}: a {type(name).__name__} cannot name a slice")
        yield _WITHOUT_A_VALUE if name is None or name != name else name


def _place(name: Any) -> tuple[int, Any]:
    """Put numbers first, by value, and the images without a value last."""
    return (0, name) if isinstance(name, numbers.Real) else (2 if name == _WITHOUT_A_VALUE else 1, str(name))
