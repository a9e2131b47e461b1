"""The formats that can be read. Each is one file, and one line here."""

import dataclasses
import functools
import importlib
import numbers
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from hotcoco._data.dataset import Dataset, Reader, ReadOptions
from hotcoco._data.table import Record, Table
from hotcoco._data.units import NAME_THE_IMAGES
from hotcoco._utils.errors import InputError, InputMismatchError, InputTypeError
from hotcoco.io._formats.batches import BatchReader
from hotcoco.io._formats.coco.reader import CocoReader
from hotcoco.io._join import joined


class _OnDemand(Reader):
    """A reader of `formats`, which is imported only for a source that could be its."""

    def __init__(self, module: str, could_be: Callable[[object], bool]) -> None:
        self._module, self._could_be = f"hotcoco.io._formats.{module}", could_be

    @functools.cached_property
    def _reader(self) -> Reader:
        reader: Reader = importlib.import_module(self._module).READER
        return reader

    def accepts(self, source: object, *, is_truth: bool) -> bool:
        return self._could_be(source) and self._reader.accepts(source, is_truth=is_truth)

    def ground_truth(self, source: Any, options: ReadOptions) -> Dataset:
        return self._reader.ground_truth(self._checked(source), options)

    def predictions(self, source: Any, gt: Dataset, options: ReadOptions) -> Dataset:
        return self._reader.predictions(self._checked(source), gt, options)

    def read(self, source: Any, options: ReadOptions) -> Dataset:
        return self._reader.read(self._checked(source), options)

    def _checked(self, source: object) -> object:
        if self._could_be is _is_other_path and not isinstance(source, str | os.PathLike):
            raise InputTypeError(f"this format is read from a file or a folder, not from a {type(source).__name__}")
        return source


def _is_other_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and not READERS["coco"].accepts(source, is_truth=True)


def _has_columns(source: object) -> bool:
    return hasattr(type(source), "columns")


READERS: dict[str, Reader] = {
    "coco": CocoReader(),
    "yolo": _OnDemand("yolo.reader", _is_other_path),
    "voc": _OnDemand("voc", _is_other_path),
    "dota": _OnDemand("dota", _is_other_path),
    "open-images": _OnDemand("open_images", _is_other_path),
    "cvat": _OnDemand("cvat", _is_other_path),
    "frame": _OnDemand("frames", _has_columns),
    "arrays": BatchReader(),
}
FILE_FORMATS = [name for name in READERS if name not in ("frame", "arrays")]


def read_ground_truth(source: object, options: ReadOptions) -> Dataset:
    if not isinstance(source, Dataset):
        source = reader_for(source, options.gt_format, "gt_format", is_truth=True).ground_truth(source, options)
    elif source.has_scores and (not source.images or source.counts_classes):
        raise InputMismatchError(f"{source.name} holds predictions, not ground truth: are the two swapped?")
    source = with_sizes(source, options)
    if not source.in_pixels and not options.geometry.is_scale_free:
        raise InputError(
            f"{source.name} gives fractions of the image, and these rules for {options.geometry.name!r} need pixels. "
            + NAME_THE_IMAGES
        )
    return source


def with_sizes(dataset: Dataset, options: ReadOptions) -> Dataset:
    """Take the sizes that a dataset lacks from the folder of images, if the user has named one."""
    if options.images is None:
        return dataset
    from hotcoco.io._sources.images import with_image_sizes

    return with_image_sizes(dataset, options.images)


def read_predictions(source: object, gt: Dataset, options: ReadOptions) -> Dataset:
    if not isinstance(source, Dataset):
        source = reader_for(source, options.dt_format, "dt_format", is_truth=False).predictions(source, gt, options)
    if gt.in_pixels and not source.in_pixels and not gt.lists_all_images:  # It has no size for an image that it omits.
        source = with_sizes(source, options)
    return joined(source, gt, options)


def reader_for(source: object, name: str | None, option: str, *, is_truth: bool) -> Reader:
    """Find the reader that the user names with `option`, or else the only one that fits."""
    if name is None:
        fitting = [each for each, reader in READERS.items() if reader.accepts(source, is_truth=is_truth)]
        if len(fitting) > 1:
            raise InputError(f"{source} could be read as {' or as '.join(fitting)}: choose one with {option}")
        name = fitting[0] if fitting else _likeliest(source, option)
    if name not in READERS:
        raise InputError(f"{option} must be one of {', '.join(READERS)}, not {name!r}")
    return READERS[name]


def _likeliest(source: object, option: str) -> str:
    """Choose a reader for what fits no format, so that it says what is wrong."""
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source):
        return "coco"
    _, folders, names = next(os.walk(os.fsdecode(source)), ("", [], []))
    if not folders and any(name.endswith(".txt") and not name.startswith("README") for name in names):
        return "yolo"
    raise InputError(
        f"{source}: it is a directory, and its files look like none of the formats {', '.join(FILE_FORMATS[1:])}. "
        f"Name the file to read, or name the format with {option}"
    )


def with_labels_of(gt: Dataset, image_ids: Sequence[Any], category_ids: Sequence[Any]) -> Dataset:
    """Add these images and categories to ground truth that has no full list of its own."""

    def completed(known: Mapping[Any, Record], ids: Sequence[Any], is_complete: bool) -> Mapping[Any, Record]:
        return known if is_complete else {each: {"id": each} for each in ids if each is not None} | dict(known)

    images = completed(gt.images, image_ids, gt.lists_all_images)
    return dataclasses.replace(
        gt, images=images, categories=completed(gt.categories, category_ids, gt.lists_all_categories)
    )


def relabelled(table: Table, category_map: Mapping[Any, Any] | Sequence[Any] | None, key: str = "category_id") -> Table:
    """Replace the predictions' labels by category ids. `key` is what the user's input calls them."""
    if category_map is None:
        return table

    def category_of(label: Any) -> Any:
        try:
            return relabel(category_map, label)
        except InputError as error:
            raise InputError(f"{table.describe(table.categories.first_row_of(label))}, {key!r}: {error}") from None

    return table.replaced(category_id=table.categories.renamed(category_of))


def relabel(category_map: Mapping[Any, Any] | Sequence[Any], label: Any) -> Any:
    """Give the category id of a prediction's label. None leaves the prediction out."""
    if isinstance(category_map, Mapping):
        # A map that was saved as JSON has strings for keys.
        found = [category_map[key] for key in (label, str(label)) if key in category_map]
    else:
        is_number = isinstance(label, numbers.Real)
        is_index = is_number and label % 1 == 0 and 0 <= label < len(category_map)
        found = [category_map[int(label)]] if is_index else []
    if not found:
        raise InputError(f"category_map has no entry for the label {label!r}. Map it to None to leave it out.")
    category = found[0].item() if hasattr(found[0], "item") else found[0]
    if not isinstance(category, Hashable):
        raise InputError(f"category_map maps the label {label!r} to {category!r}, which is not one category id")
    return category
