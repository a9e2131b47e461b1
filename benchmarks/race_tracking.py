"""Time `hotcoco.tracking.evaluate` beside TrackEval, reading included, and compare their scores.

From the repository's root: python -m benchmarks.race_tracking FOLDER
"""

import argparse
from pathlib import Path

from benchmarks.duels import report, take_turns
from hotcoco import tracking
from parity.trackeval_reference import largest_difference, score_folders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds gt/ and tracker/ in MOTChallenge's layout")
    parser.add_argument("--benchmark", default="MOT17")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    gt, tracker = arguments.folder / "gt", arguments.folder / "tracker"
    sides = {
        "trackeval": lambda: score_folders(gt, tracker, arguments.benchmark),
        "hotcoco": lambda: tracking.evaluate(gt, tracker, benchmark=arguments.benchmark),
    }
    seconds, scores = take_turns(sides, arguments.repeats)
    report(seconds, largest_difference(scores["hotcoco"], *scores["trackeval"]), as_json=arguments.json)


if __name__ == "__main__":
    main()
