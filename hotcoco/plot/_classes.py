"""The two plots that have a row for each class."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hotcoco.plot._axes import (
    LITERAL,
    font_size,
    inches_for,
    label,
    labels_to_show,
    new_axes,
    say_empty,
    size_in_points,
)
from hotcoco.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MATRIX_SHARE = 0.85  # Of the axes' size, once the names and the colour bar have taken theirs.
_POINTS_FOR_A_COUNT = 20


def bars_size(result: Result) -> tuple[float, float]:
    return 8.0, inches_for(sum(row["AP"] is not None for row in result.per_class))


def matrix_size(result: Result) -> tuple[float, float]:
    side = max(inches_for(len(result.per_class)) + 2.5, 7.0)
    return side + 1, side


def ap_by_class(result: Result, ax: Axes | None = None) -> Axes:
    """A bar for each class with ground truth, the best on top. Where not all names fit, evenly spaced ones show."""
    rows = sorted((row for row in result.per_class if row["AP"] is not None), key=lambda row: -row["AP"])
    ax = new_axes(bars_size(result)) if ax is None else ax
    ax.set(title="AP by class", xlabel="AP", xlim=(0, 1.08), yticks=[])
    if not rows:
        return say_empty(ax)
    points = size_in_points(ax)[1]
    named = np.linspace(0, len(rows) - 1, labels_to_show(points, len(rows))).round().astype(int).tolist()
    size, is_dense = font_size(points, len(named)), len(named) < len(rows)
    scores = [row["AP"] for row in rows]
    ax.barh(range(len(rows)), scores, height=1.0 if is_dense else 0.75, linewidth=0, antialiased=not is_dense)
    ax.set_yticks(named, [label(rows[at]["name"]) for at in named], fontsize=size, **LITERAL)
    for at in named:
        ax.annotate(f"{scores[at]:.3f}", (scores[at], at), (3, 0), textcoords="offset points", va="center", size=size)
    ax.axvline(result.stats["AP"], color="lightgrey", linewidth=1, zorder=0.5)
    margin = 0.6 * len(rows) / len(named)
    ax.set_ylim(len(rows) - 1 + margin, -margin)
    remark = f", {len(named)} of {len(rows):,} named" if is_dense else ""
    ax.set_title(f"AP by class (mean {result.stats['AP']:.3f}{remark})")
    return ax


def confusion_matrix(result: Result, ax: Axes | None = None, *, score: float = 0.5, iou: float = 0.5) -> Axes:
    """`Result.confusion_matrix`, coloured by each cell's share of its row.

    Where not all classes fit, those most often confused with another show, and the rest are summed as "other".
    """
    counts, names = result.confusion_matrix(score, iou), [label(row["name"]) for row in result.per_class]
    ax = new_axes(matrix_size(result)) if ax is None else ax
    points = _MATRIX_SHARE * min(size_in_points(ax))
    title = f"Confusion at score ≥ {score:g} and {result._data.settings.geometry.similarity_name} {iou:g}"
    if (room := labels_to_show(points, len(counts))) < len(counts):
        shown = _most_confused(counts, room - 2)
        title += f"\nthe {len(shown)} most confused of {len(names):,} classes"
        counts, names = _with_rest_summed(counts, shown), [*(names[at] for at in shown), "(other)"]
    names.append("(background)")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = ax.imshow(np.ma.masked_equal(shares, 0), cmap="Blues", vmin=-0.1, vmax=1, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Share of the row", shrink=0.6).ax.set_ylim(0, 1)
    size = font_size(points, len(names))
    ax.set_xticks(range(len(names)), names, rotation=90, fontsize=size, **LITERAL)
    ax.set_yticks(range(len(names)), names, fontsize=size, **LITERAL)
    ax.set(title=title, xlabel="Detected as", ylabel="Ground truth")
    if points / len(names) < _POINTS_FOR_A_COUNT:
        ax.grid(color="black", alpha=0.07)  # To lead the eye from a cell to its names.
    else:
        ax.grid(False)
        for row, column in np.argwhere(counts).tolist():
            colour = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size="small")
    return ax


def _most_confused(counts: NDArray[np.int64], how_many: int) -> list[int]:
    """The classes of the commonest confusions, each beside its partner, and then those with the most other errors."""
    pairs = np.argwhere(np.triu(counts + counts.T, 1)[:-1, :-1])
    commonest = np.argsort(-(counts + counts.T)[tuple(pairs.T)], kind="stable")
    others = np.argsort(-(counts[-1] + counts[:, -1])[:-1], kind="stable")
    return list(dict.fromkeys([*pairs[commonest].ravel().tolist(), *others.tolist()]))[:how_many]


def _with_rest_summed(counts: NDArray[np.int64], shown: list[int]) -> NDArray[np.int64]:
    groups = np.full(len(counts), len(shown))
    groups[shown], groups[-1] = range(len(shown)), len(shown) + 1
    summed = np.zeros((len(shown) + 2,) * 2, np.int64)
    rows, columns = counts.nonzero()
    np.add.at(summed, (groups[rows], groups[columns]), counts[rows, columns])
    return summed
