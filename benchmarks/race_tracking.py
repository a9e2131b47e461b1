"""Time `hotcoco.tracking.evaluate` beside TrackEval, reading included, and compare their scores.

From the repository's root: python -m benchmarks.race_tracking FOLDER
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from hotcoco import tracking
from parity.trackeval_reference import largest_difference, score_folders

Value = TypeVar("Value")

TOLERANCE = 1e-12


def race(folder: Path, benchmark: str = "MOT17", repeats: int = 3) -> dict[str, float]:
    """Each side's best seconds on `folder/gt` and `folder/tracker`, and the largest difference in any field."""
    gt, tracker = folder / "gt", folder / "tracker"
    ours, theirs = [], []
    for _ in range(repeats):
        result = _timed(lambda: tracking.evaluate(gt, tracker, benchmark=benchmark), ours)
        expected = _timed(lambda: score_folders(gt, tracker, benchmark), theirs)
    return {"hotcoco": min(ours), "trackeval": min(theirs), "difference": largest_difference(result, *expected)}


def _timed(function: Callable[[], Value], seconds: list[float]) -> Value:
    start = time.perf_counter()
    value = function()
    seconds.append(time.perf_counter() - start)
    return value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds gt/ and tracker/ in MOTChallenge's layout")
    parser.add_argument("--benchmark", default="MOT17")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    row = race(arguments.folder, arguments.benchmark, max(1, arguments.repeats))
    summary = (
        f"hotcoco {row['hotcoco']:.3f} s, TrackEval {row['trackeval']:.2f} s: "
        f"{row['trackeval'] / row['hotcoco']:.1f}x, largest difference {row['difference']:.1e}"
    )
    print(json.dumps(row) if arguments.json else summary)
    if not row["difference"] <= TOLERANCE:
        raise SystemExit(f"the scores differ by {row['difference']:.1e}, which is more than {TOLERANCE}")


if __name__ == "__main__":
    main()
