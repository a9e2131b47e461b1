"""A match table, taken apart into bytes for each image, and put together again in any order of images.

A detection is a record of its category's code, its place in the image's prediction, its rank, its score, and a bit
for each lane in which it is a true and a false positive: 21 bytes with the default settings. An image's records keep
the order that decides ties, and its pairs name them by position. All is little-endian, and part of the pickle's format.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.match_table import Detections, MatchTable, Objects, word_count
from hotcoco._core.settings import Settings
from hotcoco._data.table import Rows
from hotcoco._kernels.io.batches import split_by_image
from hotcoco._kernels.matching.match_table import PAIR

_CHUNK_BYTES = 2**20  # Temporary arrays follow this size, not that of the whole evaluation.
FORMAT_1 = 0  # As `index_bytes`, the record types of format 1.


class Packed(NamedTuple):
    """One image."""

    objects: bytes
    detections: bytes
    pairs: bytes | None  # None for an image from format 1.


class Unpacked(NamedTuple):
    """A table whose rows are places in an image, and where each record of the joined images went in it."""

    table: MatchTable
    gt_position: Rows
    dt_position: Rows


class _Chunk(NamedTuple):
    """Some consecutive images' records."""

    records: NDArray[Any]
    image: Rows
    category: NDArray[np.integer[Any]]


def index_bytes_for(largest: int) -> int:
    return np.min_scalar_type(largest).itemsize


class RecordTypes:
    """The types of the records. Codes and positions take `index_bytes` each."""

    def __init__(self, settings: Settings, index_bytes: int) -> None:
        self.index_bytes, self._num_words = index_bytes, word_count(settings.num_lanes)
        self._lane_bytes = -(-settings.num_lanes // 8)
        index, lanes = f"<u{index_bytes or 4}", f"V{self._lane_bytes}"
        flags = [("score", "<f8"), ("true_positive", lanes), ("false_positive", lanes)]
        self._object = np.dtype(
            [("category", index), ("row", index), ("area", "<f8"), ("crowd", "?"), ("counted", lanes)]
        )
        self._detection = np.dtype([("category", index), ("row", index), ("rank", index), *flags])
        word = f"V{min(self._lane_bytes, 8)}"
        self._pair = np.dtype([("dt", index), ("gt", index), ("word", index), ("similarity", "<f8"), ("lanes", word)])
        if index_bytes == FORMAT_1:
            self._object = np.dtype([("category", index), ("counted", lanes)])
            self._detection = np.dtype(
                [("category", index), ("rank", f"<u{index_bytes_for(settings.max_dets[-1])}"), *flags]
            )

    def pack(self, table: MatchTable, codes: Rows, first_gt_row: Rows, first_dt_row: Rows) -> list[Packed]:
        """Take a batch's table apart. `codes` has the code of each category."""
        (detections, dt_start, objects, gt_start, _), pairs = table, table.pairs
        assert pairs is not None
        gt, dt = np.empty(len(objects.row), self._object), np.empty(len(detections.row), self._detection)
        gt["category"], gt["row"] = _repeated(codes, gt_start), objects.row - first_gt_row[objects.image]
        gt["area"], gt["crowd"] = objects.area, objects.crowd
        gt["counted"] = _narrowed(objects.counted, self._lane_bytes)
        dt["category"], dt["row"] = _repeated(codes, dt_start), detections.row - first_dt_row[detections.image]
        dt["rank"], dt["score"] = detections.rank, detections.score
        dt["true_positive"] = _narrowed(detections.true_positive, self._lane_bytes)
        dt["false_positive"] = _narrowed(detections.false_positive, self._lane_bytes)
        gt_bytes, gt_places = split_by_image(gt, objects.image, len(first_gt_row))
        dt_bytes, dt_places = split_by_image(dt, detections.image, len(first_gt_row))
        found = np.empty(len(pairs), self._pair)
        found["dt"], found["gt"] = dt_places[pairs["dt"]], gt_places[pairs["gt"]]
        found["word"], found["similarity"] = pairs["word"], pairs["similarity"]
        found["lanes"] = _narrowed(pairs["lanes"][None], self._pair["lanes"].itemsize)
        pair_bytes, _ = split_by_image(found, objects.image[pairs["gt"]], len(first_gt_row))
        return list(map(Packed, gt_bytes, dt_bytes, pair_bytes))

    def converted(self, image: Packed, source: "RecordTypes", codes: Rows | None = None) -> Packed:
        """Give an image of other record types in these, with `codes[code]` for each category's code."""
        if codes is None and source.index_bytes == self.index_bytes:
            return image
        return Packed(
            _converted(image.objects, source._object, self._object, codes),
            _converted(image.detections, source._detection, self._detection, codes),
            image.pairs and _converted(image.pairs, source._pair, self._pair, None),
        )

    def unpack(self, images: Sequence[Packed], positions: Rows, count: int) -> Unpacked:
        """Join these images, over `count` categories. `positions[code]` says which category a code stands for."""
        gt_bytes, dt_bytes = [image.objects for image in images], [image.detections for image in images]
        gt_start, gt_position, gt = self._columns(gt_bytes, self._object, positions, count)
        dt_start, dt_position, dt = self._columns(dt_bytes, self._detection, positions, count)
        pairs, pair_bytes = None, [image.pairs for image in images if image.pairs is not None]
        if len(pair_bytes) == len(images):
            records = np.frombuffer(b"".join(pair_bytes), self._pair)
            image = np.arange(len(images)).repeat(_lengths(pair_bytes, self._pair))
            pairs = np.empty(len(records), PAIR)
            pairs["gt"] = gt_position[_starts(_lengths(gt_bytes, self._object))[image] + records["gt"]]
            pairs["dt"] = dt_position[_starts(_lengths(dt_bytes, self._detection))[image] + records["dt"]]
            pairs["word"], pairs["similarity"] = records["word"], records["similarity"]
            pairs["lanes"] = _widened(records["lanes"], 1)[0]
        objects = Objects(id=np.empty(0, np.int64), **gt)
        return Unpacked(MatchTable(Detections(**dt), dt_start, objects, gt_start, pairs), gt_position, dt_position)

    def _columns(
        self, images: Sequence[bytes], record: np.dtype[Any], positions: Rows, count: int
    ) -> tuple[NDArray[np.int64], Rows, dict[str, Any]]:
        """Sort records by category. Gives where each category starts, each record's position, and the columns."""
        starts = _category_starts(_chunks(images, record, positions), count)
        total, names = int(starts[-1]), [name for name in record.names or () if name != "category"]
        kinds = {"V": np.uint64, "u": np.int32, "f": np.float64, "b": np.bool_}
        columns: dict[str, Any] = {
            name: np.empty((self._num_words, total) if record[name].kind == "V" else total, kinds[record[name].kind])
            for name in names
        }
        columns["image"], position, done = np.empty(total, np.int32), np.empty(total, np.int32), 0
        for chunk, rows in _placed(_chunks(images, record, positions), starts):
            columns["image"][rows], position[done : done + len(rows)] = chunk.image, rows
            done += len(rows)
            for name in names:
                values = chunk.records[name]
                columns[name][..., rows] = _widened(values, self._num_words) if values.dtype.kind == "V" else values
        return starts, position, columns


def _leading_bytes(words: NDArray[Any], count: int) -> NDArray[Any]:
    """View the bytes that hold lanes, in each row of a (rows, words) array."""
    return words.view(np.uint8)[:, :count].view(f"V{count}")[:, 0]


def _narrowed(words: NDArray[np.uint64], count: int) -> NDArray[Any]:
    return _leading_bytes(words.T.astype("<u8", order="C"), count)


def _widened(lanes: NDArray[Any], num_words: int) -> NDArray[Any]:
    words = np.zeros((len(lanes), num_words), "<u8")
    _leading_bytes(words, lanes.itemsize)[:] = lanes
    return words.T


def _repeated(codes: Rows, starts: NDArray[np.int64]) -> Rows:
    return codes.repeat(starts[1:] - starts[:-1])


def _converted(packed: bytes, source: np.dtype[Any], target: np.dtype[Any], codes: Rows | None) -> bytes:
    old = np.frombuffer(packed, source)
    new = np.zeros(len(old), target)
    for name in source.names or ():
        new[name] = codes[old[name]] if name == "category" and codes is not None else old[name]
    return new.tobytes()


def _lengths(images: Sequence[bytes], record: np.dtype[Any]) -> NDArray[np.int64]:
    return np.fromiter(map(len, images), np.int64, len(images)) // record.itemsize


def _starts(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.cumsum(lengths) - lengths


def _chunks(images: Sequence[bytes], record: np.dtype[Any], positions: Rows) -> Iterator[_Chunk]:
    lengths = _lengths(images, record)
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths) * record.itemsize // _CHUNK_BYTES)) + 1
    narrow = positions.astype(np.min_scalar_type(positions.max(initial=0)))  # NumPy sorts these in linear time.
    for first, last in itertools.pairwise([0, *cuts.tolist(), len(images)]):
        records = np.frombuffer(b"".join(images[first:last]), record)
        image = np.repeat(np.arange(first, last, dtype=np.int32), lengths[first:last])
        yield _Chunk(records, image, narrow[records["category"]])


def _category_starts(chunks: Iterator[_Chunk], count: int) -> NDArray[np.int64]:
    starts = np.zeros(count + 1, np.int64)
    for chunk in chunks:
        starts[1:] += np.bincount(chunk.category, minlength=count)
    return np.cumsum(starts)


def _placed(chunks: Iterator[_Chunk], starts: NDArray[np.int64]) -> Iterator[tuple[_Chunk, NDArray[np.intp]]]:
    """Give each chunk with the rows that a stable sort of all records by category would give its own."""
    next_row = starts[:-1].copy()
    for chunk in chunks:
        counts = np.bincount(chunk.category, minlength=len(next_row))
        next_row += counts
        rows = np.empty(len(chunk.records), np.intp)
        shifts = np.repeat(next_row - np.cumsum(counts), counts)
        rows[np.argsort(chunk.category, kind="stable")] = np.arange(len(rows)) + shifts
        yield chunk, rows
