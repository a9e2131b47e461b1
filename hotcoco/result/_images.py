"""Each image's misses and false positives."""

import numpy as np

from hotcoco._core.match_table import lane_flags
from hotcoco._data.table import Record
from hotcoco.result._data import EvaluationData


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
