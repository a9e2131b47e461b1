"""The two plots that have a row for each class."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hotcoco.plot._axes import (
    LITERAL,
    Models,
    add_legend,
    draw_bars,
    font_size,
    inches_for,
    label,
    labels_to_show,
    new_axes,
    say_empty,
    size_in_points,
    write_beside,
)
from hotcoco.result import Result
from hotcoco.result.internal import named

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MATRIX_SHARE = 0.85  # Of the axes' size, once the names and the colour bar have taken theirs.
_POINTS_FOR_A_COUNT = 20


def bars_size(result: Models) -> tuple[float, float]:
    results = named(result).values()
    return 8.0, inches_for(sum(row["AP"] is not None for each in results for row in each.per_class))


def matrix_size(result: Result) -> tuple[float, float]:
    side = max(inches_for(sum(row["num_gt"] > 0 for row in result.per_class)) + 2.5, 7.0)
    return side + 1, side


def ap_by_class(result: Models, ax: Axes | None = None) -> Axes:
    """Draw a bar for each class that has objects, with their number, and the best class on top.

    Where not all names fit, evenly spaced ones show.

    Parameters
    ----------
    result : Result or dict of str to Result
        Several named results give a bar each for every class, in the order of the first one's AP.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes
        What was drawn on.
    """
    results = named(result)
    first = next(iter(results.values()))
    rows = sorted((row for row in first.per_class if row["AP"] is not None), key=lambda row: -row["AP"])
    ax = new_axes(bars_size(result)) if ax is None else ax
    ax.set(title="AP by class", xlabel="AP", ylabel="Class (number of objects)", xlim=(0, 1.08), yticks=[])
    if not rows:
        return say_empty(ax)
    points = size_in_points(ax)[1]
    shown = np.linspace(0, len(rows) - 1, labels_to_show(points, len(rows))).round().astype(int).tolist()
    size, is_dense = font_size(points, len(shown)), len(shown) < len(rows)
    lengths = [_aps(each, rows) for each in results.values()]
    bars = draw_bars(ax, lengths, 1.0 if is_dense else 0.75, linewidth=0, antialiased=not is_dense)
    names = [f"{label(rows[at]['name'])} ({rows[at]['num_gt']:,})" for at in shown]
    ax.set_yticks(shown, names, fontsize=size, **LITERAL)
    if len(bars) == 1 or labels_to_show(0.75 * points, len(bars) * len(rows)) == len(bars) * len(rows):
        for bar in (own[at] for own in bars for at in shown if not np.isnan(own[at].get_width())):
            write_beside(ax, bar, f"{bar.get_width():.3f}", font_size(points, len(bars) * len(shown)))
    margin = 0.6 * len(rows) / len(shown)
    ax.set_ylim(len(rows) - 1 + margin, -margin)
    remarks = [f"{len(shown)} of {len(rows):,} named"] if is_dense else []
    means = [each.stats["AP"] for each in results.values()]
    if len(results) == 1:
        ax.axvline(means[0], color="lightgrey", linewidth=1, zorder=0.5)
        remarks.insert(0, f"mean {means[0]:.3f}")
    else:
        texts = (f"{label(name)}: AP {mean:.3f}" for name, mean in zip(results, means, strict=True))
        add_legend(ax, list(zip(bars, texts, strict=True)))
    ax.set_title(f"AP by class ({', '.join(remarks)})" if remarks else "AP by class")
    return ax


def _aps(result: Result, rows: list[dict[str, Any]]) -> list[float]:
    ap_of = {row["id"]: row["AP"] for row in result.per_class if row["AP"] is not None}
    return [ap_of.get(row["id"], np.nan) for row in rows]


def confusion_matrix(result: Result, ax: Axes | None = None, *, score: float = 0.5, iou: float = 0.5) -> Axes:
    """Draw `Result.confusion_matrix`, with the count in each cell and a colour for its share of the row.

    A class without objects has no row, and one without objects and detections has no column. Where the counts of all
    classes do not fit, those most often confused with another show, and the rest are summed as "other".

    Parameters
    ----------
    result : Result
        An evaluation that kept its shapes.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    score : float, default 0.5
        Detections with a lower score are left out.
    iou : float, default 0.5
        The threshold for a match.

    Returns
    -------
    Axes
        What was drawn on.
    """
    cells = result.confusions(score, iou)
    all_names = [each["name"] for each in result.categories]
    background = len(all_names)
    shown = np.setdiff1d(np.append(cells["row"], cells["column"]), [background]).tolist()
    ax = new_axes(matrix_size(result)) if ax is None else ax
    points = _MATRIX_SHARE * min(size_in_points(ax))
    title = f"Confusion at score ≥ {score:g} and {result.similarity_name} {iou:g}"
    room = max(int(points / _POINTS_FOR_A_COUNT), 4)
    rest = []
    if len(shown) >= room:
        title += f"\nthe {room - 2} most confused of {len(shown):,} classes"
        shown, rest = _most_confused(cells, shown, background)[: room - 2], ["(other)"]
    names = [*(label(all_names[at]) for at in shown), *rest]
    counts = _matrix_of(cells, shown, background, size=len(names) + 1)
    names.append("(background)")
    rows = np.flatnonzero(counts.any(axis=1)).tolist() or [len(names) - 1]
    counts, totals = counts[rows], counts[rows].sum(axis=1)
    shares = counts / np.maximum(totals[:, None], 1)
    image = ax.imshow(np.ma.masked_equal(shares, 0), cmap="Blues", vmin=-0.1, vmax=1, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Share of the row", shrink=0.6).ax.set_ylim(0, 1)
    size, room_for_digits = font_size(points, len(names)), 1.5 * points / len(names)
    ax.set_xticks(range(len(names)), names, rotation=90, fontsize=size, **LITERAL)
    row_names = [f"{names[row]} ({total:,})" for row, total in zip(rows, totals.tolist(), strict=True)]
    ax.set_yticks(range(len(rows)), row_names, fontsize=size, **LITERAL)
    ax.set(title=title, xlabel="Detected as", ylabel="Ground truth (total of the row)", axisbelow=True)
    ax.grid(color="black", alpha=0.07)  # To lead the eye from a cell to its names.
    for row, column in np.argwhere(counts).tolist():
        text, colour = str(counts[row, column]), "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, text, ha="center", va="center", color=colour, size=min(size, room_for_digits / len(text)))
    return ax


def _most_confused(cells: dict[str, NDArray[np.int64]], used: list[int], background: int) -> list[int]:
    """The classes of the commonest confusions, each beside its partner, and then those with the most other errors."""
    confused: Counter[tuple[int, int]] = Counter()
    other_errors = Counter(dict.fromkeys(used, 0))
    for row, column, count in zip(*(cells[key].tolist() for key in ("row", "column", "count")), strict=True):
        first, second = sorted((row, column))
        if second == background:
            other_errors[first] += count
        elif first != second:
            confused[first, second] += count
    partners = [each for pair, _ in confused.most_common() for each in pair]
    return list(dict.fromkeys([*partners, *(each for each, _ in other_errors.most_common())]))


def _matrix_of(cells: dict[str, NDArray[np.int64]], shown: list[int], background: int, size: int) -> NDArray[np.int64]:
    """Give the shown classes a row and a column each. The others are summed after them, and the background is last."""
    places = np.full(background + 1, len(shown))
    places[shown] = range(len(shown))
    places[background] = size - 1
    matrix = np.zeros((size, size), np.int64)
    np.add.at(matrix, (places[cells["row"]], places[cells["column"]]), cells["count"])
    return matrix
