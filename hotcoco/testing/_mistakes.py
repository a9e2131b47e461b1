"""Telling a mistake in the user's function from an exception that is its answer.

Both sides of `assert_same` would make the mistake alike, and so agree without having compared anything.
"""

import opcode
import os
import sysconfig
from collections.abc import Iterator
from types import TracebackType

from hotcoco._compat.switch.finder import STAND_INS

_NEVER_ANSWERS = (NameError, ImportError, SyntaxError, FileNotFoundError)
_LIBRARY_FOLDERS = tuple(os.path.join(sysconfig.get_path(name), "") for name in ("stdlib", "purelib", "platlib"))


def is_mistake(error: Exception) -> bool:
    """An answer comes from a package under test, or from a `raise` statement of the user's own."""
    if isinstance(error, _NEVER_ANSWERS):
        return True
    steps = list(_steps(error.__traceback__))[1:]  # The first is ours, which called the function.
    for step in reversed(steps):  # A package may call the user's method, and either may call NumPy.
        if _is_under_test(step):
            return False
        if not _is_in_a_library(step):
            return isinstance(error, AssertionError) or not _is_raise_statement(step)
    return True


def _steps(step: TracebackType | None) -> Iterator[TracebackType]:
    while step is not None:
        yield step
        step = step.tb_next


def _is_under_test(step: TracebackType) -> bool:
    package = step.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    return package in STAND_INS or package == "hotcoco"


def _is_in_a_library(step: TracebackType) -> bool:
    return str(step.tb_frame.f_globals.get("__file__")).startswith(_LIBRARY_FOLDERS)


def _is_raise_statement(step: TracebackType) -> bool:
    instruction = step.tb_frame.f_code.co_code[step.tb_lasti : step.tb_lasti + 1]
    return instruction == bytes([opcode.opmap["RAISE_VARARGS"]])
