"""Tracking in a loop, a frame at a time."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.arrays import BOX_FORMATS, BoxFormat, CountError, read_boxes, read_masks, require_count
from hotcoco._family.evaluator import Evaluator
from hotcoco._family.ledger import FrameLedger, Image
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, InputTypeError, with_context
from hotcoco._utils.tensors import as_numbers, is_tensor
from hotcoco.mask import RLE
from hotcoco.tracking._result import TrackingResult
from hotcoco.tracking._rows import (
    BOX,
    CLASS,
    FRAME,
    ID,
    MASK_SIZE,
    TrackRows,
    blank_table,
    require_one_geometry,
    require_tracks,
)
from hotcoco.tracking._scoring import Video, checksum, score_videos

_Objects: TypeAlias = tuple[NDArray[np.float64], list[RLE], list[str]]
"""What the ledger keeps of one side of a frame: its table, its masks if it has any, and its ids if they are strings."""


class TrackingEval(Evaluator):
    """HOTA, CLEAR and Identity of the frames given to `update`. Every object counts: there is no preprocessing.

    Parameters
    ----------
    box_format : {"xyxy", "xywh", "cxcywh"}, default "xyxy"
        How the tracked boxes are given.
    target_box_format : {"xyxy", "xywh", "cxcywh"}, optional
        The same for the ground truth, if it differs.
    by_class : bool, default False
        Score each class on its own, and average over those of the ground truth. Both sides then need `labels`.

    Examples
    --------
    >>> evaluator = TrackingEval()
    >>> for track_id in (7, 7, 8, 8):
    ...     evaluator.update({"ids": [1], "boxes": [[0, 0, 20, 40]]}, {"ids": [track_id], "boxes": [[0, 0, 20, 38]]})
    >>> evaluator.compute().stats["MOTA"]
    0.75
    """

    __module__ = "hotcoco.tracking"
    _ledger: FrameLedger

    def __init__(
        self, *, box_format: BoxFormat = "xyxy", target_box_format: BoxFormat | None = None, by_class: bool = False
    ) -> None:
        self._box_formats = {"gt": target_box_format or box_format, "tracks": box_format}
        for given in self._box_formats.values():
            if given not in BOX_FORMATS:
                raise InputError(f"a box format must be one of {', '.join(BOX_FORMATS)}, not {given!r}")
        self._by_class = bool(by_class)
        Evaluator.__init__(self)

    def update(
        self,
        gt: Mapping[str, Any],
        tracks: Mapping[str, Any],
        *,
        sequence: str | int = "sequence",
        frame: int | None = None,
    ) -> None:
        """Add one frame. Values are lists, arrays or tensors, and are copied.

        Parameters
        ----------
        gt, tracks : dict
            The frame's `ids`, which are whole numbers or strings, and a row of `boxes` or one of `masks` for each.
        sequence : str or int, default "sequence"
            The video's name or number.
        frame : int, optional
            The frame's number, from 0 or 1. By default it is the sequence's next. With it, frames may come in any
            order, and from any process.

        Raises
        ------
        InputError
            If the frame cannot be used. It then changes nothing.
        """
        with self._lock:
            name, number = self._ledger.key_of(sequence, frame)
            objects = self._read(gt, "gt", name, number), self._read(tracks, "tracks", name, number)
            image = Image((name, number), 0, objects)
            truth, tracked, *_ = _video(name, [image])
            for rows in truth, tracked:
                require_tracks(rows, 0, None, by_class=self._by_class)
            require_one_geometry(truth, tracked)
            without_frame = truth._replace(table=truth.table[:, ID:])  # So that a still scene can be told.
            self._ledger.add([image._replace(truth=checksum(without_frame))])

    def compute(self) -> TrackingResult:
        """Score the frames so far. This changes nothing, so more may follow.

        Returns
        -------
        TrackingResult
            What `evaluate` gives for those rows under MOT15's rules.
        """
        with self._lock:
            frames_of = self._ledger.by_sequence()
        readers = {name: functools.partial(_video, name, frames) for name, frames in frames_of.items()}
        return score_videos(readers, by_class=self._by_class)

    def _read(self, given: Mapping[str, Any], side: str, sequence: str, frame: int) -> _Objects:
        place = _place(side, sequence, frame)
        if not isinstance(given, Mapping):
            raise InputTypeError(f"{place} must be a dict of 'ids', and 'boxes' or 'masks'")
        try:
            ids, names = _read_ids(given["ids"])
            table, masks = blank_table(len(ids)), []
            table[:, FRAME], table[:, ID] = frame, ids
            if given.get("masks") is not None:
                masks = read_masks(given["masks"], len(ids), None)
                table[:, MASK_SIZE] = np.reshape([mask["size"] for mask in masks], (-1, 2))
            elif len(ids) or given.get("boxes") is not None:
                table[:, BOX] = read_boxes(given["boxes"], len(ids), self._box_formats[side])
            if not np.isfinite(table[:, BOX]).all():
                raise ValueError("a box is not finite")
            if self._by_class and len(ids):
                labels = as_numbers(given["labels"]).reshape(-1)
                require_count(len(labels), len(ids))
                table[:, CLASS] = labels
        except CountError:
            raise InputError(f"{place}: the length of its boxes, masks or labels is not that of its 'ids'") from None
        except CONVERSION_ERRORS as error:
            raise with_context(error, place) from None
        return table, masks, names

    def _options(self) -> dict[str, Any]:
        formats = {"box_format": self._box_formats["tracks"], "target_box_format": self._box_formats["gt"]}
        return {**formats, "by_class": self._by_class}

    def _new_ledger(self) -> FrameLedger:
        return FrameLedger()


def _place(side: str, sequence: str, frame: float) -> str:
    return f"{side} in frame {frame:.0f} of {sequence!r}"


def _read_ids(given: Any) -> tuple[NDArray[Any], list[str]]:
    """Give the ids, and no names. If any is a string, all are names, and get their numbers with their sequence."""
    values = given if is_tensor(given) or isinstance(given, list | tuple) else np.ravel(given).tolist()
    if is_tensor(given) or not any(isinstance(each, str) for each in values):
        return as_numbers(values).reshape(-1), []
    if not all(isinstance(each, str) or is_whole(each) for each in values):
        raise ValueError("an id must be a whole number or a string")
    return np.zeros(len(values)), [str(each if isinstance(each, str) else int(each)) for each in values]


def _video(name: str, frames: list[Image]) -> Video:
    gt = _rows("gt", name, [image.value[0] for image in frames])
    tracks = _rows("tracks", name, [image.value[1] for image in frames])
    first_frame = min(frames[0].key[1], 1)
    return Video(gt, tracks, frames[-1].key[1] + 1 - first_frame, "MOT15", first_frame)


def _rows(side: str, sequence: str, frames: Sequence[_Objects]) -> TrackRows:
    table = np.concatenate([own for own, _, _ in frames])
    label = _place(side, sequence, table[0, FRAME]) if len(frames) == 1 and len(table) else f"{side} of {sequence!r}"
    rles = [mask for _, masks, _ in frames for mask in masks]
    if 0 < len(rles) < len(table):
        raise InputError(f"{label} has masks in some frames, and only boxes in others")
    id_names = None
    if any(names for _, _, names in frames):
        all_names = [name for own, _, names in frames for name in names or map("{:.0f}".format, own[:, ID])]
        distinct, table[:, ID] = np.unique(np.array(all_names, object), return_inverse=True)
        id_names = distinct.tolist()

    def locate(row: int) -> str:
        return _place(side, sequence, table[row, FRAME])

    masks = Masks.of_rles(rles) if rles else None
    return TrackRows(table, np.arange(len(table)), label, locate, {CLASS: "'labels'"}, masks, id_names)
