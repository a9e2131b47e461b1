"""Raising the very types that the imitated packages raise, for programs that look at an error's type or name."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from hotcoco._utils.errors import (
    InputError,
    InputLengthError,
    InputMismatchError,
    InputOverflowError,
    InputTypeError,
    MissingFieldError,
)

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_BUILTINS = {
    MissingFieldError: KeyError,
    InputTypeError: TypeError,
    InputLengthError: IndexError,
    InputOverflowError: OverflowError,
    InputMismatchError: AssertionError,
}


def as_builtin(error: InputError) -> Exception:
    """Give the built-in error with the same message. A malformed shape stays a `ValueError` as well."""
    kind = None if error.is_malformed_shape else _BUILTINS.get(type(error))
    return error if kind is None else kind(str(error)).with_traceback(error.__traceback__)


def raises_builtins(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Decorate a drop-in's method that reads input."""

    @functools.wraps(function)
    def wrapper(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        try:
            return function(*arguments, **options)
        except InputError as error:
            raise as_builtin(error) from error.__cause__

    return wrapper
