"""What a format is: how to find its files, read them and write them."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from hotcoco._data.dataset import Dataset, ReadOptions, Role
from hotcoco._data.shapes import ShapeKind
from hotcoco._utils.errors import InputError

_VALIDATION = re.compile(r"val(id(ation)?)?[\d_-]*", re.IGNORECASE)
_SPELLINGS_OF_VAL = ("val", "valid", "validation")


class Layout(NamedTuple):
    """What is where in a source. A format fills in what it has."""

    source: Any  # A path, or an object in memory.
    role: Role | None = None  # None where only the contents can tell.
    labels: Sequence[str] = ()  # The files to parse.
    images: Mapping[str, str] = {}  # The image files, by their paths within the split.
    names: Mapping[int, str | None] = {}  # The classes by their numbers.
    shape: str | None = None  # The name of a `ShapeKind`, where the files hold one kind.
    split: str | None = None
    other_splits: tuple[str, ...] = ()
    settings: Mapping[str, Any] = {}  # Whatever else the format's `read` needs.

    def with_split(self, split: str | None, among: Iterable[str]) -> "Layout":
        """Note which of a source's splits these files are."""
        return self._replace(split=split, other_splits=tuple(name for name in among if name != split))


class Holds(NamedTuple):
    """What a writer keeps, besides each object's image, class and score. Whatever else a dataset has is counted.

    The fields have COCO's names. None stands for all.
    """

    shapes: Collection[ShapeKind] | None
    fields: Collection[str] | None = ()  # Of objects.
    result_fields: Collection[str] | None = ()  # Of detections.
    image_fields: Collection[str] = ()
    class_fields: Collection[str] = ()
    header: Collection[str] = ()  # Of the whole dataset, if it comes from another format.
    lists_classes: bool = False  # Even those without objects.
    numbers_classes: bool = False


class NoSplitsError(InputError):
    """A split is asked of a source that has none."""


class Format(NamedTuple):
    """One format. Its module has it as `FORMAT`.

    `find` looks at names and small headers. It gives None for a source of another format, and may raise once it is
    sure of its own. `read` parses what the layout says into COCO's fields, and leaves the source unchanged.
    """

    find: Callable[[Any, ReadOptions], Layout | None]
    read: Callable[[Layout, ReadOptions], Dataset]
    write: Callable[[Any], Any] | None = None
    options: Collection[str] = ()  # Those of `ReadOptions` that it reads, besides the general ones.
    holds: Holds | None = None  # What `write` keeps. None is everything.


def wanted_split(splits: Collection[str], options: ReadOptions) -> str | None:
    """Give the split that the user names. Predictions that have several follow their ground truth."""
    if options.role is not Role.PREDICTIONS:
        return options.split
    return options.truth.origin.split if options.truth is not None and len(splits) > 1 else None


def chosen_split(source: object, splits: Collection[str], wanted: str | None) -> str:
    """Take the split that the user names, or else the one for validation, or else the only one."""
    if wanted in splits:
        return str(wanted)
    if wanted is None or wanted.lower() in _SPELLINGS_OF_VAL:
        found = [name for name in splits if name.lower() in _SPELLINGS_OF_VAL]
        found = found or [name for name in splits if _VALIDATION.fullmatch(name)]
    else:
        found = [name for name in splits if re.fullmatch(rf"{re.escape(wanted)}[\d_-]*", name, re.IGNORECASE)]
    if wanted is None and len(splits) == 1:
        found = list(splits)
    if len(found) == 1:
        return found[0]
    if not splits:
        raise NoSplitsError(f"{source} has no splits, so {wanted!r} cannot be chosen. Leave out split= (--split)")
    problem = "has several splits" if wanted is None or found else f"has no split {wanted!r}"
    raise InputError(f"{source} {problem}. Choose {' or '.join(splits)} with split= (--split)")
