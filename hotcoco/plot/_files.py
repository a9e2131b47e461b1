"""Writing the plots as files, without pyplot and so without a display."""

import io
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hotcoco._utils.errors import import_extra, warn
from hotcoco._utils.files import FilePath, write_file, write_folder
from hotcoco._utils.inputs import tracks_inputs
from hotcoco._utils.progress import progress
from hotcoco.plot import _classes, _curves
from hotcoco.result import Result

_DOTS_PER_INCH = 130
# Threads that catch warnings at once restore each other's state, which leaves the process without warnings.
_ONE_AT_A_TIME = threading.Lock()


@tracks_inputs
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
    pictures = {}
    with (
        _ONE_AT_A_TIME,
        warnings.catch_warnings(record=True) as caught,
        progress("Plotting", len(sizes), "plot") as advance,
    ):
        for draw, size in sizes.items():
            figure = new_figure(figsize=size, layout="constrained")
            draw(result, figure.subplots())
            picture = io.BytesIO()
            figure.savefig(picture, format="png", dpi=_DOTS_PER_INCH)
            pictures[f"{draw.__name__}.png"] = picture.getvalue()
            advance()
    linked = [name for name in pictures if Path(folder, name).is_symlink()]  # These are written where they lead.
    for name in linked:
        write_file(Path(folder, name), pictures[name])
    write_folder(folder, {name: picture for name, picture in pictures.items() if name not in linked})
    _pass_on(caught)
    return [Path(folder, name) for name in pictures]


def _pass_on(caught: list[warnings.WarningMessage]) -> None:
    """matplotlib warns of each character that its font lacks. One warning stands for all those."""
    others = [each for each in caught if not str(each.message).startswith("Glyph ")]
    for each in others:
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    if len(others) < len(caught):
        warn("matplotlib's font lacks some characters of the class names. Set its `font.family` to one that has them.")
