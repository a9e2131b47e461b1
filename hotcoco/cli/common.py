"""What the commands share."""

import argparse
import json
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from hotcoco._io.files import STANDARD_INPUT
from hotcoco._utils.errors import InputError, naming_file
from hotcoco.cli.output import describe, print_error, print_output

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

BELOW_FLOOR, BAD_INPUT = 1, 2


def add_command(commands: Commands, name: str, summary: str, examples: str) -> argparse.ArgumentParser:
    """Add a command's parser, with examples under its help."""
    parser = commands.add_parser(
        name,
        description=summary,
        epilog=f"examples:\n{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_traceback_flag(parser)
    return parser


def add_traceback_flag(parser: argparse.ArgumentParser) -> None:
    # Without a default, a command's parser keeps the flag that came before the command.
    parser.add_argument("--traceback", action="store_true", default=argparse.SUPPRESS, help="show where an error arose")


def add_threads_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", metavar="N", type=_thread_count, help="use N threads (default: one for each core)")


def add_report_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of every command that prints scores."""
    parser.add_argument("--json", action="store_true", help="print the result as JSON, at full precision")
    parser.add_argument(
        "--fail-under",
        metavar="NAME=FLOOR",
        type=_floors,
        action="extend",
        default=[],
        help="exit with 1 if this score, as a fraction, is below the floor; repeat it, or separate several by commas",
    )
    add_threads_flag(parser)


def _thread_count(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {word!r}")
    return int(word)


def _floors(word: str) -> list[tuple[str, float]]:
    try:
        floors = [(name.strip(), float(floor)) for name, floor in (each.rsplit("=", 1) for each in word.split(","))]
    except ValueError:
        floors = []
    if not floors or not all(math.isfinite(floor) for _, floor in floors):
        raise argparse.ArgumentTypeError(f"expected NAME=FLOOR, such as AP=0.35, not {word!r}")
    return floors


def require_one_standard_input(*paths: str | None) -> None:
    if paths.count(STANDARD_INPUT) > 1:
        raise InputError("only one of the files can come from standard input")
    if STANDARD_INPUT in paths and sys.stdin is None:
        raise InputError("standard input is closed")


def write_file(write: Callable[[], object], path: str) -> int:
    """Write what goes beside the scores, and give an exit status. A failure is printed, so that the rest goes on."""
    try:
        with naming_file(path):
            write()
    except OSError as error:
        print_error(describe(error))
        return BAD_INPUT
    return 0


def report(
    arguments: argparse.Namespace,
    table: str,
    document: Callable[[], dict[str, Any]],
    scores: Mapping[str, float],
    *,
    undefined: float | None = -1.0,
) -> int:
    """Print the table or the document, and give the exit status. `scores` are what `--fail-under` may name."""
    print_output(json.dumps(document(), indent=2, allow_nan=False) if arguments.json else table)
    return max((_check_floor(name, floor, scores, undefined) for name, floor in arguments.fail_under), default=0)


def _check_floor(name: str, floor: float, scores: Mapping[str, float], undefined: float | None) -> int:
    if name not in scores:
        print_error(f"--fail-under: there is no score named {name!r}, only {', '.join(scores)}")
        return BAD_INPUT
    if scores[name] == undefined:
        print_error(f"--fail-under: {name} is undefined: the ground truth and the settings give it nothing to score")
        return BAD_INPUT
    if scores[name] >= floor:
        return 0
    if isinstance(scores[name], float) and scores[name] <= 1 < floor:
        print_error(f"--fail-under: scores are fractions, not percentages: did you mean {name}={floor / 100:g}?")
        return BAD_INPUT
    print_error(f"{name} is {scores[name]}, below its floor of {floor}")
    return BELOW_FLOOR
