"""Tracks as YouTube-VIS has them: a mask or None for each frame of a video. The video takes the place of an image."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._data import fields
from hotcoco._data.annotations import ImageLookup, masks_of
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.arrays import read_masks, require_count
from hotcoco._data.shapes import TRACK
from hotcoco._data.table import Column, Record, Rows, Table, rows_where
from hotcoco._kernels.io.track_frames import unpack_frames
from hotcoco._kernels.masks.mask_ops import compress, measure
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.errors import InputTypeError
from hotcoco._utils.parallel import map_ranges
from hotcoco.mask import RLE

UNKNOWN = -1  # In a form, which is a video's length, height and width.
_MASKS_PER_MILLISECOND = 1000


@dataclasses.dataclass(frozen=True, eq=False)
class PackedFrames:
    """A track as a file gave it, without an object for each frame. It stands for the list that it yields."""

    counts: bytes
    frames: NDArray[np.uint32]  # For each: the length of its counts, its height, width and area, and its spelling.
    is_compressed: bool = False  # Whether the lists of counts that the file had are to come back compressed.

    def compressed(self) -> "PackedFrames":
        return PackedFrames(self.counts, self.frames, is_compressed=True)

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[RLE | None]:
        return iter(unpack_frames(self.counts, self.frames, self.is_compressed))

    def __deepcopy__(self, memo: object) -> "PackedFrames":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self.compressed()),)


class Tracks(NamedTuple):
    """A track for each row of a table. The other arrays, and `masks`, have an entry for each frame of each."""

    start: NDArray[np.int64]  # Track r has the entries start[r]:start[r + 1].
    masks: Masks
    has_mask: NDArray[np.bool_]
    areas: NDArray[np.uint32]
    locate: Callable[[int], str]  # Names an entry's track, frame and video.

    def owners(self) -> NDArray[np.intp]:
        """Give each entry's track."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def sizes(self) -> NDArray[np.uint32]:
        sizes = np.empty((len(self.areas), 2), np.uint32)
        self.masks.write_sizes(sizes)
        return sizes

    def mean_areas(self) -> NDArray[np.float64]:
        """Give each track's area, which is the mean over the frames that it shows in, or 0."""
        owners, count = self.owners(), len(self.start) - 1
        num_shown = np.bincount(owners[self.areas > 0], minlength=count)
        means: NDArray[np.float64] = np.bincount(owners, self.areas, count) / np.maximum(num_shown, 1)
        return means

    def rles(self, row: int) -> list[RLE | None]:
        """Copy a track. An empty mask becomes None, so that a track has one spelling."""
        first, end = self.start[row : row + 2].tolist()
        shown = iter(compress(self.masks, (first + np.flatnonzero(self.areas[first:end])).tolist()))
        return [next(shown) if area else None for area in self.areas[first:end].tolist()]


def mean_area(areas: Sequence[Any]) -> Any:
    """Give the area of a track that states those of its frames, to the bit as YouTube-VIS's evaluator does."""
    shown = [area for area in areas if area]
    return np.array(shown).mean() if shown else 0


def tracks_of(table: Table, rows: Rows, videos: ImageLookup, *, quietly: bool = False) -> Tracks:
    """Read and measure the tracks of some rows. The others have no frames."""
    given = {row: _frames_of(table, row) for row in sorted(rows.tolist())}
    lengths = np.zeros(len(table), np.int64)
    lengths[list(given)] = list(map(len, given.values()))
    start = np.append(0, np.cumsum(lengths))
    owners = np.repeat(np.arange(len(table), dtype=np.int32), lengths)

    def locate(entry: int) -> str:
        row = int(owners[entry])
        return f"{table.describe(row)}, {frame_name(table, row, entry - int(start[row]), videos())}"

    packed = {row: frames for row, frames in given.items() if isinstance(frames, PackedFrames)}
    has_mask, areas = np.zeros(len(owners), bool), np.zeros(len(owners), np.uint32)
    if len(packed) == len(given):
        masks = Masks(len(owners), locate)
    else:
        shapes = [
            shape for row, frames in given.items() for shape in ([None] * len(frames) if row in packed else frames)
        ]
        has_mask[:] = [is_mask(shape) for shape in shapes]
        labels = table.images.take(owners)
        entries = ArrayTable(table.name, labels, labels, {"segmentation": Column.of_objects(shapes)}, locate)
        masks = masks_of(entries, rows_where(has_mask), videos)
        work = np.append(0, np.cumsum(has_mask))
        map_ranges(lambda first, last, _: measure(masks, first, last, areas, None), work, _MASKS_PER_MILLISECOND)
    for row, track in packed.items():
        masks.set_packed(start[row], track.counts, track.frames[:, :3].copy())
    if packed:
        frames = np.concatenate([track.frames for track in packed.values()])
        is_packed = np.repeat([row in packed for row in given], lengths[list(given)])
        has_mask[is_packed], areas[is_packed] = frames[:, 1], frames[:, 3]
    if not quietly:
        masks.give_warnings()
    return Tracks(start, masks, has_mask, areas, locate)


def _frames_of(table: Table, row: int) -> list[Any] | tuple[Any, ...] | PackedFrames:
    frames = fields.value_of(table, row, TRACK.field)
    if not isinstance(frames, list | tuple | PackedFrames):
        raise InputTypeError(f"{table.describe(row)}, {TRACK.field}: {TRACK.form}, not a {type(frames).__name__}")
    return frames


def read_tracks(value: Any, count: int, threshold: float | None) -> list[list[RLE | None]]:
    """Read a batch's tracks: pixels of shape (N, T, H, W), or for each track a list of RLEs, pixels and Nones."""
    require_count(len(value), count)
    return [_read_track(frames, threshold) for frames in value]


def _read_track(frames: Any, threshold: float | None) -> list[RLE | None]:
    if not isinstance(frames, list | tuple):
        if len(getattr(frames, "shape", ())) != 3:
            raise ValueError("it must be of shape (N, T, H, W), or have a list of an RLE or None for each frame")
        return list(read_masks(frames, len(frames), threshold))
    track: list[RLE | None] = []
    for index, shape in enumerate(frames):
        try:
            track.append(read_masks([shape], 1, threshold)[0] if is_mask(shape) else None)
        except ValueError as error:
            raise ValueError(f"frame {index + 1} (index {index}): {error}") from None
    return track


def is_mask(shape: object) -> bool:
    """Tell a frame's mask from what stands for none: null, or an empty list or object."""
    return bool(shape) if shape is None or isinstance(shape, (dict, list)) else True


def folder_of(video: Record) -> str | None:
    """Give the folder of a video's frames, by which people know it."""
    files = video.get("file_names")
    return str(files[0]).partition("/")[0] if isinstance(files, list | tuple) and files else None


def frame_name(table: Table, row: int, index: int, videos: Mapping[Any, Record]) -> str:
    video_id = table.images.ids[table.images.codes[row]]
    folder = folder_of(videos.get(video_id, {}))
    return f"frame {index + 1} (index {index}) of video {video_id!r}{f' ({folder})' if folder else ''}"


def stated_forms(table: Table, videos: Mapping[Any, Record]) -> NDArray[np.int64]:
    """Give the form of each row's video, as far as its record says."""
    forms = [_stated_form(videos.get(each, {})) for each in table.images.as_python()]
    return np.array(forms, np.int64).reshape(-1, 3)


def _stated_form(video: Record) -> list[int]:
    length = video.get("length") or len(video.get("file_names") or ())
    return [value or UNKNOWN for value in (length, video.get("height"), video.get("width"))]


def own_forms(tracks: Tracks) -> NDArray[np.int64]:
    """Give each track's length, and the size of its first mask."""
    forms = np.full((len(tracks.start) - 1, 3), UNKNOWN)
    forms[:, 0] = np.diff(tracks.start)
    entries = np.append(np.flatnonzero(tracks.has_mask), len(tracks.areas))
    first = entries[entries.searchsorted(tracks.start[:-1])]
    has_any = first < tracks.start[1:]
    forms[has_any, 1:] = tracks.sizes()[first[has_any]]
    return forms


def first_misfit(tracks: Tracks, table: Table, rows: Rows, forms: NDArray[np.int64], videos: ImageLookup) -> str | None:
    """Point at a track of another length than its video, or a mask of another size. `forms` has one for each row."""
    lengths, wanted = np.diff(tracks.start), forms[:, 0]
    for row in rows[(wanted[rows] != UNKNOWN) & (lengths[rows] != wanted[rows])][:1].tolist():
        frame = frame_name(table, row, int(min(lengths[row], wanted[row])), videos())
        fault = "is missing" if lengths[row] < wanted[row] else "does not exist"
        return (
            f"{table.describe(row)} has {lengths[row]} segmentations for {wanted[row]} frames: {frame} {fault}. "
            "A track has an entry for each frame, which is null where it has no mask"
        )
    sizes, expected = tracks.sizes(), np.repeat(forms[:, 1:], lengths, axis=0)
    differs = (sizes != expected) & (expected != UNKNOWN)
    for entry in np.flatnonzero(tracks.has_mask & (differs[:, 0] | differs[:, 1]))[:1].tolist():
        return (
            f"{tracks.locate(entry)}: the mask has the size {sizes[entry].tolist()}, but the video has "
            f"{expected[entry].tolist()}. Resize masks to their video's height and width before encoding them"
        )
    return None


def misfit_with_videos(tracks: Tracks, table: Table, rows: Rows, videos: ImageLookup) -> str | None:
    return first_misfit(tracks, table, rows, stated_forms(table, videos()), videos)
