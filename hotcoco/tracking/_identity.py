"""Identity: IDF1, from the best pairing of whole tracks."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from hotcoco._kernels.tracking.frames import Tracks
from hotcoco._kernels.tracking.identity import identity_true_positives
from hotcoco.tracking._frames import MATCH_THRESHOLD, Fields, check_threshold, score_frames


def identity(
    gt_ids: Iterable[ArrayLike],
    tracker_ids: Iterable[ArrayLike],
    similarities: Iterable[ArrayLike],
    *,
    threshold: float = MATCH_THRESHOLD,
) -> Fields:
    """Score one sequence of any geometry by IDF1.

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
        `IDF1`, `IDR`, `IDP`, `IDTP`, `IDFN` and `IDFP`.

    Raises
    ------
    InputError
        For lists that disagree in length or shape, an id twice in a frame, or a similarity outside 0 to 1.

    References
    ----------
    Ristani et al., "Performance Measures and a Data Set for Multi-Target, Multi-Camera Tracking", 2016.

    Examples
    --------
    >>> identity([[1], [1]], [[7], [8]], [[[1.0]], [[1.0]]])
    {'IDF1': 0.5, 'IDR': 0.5, 'IDP': 0.5, 'IDTP': 1, 'IDFN': 1, 'IDFP': 1}
    """
    check_threshold(threshold)
    return score_frames(lambda tracks, _: score_identity(tracks, threshold), gt_ids, tracker_ids, similarities)


def score_identity(tracks: Tracks, threshold: float = MATCH_THRESHOLD) -> Fields:
    matched = identity_true_positives(tracks, threshold)
    return _from_counts(matched, tracks.num_gt - matched, tracks.num_tracked - matched)


def combine_identity(sequences: Sequence[Fields]) -> Fields:
    return _from_counts(*(sum(scores[field] for scores in sequences) for field in ("IDTP", "IDFN", "IDFP")))


def _from_counts(matched: int, missed: int, false: int) -> Fields:
    return {
        "IDF1": matched / max(1, matched + (missed + false) / 2),
        "IDR": matched / max(1, matched + missed),
        "IDP": matched / max(1, matched + false),
        "IDTP": matched,
        "IDFN": missed,
        "IDFP": false,
    }
