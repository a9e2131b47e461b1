"""The two plots that have a curve for each class."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.options import distinct_ids
from hotcoco._geometry import coco_defaults
from hotcoco.plot._axes import add_legend, label, new_axes, say_empty
from hotcoco.result import Result, _classes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (9.0, 5.0)
_MOST_NAMED = 10  # The colours in matplotlib's cycle.
_SCORE_STEPS = 501


def precision_recall(
    result: Result, ax: Axes | None = None, *, iou: float | None = None, category_ids: Iterable[Any] | None = None
) -> Axes:
    """Each class's interpolated precision against recall, and their mean. Up to ten classes are named.

    `iou` is one of the evaluation's thresholds, by default the nearest to 0.5. `category_ids` chooses the classes.
    """
    lane, chosen = result._data.settings.lane_at(iou), _chosen(result, category_ids)
    ax = new_axes(SIZE) if ax is None else ax
    ax.set(title=f"Precision and recall {_at(result, lane)}", xlabel="Recall", ylabel="Precision", xlim=(0, 1))
    precision = result._curves.precision[lane, :, :, 0, -1].T[list(chosen)]
    entries = _draw_curves(ax, coco_defaults.recall_thresholds(), precision, list(chosen.values()))
    if not entries:
        return say_empty(ax)
    add_legend(ax, entries)
    return ax


def f1_by_score(
    result: Result, ax: Axes | None = None, *, iou: float | None = None, category_ids: Iterable[Any] | None = None
) -> Axes:
    """Each class's F1 against the score threshold, their mean, and its peak. The arguments are `precision_recall`'s."""
    lane, chosen = result._data.settings.lane_at(iou), _chosen(result, category_ids)
    ax = new_axes(SIZE) if ax is None else ax
    sweeps = [sweep for at in chosen if (sweep := _classes.sweep_of(result._data, at, lane))]
    thresholds = _thresholds(sweeps)
    ax.set(title=f"F1 {_at(result, lane)}", xlabel="Score threshold", ylabel="F1", xlim=thresholds[[0, -1]])
    f1 = np.array([_f1_at(sweep, thresholds) for sweep in sweeps])
    entries = _draw_curves(ax, thresholds, f1, list(chosen.values()))
    if not entries:
        return say_empty(ax)
    if (mean := f1.mean(axis=0)).any():
        best = len(mean) - 1 - mean[::-1].argmax()
        (peak,) = ax.plot(thresholds[best], mean[best], "o", color="black", clip_on=False, zorder=4)
        entries.append((peak, f"best: {mean[best]:.3f} at {thresholds[best]:.4g}"))
    add_legend(ax, entries)
    return ax


def _chosen(result: Result, category_ids: Iterable[Any] | None) -> dict[int, str]:
    """The names of the chosen classes that have ground truth, by position."""
    rows = result.per_class
    positions = range(len(rows)) if category_ids is None else map(result._data.class_at, distinct_ids(category_ids))
    return {position: label(rows[position]["name"]) for position in positions if rows[position]["num_gt"]}


def _at(result: Result, lane: int) -> str:
    settings = result._data.settings
    return f"at {settings.geometry.similarity_name} {settings.iou_thrs[lane]:.3g}"


def _thresholds(sweeps: list[_classes.Sweep]) -> NDArray[np.float64]:
    """From 0 to 1, and wider for scores that are not probabilities. Each class's best one is among them."""
    scores = np.concatenate([[0.0, 1.0], *(sweep.score for sweep in sweeps)])
    scores = scores[np.isfinite(scores)]
    best = np.array([sweep.score[sweep.f1.argmax()] for sweep in sweeps if len(sweep.f1)])
    return np.union1d(np.linspace(scores.min(), scores.max(), _SCORE_STEPS), best[np.isfinite(best)])


def _f1_at(sweep: _classes.Sweep, thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.append(0.0, sweep.f1)[np.searchsorted(-sweep.score, -thresholds, side="right")]


def _draw_curves(
    ax: Axes, x: NDArray[np.float64], curves: NDArray[np.float64], names: list[str]
) -> list[tuple[Any, str]]:
    """Gives the legend's entries."""
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    ax.set_ylim(0, 1.02)
    ax.grid(alpha=0.3)
    entries: list[tuple[Any, str]]
    if len(names) <= _MOST_NAMED:
        entries = [(ax.plot(x, curve, linewidth=1.3)[0], name) for curve, name in zip(curves, names, strict=True)]
    else:
        alpha = max(min(2.5 / len(names) ** 0.55, 0.6), 0.03)
        lines = LineCollection(
            [np.column_stack([x, curve]) for curve in curves], color="C0", linewidth=0.7, alpha=alpha
        )
        ax.add_collection(lines)
        entries = [(Line2D([], [], color="C0", linewidth=0.7), "each class")]
    if len(names) > 1:
        (mean,) = ax.plot(x, curves.mean(axis=0), color="black", linewidth=2.2, zorder=3)
        entries.append((mean, f"mean of {len(names):,} classes"))
    return entries
