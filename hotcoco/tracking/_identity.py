"""Identity: Ristani et al., "Performance Measures and a Data Set for Multi-Target, Multi-Camera Tracking", 2016."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from hotcoco._kernels.tracking.frames import Tracks
from hotcoco._kernels.tracking.identity import identity_true_positives
from hotcoco.tracking._frames import MATCH_THRESHOLD, Scores, check_threshold, score_frames


def identity(
    gt_ids: Iterable[ArrayLike],
    tracker_ids: Iterable[ArrayLike],
    similarities: Iterable[ArrayLike],
    *,
    threshold: float = MATCH_THRESHOLD,
) -> Scores:
    """IDF1 and its parts for one sequence, from the arguments of `hota`. A match needs a similarity of `threshold`.

    >>> identity([[1], [1]], [[7], [8]], [[[1.0]], [[1.0]]])
    {'IDF1': 0.5, 'IDR': 0.5, 'IDP': 0.5, 'IDTP': 1, 'IDFN': 1, 'IDFP': 1}
    """
    check_threshold(threshold)
    return score_frames(lambda tracks, _: score_identity(tracks, threshold), gt_ids, tracker_ids, similarities)


def score_identity(tracks: Tracks, threshold: float = MATCH_THRESHOLD) -> Scores:
    matched = identity_true_positives(tracks, threshold)
    return _from_counts(matched, tracks.num_gt - matched, tracks.num_tracked - matched)


def combine_identity(sequences: Sequence[Scores]) -> Scores:
    return _from_counts(*(sum(scores[field] for scores in sequences) for field in ("IDTP", "IDFN", "IDFP")))


def _from_counts(matched: int, missed: int, false: int) -> Scores:
    return {
        "IDF1": matched / max(1, matched + (missed + false) / 2),
        "IDR": matched / max(1, matched + missed),
        "IDP": matched / max(1, matched + false),
        "IDTP": matched,
        "IDFN": missed,
        "IDFP": false,
    }
