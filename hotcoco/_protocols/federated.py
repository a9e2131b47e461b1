"""The rules of a federated dataset, in which each image is annotated for only some categories (Gupta et al., 2019)."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._core import instances
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import NO_LIMIT, Settings
from hotcoco._io import fields
from hotcoco._io.table import Record, Rows, Table, rows_where
from hotcoco._kernels.matching import cells

CategoryLists: TypeAlias = Mapping[Any, Collection[Any]]
"""Some category ids for each image id."""

NEGATIVE = "neg_category_ids"
NOT_EXHAUSTIVE = "not_exhaustive_category_ids"
FREQUENCIES = ("r", "c", "f")
DETECTIONS_PER_IMAGE = 300

_NOT_LVIS = "as LVIS ground truth does. Score other files by COCO's rules"


def category_lists(images: Iterable[Record], field: str) -> dict[Any, Any]:
    """Each image's `NEGATIVE` or `NOT_EXHAUSTIVE` categories."""
    lists = {}
    for image in images:
        if field not in image:
            raise KeyError(f"image {image['id']!r} does not list its {field!r}, {_NOT_LVIS}")
        if not isinstance(image[field], Collection) or isinstance(image[field], str):
            raise TypeError(f"image {image['id']!r}, {field}: {image[field]!r} is not a list of category ids")
        lists[image["id"]] = image[field]
    return lists


def frequency_groups(categories: Iterable[Record], labels: Sequence[str]) -> list[list[int]]:
    """The positions of the categories of each frequency."""
    groups: list[list[int]] = [[] for _ in labels]
    for position, category in enumerate(categories):
        if "frequency" not in category:
            raise KeyError(f"category {category['id']!r} does not give its 'frequency', {_NOT_LVIS}")
        if category["frequency"] not in labels:
            raise ValueError(f"category {category['id']!r}, frequency: {category['frequency']!r} is not in {labels}")
        groups[labels.index(category["frequency"])].append(position)
    return groups


def best_of_each_image(table: Table, image: Rows, limit: int) -> Rows:
    """The rows that the limit keeps, by `image`, where -1 is none. Only an image over the limit is ranked."""
    counts = np.bincount(image + 1)[1:]
    crowded = np.append(counts > limit, False)[image]
    scores = None
    if crowded.any():
        scores = np.where(crowded, fields.numbers(table, "score", lambda: rows_where(crowded)), 0.0)
    elif len(image) and image[0] >= 0 and (image[:-1] <= image[1:]).all():
        return np.arange(len(image), dtype=np.int32)
    # With all categories as one, a cell is an image.
    nobody, one_category = np.empty(0, np.int32), np.zeros(len(image), np.int32)
    no_truths = cells.Side(nobody, nobody, None, len(counts), 1, False)
    detections = cells.Side(image, one_category, scores, len(counts), 1, False)
    rows: Rows = cells.group_by_cell(no_truths, detections, min(limit, NO_LIMIT))[-1]
    return rows


def keeping(selection: Selection, wanted: Rows | NDArray[np.bool_]) -> Selection:
    """The selection without the other rows."""
    image = np.full_like(selection.image, -1)
    image[wanted] = selection.image[wanted]
    return selection._replace(image=image)


def with_area(selection: Selection, settings: Settings) -> Selection:
    """An annotation takes part only if its area is positive and finite."""
    area = instances.areas_of(selection, selection.rows, settings)
    has_area = (area > 0) & (area < np.inf)
    return selection if has_area.all() else keeping(selection, has_area)


def verified(dt: Selection, gt: Selection, negative: CategoryLists) -> Selection:
    """The detections of a category that their image is known to show, or known not to show."""
    truths, labels = gt.rows(), (gt.table.images, gt.table.categories)
    image, category = (
        np.array(theirs.codes_of(ours.ids), np.int64)[ours.codes[truths]]
        for ours, theirs in zip(labels, (dt.table.images, dt.table.categories), strict=True)
    )
    known = np.concatenate([_cell_keys(dt.table, image, category), _listed_keys(dt.table, negative)])
    return keeping(dt, _rows_among(dt, known))


def truths(selection: Selection, settings: Settings) -> Instances:
    """There are no crowds, and an annotation's own `ignore` holds."""
    found = instances.truths(selection, settings, fields.flags(selection.table, "ignore", selection.rows))
    return found._replace(crowd=np.zeros(len(selection.table), bool))


def detections(selection: Selection, settings: Settings, not_exhaustive: CategoryLists) -> Instances:
    """Where a category's objects are not all annotated, a detection that matches none is no mistake."""
    found = instances.detections(selection, settings)
    found.ignore[_rows_among(selection, _listed_keys(selection.table, not_exhaustive))] = True
    return found


def _cell_keys(table: Table, image: NDArray[Any], category: NDArray[Any]) -> NDArray[np.int64]:
    """One number for each pair of the table's codes. It is negative if either is -1."""
    keys: NDArray[np.int64] = image.astype(np.int64) * len(table.categories.ids) + category
    keys[category < 0] = -1
    return keys


def _listed_keys(table: Table, lists: CategoryLists) -> NDArray[np.int64]:
    image = np.repeat(np.array(table.images.codes_of(lists), np.int64), list(map(len, lists.values())))
    category = table.categories.codes_of(itertools.chain.from_iterable(lists.values()))
    return _cell_keys(table, image, np.array(category, np.int64))


def _rows_among(selection: Selection, keys: NDArray[np.int64]) -> Rows:
    """The selected rows whose cell is one of `keys`. A search, since a table would hold images times categories."""
    table, rows, keys = selection.table, selection.rows(), np.sort(np.append(keys, -1))
    own = _cell_keys(table, table.images.codes[rows], table.categories.codes[rows])
    found: Rows = rows[keys[np.searchsorted(keys, own, "right") - 1] == own]
    return found
