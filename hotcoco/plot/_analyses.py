"""The plots of `hotcoco.analysis`: the types of error, calibration, and a comparison."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hotcoco import analysis
from hotcoco._utils.tables import cell
from hotcoco.plot._axes import (
    LITERAL,
    Entries,
    Models,
    add_legend,
    draw_bars,
    inches_for,
    label,
    line_style,
    new_axes,
    objects,
    say_empty,
    write_beside,
)
from hotcoco.result import Result
from hotcoco.result.internal import named

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CLASSES_SHOWN = 10


def errors(result: Models, ax: Axes | None = None, *, foreground: float = 0.5, background: float = 0.1) -> Axes:
    """Draw the AP that each type of error costs, and how many there are of it.

    Parameters
    ----------
    result : Result or dict of str to Result
        Several named results give a bar each for every type.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    foreground, background : float
        As for `hotcoco.analysis.errors`.

    Returns
    -------
    Axes
        What was drawn on.
    """
    results = named(result)
    found = [analysis.errors(each, foreground=foreground, background=background) for each in results.values()]
    types, similarity = list(found[0].counts), next(iter(results.values())).similarity_name
    ax = new_axes((8.0, inches_for(len(types) * len(found)))) if ax is None else ax
    ax.set(title=f"Errors at {similarity} {foreground:g}", xlabel="AP gained without them (and their number)")
    if all(each.stats["AP"] is None for each in found):
        return say_empty(ax)
    bars = draw_bars(ax, [[each.stats[kind] or 0.0 for kind in types] for each in found])
    for own, each in zip(bars, found, strict=True):
        for bar, count in zip(own, each.counts.values(), strict=True):
            write_beside(ax, bar, f"{bar.get_width():.3f} ({count:,})", 9)
    ax.set_yticks(range(len(types)), types)
    ax.set(xlim=(0, 1.25 * max(ax.get_xlim()[1], 0.01)), ylim=(len(types) - 0.4, -0.6))
    texts = (_about(name, f"AP {cell(each.stats['AP'])}") for name, each in zip(results, found, strict=True))
    add_legend(ax, list(zip(bars, texts, strict=True)))
    return ax


def calibration(result: Models, ax: Axes | None = None, *, min_score: float | None = None, bins: int = 10) -> Axes:
    """Draw a reliability diagram: each bin's precision against its mean score. On the diagonal the two agree.

    Parameters
    ----------
    result : Result or dict of str to Result
        Several named results give a line each. One result also has each bin's number of detections.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    min_score : float, optional
        Detections with a lower score are left out. The default is each model's threshold with the best F1.
    bins : int, default 10
        How many bins of equal width the scores fall into.

    Returns
    -------
    Axes
        What was drawn on.
    """
    found = {name: analysis.calibration(each, min_score=min_score, bins=bins) for name, each in named(result).items()}
    ax = new_axes((8.0, 5.0)) if ax is None else ax
    title = "Calibration, from the best threshold up" if min_score is None else f"Calibration, at score ≥ {min_score:g}"
    ax.set(title=title, xlabel="Mean score", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.08))
    ax.grid(alpha=0.3)
    entries: Entries = []
    for position, (name, each) in enumerate(found.items()):
        rows = [row for row in each.bins if row["count"]]
        scores, precisions = ([row[key] for row in rows] for key in ("score", "precision"))
        (line,) = ax.plot(scores, precisions, marker="o", **line_style(position))
        entries.append((line, _about(name, f"D-ECE {cell(each.stats['D-ECE'])}")))
        for row in rows if len(found) == 1 else ():
            place = row["score"], row["precision"]
            ax.annotate(f"{row['count']:,}", place, (0, 6), textcoords="offset points", ha="center", size=8)
    entries.append((ax.plot([0, 1], [0, 1], ":", color="grey", zorder=1)[0], "calibrated"))
    add_legend(ax, entries)
    return ax


def comparison(
    a: Result, b: Result, ax: Axes | None = None, *, names: tuple[str, str] = ("A", "B"), **options: Any
) -> Axes:
    """Draw b minus a with its interval, for each score and for the ten classes that moved most surely.

    A filled dot is a difference beyond the noise.

    Parameters
    ----------
    a, b : Result
        Two evaluations on the same ground truth, with the same settings.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    names : pair of str, default ("A", "B")
        What to call them.
    **options
        `resamples`, `confidence`, `seed` and `group_by`, as for `hotcoco.analysis.compare`.

    Returns
    -------
    Axes
        What was drawn on.
    """
    found = analysis.compare(a, b, **options)
    rows = [(key, row) for key, row in found.scores.items() if row["difference"] is not None]
    num_scores = len(rows)
    rows += [(f"{label(row['name'])} ({objects(row['num_gt'])})", row) for row in found.moved[:_CLASSES_SHOWN]]
    ax = new_axes((8.0, inches_for(len(rows)))) if ax is None else ax
    ax.set_title(f"{label(names[1])} minus {label(names[0])}", **LITERAL)
    ax.set_xlabel(f"Difference, with its {found.confidence * 100:g}% interval")
    if not rows:
        return say_empty(ax)
    if found.stats["low"] is None:
        ax.set_xlabel("Difference, from too little data for an interval")
    for at, (_, row) in enumerate(rows):
        has_interval = row["low"] is not None
        is_sure = has_interval and not row["low"] <= 0 <= row["high"]
        colour = "C0" if is_sure else "grey"
        if has_interval:
            ax.hlines(at, row["low"], row["high"], color=colour)
        ax.plot(row["difference"], at, "o", color=colour, markerfacecolor=colour if is_sure else "white")
    ax.axvline(0, color="black", linewidth=0.8, zorder=1)
    if len(rows) > num_scores:
        ax.axhline(num_scores - 0.5, color="lightgrey", linewidth=0.8)
    ax.set_yticks(range(len(rows)), [name for name, _ in rows], **LITERAL)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.3)
    return ax


def _about(name: str, text: str) -> str:
    return f"{label(name)}: {text}" if name else text
