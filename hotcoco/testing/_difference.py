"""Finding the first place where two values are not the same, to the bit.

The same means: of one type; for arrays, of one dtype, shape and memory order; for dicts, with the
same keys in the same order; for numbers, with the same bits, so that -0.0 is not 0.0 and a NaN is itself.
"""

import os
import reprlib
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._compat.switch.fresh import Raised

_EQUAL_BY_VALUE = (int, str, bytes, type(None), np.str_, np.bytes_)


@dataclass(frozen=True)
class Difference:
    """Where two values part, and what each holds there."""

    expected: str
    found: str
    path: tuple[Any, ...] = ()  # The keys and indices that lead there. An array's index is one tuple.

    def describe(self, name: str, reference: str = "pycocotools", other: str = "hotcoco") -> str:
        steps = "".join(f"[{_step_text(step)}]" for step in self.path)
        return f"{name}{steps}: {reference} has {self.expected}, {other} has {self.found}"


@dataclass(frozen=True)
class Parts:
    """A value of any other type: the name of its class, and what it holds."""

    kind: str
    contents: Any

    def __repr__(self) -> str:
        return f"{self.kind}({reprlib.repr(self.contents)})"


@dataclass(frozen=True)
class Digest:
    """Stands for an expected value that was too large to record."""

    text: str
    digest: str
    digest_of: Callable[[Any], str]


def first_difference(expected: Any, found: Any, tolerance: float = 0.0) -> Difference | None:
    """The first difference between two nests of dicts, lists, tuples, arrays and scalars, if there is one.

    Floats that are within a `tolerance` other than 0 count as the same.
    """
    if isinstance(expected, Digest):
        return _digest_difference(expected, found)
    if type(expected) is not type(found) or (isinstance(expected, Parts) and expected.kind != found.kind):
        return Difference(typed_text(expected), typed_text(found))
    if isinstance(expected, Parts):
        return first_difference(expected.contents, found.contents, tolerance)
    if isinstance(expected, _EQUAL_BY_VALUE):
        return None if expected == found else _unequal(repr(expected), repr(found))
    if isinstance(expected, np.generic) and expected.dtype != found.dtype:  # As for times in two units.
        return Difference(repr(expected), repr(found))
    if isinstance(expected, float | np.generic):
        if tolerance and abs(float(expected) - float(found)) <= tolerance:
            return None
        return _number_difference(expected, found)
    if isinstance(expected, np.ndarray):
        return _array_difference(expected, found, tolerance)
    if isinstance(expected, dict):
        return _key_difference(expected, found) or _first_of(expected, expected.values(), found.values(), tolerance)
    if isinstance(expected, list | tuple):
        if len(expected) != len(found):
            return Difference(f"{len(expected)} items", f"{len(found)} items")
        return _first_of(range(len(expected)), expected, found, tolerance)
    raise TypeError(f"cannot compare a {type(expected).__name__} exactly")


def failure_difference(expected: object, found: Raised, reference: str = "pycocotools") -> str | None:
    """Compare two calls of which ours has raised. The `except` that catches the reference's error must catch ours."""
    if not isinstance(expected, Raised):
        return f"{reference} returns, and hotcoco raises {found}"
    if expected.types[0] in found.types:
        return None
    return f"{reference} raises {expected.types[0]}, and hotcoco raises {found}"


def _first_of(
    steps: Iterable[Any], expected: Iterable[Any], found: Iterable[Any], tolerance: float = 0.0
) -> Difference | None:
    for step, one, other in zip(steps, expected, found, strict=True):
        if one is not other and (difference := first_difference(one, other, tolerance)):
            return replace(difference, path=(step, *difference.path))
    return None


def _digest_difference(expected: Digest, found: Any) -> Difference | None:
    digest = expected.digest_of(found)
    if digest == expected.digest:
        return None
    advice = "Only the digest is recorded: leave out `recorded` to see the values"
    return Difference(
        f"{expected.text} with the digest {expected.digest[:12]}",
        f"{typed_text(found)} with the digest {digest[:12]}. {advice}",
    )


def _number_difference(expected: float | np.generic, found: float | np.generic) -> Difference | None:
    one, other = (struct.pack("d", n) if isinstance(n, float) else n.tobytes() for n in (expected, found))
    if one == other:
        return None
    if str(expected) == str(found):  # Two NaNs.
        return Difference(f"{expected} (bytes {one.hex()})", f"{found} (bytes {other.hex()})")
    return Difference(str(expected), str(found))


def _array_difference(expected: NDArray[Any], found: NDArray[Any], tolerance: float) -> Difference | None:
    if _layout(expected) != _layout(found):
        return Difference(_layout_text(expected), _layout_text(found))
    if tolerance and expected.dtype.kind == "f":
        found = np.where(abs(expected - found) <= tolerance, expected, found)
    if expected.dtype.hasobject:
        return _first_of(np.ndindex(expected.shape), expected.astype(object).flat, found.astype(object).flat)
    if expected.tobytes() == found.tobytes():
        return None
    changed = np.frombuffer(expected.tobytes(), np.uint8) != np.frombuffer(found.tobytes(), np.uint8)
    index = tuple(map(int, np.unravel_index(changed.argmax() // expected.itemsize, expected.shape)))
    return _first_of([index], [expected[index]], [found[index]])


def _key_difference(expected: dict[Any, Any], found: dict[Any, Any]) -> Difference | None:
    if first_difference(list(expected), list(found)) is None:
        return None
    for key in expected:
        if key not in found:
            return Difference(reprlib.repr(expected[key]), "no such key", (key,))
    for key in found:
        if key not in expected:
            return Difference("no such key", reprlib.repr(found[key]), (key,))
    one, other = next(pair for pair in zip(expected, found, strict=True) if first_difference(*pair))
    return Difference(f"the key {typed_text(one)}", f"the key {typed_text(other)} in its place")


def _unequal(expected: str, found: str) -> Difference:
    """Long texts are shown from shortly before they part."""
    start = max(0, len(os.path.commonprefix([expected, found])) - 60)  # noqa: RUF071
    return Difference(expected[start : start + 120], found[start : start + 120])


def _layout(array: NDArray[Any]) -> tuple[object, ...]:
    return array.dtype, array.shape, array.flags.c_contiguous, array.flags.f_contiguous


def _layout_text(array: NDArray[Any]) -> str:
    order = "C-order" if array.flags.c_contiguous else "Fortran-order" if array.flags.f_contiguous else "strided"
    return f"a {order} {array.dtype} array of shape {array.shape}"


def typed_text(value: object) -> str:
    if isinstance(value, np.ndarray):
        return _layout_text(value)
    if isinstance(value, Parts):
        return f"{reprlib.repr(value.contents)} ({value.kind})"
    return f"{reprlib.repr(value)} ({type(value).__name__})"


def _step_text(step: object) -> str:
    if isinstance(step, tuple):
        return ", ".join(map(_step_text, step)) or "()"
    return repr(step.item() if isinstance(step, np.generic) else step)
