"""Merging the scores of sequences."""

from collections.abc import Iterable

from hotcoco.tracking._clear import combine_clear
from hotcoco.tracking._count import combine_count
from hotcoco.tracking._frames import Scores
from hotcoco.tracking._hota import combine_hota
from hotcoco.tracking._identity import combine_identity

# Each metric is known by its first field.
_COMBINERS = {"HOTA": combine_hota, "MOTA": combine_clear, "IDF1": combine_identity, "Dets": combine_count}


def combine(sequences: Iterable[Scores]) -> Scores:
    """Merge what `hota`, `clear` or `identity` gave for several sequences, as TrackEval does: counts add up.

    A sequence's dict may hold the fields of several metrics.

    >>> from hotcoco.tracking import identity
    >>> found, lost = identity([[1]], [[7]], [[[1.0]]]), identity([[1, 2, 3]], [[]], [[]])
    >>> combine([found, lost])["IDR"]
    0.25
    """
    sequences = list(sequences)
    metrics = {tuple(field for field in _COMBINERS if field in scores) for scores in sequences}
    if len(metrics) != 1 or not (fields := metrics.pop()):
        raise ValueError("combine needs the scores of one or more sequences, each from the same metrics")
    combined: Scores = {}
    for field in fields:
        combined |= _COMBINERS[field](sequences)
    return combined
