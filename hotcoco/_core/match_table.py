"""The match table: what became of each detection and each object, whatever the protocol and the geometry.

A lane is one combination of area range and threshold: with T thresholds, lane `a * T + t`. It is bit `lane % 64`
of row `lane // 64` in an array of words.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.table import Rows

LANES_PER_WORD = 64

Positions: TypeAlias = NDArray[np.integer[Any]] | slice


class Lanes(Protocol):
    """The part of the settings that says what a table's lanes and ranks stand for."""

    @property
    def iou_thrs(self) -> Sequence[float]: ...
    @property
    def area_ranges(self) -> Sequence[tuple[Any, Any]]: ...
    @property
    def area_names(self) -> Sequence[str]: ...
    @property
    def max_dets(self) -> Sequence[int]: ...
    @property
    def class_agnostic(self) -> bool: ...
    @property
    def ties_in_input_order(self) -> bool: ...
    def lane(self, area: int, threshold: int) -> int: ...
    def thresholds_at(self, iou: float) -> list[int]: ...


def word_count(num_lanes: int) -> int:
    return -(-num_lanes // LANES_PER_WORD)


def lane_flags(words: NDArray[np.uint64], lane: int) -> NDArray[np.bool_]:
    word, bit = divmod(lane, LANES_PER_WORD)
    as_bytes = words[word].astype("<u8", copy=False)[:, None].view(np.uint8)  # Whole words would take fresh memory.
    flags: NDArray[np.bool_] = as_bytes[:, bit // 8] & np.uint8(1 << bit % 8) != 0
    return flags


class DetectionFlags(NamedTuple):
    """All that a curve needs. A detection that is neither a true nor a false positive in a lane is ignored there."""

    rank: Rows  # Its place among the detections of its image and category.
    score: NDArray[np.float64]
    true_positive: NDArray[np.uint64]  # (words, detections)
    false_positive: NDArray[np.uint64]

    def take(self, at: Positions) -> "DetectionFlags":
        return DetectionFlags._make(_taken(self, at))


class Detections(NamedTuple):
    """The flags, and whose they are."""

    rank: Rows
    score: NDArray[np.float64]
    true_positive: NDArray[np.uint64]
    false_positive: NDArray[np.uint64]
    image: Rows
    row: Rows  # Among the `Instances`.

    @property
    def flags(self) -> DetectionFlags:
        return DetectionFlags(*self[:4])

    def take(self, at: Positions) -> "Detections":
        return Detections._make(_taken(self, at))


class Objects(NamedTuple):
    counted: NDArray[np.uint64]  # (words, objects): the lanes in which each counts.
    image: Rows
    row: Rows
    id: NDArray[Any]
    area: NDArray[np.float64]
    crowd: NDArray[np.bool_]

    def take(self, at: Positions) -> "Objects":
        return Objects._make(_taken(self, at))


class MatchTable(NamedTuple):
    """Each side in order of category. Within one, tied scores rank in the order of the table."""

    detections: Detections
    dt_start: NDArray[np.int64]  # Category k's detections are dt_start[k]:dt_start[k + 1].
    objects: Objects
    gt_start: NDArray[np.int64]
    given_pairs: NDArray[Any] | Callable[[], NDArray[Any] | None] | None  # A function finds them on request.

    @staticmethod
    def concat(tables: Sequence["MatchTable"], places: Sequence[NDArray[np.intp]]) -> "MatchTable":
        """Join tables of the same categories and lanes, without their pairs.

        `places[t][i]` is the position of table t's image i among all, which decides ties. -1 leaves it out.
        """
        count = len(tables[0].dt_start) - 1
        detections, dt_start = _joined([(each.detections, each.dt_category) for each in tables], places, count)
        objects, gt_start = _joined([(each.objects, each.gt_category) for each in tables], places, count)
        return MatchTable(detections, dt_start, objects, gt_start, None)

    @property
    def pairs(self) -> NDArray[Any] | None:
        """The kernel's `PAIR`s: who took whom, in which lanes. None where an old pickle lacks them."""
        return self.given_pairs() if callable(self.given_pairs) else self.given_pairs

    @property
    def dt_category(self) -> Rows:
        return _categories(self.dt_start)

    @property
    def gt_category(self) -> Rows:
        return _categories(self.gt_start)

    def flags_of(self, category: int) -> DetectionFlags:
        return self.detections.flags.take(slice(*self.dt_start[category : category + 2]))

    def count_gt(self, settings: Lanes) -> NDArray[np.int64]:
        """Count the objects that count, by category and area range."""
        counts = np.zeros((len(self.objects.image) + 1, len(settings.area_ranges)), np.int64)
        for area in range(len(settings.area_ranges)):
            np.cumsum(lane_flags(self.objects.counted, settings.lane(area, 0)), out=counts[1:, area])
        return np.diff(counts[self.gt_start], axis=0)

    def pairs_in(self, lane: int) -> NDArray[Any]:
        assert self.pairs is not None
        in_word = self.pairs[self.pairs["word"] == lane // LANES_PER_WORD]
        found: NDArray[Any] = in_word[lane_flags(in_word["lanes"][None], lane % LANES_PER_WORD)]
        return found

    def ranked_by(self, keys: NDArray[Any]) -> "MatchTable":
        """Order each category's detections by a key for each, which then decides ties."""
        order = np.lexsort((keys, self.dt_category))
        pairs = None if self.pairs is None else self.pairs.copy()
        if pairs is not None:
            pairs["dt"] = _inverse(order)[pairs["dt"]]
        return self._replace(detections=self.detections.take(order), given_pairs=pairs)

    def keeping(self, is_kept: NDArray[np.bool_]) -> "MatchTable":
        """Keep the flagged detections. The others must rank last in their cells, so that no other match changes."""
        kept_before = np.append(0, np.cumsum(is_kept)).astype(np.int64)
        pairs = self.pairs
        if pairs is not None:
            pairs = pairs[is_kept[pairs["dt"]]]
            pairs["dt"] = kept_before[pairs["dt"]]
        detections = self.detections.take(np.flatnonzero(is_kept))
        return self._replace(detections=detections, dt_start=kept_before[self.dt_start], given_pairs=pairs)

    def with_copies(self, copies: NDArray[np.intp], settings: Lanes) -> "MatchTable":
        """Make the table of a dataset that has `copies[i]` of image i, one after the other."""
        first_image = (np.cumsum(copies) - copies).astype(np.int32)
        dt_at, dt_copy, first_dt = _repeated(copies[self.detections.image])
        gt_at, gt_copy, first_gt = _repeated(copies[self.objects.image])
        detections, objects, pairs = self.detections.take(dt_at), self.objects.take(gt_at), self.pairs
        if pairs is not None:
            at, copy, _ = _repeated(copies[self.detections.image[pairs["dt"]]])
            pairs = pairs[at]
            pairs["dt"], pairs["gt"] = first_dt[pairs["dt"]] + copy, first_gt[pairs["gt"]] + copy
        table = MatchTable(
            detections._replace(image=first_image[detections.image] + dt_copy),
            first_dt[self.dt_start],
            objects._replace(image=first_image[objects.image] + gt_copy),
            first_gt[self.gt_start],
            pairs,
        )
        if copies.max(initial=0) <= 1:
            return table
        return table.ranked_by(dt_copy if settings.ties_in_input_order else table.detections.image)


_Side = TypeVar("_Side", Detections, Objects)


def _joined(
    parts: Sequence[tuple[_Side, Rows]], places: Sequence[NDArray[np.intp]], num_categories: int
) -> tuple[_Side, NDArray[np.int64]]:
    """Join one side of several tables, each with its rows' categories. Also gives where each category starts."""
    sides = [side for side, _ in parts]
    category = np.concatenate([own for _, own in parts])
    image = np.concatenate([place[side.image] for side, place in zip(sides, places, strict=True)])
    whole = type(sides[0])(*[np.concatenate(columns, axis=-1) for columns in zip(*sides, strict=True)])
    order = np.lexsort((image, category))
    order = order[image[order] >= 0]
    starts = category[order].searchsorted(np.arange(num_categories + 1))
    return whole._replace(image=image.astype(np.int32)).take(order), starts.astype(np.int64)


def _taken(columns: Iterable[NDArray[Any]], at: Positions) -> list[NDArray[Any]]:
    return [np.ascontiguousarray(each[..., at]) if isinstance(at, slice) else each.take(at, -1) for each in columns]


def _categories(starts: NDArray[np.int64]) -> Rows:
    return np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))


def _inverse(order: NDArray[np.intp]) -> Rows:
    inverse = np.empty(len(order), np.int32)
    inverse[order] = np.arange(len(order))
    return inverse


def _repeated(counts: NDArray[np.intp]) -> tuple[NDArray[np.intp], Rows, NDArray[np.int64]]:
    """Repeat positions. Gives each copy's original and its number, and where each original's copies start."""
    originals, starts = np.repeat(np.arange(len(counts)), counts), np.append(0, np.cumsum(counts)).astype(np.int64)
    return originals, (np.arange(len(originals)) - starts[originals]).astype(np.int32), starts
