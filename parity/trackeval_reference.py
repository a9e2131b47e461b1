"""TrackEval's scores for two MOTChallenge folders, in the shape of our results."""

from pathlib import Path

import numpy as np
import trackeval

QUIET = {"PRINT_CONFIG": False}


def metrics(threshold=0.5):
    config = QUIET | {"THRESHOLD": threshold}
    return [trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(dict(config)), trackeval.metrics.Identity(dict(config))]


def score_folders(gt: Path, tracker: Path, benchmark: str):
    """The fields of each sequence by name, and the combined fields. Each sequence needs its seqinfo.ini."""
    names = sorted(folder.name for folder in gt.iterdir())
    config = {
        "GT_FOLDER": str(gt),
        "TRACKERS_FOLDER": str(tracker.parent),
        "TRACKERS_TO_EVAL": [tracker.name],
        "TRACKER_SUB_FOLDER": "",
        "SKIP_SPLIT_FOL": True,
        "BENCHMARK": benchmark,
        "SEQ_INFO": dict.fromkeys(names),
    }
    dataset = trackeval.datasets.MotChallenge2DBox(QUIET | config)
    scorers = [*metrics(), trackeval.metrics.Count()]
    sequences = {}
    for name in names:
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data(tracker.name, name), "pedestrian")
        sequences[name] = _merged(scorer.eval_sequence(data) for scorer in scorers)
        del sequences[name]["Frames"]  # which is not among Count's declared fields
    return sequences, _merged(scorer.combine_sequences(sequences) for scorer in scorers)


def largest_difference(result, sequences, combined):
    """Between a `TrackingResult` and `score_folders`, over every field, threshold and sequence. NaN stays NaN."""
    assert list(result.sequences) == list(sequences)
    differences = []
    for name, expected in [*sequences.items(), (None, combined)]:
        means = result.stats if name is None else result.sequences[name]
        assert means.keys() == expected.keys()
        values = means | result.per_threshold(name)
        differences += [np.max(np.abs(values[field] - expected[field])) for field in expected]
        differences += [abs(means[field] - np.mean(expected[field])) for field in expected]
    return float(np.max(differences))


def _merged(dicts):
    return {field: value for fields in dicts for field, value in fields.items()}
