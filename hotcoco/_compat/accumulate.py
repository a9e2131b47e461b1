"""An evaluator's `accumulate` and `summarize`: from the matches if nobody has seen the records, or else from those."""

import copy
import datetime
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._compat.dialect import Dialect
from hotcoco._compat.lazy import LazyValue, defer, unmaterialized
from hotcoco._compat.params import CocoParams
from hotcoco._compat.stages import Records
from hotcoco._core.curves import UNDEFINED, Curves, sample_curves, sample_table
from hotcoco._core.match_table import DetectionFlags
from hotcoco._core.settings import NO_LIMIT
from hotcoco._core.summary import SummaryRow, mean_of_defined
from hotcoco._data.table import Record
from hotcoco._kernels.compat.record_reader import RecordReader

Block: TypeAlias = tuple[Sequence[Record | None], int, list[int]]
"""The records of one category and area range, in pycocotools' form: a list, an offset, and positions after that."""


class Wanted(NamedTuple):
    """What to accumulate. As in pycocotools, positions among the wanted serve as positions among the evaluated."""

    categories: list[int]
    areas: list[int]
    images: list[int]
    max_dets: list[int]
    num_areas: int  # Of the evaluation, which laid the records out.
    num_images: int

    def offsets(self) -> list[int]:
        """Find where the records of each category and area range start."""
        return [
            (category * self.num_areas + area) * self.num_images for category in self.categories for area in self.areas
        ]


class ReadRecords(NamedTuple):
    """What the records say of each block. Each may have been edited by itself, so each is ranked by itself."""

    flags: DetectionFlags
    starts: NDArray[np.int64]
    num_gt: NDArray[np.int64]
    num_thresholds: int

    @classmethod
    def of(cls, blocks: Iterable[Block], max_det: int) -> "ReadRecords":
        reader = RecordReader(max_det)
        stops, num_gt = np.array([reader.read(*block) for block in blocks], np.int64).reshape(-1, 2).T
        flags = DetectionFlags(*reader.columns())
        return cls(flags, np.concatenate([[0], stops]), num_gt.copy(), max(reader.num_thresholds, 0))

    def curves(self, wanted: Wanted, rec_thrs: ArrayLike, *, with_scores: bool) -> Curves:
        flags, starts, num_gt, thresholds = self
        flat = sample_curves(
            flags, starts, num_gt[:, None], thresholds, rec_thrs, wanted.max_dets, with_scores=with_scores
        )
        axes = len(wanted.categories), len(wanted.areas), len(wanted.max_dets)
        return Curves._make(None if array is None else array.reshape(*array.shape[:-3], *axes) for array in flat)


class Accumulated(LazyValue):
    """Builds an `eval` that has one costly entry, which the summary does not need."""

    names = ("eval",)

    def __init__(self, known: dict[str, Any], key: str, build_entry: Callable[[], object]) -> None:
        self.known, self._key, self._build_entry = known, key, build_entry

    def build(self) -> dict[str, Any]:
        return {"eval": {**self.known, self._key: self._build_entry()}}


class LazyCurves(LazyValue):
    """Builds `COCOeval.eval`. The summary needs a sixth of its numbers, which take 233 MB with 1,200 categories."""

    names = ("eval",)

    def __init__(self, known: dict[str, Any], records: Records, wanted: Wanted, rec_thrs: ArrayLike) -> None:
        settings = records.snapshot.inputs.settings
        self._known, self._arguments = known, (records.table, settings, np.array(rec_thrs), wanted.max_dets)
        self.at_last_limit = sample_table(*self._arguments, last_limit_only=True)

    def build(self) -> dict[str, Any]:
        return {"eval": {**self._known, **sample_table(*self._arguments, with_scores=True)._asdict()}}

    def __deepcopy__(self, memo: dict[int, Any]) -> "LazyCurves":
        twin = copy.copy(self)
        twin._known, twin.values = copy.deepcopy((self._known, self.values), memo)
        return twin


def set_eval(dialect: Dialect, params: CocoParams, evaluated: CocoParams) -> None:
    """Give the evaluator its `eval` for `params`. It is put off if it comes straight from the matches."""
    wanted, counts = wanted_of(params, evaluated), counts_of(params)
    known, records = {"params": params, "counts": counts, "date": timestamp()}, unseen_records(dialect, wanted)
    thresholds = -1 if records is None else len(records.snapshot.inputs.settings.iou_thrs)
    found = [thresholds, len(params.recThrs), len(wanted.categories), len(wanted.areas), len(wanted.max_dets)]
    if records is not None and found == counts and wanted.max_dets:
        defer(dialect.evaluator, LazyCurves(known, records, wanted, params.recThrs))
    else:
        dialect.evaluator.eval = {**known, **curves_of(dialect, params, evaluated)._asdict()}


def has_eval(evaluator: Any) -> bool:
    return unmaterialized(evaluator, "eval", LazyCurves) is not None or bool(evaluator.eval)


def array_for(evaluator: Any, row: SummaryRow) -> NDArray[np.float64]:
    """Give the `precision` or `recall` of `eval`, of which only the part for this row of a summary need be right."""
    if unseen := unmaterialized(evaluator, "eval", LazyCurves):
        precision, recall, _ = unseen.at_last_limit
        limits = [index for index, limit in enumerate(evaluator.params.maxDets) if limit == row.max_det]
        if row.metric != "AP":
            return recall
        if limits == [recall.shape[-1] - 1]:
            return np.broadcast_to(precision, (*precision.shape[:-1], recall.shape[-1]))
    values: NDArray[np.float64] = evaluator.eval["precision" if row.metric == "AP" else "recall"]
    return values


def arrays_of(evaluator: Any) -> Mapping[str, Any]:
    """Give `eval`, to read anything but its costly entry from."""
    unseen = unmaterialized(evaluator, "eval", Accumulated)
    arrays: Mapping[str, Any] = evaluator.eval if unseen is None else unseen.known
    return arrays


def has_records(dialect: Dialect) -> bool:
    unseen = unmaterialized(dialect.evaluator, dialect.records_attribute, Records)
    if unseen is not None:
        return bool(unseen.snapshot.keys.image_ids and unseen.snapshot.keys.category_ids)
    records = getattr(dialect.evaluator, dialect.records_attribute)
    return records is not None and len(records) > 0


def unseen_records(dialect: Dialect, wanted: Wanted) -> Records | None:
    """Find the matches behind the records, if nobody has seen those and all of them are wanted."""
    records = unmaterialized(dialect.evaluator, dialect.records_attribute, Records)
    if records is None:
        return None
    keys = records.snapshot.keys
    everything = [list(range(len(axis))) for axis in (keys.category_ids, keys.area_ranges, keys.image_ids)]
    same_layout = (wanted.num_areas, wanted.num_images) == (len(keys.area_ranges), len(keys.image_ids))
    return records if same_layout and [wanted.categories, wanted.areas, wanted.images] == everything else None


def curves_of_matches(records: Records, wanted: Wanted, rec_thrs: ArrayLike, *, with_scores: bool) -> Curves:
    return sample_table(
        records.table, records.snapshot.inputs.settings, rec_thrs, wanted.max_dets, with_scores=with_scores
    )


def curves_of(dialect: Dialect, params: CocoParams, evaluated: CocoParams) -> Curves:
    """Give the three arrays of `eval` for `params`, from an evaluation with other or the same parameters."""
    wanted = wanted_of(params, evaluated)
    if records := unseen_records(dialect, wanted):
        curves = curves_of_matches(records, wanted, params.recThrs, with_scores=True)
    else:
        given = dialect.coco_records()
        blocks = ((given, offset, wanted.images) for offset in wanted.offsets())
        curves = ReadRecords.of(blocks, max(wanted.max_dets, default=0)).curves(
            wanted, params.recThrs, with_scores=True
        )
    return padded(curves, counts_of(params))


def counts_of(params: CocoParams) -> list[int]:
    """Count the thresholds, recall points, categories, area ranges and limits."""
    num_categories = len(params.catIds) if params.useCats else 1
    return [len(params.iouThrs), len(params.recThrs), num_categories, len(params.areaRng), len(params.maxDets)]


def wanted_of(params: CocoParams, evaluated: CocoParams) -> Wanted:
    if isinstance(evaluated, dict) and not evaluated:
        raise AttributeError("Please run evaluate() first: there is nothing to accumulate")
    limits = [operator.index(limit) for limit in params.maxDets if limit in evaluated.maxDets]
    if min(limits, default=0) < 0:
        raise ValueError(f"maxDets must not be negative, but is {params.maxDets}")
    return Wanted(
        _positions(params.catIds if params.useCats else [-1], evaluated.catIds if evaluated.useCats else [-1]),
        _positions(map(tuple, params.areaRng), map(tuple, evaluated.areaRng)),
        _positions(params.imgIds, evaluated.imgIds),
        [min(limit, NO_LIMIT) for limit in limits],
        len(evaluated.areaRng),
        len(evaluated.imgIds),
    )


def _positions(wanted: Iterable[Any], evaluated: Iterable[Any]) -> list[int]:
    known = set(evaluated)
    return [position for position, value in enumerate(wanted) if value in known]


def padded(curves: Curves, shape: list[int]) -> Curves:
    """Fill up with -1 what the parameters ask for but the evaluation lacks."""
    if list(curves.precision.shape) == shape:
        return curves
    if curves.precision.shape[0] > shape[0] and (curves.recall > UNDEFINED).any():
        raise threshold_mismatch(curves.precision.shape[0], shape[0])
    whole = Curves(np.full(shape, UNDEFINED), np.full(shape[:1] + shape[2:], UNDEFINED), np.full(shape, UNDEFINED))
    for array, part in zip(whole, curves, strict=True):
        if array is not None and part is not None:
            array[tuple(map(slice, part.shape))] = part[: shape[0]]
    return whole


def threshold_mismatch(in_records: int, in_params: int) -> IndexError:
    return IndexError(f"the records have {in_records} IoU thresholds, but params has {in_params}")


def timestamp() -> str:
    return datetime.datetime.now().strftime("%Y-%m-%d %H:%M:%S")


def mean_at(
    values: NDArray[np.float64],
    params: CocoParams,
    iou: float | None,
    area: str,
    max_det: int | None,
    categories: list[int] | None = None,
) -> Any:
    """Average `precision` or `recall` for one line of a summary, at one threshold or all. -1 if nothing is defined."""
    thresholds = None if iou is None else np.flatnonzero(np.asarray(params.iouThrs) == iou).tolist()
    areas = [index for index, name in enumerate(params.areaRngLbl) if name == area]
    limits = [index for index, limit in enumerate(params.maxDets) if limit == max_det]
    single = len(areas) == len(limits) == 1  # Then a view spares a copy.
    values = values[..., areas[0], limits[0]] if single else values[..., areas, limits]
    if categories is not None:  # Of `precision`.
        values = values[:, :, categories]
    return mean_of_defined(values if thresholds is None else values[thresholds])
