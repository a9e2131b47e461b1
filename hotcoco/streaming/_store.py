"""The images that an evaluator has scored, each once."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcoco._checks import Checker
from hotcoco._core.evaluation_data import POOLED_CLASS
from hotcoco._core.fingerprint import image_digests
from hotcoco._core.instances import Instances
from hotcoco._core.match_table import Detections, Objects, word_count
from hotcoco._core.stored_shapes import SideState, side_to_state
from hotcoco._data.table import Record, Rows
from hotcoco._family.ledger import NO_RANK, Image, Key, Ledger, is_unnamed
from hotcoco._utils.errors import InputError
from hotcoco.streaming import _batch
from hotcoco.streaming._config import StreamConfig
from hotcoco.streaming._ground_truth import ImageInTruth, KeptGroundTruth
from hotcoco.streaming._packing import FORMAT_1, Packed, RecordTypes, Unpacked, index_bytes_for
from hotcoco.streaming._waiting import WaitingImages


class Entry(NamedTuple):
    """The `value` of a ledger's image. It starts with the fields of a `Packed`, which spares each image a tuple."""

    objects: bytes
    detections: bytes
    pairs: bytes | None
    shapes: tuple[SideState, SideState] | None  # Record for record with those, where they are kept.
    digest: int | None  # Its part of `Result.fingerprint`. Release 0.1 kept none.
    origin: ImageInTruth | None  # Where there is a `gt`.
    video: Record | None = None  # What its target adds to its record.

    @property
    def packed(self) -> Packed:
        return Packed(self.objects, self.detections, self.pairs)


class ImageStore(Ledger):
    """A ledger of packed matches, which share their record types and the codes of their categories.

    An image that waits to be scored has its place in `images` already, with an empty value.
    """

    def __init__(self, config: StreamConfig, *, has_gt: bool) -> None:
        super().__init__()
        settings = config.settings
        self._config, self._checker = config, Checker()
        self._waiting = WaitingImages(settings, has_gt=has_gt)
        self._gt: KeptGroundTruth | None = None  # Of the waiting images.
        self._code_of: dict[Any, int] = {}  # The categories, in order of arrival.
        self._settings = settings
        self._types = RecordTypes(settings, index_bytes_for(word_count(settings.num_lanes)))

    def to_state(self) -> dict[str, Any]:
        self.score_waiting()
        return super().to_state() | {"categories": self.categories, "index_bytes": self._types.index_bytes}

    @property
    def categories(self) -> list[Any]:
        return list(self._code_of)

    def update(self, images: list[_batch.BatchImage], gt: KeptGroundTruth | None) -> None:
        """Add those of the images that are new."""
        new = self._new_images(images)
        if not new:
            return
        if self._waiting.is_full():
            self.score_waiting()
        if not self._checker.is_due_next() and self._waiting.admit(new, gt):
            self._gt = gt
            self._checker.pass_over()
            for image in new:
                self.images[image.key] = Image(image.key, image.fingerprint, ())
            return
        warnings_before = self._checker.warnings_given
        self._score(new, gt, self._checker)
        if self._checker.warnings_given == warnings_before:
            self._waiting.trust_labels(new)

    def score_waiting(self) -> None:
        if self._waiting.images:
            self._score(self._waiting.images, self._gt, Checker({}))  # No check can find anything in them.
            self._waiting.images = []

    def _new_images(self, images: list[_batch.BatchImage]) -> list[_batch.BatchImage]:
        if images:
            self._require_same_kind(images[0].key)
        positions = self.new_among([image.key for image in images], [image.fingerprint for image in images])
        return [images[position] for position in positions]

    def _require_same_kind(self, key: Key) -> None:
        first = next(iter(self.images), key)
        if is_unnamed(key) != is_unnamed(first):
            named = first if is_unnamed(key) else key
            raise InputError(
                f"image {named!r} has an 'image_id', but other targets have none. Give one to all or none."
            )

    def _score(self, images: list[_batch.BatchImage], truth: KeptGroundTruth | None, checker: Checker) -> None:
        """Match new images, and keep them."""
        batch = _batch.score(images, self._config, truth, checker)
        (_, gt, dt, _), table, codes = batch.inputs, batch.table, self._codes_of(batch.categories)
        sizes = np.diff(batch.first_gt_row, append=len(gt.image)), np.diff(batch.first_dt_row, append=len(dt.image))
        self._make_room(index_bytes_for(max(len(self._code_of), *map(np.max, sizes))))
        codes = np.zeros(1, np.int32) if self._settings.class_agnostic else codes
        packed = self._types.pack(table, codes, batch.first_gt_row, batch.first_dt_row)
        sides = (
            self._shapes_by_image(gt, table.objects, len(packed)),
            self._shapes_by_image(dt, table.detections, len(packed)),
        )
        nothing = [None] * len(packed)
        shapes = list(zip(*sides, strict=True)) if self._config.keep_shapes else nothing
        class_ids = [POOLED_CLASS["id"]] if self._settings.class_agnostic else batch.categories
        digests = image_digests(table, gt, self._settings, class_ids, len(packed)).tolist()
        origins = nothing if truth is None else truth.origins([image.key for image in images])
        for image, records, *rest in zip(images, packed, shapes, digests, origins, strict=True):
            self.images[image.key] = Image(image.key, image.fingerprint, (*records, *rest, image.video or None))

    def _shapes_by_image(self, side: Instances, of: Objects | Detections, count: int) -> Iterator[SideState]:
        for image in range(count):
            yield side_to_state(side, of.row[of.image == image], self._settings.geometry)

    def _make_room(self, index_bytes: int) -> None:
        """Widen the records' codes and positions. That happens twice at most."""
        if index_bytes > self._types.index_bytes:
            narrower, self._types = self._types, RecordTypes(self._settings, index_bytes)
            self.images = {key: self._converted(image, narrower) for key, image in self.images.items()}

    def _converted(self, image: Image, source: RecordTypes, codes: Rows | None = None) -> Image:
        if not image.value:
            return image
        packed = self._types.converted(Entry(*image.value).packed, source, codes)
        return image._replace(value=packed + image.value[len(packed) :])

    def merge(self, state: dict[str, Any], rank: int = NO_RANK) -> None:
        new = self._new_in(state, rank)
        if new:
            self._require_same_kind(new[0].key)
        types = RecordTypes(self._settings, state["index_bytes"])
        codes = self._codes_of(state["categories"])
        must_recode = not self._settings.class_agnostic and not np.array_equal(codes, np.arange(len(codes)))
        self._make_room(max(types.index_bytes or 4, index_bytes_for(len(self._code_of))))
        for image in new:
            self.images[image.key] = self._converted(image, types, codes if must_recode else None)

    def unpack(self, entries: Sequence[Entry], categories: Sequence[Any]) -> Unpacked:
        """Join some entries, over these categories, which include all that have been added."""
        is_pooled = self._settings.class_agnostic
        position_of = {category: 0 if is_pooled else position for position, category in enumerate(categories)}
        positions = np.array([position_of[category] for category in self._code_of], np.int32)
        return self._types.unpack([entry.packed for entry in entries], positions, 1 if is_pooled else len(categories))

    def _codes_of(self, categories: Iterable[Any]) -> Rows:
        return np.array([self._code_of.setdefault(each, len(self._code_of)) for each in categories], np.int32)


def upgraded_images(state: dict[str, Any], gt: KeptGroundTruth | None) -> dict[str, Any]:
    """Convert a store of format 1 or 2. The first lacked the pairs, the shapes and the digest."""
    index_bytes = state.get("index_bytes", FORMAT_1)
    lacking = [None] * 3 if index_bytes == FORMAT_1 else []
    images = []
    for key, rank, truth, *stored in state["images"]:
        origin = None if gt is None else gt.origins([key])[0]
        images.append(Image(key, truth, (*stored, *lacking, origin), rank))
    return {"categories": state["categories"], "index_bytes": index_bytes, "images": images}
