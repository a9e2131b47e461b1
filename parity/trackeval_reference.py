"""TrackEval's scores, in the shape of our results."""

import json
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
    reader = trackeval.datasets.MOTSChallenge if benchmark == "MOTS" else trackeval.datasets.MotChallenge2DBox
    dataset = reader(QUIET | config)
    scorers = [*metrics(), trackeval.metrics.Count()]
    sequences = {}
    for name in names:
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data(tracker.name, name), "pedestrian")
        sequences[name] = _merged(scorer.eval_sequence(data) for scorer in scorers)
        del sequences[name]["Frames"]  # which is not among Count's declared fields
    return sequences, _merged(scorer.combine_sequences(sequences) for scorer in scorers)


def score_classes(folder: Path, gt, tracker, lengths):
    """Rows of classes 1 to 8 by sequence, through TrackEval's evaluator and its reader of BDD100K, which has eight.

    Gives each class's fields as `score_folders` does, then those averaged over classes, and over detections.
    """
    names = ["pedestrian", "rider", "car", "bus", "truck", "train", "motorcycle", "bicycle"]
    for side, sequences in {"gt": gt, "trackers/ours/data": tracker}.items():
        (folder / side).mkdir(parents=True)
        for name, rows in sequences.items():
            frames = [{"index": index, "labels": []} for index in range(lengths[name])]
            for frame, track, x, y, width, height, _, key in rows:
                box = {"x1": x, "y1": y, "x2": x + width, "y2": y + height}
                frames[frame - 1]["labels"].append({"id": int(track), "category": names[key - 1], "box2d": box})
            (folder / side / f"{name}.json").write_text(json.dumps(frames))
    dataset = trackeval.datasets.BDD100K(QUIET | {"GT_FOLDER": folder / "gt", "TRACKERS_FOLDER": folder / "trackers"})
    silent = dict.fromkeys(
        ["PRINT_RESULTS", "TIME_PROGRESS", "OUTPUT_SUMMARY", "OUTPUT_DETAILED", "PLOT_CURVES"], False
    )
    evaluator = trackeval.Evaluator(QUIET | silent | {"LOG_ON_ERROR": None})
    scores = evaluator.evaluate([dataset], metrics())[0]["BDD100K"]["ours"]

    def fields(sequence, name):
        merged = _merged(scores[sequence][name].values())
        merged.pop("Frames", None)
        return merged

    by_class = {
        key: ({sequence: fields(sequence, name) for sequence in sorted(gt)}, fields("COMBINED_SEQ", name))
        for key, name in enumerate(names, 1)
    }
    return by_class, fields("COMBINED_SEQ", "cls_comb_cls_av"), fields("COMBINED_SEQ", "cls_comb_det_av")


class _CompressedVideos(trackeval.datasets.YouTubeVIS):
    """TrackEval compresses the ground truth's masks, and fails on those that already are."""

    def _prepare_gt_annotations(self):
        for track in self.gt_data["annotations"]:
            track["area"] = 0  # Only track AP reads it.


def score_videos(folder: Path, dataset, results):
    """Files in YouTube-VIS's format. Gives each class's fields as `score_folders` does."""
    files = {"gt/youtube_vis_val/gt.json": dataset, "trackers/youtube_vis_val/ours/data/results.json": results}
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(json.dumps(contents))
    config = {"GT_FOLDER": f"{folder}/gt/", "TRACKERS_FOLDER": f"{folder}/trackers/", "SPLIT_TO_EVAL": "val"}
    reader = _CompressedVideos(QUIET | config)
    scorers = [*metrics(), trackeval.metrics.Count()]
    videos = {name: reader.get_raw_seq_data("ours", name) for name in reader.seq_list}
    by_class = {}
    for category in dataset["categories"]:
        sequences = {}
        for name, video in videos.items():
            data = reader.get_preprocessed_seq_data(video, category["name"])
            sequences[name] = _merged(scorer.eval_sequence(data) for scorer in scorers)
            del sequences[name]["Frames"]
        by_class[category["id"]] = sequences, _merged(scorer.combine_sequences(sequences) for scorer in scorers)
    return by_class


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
