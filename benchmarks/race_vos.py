"""Time `hotcoco.vos.evaluate` beside vos-benchmark, reading included and on the same cores, and compare their scores.

From the repository's root: python -m benchmarks.race_vos DATA

The workload has the size of DAVIS 2017's validation set: 30 sequences, 61 objects and 2,010 frames of 854x480 pixels,
as palette PNGs. Each object is one of the real ones in DATA/video/davis, with OSVOS's prediction, moved and mirrored.
"""

import argparse
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from vos_benchmark.benchmark import benchmark

from benchmarks.duels import report, take_turns
from hotcoco import vos
from hotcoco._utils.cores import thread_count

SEQUENCES = 30
FRAMES = 67
OBJECTS = [1, 2, 3, 1, 2, 1, 3, 2, 1, 5, 1, 2, 3, 1, 2, 1, 3, 1, 2, 5, 1, 2, 3, 1, 3, 1, 2, 1, 3, 2]
PALETTE = [level for index in range(256) for level in (index * 97 % 256, index, index * 31 % 256)]


def write(davis: Path, out: Path, num_sequences: int) -> None:
    """Write `out/gt` and `out/pred`."""
    for side, source in ("gt", "gt"), ("pred", "osvos"):
        rng = np.random.default_rng(0)  # Both sides move alike.
        tracks = [_masks(folder) for folder in sorted((davis / source).iterdir())]
        for index in range(num_sequences):
            labels = np.zeros((FRAMES, *tracks[0].shape[1:]), np.uint8)
            for label in range(1, OBJECTS[index % len(OBJECTS)] + 1):
                track = tracks[(index + label) % len(tracks)]
                there_and_back = np.r_[: len(track), len(track) - 1 : 0 : -1]
                masks = track[np.resize(there_and_back, FRAMES), :, :: rng.choice([1, -1])]
                labels[np.roll(masks, (rng.integers(-50, 50), rng.integers(-250, 250)), (1, 2))] = label
            folder = out / side / f"sequence{index:02d}"
            folder.mkdir(parents=True)
            for frame, pixels in enumerate(labels):
                image = Image.fromarray(pixels)
                image.putpalette(PALETTE)
                image.save(folder / f"{frame:05d}.png")


def _masks(folder: Path) -> NDArray[np.bool_]:
    return np.stack([np.asarray(Image.open(path)) > 0 for path in sorted(folder.glob("*.png"))])


def race(folder: Path, repeats: int, *, as_json: bool) -> None:
    """Report the times, the largest difference in an object's J or F, and the peak of hotcoco's objects and arrays."""
    gt, pred = str(folder / "gt"), str(folder / "pred")
    sides = {
        "vos-benchmark": lambda: benchmark([gt], [pred], num_processes=thread_count(), verbose=False),
        "hotcoco": lambda: vos.evaluate(gt, pred).per_class,
    }
    seconds, scores = take_turns(sides, repeats)
    *_, (expected,) = scores["vos-benchmark"]
    rows = scores["hotcoco"]
    if len(rows) != sum(len(j) for j, _ in expected.values()):
        raise SystemExit("the two sides have scored different objects")
    differences = [
        abs(row[name] - scores[row["object"]] / 100)
        for row in rows
        for name, scores in zip("JF", expected[row["sequence"]], strict=True)
    ]
    tracemalloc.start()
    vos.evaluate(gt, pred)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    report(seconds, max(differences), as_json=as_json, cores=thread_count(), peak_mb=peak / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of real annotations")
    parser.add_argument("--sequences", type=int, default=SEQUENCES)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write(arguments.data / "video/davis", Path(folder), arguments.sequences)
        race(Path(folder), arguments.repeats, as_json=arguments.json)


if __name__ == "__main__":
    main()
