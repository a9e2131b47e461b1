"""Loading and preparing a `YTVOS` without an object for each frame.

A file has few tracks and many frames. So the tracks' dicts and their index are built at once, and take every write.
Only their frames stay packed, and a source keeps the dicts out of sight until somebody asks for one.
"""

import itertools
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat.lazy import unmaterialized
from hotcoco._compat.prepare import PreparedAnnotations, Request
from hotcoco._compat.sources import Source
from hotcoco._compat.writes import DictWriter
from hotcoco._data.annotations import ImageLookup
from hotcoco._data.table import Record, Rows, Table
from hotcoco._data.tracks import PackedFrames, Tracks
from hotcoco._kernels.masks.mask_ops import measure


class TrackSource(Source):
    """Stands in for these attributes of a `YTVOS`. Results come with their masks `measured`."""

    names = ("dataset", "anns", "vidToAnns", "catToVids")

    def __init__(self, dataset: Any, measured: Tracks | None = None) -> None:
        self.index = SimpleNamespace(**{name: getattr(dataset, name) for name in self.names})
        self.header, self.measured = dataset.dataset, measured

    def table(self, fields: Iterable[str]) -> None:
        """The index answers for tracks."""

    def build(self) -> dict[str, Any]:
        complete(self.header, self.measured)
        return vars(self.index)


def unseen_tracks(dataset: object) -> TrackSource | None:
    sources = {unmaterialized(dataset, name, TrackSource) for name in TrackSource.names}
    return sources.pop() if len(sources) == 1 else None


def index_of(dataset: Any) -> Any:
    """Give an object with a dataset's `TrackSource.names`, whose dicts must not be handed out."""
    source = unseen_tracks(dataset)
    return dataset if source is None else source.index


def complete(dataset: Record, measured: Tracks | None) -> None:
    """Build all that a dataset has for each frame."""
    tracks = dataset.get("annotations") or []
    for track in tracks:
        if isinstance(track.get("segmentations"), PackedFrames):
            track["segmentations"] = list(track["segmentations"])
    if measured is not None:
        _add_frame_fields(tracks, measured)


def add_track_fields(results: list[Record], measured: Tracks) -> None:
    """Write what `loadRes` does, but leave the lists for `complete`."""
    for number, (track, area) in enumerate(zip(results, measured.mean_areas(), strict=True), 1):
        track["areas"] = []
        track.setdefault("bboxes", [])
        track.update(id=number, avg_area=area or 0, iscrowd=0)


def _add_frame_fields(results: list[Record], measured: Tracks) -> None:
    """Give each frame its area and, unless it has one, its box."""
    box_array = np.empty((len(measured.areas), 4))
    measure(measured.masks, 0, len(box_array), None, box_array)
    areas: list[Any] = list(measured.areas)
    boxes: list[Any] = list(box_array)
    for entry in np.flatnonzero(~measured.has_mask).tolist():
        areas[entry] = boxes[entry] = None
    for track, (first, end) in zip(results, itertools.pairwise(measured.start.tolist()), strict=True):
        track["areas"] = areas[first:end]
        if len(track["bboxes"]) < end - first:
            track["bboxes"] += boxes[first + len(track["bboxes"]) : end]


class PreparedTracks(PreparedAnnotations):
    """The tracks that `_prepare` chose. `table` holds their copies, under COCO's names."""

    masks: Any  # `Tracks`, where they are compared.

    def __init__(
        self, request: Request, tracks: list[Record], table: Table, videos: ImageLookup, source: TrackSource | None
    ) -> None:
        super().__init__(request, table, videos, None, is_queried=True)
        self._tracks, self._source = tracks, source

    def write_range_ignore(self, rows: Rows, flags: NDArray[np.bool_]) -> None:
        DictWriter(self._tracks).write_range_ignore(rows, flags)

    def _records(self, rows: Rows) -> list[Record]:
        if self._source is not None:
            self._source.materialize()
        return [self._tracks[row] for row in rows.tolist()]
