"""The `hotcoco` command.

Each command is a module with `register(commands)`, which adds its parser and sets `run`: a
function from the parsed arguments to the exit status. Bad input is reported here, once.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence

__all__ = ["main"]

COMMANDS = ("evaluate", "panoptic", "track", "parity", "run")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="hotcoco")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        importlib.import_module(f"hotcoco.cli.{name}").register(commands)
    arguments = parser.parse_args(argv)
    try:
        status: int = arguments.run(arguments)
    except (OSError, ValueError, TypeError, KeyError, ImportError) as error:
        print(f"hotcoco: {error}", file=sys.stderr)
        return 2
    return status
