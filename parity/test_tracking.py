"""Tracking beside TrackEval: every field, at every threshold, for each sequence and combined."""

import json

import numpy as np
import pytest

from hotcoco import mask, tracking
from parity.trackeval_reference import (
    largest_difference,
    metrics,
    score_classes,
    score_folders,
    score_kitti_mots,
    score_videos,
)

TOLERANCE = 1e-12  # under which counts are equal

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")  # The random rows are odd on purpose.


def assert_same(folder, benchmark):
    result = tracking.evaluate(folder / "gt", folder / "tracker", benchmark=benchmark)
    assert largest_difference(result, *score_folders(folder / "gt", folder / "tracker", benchmark)) <= TOLERANCE
    return result


def write_sequence(folder, name, gt, tracker, length, delimiter=","):
    (folder / "gt" / name / "gt").mkdir(parents=True)
    (folder / "tracker").mkdir(exist_ok=True)
    (folder / "gt" / name / "seqinfo.ini").write_text(f"[Sequence]\nseqLength={length}\n")
    for path, rows in [(f"gt/{name}/gt/gt.txt", gt), (f"tracker/{name}.txt", tracker)]:
        (folder / path).write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))


def random_rows(rng, length, num_ids, unit, tail):
    """Shuffled boxes on a coarse grid, so that many tie, coincide, or meet a threshold up to rounding."""
    boxes = rng.integers([0, 0, 0, 2], [5, 2, 7, 5], (num_ids, 4))
    rows = []
    for frame in np.flatnonzero(rng.random(length) < 0.85) + 1:
        for index in np.flatnonzero(rng.random(num_ids) < 0.8):
            box = (boxes[index] + rng.integers(0, 2, 4) * (rng.random() < 0.3)) * unit
            rows.append([frame, 3 * index, *box.tolist(), *tail()])
    return [rows[index] for index in rng.permutation(len(rows))]


@pytest.mark.parametrize("benchmark", ["MOT15", "MOT16", "MOT17", "MOT20"])
def test_seeded_sequences(tmp_path, benchmark):
    rng = np.random.default_rng(int(benchmark[3:]))

    def mark_and_class():
        return rng.choice([1, 1, 1, 1, 1, 0, 0.5, -1]), 1 if rng.random() < 0.6 else rng.integers(1, 14), 1

    for number in range(40):
        length, unit = rng.integers(1, 25), rng.choice([1, 0.1, 0.7, 1e-8], p=[0.4, 0.3, 0.25, 0.05])
        gt = random_rows(rng, length, rng.integers(0, 22), unit, mark_and_class)
        tracker = random_rows(rng, length, rng.integers(0, 22), unit, lambda: (0.5, -1, -1, -1))
        write_sequence(tmp_path, f"{number:02}", gt, tracker, length)
    assert_same(tmp_path, benchmark)


@pytest.mark.parametrize(("has_gt", "has_tracks"), [(True, False), (False, True), (False, False)])
def test_an_empty_side(tmp_path, has_gt, has_tracks):
    rows = [[1, 1, 0, 0, 5, 5, 1, 1, 1], [2, 4, 0, 0, 5, 5, 1, 1, 1]]
    write_sequence(tmp_path, "only", rows * has_gt, rows * has_tracks, 3)
    assert_same(tmp_path, "MOT17")


def mask_rows(label_maps, class_of):
    """MOTS's rows of the labels above 0."""
    return [
        [
            frame,
            label,
            class_of(label),
            *labels.shape,
            mask.encode(np.asfortranarray(labels == label))["counts"].decode(),
        ]
        for frame, labels in enumerate(label_maps, 1)
        for label in np.unique(labels[labels > 0]).tolist()
    ]


def test_seeded_masks(tmp_path):
    """Label 1 is an ignored region in the ground truth, and 2 a car. Few pixels give many ties."""
    rng = np.random.default_rng(0)
    for number in range(25):
        length = rng.integers(1, 15)
        gt = rng.integers(0, 7, (length, 3, 3)).repeat(2, axis=2)
        tracked = np.where(rng.random(gt.shape) < 0.2, rng.integers(0, 9, gt.shape), gt)
        tracked[length // 2 :] = rng.permutation(9)[tracked[length // 2 :]]
        rows = (
            mask_rows(gt, lambda label: {1: 10, 2: 1}.get(label, 2)),
            mask_rows(tracked, lambda label: 2 - (label == 5)),
        )
        write_sequence(tmp_path, f"{number:02}", *rows, length, " ")
    stats = assert_same(tmp_path, "MOTS").stats
    assert min(stats["IDSW"], stats["CLR_FP"], stats["CLR_FN"]) > 0


def test_seeded_kitti_mots(tmp_path):
    """Frames count from 0, the last may be empty, and the tracker's class 3 is not scored."""
    rng = np.random.default_rng(1)
    gt_folder, tracker_folder = tmp_path / "gt/label_02", tmp_path / "tracker"
    seqmap = ""
    for number in range(12):
        length = rng.integers(1, 15)
        gt = rng.integers(0, 7, (length, 3, 3)).repeat(2, axis=2)
        tracked = np.where(rng.random(gt.shape) < 0.2, rng.integers(0, 9, gt.shape), gt)
        tracked[length // 2 :] = rng.permutation(9)[tracked[length // 2 :]]
        sides = {
            gt_folder: mask_rows(gt, lambda label: 10 if label == 1 else 1 + label % 2),
            tracker_folder: mask_rows(tracked, lambda label: 3 if label == 8 else 1 + label % 2),
        }
        for folder, rows in sides.items():
            folder.mkdir(parents=True, exist_ok=True)
            lines = [" ".join(map(str, [frame - 1, *rest])) for frame, *rest in rows]
            (folder / f"{number:04}.txt").write_text("\n".join(lines))
        seqmap += f"{number:04} empty 000000 {length - number % 2:06}\n"
    (tmp_path / "gt/evaluate_mots.seqmap.val").write_text(seqmap)
    result = tracking.evaluate(tmp_path / "gt", tracker_folder)
    assert [each["name"] for each in result.per_class] == ["car", "pedestrian"]
    for key, expected in score_kitti_mots(tmp_path / "gt", tracker_folder).items():
        assert largest_difference(result.for_class(key), *expected) <= TOLERANCE
        assert min(expected[1][field] for field in ("IDSW", "CLR_FP", "CLR_FN")) > 0


def test_real_masks(tmp_path, real_data):
    """SA-V's annotators against SAM 2. MOTS forbids overlaps, so a smaller mask covers a larger."""
    sides = []
    for name in ("manual", "auto"):
        masklets = json.loads((real_data / f"video/sa-v/{name}.json").read_text())["masklet"][:12]
        label_maps = [np.zeros(masklets[0][0]["size"], np.uint8) for _ in masklets]
        for labels, rles in zip(label_maps, masklets, strict=True):
            for index in np.argsort(mask.area(rles))[::-1]:
                labels[mask.decode(rles[index]) > 0] = index + 1
        sides.append(mask_rows(label_maps, lambda _: 2))
    write_sequence(tmp_path, "video", *sides, 12, " ")
    assert 0 < assert_same(tmp_path, "MOTS").stats["HOTA"] < 1


def assert_same_videos(folder, dataset, results):
    by_class = score_videos(folder, dataset, results)
    result = tracking.evaluate(dataset, results, classes=by_class)
    for key, expected in by_class.items():
        assert largest_difference(result.for_class(key), *expected) <= TOLERANCE
    assert 0 < result.stats["HOTA"] < 1


def test_seeded_videos(tmp_path):
    """Masks overlap, some are empty or null, and a video may lack a class on either side."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 9, 12).tolist()

    def segmentation():
        pixels = np.asfortranarray(rng.random((2, 3)) < 0.6)
        return {"size": [2, 3], "counts": mask.encode(pixels)["counts"].decode()} if rng.random() < 0.8 else None

    def tracks():
        return [
            {"id": number, "video_id": video, "category_id": int(rng.integers(1, 4)), "score": 0.5, "iscrowd": 0}
            | {"segmentations": [segmentation() for _ in range(lengths[video])], "areas": [1] * lengths[video]}
            for number, video in enumerate(rng.integers(0, len(lengths), 60).tolist())
        ]

    videos = [
        {"id": key, "height": 2, "width": 3, "file_names": [f"v{key}/{frame}.jpg" for frame in range(length)]}
        for key, length in enumerate(lengths)
    ]
    categories = [{"id": key, "name": f"class {key}"} for key in (1, 2, 3)]
    assert_same_videos(tmp_path, {"videos": videos, "categories": categories, "annotations": tracks()}, tracks())


def test_real_videos(tmp_path, real_data):
    files = (real_data / f"video/sa-co/{name}.json" for name in ("gt", "pred"))
    assert_same_videos(tmp_path, *(json.loads(file.read_text()) for file in files))


def test_real_sequences(real_data):
    sequences = assert_same(real_data / "mot", "MOT15").sequences.values()
    assert [round(100 * fields["MOTA"], 1) for fields in sequences] == [52.6, 56.4]
    assert [round(100 * fields["IDF1"], 1) for fields in sequences] == [55.8, 64.5]


@pytest.mark.parametrize("seed", range(3))
def test_by_class(tmp_path, seed):
    """Class 6 is only tracked, 7 only in the ground truth, and 8 nowhere. An object's class may change."""
    rng, lengths, classes = np.random.default_rng(seed), {"a": 12, "b": 1, "c": 20}, range(1, 9)

    def sequences(choices):
        return {
            name: random_rows(rng, length, rng.integers(5, 22), 1, lambda: (1, rng.choice(choices)))
            for name, length in lengths.items()
        }

    gt, tracker = sequences([1, 1, 1, 2, 2, 3, 4, 5, 7]), sequences([1, 1, 1, 2, 2, 3, 4, 5, 6])
    for name, length in lengths.items():
        write_sequence(tmp_path, name, gt[name], tracker[name], length)
    result = tracking.evaluate(tmp_path / "gt", tmp_path / "tracker", classes=classes)
    by_class, averaged, pooled = score_classes(tmp_path / "reference", gt, tracker, lengths)
    for key in classes:
        assert largest_difference(result.for_class(key), *by_class[key]) <= TOLERANCE
    assert result.stats.keys() == averaged.keys()
    for field, value in (result.stats | result.per_threshold()).items():
        assert np.max(np.abs(value - averaged[field])) <= TOLERANCE, field
        assert abs(result.pooled[field] - np.mean(pooled[field])) <= TOLERANCE, field
    occurring = tracking.evaluate(tmp_path / "gt", tmp_path / "tracker", by_class=True)
    assert occurring.per_class == result.per_class[:7]


def random_frames(rng, num_gt, num_tracked, length):
    """Ids numbered with no gap, as TrackEval's metrics need. Few values of similarity, whose sums round."""
    gt, tracker = (
        [np.arange(count), *(rng.permutation(count)[: rng.integers(0, count + 1)] for _ in range(length))]
        for count in (num_gt, num_tracked)
    )
    values = rng.integers(0, 11, 3) / 10
    shapes = [(len(rows), len(columns)) for rows, columns in zip(gt, tracker, strict=True)]
    density = rng.choice([0.2, 1])
    matrices = [rng.choice(values, shape) * (rng.random(shape) < density) for shape in shapes]
    return gt, tracker, matrices


@pytest.mark.parametrize(
    ("num_gt", "num_tracked", "length"), [(3, 3, 20), (12, 20, 6), (20, 1, 3), (9, 9, 1), (3, 300, 1), (40, 35, 12)]
)
def test_similarity_matrices(num_gt, num_tracked, length):
    rng = np.random.default_rng(num_gt + num_tracked)
    for _ in range(25):
        threshold = rng.choice([0.3, 0.5, 1])
        frames = gt, tracker, matrices = random_frames(rng, num_gt, num_tracked, length)
        data = {
            "gt_ids": gt,
            "tracker_ids": tracker,
            "similarity_scores": matrices,
            "num_timesteps": len(gt),
            "num_gt_ids": num_gt,
            "num_tracker_ids": num_tracked,
            "num_gt_dets": sum(map(len, gt)),
            "num_tracker_dets": sum(map(len, tracker)),
        }
        ours = [
            tracking.hota(*frames),
            tracking.clear(*frames, threshold=threshold),
            tracking.identity(*frames, threshold=threshold),
        ]
        for scores, metric in zip(ours, metrics(threshold), strict=True):
            expected = metric.eval_sequence(data)
            assert scores.keys() == expected.keys()
            for field, value in expected.items():
                assert np.max(np.abs(scores[field] - value)) <= TOLERANCE, field


def test_thresholds():
    assert list(tracking.HOTA_THRESHOLDS) == metrics()[0].array_labels.tolist()
