"""Each image's misses and false positives."""

import numpy as np

from hotcoco._core.curves import lane_flags
from hotcoco._io.table import Record
from hotcoco.result._scored import Scored


def worst_images(scored: Scored, count: int, score: float, lane: int) -> list[Record]:
    """Matching goes from the highest score down, so dropping the lower ones afterwards changes no other verdict."""
    outcomes, verdicts, image_ids = scored.outcomes, scored.outcomes.verdicts, scored.scope.image_ids
    kept = verdicts.score >= score
    num_gt, found, false_positives = (
        np.bincount(images, minlength=len(image_ids))
        for images in (
            outcomes.gt_image[lane_flags(outcomes.gt_counted, lane)],
            verdicts.image[kept & lane_flags(verdicts.true_positive, lane)],
            verdicts.image[kept & lane_flags(verdicts.false_positive, lane)],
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
