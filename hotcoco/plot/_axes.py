"""Making axes, and putting users' class names on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from hotcoco._utils.errors import import_extra
from hotcoco._utils.tables import one_line
from hotcoco.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Models: TypeAlias = Result | Mapping[str, Result]
Entries: TypeAlias = list[tuple[Any, str]]  # Of a legend: what was drawn, and its name.

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # So that a `$` in a name stays a `$`.
_LONGEST_LABEL = 32
_LARGEST_FONT, _SMALLEST_FONT = 10.0, 5.5
_LINE_HEIGHT = 1.25
_TALLEST_INCHES = 14.0


def new_axes(size: tuple[float, float], layout: str = "constrained") -> Axes:
    axes: Axes = import_extra("matplotlib.pyplot", "plot").subplots(figsize=size, layout=layout)[1]
    return axes


def inches_for(num_labels: int) -> float:
    """The height of a figure that has room for a list of names, up to a limit."""
    return min(2.5 + 0.2 * num_labels, _TALLEST_INCHES)


def size_in_points(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def labels_to_show(points: float, count: int) -> int:
    """All if they fit in the smallest font. If some must go anyway, few enough to read with ease."""
    room = int(points / (_SMALLEST_FONT * _LINE_HEIGHT))
    return count if count <= max(room, 4) else max(room // 2, 4)


def font_size(points: float, num_labels: int) -> float:
    return min(max(points / (max(num_labels, 1) * _LINE_HEIGHT), _SMALLEST_FONT), _LARGEST_FONT)


def label(name: str) -> str:
    """One printable line. A long name loses its middle, since similar names often differ only at the end."""
    name = one_line(name)
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}"


def objects(count: int) -> str:
    return f"{count:,} object{'' if count == 1 else 's'}"


def line_style(position: int) -> dict[str, Any]:
    """Tell one model's line from the others', by more than its colour."""
    return {"color": f"C{position}", "linestyle": ("-", "--", "-.", ":")[position % 4]}


def draw_bars(ax: Axes, lengths: Sequence[Sequence[float]], height: float = 0.75, **style: Any) -> list[Any]:
    """Draw a row of horizontal bars, one bar for each model, and give each model's bars."""
    height /= len(lengths)
    return [
        ax.barh([row + (at - (len(lengths) - 1) / 2) * height for row in range(len(own))], own, height, **style)
        for at, own in enumerate(lengths)
    ]


def write_beside(ax: Axes, bar: Any, text: str, size: float) -> None:
    end = bar.get_width(), bar.get_y() + bar.get_height() / 2
    ax.annotate(text, end, (3, 0), textcoords="offset points", va="center", size=size)


def add_legend(ax: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """The names go in afterwards, because matplotlib leaves out one that starts with an underscore."""
    has_room_beside = ax.figure.figure.get_layout_engine() is not None
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if has_room_beside else {"loc": "best"}
    legend = ax.legend([artist for artist, _ in entries], ["name"] * len(entries), fontsize="small", **place)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, **LITERAL)


def say_empty(ax: Axes) -> Axes:
    ax.text(0.5, 0.5, "No ground truth to score", ha="center", va="center", transform=ax.transAxes)
    return ax
