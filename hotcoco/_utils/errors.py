"""How the library reports bad input, a probable mistake, and a missing optional dependency."""

import contextlib
import importlib
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from types import FrameType, ModuleType

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_NAME_ON_PYPI = {"PIL": "pillow", "kornia_rs": "kornia-rs", "yaml": "pyyaml"}  # Where the imported name differs.
# Control codes but the line feed, the marks that reverse a line's direction, and the bytes of an undecodable file name.
_ACTS_ON_A_TERMINAL = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_COLLECTED: "ContextVar[list[HotcocoWarning] | None]" = ContextVar("collected", default=None)


class HotcocoWarning(UserWarning):
    """The input has a well-defined result, but is probably a mistake."""

    __module__ = "hotcoco"
    _check = ""  # The name of the check that gave it, if one did.


class InputError(ValueError):
    """A file, an annotation or an option cannot be used. The message says which, and why.

    Each subclass is also the built-in error that a program would catch for its case.
    """

    __module__ = "hotcoco"
    is_malformed_shape = False


class MissingFieldError(InputError, KeyError):
    """An annotation, an image or a category lacks a field that is needed."""

    __module__ = "hotcoco"
    __str__ = ValueError.__str__  # Without the quotes that a KeyError adds.


class InputTypeError(InputError, TypeError):
    """A value is of the wrong type."""

    __module__ = "hotcoco"


class InputLengthError(InputError, IndexError):
    """A list is too short."""

    __module__ = "hotcoco"


class InputOverflowError(InputError, OverflowError):
    """A number is too large."""

    __module__ = "hotcoco"


class InputMismatchError(InputError, AssertionError):
    """A file is not what its place calls for, or the results are for other images than the ground truth."""

    __module__ = "hotcoco"


class ContradictionError(InputError):
    """Input that contradicts itself, and that pycocotools scores all the same."""


class InputJSONError(InputError, json.JSONDecodeError):
    """A file is not valid JSON.

    Parameters
    ----------
    msg : str
        The file's name, and what is wrong with it.
    doc : str
        The text that was being parsed.
    pos : int
        Where in the text parsing failed.
    """

    __module__ = "hotcoco"


_STANDS_FOR: dict[type[Exception], type[InputError]] = {
    KeyError: MissingFieldError,
    TypeError: InputTypeError,
    IndexError: InputLengthError,
    OverflowError: InputOverflowError,
    AssertionError: InputMismatchError,
}
CONVERSION_ERRORS = (ValueError, KeyError, TypeError, IndexError, OverflowError, AssertionError)
"""What Python and NumPy raise for a value of the wrong form. Catch these only around a conversion of users' values."""


def input_error(cause: Exception, message: str) -> InputError:
    """Make an `InputError` that is also of the built-in type of its cause."""
    return next((kind for builtin, kind in _STANDS_FOR.items() if isinstance(cause, builtin)), InputError)(message)


def with_context(cause: Exception, context: str) -> InputError:
    """Make an `InputError` of a conversion's error, with a message that says where it arose."""
    is_bare_key = type(cause) is KeyError and " " not in str(cause)
    return input_error(cause, f"{context}: {f'it has no {cause}' if is_bare_key else message_of(cause)}")


@contextlib.contextmanager
def concerning(subject: str) -> Iterator[None]:
    """Say what an `InputError` is about, before its message."""
    try:
        yield
    except InputError as error:
        raise with_context(error, subject) from None


def message_of(error: BaseException) -> str:
    """Give `str(error)`, without the quotes that a KeyError adds."""
    return str(error.args[0]) if isinstance(error, KeyError) and error.args else str(error)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, as `repr` does."""
    return re.sub(_ACTS_ON_A_TERMINAL, lambda found: repr(found[0])[1:-1], text)


def warn(message: str, check: str = "") -> None:
    """Give a `HotcocoWarning` that points at the caller's line, however deep in the library we are."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warning = HotcocoWarning(printable(message))
    warning._check = check
    if (collected := _COLLECTED.get()) is not None:
        collected.append(warning)
        return
    warnings.warn(warning, stacklevel=level)


@contextlib.contextmanager
def collected_warnings() -> Iterator[list[HotcocoWarning]]:
    """List this thread's `HotcocoWarning`s, and do not give them. `catch_warnings` would act on all threads."""
    collected: list[HotcocoWarning] = []
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ModuleNotFoundError(
            f"{error.name} is missing. It comes with the [{extra}] extra: "
            f"run `pip install {_NAME_ON_PYPI.get(package, package)}`, "
            f'or `pip install ".[{extra}]"` in a clone of hotcoco',
            name=error.name,
        ) from None
