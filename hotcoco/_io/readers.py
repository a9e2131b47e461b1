"""The formats that can be read. Each is one file, and one line here."""

import dataclasses
import numbers
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from hotcoco._io.batches import BatchReader
from hotcoco._io.coco import CocoReader
from hotcoco._io.dataset import Dataset, Reader, ReadOptions
from hotcoco._io.results import require_known_images
from hotcoco._io.table import Table
from hotcoco._utils.errors import InputError

READERS: dict[str, Reader] = {
    "coco": CocoReader(),
    "arrays": BatchReader(),
}
_USUAL = "coco"  # It gets what fits no format, and says what is wrong with it.


def read_ground_truth(source: object, options: ReadOptions) -> Dataset:
    return _reader_for(source, options.gt_format, is_truth=True).ground_truth(source, options)


def read_predictions(source: object, gt: Dataset, options: ReadOptions) -> Dataset:
    predictions = _reader_for(source, options.dt_format, is_truth=False).predictions(source, gt, options)
    require_known_images(predictions.annotations, gt.images)
    return predictions


def _reader_for(source: object, name: str | None, *, is_truth: bool) -> Reader:
    option = "gt_format" if is_truth else "dt_format"
    if name is None:
        fitting = [each for each, reader in READERS.items() if reader.accepts(source, is_truth=is_truth)]
        if len(fitting) > 1:
            raise InputError(f"{source} could be read as {' or as '.join(fitting)}: choose one with {option}")
        name = fitting[0] if fitting else _USUAL
    if name not in READERS:
        raise InputError(f"{option} must be one of {', '.join(READERS)}, not {name!r}")
    return READERS[name]


def with_categories_of(gt: Dataset, ids: Sequence[Any]) -> Dataset:
    """Add these categories to ground truth that has no list of its own."""
    if gt.lists_all_categories:
        return gt
    return dataclasses.replace(
        gt, categories={each: {"id": each} for each in ids if each is not None} | dict(gt.categories)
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
