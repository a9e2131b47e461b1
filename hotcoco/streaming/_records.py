"""The table of outcomes, taken apart into bytes for each image, and put together again in any order of images.

A detection is a record of its category's code, its rank, its score, and a bit for each lane in which it is a
hit and a miss: 23 bytes with the default settings. A ground truth is its category's code and the lanes in which
it counts. An image's records keep the order that decides ties. All is little-endian, and part of the pickle's format.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.curves import LANES_PER_WORD, DetectionFlags
from hotcoco._core.matching import MatchTable
from hotcoco._core.settings import Settings
from hotcoco._io.table import Rows
from hotcoco._kernels.io.batches import split_by_image

_CHUNK_BYTES = 2**20  # Temporary arrays follow this size, not that of the whole evaluation.


class _Chunk(NamedTuple):
    """Some consecutive images' records."""

    records: NDArray[Any]
    image: Rows
    category: NDArray[np.integer[Any]]


class Layout:
    def __init__(self, settings: Settings) -> None:
        num_lanes, rank = settings.num_lanes, np.min_scalar_type(settings.max_dets[-1]).newbyteorder("<")
        self._num_words, self._lane_bytes = -(-num_lanes // LANES_PER_WORD), -(-num_lanes // 8)
        lanes = f"V{self._lane_bytes}"
        self._truth = np.dtype([("category", "<u4"), ("counted", lanes)])
        self._detection = np.dtype(
            [("category", "<u4"), ("rank", rank), ("score", "<f8"), ("hits", lanes), ("misses", lanes)]
        )

    def pack(self, outcomes: MatchTable, codes: Rows, num_images: int) -> tuple[list[bytes], list[bytes]]:
        """Each image's ground truths, and its detections. `codes` has the code of each category."""
        verdicts = outcomes.verdicts
        truths = np.empty(len(outcomes.gt_image), self._truth)
        detections = np.empty(len(verdicts.image), self._detection)
        truths["category"] = _repeated(codes, outcomes.gt_start)
        truths["counted"] = self._narrowed(outcomes.gt_counted)
        detections["category"] = _repeated(codes, outcomes.dt_start)
        detections["rank"], detections["score"] = verdicts.rank, verdicts.score
        detections["hits"], detections["misses"] = (
            self._narrowed(verdicts.true_positive),
            self._narrowed(verdicts.false_positive),
        )
        return (
            split_by_image(truths, outcomes.gt_image, num_images),
            split_by_image(detections, verdicts.image, num_images),
        )

    def recoded(self, truths: bytes, detections: bytes, codes: Rows) -> tuple[bytes, bytes]:
        """One image's records with `codes[code]` for each category's code."""
        return _recoded(truths, self._truth, codes), _recoded(detections, self._detection, codes)

    def unpack(self, truths: Sequence[bytes], detections: Sequence[bytes], positions: Rows, count: int) -> MatchTable:
        """The outcomes of these images over `count` categories. `positions[code]` says which a code stands for."""
        gt_start = _category_starts(_chunks(truths, self._truth, positions), count)
        gt_image, gt_counted = np.empty(gt_start[-1], np.int32), np.empty((self._num_words, gt_start[-1]), np.uint64)
        for chunk, rows in _placed(_chunks(truths, self._truth, positions), gt_start):
            gt_image[rows] = chunk.image
            self._widen(chunk.records["counted"], gt_counted, rows)

        dt_start = _category_starts(_chunks(detections, self._detection, positions), count)
        image, rank = np.empty((2, dt_start[-1]), np.int32)
        score, (hits, misses) = np.empty(dt_start[-1]), np.empty((2, self._num_words, dt_start[-1]), np.uint64)
        for chunk, rows in _placed(_chunks(detections, self._detection, positions), dt_start):
            image[rows], rank[rows], score[rows] = chunk.image, chunk.records["rank"], chunk.records["score"]
            self._widen(chunk.records["hits"], hits, rows)
            self._widen(chunk.records["misses"], misses, rows)
        return MatchTable(DetectionFlags(image, rank, score, hits, misses), dt_start, gt_image, gt_counted, gt_start)

    def _leading_bytes(self, words: NDArray[Any]) -> NDArray[Any]:
        """A view of the bytes that hold lanes, in each row of a (rows, words) array."""
        return words.view(np.uint8)[:, : self._lane_bytes].view(f"V{self._lane_bytes}")[:, 0]

    def _narrowed(self, words: NDArray[np.uint64]) -> NDArray[Any]:
        return self._leading_bytes(words.T.astype("<u8", order="C"))

    def _widen(self, lanes: NDArray[Any], out: NDArray[np.uint64], rows: NDArray[np.intp]) -> None:
        words = np.zeros((len(lanes), self._num_words), "<u8")
        self._leading_bytes(words)[:] = lanes
        for word in range(self._num_words):
            out[word][rows] = words[:, word]


def _narrowest(values: NDArray[Any]) -> NDArray[Any]:
    """NumPy sorts integers of up to 16 bits in linear time."""
    return values.astype(np.min_scalar_type(values.max(initial=0)))


def _repeated(codes: Rows, starts: NDArray[np.int64]) -> Rows:
    return codes.repeat(starts[1:] - starts[:-1])


def _recoded(packed: bytes, record: np.dtype[Any], codes: Rows) -> bytes:
    records = np.frombuffer(bytearray(packed), record)
    records["category"] = codes[records["category"]]
    return records.tobytes()


def _chunks(images: Sequence[bytes], record: np.dtype[Any], positions: Rows) -> Iterator[_Chunk]:
    sizes = np.fromiter(map(len, images), np.int64, len(images))
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _CHUNK_BYTES)) + 1
    narrow = _narrowest(positions)
    for first, last in itertools.pairwise([0, *cuts.tolist(), len(images)]):
        records = np.frombuffer(b"".join(images[first:last]), record)
        image = np.repeat(np.arange(first, last, dtype=np.int32), sizes[first:last] // record.itemsize)
        yield _Chunk(records, image, narrow[records["category"]])


def _category_starts(chunks: Iterator[_Chunk], count: int) -> NDArray[np.int64]:
    starts = np.zeros(count + 1, np.int64)
    for chunk in chunks:
        starts[1:] += np.bincount(chunk.category, minlength=count)
    return np.cumsum(starts)


def _placed(chunks: Iterator[_Chunk], starts: NDArray[np.int64]) -> Iterator[tuple[_Chunk, NDArray[np.intp]]]:
    """Each chunk, with the rows that a stable sort of all records by category would give its own."""
    next_row = starts[:-1].copy()
    for chunk in chunks:
        counts = np.bincount(chunk.category, minlength=len(next_row))
        next_row += counts
        rows = np.empty(len(chunk.records), np.intp)
        shifts = np.repeat(next_row - np.cumsum(counts), counts)
        rows[np.argsort(chunk.category, kind="stable")] = np.arange(len(rows)) + shifts
        yield chunk, rows
