"""`hotcoco run`: an unmodified program, with hotcoco in the place of pycocotools and similar packages.

The program gets a Python of its own, switched from the start. So `__main__`, `sys.argv`,
`sys.path`, tracebacks, signals and the exit status are Python's, with nothing to imitate.
"""

import argparse
import contextlib
import itertools
import os
import re
import sys
import sysconfig

from hotcoco._compat.switch import VERIFY_VARIABLE, chosen_packages, pass_on
from hotcoco._compat.switch.finder import STAND_INS
from hotcoco._utils.errors import InputError
from hotcoco.cli.child import wait_for
from hotcoco.cli.common import BAD_INPUT, BELOW_FLOOR, Commands, add_command
from hotcoco.cli.output import print_remarks

__all__ = ["register"]

EXAMPLES = """\
  hotcoco run train.py --epochs 3
  hotcoco run -m pytest tests/
  hotcoco run --only pycocotools,lvis train.py
  hotcoco run torchrun --nproc-per-node 8 train.py
  hotcoco run --verify evaluate.py

It stands in for {packages}.
--only, given before the program, chooses some of them.
--verify lets the real pycocotools repeat the calls of mask and COCOeval. The exit
status is then 1 on a difference, and 2 if nothing was checked."""

# On Windows, conda puts a command's script beside its .exe. pip zips it into the .exe, which Python can run.
_ENDINGS_OF_COMMANDS = ("", "-script.py", ".exe")


def register(commands: Commands) -> None:
    summary = "run a Python program with hotcoco in the place of pycocotools and similar packages"
    parser = add_command(commands, "run", summary, EXAMPLES.format(packages=", ".join(STAND_INS)))
    parser.usage = "%(prog)s [--only PACKAGE,...] [--verify] (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="...", help="what you would give to `python`")
    parser.prefix_chars = "\0"  # Every flag is the program's, so none may look like one of ours.
    parser.set_defaults(run=run, verify=False, print_help=parser.print_help)


def run(arguments: argparse.Namespace) -> int:
    program, packages = _own_flags(arguments)
    if program[:1] in (["-h"], ["--help"]):
        arguments.print_help()
        return 0
    program = _as_python_takes_it(program)
    _check(program)
    environment = dict(os.environ)
    pass_on(environment, packages or STAND_INS)
    command = [sys.executable, *program]
    if arguments.verify:
        if packages and "pycocotools" not in packages:
            raise InputError("--verify checks the calls of pycocotools, which --only leaves out")
        return _verify(command, environment)
    if sys.platform == "win32":  # It cannot replace a process with another.
        return wait_for(command, environment)
    os.execve(command[0], command, environment)


def _own_flags(arguments: argparse.Namespace) -> tuple[list[str], list[str]]:
    """Take off the flags that Python does not have, and return the program and the chosen packages."""
    program, packages = list(arguments.program), []
    while program and program[0].partition("=")[0] in ("--only", "--traceback", "--verify"):
        flag, equals, value = program.pop(0).partition("=")
        if flag != "--only":
            if equals:
                raise InputError(f"{flag} takes no value")
            setattr(arguments, flag.removeprefix("--"), True)
        else:
            packages += chosen_packages((program.pop(0) if program and not equals else value).split(","))
    return program, packages


def _as_python_takes_it(program: list[str]) -> list[str]:
    """Drop a leading `python`, and find a command of this environment, such as `torchrun` or `yolo`."""
    if not program or program[0].startswith("-") or os.path.isfile(program[0]):
        return program
    if re.fullmatch(r"python[0-9.]*(\.exe)?", program[0]):
        return program[1:]
    if os.path.isfile(os.path.join(program[0], "__main__.py")):
        return program
    for ending in _ENDINGS_OF_COMMANDS:
        script = os.path.join(sysconfig.get_path("scripts"), program[0] + ending)
        if os.path.isfile(script):
            return [script, *program[1:]]
    return program


def _check(program: list[str]) -> None:
    if not program:
        raise InputError("name a program: `hotcoco run script.py ARGS` or `hotcoco run -m module ARGS`")
    for flag in itertools.takewhile(lambda word: re.match("-[^cm]", word), program):
        if re.match("-[bBdiOPqsuvx]*[EIS]", flag):
            raise InputError(f"{flag} makes Python skip the switch: drop it, or call hotcoco.init_as()")


def _verify(command: list[str], environment: dict[str, str]) -> int:
    import tempfile

    from hotcoco._compat.switch.verify.findings import Summary, Verdict
    from hotcoco._compat.switch.verify.referee import Referee, RefereeError

    with contextlib.closing(Referee()) as referee:  # Without pycocotools, stop before the long work.
        try:
            version = referee.version()
        except RefereeError as error:
            raise InputError(str(error)) from None
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        status = wait_for(command, environment | {VERIFY_VARIABLE: folder})
        summary = Summary.of(folder)
    print_remarks(summary.text(version))
    if status:
        return status
    if summary.total(Verdict.DIFFERENT):
        return BELOW_FLOOR
    return 0 if summary.total(Verdict.IDENTICAL) else BAD_INPUT
