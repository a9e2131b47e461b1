"""Datasets in any format: COCO, YOLO, Pascal VOC, DOTA, Open Images, CVAT and data frames."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hotcoco._data.arrays import BoxFormat
from hotcoco._data.dataset import READING_OPTIONS, AnyShape, Dataset, Names, ReadOptions
from hotcoco._utils.errors import InputError, InputTypeError, warn
from hotcoco._utils.files import FilePath
from hotcoco._utils.inputs import tracks_inputs

__all__ = ["Dataset", "from_frame", "read", "to_coco", "write"]

_SHAPES = ("bbox", "segm", "keypoints", "obb")


@tracks_inputs
def read(source: object, format: str | None = None, *, gt: object = None, **options: Any) -> Dataset:
    """Read ground truth or predictions. A source that has scores is read as predictions.

    Parameters
    ----------
    source : path, dict, list, COCO or data frame
        A file, a folder, or anything else that `hotcoco.evaluate` takes.
    format : {"coco", "yolo", "voc", "dota", "open-images", "cvat"}, optional
        Needed only where the source fits several.
    gt : optional
        The ground truth that the source's predictions are for. They then get its ids, its classes and its sizes.
    **options
        How to read, as for `hotcoco.evaluate`: `images`, the folder of images, for the sizes that the source does not
        state; `names`, the classes in the order of their numbers; `split`, the part of a dataset to read; `match_by`,
        "id" or "name", to join the predictions to `gt`; and those of one format, such as YOLO's `score_second` and
        Open Images' `image_labels`.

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
    for name in sorted(options.keys() - READING_OPTIONS.keys() | options.keys() & {"gt_format", "dt_format"}):
        raise InputTypeError(f"read has no option {name!r}")
    from hotcoco.io import _readers

    return _readers.read(source, ReadOptions(AnyShape(), gt_format=format, **options), gt)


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
    from hotcoco.io._formats import frames
    from hotcoco.io._names import with_names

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
    from hotcoco.io._formats.coco.writer import coco_of
    from hotcoco.io._formats.writing import Export

    return coco_of(Export(read(dataset), "coco", None, None))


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
    from hotcoco.io._formats import format_named
    from hotcoco.io._formats.writing import Export, format_of_target, write_files

    if not isinstance(target, str | os.PathLike):
        raise InputTypeError(f"write takes the dataset and then a path, not a {type(target).__name__}")
    if iou_type not in (None, *_SHAPES):
        raise InputError(f"iou_type must be one of {', '.join(_SHAPES)}, not {iou_type!r}")
    format = format_of_target(target, format)
    export = Export(read(dataset), format, iou_type, split)
    files_of = format_named(format).write
    assert files_of is not None
    files = files_of(export)
    leftovers = write_files(files, Path(target), overwrite=overwrite)
    if export.notes:
        notes = "; ".join(f"{what} ({count:,})" for what, count in export.notes.items())
        warn(f"{format} cannot hold all of {export.dataset.name}: {notes}.")
    if leftovers:
        warn(
            f"{target} has other files that would be read with the new ones: {len(leftovers)}, such as {leftovers[0]}."
        )
