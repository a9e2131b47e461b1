"""What a result keeps of its evaluation. Everything it reports is computed from this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.fingerprint import Digests, image_digests
from hotcoco._core.instances import Instances
from hotcoco._core.match_table import MatchTable
from hotcoco._core.selection import category_id
from hotcoco._core.settings import Settings
from hotcoco._data.table import Record, Rows
from hotcoco._kernels.io.columns import count_each
from hotcoco._utils.errors import InputError

POOLED_CLASS = {"id": -1, "name": "all"}


class EvaluatedIds(NamedTuple):
    """What was scored. The match table's images and categories are positions in these lists."""

    image_ids: list[Any]
    categories: list[Record]  # Each has an `id`, and usually a `name`. All those chosen, also when they are pooled.
    images_in_ground_truth: int
    images_without_detections: int
    images: Sequence[Record] = ()  # The record behind each id, where the ground truth has records.
    listed: Sequence[Any] = ()  # The ids in the ground truth's own order, where it has one.
    digests: Digests | None = None  # Of each image's objects, where their shapes are not kept.


class EvaluationData(NamedTuple):
    """`gt` or `dt` is None where its shapes were not kept. Its rows in the table are then positions in the input."""

    settings: Settings
    ids: EvaluatedIds
    table: MatchTable
    gt: Instances | None = None
    dt: Instances | None = None
    notes: tuple[str, ...] = ()  # What is worth knowing about the input, and is no mistake.
    dt_ids: NDArray[Any] | None = None  # The detections' own ids, by position in the input, if they have any.

    @property
    def classes(self) -> list[Record]:
        """What each category of the match table stands for."""
        return [dict(POOLED_CLASS)] if self.settings.class_agnostic else self.ids.categories

    @property
    def input_rows(self) -> Rows:
        """Each detection's position in the user's input."""
        rows = self.table.detections.row
        return rows if self.dt is None or self.dt.origin is None else self.dt.origin[rows]

    @property
    def gt_rows(self) -> Rows:
        """A number for each object that orders those of one image as the ground truth does."""
        rows = self.table.objects.row
        return rows if self.gt is None or self.gt.origin is None else self.gt.origin[rows]

    @property
    def digests(self) -> Digests | None:
        """Sum up each image's objects. None where release 0.1 streamed them."""
        if self.gt is None:
            return self.ids.digests
        class_ids = [each["id"] for each in self.classes]
        return image_digests(self.table, self.gt, self.settings, class_ids, len(self.ids.image_ids))

    def remarks(self) -> list[str]:
        """Say why these detections, if they were saved by the protocol's own program, may not give its number."""
        notes = self.settings.protocol.summary.notes
        if notes is None or self.dt is None or self.dt.shapes is None:
            return []
        return notes(self.settings, self.dt, self.ids.images)

    def without_shapes(self) -> "EvaluationData":
        """Let the detections' shapes go. The objects' are few, and the fingerprint is made from them."""
        detections = self.table.detections._replace(row=self.input_rows)
        return self._replace(table=self.table._replace(detections=detections, given_pairs=self.table.pairs), dt=None)

    def with_categories(self, categories: list[Record]) -> "EvaluationData":
        """List more categories, which are empty. Those that it has come in the same order among them."""
        own = {each["id"] for each in self.ids.categories}
        before = np.cumsum([0, *(each["id"] in own for each in categories)])
        table = self.table._replace(dt_start=self.table.dt_start[before], gt_start=self.table.gt_start[before])
        return self._replace(ids=self.ids._replace(categories=categories), table=table)

    def class_at(self, category: Any) -> int:
        """Find a class by its id or its name."""
        known = {each["id"]: each for each in self.classes}
        if (key := category_id(category, known)) not in known:
            raise InputError(f"the category {category!r} was not scored: give an `id` or a `name` of `per_class`")
        return list(known).index(key)

    def subset(self, image_ids: list[Any]) -> "EvaluationData":
        position_of = {each: position for position, each in enumerate(self.ids.image_ids)}
        for each in image_ids:
            if each not in position_of:
                raise InputError(f"the image {each!r} was not scored, so no subset can have it")
        positions = np.sort(np.array([position_of[each] for each in image_ids], np.intp))
        table = self.table.with_copies(np.bincount(positions, minlength=len(self.ids.image_ids)), self.settings)
        ids = self.ids._replace(
            image_ids=[self.ids.image_ids[at] for at in positions.tolist()],
            images=[self.ids.images[at] for at in positions.tolist()] if self.ids.images else (),
            digests=None if self.ids.digests is None else self.ids.digests[positions],
            images_without_detections=len(positions) - images_with_detections(table),
        )
        return self._replace(settings=self.settings._replace(image_ids=image_ids), ids=ids, table=table)


def images_with_detections(table: MatchTable) -> int:
    images = table.detections.image
    return int(np.count_nonzero(count_each(images, images.max(initial=0) + 1)))


def plain_fields(record: Record) -> Record:
    """Copy a record without the values that a pickle might not hold, such as an open image."""
    return {field: value for field, value in record.items() if _is_plain(value)}


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple, set, dict):
        return all(map(_is_plain, value.values() if type(value) is dict else value))
    return value is None or type(value) in (int, float, str, bool, bytes) or isinstance(value, np.generic | np.ndarray)
