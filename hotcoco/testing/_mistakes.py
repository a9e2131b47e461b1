"""Mistakes in the user's function: an exception that is no answer, and a call of hotcoco under its own name.

Both sides of `assert_same` would make the mistake alike, and so agree without having compared anything.
"""

import contextlib
import inspect
import opcode
import os
import sys
import sysconfig
from collections.abc import Iterator
from types import FrameType, TracebackType

from hotcoco._compat.switch.finder import STAND_INS

_NEVER_ANSWERS = (NameError, ImportError, SyntaxError, FileNotFoundError)
_DROP_INS = ("hotcoco.coco", "hotcoco.cocoeval", "hotcoco.mask", "hotcoco.lvis.lvis", "hotcoco.lvis.eval")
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


@contextlib.contextmanager
def direct_calls() -> Iterator[set[str]]:
    """Collect the modules of hotcoco's drop-ins that other code calls in this thread."""
    called: set[str] = set()

    def on_call(frame: FrameType, *_: object) -> None:
        if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # The body of a module or a class.
            return
        module = frame.f_globals.get("__name__")
        if module in _DROP_INS and _package_of(frame.f_back) != "hotcoco":
            called.add(module)
        elif _package_of(frame) in STAND_INS and sys.modules.keys().isdisjoint(_DROP_INS):
            sys.settrace(before)  # The real work has begun, and watching would slow it down.

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield called
    finally:
        sys.settrace(before)


def _steps(step: TracebackType | None) -> Iterator[TracebackType]:
    while step is not None:
        yield step
        step = step.tb_next


def _is_under_test(step: TracebackType) -> bool:
    return _package_of(step.tb_frame) in (*STAND_INS, "hotcoco")


def _package_of(frame: FrameType | None) -> str:
    return "" if frame is None else str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_in_a_library(step: TracebackType) -> bool:
    path = str(step.tb_frame.f_globals.get("__file__"))
    # Packages may also be installed for one user, or in the environment that this one builds on.
    return path.startswith(_LIBRARY_FOLDERS) or not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def _is_raise_statement(step: TracebackType) -> bool:
    instruction = step.tb_frame.f_code.co_code[step.tb_lasti : step.tb_lasti + 1]
    return instruction == bytes([opcode.opmap["RAISE_VARARGS"]])
