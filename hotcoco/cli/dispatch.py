"""From the arguments to a command, and from its errors to an exit status.

Each command is a module with `register(commands)`, which adds its parser and sets `run`: a
function from the parsed arguments to the exit status. Bad input is reported here, once.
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
from hotcoco._utils.errors import message_of
from hotcoco._utils.progress import bars_enabled
from hotcoco._version import __version__
from hotcoco.cli.common import BAD_INPUT, print_error

COMMANDS = ("evaluate", "panoptic", "track", "parity", "run")

PIPE_CLOSED = 141  # What a shell reports for a process that SIGPIPE ended.

_EPILOG = """\
examples:
  hotcoco eval instances_val2017.json boxes.json --per-class
  hotcoco eval --help
  hotcoco run train.py --epochs 3

The exit status is 0 on success, 1 if a score is below its floor, and 2 for bad input."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_error(f"{message} (see `{self.prog} --help`)")
        self.exit(BAD_INPUT)


def run_command(argv: Sequence[str] | None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For class names that the terminal's encoding lacks.
    try:
        with _flushed():
            return _run(_parser().parse_args(argv))
    except BrokenPipeError:
        return PIPE_CLOSED
    except (OSError, ValueError, TypeError, LookupError, OverflowError, ImportError, MemoryError, Warning) as error:
        print_error(_describe(error))
        return BAD_INPUT


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hotcoco",
        description="Score detection, segmentation, pose and tracking models.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hotcoco {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        importlib.import_module(f"hotcoco.cli.{name}").register(commands)
    return parser


def _run(arguments: argparse.Namespace) -> int:
    """Warnings wait for the end, where neither a progress bar nor a long table hides them. An error stands alone."""
    with warnings.catch_warnings(record=True) as caught, bars_enabled(), _threads(getattr(arguments, "threads", None)):
        status: int = arguments.run(arguments)
    for warning in caught:
        print_error(f"warning: {warning.message}")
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


@contextlib.contextmanager
def _flushed() -> Iterator[None]:
    """Let a failure to write show here. Python would try again at exit, and print a complaint of its own."""
    try:
        yield
    finally:
        try:
            print(end="", flush=True)
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror if error.filename is None else f"{error.filename}: {error.strerror}"
    return "out of memory" if isinstance(error, MemoryError) else message_of(error)
