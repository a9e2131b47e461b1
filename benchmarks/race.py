"""Race any COCO evaluators on the workloads, each run in a fresh process.

    python -m benchmarks.race WORK_DIR ours=python:hotcoco rust=PEERS/bin/python:hotcoco ref=python:pycocotools

An entrant is LABEL=INTERPRETER:MODULE. The one labelled `ours` imports this source tree. The others cannot see it,
because PyPI's Rust hotcoco has the same import name. Entrants take turns, and the medians are printed.

modes:
  files    two paths to the summary
  lists    the detections start as a list of dicts, as a validation loop has them
  records  `files`, and then dtMatches is read from every evalImgs record
  batches  torchvision's flow: evaluate() on eight images at a time, the evalImgs merged and assigned back
  singles  the same with one image at a time, which is torchvision's default
  steps    DETR's flow: as `batches`, calling _prepare, computeIoU and evaluateImg itself
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
OURS = "ours"
# An entrant takes no more turns once its runs add up to the first, or with their preparation to the second.
ENOUGH_SECONDS, ENOUGH_WAITING = 6, 12
MODES = ["files", "lists", "records", "batches", "singles", "steps"]


class Timing(NamedTuple):
    seconds: float
    mb: float | None = None
    digest: str | None = None
    summary_digest: str | None = None


class Entrant(NamedTuple):
    label: str
    python: str
    arguments: Sequence[str]
    sees_source: bool = False
    source: Path = HERE.parent

    def run(self) -> Any:
        """The JSON on the last line that a fresh process prints."""
        command = [self.python, *([] if self.sees_source else ["-I"]), *self.arguments]
        environment = os.environ | {"PYTHONPATH": str(self.source)}  # -I ignores this.
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise ChildProcessError(f"{self.label} failed with status {done.returncode}:\n{done.stderr[-2000:]}")
        return json.loads(done.stdout.splitlines()[-1])


def lap_entrant(label: str, python: str, module: str, work: Path, workload: str, mode: str) -> Entrant:
    arguments = [str(HERE / "lap.py"), module, str(work), workload, mode]
    return Entrant(label, python, arguments, sees_source=label == OURS)


def race(entrants: Sequence[Entrant], runs: int) -> dict[str, Timing]:
    """Each entrant's median time and memory."""
    laps: dict[str, list[Timing]] = {entrant.label: [] for entrant in entrants}
    waited = dict.fromkeys(laps, 0.0)
    for _ in range(runs):
        for entrant in entrants:
            own = laps[entrant.label]
            if sum(lap.seconds for lap in own) < ENOUGH_SECONDS and waited[entrant.label] < ENOUGH_WAITING:
                started = time.perf_counter()
                own.append(Timing(**entrant.run()))
                waited[entrant.label] += time.perf_counter() - started
    return {label: median(timings) for label, timings in laps.items()}


def median(timings: Sequence[Timing]) -> Timing:
    """Laps that disagree give all their digests, joined, which equals no steady entrant's."""
    peaks = [timing.mb for timing in timings if timing.mb is not None]
    digests = zip(*((timing.digest, timing.summary_digest) for timing in timings), strict=True)
    joined = ["/".join(sorted(set(filter(None, laps)))) or None for laps in digests]
    seconds = statistics.median(timing.seconds for timing in timings)
    return Timing(seconds, statistics.median(peaks) if peaks else None, *joined)


def parse_entrant(text: str, work: Path, workload: str, mode: str) -> Entrant:
    label, _, library = text.partition("=")
    python, _, module = library.rpartition(":")
    return lap_entrant(label, python, module, work, workload, mode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, metavar="WORK_DIR")
    parser.add_argument("entrants", nargs="+")
    parser.add_argument("--tasks", nargs="+", default=["bbox", "segm", "keypoints"], help="the workloads")
    parser.add_argument("--modes", nargs="+", default=["files"], choices=MODES)
    parser.add_argument("--runs", type=int, default=5, help="slow entrants run fewer times")
    arguments = parser.parse_args()
    print(f"{'task':11}{'mode':9}{'entrant':11}{'seconds':>9}{'peak MB':>9}  digest")
    for task in arguments.tasks:
        for mode in arguments.modes:
            entrants = [parse_entrant(text, arguments.work, task, mode) for text in arguments.entrants]
            for label, (seconds, mb, digest, _) in race(entrants, arguments.runs).items():
                print(f"{task:11}{mode:9}{label:11}{seconds:9.3f}{mb:9.0f}  {digest or '-'}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except ChildProcessError as error:
        sys.exit(str(error))
