"""HOTA, which weighs detection and association equally."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hotcoco._kernels.tracking.frames import Tracks
from hotcoco._kernels.tracking.hota import hota_sums
from hotcoco.tracking._frames import Fields, score_frames

HOTA_THRESHOLDS: tuple[float, ...] = tuple(0.05 + 0.05 * step for step in range(19))

_COUNTS = ("HOTA_TP", "HOTA_FN", "HOTA_FP")
_MEANS_OVER_MATCHES = ("AssA", "AssRe", "AssPr", "LocA")


def hota(gt_ids: Iterable[ArrayLike], tracker_ids: Iterable[ArrayLike], similarities: Iterable[ArrayLike]) -> Fields:
    """Score one sequence of any geometry by HOTA.

    Parameters
    ----------
    gt_ids, tracker_ids : iterable of array_like
        For each frame, the ids of its ground truths, and those of its tracked objects.
    similarities : iterable of array_like
        For each frame, a matrix of values from 0 to 1, with a row for each ground truth.

    Returns
    -------
    dict
        HOTA's fields, as arrays with an entry for each of `HOTA_THRESHOLDS`. The usual single figure is an
        array's mean. `HOTA(0)`, `LocA(0)` and `HOTALocA(0)` are numbers.

    Raises
    ------
    InputError
        For lists that disagree in length or shape, an id twice in a frame, or a similarity outside 0 to 1.

    References
    ----------
    Luiten et al., "HOTA: A Higher Order Metric for Evaluating Multi-Object Tracking", 2021.

    Examples
    --------
    >>> scores = hota([[1], [1]], [[7], [8]], [[[1.0]], [[1.0]]])
    >>> [round(float(scores[field].mean()), 3) for field in ("HOTA", "DetA", "AssA")]
    [0.707, 1.0, 0.5]
    """
    return score_frames(lambda tracks, _: score_hota(tracks), gt_ids, tracker_ids, similarities)


def score_hota(tracks: Tracks) -> Fields:
    sums = {field: np.array(values) for field, values in hota_sums(tracks, list(HOTA_THRESHOLDS)).items()}
    matched = sums["HOTA_TP"]
    return _from_sums(sums | {"HOTA_FN": tracks.num_gt - matched, "HOTA_FP": tracks.num_tracked - matched})


def combine_hota(sequences: Sequence[Fields]) -> Fields:
    counts = {field: sum(scores[field] for scores in sequences) for field in _COUNTS}
    sums = {field: sum(scores[field] * scores["HOTA_TP"] for scores in sequences) for field in _MEANS_OVER_MATCHES}
    return _from_sums(counts | sums)


def _from_sums(sums: Fields) -> Fields:
    matched, missed, false = (sums[field] for field in _COUNTS)
    detection = matched / np.maximum(1, matched + missed + false)
    recall = matched / np.maximum(1, matched + missed)
    association = sums["AssA"] / np.maximum(1, matched)
    localisation = np.where(matched > 0, sums["LocA"] / np.maximum(1, matched), 1.0)
    overall = np.sqrt(detection * association)
    return {
        "HOTA": overall,
        "DetA": detection,
        "AssA": association,
        "DetRe": recall,
        "DetPr": matched / np.maximum(1, matched + false),
        "AssRe": sums["AssRe"] / np.maximum(1, matched),
        "AssPr": sums["AssPr"] / np.maximum(1, matched),
        "LocA": localisation,
        "OWTA": np.sqrt(recall * association),
        **{field: sums[field] for field in _COUNTS},
        "HOTA(0)": float(overall[0]),
        "LocA(0)": float(localisation[0]),
        "HOTALocA(0)": float(overall[0] * localisation[0]),
    }
