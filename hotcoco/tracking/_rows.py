"""One side of a sequence, as a checked table with a row for each box or mask."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.arrays import read_boxes
from hotcoco._kernels.masks.masks import Masks
from hotcoco._kernels.tracking.runs import sum_runs
from hotcoco._utils.arrays import are_whole
from hotcoco._utils.errors import InputError
from hotcoco.io.internal import mot
from hotcoco.tracking._frames import first_repeat

FRAME, ID, BOX, MARK, CLASS = 0, 1, slice(2, 6), 6, 7
MASK_SIZE = slice(5, 3, -1)  # A mask's box is its whole image. These are its height and width.

_NO_TRACK = -1  # The id that trackers give a detection that is not yet a track.
_MOST_PIXELS = 2**32 - 1


class TrackRows(NamedTuple):
    """Rows with MOTChallenge's eight columns. What the source lacks is 1."""

    table: NDArray[np.float64]
    origin: NDArray[np.intp]  # Each row's number in the source, under which `locate` and `masks` know it.
    label: str = ""
    locate: Callable[[int], str] = str
    headings: Mapping[int, str] = {}  # What the source calls the mark and the class, where it has them.
    masks: Masks | None = None
    id_names: Sequence[str] | None = None  # Where the ids are strings, the table has their positions here.
    warning: str | None = None

    @property
    def size(self) -> int:
        return len(self.table)

    @property
    def has_masks(self) -> bool:
        return self.masks is not None and self.size > 0

    def column(self, index: int | slice) -> NDArray[np.float64]:
        return self.table[:, index]

    def heading(self, index: int) -> str:
        return self.headings.get(index, f"column {index + 1}")

    def where(self, keep: NDArray[np.bool_]) -> "TrackRows":
        return self._take(keep.nonzero()[0])

    def by_frame(self) -> "TrackRows":
        """Within a frame the rows keep their order, which decides ties."""
        return self._take(self.column(FRAME).argsort(kind="stable"))

    def _take(self, rows: NDArray[np.intp]) -> "TrackRows":
        return self._replace(table=self.table.T.take(rows, axis=1).T, origin=self.origin[rows])

    def place(self, row: int) -> str:
        return self.locate(int(self.origin[row]))

    def describe(self, bad: NDArray[np.bool_], column: int, message: str) -> str | None:
        """Give the place of the first bad row, and the message with its value in this column in place of `{}`."""
        if not bad.any():
            return None
        row = int(bad.argmax())
        return f"{self.place(row)}: {message.replace('{}', f'{self.column(column)[row]:.16g}')}"

    def refuse(self, bad: NDArray[np.bool_], column: int, message: str) -> None:
        """Raise what `describe` says."""
        if fault := self.describe(bad, column, message):
            raise InputError(fault)


def blank_table(count: int) -> NDArray[np.float64]:
    return np.ones((count, len(mot.ORDER)), order="F")


def read_rows(source: Any, label: str, *, is_gt: bool, as_masks: bool) -> TrackRows:
    """Read a file, a data frame or an array. A string is a path."""
    sheet, keys, box_format, warning = mot.read_columns(source, label, is_gt=is_gt, as_masks=as_masks)
    table, headings = blank_table(len(sheet)), {}
    for index, role in enumerate(mot.ORDER):
        if role in keys:
            table[:, index] = sheet.numbers(keys[role])
            headings[index] = str(sheet.headings[keys[role]])
    if box_format != "xywh":
        table[:, BOX] = read_boxes(table[:, BOX], len(table), box_format)
    rows = TrackRows(table, np.arange(len(table)), label, sheet.locator(), headings, warning=warning)
    return _with_masks(rows, sheet.cells(keys["counts"])) if "counts" in keys else rows


def _with_masks(rows: TrackRows, texts: NDArray[np.object_]) -> TrackRows:
    sizes = rows.column(MASK_SIZE)
    is_sound = (are_whole(sizes) & (sizes >= 1)).all(axis=1) & (sizes[:, 0] <= _MOST_PIXELS / sizes[:, 1].clip(1))
    rows.refuse(~is_sound, FRAME, "the mask of frame {} needs a whole height and width from 1, and under 2^32 pixels")
    counts = list(map(str.encode, texts))
    masks = Masks(rows.size, rows.locate)
    masks.set_packed(0, b"".join(counts), np.column_stack([list(map(len, counts)), sizes]).astype(np.uint32, "C"))
    return rows._replace(masks=masks)


def require_tracks(rows: TrackRows, first_frame: int, length: int | None, *, by_class: bool) -> None:
    """Check the rows of a sequence of `length` frames, if that is known."""
    frames, ids, classes = rows.column(FRAME), rows.column(ID), rows.column(CLASS)
    rows.refuse(~_are_exact_integers(frames), FRAME, "the frame {} is not a whole number below 2**53")
    remedy = 'For KITTI MOTS, pass benchmark="KITTI-MOTS" (--benchmark KITTI-MOTS). Otherwise add'
    remedy = f"{remedy if rows.has_masks and first_frame else 'Add'} 1 to every frame"
    rows.refuse(
        frames < first_frame, FRAME, f"frame {{}} is outside the sequence: frames start at {first_frame}. {remedy}"
    )
    if length is not None:
        is_late = frames >= first_frame + length
        rows.refuse(is_late, FRAME, f"frame {{}} is outside the sequence, which has {length} frames")
    rows.refuse(~_are_exact_integers(ids), ID, "the id {} is not a whole number below 2**53")
    rows.refuse(ids == _NO_TRACK, ID, "rows with the id {} are detections, not tracks: leave them out")
    rows.refuse(ids < 0, ID, "the id {} is negative")
    if by_class and rows.size and CLASS not in rows.headings:
        raise InputError(f'{rows.label} has no classes to score by: write their numbers in column 8, or under "class"')
    if by_class:
        message = f"{rows.heading(CLASS)} holds {{}}, but scoring by class needs a whole number from 0 there"
        rows.refuse(~_are_exact_integers(classes) | (classes < 0), CLASS, message)
    if (row := first_repeat(frames, ids, *([classes] if by_class else []))) is not None:
        name = int(ids[row]) if rows.id_names is None else rows.id_names[int(ids[row])]
        raise InputError(f"{rows.place(row)}: the id {name!r} appears twice in frame {frames[row]:.0f}")
    if rows.masks is not None:
        _, short = sum_runs(rows.masks)
        if short is not None:
            raise InputError(f"{rows.locate(short)}: counts stop short of the mask's size. Check its height and width")
        rows.masks.are_checked = True


def require_one_geometry(gt: TrackRows, tracker: TrackRows) -> None:
    """Check that both sides have boxes, or both have masks of their frame's size. The rows are by frame."""
    if gt.size and tracker.size and gt.has_masks != tracker.has_masks:
        raise InputError(f"of {gt.label} and {tracker.label}, only {(gt if gt.has_masks else tracker).label} has masks")
    sides = [rows for rows in (gt, tracker) if rows.has_masks]
    for rows in sides:
        _require_sizes(rows, sides[0])


def _require_sizes(rows: TrackRows, model: TrackRows) -> None:
    """A frame has the size of the model's first mask in it. If it has none, the size that all its masks have."""
    frames, model_frames, model_sizes = rows.column(FRAME), model.column(FRAME), model.column(MASK_SIZE)
    nearest = np.minimum(model_frames.searchsorted(frames), model.size - 1)
    is_known = (model_frames[nearest] == frames) | (model_sizes == model_sizes[0]).all()
    differs = (rows.column(MASK_SIZE) != model_sizes[nearest]).any(axis=1)
    for row in np.flatnonzero(is_known & differs)[:1].tolist():
        size, expected = (each.astype(int).tolist() for each in (rows.table[row, MASK_SIZE], model_sizes[nearest[row]]))
        raise InputError(
            f"{rows.place(row)}: the mask has the size {size}, but another of frame {model_frames[nearest[row]]:.0f} "
            f"has {expected}. Resize the masks of frame {frames[row]:.0f} to their image"
        )


def _are_exact_integers(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return are_whole(values) & (np.abs(values) <= mot.LARGEST_EXACT)
