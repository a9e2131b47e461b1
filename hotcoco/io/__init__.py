"""Datasets in any format: COCO, YOLO, Pascal VOC, DOTA, Open Images, CVAT and data frames."""

import dataclasses
import importlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hotcoco._data.arrays import BoxFormat
from hotcoco._data.dataset import AnyShape, Dataset, Names, ReadOptions
from hotcoco._utils.errors import InputError, InputTypeError, warn
from hotcoco._utils.files import FilePath
from hotcoco._utils.inputs import tracks_inputs
from hotcoco.io import _readers as readers
from hotcoco.io._formats import frames
from hotcoco.io._formats.coco import writer as coco
from hotcoco.io._formats.writing import Export, format_of_target, write_files
from hotcoco.io._names import with_names

__all__ = ["Dataset", "from_frame", "read", "to_coco", "write"]

_SHAPES = ("bbox", "segm", "keypoints", "obb")


@tracks_inputs
def read(
    source: object,
    format: str | None = None,
    *,
    images: FilePath | None = None,
    names: Names | None = None,
    split: str | None = None,
    gt: object = None,
    match_by: str | None = None,
    score_second: bool = False,
    image_labels: FilePath | None = None,
) -> Dataset:
    """Read ground truth or predictions. A source that has scores is read as predictions.

    Parameters
    ----------
    source : path, dict, list, COCO or data frame
        A file, a folder, or anything else that `hotcoco.evaluate` takes.
    format : {"coco", "yolo", "voc", "dota", "open-images", "cvat"}, optional
        Needed only where the source fits several.
    images : path, optional
        The folder of images, for the sizes that the source does not state.
    names : sequence of str, dict or path, optional
        The classes in the order of their numbers, or a file with a name on each line, or a data.yaml.
    split : str, optional
        Which part of a dataset to read. For YOLO the default is "val".
    gt : optional
        The ground truth that the source's predictions are for. They then get its ids, its classes and its sizes.
    match_by : {"id", "name"}, optional
        How to join the predictions to `gt`. The default is by id where both sides have ids.
    score_second : bool, default False
        Whether YOLO predictions have their score after the class, not last.
    image_labels : path, optional
        Open Images' file of verified image-level labels.

    Returns
    -------
    Dataset
        What `hotcoco.evaluate`, `StreamingEval` and `write` take.

    Raises
    ------
    InputError
        If the source cannot be read. The message names the file and the line.
    OSError
        If a file cannot be opened.

    Examples
    --------
    >>> read([{"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10], "score": 0.9}])
    <Dataset 'the results', images: 1, classes: 1, detections: 1>
    """
    given = {"images": images, "names": names, "split": split, "match_by": match_by, "image_labels": image_labels}
    options = ReadOptions(AnyShape(), score_second=score_second, **given)  # type: ignore[arg-type]
    if format is not None and format not in readers.READERS:
        raise InputError(f"format must be one of {', '.join(readers.FILE_FORMATS)}, not {format!r}")
    if gt is not None:
        truth = read(gt, images=images, split=split)
        if names is not None and not any("name" in category for category in truth.categories.values()):
            truth = read(gt, images=images, split=split, names=names)
        found = readers.read_predictions(source, truth, dataclasses.replace(options, dt_format=format))
        truth = readers.with_labels_of(truth, found.annotations.images.ids, found.annotations.categories.ids)
        return dataclasses.replace(
            truth, name=found.name, annotations=found.annotations, has_scores=True, is_joined=True
        )
    if not isinstance(source, Dataset):
        source = readers.reader_for(source, format, "format (--from)", is_truth=True).read(source, options)
    return readers.with_sizes(source, options)


def from_frame(
    frame: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    box_format: BoxFormat | None = None,
    names: Names | None = None,
) -> Dataset:
    """Read a pandas, Polars or Arrow table with a row for each object. One with scores is read as predictions.

    Parameters
    ----------
    frame : data frame
        It needs `image_id` or `file_name`, `category_id` or `label`, and a box: a list in `bbox`, or four columns
        whose names say what they are, such as `xmin`, `ymin`, `xmax`, `ymax` or `x`, `y`, `width`, `height`.
    columns : dict, optional
        The frame's own name for any of those, as in `{"score": "p"}`.
    box_format : {"xyxy", "xywh", "cxcywh"}, optional
        What a `bbox` holds, if not COCO's `xywh`.
    names : sequence of str, dict or path, optional
        The classes' names, indexed by category id.

    Returns
    -------
    Dataset
        A copy of the frame's values.

    Raises
    ------
    InputError
        If a column is missing, or a value cannot be used. The message names the row, counted from 0.
    """
    dataset = frames.from_frame(frame, ReadOptions(AnyShape()), None, columns, box_format)
    return with_names(dataset, names)


def to_coco(dataset: object) -> Any:
    """Give a dataset as the dicts and lists of COCO's JSON.

    Parameters
    ----------
    dataset : Dataset
        Or anything that `read` takes.

    Returns
    -------
    dict or list of dict
        A dict with `images`, `categories` and `annotations`. Predictions that have the ids of some ground truth are a
        list of results.

    Examples
    --------
    >>> to_coco([{"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10], "score": 0.9}])[0]["bbox"]
    [0, 0, 10, 10]
    """
    return coco.coco_of(Export(read(dataset), "coco", None, None))


@tracks_inputs
def write(
    dataset: object,
    target: FilePath,
    format: str | None = None,
    *,
    iou_type: str | None = None,
    split: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write ground truth or predictions. A warning says what the format cannot hold. No image is copied.

    Parameters
    ----------
    dataset : Dataset
        Or anything that `read` takes.
    target : path
        A file for COCO, CVAT and Open Images, and a folder for YOLO, VOC and DOTA. Nothing is written outside it.
    format : {"coco", "yolo", "voc", "dota", "open-images", "cvat"}, optional
        Needed unless the target ends in .json, .xml or .csv.
    iou_type : {"bbox", "segm", "keypoints", "obb"}, optional
        Which shapes to write as YOLO, whose files hold one kind. The default is the richest that all objects have.
    split : str, default "val"
        The split that YOLO's labels are written as.
    overwrite : bool, default False
        Whether files may be replaced. Those that the dataset was read from never are.

    Raises
    ------
    InputError
        If a file is in the way, or the format needs image sizes that are unknown. Nothing has then been written.
    OSError
        If a file cannot be written. The target is then as it was.
    """
    if not isinstance(target, str | os.PathLike):
        raise InputTypeError(f"write takes the dataset and then a path, not a {type(target).__name__}")
    if iou_type not in (None, *_SHAPES):
        raise InputError(f"iou_type must be one of {', '.join(_SHAPES)}, not {iou_type!r}")
    format = format_of_target(target, format)
    export = Export(read(dataset), format, iou_type, split)
    writer = f"{format}.writer" if format in ("coco", "yolo") else format.replace("-", "_")
    files = importlib.import_module(f"hotcoco.io._formats.{writer}").files_of(export)
    leftovers = write_files(files, Path(target), overwrite=overwrite)
    if export.notes:
        notes = "; ".join(f"{what} ({count:,})" for what, count in export.notes.items())
        warn(f"{format} cannot hold all of {export.dataset.name}: {notes}.")
    if leftovers:
        warn(
            f"{target} has other files that would be read with the new ones: {len(leftovers)}, such as {leftovers[0]}."
        )
