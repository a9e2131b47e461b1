"""Calling the user's function in two fresh processes: one with the real packages, and one switched."""

import contextlib
import pickle
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from hotcoco._compat.switch import fresh
from hotcoco._compat.switch.finder import STAND_INS, is_stand_in
from hotcoco._compat.switch.fresh import Raised
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath
from hotcoco.testing import _mistakes, _recording
from hotcoco.testing._difference import failure_difference, first_difference
from hotcoco.testing._packing import pack, unpack
from hotcoco.testing._plain import plain
from hotcoco.testing._recording import Answer
from hotcoco.testing._references import missing_reference, require_real, version_of


class _Report(NamedTuple):
    """What a fresh process leaves for the one that started it."""

    answer: Answer
    trace: str = ""  # The traceback, if the function raised.
    is_mistake: bool = False
    problem: Exception | None = None  # Why there is no answer.


def same_difference(function: Callable[..., Any], args: Any, kwargs: Any, recorded: FilePath | None) -> str | None:
    """Give the first difference between the two sides' answers, or raise if there is nothing to compare."""
    if not callable(function):
        raise InputError(f"assert_same takes a function and its arguments, not a {type(function).__name__}")
    name = getattr(function, "__name__", "the function")
    try:
        job = pack((function, args, kwargs))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(f"{name} or its arguments cannot go to another process: {error}") from error

    if recorded is not None and not _recording.is_recording():
        difference = _difference_from(_recording.read_answer(recorded), name, job)
        remedy = f"If {name}() or its input has changed since, record it again with {_recording.RECORD_VARIABLE}=1."
        return difference and f"{difference}\n\nThe real package's answer is the one in {recorded}. {remedy}"
    expected = _real_answer(name, job)
    if recorded is not None:
        _recording.write_answer(recorded, expected)
    return _difference_from(expected, name, job)


def _difference_from(expected: Answer, name: str, job: bytes) -> str | None:
    reference = " and ".join(f"{package} {version}" for package, version in expected.versions.items())
    ours = _call(job, is_switched=True)
    if ours.problem is not None:
        if isinstance(ours.problem, ChildProcessError):
            return f"{name}(): with hotcoco, {ours.problem}"
        raise ours.problem
    found = ours.answer.outcome
    if isinstance(found, Raised):
        difference = failure_difference(expected.outcome, found, reference)
        if difference is not None:
            return f"{name}(): {difference}\n\n{ours.trace}"
    _require_an_answer(name, ours)
    if isinstance(found, Raised):
        return None
    if isinstance(expected.outcome, Raised):
        raise InputError(
            f"hotcoco accepts the input of {name}(), but {reference} refuses it ({expected.outcome}), "
            "so there is nothing to compare"
        )
    in_values = first_difference(expected.outcome, found)
    return None if in_values is None else in_values.describe(f"{name}()", reference)


def _real_answer(name: str, job: bytes) -> Answer:
    report = _call(job, is_switched=False)
    if isinstance(report.problem, ChildProcessError):
        raise InputError(f"{name}() has nothing to be compared with: with the real packages, {report.problem}")
    if report.problem is not None:
        raise report.problem
    _require_an_answer(name, report)
    if report.answer.outcome is None:
        raise InputError(f"{name}() returns None, so nothing was checked. Return the values to compare")
    return report.answer


def _require_an_answer(name: str, report: _Report) -> None:
    if report.is_mistake:
        raise InputError(f"{name}() fails by itself, so nothing was checked:\n\n{report.trace}")
    if not report.answer.versions:
        raise InputError(
            f"{name}() loads none of {', '.join(STAND_INS)}, so nothing was checked. "
            "Let it import them under those names, and not from hotcoco"
        )


def _call(job: bytes, *, is_switched: bool) -> _Report:
    environment = fresh.environment(is_switched=is_switched)
    if environment.get("PYTHONHASHSEED", "random") == "random":
        environment["PYTHONHASHSEED"] = "0"  # Both sides go through a set of strings in one order.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # A worker may still hold a file.
        Path(folder, "job").write_bytes(job)
        command = [*fresh.python_running(__name__), folder, "switched" if is_switched else "real"]
        with open(Path(folder, "printed"), "wb") as printed:
            streams: Any = {"stdin": subprocess.DEVNULL, "stdout": printed, "stderr": printed}
            status = subprocess.run(command, env=environment, check=False, **streams).returncode
        if Path(folder, "report").exists():
            report: _Report = pickle.loads(Path(folder, "report").read_bytes())
            return report
        last_words = Path(folder, "printed").read_bytes()[-2000:].decode(errors="replace")
    return _Report(Answer({}, None), problem=ChildProcessError(f"the process ended with status {status}\n{last_words}"))


def main() -> None:
    """Do the job in the fresh process."""
    folder, side = sys.argv[3:]
    del sys.argv[1:]
    try:
        report = _report(Path(folder, "job").read_bytes(), is_real=side == "real")
    except (ModuleNotFoundError, TypeError, InputError) as problem:
        report = _Report(Answer({}, None), problem=problem)
    Path(folder, "report").write_bytes(pickle.dumps(report))


def _report(job: bytes, *, is_real: bool) -> _Report:
    trace, is_mistake, is_unpacked = "", False, False
    called: set[str] = set()
    try:
        function, args, kwargs = unpack(job)
        is_unpacked = True
        with _mistakes.direct_calls() if is_real else contextlib.nullcontext(called) as called:
            outcome = function(*args, **kwargs)
    except Exception as error:
        package = str(getattr(error, "name", "")).partition(".")[0]
        if is_real and isinstance(error, ModuleNotFoundError) and package in STAND_INS and not sys.modules.get(package):
            raise missing_reference(package, error) from None
        outcome, trace = Raised.of(error), "".join(traceback.format_exception(error))
        is_mistake = not is_unpacked or _mistakes.is_mistake(error)
    else:
        outcome = plain(outcome)

    loaded = [package for package in STAND_INS if sys.modules.get(package)]
    for package in loaded:
        if is_real:
            require_real(package)
        elif not is_stand_in(sys.modules[package]):
            raise InputError(f"the function undoes hotcoco's switch of {package}, so nothing was checked")
    if loaded and called:
        raise InputError(
            f"the function calls {min(called)} itself, which would be compared with itself. "
            f"Let it import from {' or '.join(loaded)}, and not from hotcoco"
        )
    return _Report(Answer({package: version_of(package) for package in loaded}, outcome), trace, is_mistake)
