"""The images that an evaluator has scored, each once."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcoco._core.matching import MatchTable
from hotcoco._core.settings import Settings
from hotcoco._inputs import sorted_ids
from hotcoco._io.table import Rows
from hotcoco.streaming._keys import Key, is_unnamed
from hotcoco.streaming._records import Layout

NO_RANK = -1


class Entry(NamedTuple):
    rank: int  # Of the process that scored the image, from its first `synchronize` on.
    fingerprint: int  # Of its ground truth.
    truths: bytes
    detections: bytes


class Ledger:
    """Whatever refuses images does so before it changes anything."""

    def __init__(self, settings: Settings) -> None:
        self.entries: dict[Key, Entry] = {}
        self._code_of: dict[Any, int] = {}  # The categories, in order of arrival.
        self._layout, self._is_pooled = Layout(settings), settings.class_agnostic

    def to_state(self) -> dict[str, Any]:
        return {"categories": list(self._code_of), "images": [(key, *entry) for key, entry in self.entries.items()]}

    @property
    def categories(self) -> list[Any]:
        return list(self._code_of)

    def require_same_kind(self, key: Key) -> None:
        if is_unnamed(key) != is_unnamed(next(iter(self.entries), key)):
            named = next(iter(self.entries)) if is_unnamed(key) else key
            raise ValueError(
                f"image {named!r} has an 'image_id', but other targets have none. Give one to all or none."
            )

    def add(self, fingerprints: dict[Key, int], outcomes: MatchTable, categories: Sequence[Any]) -> None:
        """New images, in the order of the outcomes' image positions."""
        codes = self._codes_of(categories)
        packed = self._layout.pack(outcomes, np.zeros(1, np.int32) if self._is_pooled else codes, len(fingerprints))
        for (key, fingerprint), truths, detections in zip(fingerprints.items(), *packed, strict=True):
            self.entries[key] = Entry(NO_RANK, fingerprint, truths, detections)

    def absorb(self, state: dict[str, Any], rank: int = NO_RANK) -> None:
        """Add those images of another ledger's state that are new. `rank` goes to those that have none yet."""
        incoming = {key: Entry(*fields) for key, *fields in state["images"]}
        if incoming:
            self.require_same_kind(next(iter(incoming)))
        for key in incoming:
            if key in self.entries:
                require_same_truth(key, self.entries[key].fingerprint, incoming[key].fingerprint)
        codes = self._codes_of(state["categories"])
        must_recode = not self._is_pooled and not np.array_equal(codes, np.arange(len(codes)))
        for key, (origin, fingerprint, truths, detections) in incoming.items():
            if key not in self.entries:
                packed = self._layout.recoded(truths, detections, codes) if must_recode else (truths, detections)
                self.entries[key] = Entry(rank if origin == NO_RANK else origin, fingerprint, *packed)

    def sort_by_rank(self) -> None:
        self.entries = dict(sorted(self.entries.items(), key=lambda item: item[1].rank))

    def image_ids(self) -> list[Any]:
        """In the order that decides ties. Images without ids are numbered from 0."""
        return list(range(len(self.entries))) if self._is_unnamed() else sorted_ids(self.entries)

    def outcomes(self, categories: Sequence[Any]) -> MatchTable:
        """Over `image_ids()` and these categories, which include all that have been added."""
        entries = list(self.entries.values() if self._is_unnamed() else map(self.entries.__getitem__, self.image_ids()))
        position_of = {category: 0 if self._is_pooled else position for position, category in enumerate(categories)}
        positions = np.array([position_of[category] for category in self._code_of], np.int32)
        truths, detections = [entry.truths for entry in entries], [entry.detections for entry in entries]
        return self._layout.unpack(truths, detections, positions, 1 if self._is_pooled else len(categories))

    def _is_unnamed(self) -> bool:
        return is_unnamed(next(iter(self.entries), None))

    def _codes_of(self, categories: Iterable[Any]) -> Rows:
        return np.array([self._code_of.setdefault(each, len(self._code_of)) for each in categories], np.int32)


def require_same_truth(image: Key, fingerprint: int, other: int) -> None:
    if fingerprint != other:
        raise ValueError(
            f"image {image!r} has come with two different ground truths. An 'image_id' must name one image on all "
            "ranks and in all batches. If the targets have changed since an earlier epoch, call reset() first."
        )
