"""Rows of scores as text, as HTML and as strict JSON, for the results of every family."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

Cells: TypeAlias = Sequence[Sequence[str]]
"""The header, then the rows. The first column holds names, and the others numbers."""

_WIDEST_COLUMN = 48  # A longer text runs over in its own row, and does not pad all the others.


def cell(value: Any) -> str:
    """A score to three places, a dash for an undefined one, and anything else as it is."""
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def percent_cells(rows: Iterable[Iterable[Any]], places: int = 2) -> Cells:
    """Print scores, which are the floats, as percentages. One that is None or negative is undefined."""

    def text(value: Any) -> str:
        if isinstance(value, float):
            return "-" if value < 0 else f"{100 * value:.{places}f}"
        return cell(value)

    return [[text(value) for value in row] for row in rows]


def signed(change: float | None) -> str:
    """Print a change in a score, which needs its sign and one more place."""
    return "-" if change is None else f"{change:+.4f}"


def text_table(rows: Cells) -> str:
    names, *columns = zip(*([one_line(text) for text in row] for row in rows), strict=True)
    padded = [[name + gap for name, gap in zip(names, column_gaps(names), strict=True)]]
    padded += [[gap + text for text, gap in zip(column, column_gaps(column), strict=True)] for column in columns]
    return "\n".join(map("  ".join, zip(*padded, strict=True)))


def one_line(text: str) -> str:
    """With a space for each line break, tab, terminal code or other character that does not print."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def column_gaps(column: Sequence[str]) -> list[str]:
    """Give the spaces that make each text as wide on a terminal as its column."""
    widths = [terminal_width(text) for text in column]
    widest = max((width for width in widths if width <= _WIDEST_COLUMN), default=0)
    return [" " * (widest - width) for width in widths]


def terminal_width(text: str) -> int:
    """Count the columns that a line takes on a terminal: two for a wide character, and none for an accent."""
    if text.isascii():
        return len(text)
    letters = (each for each in unicodedata.normalize("NFC", text) if unicodedata.category(each) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(each) in ("W", "F") else 1 for each in letters)


def html_table(rows: Cells, caption: str) -> str:
    """The classes keep a notebook from reading a name with `$` in it as a formula."""
    from html import escape

    header, *body = (
        "<tr>" + "".join(f"<{tag}>{escape(one_line(text))}</{tag}>" for text in row) + "</tr>"
        for row, tag in zip(rows, ["th"] + ["td"] * (len(rows) - 1), strict=True)
    )
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>'
        f"<thead>{header}</thead><tbody>{''.join(body)}</tbody></table>"
    )


def distinct_names(keys: Iterable[Any]) -> list[str]:
    """Write keys as text. Where two would read the same, as 1 and "1" do, the one that was no text names its type."""
    keys = list(keys)
    taken = {key for key in keys if isinstance(key, str)}
    names = []
    for key in keys:
        name = str(key)
        while name in taken and not isinstance(key, str):
            name += f" ({type(key).__name__})"
        taken.add(name)
        names.append(name)
    return names


def strict_json(value: Any) -> Any:
    """A copy that `json` reads back equal. JSON has no NaN or infinity, so those become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return dict(zip(distinct_names(value), map(strict_json, value.values()), strict=True))
    if isinstance(value, list | tuple):
        return [strict_json(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
