"""How the library reports a probable mistake, and a missing optional dependency."""

import importlib
import os
import sys
import warnings
from types import FrameType, ModuleType

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


class HotcocoWarning(UserWarning):
    """The input has a well-defined result, but is probably a mistake."""

    __module__ = "hotcoco"


def warn(message: str) -> None:
    """Give a `HotcocoWarning` that points at the caller's line, however deep in the library we are."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, HotcocoWarning, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is missing. It comes with the [{extra}] extra: "
            f'run `pip install ".[{extra}]"` in a clone of hotcoco, or `pip install {module.partition(".")[0]}`',
            name=error.name,
        ) from None


def with_context(error: Exception, context: str) -> Exception:
    """An error of the same type, which callers may be catching, whose message says where it arose."""
    detail = f"it has no {error}" if isinstance(error, KeyError) and " " not in str(error) else message_of(error)
    kind = next(
        kind for kind in type(error).__mro__ if kind.__module__ == "builtins" and "Unicode" not in kind.__name__
    )
    placed: Exception = kind(f"{context}: {detail}")
    return placed


class _Refused(ValueError, AssertionError):
    pass


class _Missing(ValueError, KeyError):
    __str__ = ValueError.__str__


class _TooShort(ValueError, IndexError):
    pass


class _WrongType(ValueError, TypeError):
    pass


class _TooLarge(ValueError, OverflowError):
    pass


_VALUE_ERROR_TWINS = {twin.__bases__[1]: twin for twin in (_Refused, _Missing, _TooShort, _WrongType, _TooLarge)}
BAD_INPUT = (ValueError, AssertionError, KeyError, IndexError, TypeError, OverflowError)


def as_value_error(error: Exception, message: str | None = None) -> Exception:
    """A ValueError that is also of the error's own type, which callers of pycocotools catch."""
    if isinstance(error, ValueError) and message is None:
        return error
    twin = next((twin for kind, twin in _VALUE_ERROR_TWINS.items() if isinstance(error, kind)), ValueError)
    return twin(message or message_of(error))


def message_of(error: BaseException) -> str:
    """`str(error)`, without the quotes that a KeyError adds."""
    return str(error.args[0]) if isinstance(error, KeyError) and error.args else str(error)
