"""The two plots that have a curve for each class, or for each model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco.plot._axes import Entries, Models, add_legend, label, line_style, new_axes, objects, say_empty
from hotcoco.result import Curves
from hotcoco.result.internal import named

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (9.0, 5.0)
_MOST_NAMED = 10  # The colours in matplotlib's cycle.


class _Model(NamedTuple):
    name: str
    curves: Curves
    shown: NDArray[np.bool_]  # The classes that have objects.
    class_names: list[str]  # Of those.


def precision_recall(
    result: Models, ax: Axes | None = None, *, iou: float | None = None, category_ids: Iterable[Any] | None = None
) -> Axes:
    """Draw precision against recall, with the AP at that threshold in the legend.

    Parameters
    ----------
    result : Result or dict of str to Result
        One result gives a curve for each class, and their mean. Several named ones give the mean of each.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    iou : float, optional
        One of the evaluation's thresholds. The default is 0.5, or the nearest to it.
    category_ids : iterable, optional
        The classes to draw. Up to ten are named.

    Returns
    -------
    Axes
        What was drawn on.
    """
    models, where = _models(result, iou, category_ids)
    ax = _start(ax, title=f"Precision and recall {where}", xlabel="Recall", ylabel="Precision", xlim=(0, 1))
    if not models:
        return say_empty(ax)
    entries: Entries = []
    for position, model in enumerate(models):
        curves = model.curves
        precision, ap = curves.precision[model.shown], curves.ap[model.shown]
        if len(models) == 1:
            entries += _draw_classes(ax, model, curves.recall, precision, [f"AP {each:.3f}" for each in ap])
        if len(models) > 1 or len(ap) > 1:
            (line,) = ax.plot(curves.recall, precision.mean(axis=0), **_mean_style(position, len(models)))
            entries.append((line, f"{_mean_name(model, len(models))}: AP {ap.mean():.3f}"))
    add_legend(ax, entries)
    return ax


def f1_by_score(
    result: Models, ax: Axes | None = None, *, iou: float | None = None, category_ids: Iterable[Any] | None = None
) -> Axes:
    """Draw F1 against the score threshold, and mark the peak of the classes' mean.

    Parameters
    ----------
    result : Result or dict of str to Result
        One result gives a curve for each class, and their mean. Several named ones give the mean of each.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    iou : float, optional
        One of the evaluation's thresholds. The default is 0.5, or the nearest to it.
    category_ids : iterable, optional
        The classes to draw. Up to ten are named.

    Returns
    -------
    Axes
        What was drawn on.
    """
    models, where = _models(result, iou, category_ids)
    ax = _start(ax, title=f"F1 {where}", xlabel="Score threshold", ylabel="F1")
    if not models:
        return say_empty(ax)
    ax.set_xlim(min(model.curves.score[0] for model in models), max(model.curves.score[-1] for model in models))
    entries: Entries = []
    for position, model in enumerate(models):
        curves, style = model.curves, _mean_style(position, len(models))
        f1 = curves.f1[model.shown]
        if len(models) == 1:
            entries += _draw_classes(ax, model, curves.score, f1, [f"best {each:.3f}" for each in f1.max(axis=1)])
        if len(models) > 1 or len(f1) > 1:
            entries.append((ax.plot(curves.score, f1.mean(axis=0), **style)[0], _mean_name(model, len(models))))
        if best := curves.best:
            (peak,) = ax.plot(*best, "o", color=style["color"], clip_on=False, zorder=4)
            entries.append((peak, f"best: {best[1]:.3f} at {best[0]:.4g}"))
    add_legend(ax, entries)
    return ax


def _models(results: Models, iou: float | None, category_ids: Iterable[Any] | None) -> tuple[list[_Model], str]:
    """Give the models that have something to draw, and the words for the threshold."""
    chosen = list(category_ids) if isinstance(category_ids, Iterator) else category_ids
    models = []
    for name, result in named(results).items():
        curves, rows = result.curves(iou, category_ids=chosen), result.per_class
        shown, iou = curves.num_gt > 0, curves.iou  # Every model is drawn at the first one's threshold.
        if shown.any():
            models.append(_Model(name, curves, shown, [rows[at]["name"] for at in curves.class_index[shown]]))
    return models, f"at {result.similarity_name} {iou:.3g}"


def _start(ax: Axes | None, **properties: Any) -> Axes:
    ax = new_axes(SIZE) if ax is None else ax
    ax.set(ylim=(0, 1.02), **properties)
    ax.grid(alpha=0.3)
    return ax


def _mean_name(model: _Model, num_models: int) -> str:
    return label(model.name) if num_models > 1 else f"mean of {len(model.class_names):,} classes"


def _mean_style(position: int, num_models: int) -> dict[str, Any]:
    return {"linewidth": 2.2, "zorder": 3} | (line_style(position) if num_models > 1 else {"color": "black"})


def _draw_classes(
    ax: Axes, model: _Model, x: NDArray[np.float64], curves: NDArray[np.float64], remarks: list[str]
) -> Entries:
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    if len(curves) <= _MOST_NAMED:
        classes = zip(curves, model.class_names, model.curves.num_gt[model.shown], remarks, strict=True)
        return [
            (ax.plot(x, curve, linewidth=1.3)[0], f"{label(name)} ({objects(count)}): {remark}")
            for curve, name, count, remark in classes
        ]
    alpha = max(min(2.5 / len(curves) ** 0.55, 0.6), 0.03)
    lines = [np.column_stack([x, curve]) for curve in curves]
    ax.add_collection(LineCollection(lines, color="C0", linewidth=0.7, alpha=alpha))
    return [(Line2D([], [], color="C0", linewidth=0.7), "each class")]
