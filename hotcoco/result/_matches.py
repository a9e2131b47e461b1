"""The public tables of who matched whom, of who overlaps whom, and of each image's errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.evaluation_data import EvaluationData
from hotcoco._core.match_table import lane_flags
from hotcoco._data.table import Record, Rows
from hotcoco._utils.errors import InputError

_STATUSES = np.array(["ignored", "tp", "fp"])


@dataclass(frozen=True)
class Matches:
    """What became of each detection and each object, at one threshold and in one range of area.

    Both attributes are dicts of equally long arrays, ready for `pandas.DataFrame`. They list what took part in the
    evaluation, class by class, and in the same order for every threshold and range. Among a class's detections,
    that order decides how tied scores rank.

    Attributes
    ----------
    detections : dict of str to ndarray
        `row` is the position in the results, or in the image's prediction for `StreamingEval`. Then come `image_id`,
        `category_id`, `score`, and `status`: "tp", "fp" or "ignored". `gt_id`, `gt_index` and `similarity` say which
        object it matched, by id and by position in `objects`, and how well. Without a match they are -1, -1 and NaN.
        `image_index` and `class_index` are positions in `Result.images` and `Result.per_class`.
    objects : dict of str to ndarray
        `id`, `image_id`, `category_id`, `area`, `iscrowd`, `ignored` and `matched`. `dt_index` is the position in
        `detections` of its match, for a crowd the last, or -1. `image_index` and `class_index` are as above. `place` is
        the position among its image's objects, in the order of the ground truth.
    iou : float
        The threshold.
    """

    __module__ = "hotcoco.result"

    detections: dict[str, NDArray[Any]]
    objects: dict[str, NDArray[Any]]
    iou: float

    def missed(self, score: float) -> NDArray[np.bool_]:
        """Flag the objects that count, and that no detection with at least this score has matched.

        Parameters
        ----------
        score : float
            Detections with a lower score are left out.

        Returns
        -------
        ndarray of bool
            A flag for each row of `objects`.
        """
        kept = np.append(self.detections["score"] >= score, False)  # An index of -1 reads the last.
        flags: NDArray[np.bool_] = ~self.objects["ignored"] & ~kept[self.objects["dt_index"]]
        return flags


@dataclass(frozen=True)
class Overlaps:
    """Pairs of a detection and an object of one image, in order of detection and then of object.

    Attributes
    ----------
    dt_index, gt_index : ndarray of int
        Positions in `Matches.detections` and `Matches.objects`.
    similarity : ndarray of float
        Their IoU or OKS. With a crowd, a box's or mask's IoU is the share of the detection that lies on it.
    """

    __module__ = "hotcoco.result"

    dt_index: NDArray[np.int64]
    gt_index: NDArray[np.int64]
    similarity: NDArray[np.float64]


def matches_in(data: EvaluationData, lane: int) -> Matches:
    table, detections, objects = data.table, data.table.detections, data.table.objects
    if table.pairs is None:
        raise InputError(
            "this result has images that hotcoco 0.1 streamed, which did not keep who matched whom. "
            "Score the same predictions again"
        )
    pairs = table.pairs_in(lane)
    is_found = lane_flags(detections.true_positive[:, pairs["dt"]], lane)
    pairs = pairs[np.lexsort((detections.rank[pairs["dt"]], is_found))]  # A crowd keeps its true positive, or its last.
    gt_index, dt_index = np.full(len(detections.row), -1, np.int64), np.full(len(objects.row), -1, np.int64)
    similarity, gt_id = np.full(len(gt_index), np.nan), np.full(len(gt_index), -1, objects.id.dtype)
    gt_index[pairs["dt"]], similarity[pairs["dt"]] = pairs["gt"], pairs["similarity"]
    gt_id[pairs["dt"]], dt_index[pairs["gt"]] = objects.id[pairs["gt"]], pairs["dt"]
    status = lane_flags(detections.true_positive, lane) + 2 * lane_flags(detections.false_positive, lane)
    image_ids, class_ids = _as_array(data.ids.image_ids), _as_array([each["id"] for each in data.classes])
    dt_class, gt_class = table.dt_category, table.gt_category
    return Matches(
        detections={
            "row": data.input_rows.astype(np.int64),
            "image_id": image_ids[detections.image],
            "category_id": class_ids[dt_class],
            "score": detections.score.copy(),
            "status": _STATUSES[status],
            "gt_id": gt_id,
            "gt_index": gt_index,
            "similarity": similarity,
            "image_index": detections.image.copy(),
            "class_index": dt_class,
        },
        objects={
            "id": objects.id.copy(),
            "image_id": image_ids[objects.image],
            "category_id": class_ids[gt_class],
            "area": objects.area.copy(),
            "iscrowd": objects.crowd.copy(),
            "ignored": ~lane_flags(objects.counted, lane),
            "matched": dt_index >= 0,
            "dt_index": dt_index,
            "image_index": objects.image.copy(),
            "class_index": gt_class,
            "place": _places(objects.image, data.gt_rows),
        },
        iou=data.settings.iou_thrs[lane % len(data.settings.iou_thrs)],
    )


def worst_images(data: EvaluationData, count: int, score: float, lane: int) -> list[Record]:
    """Count each image's errors. Matching goes from the highest score down, so lower ones can be dropped afterwards."""
    objects, detections, image_ids = data.table.objects, data.table.detections, data.ids.image_ids
    kept = detections.score >= score
    num_gt, found, false_positives = (
        np.bincount(images, minlength=len(image_ids))
        for images in (
            objects.image[lane_flags(objects.counted, lane)],
            detections.image[kept & lane_flags(detections.true_positive, lane)],
            detections.image[kept & lane_flags(detections.false_positive, lane)],
        )
    )
    misses = num_gt - found
    errors = misses + false_positives
    worst = np.argsort(-errors, kind="stable")[: min(count, np.count_nonzero(errors))]
    return [
        {
            "image_id": image_ids[image],
            "num_gt": int(num_gt[image]),
            "misses": int(misses[image]),
            "false_positives": int(false_positives[image]),
        }
        for image in worst.tolist()
    ]


def _places(image: Rows, row: Rows) -> Rows:
    order, sizes = np.argsort((image.astype(np.int64) << 32) + row, kind="stable"), np.bincount(image)
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


def _as_array(ids: Sequence[Any]) -> NDArray[Any]:
    """Make an array of integers if all ids are, and otherwise one of objects."""
    are_integers = all(isinstance(each, int | np.integer) and -(2**63) <= each < 2**63 for each in ids)
    return np.fromiter(ids, np.int64 if are_integers else object, len(ids))
