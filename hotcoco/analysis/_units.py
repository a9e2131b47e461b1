"""The independent units of a dataset: its images, or its videos. Only their number makes a score certain."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco.analysis._common import Ints, Row

GroupBy: TypeAlias = str | Callable[[Row], Any] | None

FEWEST_UNITS = 6  # Five coins fall alike in one throw of 16, so five units cannot show anything at 95%.
_VIDEO = "video_id"
_IMAGE = "id"


class Units(NamedTuple):
    of_image: Ints  # For each of `Result.images`, the number of its unit.
    total: int
    key: str  # What the images of one unit share.


class Support(NamedTuple):
    """How many units a score rests on."""

    units: int
    effective: float  # Kish's number, which is lower where a few units hold most of the objects.

    @classmethod
    def of(cls, unit_of_object: Ints) -> "Support":
        _, sizes = np.unique(unit_of_object, return_counts=True)
        if not len(sizes):
            return cls(0, 0.0)
        return cls(len(sizes), float(sizes.sum() ** 2 / (sizes @ sizes)))


def units_of(images: Sequence[Row], group_by: GroupBy) -> Units:
    """Group the images. One without a value stands alone, but for its own copies in a `subset`."""
    if callable(group_by):
        key = "group"
        values = [group_by(image) for image in images]
    else:
        key = _key(images, group_by)
        values = [image.get(key) for image in images]

    numbers: dict[Hashable, int] = {}
    of_image = np.empty(len(images), np.intp)
    for at, (image, value) in enumerate(zip(images, values, strict=True)):
        if not isinstance(value, Hashable):
            raise InputTypeError(f"image {image['id']!r}: a {type(value).__name__} cannot name a group of images")
        is_alone = value is None or value != value
        of_image[at] = numbers.setdefault((is_alone, image["id"] if is_alone else value), len(numbers))
    return Units(of_image, len(numbers), key)


def _key(images: Sequence[Row], group_by: str | None) -> str:
    if group_by is None:
        return _VIDEO if any(image.get(_VIDEO) is not None for image in images) else _IMAGE
    if not isinstance(group_by, str):
        raise InputTypeError(f"group_by must be a key of the images or a function, not a {type(group_by).__name__}")
    if images and not any(group_by in image for image in images):
        keys = dict.fromkeys(str(key) for image in images for key in image)
        raise InputError(f"no image has the key {group_by!r} to group by. There are {', '.join(keys)}")
    return group_by


def plural(key: str) -> str:
    """Name the units."""
    return {_IMAGE: "images", _VIDEO: "videos", "group": "groups of images"}.get(key, f"values of {key}")


def too_few(count: int, key: str) -> str:
    """Say why so few units give no interval."""
    reason = f"it takes {FEWEST_UNITS} {plural(key)} with objects, and there {'is' if count == 1 else 'are'} {count}"
    if key == _VIDEO:
        reason += ". If their frames are independent, group by id"
    return reason
