"""Reading what is to be written: the split that is meant, with the classes of all splits."""

import contextlib
import dataclasses

from hotcoco._data.dataset import ClassKey, Dataset, ReadOptions
from hotcoco._utils.errors import InputError
from hotcoco.io._format import NoSplitsError
from hotcoco.io._formats import format_named
from hotcoco.io._readers import read


def read_source(source: object, format: str, options: ReadOptions, gt: object = None) -> Dataset:
    """The option `split` chooses among the source's splits. Of one that has none, it only names YOLO's labels."""
    names_a_split = format == "yolo"
    try:
        dataset = read(source, options, gt, also_read=["split"] if names_a_split else [])
    except NoSplitsError:
        if not names_a_split:
            raise
        dataset = read(source, dataclasses.replace(options, split=None), gt)
    holds = format_named(format).holds
    numbers_classes = holds is None or holds.numbers_classes
    if numbers_classes and dataset.class_key is ClassKey.NAME and not dataset.lists_all_categories:
        return _with_all_classes(dataset, source if gt is None else gt, options)
    return dataset


def _with_all_classes(dataset: Dataset, source: object, options: ReadOptions) -> Dataset:
    """Add the classes that only other splits have, so that a class gets the same number in each."""
    categories = dict(dataset.categories)
    for split in dataset.origin.other_splits:
        other = ReadOptions(options.geometry, gt_format=None if dataset.is_joined else options.gt_format, split=split)
        with contextlib.suppress(InputError):  # A test split often has no labels.
            categories |= read(source, other).categories
    if len(categories) == len(dataset.categories):
        return dataset
    order = sorted(categories, key=lambda each: ("name" not in categories[each], str(each)))  # The model's own go last.
    return dataclasses.replace(dataset, categories={each: categories[each] for each in order})
