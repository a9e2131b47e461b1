"""Datasets in any format: COCO, YOLO, Pascal VOC, DOTA, Open Images, CVAT, Labelme, text files and tables."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hotcoco._data.arrays import BoxFormat
from hotcoco._data.dataset import READING_OPTIONS, AnyShape, Dataset, Names, ReadOptions
from hotcoco._utils.errors import InputTypeError
from hotcoco._utils.files import FilePath
from hotcoco._utils.inputs import tracks_inputs

__all__ = ["Dataset", "from_frame", "read", "to_coco", "write"]


@tracks_inputs
def read(source: object, format: str | None = None, *, gt: object = None, **options: Any) -> Dataset:
    """Read ground truth or predictions. A source that has scores is read as predictions.

    Parameters
    ----------
    source : path, dict, list, COCO or data frame
        A file, a folder, or anything else that `hotcoco.evaluate` takes.
    format : {"coco", "yolo", "voc", "dota", "open-images", "cvat", "table", "text", "labelme"}, optional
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

    Notes
    -----
    These rules hold for YOLO's files:

    - Only the headers of images are read. A photograph's size is the one after its EXIF rotation. Boxes need no sizes,
      except under "voc07" and "voc12" and for a `similarity` that measures distances.
    - An image that a split names twice counts once, with a warning. Under Ultralytics' rules, which would count it
      twice, it is an error.
    - A label that repeats another of its file counts once, as in Ultralytics. One with a coordinate outside 0 to 1 is
      scored as it stands, except under Ultralytics' rules. Both get a warning.
    - A whole number after a label's box is a track's id, as CVAT writes it.
    - Predicted poses of another skeleton than COCO's need `gt`, to be told from polygons.
    - In predictions.json, `category_id` is the class plus 1. Up to Ultralytics 8.3.48 it was the class itself, and runs
      on COCO have COCO's ids. The first of these that can fit the ground truth's classes is taken.

    An XML file that declares an entity is refused. So is a number such as 1,234 in a CSV file, unless the file's other
    numbers show that the comma is a decimal one.

    Examples
    --------
    >>> read([{"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10], "score": 0.9}])
    <Dataset 'the results', images: 1, classes: 1, detections: 1>
    """
    known = READING_OPTIONS.keys() - {"gt_format", "dt_format"}
    if unknown := options.keys() - known:
        raise InputTypeError(f"read has no option {min(unknown)!r}")
    from hotcoco.io import _readers

    return _readers.read(source, ReadOptions(AnyShape(), gt_format=format, **options), gt)


def from_frame(
    frame: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    box_format: BoxFormat | None = None,
    names: Names | None = None,
) -> Dataset:
    """Read a table of pandas, Polars, Arrow or Hugging Face's datasets. One with scores is read as predictions.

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
    from hotcoco.io._formats.table.reader import FRAME_NAME, dataset_of
    from hotcoco.io._readers import require_box_format
    from hotcoco.io._sources.tables.opening import sheet_of_frame

    options = ReadOptions(AnyShape(), box_format=box_format, names=names)
    dataset = dataset_of(sheet_of_frame(frame, FRAME_NAME, columns), None, options)
    require_box_format(options, [dataset])
    return dataset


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
    from hotcoco.io._writing.export import Export, Request

    return coco_of(Export(read(dataset), Request(), None))


@tracks_inputs
def write(
    dataset: object,
    target: FilePath,
    format: str | None = None,
    *,
    iou_type: str | None = None,
    split: str | None = None,
    names: Names | None = None,
    image_ids: FilePath | Iterable[Any] | None = None,
    angle_convention: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write ground truth or predictions. A warning says what the format cannot hold. No image is copied.

    Parameters
    ----------
    dataset : Dataset
        Or anything that `read` takes.
    target : path
        A folder for YOLO, VOC and DOTA, and a file for the others. Nothing is written outside it.
    format : {"coco", "yolo", "voc", "dota", "open-images", "cvat", "table"}, optional
        Needed unless the target ends in .json, .xml (CVAT), .csv (Open Images), .parquet or .jsonl.
    iou_type : str, optional
        Which shapes to write as YOLO, VOC or CVAT, such as "bbox" or "segm". YOLO's files hold one kind, by default
        the richest that all objects have.
    split : str, default "val"
        The split to read, and the one that YOLO's labels are written as.
    names : sequence of str or path, optional
        The classes in the order in which they are to be numbered. Any others come after these.
    image_ids : iterable or path, optional
        The images to write: their ids, or a table with a column `image_id`, such as `hotcoco check --issues` saves.
    angle_convention : str, optional
        How to read the angle of a five-number box, as for `hotcoco.evaluate`.
    overwrite : bool, default False
        Whether files may be replaced. Those that the dataset was read from never are.

    Raises
    ------
    InputError
        If a file is in the way, or the format needs image sizes that are unknown. Nothing has then been written.
    OSError
        If a file cannot be written. The target is then as it was.

    Notes
    -----
    Written from a format without ids, COCO's category ids count from 1. So do its image ids, unless all stems are
    numbers. Results for ground truth without ids also get a `file_name` and a `category_name`, by which they join it.

    A character that cannot be in a file's name becomes "_". Other files in the target are never removed, and a
    data.yaml that is there keeps its other keys. In a CSV file, a name such as "=1+1" gets an apostrophe, so that no
    spreadsheet runs it, and `read` takes that away again.
    """
    from hotcoco.io._writing import files
    from hotcoco.io._writing.export import Request
    from hotcoco.io._writing.source import read_source

    if not isinstance(target, str | os.PathLike):
        raise InputTypeError(f"write takes the dataset and then a path, not a {type(target).__name__}")
    format = files.format_of_target(target, format)
    request = Request(format, Path(target), iou_type, split, names, image_ids, angle_convention, overwrite)
    options = ReadOptions(AnyShape(), split=None if isinstance(dataset, Dataset) else split)
    files.write(read_source(dataset, format, options), request)
