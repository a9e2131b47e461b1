"""One side of a sequence, as a checked table with a row for each box or mask."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco import rle
from hotcoco._data.arrays import BoxFormat, read_boxes
from hotcoco._utils.arrays import are_whole
from hotcoco._utils.errors import InputError
from hotcoco.io.internal import mot
from hotcoco.mask import RLE
from hotcoco.tracking._frames import first_repeat

FRAME, ID, BOX, MARK, CLASS = 0, 1, slice(2, 6), 6, 7

_NO_TRACK = -1  # The id that trackers give a detection that is not yet a track.


class TrackRows(NamedTuple):
    """Rows in the order given, with MOTChallenge's eight columns. What the source lacks is 1."""

    label: str
    table: NDArray[np.float64]
    locate: Callable[[int], str]
    headings: Mapping[int, str]  # What the source calls the mark and the class, where it has them.
    masks: Sequence[RLE] | None = None  # In the place of the boxes.
    warning: str | None = None

    def column(self, index: int) -> NDArray[np.float64]:
        return self.table[:, index]

    def heading(self, index: int) -> str:
        return self.headings.get(index, f"column {index + 1}")

    def describe(self, bad: NDArray[np.bool_], column: int, message: str) -> str | None:
        """Give the place of the first bad row, and the message with its value in this column in place of `{}`."""
        if not bad.any():
            return None
        row = int(bad.argmax())
        return f"{self.locate(row)}: {message.replace('{}', f'{self.column(column)[row]:.16g}')}"

    def refuse(self, bad: NDArray[np.bool_], column: int, message: str) -> None:
        """Raise what `describe` says."""
        if fault := self.describe(bad, column, message):
            raise InputError(fault)


def blank_table(count: int) -> NDArray[np.float64]:
    return np.ones((count, len(mot.ORDER)), order="F")


def read_rows(source: Any, label: str, *, is_gt: bool, as_masks: bool) -> TrackRows:
    """Read a file, a data frame or an array. A string is a path."""
    sheet, keys, box_format, warning = mot.read_columns(source, label, is_gt=is_gt, as_masks=as_masks)
    table, headings, locate = blank_table(len(sheet)), {}, sheet.locator()
    for index, role in enumerate(mot.ORDER):
        if role in keys:
            table[:, index] = sheet.numbers(keys[role])
            headings[index] = str(sheet.headings[keys[role]])
    if "counts" not in keys:
        return TrackRows(label, _with_corner_and_size(table, box_format), locate, headings, None, warning)
    sizes = np.column_stack([sheet.numbers(keys[role]) for role in ("image height", "image width")]).astype(np.int64)
    masks: list[Any] = [
        {"size": size, "counts": counts}
        for size, counts in zip(sizes.tolist(), sheet.cells(keys["counts"]), strict=True)
    ]
    require_sound(masks, locate)
    return TrackRows(label, table, locate, headings, masks)


def _with_corner_and_size(table: NDArray[np.float64], box_format: BoxFormat) -> NDArray[np.float64]:
    if box_format != "xywh":
        table[:, BOX] = read_boxes(table[:, BOX], len(table), box_format)
    return table


def require_sound(masks: list[Any], locate: Callable[[int], str]) -> None:
    with contextlib.suppress(InputError):
        rle.intersections(masks, [])  # It parses them strictly.
        return
    for row, mask in enumerate(masks):  # One at a time, to name the row.
        try:
            rle.intersections([mask], [])
        except InputError as error:
            raise InputError(f"{locate(row)}: {error}") from None


def require_tracks(rows: TrackRows, length: int | None, *, by_class: bool) -> None:
    """Check the rows of a sequence of `length` frames, if that is known."""
    frames, ids, classes = rows.column(FRAME), rows.column(ID), rows.column(CLASS)
    rows.refuse(~_are_exact_integers(frames), FRAME, "the frame {} is not a whole number below 2**53")
    rows.refuse(frames < 1, FRAME, "frame {} is outside the sequence: frames start at 1. Add 1 to every frame")
    if length is not None:
        rows.refuse(frames > length, FRAME, f"frame {{}} is outside the sequence, which has {length} frames")
    rows.refuse(~_are_exact_integers(ids), ID, "the id {} is not a whole number below 2**53")
    rows.refuse(ids == _NO_TRACK, ID, "rows with the id {} are detections, not tracks: leave them out")
    rows.refuse(ids < 0, ID, "the id {} is negative")
    if by_class and len(rows.table) and CLASS not in rows.headings:
        raise InputError(f'{rows.label} has no classes to score by: write their numbers in column 8, or under "class"')
    if by_class:
        message = f"{rows.heading(CLASS)} holds {{}}, but scoring by class needs a whole number from 0 there"
        rows.refuse(~_are_exact_integers(classes) | (classes < 0), CLASS, message)
    if (row := first_repeat(frames, ids, *([classes] if by_class else []))) is not None:
        raise InputError(f"{rows.locate(row)}: the id {ids[row]:.0f} appears twice in frame {frames[row]:.0f}")


def require_one_geometry(gt: TrackRows, tracker: TrackRows) -> None:
    """Check that both sides have boxes, or both have masks of one size."""
    sides = [rows for rows in (gt, tracker) if len(rows.table)]
    with_masks = [rows for rows in sides if rows.masks]
    if 0 < len(with_masks) < len(sides):
        raise InputError(f"of {gt.label} and {tracker.label}, only {with_masks[0].label} has masks")
    size_in_frame: dict[float, list[int]] = {}
    for rows in with_masks:
        for row, (frame, mask) in enumerate(zip(rows.column(FRAME).tolist(), rows.masks or (), strict=True)):
            if list(mask["size"]) != (size := size_in_frame.setdefault(frame, list(mask["size"]))):
                raise InputError(
                    f"{rows.locate(row)}: the mask has the size {mask['size']}, but another of frame {frame:.0f} has "
                    f"{size}. Resize the masks to their image"
                )


def _are_exact_integers(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return are_whole(values) & (np.abs(values) <= mot.LARGEST_EXACT)
