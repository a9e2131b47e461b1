"""Tracks of masks, compared over all the frames of their video at once (Yang et al., 2019)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._core.cells import Cells
from hotcoco._core.geometry import Geometry
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.fields import RowSelector
from hotcoco._data.shapes import TRACK
from hotcoco._data.table import Column, Rows
from hotcoco._data.tracks import Tracks, mean_area, misfit_with_videos, read_tracks, tracks_of
from hotcoco._kernels.geometry.tracks import track_similarities
from hotcoco._utils.errors import ContradictionError


class MaskTracks(Geometry[Tracks]):
    """A crowd has no IoU of its own here."""

    name, batch_key = "segm", "masks"
    kind = TRACK
    pairs_per_millisecond = 30

    def fields(self, *, is_truth: bool) -> Sequence[str]:
        return [TRACK.field]

    def read(self, selection: Selection, compared: RowSelector, *, is_truth: bool) -> Tracks:
        table, rows = selection.table, selection.rows()
        tracks = tracks_of(table, rows, selection.images)
        if misfit := misfit_with_videos(tracks, table, rows, selection.images):
            raise ContradictionError(misfit)
        return tracks

    def columns(self, shapes: Tracks, rows: Rows) -> dict[str, Column]:
        return {TRACK.field: Column.of_objects([shapes.rles(row) for row in rows.tolist()])}

    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        tracks = image.read("masks", read_tracks, count, image.mask_threshold)
        if not image.is_truth:
            return {TRACK.field: tracks}
        areas = (mean_area([each and mask.area(each) for each in frames]) for frames in tracks)
        return {TRACK.field: tracks, "area": image.read_optional("area", count, lambda: np.fromiter(areas, float))}

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> NDArray[np.float64]:
        return track_ious(cells, gt.shapes, dt.shapes, floor, stop)

    def missing_areas(self, selection: Selection, rows: list[int]) -> Iterable[float]:
        return tracks_of(selection.table, np.array(rows, np.int32), selection.images, quietly=True).mean_areas()[rows]


def track_ious(cells: Cells, gt: Tracks, dt: Tracks, floor: float, stop: bytearray) -> NDArray[np.float64]:
    values = np.empty(cells.pair_start[-1])
    track_similarities(cells, gt.masks, gt.start, gt.areas, dt.masks, dt.start, dt.areas, floor, values, stop)
    return values
