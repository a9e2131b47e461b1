"""`hotcoco run`: an unmodified program, with hotcoco in the place of pycocotools.

The program gets a Python of its own, switched from the start. So `__main__`, `sys.argv`,
`sys.path`, tracebacks, signals and the exit status are Python's, with nothing to imitate.
"""

import argparse
import itertools
import os
import re
import signal
import sys

from hotcoco._switch import pass_on
from hotcoco._utils.errors import InputError
from hotcoco.cli.common import Commands, add_command

__all__ = ["register"]

EXAMPLES = """\
  hotcoco run train.py --epochs 3
  hotcoco run -m pytest tests/
  hotcoco run -m torch.distributed.run --nproc-per-node 8 train.py"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "run", "run a Python program with hotcoco in the place of pycocotools", EXAMPLES)
    parser.usage = "%(prog)s (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="...", help="what you would give to `python`")
    parser.prefix_chars = "\0"  # Every flag is the program's, so none may look like one of ours.
    parser.set_defaults(run=run, print_help=parser.print_help)


def run(arguments: argparse.Namespace) -> int:
    program: list[str] = arguments.program
    if program[:1] == ["--traceback"]:  # Python has no such flag.
        arguments.traceback, program = True, program[1:]
    if program[:1] in (["-h"], ["--help"]):
        arguments.print_help()
        return 0
    _check(program)
    environment = dict(os.environ)
    pass_on(environment)
    return _become([sys.executable, *program], environment)


def _check(program: list[str]) -> None:
    if not program:
        raise InputError("name a program: `hotcoco run script.py ARGS` or `hotcoco run -m module ARGS`")
    for flag in itertools.takewhile(lambda word: re.match("-[^cm]", word), program):
        if re.match("-[bBdiOPqsuvx]*[EIS]", flag):
            raise InputError(f"{flag} makes Python skip the switch: drop it, or call hotcoco.init_as_pycocotools()")


def _become(command: list[str], environment: dict[str, str]) -> int:
    """Replace this process with the command. Windows cannot, so there we wait for it."""
    if sys.platform != "win32":
        os.execve(command[0], command, environment)
    import subprocess

    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the program too, which decides.
    return subprocess.call(command, env=environment)
