"""Checks of the ground truth."""

import numpy as np

from hotcoco._checks.evidence import Evidence
from hotcoco._data.table import Rows
from hotcoco._geometry.keypoints import Keypoints
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols.coco import COCO
from hotcoco._protocols.federated import NEGATIVE

_LOWEST_USUAL_LIMIT = 20  # Whoever sets a lower one means to leave objects out.


def looks_federated(evidence: Evidence) -> str | None:
    if evidence.settings.protocol.selector is not COCO.selector:
        return None
    first = next(iter(evidence.gt_selection.images().values()), {})
    if NEGATIVE not in first:
        return None
    if "pos_category_ids" in first:
        return (
            f"the ground truth looks like Open Images: image {first.get('id')!r} has verified labels. COCO's rules "
            'count unverified classes as false positives. Use protocol="open-images" (--protocol open-images).'
        )
    return (
        f"the ground truth looks like LVIS: image {first.get('id')!r} has {NEGATIVE!r}. COCO's rules count objects "
        'that LVIS does not annotate as false positives. Use hotcoco.lvis, or protocol="lvis" (--protocol lvis).'
    )


def zero_id(evidence: Evidence) -> str | None:
    gt = evidence.gt
    if not evidence.settings.keeps_accidents or not len(rows := gt.rows[gt.instances.id[gt.rows] == 0]):
        return None
    return (
        f"{gt.describe(rows)}: id 0 means 'no match' in COCO's records, so its match counts as a miss. "
        "Number ids from 1, or use hotcoco.evaluate."
    )


def padding(evidence: Evidence) -> str | None:
    """Find the rows of zeros, or of -1, with which loaders fill a batch's targets to one length."""
    gt = evidence.gt
    if gt.selection.table.box_format is None or gt.instances.area.all():
        return None
    rows = gt.rows[(gt.instances.area[gt.rows] == 0) & ~gt.instances.ignore[gt.rows]]
    values = evidence.coordinates(gt)
    if values is not None:
        rows = rows[np.isin(values[rows], (0, -1)).all(axis=1)]
    if not len(rows):
        return None
    return (
        f"{gt.describe(rows)} is empty, so it counts as a miss. If such rows only pad the targets to one length, "
        "drop them first."
    )


def nothing_counts(evidence: Evidence) -> str | None:
    gt, objects = evidence.gt, evidence.table.objects
    if not len(gt.rows) or objects.counted.any():
        return None
    if objects.crowd.all():
        cause = (
            "has iscrowd=1, which marks a region to ignore, not a mask that is an RLE. Set it to 0 for single objects"
        )
    elif evidence.settings.geometry.unscorable(gt.selection, lambda: gt.rows)[gt.rows].all():
        cause = "has no labelled keypoints. Check num_keypoints, and that a labelled point's third value is above 0"
    elif gt.instances.ignore[gt.rows].all():
        cause = "is a crowd, or is marked as difficult or to be ignored. Check those fields"
    else:
        return None
    return f"every score is undefined, since every object {cause}. The first is {gt.describe(gt.rows)}."


def unusable_area(evidence: Evidence) -> str | None:
    """Find areas that are placeholders. They decide which objects count in which range, and scale OKS."""
    gt = evidence.gt
    rows = gt.sample[~gt.instances.ignore[gt.sample]]
    has_ranges = len(evidence.settings.area_ranges) > 1
    if len(outside := evidence.with_impossible_areas(gt, rows)):
        effect = "so the object is ignored"
    elif has_ranges and 2 * len(outside := _areas_under_a_pixel(evidence, rows)) > len(rows):
        effect = "like most objects, so the scores by size are wrong, and keypoints cannot match"
    else:
        return None
    return (
        f"{gt.describe(outside)} has the area {gt.instances.area[outside.min()]:g}, {effect}. "
        "Give areas in square pixels, or leave the field out."
    )


def _areas_under_a_pixel(evidence: Evidence, rows: Rows) -> Rows:
    """Find the objects whose area is 1 or less, although their shape is larger."""
    rows, values = rows[evidence.gt.instances.area[rows] <= 1], evidence.coordinates(evidence.gt)
    if values is None or not len(rows):
        return rows
    boxes = evidence.boxes(evidence.gt)
    extent = np.ptp(values[rows], axis=1) if boxes is None else boxes[rows, 2:].min(axis=1)
    found: Rows = rows[extent > 4]
    return found


def keypoints_without_area(evidence: Evidence) -> str | None:
    gt = evidence.gt
    if not evidence.settings.keeps_accidents or not isinstance(evidence.settings.geometry, Keypoints):
        return None
    table, rows = gt.selection.table, gt.sample[~gt.instances.ignore[gt.sample]]
    rows = rows[table.column("area").kinds[rows] == int(Kind.ABSENT)]
    if not len(rows) or table.record(int(rows.min())).get("segmentation"):
        return None
    return (
        f"{gt.describe(rows)} has neither an area nor a mask, so its whole box sets the scale of OKS, which makes "
        "the scores too high. Give each person an area, or use hotcoco.evaluate, which takes 0.53 of the box."
    )


def more_than_the_limit(evidence: Evidence) -> str | None:
    cells, limit = evidence.inputs.cells, evidence.settings.max_dets[-1]
    if limit < _LOWEST_USUAL_LIMIT or len(cells.gt_rows) <= limit:
        return None
    # A cell with more objects than the limit is the same `limit` objects further on.
    image, category = evidence.table.objects.image, evidence.table.gt_category
    image, category = image[evidence.counted], category[evidence.counted]
    is_beyond = (image[limit:] == image[:-limit]) & (category[limit:] == category[:-limit])
    beyond = int(np.count_nonzero(is_beyond))
    if 100 * beyond < len(image) or not beyond:
        return None
    most = int(np.unique(category.astype(np.int64) << 32 | image, return_counts=True)[1].max())
    return (
        f"an image has {most:,} objects of one class, but only {limit} detections of each class count, so recall "
        f"cannot exceed {1 - beyond / len(image):.3f}. Raise max_dets (--max-dets), or maxDets in a COCOeval."
    )
