"""CLEAR MOT: accuracy, precision and switches of identity, from matches made frame by frame."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hotcoco._kernels.tracking.clear import clear_matches
from hotcoco._kernels.tracking.frames import Tracks
from hotcoco.tracking._frames import MATCH_THRESHOLD, Fields, check_threshold, score_frames

_SUMS = ("CLR_TP", "CLR_FN", "CLR_FP", "IDSW", "MT", "PT", "ML", "Frag", "CLR_Frames", "MOTP_sum")


def clear(
    gt_ids: Iterable[ArrayLike],
    tracker_ids: Iterable[ArrayLike],
    similarities: Iterable[ArrayLike],
    *,
    threshold: float = MATCH_THRESHOLD,
) -> Fields:
    """Score one sequence of any geometry by CLEAR MOT.

    Parameters
    ----------
    gt_ids, tracker_ids : iterable of array_like
        For each frame, the ids of its ground truths, and those of its tracked objects.
    similarities : iterable of array_like
        For each frame, a matrix of values from 0 to 1, with a row for each ground truth.
    threshold : float, default 0.5
        The similarity that a match needs.

    Returns
    -------
    dict
        `MOTA`, `MOTP`, `IDSW` and CLEAR's other fields.

    Raises
    ------
    InputError
        For lists that disagree in length or shape, an id twice in a frame, or a similarity outside 0 to 1.

    References
    ----------
    Bernardin and Stiefelhagen, "Evaluating Multiple Object Tracking Performance", 2008.

    Examples
    --------
    >>> scores = clear([[1], [1]], [[7], [8]], [[[1.0]], [[0.5]]])
    >>> scores["MOTA"], scores["MOTP"], scores["IDSW"]
    (0.5, 0.75, 1)
    """
    check_threshold(threshold)

    def score(tracks: Tracks, num_frames: int) -> Fields:
        counts, _, _ = clear_matches(tracks, threshold)
        return clear_fields(counts, tracks, num_frames)

    return score_frames(score, gt_ids, tracker_ids, similarities)


def clear_fields(counts: Fields, tracks: Tracks, num_frames: int) -> Fields:
    sums = counts | {"CLR_FN": tracks.num_gt - counts["CLR_TP"], "CLR_FP": tracks.num_tracked - counts["CLR_TP"]}
    if tracks.num_gt and tracks.num_tracked:
        return _from_sums(sums | {"CLR_Frames": num_frames})
    # With one side empty TrackEval counts no frames, and gives every ratio as 0 but MLR.
    return _from_sums(dict.fromkeys(_SUMS, 0)) | sums | {"MLR": 1.0}


def combine_clear(sequences: Sequence[Fields]) -> Fields:
    # From 3.12 on `sum` adds floats more exactly than TrackEval does, which `cumsum` never will.
    return _from_sums({field: np.cumsum([scores[field] for scores in sequences])[-1].item() for field in _SUMS})


def _from_sums(sums: Fields) -> Fields:
    matched, missed, false, switches = sums["CLR_TP"], sums["CLR_FN"], sums["CLR_FP"], sums["IDSW"]
    num_gt = max(1, matched + missed)
    num_gt_ids = max(1, sums["MT"] + sums["PT"] + sums["ML"])
    return {
        "MOTA": (matched - false - switches) / num_gt,
        "MOTP": sums["MOTP_sum"] / max(1, matched),
        "MODA": (matched - false) / num_gt,
        "CLR_Re": matched / num_gt,
        "CLR_Pr": matched / max(1, matched + false),
        "MTR": sums["MT"] / num_gt_ids,
        "PTR": sums["PT"] / num_gt_ids,
        "MLR": sums["ML"] / num_gt_ids,
        "sMOTA": (sums["MOTP_sum"] - false - switches) / num_gt,
        "CLR_F1": matched / max(1, matched + (missed + false) / 2),
        "FP_per_frame": false / max(1, sums["CLR_Frames"]),
        "MOTAL": (matched - false - math.log10(max(1, switches))) / num_gt,
        **{field: sums[field] for field in _SUMS},
    }
