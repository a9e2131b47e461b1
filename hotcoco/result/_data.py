"""What a result keeps of its evaluation. Everything it reports is computed from this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcoco._core.instances import Instances
from hotcoco._core.match_table import MatchTable
from hotcoco._core.settings import Settings
from hotcoco._io.table import Record, Rows
from hotcoco._utils.errors import InputError


class EvaluatedIds(NamedTuple):
    """What was scored. The match table's images and categories are positions in these lists."""

    image_ids: list[Any]
    categories: list[Record]  # Each has an `id`, and usually a `name`. All those chosen, also when they are pooled.
    images_in_ground_truth: int
    images_without_detections: int
    images: Sequence[Record] = ()  # The record behind each id, where the ground truth has records.


class EvaluationData(NamedTuple):
    """`gt` and `dt` are None where the shapes were not kept. The table's rows are then positions in the input."""

    settings: Settings
    ids: EvaluatedIds
    table: MatchTable
    gt: Instances | None = None
    dt: Instances | None = None

    @property
    def classes(self) -> list[Record]:
        """What each category of the match table stands for."""
        return [{"id": -1, "name": "all"}] if self.settings.class_agnostic else self.ids.categories

    @property
    def input_rows(self) -> Rows:
        """Each detection's position in the user's input."""
        rows = self.table.detections.row
        return rows if self.dt is None or self.dt.origin is None else self.dt.origin[rows]

    def class_at(self, category_id: Any) -> int:
        for position, category in enumerate(self.classes):
            if category["id"] == category_id:
                return position
        raise InputError(f"the category {category_id!r} was not scored: give an `id` of `per_class`")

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
            images_without_detections=len(positions) - images_with_detections(table),
        )
        return self._replace(settings=self.settings._replace(image_ids=image_ids), ids=ids, table=table)


def images_with_detections(table: MatchTable) -> int:
    images = table.detections.image
    seen = np.zeros(images.max(initial=0) + 1, bool)
    seen[images] = True
    return int(np.count_nonzero(seen))
