"""Race hotcoco against its best peers, and print one Markdown table.

Missing workloads are made first, from $HOTCOCO_DATA. `detr` has a real detector's boxes, and the others have
synthetic detections. The ratio is the best peer's time over ours. Evaluations give the median of their runs, of which
a slow entrant has fewer, and the slowest peers get a part of the images. Single calls give their best turn.
Memory is the main process's peak, beside the least of any peer. The floor is the time to read the row's files and
touch each byte. The exit status is 1 if any digests differ or an entrant fails.
"""

import argparse
import sys
import time
from pathlib import Path

from benchmarks.make_workloads import add_workload_arguments, make_missing
from benchmarks.race import Entrant
from benchmarks.rows import PARTS, RACES, RUST, Row, Track

DEFAULT_PARTS = ["targets", "references", "others"]
HEADER = """\
| Row | Ours | Best peer | Its time | Ratio | Target | Our peak MB | Least peer MB | Floor | Digests equal |
| --- | --: | --- | --: | --: | --: | --: | --: | --: | --- |"""


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    value = seconds * scale
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:#.3g} {unit}"


def markdown(row: Row, target: float | None) -> str:
    label, peer = min(row.peers.items(), key=lambda item: item[1].seconds)
    ratio = peer.seconds / row.ours.seconds
    aim = "" if target is None else f"{target:g}x" if ratio >= target else f"{target:g}x **missed**"
    times = [duration(row.ours.seconds), label, duration(peer.seconds), f"{ratio:.2f}x", aim]
    least_mb = min((timing.mb for timing in row.peers.values() if timing.mb is not None), default=None)
    peaks = ["" if mb is None else f"{mb:.0f}" for mb in (row.ours.mb, least_mb)]
    floor = "" if row.floor is None else duration(row.floor.seconds)
    verdict = {True: "yes", False: "**no**", None: ""}[row.digests_equal]
    return f"| {' | '.join([row.name, *times, *peaks, floor, verdict])} |"


def holds_rust_hotcoco(python: str) -> bool:
    """With this project installed there instead, we would race ourselves."""
    program = "import hotcoco, importlib.util as util; print(int(not util.find_spec('hotcoco._kernels')))"
    try:
        return bool(Entrant(RUST, python, ["-c", program]).run())
    except OSError:
        return False


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_workload_arguments(parser)
    parser.add_argument("--rust", required=True, metavar="PYTHON", help="an interpreter with requirements-rust.txt")
    parser.add_argument("--torch", metavar="PYTHON", help="an interpreter with requirements-torch.txt, for streaming")
    parser.add_argument("--previous", type=Path, metavar="FOLDER", help="a built copy of the previous release")
    parser.add_argument("--full", action="store_true", help="give the slow peers all the images, which takes an hour")
    rows = "; ".join(f"{part} (which is {', '.join(names)})" for part, names in PARTS.items())
    parser.add_argument("--only", nargs="+", choices=[*PARTS, *RACES], metavar="ROW", help=f"some of: {rows}")
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="runs of each evaluation (default: 5)")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not holds_rust_hotcoco(arguments.rust):
        parser.error(f"{arguments.rust} does not import PyPI's Rust hotcoco")
    if "streaming" in (arguments.only or []) and not arguments.torch:
        parser.error("streaming needs --torch")
    chosen = [name for each in arguments.only or DEFAULT_PARTS for name in PARTS.get(each, [each])]
    arguments.only = [name for name in dict.fromkeys(chosen) if name != "streaming" or arguments.torch]
    return arguments


def print_rows(name: str, track: Track) -> list[str]:
    """Run one race, and return what went wrong."""
    problems, targets = [], iter(RACES[name].targets)
    try:
        for row in RACES[name].rows(track):
            print(markdown(row, next(targets, None)), flush=True)
            if row.digests_equal is False:
                others = ", ".join(f"{label} {timing.digest}" for label, timing in row.references.items())
                problems.append(f"{row.name}: the digests differ: ours {row.ours.digest}, {others}")
    except OSError as error:
        problems.append(f"{name}: {error}")
    return problems


def main() -> int:
    arguments = parse_arguments()
    workloads = [workload for name in arguments.only if (workload := RACES[name].workload)]
    make_missing(arguments.work, workloads, arguments.images, arguments.seed)
    track = Track(arguments.work, arguments.rust, arguments.torch, arguments.previous, arguments.runs, arguments.full)
    print(HEADER, flush=True)
    started = time.monotonic()
    problems = [problem for name in arguments.only for problem in print_rows(name, track)]
    print(f"\nThe races took {(time.monotonic() - started) / 60:.1f} minutes.", file=sys.stderr)
    for problem in problems:
        print(f"\n{problem}", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
