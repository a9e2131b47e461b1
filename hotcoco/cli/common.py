"""What the commands share."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from hotcoco._utils.errors import HotcocoWarning, InputError
from hotcoco.cli.output import describe, print_error, print_in_utf8, print_output
from hotcoco.io.internal import STANDARD_INPUT

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

BELOW_FLOOR, BAD_INPUT = 1, 2


class Failure(NamedTuple):
    """Why a command fails although it has its scores. With the status 0 it is only a note."""

    status: int
    message: str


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


def add_void_flag(parser: argparse.ArgumentParser, flag: str, meaning: str) -> None:
    """Add the flag that names the void label of label maps."""
    help_text = f"{meaning} (default: 255, unless the masks are black and white)"
    parser.add_argument(flag, metavar="N|none", type=_label_or_none, default="auto", help=help_text)


def _label_or_none(word: str) -> int | str | None:
    if word == "auto":
        return word
    try:
        return None if word.lower() == "none" else int(word)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a whole number or none, not {word!r}") from None


def add_output_flags(parser: argparse.ArgumentParser, *, markdown: bool = False) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the result as JSON, at full precision")
    if markdown:
        form.add_argument("--markdown", action="store_true", help="print a summary for a pull request")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if there is a warning")
    add_threads_flag(parser)


def _thread_count(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {word!r}")
    return int(word)


def require_one_standard_input(*paths: str | None) -> None:
    if paths.count(STANDARD_INPUT) > 1:
        raise InputError("only one of the files can come from standard input")
    if STANDARD_INPUT in paths and sys.stdin is None:
        raise InputError("standard input is closed")


def try_writing(write: Callable[[], object]) -> int:
    """Write what goes beside the scores, and give an exit status. A failure is printed, so that the rest goes on."""
    try:
        write()
    except OSError as error:
        print_error(describe(error))
        return BAD_INPUT
    return 0


def finish(
    arguments: argparse.Namespace, text: str, document: Callable[[], dict[str, Any]], failures: Sequence[Failure]
) -> int:
    """Print the text or the document, and then the failures. Give the exit status."""
    if arguments.json:
        contents, warnings = document(), warnings_of(arguments)
        text = json.dumps(contents | ({"warnings": warnings} if warnings else {}), indent=2, allow_nan=False)
    if getattr(arguments, "markdown", False):
        print_in_utf8(text)
    else:
        print_output(text)
    if arguments.strict and warnings_of(arguments):
        failures = [*failures, Failure(BELOW_FLOOR, "--strict: there are warnings")]
    for failure in failures:
        print_error(failure.message)
    return max((failure.status for failure in failures), default=0)


def warnings_of(arguments: argparse.Namespace) -> list[str]:
    """List the warnings about the input that the command has given so far."""
    return list(dict.fromkeys(str(each.message) for each in arguments.caught if each.category is HotcocoWarning))
