"""From what a reader has found to a `Dataset`."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.dataset import ClassKey, Dataset, ImageKey, ReadOptions, Role
from hotcoco._data.shapes import Floats
from hotcoco._data.table import Categorical, Column, Record, Rows, Table, sorted_ids
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.gc import collection_paused
from hotcoco.io._names import names_by_label


def labelled_by_file(files: Rows, ids: Sequence[Any]) -> Categorical:
    """Give each row the image or class that its file stands for. The rows are in the order of their files."""
    counts = np.diff(files.searchsorted(np.arange(len(ids) + 1, dtype=np.int32)))
    code_of = dict(zip(itertools.compress(ids, counts.tolist()), itertools.count()))
    return Categorical(np.arange(len(code_of), dtype=np.int32).repeat(counts[counts > 0]), code_of)


def floats(values: Any) -> Column:
    return Column.of(np.ascontiguousarray(values, np.float64), Kind.FLOAT)


def flags(values: Any) -> Column:
    return Column.of(np.asarray(values, np.float64), Kind.INTEGER)


def box_columns(boxes: Floats) -> dict[str, Column]:
    return {"bbox": floats(boxes), "area": floats(boxes[:, 2] * boxes[:, 3])}


def corner_columns(corners: Floats) -> dict[str, Column]:
    """Make the columns of boxes given as left, top, right and bottom."""
    return box_columns(np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]))


def columns_of(records: Sequence[Record]) -> dict[str, Column]:
    """Make a column of each field that some record has."""
    columns = {}
    for field in dict.fromkeys(field for record in records for field in record):
        values = [record.get(field) for record in records]
        is_there = np.array([value is not None for value in values], bool)
        if is_there.any():
            column = None if field == "segmentation" else _of_numbers(values, is_there, is_pose=field == "keypoints")
            column = column or Column.of_objects(values)
            columns[field] = column._replace(kinds=column.kinds * is_there)
    return columns


def _of_numbers(values: list[Any], is_there: NDArray[np.bool_], *, is_pose: bool) -> Column | None:
    """Give None unless the values are numbers, or lists of them that have one length."""
    try:
        given = np.array([value for value in values if value is not None])
    except ValueError:
        return None
    if is_pose and given.ndim == 3:
        given = given.reshape(len(given), -1)
    if given.dtype.kind not in "iuf" or given.ndim > 2 or (given.dtype.kind != "f" and (abs(given) >= 2**53).any()):
        return None
    filled = np.zeros((len(values), *given.shape[1:]))
    filled[is_there] = given
    return flags(filled) if given.dtype.kind != "f" and given.ndim == 1 else floats(filled)


def polygon_areas(points: Floats, counts: NDArray[np.int64]) -> Floats:
    """Give the area of each polygon, which has `counts` of the `points`."""
    ends, following = np.cumsum(counts), np.arange(1, len(points) + 1)
    following[ends - 1] = ends - counts
    x, y = points.T
    areas: Floats = np.abs(np.add.reduceat(x * y.take(following) - x.take(following) * y, ends - counts)) / 2
    return areas


def polygon_columns(points: Floats, counts: NDArray[np.int64], options: ReadOptions) -> dict[str, Column]:
    """Make the columns of one polygon for each row, which has `counts` of the `points`. Four make an oriented box."""
    if not len(counts):
        return box_columns(np.zeros((0, 4)))
    starts = np.cumsum(counts) - counts
    columns = corner_columns(np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)]))
    columns["area"] = floats(polygon_areas(points, counts))
    if options.wants("obb") and (is_quadrilateral := counts == 4).any():
        corners = points.take(starts[:, None] + np.arange(4), axis=0, mode="clip").reshape(-1, 8)
        columns["obb"] = Column(corners, np.where(is_quadrilateral, Kind.FLOAT, Kind.ABSENT).astype(np.uint8))
    if options.wants("segmentation") and ("obb" not in columns or options.geometry.name != "obb"):
        columns["segmentation"] = polygon_masks(points, counts)
    return columns


@collection_paused()
def polygon_masks(points: Floats, counts: NDArray[np.int64]) -> Column:
    """Give each row its one polygon as COCO has a mask."""
    numbers = points.ravel().tolist()
    spans = itertools.pairwise([0, *(2 * np.cumsum(counts)).tolist()])
    return Column.of_objects([[numbers[start:end]] for start, end in spans])


def class_records(labels: Iterable[Any], names: Mapping[Any, str | None]) -> dict[Any, Record]:
    """Make a record for each class that is used or listed, in the order of their labels."""
    records: dict[Any, Record] = {}
    for label in sorted_ids({*labels, *names}):
        name = names.get(label)
        records[label] = {"id": label} if name is None else {"id": label, "name": name}
    return records


def named_dataset(
    table: Table,
    images: Mapping[Any, Record],
    options: ReadOptions,
    listed: Sequence[str] | None = None,
    **properties: Any,
) -> Dataset:
    """Make the dataset of a format that names its classes. `listed` is all of them, where the files say.

    A class's id is its name, unless the user's `names` number the classes of the ground truth.
    """
    classes = table.categories
    is_truth = properties.get("role", Role.TRUTH) is Role.TRUTH
    id_of = {each: label for label, each in names_by_label(options.names).items()} if is_truth else {}
    is_complete = listed is not None or (bool(id_of) and id_of.keys() >= set(classes.ids))
    id_of |= {each: each for each in [*(listed or ()), *sorted(classes.ids)] if each not in id_of}
    categories = {label: {"id": label, "name": each} for each, label in id_of.items()}
    table = table.replaced(category_id=classes.renamed(id_of.__getitem__))
    is_numbered = bool(categories) and all(isinstance(each, int) for each in categories)
    properties = {
        "image_key": ImageKey.PATH,
        "class_key": ClassKey.INDEX if is_numbered else ClassKey.NAME,
    } | properties
    return Dataset(table.name, table, images, categories, is_complete, **properties)
