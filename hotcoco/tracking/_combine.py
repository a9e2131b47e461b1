"""Merging the scores of sequences, and averaging those of classes."""

from collections.abc import Sequence

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco.tracking._clear import combine_clear
from hotcoco.tracking._count import combine_count
from hotcoco.tracking._frames import Scores
from hotcoco.tracking._hota import combine_hota
from hotcoco.tracking._identity import combine_identity

# Each metric is known by its first field.
_COMBINERS = {"HOTA": combine_hota, "MOTA": combine_clear, "IDF1": combine_identity, "Dets": combine_count}


def pool(sequences: Sequence[Scores]) -> Scores:
    """Add up the counts, and compute the scores from the totals."""
    metrics = {tuple(field for field in _COMBINERS if field in scores) for scores in sequences}
    if len(metrics) != 1 or not (fields := metrics.pop()):
        raise InputError("combine needs the scores of one or more sequences, each from the same metrics")
    if "HOTA" in fields and any(np.ndim(scores["HOTA"]) == 0 for scores in sequences):
        raise InputError("combine needs HOTA at each threshold: pass the results, not their stats or sequences")
    combined: Scores = {}
    for field in fields:
        combined |= _COMBINERS[field](sequences)
    return combined


def average(classes: Sequence[Scores]) -> Scores:
    """Add up the counts, and take the mean of each score."""
    combined: Scores = {}
    for field in classes[0]:
        values = np.array([scores[field] for scores in classes])
        value = values.sum(axis=0) if values.dtype.kind == "i" else values.mean(axis=0)
        combined[field] = value if value.ndim else value.item()
    return combined
