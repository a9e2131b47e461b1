"""Choosing the annotations of some images and categories."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from hotcoco._io.table import Record, Rows, Table, rows_where

ImageLookup: TypeAlias = Callable[[], Mapping[Any, Record]]
"""Gives the images by id. It is called only if a polygon needs an image's size."""


class Selection(NamedTuple):
    """For each row of a table, the positions of its image and category among those evaluated, or -1."""

    table: Table
    image: Rows
    category: Rows
    images: ImageLookup

    def rows(self) -> Rows:
        return rows_where((self.image >= 0) & (self.category >= 0))

    def take(self, rows: Rows) -> "Selection":
        return Selection(self.table.take(rows), self.image[rows], self.category[rows], self.images)


def select(
    table: Table, image_ids: Sequence[Any], category_ids: Sequence[Any], images: ImageLookup, *, may_shrink: bool = True
) -> Selection:
    """A few images are copied out of the table, so that all later work is in proportion to them."""
    codes = table.images.codes_of(image_ids)
    if may_shrink and 2 * len(codes) < len(table.images.ids):
        table = table.take(table.images.rows_with(list(dict.fromkeys(codes))))
    category = table.categories.positions_among(table.categories.codes_of(category_ids))
    return Selection(table, table.images.positions_among(codes), category, images)
