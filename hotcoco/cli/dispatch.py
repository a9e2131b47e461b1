"""From the arguments to a command, and from its errors to an exit status.

Each command is a module with `register(commands)`, which adds its parser and sets `run`: a
function from the parsed arguments to the exit status. Errors are reported here, once.
"""

import argparse
import contextlib
import importlib
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import NoReturn

from hotcoco._utils.cores import THREADS_VARIABLE
from hotcoco._utils.errors import HotcocoWarning, InputError
from hotcoco._utils.inputs import tracks_inputs
from hotcoco._utils.progress import bars_enabled
from hotcoco._version import __version__
from hotcoco.cli.common import BAD_INPUT, add_traceback_flag
from hotcoco.cli.output import describe, print_error, print_output, print_traceback
from hotcoco.io.internal import remembering_pipes

# By task, as `hotcoco --help` lists them. A command's module has its name, and is imported only when it is needed.
COMMANDS = {
    "score a model": ["eval", "panoptic", "semantic", "track", "vos"],
    "understand the scores": ["report", "compare", "reconcile"],
    "check and convert datasets": ["check", "convert"],
    "switch from pycocotools": ["run", "parity"],
}
_MODULE_OF = {"eval": "evaluate"}

BUG = 70  # EX_SOFTWARE of sysexits.h.
PIPE_CLOSED = 141  # What a shell reports for a process that SIGPIPE ended.

# What the user can put right. A warning arrives as an error under `python -W error`.
_NOT_BUGS = (InputError, OSError, ModuleNotFoundError, MemoryError, Warning)

_EPILOG = f"""\
examples:
  hotcoco eval instances_val2017.json boxes.json --per-class
  hotcoco eval --help
  hotcoco run train.py --epochs 3

The exit status is 0 on success, 1 if a score fails its gate, 2 for bad input,
and {BUG} for a bug in hotcoco."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_error(f"{message} (see `{self.prog} --help`)")
        self.exit(BAD_INPUT)


def run_command(argv: Sequence[str] | None) -> int:
    """Run the command that the arguments name, report whatever stops it, and give the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For class names that the terminal's encoding lacks.
    words, arguments = sys.argv[1:] if argv is None else list(argv), argparse.Namespace(traceback=False)
    try:
        try:
            return _run(_parser(words[0] if words else None).parse_args(words, arguments))
        finally:
            print_output("", end="")  # Let a failure to write the help show here, and not at exit.
    except BrokenPipeError:
        return PIPE_CLOSED
    except Exception as error:
        return _report_failure(error, arguments.traceback)


def _report_failure(error: Exception, with_traceback: bool) -> int:
    if with_traceback:
        print_traceback(error)
    if isinstance(error, _NOT_BUGS):
        print_error(describe(error))
        return BAD_INPUT
    print_error(
        f"internal error: {type(error).__name__}: {describe(error)}. This is a bug in hotcoco {__version__}. "
        f"Please report it, with {'the traceback above' if with_traceback else 'the output of --traceback'}."
    )
    return BUG


def _parser(first_word: str | None) -> argparse.ArgumentParser:
    """Make the parser of the command that the first word names, or else of all commands."""
    parser = _Parser(
        prog="hotcoco",
        usage="%(prog)s COMMAND ...",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hotcoco {__version__}")
    add_traceback_flag(parser)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", prog="hotcoco", help=argparse.SUPPRESS)
    names = [name for group in COMMANDS.values() for name in group]
    for name in [first_word] if first_word in names else names:
        importlib.import_module(f"hotcoco.cli.{_MODULE_OF.get(name, name)}").register(commands)
    parser.description = _overview({name: command.description for name, command in commands.choices.items()})
    return parser


def _overview(summaries: dict[str, str | None]) -> str:
    width = max(map(len, summaries))
    paragraphs = ["Score detection, segmentation, pose and tracking models."]
    for task, names in COMMANDS.items():
        if lines := [f"  {name:<{width}}  {summaries[name]}" for name in names if name in summaries]:
            paragraphs.append("\n".join([f"{task}:", *lines]))
    return "\n\n".join(paragraphs)


@tracks_inputs
def _run(arguments: argparse.Namespace) -> int:
    """Run a command. Warnings wait for its end, where no bar or long table hides them. An error stands alone."""
    with warnings.catch_warnings(record=True) as caught, bars_enabled(), _threads(getattr(arguments, "threads", None)):
        arguments.caught = caught
        if getattr(arguments, "strict", False):  # Python's own settings must not open the gate.
            warnings.simplefilter("always", HotcocoWarning)
        with remembering_pipes():
            status: int = arguments.run(arguments)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        print_error(f"warning: {message}")
    return status


@contextlib.contextmanager
def _threads(count: int | None) -> Iterator[None]:
    before = os.environ.get(THREADS_VARIABLE)
    if count is not None:
        os.environ[THREADS_VARIABLE] = str(count)
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(THREADS_VARIABLE, None)
        else:
            os.environ[THREADS_VARIABLE] = before
