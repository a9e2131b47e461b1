"""Count: how many objects and ids were scored."""

from collections.abc import Sequence

from hotcoco._kernels.tracking.frames import Tracks
from hotcoco.tracking._frames import Scores

_FIELDS = ("Dets", "GT_Dets", "IDs", "GT_IDs")


def score_count(tracks: Tracks) -> Scores:
    counts = (tracks.num_tracked, tracks.num_gt, tracks.num_tracker_ids, tracks.num_gt_ids)
    return dict(zip(_FIELDS, counts, strict=True))


def combine_count(sequences: Sequence[Scores]) -> Scores:
    return {field: sum(scores[field] for scores in sequences) for field in _FIELDS}
