"""Cells: the (category, image) pairs that hold anything, and which annotations are in each."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.table import Rows
from hotcoco._kernels.matching import cells as kernel
from hotcoco._utils.parallel import map_ranges

_RANKED_PER_MILLISECOND = 40_000
PAIRS_IN_A_PIECE = 1 << 17  # Their similarities stay in the cache between comparing and matching.
_FEWEST_DETECTIONS = 32  # In a piece of a split cell, whose ground truths are read again for each.


class Cells(NamedTuple):
    """In order of category and then image. Class-agnostic cells all have category 0."""

    category: Rows
    image: Rows
    gt_start: NDArray[np.int64]  # Cell c holds gt_rows[gt_start[c]:gt_start[c + 1]].
    dt_start: NDArray[np.int64]
    pair_start: NDArray[np.int64]  # Where its similarities start: a ground truth's for all detections, then the next's.
    gt_rows: Rows
    dt_rows: Rows  # Best first in each cell, and no more than the limit.
    num_categories: int

    def paired(self) -> NDArray[np.bool_]:
        """Flag the cells that have both sides."""
        return np.diff(self.pair_start) > 0

    def paired_gt_rows(self) -> Rows:
        return self.gt_rows[np.repeat(self.paired(), np.diff(self.gt_start))]

    def paired_dt_rows(self) -> Rows:
        return self.dt_rows[np.repeat(self.paired(), np.diff(self.dt_start))]

    def category_start(self) -> NDArray[np.intp]:
        """Find the first cell of each category, and the end."""
        return np.searchsorted(self.category, np.arange(self.num_categories + 1, dtype=np.int32))

    def members_of(self, pairs: NDArray[np.intp]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Find the positions in `gt_rows` and in `dt_rows` behind some places among the similarities."""
        cell = np.searchsorted(self.pair_start, pairs, side="right") - 1
        gt, dt = np.divmod(pairs - self.pair_start[cell], self.dt_start[cell + 1] - self.dt_start[cell])
        return gt + self.gt_start[cell], dt + self.dt_start[cell]

    def fill(self, matrix_of: Callable[[Rows, Rows], NDArray[np.float64]]) -> NDArray[np.float64]:
        """Make the similarities a cell at a time. `matrix_of(dt_rows, gt_rows)` gives one's (D, G) matrix."""
        values = np.empty(self.pair_start[-1])
        gt, dt, pairs = self.gt_start.tolist(), self.dt_start.tolist(), self.pair_start.tolist()
        for cell in np.flatnonzero(self.paired()).tolist():
            matrix = matrix_of(self.dt_rows[dt[cell] : dt[cell + 1]], self.gt_rows[gt[cell] : gt[cell + 1]])
            values[pairs[cell] : pairs[cell + 1]] = matrix.ravel("F")
        return values

    def where(self, wanted: NDArray[np.bool_]) -> "Cells":
        """Keep the flagged cells."""
        at = np.flatnonzero(wanted)
        gt, dt, pairs = (
            np.append(0, np.cumsum(start[at + 1] - start[at]))
            for start in (self.gt_start, self.dt_start, self.pair_start)
        )
        gt_at, dt_at = (
            np.repeat(old[at] - new[:-1], np.diff(new)) + np.arange(new[-1])
            for old, new in ((self.gt_start, gt), (self.dt_start, dt))
        )
        rows = self.gt_rows[gt_at], self.dt_rows[dt_at]
        return Cells(self.category[at], self.image[at], gt, dt, pairs, *rows, self.num_categories)

    def between(self, first: int, last: int) -> "Cells":
        if (first, last) == (0, len(self.image)):
            return self
        gt, dt, pairs = (start[first : last + 1] for start in (self.gt_start, self.dt_start, self.pair_start))
        keys = self.category[first:last], self.image[first:last]
        rows = self.gt_rows[gt[0] : gt[-1]], self.dt_rows[dt[0] : dt[-1]]
        return Cells(*keys, gt - gt[0], dt - dt[0], pairs - pairs[0], *rows, self.num_categories)


class Piece(NamedTuple):
    """As many cells as are compared at once, or some consecutive detections of a cell that is too large for that."""

    cells: Cells
    first_cell: int  # Where it starts among all cells, all their `gt_rows` and all their `dt_rows`.
    first_gt: int
    first_dt: int
    first_rank: int = 0  # Above 0 where it goes on with the cell of the piece before.


def group_by_cell(
    gt: tuple[Rows, Rows],
    dt: tuple[Rows, Rows],
    scores: NDArray[np.float64] | None,
    shape: tuple[int, int],
    limit: int,
    *,
    pooled: bool = False,
) -> Cells:
    """Group two sides, each given as its rows' images and categories. `shape` is the numbers of those."""
    objects, detections = kernel.Side(*gt, None, *shape, pooled), kernel.Side(*dt, scores, *shape, pooled)
    work = detections.work_to_rank()
    if work is not None:
        map_ranges(lambda first, last, _: detections.rank(first, last), work, _RANKED_PER_MILLISECOND)
    return Cells(*kernel.group_by_cell(objects, detections, limit), 1 if pooled else shape[1])


def pieces_of(cells: Cells, first: int, last: int) -> Iterator[Piece]:
    """Cut a range of cells into pieces, so that memory follows the number of annotations and not of pairs."""
    while first < last:
        end = min(int(cells.pair_start.searchsorted(cells.pair_start[first] + PAIRS_IN_A_PIECE, "right")) - 1, last)
        stop = max(end, first + 1)
        piece = Piece(cells.between(first, stop), first, int(cells.gt_start[first]), int(cells.dt_start[first]))
        yield from [piece] if end > first else _split(piece)
        first = stop


def _split(piece: Piece) -> Iterator[Piece]:
    cell, num_gt = piece.cells, len(piece.cells.gt_rows)
    step = max(PAIRS_IN_A_PIECE // num_gt, _FEWEST_DETECTIONS)
    for rank in range(0, len(cell.dt_rows), step):
        rows = cell.dt_rows[rank : rank + step]
        starts = np.array([0, len(rows)], np.int64)
        part = cell._replace(dt_start=starts, pair_start=starts * num_gt, dt_rows=rows)
        yield piece._replace(cells=part, first_dt=piece.first_dt + rank, first_rank=rank)
