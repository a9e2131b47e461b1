"""Starting a fresh Python for a parity check, with the real packages or switched, whatever this one is."""

import json
import os
import sys
from typing import NamedTuple

from hotcoco._compat.switch import STARTUP_FOLDER, UNSWITCHED_VARIABLE, VERIFY_VARIABLE, pass_on
from hotcoco._compat.switch.finder import HOME, STAND_INS

_BOOTSTRAP = (
    "import importlib, json, sys; sys.path[:] = json.loads(sys.argv[1]); importlib.import_module(sys.argv[2]).main()"
)


class Raised(NamedTuple):
    """An exception, in a form that a process without its class can read."""

    types: list[str]  # The names of its class, and of that one's bases.
    message: str

    @classmethod
    def of(cls, error: BaseException) -> "Raised":
        return cls([kind.__name__ for kind in type(error).__mro__], str(error))

    def __str__(self) -> str:
        return f"{self.types[0]}: {self.message}"


def python_running(module: str) -> list[str]:
    """Give the command that calls a module's `main`, and finds the modules that this process finds."""
    search_path = [os.fspath(entry) for entry in (*sys.path, HOME)]
    return [sys.executable, "-c", _BOOTSTRAP, json.dumps(search_path), module]


def environment(*, is_switched: bool) -> dict[str, str]:
    """Give this process's environment variables, with all five packages switched, or none."""
    variables = dict(os.environ)
    variables.pop(VERIFY_VARIABLE, None)
    variables.pop(UNSWITCHED_VARIABLE, None)
    if is_switched:
        pass_on(variables, STAND_INS)
        return variables
    search_path = variables.get("PYTHONPATH", "").split(os.pathsep)
    variables["PYTHONPATH"] = os.pathsep.join(entry for entry in search_path if entry != STARTUP_FOLDER)
    variables[UNSWITCHED_VARIABLE] = "1"
    return variables
