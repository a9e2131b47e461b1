"""Which files a piece of work has read, so that `files` never writes over one of them.

The work is a command, or a call of a function with `@tracks_inputs`. Its inputs are the files that it reads, and those
that its arguments were read from. A file that the process read for some other purpose may be replaced.
"""

import contextlib
import functools
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


class _Paths(NamedTuple):
    """Paths as they were given. They are looked up only when a file is about to be replaced, which is rare."""

    working_directory: str
    paths: Sequence[str | os.PathLike[str]]


# The inputs of each piece of work that is under way, the outermost first.
_UNDER_WAY: ContextVar[tuple[list[_Paths], ...]] = ContextVar("inputs", default=())
# By the `id` of a dataset, a result or an analysis, for as long as it lives. Its pickles hold no paths.
_READ_FROM: dict[int, list[_Paths]] = {}


def note_inputs(paths: Sequence[str | os.PathLike[str]]) -> None:
    """Say that these files are read. Call it in the thread that began the work, and not in a pool's."""
    if not _UNDER_WAY.get():
        return
    try:
        working_directory = os.getcwd()
    except FileNotFoundError:  # It has been removed, so the paths are absolute.
        working_directory = ""
    _note([_Paths(working_directory, paths)])


def _note(found: list[_Paths]) -> None:
    for inputs in _UNDER_WAY.get():
        inputs.extend(found)


def tracks_inputs(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """Make each call a piece of work. What it makes remembers the inputs, for a later call that writes it."""

    @functools.wraps(function)
    def tracked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Returned:
        inputs: list[_Paths] = []
        token = _UNDER_WAY.set((*_UNDER_WAY.get(), inputs))
        try:
            for argument in (*args, *kwargs.values()):
                _note(_inputs_of(argument))
            returned = function(*args, **kwargs)
        finally:
            _UNDER_WAY.reset(token)
        _remember(args[0] if function.__name__ == "__init__" else returned, inputs)
        return returned

    return tracked


def _inputs_of(argument: object) -> list[_Paths]:
    """Several models come as a dict of results."""
    parts = argument.values() if isinstance(argument, dict) else [argument]
    return [paths for part in parts for paths in _READ_FROM.get(id(part), ())]


def _remember(returned: object, inputs: list[_Paths]) -> None:
    if not inputs or id(returned) in _READ_FROM:
        return
    with contextlib.suppress(TypeError):  # A number or a list has no weak references.
        weakref.finalize(returned, _READ_FROM.pop, id(returned), None)
        _READ_FROM[id(returned)] = inputs


def current_inputs() -> Iterator[str]:
    """Give the path of each file that the work under way has read so far."""
    for inputs in _UNDER_WAY.get()[:1]:
        for working_directory, paths in inputs:
            for path in paths:
                yield os.path.join(working_directory, os.fsdecode(path))
