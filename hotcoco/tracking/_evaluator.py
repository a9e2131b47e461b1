"""Tracking in a loop, a frame at a time."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from hotcoco._data.arrays import BOX_FORMATS, BoxFormat, CountError, read_boxes, read_masks, require_count
from hotcoco._family.evaluator import Evaluator
from hotcoco._family.ledger import FrameLedger, Image
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, InputTypeError, with_context
from hotcoco._utils.tensors import as_numbers
from hotcoco.tracking._result import TrackingResult
from hotcoco.tracking._rows import BOX, CLASS, FRAME, ID, TrackRows, blank_table, require_one_geometry, require_tracks
from hotcoco.tracking._scoring import Video, checksum, score_videos

_SIDES = ("gt", "tracks")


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
        self, gt: Mapping[str, Any], tracks: Mapping[str, Any], *, sequence: str = "sequence", frame: int | None = None
    ) -> None:
        """Add one frame. Values are lists, arrays or tensors, and are copied.

        Parameters
        ----------
        gt, tracks : dict
            The frame's `ids`, which are whole numbers, and a row of `boxes` or one of `masks` for each.
        sequence : str, default "sequence"
            The video's name.
        frame : int, optional
            The frame's number, from 1. By default it is the sequence's next. With it, frames may come in any order,
            and from any process.

        Raises
        ------
        InputError
            If the frame cannot be used. It then changes nothing.
        """
        if not isinstance(sequence, str):
            raise InputTypeError(f"sequence must be a name, as a string, not {sequence!r}")
        if frame is not None and not (is_whole(frame) and frame >= 1):
            raise InputError(f"frame must be a whole number from 1, not {frame!r}")
        with self._lock:
            number = self._ledger.next_frame(sequence) if frame is None else int(frame)
            truth, tracked = (self._read(*side, sequence, number) for side in zip((gt, tracks), _SIDES, strict=True))
            require_one_geometry(truth, tracked)
            value = (truth.table, truth.masks), (tracked.table, tracked.masks)
            without_frame = truth._replace(table=truth.table[:, ID:])  # So that a still scene can be told.
            self._ledger.add([Image((sequence, number), checksum(without_frame), value)])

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

    def _read(self, given: Mapping[str, Any], side: str, sequence: str, frame: int) -> TrackRows:
        place = f"{side} in frame {frame} of {sequence!r}"
        if not isinstance(given, Mapping):
            raise InputTypeError(f"{place} must be a dict of 'ids', and 'boxes' or 'masks'")
        try:
            ids = as_numbers(given["ids"]).reshape(-1)
            table, masks = blank_table(len(ids)), None
            table[:, FRAME], table[:, ID] = frame, ids
            if given.get("masks") is not None:
                masks = read_masks(given["masks"], len(ids), None)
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
        rows = TrackRows(place, table, lambda _: place, {CLASS: "'labels'"}, masks)
        require_tracks(rows, None, by_class=self._by_class)
        return rows

    def _options(self) -> dict[str, Any]:
        formats = {"box_format": self._box_formats["tracks"], "target_box_format": self._box_formats["gt"]}
        return {**formats, "by_class": self._by_class}

    def _new_ledger(self) -> FrameLedger:
        return FrameLedger()


def _video(name: str, frames: list[Image]) -> Video:
    gt = _joined(f"gt of {name!r}", [image.value[0] for image in frames])
    tracks = _joined(f"tracks of {name!r}", [image.value[1] for image in frames])
    return Video(gt, tracks, frames[-1].key[1], "MOT15")


def _joined(label: str, frames: list[tuple[Any, Any]]) -> TrackRows:
    table = np.concatenate([rows for rows, _ in frames])
    masks = [mask for _, own in frames for mask in own or ()]
    if 0 < len(masks) < len(table):
        raise InputError(f"{label} has masks in some frames, and only boxes in others")
    return TrackRows(label, table, lambda _: label, {CLASS: "'labels'"}, masks or None)
