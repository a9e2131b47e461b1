"""Writing the plots as files, without pyplot and so without a display."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hotcoco._utils.errors import import_extra, naming_file, warn
from hotcoco._utils.files import FilePath
from hotcoco._utils.progress import progress
from hotcoco.plot import _classes, _curves
from hotcoco.result import Result

_DOTS_PER_INCH = 130


def save_all(result: Result, folder: FilePath) -> list[Path]:
    """Write the two plots of curves, the bars and the confusion matrix, each as `NAME.png` after its function.

    Parameters
    ----------
    result : Result
        What to draw.
    folder : path
        Where to write. It is made if it does not exist.

    Returns
    -------
    list of Path
        The files.
    """
    new_figure = import_extra("matplotlib.figure", "plot").Figure
    sizes: dict[Callable[[Result, Any], object], tuple[float, float]] = {
        _curves.precision_recall: _curves.SIZE,
        _curves.f1_by_score: _curves.SIZE,
        _classes.ap_by_class: _classes.bars_size(result),
    }
    if not result.has_shapes:
        warn("the confusion matrix is left out: it needs the boxes, masks or keypoints, which streaming does not keep")
    else:
        sizes[_classes.confusion_matrix] = _classes.matrix_size(result)
    paths = [Path(folder, f"{draw.__name__}.png") for draw in sizes]
    Path(folder).mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(record=True) as caught, progress("Plotting", len(paths), "plot") as advance:
        for (draw, size), path in zip(sizes.items(), paths, strict=True):
            figure = new_figure(figsize=size, layout="constrained")
            draw(result, figure.subplots())
            with naming_file(path):
                figure.savefig(path, dpi=_DOTS_PER_INCH)
            advance()
    _pass_on(caught)
    return paths


def _pass_on(caught: list[warnings.WarningMessage]) -> None:
    """matplotlib warns of each character that its font lacks. One warning stands for all those."""
    others = [each for each in caught if not str(each.message).startswith("Glyph ")]
    for each in others:
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    if len(others) < len(caught):
        warn("matplotlib's font lacks some characters of the class names. Set its `font.family` to one that has them.")
