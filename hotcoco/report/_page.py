"""From results to the page: what its templates and scripts are given, and writing it."""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from hotcoco import analysis
from hotcoco._utils.errors import InputError, import_extra
from hotcoco._utils.files import FilePath, write_file
from hotcoco._utils.inputs import tracks_inputs
from hotcoco._utils.progress import progress
from hotcoco._utils.table_files import csv_contents
from hotcoco._utils.tables import one_line, strict_json
from hotcoco._version import __version__
from hotcoco.io.internal import photos
from hotcoco.report import _gallery, _text
from hotcoco.report._model import Choices, LeftOut, Model, chart_data, rivalry, study
from hotcoco.result import Result
from hotcoco.result.internal import named

_FEW_OBJECTS = 10  # Below this, a class's scores are mostly chance.
_WORST_LISTED = 20


@tracks_inputs
def write(
    results: Result | Mapping[str, Result],
    path: FilePath,
    *,
    images: FilePath | None = None,
    title: str | None = None,
    findings: Iterable[analysis.Finding] | None = None,
    score: float | None = None,
    slice_by: str | Iterable[str] | Mapping[str, Any] = (),
    max_images: int = 120,
    resamples: int = 1000,
    seed: int = 0,
    group_by: str | Callable[[dict[str, Any]], Any] | None = None,
) -> Path:
    """Write a report on one model or several, as one HTML file that needs no server and no network.

    Parameters
    ----------
    results : Result or dict of str to Result
        One result, or several by the models' names. Several must share their ground truth and settings.
    path : path
        The file to write. Its folder is made if it does not exist.
    images : path, optional
        The folder that holds the images' `file_name`. Nothing outside it is read. Without it, shapes are drawn on
        blank frames.
    title : str, optional
        The page's heading.
    findings : list of Finding, optional
        The `findings` of `hotcoco.analysis.check`, to show among the doubts about the data.
    score : float, optional
        The threshold at which errors are counted and drawn. The default is each model's threshold with the best F1.
    slice_by : str, list of str or dict, optional
        Keys of the image records to slice by, besides crowding and image size. A dict maps a heading to anything
        that `hotcoco.analysis.slices` takes.
    max_images : int, default 120
        How many images the gallery holds at most. More images share the same room, so each is less sharp.
    resamples : int, default 1000
        How many resamples of the images the intervals come from.
    seed : int, default 0
        That of the resamples.
    group_by : str or function, optional
        Which images count as one for the intervals, as for `hotcoco.analysis.interval`.

    Returns
    -------
    Path
        The file.

    Raises
    ------
    InputError
        If the results cannot be compared, `images` is not a folder, or `path` is one of the inputs.
    OSError
        If the file cannot be written.

    Notes
    -----
    The gallery holds the worst images, overall and for each class, and those with a doubted label or the most changes.
    It stops early once the shapes take 3.5 MB. An image shows at most 300 detections and 300 objects, the errors first,
    and says so if it has more. A crowd, or an object that another detection has found, is dotted.

    An image gets a blank frame if its file is missing or broken, or if its `file_name` leads outside `images` by "..",
    an absolute path or a symbolic link. The folder itself may be a link.

    Examples
    --------
    >>> import tempfile
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     hotcoco.report.write(result, f"{folder}/report.html").name
    'report.html'
    """
    results, environment = named(results), _environment(import_extra("jinja2", "report"))
    folder = None if images is None else photos.photo_folder(images)
    if operator.index(max_images) < 0:
        raise InputError(f"max_images must be at least 0, not {max_images}")
    if not isinstance(slice_by, Mapping):
        slice_by = {key: key for key in ([slice_by] if isinstance(slice_by, str) else slice_by)}
    context = _numbers(results, Choices(score, slice_by, resamples, seed, group_by))
    models = context["models"]
    gallery = _gallery.gallery(models, context["rivalries"], folder, max_images)
    page = environment.get_template("templates/page.html").render(
        **context,
        title=title or "Evaluation report",
        findings=None if findings is None else list(findings),
        gallery=gallery,
        data=_script_data(models, gallery),
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_file(path, page.encode())
    return Path(path)


@functools.cache  # It keeps the compiled templates, for a program that writes a report after each epoch.
def _environment(jinja2: ModuleType) -> Any:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hotcoco.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: one_line(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(_text.FILTERS)
    environment.globals.update(version=__version__, few=_FEW_OBJECTS, error_types=_text.ERROR_TYPES, axis=_text.Axis)
    environment.globals.update(image_of=_gallery.image_of, change_kinds=_text.CHANGES)
    environment.globals["static"] = lambda name: environment.loader.get_source(environment, f"static/{name}")[0]
    return environment


def _numbers(results: Mapping[str, Result], choices: Choices) -> dict[str, Any]:
    """Study each model, the best first, and compare the best with each of the others."""
    names = sorted(results, key=lambda name: -results[name].stats["AP"])
    first, *others = (results[name] for name in names)
    rivalries, models = {}, []
    with progress("Analysing", len(names) + len(others), "step") as advance:
        for at, other in enumerate(others, 1):  # First, since it refuses results that do not agree.
            rivalries[at] = rivalry(other, first, choices)
            advance()
        for name in names:
            models.append(study(name or "The model", results[name].with_classes_of(*results.values()), choices))
            advance()
    records, classes = first.images, models[0].result.per_class
    errors = [model.errors for model in models if isinstance(model.errors, analysis.Errors)]
    return {
        "models": models,
        "rivalries": rivalries,
        "similarity": first.similarity_name,
        "settings": first.settings,
        "classes": classes,
        "num_objects": sum(row["num_gt"] for row in classes),
        "image_names": list(map(photos.title_of, records)),
        "worst": [_worst_images(model) for model in models],
        "costs": [each.stats[kind] for each in errors for kind in each.counts],
        "num_with_errors": np.count_nonzero(sum(map(_gallery.errors_by_image, models))),
        "chose_score": choices.score is not None,
    }


def _worst_images(model: Model) -> list[dict[str, Any]]:
    position_of = {record["id"]: at for at, record in enumerate(model.result.images)}
    rows = model.result.worst_images(_WORST_LISTED, model.threshold)
    return [row | {"position": position_of[row["image_id"]]} for row in rows]


def _script_data(models: list[Model], gallery: dict[int, Any]) -> Any:
    result = models[0].result
    classes = [
        {"id": str(row["id"]), "name": one_line(row["name"]), "objects": row["num_gt"]} for row in result.per_class
    ]
    return strict_json(
        {
            "numImages": len(result.images),
            "similarity": result.similarity_name,
            "few": _FEW_OBJECTS,
            "errorNames": {key: kind.name for key, kind in _text.ERROR_TYPES.items()},
            "changeNames": {key: kind.name for key, kind in _text.CHANGES.items()},
            "classes": classes,
            "models": [
                chart_data(model) | {"name": one_line(model.name), "issueLines": _issue_lines(model)}
                for model in models
            ],
            "images": [entry | {"position": at} for at, entry in gallery.items()],
        }
    )


def _issue_lines(model: Model) -> list[str]:
    """Give the header and the rows of the doubted labels as CSV, so that the page need only choose among them."""
    if isinstance(model.label_issues, LeftOut):
        return []
    table = model.label_issues.to_table()
    return [csv_contents([row]).decode() for row in (table, *zip(*table.values(), strict=True))]
