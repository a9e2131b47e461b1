"""Checks that try other readings of the labels and the boxes, on a few images, where little was found.

A reading is named only if it explains far more of the best detections than the input does as it stands.
"""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hotcoco._checks.evidence import Evidence
from hotcoco._checks.labels import MAP_THEM
from hotcoco._checks.readings import Boxes, Reading, box_readings, scale_readings
from hotcoco._core import pipeline
from hotcoco._core.cells import Piece, group_by_cell
from hotcoco._data.table import Rows
from hotcoco._data.units import size_of

_GOOD_RECALL = 0.7  # Above it, labels and boxes cannot be far off.
_IMAGES, _DETECTIONS_OF_AN_IMAGE, _OBJECTS_OF_AN_IMAGE = 48, 8, 64
_LOOSE, _TIGHT = 0.5, 0.7  # The similarity of a hit, for labels and for boxes. Chance seldom gives a tight one.


class _Sample:
    """Some images' best detections, each paired with every object of its image."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        objects, found = evidence.table.objects, evidence.table.detections
        count = max(found.image.max(), objects.image.max()) + 1
        with_objects = np.bincount(objects.image[evidence.counted], minlength=count)
        images = np.flatnonzero(with_objects.clip(max=1) * np.bincount(found.image, minlength=count))
        is_chosen = np.zeros(count, bool)
        is_chosen[images[:: len(images) // _IMAGES + 1]] = True
        gt_at = np.flatnonzero(is_chosen[objects.image] & evidence.counted)
        dt_at = np.flatnonzero(is_chosen[found.image])
        # A model is surest of about as many detections as the image has objects.
        dt_at = _first_of_each(dt_at, found.image, -found.score[dt_at], with_objects.clip(max=_DETECTIONS_OF_AN_IMAGE))
        gt_at = _first_of_each(gt_at, objects.image, gt_at, with_objects.clip(max=_OBJECTS_OF_AN_IMAGE))
        sides = [(side.image[at], np.zeros(len(at), np.int32)) for side, at in ((objects, gt_at), (found, dt_at))]
        cells = group_by_cell(sides[0], sides[1], None, (len(with_objects), 1), len(dt_at))
        self._cells = cells._replace(gt_rows=objects.row[gt_at[cells.gt_rows]], dt_rows=found.row[dt_at[cells.dt_rows]])
        gt, self.detection = self._cells.members_of(np.arange(cells.pair_start[-1]))
        self.gt_rows = self._cells.gt_rows[gt]
        self.dt_rows = self._cells.dt_rows[self.detection]
        self.count = len(dt_at)
        self.gt_class = evidence.gt_selection.category[self.gt_rows]
        self.dt_class = evidence.dt_selection.category[self.dt_rows]

    @functools.cached_property
    def similarity(self) -> NDArray[np.float64]:
        return pipeline.comparer(self._evidence.inputs, floor=_LOOSE)(Piece(self._cells, 0, 0, 0), bytearray(1))

    def hits(self, pairs: NDArray[np.bool_] | NDArray[np.intp]) -> int:
        """Count the detections that have one of these pairs."""
        return int(np.count_nonzero(np.bincount(self.detection[pairs])))

    def is_convincing(self, hits: int, as_given: int, share: float) -> bool:
        """Judge a reading by its hits. A handful is enough only if it is nearly all that there is to see."""
        is_all = self._evidence.is_whole and hits >= max(0.75 * self.count, 2 * as_given + 3)
        return is_all or hits >= max(share * self.count, 2 * as_given + 12)


def _first_of_each(
    at: NDArray[np.intp], image: Rows, keys: NDArray[np.generic], limits: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Keep as many of each image's positions as its limit, those with the lowest keys."""
    at = at[np.lexsort((keys, image[at]))]
    return at[np.arange(len(at)) - image[at].searchsorted(image[at]) < limits[image[at]]]


def misaligned(evidence: Evidence) -> str | None:
    if evidence.recall >= _GOOD_RECALL or not len(evidence.dt.rows) or evidence.inputs.gt.shapes is None:
        return None
    sample = _Sample(evidence)
    if not sample.count:
        return None
    message = None if evidence.settings.class_agnostic else _other_labels(evidence, sample)
    return message or _other_boxes(evidence, sample)


def _other_labels(evidence: Evidence, sample: _Sample) -> str | None:
    """Find detections that lie on objects, but steadily name another class."""
    on_object = sample.similarity >= _LOOSE
    placed, as_given = sample.hits(on_object), sample.hits(on_object & (sample.gt_class == sample.dt_class))
    for pairs, pattern in _label_patterns(sample, on_object):
        hits, classes = sample.hits(pairs), len(set(sample.gt_class[pairs].tolist()))
        if classes >= 2 and hits >= 0.7 * placed and sample.is_convincing(hits, as_given, share=0.05):
            ids, first = evidence.category_ids, int(pairs.argmax())
            return (
                f"the labels look {pattern}: of {placed} detections that lie on an object, {hits} name another class, "
                f"such as {ids[sample.dt_class[first]]} for {ids[sample.gt_class[first]]}. {MAP_THEM}"
            )
    return None


def _label_patterns(sample: _Sample, on_object: NDArray[np.bool_]) -> Iterator[tuple[NDArray[np.bool_], str]]:
    for shift in (1, -1):
        yield on_object & (sample.dt_class + shift == sample.gt_class), "shifted by one"
    keys = sample.dt_class.astype(np.int64) << 32 | sample.gt_class
    confusions, counts = np.unique(keys[on_object & (sample.dt_class != sample.gt_class)], return_counts=True)
    usual = confusions[counts >= 2]
    # A weak model takes many classes for one, or one for many. Another numbering takes each for its own.
    predicted, true = set((usual >> 32).tolist()), set((usual & 0xFFFFFFFF).tolist())
    if len(usual) >= 3 and min(len(predicted), len(true)) >= 0.8 * len(usual):
        yield on_object & np.isin(keys, usual), "numbered in another order"


def _other_boxes(evidence: Evidence, sample: _Sample) -> str | None:
    """Find a reading of either side's boxes under which they fit."""
    gt_boxes, dt_boxes = evidence.boxes(evidence.gt), evidence.boxes(evidence.dt)
    at = np.flatnonzero((sample.gt_class == sample.dt_class) | evidence.settings.class_agnostic)
    if gt_boxes is None or dt_boxes is None or not len(at):
        return None
    gt, dt = gt_boxes[sample.gt_rows[at]], dt_boxes[sample.dt_rows[at]]
    is_alone = np.bincount(sample.detection[at])[sample.detection[at]] == 1

    def hits(reading: Reading) -> int:
        return sample.hits(at[_ious(reading.gt, reading.dt) >= _TIGHT])

    with np.errstate(all="ignore"):
        tables = evidence.gt_selection.table, evidence.dt_selection.table
        readings = [
            *box_readings(gt, dt, *tables),
            *scale_readings(gt, dt, _image_sizes(evidence, sample.gt_rows[at]), is_alone),
        ]
        counts, as_given = list(map(hits, readings)), hits(Reading("", gt, dt))
    best = int(np.argmax(counts))
    if not sample.is_convincing(counts[best], as_given, share=0.15):
        return None
    proof = f"Read that way, {counts[best]} of {sample.count} fit an object, against {as_given} now."
    return f"{readings[best].message} {proof}"


def _image_sizes(evidence: Evidence, gt_rows: Rows) -> Boxes:
    """Give the width and the height of each row's image, or NaN."""
    labels, images = evidence.gt_selection.table.images, evidence.gt_selection.images()
    codes, at = np.unique(labels.codes[gt_rows], return_inverse=True)
    sizes = [size_of(images.get(labels.ids[code], {})) or (np.nan, np.nan) for code in codes.tolist()]
    return np.array(sizes)[at]


def _ious(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """Give the IoU of each box with the one in the same row."""
    ends = np.minimum(first[:, :2] + first[:, 2:], second[:, :2] + second[:, 2:])
    shared = (ends - np.maximum(first[:, :2], second[:, :2])).clip(min=0).prod(axis=1)
    ious: NDArray[np.float64] = shared / (first[:, 2] * first[:, 3] + second[:, 2] * second[:, 3] - shared)
    return ious
