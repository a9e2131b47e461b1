"""What faster_coco_eval and xtcocotools have in common beyond pycocotools."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat import accumulate, one_cell, sources
from hotcoco._compat.dialect import Dialect
from hotcoco._compat.stages import matrix_order
from hotcoco._core import pipeline
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.table import Column, Record, Table
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols import crowdpose
from hotcoco.coco import COCO, fill_and_index

Say: TypeAlias = Callable[[str], object]


def load_results(
    gt: COCO, name: str, given: object, results: COCO, say: Say, say_of_index: Say, done: str = "DONE"
) -> None:
    """Fill `results` from a scan or a list, as `loadRes` does, except that the list may be empty."""
    started, header = time.time(), sources.results_header(gt)
    if isinstance(given, list | tuple) and not given:
        loaded: sources.Source | Record = {**header, "images": list(header["images"]), "annotations": []}
    else:
        loaded = sources.load_results(gt, header, name, given)
    say(f"{done} (t={time.time() - started:0.2f}s)")
    fill_and_index(results, sources.install_results, name, loaded, say_of_index)


def absent(table: Table, field: str) -> NDArray[np.bool_]:
    flags: NDArray[np.bool_] = table.column(field).kinds == int(Kind.ABSENT)
    return flags


def filled_in(table: Table, field: str, values: NDArray[np.float64] | float, where: NDArray[np.bool_]) -> Table:
    """Make a table that has other numbers in some rows of a field."""
    if not where.any():
        return table
    column = table.column(field)
    kinds = np.where(where, np.uint8(Kind.FLOAT), column.kinds)
    return table.replaced(**{field: Column(np.where(where, values, column.values), kinds, column.objects)})


def similarities_in_cell(dialect: Dialect, gts: list[Record], dts: list[Record]) -> NDArray[np.float64] | list[Any]:
    """Compare one cell's detections, best first, with its ground truths. `[]` if it lacks either."""
    if not (gts and dts):
        return []
    (gt_dataset, dt_dataset), settings = dialect.datasets, dialect.settings()._replace(class_agnostic=False)
    gt = dialect.as_scored(one_cell.as_selection(gts, gt_dataset, DATASET_NAME), is_truth=True)
    dt = dialect.as_scored(one_cell.as_selection(dts, dt_dataset, RESULTS_NAME), is_truth=False)
    inputs = pipeline.grouped(*dialect.instances(gt, dt, settings, from_dicts=True), settings, (1, 1))
    values = pipeline.all_similarities(pipeline.with_shapes(inputs, gt, dt))
    return values.reshape(len(gts), -1).T.copy(matrix_order(settings))


def split_by_crowding(images: Iterable[Record], bounds: Sequence[float]) -> tuple[list[Any], ...]:
    """List the ids of the easy, the medium and the hard images."""
    groups: tuple[list[Any], ...] = ([], [], [])
    for image in images:
        groups[crowdpose.crowding_of(image, bounds)].append(image["id"])
    return groups


def ap_by_crowding(evaluator: Any, bounds: Sequence[float]) -> list[np.float64]:
    """Evaluate each group of images in turn. As in both packages, the evaluator is left with the last."""
    scores = []
    for image_ids in split_by_crowding(sources.header_of(evaluator.cocoGt)["images"], bounds):
        evaluator.params.imgIds = image_ids
        evaluator.evaluate()
        evaluator.accumulate()
        scores.append(_rounded_mean(accumulate.arrays_of(evaluator)["precision"][:, :, :, 0, :]))
    return scores


def _rounded_mean(precision: NDArray[np.float64]) -> np.float64:
    """Average as both packages do: a category without people counts as -1."""
    return np.round(np.mean(precision), 4) if precision.size else np.float64(-1)


def crowding_lines(scores: Iterable[float], iou_thrs: Sequence[float], max_det: int) -> list[str]:
    levels = zip(crowdpose.CROWDING, scores, strict=True)
    return [crowdpose.format_level(name, iou_thrs, max_det, score) for name, score in levels]
