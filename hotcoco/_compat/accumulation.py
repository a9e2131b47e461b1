"""`COCOeval.accumulate`: from the outcomes if nobody has seen the records, and otherwise from the records."""

import operator
from typing import Any, NamedTuple

import numpy as np

from hotcoco._compat.lazy import pending
from hotcoco._compat.stages import Records
from hotcoco._core.curves import Curves, DetectionFlags, sample_curves
from hotcoco._core.matching import accumulate
from hotcoco._core.settings import NO_LIMIT
from hotcoco._core.summary import UNDEFINED
from hotcoco._kernels.compat.record_reader import RecordReader


class _Wanted(NamedTuple):
    """What to accumulate. As in pycocotools, positions among the wanted serve as positions among the evaluated."""

    categories: list[int]
    areas: list[int]
    images: list[int]
    max_dets: list[int]
    num_areas: int  # Of the evaluation, which laid the records out.
    num_images: int


def has_records(evaluator: Any) -> bool:
    promise = pending(evaluator, "evalImgs", Records)
    if promise is None:
        return evaluator.evalImgs is not None and len(evaluator.evalImgs) > 0
    return bool(promise.scene.keys.image_ids and promise.scene.keys.category_ids)


def curves_of(evaluator: Any, params: Any, shape: list[int]) -> Curves:
    """The three arrays, for `shape` = [T, R, K, A, M]."""
    wanted, promise = _wanted(params, evaluator._paramsEval), pending(evaluator, "evalImgs", Records)
    if promise is not None and _is_all_of(wanted, promise):
        outcomes, settings = promise.matches.outcomes, promise.scene.settings
        curves = accumulate(outcomes, settings, params.recThrs, wanted.max_dets, with_scores=True)
    else:
        curves = _from_records(evaluator.evalImgs, wanted, params.recThrs)
    return _padded(curves, shape)


def _positions(wanted: Any, evaluated: Any) -> list[int]:
    known = set(evaluated)
    return [position for position, value in enumerate(wanted) if value in known]


def _wanted(params: Any, evaluated: Any) -> _Wanted:
    if type(evaluated) is dict:
        raise AttributeError("Please run evaluate() first: there is nothing to accumulate")
    limits = [operator.index(limit) for limit in params.maxDets if limit in evaluated.maxDets]
    if min(limits, default=0) < 0:
        raise ValueError(f"maxDets must not be negative, but is {params.maxDets}")
    return _Wanted(
        _positions(params.catIds, evaluated.catIds if evaluated.useCats else [-1]),
        _positions(map(tuple, params.areaRng), map(tuple, evaluated.areaRng)),
        _positions(params.imgIds, evaluated.imgIds),
        [min(limit, NO_LIMIT) for limit in limits],
        len(evaluated.areaRng),
        len(evaluated.imgIds),
    )


def _is_all_of(wanted: _Wanted, records: Records) -> bool:
    keys = records.scene.keys
    everything = [list(range(len(axis))) for axis in (keys.category_ids, keys.area_ranges, keys.image_ids)]
    same_layout = (wanted.num_areas, wanted.num_images) == (len(keys.area_ranges), len(keys.image_ids))
    return same_layout and [wanted.categories, wanted.areas, wanted.images] == everything


def _from_records(records: Any, wanted: _Wanted, rec_thrs: Any) -> Curves:
    """Each area range's records may have been edited by themselves, so each is ranked as a category of its own."""
    reader, starts, num_gt = RecordReader(max(wanted.max_dets, default=0)), [0], []
    for category in wanted.categories:
        for area in wanted.areas:
            stop, count = reader.read(records, (category * wanted.num_areas + area) * wanted.num_images, wanted.images)
            starts.append(stop)
            num_gt.append(count)
    rank, score, hits, misses = reader.columns()
    curves = sample_curves(
        DetectionFlags(rank, rank, score, hits, misses),
        np.array(starts, np.int64),
        np.array(num_gt, np.int64).reshape(-1, 1),
        max(reader.num_thresholds, 0),
        rec_thrs,
        wanted.max_dets,
        with_scores=True,
    )
    axes = len(wanted.categories), len(wanted.areas), len(wanted.max_dets)
    return Curves(*(array.reshape(*array.shape[:-3], *axes) for array in curves if array is not None))


def _padded(curves: Curves, shape: list[int]) -> Curves:
    """What the parameters ask for but the evaluation lacks is undefined."""
    if list(curves.precision.shape) == shape:
        return curves
    if curves.precision.shape[0] > shape[0] and (curves.recall > UNDEFINED).any():
        raise IndexError(f"the records have {curves.precision.shape[0]} IoU thresholds, but params has {shape[0]}")
    padded = Curves(np.full(shape, UNDEFINED), np.full(shape[:1] + shape[2:], UNDEFINED), np.full(shape, UNDEFINED))
    for whole, part in zip(padded, curves, strict=True):
        assert whole is not None and part is not None
        whole[tuple(map(slice, part.shape))] = part[: shape[0]]
    return padded
