"""`_evalImgs_cpp`, the list that programs gather batch by batch and across ranks, and accumulating from it.

faster_coco_eval has an opaque object for each category, area range and image. Programs only reshape the list, join
it along the images and pickle it. So here one object for each image stands in all of that image's places.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat import accumulate
from hotcoco._compat.params import CocoParams, settings_of
from hotcoco._compat.stages import Records
from hotcoco._core.curves import sample_table
from hotcoco._core.match_table import MatchTable
from hotcoco._utils.errors import InputError


@dataclass(frozen=True, eq=False)
class Batch:
    """The matches of one `evaluate()`."""

    table: MatchTable
    dt_ids: NDArray[np.float64]
    layout: tuple[int, int, int]  # The numbers of categories, area ranges and thresholds.
    num_images: int

    @classmethod
    def of(cls, records: Records) -> "Batch":
        keys, inputs = records.snapshot.keys, records.snapshot.inputs
        layout = len(keys.category_ids), len(keys.area_ranges), len(inputs.settings.iou_thrs)
        return cls(records.table, inputs.dt.id[inputs.cells.dt_rows], layout, len(keys.image_ids))


class ImageEvaluation(TypedDict):
    """One image of a batch. It is no sequence, so NumPy keeps it whole."""

    batch: Batch
    position: int
    image_id: object


def as_list(records: Records) -> list[ImageEvaluation]:
    batch, (image_ids, *_) = Batch.of(records), records.snapshot.keys
    images = [ImageEvaluation(batch=batch, position=at, image_id=image_id) for at, image_id in enumerate(image_ids)]
    return images * (batch.layout[0] * batch.layout[1])


def gathered(entries: Sequence[ImageEvaluation], params: CocoParams) -> list[tuple[Batch, NDArray[np.intp]]]:
    """Find the batches in a gathered list, and where each of their images stands in it, or -1."""
    num_thresholds, _, num_categories, num_areas, _ = accumulate.counts_of(params)
    entries, blocks = list(entries), num_categories * num_areas
    images = entries[: len(entries) // max(blocks, 1)]
    layouts = {image["batch"].layout for image in images}
    if entries != images * blocks or layouts - {(num_categories, num_areas, num_thresholds)}:
        raise InputError(
            f"_evalImgs_cpp must list the same images for each of the {num_categories} categories and {num_areas} "
            "ranges of area, all evaluated with these parameters. Join the batches along the last axis only."
        )
    # Some programs drop repeated images from the ids alone. The first of each counts then.
    drops_repeats = len(images) > len(params.imgIds)
    places: dict[tuple[Batch, int], tuple[Batch, NDArray[np.intp]]] = {}
    seen: Counter[object] = Counter()
    for place, image in enumerate(images):
        repeats, batch = seen[image["image_id"]], image["batch"]
        seen[image["image_id"]] += 1
        if not (repeats and drops_repeats):
            if (batch, repeats) not in places:
                places[batch, repeats] = batch, np.full(batch.num_images, -1)
            places[batch, repeats][1][image["position"]] = place
    return list(places.values())


def accumulated(batches: Sequence[tuple[Batch, NDArray[np.intp] | None]], params: CocoParams) -> accumulate.Accumulated:
    """Make `eval` from batches, each with its images' places. A lone batch that is whole has None."""
    counts = accumulate.counts_of(params)
    table = batches[0][0].table if batches and batches[0][1] is None else _joined(batches)
    settings = settings_of(params, "bbox")  # The geometry plays no part any more.
    curves = sample_table(table, settings, params.recThrs, settings.max_dets, with_scores=True)
    known = {"params": params, "counts": counts, "date": accumulate.timestamp(), **curves._asdict()}
    known["evaluations_size"] = counts[2] * counts[3] * len(params.imgIds)
    return accumulate.Accumulated(known, "matched", functools.partial(_matched, batches))


def _joined(batches: Sequence[tuple[Batch, Any]]) -> MatchTable:
    if not batches:
        raise InputError("_evalImgs_cpp is empty: call evaluate() on some images first")
    return MatchTable.concat([batch.table for batch, _ in batches], [places for _, places in batches])


def _matched(batches: Sequence[tuple[Batch, NDArray[np.intp] | None]]) -> dict[str, float]:
    """Give the IoU of each pair that matched at any threshold, under "<detection id>_<object id>"."""
    matched: dict[str, float] = {}
    for batch, places in batches:
        table, dt_ids = batch.table, batch.dt_ids
        assert table.pairs is not None
        pairs = table.pairs if places is None else table.pairs[places[table.detections.image[table.pairs["dt"]]] >= 0]
        keys = map("{:.0f}_{}".format, dt_ids[pairs["dt"]].tolist(), table.objects.id[pairs["gt"]].tolist())
        matched.update(zip(keys, pairs["similarity"].tolist(), strict=True))
    return matched
