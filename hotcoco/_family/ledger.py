"""The images that an evaluator has scored, each once."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hotcoco._data.table import sorted_ids
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError, InputTypeError, warn

Key: TypeAlias = Any
"""What tells images apart: an id, a tuple of ids or, for an image without one, bytes that no other image has."""

NO_RANK = -1
_RANDOM_BYTES = 16


class Image(NamedTuple):
    """What a family keeps of one image, or of one frame or video."""

    key: Key
    truth: int  # A checksum of its ground truth, which tells a copy from another image with the same id.
    value: tuple[Any, ...]  # Of builtins and arrays only, so that a pickle outlives any private class.
    rank: int = NO_RANK  # Of the process that scored it, from its first `synchronize` on.


class Ledger:
    """Whatever refuses images does so before it changes anything."""

    _HOW_TO_TELL_APART = "An id must name one image on all ranks and in all batches"

    def __init__(self) -> None:
        self.images: dict[Key, Image] = {}
        self.warned: set[str] = set()

    def new_among(self, keys: Sequence[Key], truths: Sequence[int]) -> list[int]:
        """Give the positions of the images that come for the first time."""
        first_position: dict[Key, int] = {}
        repeats = []
        for position, (key, truth) in enumerate(zip(keys, truths, strict=True)):
            if key in self.images:
                first_truth = self.images[key].truth
            elif key in first_position:
                first_truth = truths[first_position[key]]
            else:
                first_position[key] = position
                continue
            self._require_same_truth(key, first_truth, truth)
            repeats.append(key)
        if repeats:
            self.warn_once(
                "repeated image",
                f"some images have come twice, starting with {self.name_of(repeats[0])}, and only their first "
                "predictions count. If a new epoch has begun, call reset() first.",
            )
        return list(first_position.values())

    def warn_once(self, check: str, message: str | None) -> None:
        """Give a check's warning, if it has one. A mistake recurs in every batch, and at every look at the scores."""
        if message and check not in self.warned:
            warn(message, check)
            self.warned.add(check)

    def add(self, images: Sequence[Image]) -> None:
        """Keep those of the images that are new."""
        for position in self.new_among([image.key for image in images], [image.truth for image in images]):
            self.images[images[position].key] = images[position]

    def to_state(self) -> dict[str, Any]:
        return {"images": [tuple(image) for image in self.images.values()]}

    def merge(self, state: dict[str, Any], rank: int = NO_RANK) -> None:
        """Add those images of another ledger's state that are new. `rank` goes to those that have none yet."""
        for image in self._new_in(state, rank):
            self.images[image.key] = image

    def _new_in(self, state: dict[str, Any], rank: int) -> list[Image]:
        new = []
        for key, truth, value, own_rank in state["images"]:
            if key in self.images:
                self._require_same_truth(key, self.images[key].truth, truth)
            else:
                new.append(Image(key, truth, value, rank if own_rank == NO_RANK else own_rank))
        return new

    def sort_by_rank(self) -> None:
        self.images = {image.key: image for image in sorted(self.images.values(), key=lambda image: image.rank)}

    def in_order(self) -> list[Image]:
        """List the images in the order that decides ties: those without ids as they came, and the others by id."""
        unnamed = [image for key, image in self.images.items() if is_unnamed(key)]
        ids = sorted_ids([key for key in self.images if not is_unnamed(key)])
        return unnamed + [self.images[key] for key in ids]

    def name_of(self, key: Key) -> str:
        return name_of(key)

    def _require_same_truth(self, key: Key, truth: int, other: int) -> None:
        if truth != other:
            raise InputError(
                f"{self.name_of(key)} has come with two different ground truths. {self._HOW_TO_TELL_APART}. "
                "If the ground truth has changed since an earlier epoch, call reset() first."
            )


class FrameLedger(Ledger):
    """The frames of all sequences, each under its sequence's name and its number."""

    _HOW_TO_TELL_APART = (
        "Give each video its own sequence=, and where evaluators share a video, give each frame its number as frame="
    )

    def __init__(self) -> None:
        super().__init__()
        self._last_frame: dict[str, int] = {}
        self._counted: set[str] = set()  # The sequences whose frames were numbered as they came.

    def key_of(self, sequence: str | int, frame: int | None) -> tuple[str, int]:
        """Read the arguments of an `update`. A frame without a number is its sequence's next."""
        if not (isinstance(sequence, str) or is_whole(sequence)):
            raise InputTypeError(f"sequence must be a name or a whole number, not {sequence!r}")
        name = str(sequence if isinstance(sequence, str) else int(sequence))
        if frame is None:
            self._counted.add(name)
            return name, self._last_frame.get(name, 0) + 1
        if not (is_whole(frame) and frame >= 0):
            raise InputError(f"frame must be a whole number from 0, not {frame!r}")
        return name, int(frame)

    def add(self, images: Sequence[Image]) -> None:
        super().add(images)
        self._note_frames(image.key for image in images)

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"counted": sorted(self._counted)}

    def merge(self, state: dict[str, Any], rank: int = NO_RANK) -> None:
        theirs = [Image(*image) for image in state["images"]]
        self._require_copies(theirs, self._counted.intersection(state["counted"]))
        super().merge(state, rank)
        self._note_frames(image.key for image in theirs)
        self._counted.update(state["counted"])

    def _note_frames(self, keys: Iterable[tuple[str, int]]) -> None:
        for sequence, frame in keys:
            self._last_frame[sequence] = max(frame, self._last_frame.get(sequence, 0))

    def _require_copies(self, theirs: Sequence[Image], sequences: set[str]) -> None:
        """Both sides numbered these from 1. Where the ground truth stands still, it cannot tell a copy from a part."""
        shared: dict[str, list[Image]] = {}
        for image in theirs:
            if image.key[0] in sequences and image.key in self.images:
                shared.setdefault(image.key[0], []).append(image)
        for frames in shared.values():
            truths = {each.truth for image in frames for each in (image, self.images[image.key])}
            if len(truths) > 1:
                continue
            for image in frames:
                if not _are_equal(image.value, self.images[image.key].value):
                    raise InputError(
                        f"{self.name_of(image.key)} has come with two different predictions, so it may be two "
                        f"frames: each evaluator numbers its own from 1. {self._HOW_TO_TELL_APART}"
                    )

    def by_sequence(self) -> dict[str, list[Image]]:
        """Give each sequence's frames, with both in order."""
        frames_of: dict[str, list[Image]] = {}
        for image in self.in_order():
            frames_of.setdefault(image.key[0], []).append(image)
        return frames_of

    def name_of(self, key: tuple[str, int]) -> str:
        return f"frame {key[1]} of {key[0]!r}"


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, tuple):
        return all(map(_are_equal, first, second))
    return np.array_equal(first, second) if isinstance(first, np.ndarray) else bool(first == second)


def unnamed_keys(count: int) -> list[bytes]:
    """The system's randomness, since ranks seed Python's alike. It lets a second `synchronize` know these again."""
    batch = os.urandom(_RANDOM_BYTES)
    return [batch + b"%d" % index for index in range(count)]


def is_unnamed(key: Key) -> bool:
    return isinstance(key, bytes)


def name_of(key: Key) -> str:
    return f"image {int(key[_RANDOM_BYTES:])} of the batch" if is_unnamed(key) else f"image {key!r}"
