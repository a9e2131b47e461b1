"""Choosing the annotations of some images and categories."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.annotations import ImageLookup
from hotcoco._data.dataset import Dataset
from hotcoco._data.results import id_type_mismatch_note
from hotcoco._data.table import Record, Rows, Table, rows_where, sorted_ids
from hotcoco._utils.errors import InputError


class Selection(NamedTuple):
    """For each row of a table, the positions of its image and category among those evaluated, or -1."""

    table: Table
    image: Rows
    category: Rows
    images: ImageLookup

    @classmethod
    def of_one_cell(cls, table: Table, images: ImageLookup = dict) -> "Selection":
        zeros = np.zeros(len(table), np.int32)
        return cls(table, zeros, zeros, images)

    def rows(self) -> Rows:
        return rows_where((self.image >= 0) & (self.category >= 0))

    def take(self, rows: Rows) -> "Selection":
        return Selection(self.table.take(rows), self.image[rows], self.category[rows], self.images)

    def keeping(self, wanted: Rows | NDArray[np.bool_]) -> "Selection":
        """Leave out all other rows, without renumbering any."""
        if wanted.dtype == bool:
            return self._replace(image=np.where(wanted, self.image, np.int32(-1)))
        image = np.full_like(self.image, -1)
        image[wanted] = self.image[wanted]
        return self._replace(image=image)


def select(
    table: Table, image_ids: Sequence[Any], category_ids: Sequence[Any], images: ImageLookup, *, may_shrink: bool = True
) -> Selection:
    """Select some rows. A few images are copied out of the table, so that all later work is in proportion to them."""
    codes = table.images.codes_of(image_ids)
    if may_shrink and 2 * len(codes) < len(table.images.ids):
        table = table.take(table.images.rows_with(list(dict.fromkeys(codes))))
    category = table.categories.positions_among(table.categories.codes_of(category_ids))
    return Selection(table, table.images.positions_among(codes), category, images)


def chosen_ids(
    gt: Dataset, image_ids: list[Any] | None, category_ids: list[Any] | None, class_agnostic: bool
) -> tuple[list[Any], list[Any]]:
    """List the images and the categories to score, in the order that decides ties. None chooses all."""
    _require_known("category_ids", category_ids or (), gt.categories, gt.name)
    _require_known("image_ids", image_ids or (), gt.images, gt.name)
    images = sorted_ids(gt.images if image_ids is None else image_ids)
    return images, chosen_categories(gt.categories, category_ids, class_agnostic)


def chosen_categories(known: Collection[Any], chosen: list[Any] | None, class_agnostic: bool) -> list[Any]:
    """List the categories to score. When they are pooled, the order in which they were chosen decides ties."""
    if chosen is None:
        return sorted_ids(known)
    return chosen if class_agnostic else sorted_ids(chosen)


def category_id(given: Any, categories: Mapping[Any, Record]) -> Any:
    """Give the id of the category that has this name. An id, or anything unknown, stays as it is."""
    if not isinstance(given, str) or given in categories:
        return given
    named = [key for key, record in categories.items() if record.get("name") == given]
    if len(named) > 1:
        raise InputError(f"the categories {named[0]!r} and {named[1]!r} are both named {given!r}: give an id")
    return named[0] if named else given


def _require_known(option: str, chosen: Collection[Any], known: Collection[Any], owner: str) -> None:
    for each in chosen:
        if each not in known:
            raise InputError(f"{option} has {each!r}, which {owner} lacks{id_type_mismatch_note(each, known)}")
