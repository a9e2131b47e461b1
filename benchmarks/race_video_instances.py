"""Time track AP beside YouTube-VIS's own evaluator, or HOTA beside TrackEval, reading included, and compare scores.

The files are made up, at the size of YouTube-VIS 2019's validation set: 302 videos of 20 to 36 frames of 720p, one to
three objects in each, and ten results for each, as Mask2Former saves them.

From the repository's root: python -m benchmarks.race_video_instances
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hotcoco
from benchmarks.duels import report, take_turns
from hotcoco import mask, tracking
from hotcoco._compat.stand_ins import ytvos
from parity.trackeval_reference import largest_difference, save_videos, score_saved_videos
from parity.youtube_vis_reference import evaluated, reference

HEIGHT, WIDTH = 720, 1280
VIDEOS, CLASSES, RESULTS_OF_A_VIDEO = 302, 40, 10


def _blob(ellipse: NDArray[np.float64], random: np.random.Generator) -> dict[str, Any]:
    """Make the uncompressed RLE of an ellipse with a ragged outline."""
    x, y, half_width, half_height = ellipse
    columns = np.arange(max(int(x - half_width) + 1, 0), min(int(x + half_width), WIDTH))
    reach = half_height * np.sqrt(1 - ((columns - x) / half_width) ** 2) + 2
    edges = y + np.outer(reach, [-1, 1]) + random.integers(-1, 2, (len(columns), 2))
    ends = columns[:, None] * HEIGHT + edges.clip([1, 2], [HEIGHT - 2, HEIGHT - 1]).astype(int)
    return {"size": [HEIGHT, WIDTH], "counts": np.diff(ends.ravel(), prepend=0, append=HEIGHT * WIDTH).tolist()}


def _path(length: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Give an object's centre and half axes in each frame."""
    start = random.uniform([300, 200, 30, 30], [WIDTH - 300, HEIGHT - 200, 280, 220])
    return start + random.normal(0, [8, 4, 0.5, 0.5], (length, 4)).cumsum(axis=0)


def write_files(folder: Path, num_videos: int) -> tuple[str, str]:
    """Write ground truth with lists of counts, as YouTube-VIS has it, and results with compressed RLEs."""
    random = np.random.default_rng(0)
    videos: list[Any] = []
    objects: list[Any] = []
    results: list[Any] = []
    for video in range(1, num_videos + 1):
        length = int(random.integers(20, 37))
        names = [f"{video}/{5 * frame:05}.jpg" for frame in range(length)]
        videos.append({"id": video, "height": HEIGHT, "width": WIDTH, "length": length, "file_names": names})
        paths = [_path(length, random) for _ in range(random.choice([1, 2, 3], p=[0.4, 0.4, 0.2]))]
        # A video's objects are often of one class.
        classes = random.choice(random.integers(1, CLASSES + 1, 2), len(paths)).tolist()
        for path, category in zip(paths, classes, strict=True):
            masks = [_blob(ellipse, random) if random.random() < 0.9 else None for ellipse in path]
            areas = [each and sum(each["counts"][1::2]) for each in masks]
            labels = {"id": len(objects) + 1, "video_id": video, "category_id": category, "iscrowd": 0}
            boxes = [each and mask.toBbox(mask.frPyObjects(each, HEIGHT, WIDTH)).tolist() for each in masks]
            labels |= {"height": HEIGHT, "width": WIDTH, "length": length}
            objects.append(labels | {"segmentations": masks, "bboxes": boxes, "areas": areas})
        for rank in range(RESULTS_OF_A_VIDEO):
            aim = rank % len(paths)
            error = random.normal(0, 0.04 * (1 + rank), 4).clip(-0.5, 0.5) * paths[aim][0, [2, 3, 2, 3]]
            rles = mask.frPyObjects([_blob(ellipse + error, random) for ellipse in paths[aim]], HEIGHT, WIDTH)
            category = classes[aim] if random.random() < 0.5 else int(random.integers(1, CLASSES + 1))
            labels = {"video_id": video, "category_id": category, "score": random.random() / (1 + rank)}
            results.append(labels | {"segmentations": [each | {"counts": each["counts"].decode()} for each in rles]})
    categories = [{"id": number, "name": f"class {number}"} for number in range(1, CLASSES + 1)]
    paths = save_videos(folder, {"videos": videos, "categories": categories, "annotations": objects}, results)
    return str(paths[0]), str(paths[1])


def race_ap(gt: str, results: str, repeats: int) -> tuple[dict[str, float], float]:
    """Give each side's best seconds, and no difference: all must give the same twelve numbers."""
    package = reference()
    sides = {
        "reference": lambda: evaluated(package, gt, results).stats,
        "hotcoco.evaluate": lambda: hotcoco.evaluate(gt, results, protocol="youtube-vis").stats.values(),
        "YTVOSeval stand-in": lambda: evaluated(ytvos, gt, results).stats,
    }
    seconds, scores = take_turns(sides, repeats)
    if len(set(map(tuple, scores.values()))) > 1:
        raise SystemExit(f"the scores differ: {scores}")
    return seconds, 0.0


def race_hota(folder: Path, gt: str, results: str, repeats: int) -> tuple[dict[str, float], float]:
    """Give each side's best seconds, and the largest difference in any field of any class."""
    sides = {
        "trackeval": lambda: score_saved_videos(folder),
        "hotcoco": lambda: tracking.evaluate(gt, results, classes=range(1, CLASSES + 1)),
    }
    seconds, scores = take_turns(sides, repeats)
    differences = [
        largest_difference(scores["hotcoco"].for_class(key), *expected) for key, expected in scores["trackeval"].items()
    ]
    return seconds, float(np.max(differences))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hota", action="store_true", help="time HOTA, CLEAR and Identity, and not track AP")
    parser.add_argument("--videos", type=int, default=VIDEOS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(Path(folder), arguments.videos)
        if arguments.hota:
            outcome = race_hota(Path(folder), *files, arguments.repeats)
        else:
            outcome = race_ap(*files, arguments.repeats)
    report(*outcome, as_json=arguments.json)


if __name__ == "__main__":
    main()
