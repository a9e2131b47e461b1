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
    return _by_class(reader(QUIET | config), tracker.name, {1: "pedestrian"})[1]


def score_kitti_mots(gt: Path, tracker: Path):
    """Each class's fields as `score_folders` gives them. `gt` has `label_02` and `evaluate_mots.seqmap.val`."""
    folders = {"GT_FOLDER": str(gt), "TRACKERS_FOLDER": str(tracker.parent), "TRACKER_SUB_FOLDER": ""}
    reader = trackeval.datasets.KittiMOTS(QUIET | folders | {"TRACKERS_TO_EVAL": [tracker.name]})
    return _by_class(reader, tracker.name, {1: "car", 2: "pedestrian"})


def _by_class(reader, tracker, class_names):
    scorers = [*metrics(), trackeval.metrics.Count()]
    sequences = {key: {} for key in class_names}
    for name in reader.seq_list:
        video = reader.get_raw_seq_data(tracker, name)
        for key, class_name in class_names.items():
            data = reader.get_preprocessed_seq_data(video, class_name)
            sequences[key][name] = _merged(scorer.eval_sequence(data) for scorer in scorers)
            del sequences[key][name]["Frames"]  # which is not among Count's declared fields
    return {key: (own, _merged(scorer.combine_sequences(own) for scorer in scorers)) for key, own in sequences.items()}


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
        tracks = self.gt_data["annotations"]
        if not any(shape and isinstance(shape["counts"], str) for track in tracks for shape in track["segmentations"]):
            super()._prepare_gt_annotations()
            return
        for track in tracks:
            track["area"] = 0  # Only track AP reads it.


def save_videos(folder: Path, dataset, results):
    """Lay files in YouTube-VIS's format out as TrackEval wants them, and give their paths."""
    paths = folder / "gt/youtube_vis_val/gt.json", folder / "trackers/youtube_vis_val/ours/data/results.json"
    for path, contents in zip(paths, (dataset, results), strict=True):
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(contents))
    return paths


def score_saved_videos(folder: Path):
    """Give each class's fields as `score_folders` does."""
    config = {"GT_FOLDER": f"{folder}/gt/", "TRACKERS_FOLDER": f"{folder}/trackers/", "SPLIT_TO_EVAL": "val"}
    reader = _CompressedVideos(QUIET | config)
    return _by_class(reader, "ours", {each["id"]: each["name"] for each in reader.gt_data["categories"]})


def score_videos(folder: Path, dataset, results):
    save_videos(folder, dataset, results)
    return score_saved_videos(folder)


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
