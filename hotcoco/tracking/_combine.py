"""Counting objects and ids, merging the scores of sequences, and averaging those of classes."""

import itertools
from collections.abc import Sequence

import numpy as np

from hotcoco._kernels.tracking.frames import Tracks
from hotcoco._utils.errors import InputError
from hotcoco.tracking._clear import combine_clear
from hotcoco.tracking._frames import Fields
from hotcoco.tracking._hota import combine_hota
from hotcoco.tracking._identity import combine_identity

_COUNTS = ("Dets", "GT_Dets", "IDs", "GT_IDs")


def score_count(tracks: Tracks) -> Fields:
    counts = (tracks.num_tracked, tracks.num_gt, tracks.num_tracker_ids, tracks.num_gt_ids)
    return dict(zip(_COUNTS, counts, strict=True))


def _combine_count(sequences: Sequence[Fields]) -> Fields:
    return {field: sum(scores[field] for scores in sequences) for field in _COUNTS}


# Each metric is known by its first field.
_COMBINERS = {"HOTA": combine_hota, "MOTA": combine_clear, "IDF1": combine_identity, "Dets": _combine_count}


def pool(sequences: Sequence[Fields]) -> Fields:
    """Add up the counts, and compute the scores from the totals."""
    metrics = {tuple(field for field in _COMBINERS if field in scores) for scores in sequences}
    if len(metrics) != 1 or not (fields := metrics.pop()):
        raise InputError("combine needs the scores of one or more sequences, each from the same metrics")
    if "HOTA" in fields and any(np.ndim(scores["HOTA"]) == 0 for scores in sequences):
        raise InputError("combine needs HOTA at each threshold: pass the results, not their stats or sequences")
    combined: Fields = {}
    for field in fields:
        combined |= _COMBINERS[field](sequences)
    return combined


def average(classes: Sequence[Fields], in_the_mean: Sequence[bool]) -> Fields:
    """Add up the counts of all classes, and take the mean of each score over the flagged ones, if there are any."""
    chosen = list(itertools.compress(classes, in_the_mean)) or classes
    combined: Fields = {}
    for field, first in classes[0].items():
        if np.asarray(first).dtype.kind == "i":
            combined[field] = sum(scores[field] for scores in classes)
        else:
            mean = np.add.reduce([scores[field] for scores in chosen]) / len(chosen)
            combined[field] = mean if mean.ndim else mean.item()
    return combined
