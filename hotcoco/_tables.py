"""Rows of scores as text, as HTML and as strict JSON, for the results of every family."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

Cells: TypeAlias = Sequence[Sequence[str]]
"""The header, then the rows. The first column holds names, and the others numbers."""


def cell(value: Any) -> str:
    """A score to three places, a dash for an undefined one, and anything else as it is."""
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def text_table(rows: Cells) -> str:
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)]) for name, *cells in rows)


def html_table(rows: Cells, caption: str) -> str:
    """The classes keep a notebook from reading a name with `$` in it as a formula."""
    from html import escape

    header, *body = (
        "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in row) + "</tr>"
        for row, tag in zip(rows, ["th"] + ["td"] * (len(rows) - 1), strict=True)
    )
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>'
        f"<thead>{header}</thead><tbody>{''.join(body)}</tbody></table>"
    )


def strict_json(value: Any) -> Any:
    """A copy that `json` reads back equal. JSON has no NaN or infinity, so those become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): strict_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(each) for each in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
