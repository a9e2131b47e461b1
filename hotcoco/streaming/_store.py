"""The images that an evaluator has scored, each once."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcoco._core.instances import Instances
from hotcoco._core.match_table import Detections, Objects, word_count
from hotcoco._core.settings import Settings
from hotcoco._data.table import Rows, sorted_ids
from hotcoco._utils.errors import InputError
from hotcoco.result._data import POOLED_CLASS
from hotcoco.result._fingerprint import image_digests
from hotcoco.result._shapes import SideState, side_to_state
from hotcoco.streaming._batch import ScoredBatch
from hotcoco.streaming._keys import Key, is_unnamed
from hotcoco.streaming._packing import FORMAT_1, Layout, Packed, Unpacked, index_bytes_for

NO_RANK = -1


class Entry(NamedTuple):
    rank: int  # Of the process that scored the image, from its first `synchronize` on.
    fingerprint: int  # Of its ground truth.
    packed: Packed
    shapes: tuple[SideState, SideState] | None  # Record for record with `packed`, where they are kept.
    digest: int | None  # Its part of `Result.fingerprint`. Release 0.1 kept none.


class ImageStore:
    """Whatever refuses images does so before it changes anything."""

    def __init__(self, settings: Settings) -> None:
        self.entries: dict[Key, Entry] = {}
        self._code_of: dict[Any, int] = {}  # The categories, in order of arrival.
        self._settings, self._layout = settings, Layout(settings, index_bytes_for(word_count(settings.num_lanes)))

    def to_state(self) -> dict[str, Any]:
        images = [
            (key, rank, fingerprint, *packed, shapes, digest)
            for key, (rank, fingerprint, packed, shapes, digest) in self.entries.items()
        ]
        return {"categories": self.categories, "index_bytes": self._layout.index_bytes, "images": images}

    @property
    def categories(self) -> list[Any]:
        return list(self._code_of)

    def require_same_kind(self, key: Key) -> None:
        if is_unnamed(key) != is_unnamed(next(iter(self.entries), key)):
            named = next(iter(self.entries)) if is_unnamed(key) else key
            raise InputError(
                f"image {named!r} has an 'image_id', but other targets have none. Give one to all or none."
            )

    def add(self, fingerprints: dict[Key, int], batch: ScoredBatch, *, keep_shapes: bool) -> None:
        """Add new images, in the order of the table's image positions."""
        (_, gt, dt, _), table, codes = batch.inputs, batch.table, self._codes_of(batch.categories)
        sizes = np.diff(batch.first_gt_row, append=len(gt.image)), np.diff(batch.first_dt_row, append=len(dt.image))
        self._make_room(index_bytes_for(max(len(self._code_of), *map(np.max, sizes))))
        codes = np.zeros(1, np.int32) if self._settings.class_agnostic else codes
        packed = self._layout.pack(table, codes, batch.first_gt_row, batch.first_dt_row)
        sides = (
            self._shapes_by_image(gt, table.objects, len(packed)),
            self._shapes_by_image(dt, table.detections, len(packed)),
        )
        shapes = list(zip(*sides, strict=True)) if keep_shapes else [None] * len(packed)
        class_ids = [POOLED_CLASS["id"]] if self._settings.class_agnostic else batch.categories
        digests = image_digests(table, gt, self._settings, class_ids, len(packed)).tolist()
        for (key, fingerprint), image, own, digest in zip(fingerprints.items(), packed, shapes, digests, strict=True):
            self.entries[key] = Entry(NO_RANK, fingerprint, image, own, digest)

    def _shapes_by_image(self, side: Instances, of: Objects | Detections, count: int) -> Iterator[SideState]:
        for image in range(count):
            yield side_to_state(side, of.row[of.image == image], self._settings.geometry)

    def _make_room(self, index_bytes: int) -> None:
        """Widen the records' codes and positions. That happens twice at most."""
        if index_bytes > self._layout.index_bytes:
            wider = Layout(self._settings, index_bytes)
            entries = {
                key: each._replace(packed=wider.converted(each.packed, self._layout))
                for key, each in self.entries.items()
            }
            self.entries, self._layout = entries, wider

    def merge(self, state: dict[str, Any], rank: int = NO_RANK) -> None:
        """Add those images of another store's state that are new. `rank` goes to those that have none yet."""
        layout = Layout(self._settings, state.get("index_bytes", FORMAT_1))
        lacking = (None,) * 3 if layout.index_bytes == FORMAT_1 else ()  # The pairs, the shapes and the digest.
        incoming = {image[0]: (*image[1:], *lacking) for image in state["images"]}
        if incoming:
            self.require_same_kind(next(iter(incoming)))
        for key in incoming.keys() & self.entries.keys():
            require_same_truth(key, self.entries[key].fingerprint, incoming[key][1])
        codes = self._codes_of(state["categories"])
        must_recode = not self._settings.class_agnostic and not np.array_equal(codes, np.arange(len(codes)))
        self._make_room(max(layout.index_bytes or 4, index_bytes_for(len(self._code_of))))
        for key, (origin, fingerprint, *packed, shapes, digest) in incoming.items():
            if key not in self.entries:
                image = self._layout.converted(Packed(*packed), layout, codes if must_recode else None)
                self.entries[key] = Entry(rank if origin == NO_RANK else origin, fingerprint, image, shapes, digest)

    def sort_by_rank(self) -> None:
        self.entries = dict(sorted(self.entries.items(), key=lambda item: item[1].rank))

    def in_order(self) -> tuple[list[Any], list[Entry]]:
        """List the ids and the entries, in the order that decides ties. Images without ids are numbered from 0."""
        if is_unnamed(next(iter(self.entries), None)):
            return list(range(len(self.entries))), list(self.entries.values())
        ids = sorted_ids(self.entries)
        return ids, [self.entries[each] for each in ids]

    def unpack(self, entries: Sequence[Entry], categories: Sequence[Any]) -> Unpacked:
        """Join some entries, over these categories, which include all that have been added."""
        is_pooled = self._settings.class_agnostic
        position_of = {category: 0 if is_pooled else position for position, category in enumerate(categories)}
        positions = np.array([position_of[category] for category in self._code_of], np.int32)
        return self._layout.unpack([entry.packed for entry in entries], positions, 1 if is_pooled else len(categories))

    def _codes_of(self, categories: Iterable[Any]) -> Rows:
        return np.array([self._code_of.setdefault(each, len(self._code_of)) for each in categories], np.int32)


def require_same_truth(image: Key, fingerprint: int, other: int) -> None:
    if fingerprint != other:
        raise InputError(
            f"image {image!r} has come with two different ground truths. An 'image_id' must name one image on all "
            "ranks and in all batches. If the targets have changed since an earlier epoch, call reset() first."
        )
