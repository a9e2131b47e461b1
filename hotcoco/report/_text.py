"""How the templates write numbers and name errors, and where they put a value on a bar."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

_UNDEFINED = "\N{EN DASH}"


class ErrorType(NamedTuple):
    name: str
    meaning: str


ERROR_TYPES = {
    "Cls": ErrorType("Wrong class", "On an object, but with another class"),
    "Loc": ErrorType("Badly placed", "The right class, but too little overlap"),
    "Both": ErrorType("Class and place", "Only near an object of another class"),
    "Dupe": ErrorType("Duplicate", "A second detection of one object"),
    "Bkg": ErrorType("Background", "Where no object is labelled"),
    "Miss": ErrorType("Missed", "An object without a detection"),
    "FP": ErrorType("False positive", "A detection that matched nothing"),
}


class ChangeKind(NamedTuple):
    name: str
    is_of_best: bool  # Whether its detection is the best model's, or the other's.


CHANGES = {
    "newly_missed": ChangeKind("Newly missed", False),
    "newly_found": ChangeKind("Newly found", True),
    "new_false_positives": ChangeKind("New false positive", True),
    "fixed_false_positives": ChangeKind("Fixed false positive", False),
}


class Axis:
    """A range that holds 0 and all the values."""

    def __init__(self, values: Iterable[float | None]) -> None:
        known = [0.0, *(value for value in values if value is not None)]
        self.low, self.width = min(known), max(known) - min(known) or 1.0

    def at(self, value: float) -> str:
        """Give a value's place as a CSS percentage."""
        return f"{100 * (value - self.low) / self.width:.2f}%"


def _score(value: float | None) -> str:
    return _UNDEFINED if value is None else f"{value:.3f}"


def _signed(value: float | None) -> str:
    """Write a difference. A small one gets another digit, so that it does not read as none."""
    if value is None:
        return _UNDEFINED
    return f"{value:+.{4 if 0 < abs(value) < 0.001 else 3}f}".replace("-", "\N{MINUS SIGN}")


def _percent(value: float | None) -> str:
    return _UNDEFINED if value is None else f"{value:.0%}"


def _count(number: int, noun: str = "", plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 or not noun else plural or f'{noun}s'}".rstrip()


FILTERS: dict[str, Callable[..., str]] = {"score": _score, "signed": _signed, "percent": _percent, "number": _count}
