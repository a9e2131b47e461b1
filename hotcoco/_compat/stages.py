"""An evaluator's `evaluate` after `_prepare`: each stage runs on columns unless somebody has overridden it."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._checks.evidence import Evidence
from hotcoco._compat import checks
from hotcoco._compat.dialect import Dialect
from hotcoco._compat.errors import raises_builtins
from hotcoco._compat.lazy import LazyValue, defer, is_overridden, unmaterialized
from hotcoco._compat.prepare import PreparedAnnotations, Request, select_cells, visit_cells
from hotcoco._compat.writes import DictWriter
from hotcoco._core import pipeline
from hotcoco._core.cells import Cells
from hotcoco._core.match_table import MatchTable, lane_flags
from hotcoco._core.pipeline import MatchInputs
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._data import fields
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._geometry.keypoints import Keypoints
from hotcoco._kernels.compat.one_cell import similarity_matrix
from hotcoco._kernels.compat.records import build_records

_FEWEST_IMAGES_OF_A_SET = 500  # An evaluation of fewer, and not of all, is taken for one batch of a loop.


class Keys(NamedTuple):
    """The objects that label the cells in `ious` and the records."""

    image_ids: list[Any]
    category_ids: list[Any]  # [-1] where categories are ignored.
    area_ranges: list[Any]
    max_det: int


class EvaluateSnapshot(NamedTuple):
    """Everything that one `evaluate()` read. Nothing in it changes afterwards."""

    keys: Keys
    gt: Selection
    dt: Selection
    inputs: MatchInputs


def matrix_order(settings: Settings) -> Literal["C", "F"]:
    """Give the memory order of the matrices in `ious`."""
    return "C" if isinstance(settings.geometry, Keypoints) else "F"


class Ious(LazyValue):
    """Builds `ious`. It compares again, since the evaluation itself skips the pairs of masks that cannot match."""

    names = ("ious",)

    def __init__(self, snapshot: EvaluateSnapshot, dialect: type[Dialect] = Dialect) -> None:
        self._dialect, self._snapshot = dialect, snapshot

    def build(self) -> dict[str, Any]:
        keys, _, _, inputs = self._snapshot
        values = pipeline.all_similarities(inputs)
        ious: dict[Any, Any] = {key: [] for key in itertools.product(keys.image_ids, keys.category_ids)}
        order = matrix_order(inputs.settings)
        for key, start, num_dt, num_gt in _paired_cells(inputs.cells, keys):
            ious[key] = values[start : start + num_dt * num_gt].reshape(num_gt, num_dt).T.copy(order)
        self._dialect.translate_ious(ious, inputs.cells, keys.image_ids, keys.category_ids)
        return {"ious": ious}


class Records(LazyValue):
    """Builds `evalImgs`, or what another package has in its place."""

    def __init__(self, dialect: type[Dialect], snapshot: EvaluateSnapshot, table: MatchTable) -> None:
        self._dialect, self.snapshot, self.table = dialect, snapshot, table

    def build(self) -> dict[str, Any]:
        keys, gt_selection, dt_selection, (settings, gt, dt, cells) = self.snapshot
        gt_ids = fields.as_given(gt_selection.table, "id", cells.gt_rows)
        dt_ids, scores = (fields.as_given(dt_selection.table, field, cells.dt_rows) for field in ("id", "score"))
        detections, objects, pairs = self.table.detections, self.table.objects, self.table.pairs
        assert pairs is not None
        records = build_records(
            cells,
            detections,
            objects.counted,
            pairs[np.argsort(pairs["dt"], kind="stable")],
            len(settings.iou_thrs),
            keys,
            (gt_ids, gt.id[cells.gt_rows]),
            (dt_ids, dt.id[cells.dt_rows], scores),
        )
        self._dialect.translate_records(records)
        return {self._dialect.records_attribute: records}


@raises_builtins
def run(dialect: Dialect, *, iou_is_replaced: bool = False) -> Records | None:
    """Set the evaluator's `ious` and its records, and return the matches if they were made on columns.

    To replace `mask.iou` is to override the comparing stage.
    """
    evaluator, params, match_method = dialect.evaluator, dialect.params, dialect.match_method
    keys = Keys(
        list(params.imgIds), list(params.catIds) if params.useCats else [-1], list(params.areaRng), params.maxDets[-1]
    )
    in_bulk = dialect.suits_columns()
    compares_in_bulk = in_bulk and not (iou_is_replaced or is_overridden(evaluator, dialect.compare_method))
    if not compares_in_bulk:
        compare = getattr(evaluator, dialect.compare_method)
        evaluator.ious = {key: compare(*key) for key in itertools.product(keys.image_ids, keys.category_ids)}
    if match_method is None or (in_bulk and not is_overridden(evaluator, match_method)):
        records, gt = _run_on_columns(dialect, keys, compares_in_bulk)
        if match_method is not None:
            _write_last_range(records.snapshot, records.table, gt)
            defer(evaluator, records, (dialect.records_attribute,))
        return records
    if compares_in_bulk:
        _run_on_columns(dialect, keys, compares=True)
    match_cell, others = getattr(evaluator, match_method), dialect.match_arguments()
    cells = itertools.product(keys.category_ids, keys.area_ranges, keys.image_ids)
    matched = [match_cell(image, category, area, *others) for category, area, image in cells]
    setattr(evaluator, dialect.records_attribute, matched)
    return None


def _run_on_columns(dialect: Dialect, keys: Keys, compares: bool) -> tuple[Records, PreparedAnnotations | None]:
    evaluator, request = dialect.evaluator, dialect.request()
    # An override may have edited any dict after `_prepare` read it.
    trusted = compares and not is_overridden(evaluator, "_prepare")
    gt, dt = (_still_current(evaluator, name, request, trusted) for name in PreparedAnnotations.names)
    snapshot = _take_snapshot(dialect, request, keys, gt, dt)
    if compares:
        snapshot = snapshot._replace(inputs=pipeline.with_shapes(snapshot.inputs, snapshot.gt, snapshot.dt))
        compare = pipeline.comparer(snapshot.inputs)
        defer(evaluator, Ious(snapshot, type(dialect)))
    else:
        compare = pipeline.precomputed(_packed(evaluator.ious, snapshot), snapshot.inputs.cells)
    # Also for an override to match, since it finds broken masks.
    table = pipeline.match(
        snapshot.inputs, compare if dialect.nan_matches else without_nan(compare), may_repeat=compares
    )
    truth = dialect.datasets[0]
    is_whole = len(request.image_ids) >= min(len(getattr(truth, "imgs", ())), _FEWEST_IMAGES_OF_A_SET)
    evidence = Evidence(*snapshot[1:], table, request.category_ids, getattr(truth, "cats", ()), is_whole)
    checks.run(evaluator, evidence, dialect.skipped_checks())
    return Records(type(dialect), snapshot, table), gt


def without_nan(compare: pipeline.Comparer) -> pipeline.Comparer:
    """Let a NaN similarity reach no threshold."""
    return lambda piece, stop: np.fmax(compare(piece, stop), -np.inf)


def _still_current(evaluator: object, name: str, request: Request, trusted: bool) -> PreparedAnnotations | None:
    """Find the columns behind `_gts` or `_dts`, unless its dicts may say otherwise. All its cells get visited."""
    prepared = unmaterialized(evaluator, name, PreparedAnnotations)
    if prepared is not None and (trusted or prepared.is_untouched()) and prepared.request == request:
        prepared.is_visited = True
        return prepared
    visit_cells(getattr(evaluator, name), request)
    return None


def _take_snapshot(
    dialect: Dialect, request: Request, keys: Keys, gt: PreparedAnnotations | None, dt: PreparedAnnotations | None
) -> EvaluateSnapshot:
    evaluator, settings, (gt_dataset, dt_dataset) = dialect.evaluator, dialect.settings(), dialect.datasets
    gt_selection = gt.selection if gt else select_cells(evaluator._gts, request, gt_dataset, DATASET_NAME)
    dt_selection = dt.selection if dt else select_cells(evaluator._dts, request, dt_dataset, RESULTS_NAME)
    gt_selection = dialect.as_scored(gt_selection, is_truth=True)
    dt_selection = dialect.as_scored(dt_selection, is_truth=False)
    truths, detections = dialect.instances(gt_selection, dt_selection, settings, from_dicts=gt is None)
    truths, detections = (side._replace(shapes=each and each.masks) for side, each in ((truths, gt), (detections, dt)))
    inputs = pipeline.grouped(truths, detections, settings, (len(request.image_ids), len(request.category_ids)))
    return EvaluateSnapshot(keys, gt_selection, dt_selection, inputs)


def _paired_cells(cells: Cells, keys: Keys) -> Iterator[tuple[tuple[Any, Any], int, int, int]]:
    """List the key, first similarity, and numbers of detections and ground truths of each cell that has both."""
    paired = np.flatnonzero(cells.paired())
    images = map(keys.image_ids.__getitem__, cells.image[paired].tolist())
    categories = map(keys.category_ids.__getitem__, cells.category[paired].tolist())
    num_dt, num_gt = (np.diff(start)[paired].tolist() for start in (cells.dt_start, cells.gt_start))
    return zip(zip(images, categories, strict=True), cells.pair_start[paired].tolist(), num_dt, num_gt, strict=True)


def _packed(ious: Mapping[Any, ArrayLike], snapshot: EvaluateSnapshot) -> NDArray[np.float64]:
    """Lay an override's matrices out as the flat array that matching reads. Where one is empty, nothing can match."""
    values = np.full(snapshot.inputs.cells.pair_start[-1], -np.inf)
    for key, start, num_dt, num_gt in _paired_cells(snapshot.inputs.cells, snapshot.keys):
        matrix = similarity_matrix(ious[key], num_dt, num_gt)
        if matrix is not None:
            values[start : start + num_dt * num_gt] = matrix[:num_dt, :num_gt].ravel("F")
    return values


def _write_last_range(snapshot: EvaluateSnapshot, found: MatchTable, gt: PreparedAnnotations | None) -> None:
    """Write `_ignore` for the last area range, since the imitated packages write it for each in turn."""
    flags = ~lane_flags(found.objects.counted, snapshot.inputs.settings.num_lanes - 1)
    table = snapshot.gt.table
    writer = gt or DictWriter([table.record(row) for row in range(len(table))])
    writer.write_range_ignore(snapshot.inputs.cells.gt_rows, flags)
