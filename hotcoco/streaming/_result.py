"""From the stored images to what a `Result` keeps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hotcoco._core import limits
from hotcoco._core.evaluation_data import EvaluatedIds, EvaluationData
from hotcoco._core.match_table import MatchTable
from hotcoco._core.stored_shapes import SideState, side_from_states
from hotcoco._data.table import Record, Rows, sorted_ids
from hotcoco._family.ledger import is_unnamed
from hotcoco.streaming._batch import fixed_categories, require_one_spelling
from hotcoco.streaming._config import StreamConfig
from hotcoco.streaming._ground_truth import AbsentGroundTruth, KeptGroundTruth
from hotcoco.streaming._store import Entry, ImageStore


def evaluation_of(
    store: ImageStore, config: StreamConfig, gt: KeptGroundTruth | AbsentGroundTruth | None
) -> EvaluationData:
    settings, images = config.settings, store.in_order()
    entries = [Entry(*image.value) for image in images]
    image_ids = [number if is_unnamed(image.key) else image.key for number, image in enumerate(images)]
    origins = [entry.origin for entry in entries if entry.origin is not None]
    fixed = fixed_categories(config, gt)
    categories = sorted_ids(store.categories) if fixed is None else fixed
    table, gt_position, dt_position = store.unpack(entries, categories)
    if fixed is None and not settings.class_agnostic:
        table, categories = _without_empty_categories(table, categories)
    objects = table.objects
    if fixed is None and not settings.class_agnostic:
        require_one_spelling(categories, [categories[at] for at in np.flatnonzero(np.diff(table.gt_start))])
    if gt is None:  # As in a COCO file of the same targets.
        object_ids = np.empty(len(objects.row), np.int64)
        object_ids[np.lexsort((objects.row, objects.image))] = np.arange(1, len(object_ids) + 1)
    else:
        ids_by_image = [np.empty(0, np.int64), *(own_ids for _, _, own_ids in origins)]
        first_rows = np.cumsum(list(map(len, ids_by_image)))
        object_ids = np.concatenate(ids_by_image)[first_rows[objects.image] + objects.row]
    names = {each: {"name": name} for each, name in config.names.items()}
    digests = [entry.digest for entry in entries]
    ids = EvaluatedIds(
        image_ids,
        [({"id": each} if gt is None else gt.categories[each]) | names.get(each, {}) for each in categories],
        len(entries) if gt is None else gt.num_images,
        sum(not entry.detections for entry in entries),
        _records(entries),
        [image_ids[position] for position in np.argsort([place for place, _, _ in origins])],
        None if None in digests else np.array(digests, np.uint64),
    )
    data = EvaluationData(settings, ids, table._replace(objects=objects._replace(id=object_ids)))
    shapes = [entry.shapes for entry in entries if entry.shapes is not None]
    if shapes:
        data = _with_shapes(data, shapes, gt_position, dt_position)
    return _within_risen_limit(data) if settings.protocol.limit.rises else data


def _records(entries: Sequence[Entry]) -> list[Record]:
    """Give each image's record, or none at all if neither `gt` nor the targets say anything of the images."""
    if not any(entry.origin or entry.video for entry in entries):
        return []
    return [(entry.video or {}) | ({} if entry.origin is None else entry.origin[1]) for entry in entries]


def _within_risen_limit(data: EvaluationData) -> EvaluationData:
    """Apply the limit that depends on the densest image. Each image's best detections match as they did."""
    settings, detections = limits.risen(data.settings, data.table.objects.image), data.table.detections
    limit = settings.max_dets[-1]
    if np.bincount(detections.image).max(initial=0) <= limit:
        return data._replace(settings=settings)
    order = np.lexsort((data.input_rows, -detections.score, detections.image))
    image = detections.image[order]
    is_kept = np.empty(len(order), bool)
    is_kept[order] = np.arange(len(order)) - image.searchsorted(image) < limit
    return data._replace(settings=settings, table=data.table.keeping(is_kept))


def _without_empty_categories(table: MatchTable, categories: list[Any]) -> tuple[MatchTable, list[Any]]:
    """Drop the labels that a merge has brought along from copies that it does not count."""
    kept = np.flatnonzero(np.diff(table.dt_start + table.gt_start))
    starts = np.append(kept, len(categories))
    table = table._replace(dt_start=table.dt_start[starts], gt_start=table.gt_start[starts])
    return table, [categories[position] for position in kept]


def _with_shapes(
    data: EvaluationData, shapes: Sequence[tuple[SideState, SideState]], gt_position: Rows, dt_position: Rows
) -> EvaluationData:
    table, geometry = data.table, data.settings.geometry
    objects = table.objects._replace(row=np.argsort(gt_position).astype(np.int32))
    detections = table.detections._replace(row=np.argsort(dt_position).astype(np.int32))
    gt = side_from_states([each[0] for each in shapes], objects, geometry)
    dt = side_from_states([each[1] for each in shapes], detections, geometry)
    gt, dt = gt._replace(origin=table.objects.row[gt_position]), dt._replace(origin=table.detections.row[dt_position])
    return data._replace(table=table._replace(objects=objects, detections=detections), gt=gt, dt=dt)
