"""The scores of datasets that have several copies of each image, or none. A bootstrap is made of these."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.curves import UNDEFINED, Scores
from hotcoco._core.match_table import LANES_PER_WORD, MatchTable, lane_flags
from hotcoco._core.settings import Envelope, Settings
from hotcoco._core.summary import SummaryRow, score_of, values_of
from hotcoco._data.table import Record, Rows
from hotcoco._kernels.matching.curves import ranking
from hotcoco._kernels.matching.weighted import BLOCK, weighted_scores
from hotcoco._utils.parallel import thread_map

Floats = NDArray[np.float64]


class _Ranking(NamedTuple):
    """What counts in one area range at some consecutive thresholds: each category's detections from the best down."""

    area: int
    thresholds: slice
    image: Rows
    limit: Rows  # The position of the smallest limit that keeps it.
    true_positive: NDArray[np.uint64]  # A bit for each of the thresholds.
    false_positive: NDArray[np.uint64]
    tied: NDArray[np.bool_]  # Whether its copies alternate with those of the detection before it.
    dt_start: NDArray[np.int64]
    gt_image: Rows
    gt_start: NDArray[np.int64]


def scores_with_copies(
    table: MatchTable, settings: Settings, classes: Sequence[Record], copies: NDArray[np.int32]
) -> tuple[dict[str, Floats], Floats]:
    """Give each row's AP or AR, and each category's AP, for every row of `copies`. An undefined score is NaN."""
    occurring = np.flatnonzero(np.diff(table.dt_start + table.gt_start))
    if not 0 < len(occurring) < len(classes):
        return _scores_of_all(table, settings, classes, copies)

    # A file may list a million classes, and each would take a score for every lane and every row of `copies`.
    starts = np.append(occurring, len(classes))
    table = table._replace(dt_start=table.dt_start[starts], gt_start=table.gt_start[starts])
    records = [classes[at] for at in occurring.tolist()]
    by_row, of_occurring = _scores_of_all(table, settings, records, copies)
    by_class = np.full((len(copies), len(classes)), np.nan)
    by_class[:, occurring] = of_occurring
    return by_row, by_class


def _scores_of_all(
    table: MatchTable, settings: Settings, classes: Sequence[Record], copies: NDArray[np.int32]
) -> tuple[dict[str, Floats], Floats]:
    rows = [
        row for row in settings.protocol.summary.rows(settings) if row.metric in ("AP", "AR") and row.images is None
    ]
    envelope = settings.protocol.integrator.envelope
    if envelope is not None:
        rankings = list(_rankings(table, settings))
        parts = thread_map(
            lambda first: _by_kernel(rankings, envelope, settings, classes, rows, copies[first : first + BLOCK]),
            range(0, len(copies), BLOCK),
        )
    else:
        parts = [_by_copying(table, settings, classes, rows, each) for each in copies]
    by_row, by_class = (np.concatenate(part) for part in zip(*parts, strict=True))
    return {row.key: by_row[:, at] for at, row in enumerate(rows)}, by_class


def _by_copying(
    table: MatchTable, settings: Settings, classes: Sequence[Record], rows: list[SummaryRow], copies: NDArray[np.int32]
) -> tuple[Floats, Floats]:
    scores = settings.integrate(table.with_copies(copies.astype(np.intp), settings))
    by_row = np.array([[score_of(row, scores, settings, classes) for row in rows]])
    return np.where(by_row == UNDEFINED, np.nan, by_row), _means(scores.ap[:, None, :, 0], (0,))


def _by_kernel(
    rankings: list[_Ranking],
    envelope: Envelope,
    settings: Settings,
    classes: Sequence[Record],
    rows: list[SummaryRow],
    copies: NDArray[np.int32],
) -> tuple[Floats, Floats]:
    block = np.zeros((copies.shape[1], BLOCK), np.uint16)
    block[:, : len(copies)] = copies.T
    # The datasets lie along the second axis, which a row's part of the scores keeps.
    shape = len(settings.iou_thrs), BLOCK, len(classes), len(settings.area_ranges)
    scores = Scores(np.full(shape, UNDEFINED), np.full((*shape, len(settings.max_dets)), UNDEFINED))
    recalls, weights = np.array(envelope.recalls, np.float64), np.array(envelope.weights, np.float64)
    for each in rankings:
        part = each.thresholds, slice(None), slice(None), each.area
        weighted_scores(each, block, recalls, weights, scores.ap[part], scores.recall[part])
    by_row = np.array([_means(values_of(row, scores, settings, classes), (0, 2)) for row in rows])
    return by_row.T[: len(copies)], _means(scores.ap[..., 0], (0,))[: len(copies)]


def _means(values: Floats, axes: tuple[int, ...]) -> Floats:
    is_defined = values > UNDEFINED
    with np.errstate(invalid="ignore"):
        means: Floats = np.where(is_defined, values, 0).sum(axes) / is_defined.sum(axes)
    return means


def _rankings(table: MatchTable, settings: Settings) -> Iterator[_Ranking]:
    starts, objects = table.dt_start.tolist(), table.objects
    parts = [start + ranking(table.flags_of(at).score) for at, start in enumerate(starts[:-1])]
    ranked = table.detections.take(np.concatenate([np.empty(0, np.int64), *parts]))
    limit = np.searchsorted(settings.max_dets, ranked.rank, side="right").astype(np.int32)
    tie = _ties(ranked.score, table.dt_category, None if settings.ties_in_input_order else ranked.image)
    for area, thresholds in _runs_of_lanes(settings):
        word, shift = divmod(settings.lane(area, thresholds.start), LANES_PER_WORD)
        mask = np.uint64(2 ** (thresholds.stop - thresholds.start) - 1)
        true, false = (
            flags[word] >> np.uint64(shift) & mask for flags in (ranked.true_positive, ranked.false_positive)
        )
        kept, counted = (
            np.flatnonzero(true | false),
            np.flatnonzero(lane_flags(objects.counted, settings.lane(area, 0))),
        )
        true, false, ties = true[kept], false[kept], tie[kept]
        # The order within a tie matters only if it has a true positive.
        tied = (np.diff(ties, prepend=-1) == 0) & (np.bincount(ties, true != 0) > 0)[ties]
        sides = kept.searchsorted(table.dt_start), objects.image[counted], counted.searchsorted(table.gt_start)
        yield _Ranking(area, thresholds, ranked.image[kept], limit[kept], true, false, tied, *sides)


def _ties(score: Floats, category: Rows, image: Rows | None) -> NDArray[np.int64]:
    """Number the runs of ranked detections that nothing tells apart."""
    differs = (score[1:] != score[:-1]) & ~np.isnan(score[:-1]) | (category[1:] != category[:-1])
    if image is not None:
        differs |= image[1:] != image[:-1]
    return np.append(0, np.cumsum(differs))[: len(score)]


def _runs_of_lanes(settings: Settings) -> Iterator[tuple[int, slice]]:
    """Cut each area range's thresholds where their lanes go on in the next word."""
    count = len(settings.iou_thrs)
    for area in range(len(settings.area_ranges)):
        cuts = [at for at in range(count) if at == 0 or settings.lane(area, at) % LANES_PER_WORD == 0]
        yield from ((area, slice(start, stop)) for start, stop in zip(cuts, [*cuts[1:], count], strict=True))
