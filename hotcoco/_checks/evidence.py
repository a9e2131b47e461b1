"""What the checks look at."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.instances import Instances
from hotcoco._core.match_table import MatchTable, lane_flags
from hotcoco._core.pipeline import MatchInputs
from hotcoco._core.selection import Selection
from hotcoco._core.settings import LARGEST_AREA, Settings
from hotcoco._data.shapes import BOX, ShapeKind
from hotcoco._data.table import Rows

_SAMPLE_SIZE = 2048


@dataclass(frozen=True)
class Side:
    """One side, as its input gave it and as it was scored."""

    selection: Selection
    instances: Instances
    rows: Rows  # Those that took part.
    is_truth: bool

    @functools.cached_property
    def sample(self) -> Rows:
        """All rows of a small side, and evenly spaced ones of a large one. A mistake of format shows in any."""
        return self.rows[:: len(self.rows) // _SAMPLE_SIZE + 1]

    def describe(self, rows: Rows) -> str:
        """Name the first of some rows."""
        return self.selection.table.describe(int(rows.min()))


@dataclass(frozen=True)
class Evidence:
    gt_selection: Selection
    dt_selection: Selection
    inputs: MatchInputs
    table: MatchTable
    category_ids: list[Any]  # Those that were scored.
    known_categories: Collection[Any] | None  # All that the ground truth lists. None where it has no list.
    is_whole: bool = True  # False for one batch of a loop.

    @property
    def settings(self) -> Settings:
        return self.inputs.settings

    @functools.cached_property
    def gt(self) -> Side:
        return Side(self.gt_selection, self.inputs.gt, self.table.objects.row, is_truth=True)

    @functools.cached_property
    def dt(self) -> Side:
        return Side(self.dt_selection, self.inputs.dt, self.table.detections.row, is_truth=False)

    @functools.cached_property
    def lane(self) -> int:
        """The lane of the first range of area, at the lowest threshold."""
        return int(np.argmin(self.settings.iou_thrs))

    @functools.cached_property
    def counted(self) -> NDArray[np.bool_]:
        """Which objects count, in the order of the match table."""
        return lane_flags(self.table.objects.counted, self.lane)

    @functools.cached_property
    def recall(self) -> float:
        """The share of all objects that were found in `lane`. It is 1 where none counts."""
        objects = int(np.count_nonzero(self.counted))
        found = int(np.count_nonzero(lane_flags(self.table.detections.true_positive, self.lane)))
        return found / objects if objects else 1.0

    @property
    def kind(self) -> ShapeKind:
        return self.settings.geometry.kind

    def coordinates(self, side: Side) -> NDArray[np.float64] | None:
        shapes = side.instances.shapes
        return None if shapes is None else self.settings.geometry.coordinates(shapes)

    def with_impossible_areas(self, side: Side, rows: Rows) -> Rows:
        """Find those of some rows whose area is in no range, and not because the user has narrowed the first."""
        low, high = self.settings.area_ranges[0]
        areas = side.instances.area[rows]
        found: Rows = rows[(areas < min(low, 0)) | (areas > max(high, LARGEST_AREA))]
        return found

    def boxes(self, side: Side) -> NDArray[np.float64] | None:
        """Give the side's boxes, if boxes are what is compared."""
        return self.coordinates(side) if self.kind is BOX else None
