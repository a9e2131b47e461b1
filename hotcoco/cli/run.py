"""`hotcoco run`: an unmodified program, with hotcoco in the place of pycocotools and similar packages.

The program gets a Python of its own, switched from the start. So `__main__`, `sys.argv`,
`sys.path`, tracebacks, signals and the exit status are Python's, with nothing to imitate.
"""

import argparse
import itertools
import os
import re
import signal
import sys
import sysconfig

from hotcoco._compat.switch import chosen_packages, pass_on
from hotcoco._compat.switch.finder import STAND_INS
from hotcoco._utils.errors import InputError
from hotcoco.cli.common import Commands, add_command

__all__ = ["register"]

EXAMPLES = """\
  hotcoco run train.py --epochs 3
  hotcoco run -m pytest tests/
  hotcoco run --only pycocotools,lvis train.py
  hotcoco run torchrun --nproc-per-node 8 train.py

It stands in for {packages}.
--only, given before the program, chooses some of them."""


def register(commands: Commands) -> None:
    summary = "run a Python program with hotcoco in the place of pycocotools and similar packages"
    parser = add_command(commands, "run", summary, EXAMPLES.format(packages=", ".join(STAND_INS)))
    parser.usage = "%(prog)s [--only PACKAGE,...] (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="...", help="what you would give to `python`")
    parser.prefix_chars = "\0"  # Every flag is the program's, so none may look like one of ours.
    parser.set_defaults(run=run, print_help=parser.print_help)


def run(arguments: argparse.Namespace) -> int:
    program, packages = _own_flags(arguments)
    if program[:1] in (["-h"], ["--help"]):
        arguments.print_help()
        return 0
    program = _as_python_takes_it(program)
    _check(program)
    environment = dict(os.environ)
    pass_on(environment, packages or STAND_INS)
    return _become([sys.executable, *program], environment)


def _own_flags(arguments: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Take off the flags that Python does not have, and return the program and the chosen packages."""
    program, packages = list(arguments.program), []
    while program and program[0].partition("=")[0] in ("--only", "--traceback"):
        flag, equals, value = program.pop(0).partition("=")
        if flag == "--traceback":
            arguments.traceback = True
        else:
            packages += chosen_packages((program.pop(0) if program and not equals else value).split(","))
    return program, packages


def _as_python_takes_it(program: list[str]) -> list[str]:
    """Drop a leading `python`, and find a command of this environment, such as `torchrun` or `yolo`."""
    if not program or program[0].startswith("-") or os.path.isfile(program[0]):
        return program
    if re.fullmatch(r"python[0-9.]*", program[0]):
        return program[1:]
    script = os.path.join(sysconfig.get_path("scripts"), program[0])
    is_runnable_folder = os.path.isfile(os.path.join(program[0], "__main__.py"))
    return [script, *program[1:]] if os.path.isfile(script) and not is_runnable_folder else program


def _check(program: list[str]) -> None:
    if not program:
        raise InputError("name a program: `hotcoco run script.py ARGS` or `hotcoco run -m module ARGS`")
    for flag in itertools.takewhile(lambda word: re.match("-[^cm]", word), program):
        if re.match("-[bBdiOPqsuvx]*[EIS]", flag):
            raise InputError(f"{flag} makes Python skip the switch: drop it, or call hotcoco.init_as()")


def _become(command: list[str], environment: dict[str, str]) -> int:
    """Replace this process with the command. Windows cannot, so there we wait for it."""
    if sys.platform != "win32":
        os.execve(command[0], command, environment)
    import subprocess

    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the program too, which decides.
    return subprocess.call(command, env=environment)
