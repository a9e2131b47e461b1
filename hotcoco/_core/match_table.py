"""The match table: what became of each detection and each object, whatever the protocol and the geometry.

A lane is one combination of area range and threshold: with T thresholds, lane `a * T + t`. It is bit `lane % 64`
of row `lane // 64` in an array of words.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.settings import Settings
from hotcoco._data.table import Rows

LANES_PER_WORD = 64

Positions: TypeAlias = NDArray[np.integer[Any]] | slice


def word_count(num_lanes: int) -> int:
    return -(-num_lanes // LANES_PER_WORD)


def lane_flags(words: NDArray[np.uint64], lane: int) -> NDArray[np.bool_]:
    flags: NDArray[np.bool_] = words[lane // LANES_PER_WORD] & np.uint64(1 << lane % LANES_PER_WORD) != 0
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

    def count_gt(self, settings: Settings) -> NDArray[np.int64]:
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

    def with_copies(self, copies: NDArray[np.intp], settings: Settings) -> "MatchTable":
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
        return table.ranked_by(dt_copy if settings.protocol.matcher.ties_in_input_order else table.detections.image)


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
