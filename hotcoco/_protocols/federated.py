"""The rules of a federated dataset, in which each image is annotated for only some categories (Gupta et al., 2019)."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._core.sides import detection_instances, ground_truth_instances, marked, object_areas, stated_areas
from hotcoco._data.table import Record, Table
from hotcoco._kernels.io.columns import flag_listed
from hotcoco._utils.errors import InputError, InputTypeError, MissingFieldError

CategoryLists: TypeAlias = Mapping[Any, Collection[Any]]
"""Some category ids for each image id."""

NEGATIVE = "neg_category_ids"
NOT_EXHAUSTIVE = "not_exhaustive_category_ids"
FREQUENCIES = ("r", "c", "f")
DETECTIONS_PER_IMAGE = 300

_CONTAINERS = frozenset({list, dict})
_NOT_LVIS = "as LVIS ground truth does. Score other files by COCO's rules"


def category_lists(images: Iterable[Record], field: str) -> dict[Any, Any]:
    """Give each image's `NEGATIVE` or `NOT_EXHAUSTIVE` categories."""
    lists = {}
    for image in images:
        if field not in image:
            raise MissingFieldError(f"image {image['id']!r} does not list its {field!r}, {_NOT_LVIS}")
        if not _is_list_of_ids(image[field]):
            raise InputTypeError(f"image {image['id']!r}, {field}: {image[field]!r} is not a list of category ids")
        lists[image["id"]] = image[field]
    return lists


def _is_list_of_ids(value: Any) -> bool:
    is_list = type(value) is list or (isinstance(value, Collection) and not isinstance(value, str))
    return is_list and _CONTAINERS.isdisjoint(map(type, value))


def frequency_groups(categories: Iterable[Record], labels: Sequence[str]) -> list[list[int]]:
    """Find the positions of the categories of each frequency."""
    groups: list[list[int]] = [[] for _ in labels]
    for position, category in enumerate(categories):
        if "frequency" not in category:
            raise MissingFieldError(f"category {category['id']!r} does not give its 'frequency', {_NOT_LVIS}")
        if category["frequency"] not in labels:
            raise InputError(f"category {category['id']!r}, frequency: {category['frequency']!r} is not in {labels}")
        groups[labels.index(category["frequency"])].append(position)
    return groups


def with_area(selection: Selection, settings: Settings, *, is_truth: bool = False) -> Selection:
    """Keep the annotations whose area is positive and finite."""
    read_areas = object_areas if is_truth else stated_areas
    area = read_areas(selection, selection.rows, settings)
    has_area = (area > 0) & (area < np.inf)
    return selection if has_area.all() else selection.keeping(has_area)


def verified(dt: Selection, gt: Selection, negative: CategoryLists) -> Selection:
    """Keep the detections of a category that their image is known to show, or known not to show."""
    truths, labels = gt.rows(), (gt.table.images, gt.table.categories)
    image, category = (
        np.array(theirs.codes_of(ours.ids), np.int64)[ours.codes[truths]]
        for ours, theirs in zip(labels, (dt.table.images, dt.table.categories), strict=True)
    )
    known = np.concatenate([_cell_keys(dt.table, image, category), _listed_keys(dt.table, negative)])
    return dt.keeping(_is_among(dt.table, known))


def truths(selection: Selection, settings: Settings) -> Instances:
    """Read the objects. There are no crowds, and an annotation's own `ignore` holds."""
    return ground_truth_instances(selection, settings, marked(selection, "ignore", settings))


def detections(selection: Selection, settings: Settings, not_exhaustive: CategoryLists) -> Instances:
    """Read the detections. Where a category's objects are not all annotated, one that matches none is no mistake."""
    found = detection_instances(selection, settings)
    return found._replace(ignore=_is_among(selection.table, _listed_keys(selection.table, not_exhaustive)))


def _cell_keys(table: Table, image: NDArray[Any], category: NDArray[Any]) -> NDArray[np.int64]:
    """Give one number for each pair of the table's codes. It is negative if either is -1."""
    keys: NDArray[np.int64] = image.astype(np.int64) * len(table.categories.ids) + category
    keys[category < 0] = -1
    return keys


def _listed_keys(table: Table, lists: CategoryLists) -> NDArray[np.int64]:
    image = np.repeat(np.array(table.images.codes_of(lists), np.int64), list(map(len, lists.values())))
    category = map(table.categories.code_of.get, itertools.chain.from_iterable(lists.values()), itertools.repeat(-1))
    return _cell_keys(table, image, np.fromiter(category, np.int64, len(image)))


def _is_among(table: Table, keys: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Flag the rows whose cell is one of `keys`. A look-up table would hold images times categories."""
    images, categories, keys = table.images, table.categories, np.sort(keys[keys >= 0])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    image, category = np.divmod(keys, max(len(categories.ids), 1))
    starts = image.searchsorted(np.arange(len(images.ids) + 1)).astype(np.int64)
    return flag_listed(images.codes, categories.codes, starts, category.astype(np.int32), len(categories.ids))
