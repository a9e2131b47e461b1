"""The one driver. After `expanded`, `run` prepares both sides, compares them and matches them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from hotcoco._core import limits
from hotcoco._core.cells import Cells, Piece, group_by_cell, pieces_of
from hotcoco._core.instances import Instances
from hotcoco._core.match_table import Detections, MatchTable, Objects, word_count
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._data.dataset import Dataset
from hotcoco._kernels.matching.match_table import PAIR, match_cells
from hotcoco._utils.memory import zeros
from hotcoco._utils.parallel import map_ranges

Value = TypeVar("Value")
Comparer: TypeAlias = Callable[[Piece, bytearray], NDArray[np.float64]]
"""Gives a piece's similarities. The second argument is the flag that asks it to stop."""
_ClosePairs: TypeAlias = tuple[NDArray[np.integer[Any]], NDArray[np.float64]]

_DETECTIONS_PER_MILLISECOND = 50_000
_PLACES_TO_CUT = 1 << 14  # The work up to each of millions of cells would take much memory.
_MANY_OBJECTS = 200_000  # From here on, the pairs of all lanes are a large part of the memory.
_HIGHEST_FLOOR = 0.99  # Safely under the threshold that stands for 1.


class MatchInputs(NamedTuple):
    """Both sides as the protocol sees them. Nothing in it belongs to the caller."""

    settings: Settings
    gt: Instances
    dt: Instances
    cells: Cells


def expanded(truth: Dataset, settings: Settings) -> tuple[Dataset, Settings]:
    """Take the steps that need the whole ground truth, once, before any images or categories are chosen."""
    expand = settings.protocol.selector.expand
    if expand is not None:
        truth = expand(truth, settings)
    return truth, limits.risen_for(truth, settings).with_category_ids(truth.categories)


def run(
    gt: Selection, dt: Selection, settings: Settings, shape: tuple[int, int], *, may_repeat: bool = False
) -> tuple[MatchInputs, MatchTable]:
    """Go from two selections to their match table. `shape` is the numbers of images and of categories."""
    inputs = prepare(gt, dt, settings, shape)
    return inputs, match(inputs, may_repeat=may_repeat)


def prepare(gt: Selection, dt: Selection, settings: Settings, shape: tuple[int, int]) -> MatchInputs:
    """Take the steps of `run` that come before comparing."""
    kept = limits.within_limit(settings.geometry.as_scored(dt), settings)
    truths, detections = settings.protocol.selector.prepare(gt, kept, settings)
    return with_shapes(grouped(truths, detections, settings, shape), gt, dt)


def grouped(truths: Instances, detections: Instances, settings: Settings, shape: tuple[int, int]) -> MatchInputs:
    sides = (truths.image, truths.category), (detections.image, detections.category)
    cells = group_by_cell(*sides, detections.score, shape, settings.max_dets[-1], pooled=settings.class_agnostic)
    return MatchInputs(settings, truths, detections, cells)


def with_shapes(inputs: MatchInputs, gt: Selection, dt: Selection) -> MatchInputs:
    """Read the shapes of each side that has none yet."""
    settings, truths, detections, cells = inputs
    if truths.shapes is None:
        truths = truths._replace(shapes=settings.geometry.read(gt, cells.paired_gt_rows, is_truth=True))
    if detections.shapes is None:
        detections = detections._replace(shapes=settings.geometry.read(dt, cells.paired_dt_rows, is_truth=False))
    return MatchInputs(settings, truths, detections, cells)


def comparer(inputs: MatchInputs, floor: float | None = None) -> Comparer:
    """Compare by the geometry. A pair that cannot reach `floor`, by default the lowest threshold, may get 0."""
    settings, gt, dt, _ = inputs
    lowest = float(np.min([*settings.iou_thrs, _HIGHEST_FLOOR])) if floor is None else floor
    if gt.shapes is None:  # Release 0.2 stored pooled poses without them.
        return lambda piece, _: np.full(piece.cells.pair_start[-1], -np.inf)

    def compare(piece: Piece, stop: bytearray) -> NDArray[np.float64]:
        if settings.similarity is not None:
            return settings.similarity.compare(settings.geometry, piece.cells, gt, dt)
        return settings.geometry.compare(piece.cells, gt, dt, lowest, stop)

    return compare if settings.keeps_accidents else _matching_no_nan(compare, gt, dt)


def _matching_no_nan(compare: Comparer, gt: Instances, dt: Instances) -> Comparer:
    """Put a pair below every threshold if its similarity, its score or a coordinate is no number."""
    is_void_gt, is_void_dt = gt.void(), dt.void()

    def sound(piece: Piece, stop: bytearray) -> NDArray[np.float64]:
        values, cells = compare(piece, stop), piece.cells
        if is_void_gt is not None or is_void_dt is not None:
            gt_at, dt_at = cells.members_of(np.arange(len(values)))
            if is_void_gt is not None:
                values[is_void_gt[cells.gt_rows[gt_at]]] = -np.inf
            if is_void_dt is not None:
                values[is_void_dt[cells.dt_rows[dt_at]]] = -np.inf
        return np.fmax(values, -np.inf, out=values)

    return sound


def compared_beforehand(inputs: MatchInputs) -> Comparer:
    """Compare now, and keep the few similarities that can give a match. The shapes can then go before matching."""
    compare, floor = comparer(inputs), inputs.settings.protocol.matcher.least_matching(inputs.settings.iou_thrs).min()

    def keep_close_pairs(pieces: Iterator[Piece], stop: bytearray) -> list[tuple[tuple[int, int], _ClosePairs]]:
        found = []
        for piece in pieces:
            values = compare(piece, stop)
            places = np.flatnonzero(values >= floor).astype(np.min_scalar_type(len(values)))
            found.append(((piece.first_cell, piece.first_rank), (places, values[places])))
        return found

    return functools.partial(_filled_up, dict(map_pieces(inputs, keep_close_pairs)))


def _filled_up(close_pairs: dict[tuple[int, int], _ClosePairs], piece: Piece, _: bytearray) -> NDArray[np.float64]:
    places, similarities = close_pairs.pop((piece.first_cell, piece.first_rank))
    values = np.full(piece.cells.pair_start[-1], -np.inf)
    values[places] = similarities
    return values


def map_pieces(inputs: MatchInputs, function: Callable[[Iterator[Piece], bytearray], list[Value]]) -> list[Value]:
    """Join `function(pieces, stop)` of consecutive runs of pieces, on all cores. A split cell stays in one run."""
    cells, cost = inputs.cells, max(_DETECTIONS_PER_MILLISECOND // inputs.settings.geometry.pairs_per_millisecond, 1)

    step = len(cells.image) // _PLACES_TO_CUT + 1

    def run_range(first: int, last: int, stop: bytearray) -> list[Value]:
        pieces = pieces_of(cells, first * step, min(last * step, len(cells.image)))
        return function((piece for piece in pieces if not stop[0]), stop)

    ends = np.append(np.arange(0, len(cells.image), step), len(cells.image)) if step > 1 else slice(None)
    work = (cells.pair_start[ends] + cells.gt_start[ends]) * cost + cells.dt_start[ends] * max(cost // 8, 1)
    return [value for values in map_ranges(run_range, work, _DETECTIONS_PER_MILLISECOND) for value in values]


def all_similarities(inputs: MatchInputs) -> NDArray[np.float64]:
    """Give the exact similarity of every pair in every cell, in the order of `cells.pair_start`."""
    values, compare = np.empty(inputs.cells.pair_start[-1]), comparer(inputs, floor=0.0)

    def fill(pieces: Iterator[Piece], stop: bytearray) -> list[None]:
        for piece in pieces:
            part = _part_of(values, inputs.cells, piece)
            part[...] = compare(piece, stop).reshape(part.shape)
        return []

    map_pieces(inputs, fill)
    return values


def precomputed(values: NDArray[np.float64], cells: Cells) -> Comparer:
    """Serve similarities that are in the order of `cells.pair_start`."""
    return lambda piece, _: _part_of(values, cells, piece).ravel()


def _part_of(values: NDArray[np.float64], cells: Cells, piece: Piece) -> NDArray[np.float64]:
    whole = values[cells.pair_start[piece.first_cell] : cells.pair_start[piece.first_cell + len(piece.cells.image)]]
    if len(whole) == piece.cells.pair_start[-1]:
        return whole
    detections = slice(piece.first_rank, piece.first_rank + len(piece.cells.dt_rows))
    return whole.reshape(len(piece.cells.gt_rows), -1)[:, detections]


def match(inputs: MatchInputs, compare: Comparer | None = None, *, may_repeat: bool = False) -> MatchTable:
    """Match in every lane, a piece at a time. The table is row for row with the cells, unless ties follow the input.

    No score needs the pairs. With `may_repeat`, those of many objects are found by matching again, on request.
    """
    if not may_repeat or len(inputs.cells.gt_rows) < _MANY_OBJECTS or inputs.settings.similarity is not None:
        return _matched(inputs, compare, keeps_pairs=True)
    pairs = functools.cache(lambda: match(inputs, compare).pairs)
    return _matched(inputs, compare, keeps_pairs=False)._replace(given_pairs=pairs)


def _matched(inputs: MatchInputs, compare: Comparer | None, *, keeps_pairs: bool) -> MatchTable:
    settings, gt, dt, cells = inputs
    similarities, matcher = compare or comparer(inputs), settings.protocol.matcher
    detections, objects = _empty_sides(inputs)
    dt = dt._replace(id=np.asarray(dt.id, np.float64)) if settings.keeps_accidents else dt
    thresholds, bounds = matcher.least_matching(settings.iou_thrs), np.array(settings.area_ranges, np.float64)
    # Only an id of 0 or less can be taken for no match. Without one, the kernel need not read the ids.
    reads_ids = settings.keeps_accidents and not (gt.id.min(initial=1) > 0 and dt.id.min(initial=1) > 0)
    rules = matcher.rule, reads_ids

    def match_pieces(pieces: Iterator[Piece], stop: bytearray) -> list[bytes]:
        found = []
        for piece in pieces:
            if not piece.first_rank:
                taken = np.zeros((len(objects.counted), len(piece.cells.gt_rows)), np.uint64)
            values = similarities(piece, stop)
            pairs = match_cells(piece, gt, dt, values, *rules, thresholds, bounds, detections, objects, taken, stop)
            if keeps_pairs:
                found.append(pairs)
        return found

    pairs, first_cells = np.frombuffer(b"".join(map_pieces(inputs, match_pieces)), PAIR), cells.category_start()
    table = MatchTable(detections, cells.dt_start[first_cells], objects, cells.gt_start[first_cells], pairs)
    return table.ranked_by(dt.id[cells.dt_rows]) if matcher.ties_in_input_order else table


def _empty_sides(inputs: MatchInputs) -> tuple[Detections, Objects]:
    """Make the table's columns, for the kernel to fill."""
    settings, gt, _, cells = inputs
    assert gt.crowd is not None and gt.given_id is not None
    words, gt_rows, count = word_count(settings.num_lanes), cells.gt_rows, len(cells.dt_rows)
    (rank, image), (true_positive, false_positive) = zeros((2, count), np.int32), zeros((2, words, count), np.uint64)
    counted, gt_image = np.empty((words, len(gt_rows)), np.uint64), np.empty(len(gt_rows), np.int32)
    return (
        Detections(rank, zeros(count), true_positive, false_positive, image, cells.dt_rows),
        Objects(counted, gt_image, gt_rows, gt.given_id[gt_rows], gt.area[gt_rows], gt.crowd[gt_rows]),
    )
