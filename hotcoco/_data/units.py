"""Coordinates in pixels, and in fractions of the image."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import NOMINAL_SIDE, Dataset, Units
from hotcoco._data.shapes import SHAPE_KINDS
from hotcoco._data.table import Column, Record, Table
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.errors import InputError

NAME_THE_IMAGES = "Name the folder of images with images= (--images)"


def size_of(image: Mapping[str, Any]) -> tuple[float, float] | None:
    """Give an image's width and height, if it states them."""
    try:
        width, height = float(image["width"]), float(image["height"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return (width, height) if 0 < width < np.inf and 0 < height < np.inf else None


def sizes_by_row(table: Table, images: Mapping[Any, Record], why: str) -> NDArray[np.float64]:
    """Give the width and height of each row's image. `why` says in an error what they are needed for."""
    sizes = np.array([size_of(images.get(each, {})) or (0, 0) for each in table.images.ids], float).reshape(-1, 2)
    by_row: NDArray[np.float64] = sizes.take(table.images.codes, axis=0)
    if not by_row.all():
        row = int(by_row[:, 0].argmin())
        image = table.images.ids[table.images.codes[row]]
        raise InputError(f"{table.describe(row)}: the size of image {image!r} is unknown, and {why}. {NAME_THE_IMAGES}")
    return by_row


def in_pixels(dataset: Dataset, images: Mapping[Any, Record]) -> Dataset:
    """Stretch fractions of the image to the sizes of these images."""
    if dataset.in_pixels:
        return dataset
    table = dataset.annotations
    assert isinstance(table, ArrayTable)
    factors = sizes_by_row(table, images, "its coordinates are fractions of that size") / NOMINAL_SIDE
    return dataclasses.replace(
        dataset, annotations=_stretched(table, table.filled_columns(), factors), units=Units.PIXELS
    )


def boxes_in_fractions(dataset: Dataset, images: Mapping[Any, Record], other: str) -> Dataset:
    """Shrink boxes in pixels to the units of `other`, a dataset that has fractions of the image."""
    table = dataset.annotations
    factors = NOMINAL_SIDE / sizes_by_row(table, images, f"its box is in pixels, but {other} gives fractions of it")
    columns = {field: table.column(field) for field in ("bbox", "area")}
    if (unread := columns["bbox"].is_unparsed()).any():
        raise InputError(f"{table.describe(int(unread.argmax()))} has no 'bbox' of four numbers")
    return dataclasses.replace(dataset, annotations=_stretched(table, columns, factors), units=Units.FRACTIONS)


def _stretched(table: Table, columns: Mapping[str, Column], factors: NDArray[np.float64]) -> Table:
    """Multiply each row's x and y by its two factors."""
    if not len(table):
        return table
    stretched: dict[str, Column] = {}
    for kind in SHAPE_KINDS.values():
        if (column := columns.get(kind.field)) is None:
            continue
        if column.objects is not None:
            stretched[kind.field] = column._replace(objects=kind.scaled(column.objects, factors))
        else:
            stretched[kind.field] = _of_floats(kind.scaled(column.values, factors), column)
    if "area" in columns:
        areas, before, after = columns["area"].values, columns["bbox"].values, stretched["bbox"].values
        is_box = areas == before[:, 2] * before[:, 3]
        areas = np.where(is_box, after[:, 2] * after[:, 3], areas * factors[:, 0] * factors[:, 1])
        stretched["area"] = _of_floats(areas, columns["area"])
    return table.replaced(**stretched)


def _of_floats(values: NDArray[np.float64], before: Column) -> Column:
    return Column(values, np.where(before.is_unparsed(), before.kinds, np.uint8(Kind.FLOAT)))
