"""The names of classes, and of images."""

import dataclasses
import functools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hotcoco._data.dataset import ClassKey, Dataset, Names
from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath
from hotcoco.io._sources.files import name_of, read_utf8
from hotcoco.io._sources.folders import folder_and_name
from hotcoco.io._sources.yaml_files import YAML_SUFFIXES, read_yaml

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif", ".jp2", ".mpo", ".dng"}
    | {".pfm", ".gif", ".jfif", ".ppm", ".pgm"}
)
_SPLIT_WORDS = frozenset(
    {"train", "training", "trainval", "val", "valid", "validation", "minival", "test", "testing", "testset"}
    | {"trainset", "valset", "eval", "evaluation", "dev", "holdout", "fold", "split"}
)
_WORD = re.compile("[a-z]+")
_FORMS = "names must be a list of class names, a dict of them by label, or a file"


def composed(name: str) -> str:
    """Spell an accented letter in one way. macOS writes it as a letter and an accent."""
    return unicodedata.normalize("NFC", name)


def plain_name(name: str) -> str:
    """Formats that allow no space in a class's name have `traffic-light` or `traffic_light`."""
    return re.sub(r"[\s_-]+", " ", composed(name)).strip().casefold()


def is_whole_number(word: object) -> bool:
    """Say whether a name is digits, and few enough to be a number."""
    return isinstance(word, str) and word.isdecimal() and len(word) <= 100


def is_image_name(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES


def is_split_name(name: str) -> bool:
    """Know `val`, `train2017` and `fold_1` from `day` and `valley`."""
    return not _SPLIT_WORDS.isdisjoint(_WORD.findall(name.lower()))


def stem_of(file_name: object) -> str:
    """Drop the folders, and an image's suffix. Any other dot stays, as in Roboflow's `cat_jpg.rf.5f3a`."""
    base = composed(str(file_name)).replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = base.rpartition(".")
    return stem if stem and (dot + suffix).lower() in IMAGE_SUFFIXES else base


def without_suffix(file_name: object) -> str:
    """Drop an image's suffix, and keep its folders."""
    folder, slash, _ = composed(str(file_name)).replace("\\", "/").rpartition("/")
    return folder + slash + stem_of(file_name)


def path_of(image_id: Any, record: Record) -> str:
    """Give an image's path within its split, without a suffix."""
    if name := record.get("file_name"):
        return without_suffix(name)
    if address := record.get("coco_url"):  # LVIS has nothing else.
        return stem_of(address)
    return str(image_id)


def paths_within(folder: FilePath, files: Iterable[str]) -> list[str]:
    """Give the paths of files below a folder from that folder on, spelled alike on every system."""

    @functools.cache
    def start_of(own_folder: str) -> str:
        try:
            relative = os.path.relpath(own_folder or os.curdir, folder)
        except ValueError:  # It lies on another drive of Windows.
            relative = os.path.abspath(own_folder)
        return "" if relative == os.curdir else f"{relative}/".replace(os.sep, "/")

    return [composed(start_of(own_folder) + name) for own_folder, name in map(folder_and_name, files)]


def image_ids(paths: Sequence[str]) -> list[str]:
    """Name images by their stems, or, if those repeat, by their paths. Only twins keep their suffixes."""
    stems = list(map(stem_of, paths))
    if len(set(stems)) == len(stems):
        return stems
    short = list(map(without_suffix, paths))
    counts = Counter(short)
    return [name if counts[name] == 1 else path for name, path in zip(short, paths, strict=True)]


def real_categories(dataset: Dataset) -> dict[Any, Record]:
    """Give the categories without a number 0 that is no class: a background, or Roboflow's parent of the classes."""
    categories = dict(dataset.categories)
    first = categories.pop(0, {})
    name = str(first.get("name"))
    has_children = any(record.get("supercategory") == name for record in categories.values())
    is_parent = has_children and first.get("supercategory") == "none"
    is_background = name.strip("_").lower() == "background" and dataset.class_key is ClassKey.ID
    is_used = not dataset.has_scores and 0 in dataset.annotations.categories.code_of
    return categories if (is_parent or is_background) and not is_used else dict(dataset.categories)


def names_by_label(names: Names | None) -> dict[Any, str]:
    """Give the classes' names from a list, a dict, a data.yaml, or a file with a name on each line."""
    if isinstance(names, str | os.PathLike):
        return _read_names(names)
    if names is not None and not isinstance(names, Iterable):
        raise InputError(f"{_FORMS}, not {names!r}")
    pairs = names.items() if isinstance(names, Mapping) else enumerate(() if names is None else names)
    return {label: str(name) for label, name in pairs}


def with_names(dataset: Dataset, names: Names | None) -> Dataset:
    """Name the classes of a dataset that only numbers them."""
    if names is None or any("name" in category for category in dataset.categories.values()):
        return dataset
    named = {each: {"id": each, "name": name} for each, name in names_by_label(names).items()}
    return dataclasses.replace(dataset, categories={**dataset.categories, **named})


def _read_names(path: FilePath) -> dict[Any, str]:
    if not os.path.exists(path):
        raise InputError(f"{_FORMS}, and there is no file {name_of(path)!r}")
    if name_of(path).lower().endswith(YAML_SUFFIXES):
        names = names_in(read_yaml(path), name_of(path))
    else:
        lines = [line.strip() for line in read_utf8(path).rstrip().split("\n")]
        if "" in lines and any(lines):
            raise InputError(
                f"{name_of(path)}, line {lines.index('') + 1} is empty, so the later classes' numbers are unclear. "
                "Remove the line, or give that class a name"
            )
        names = dict(enumerate(filter(None, lines)))
    if not names:
        raise InputError(f"{name_of(path)} has no class names")
    return names


def names_in(settings: Mapping[str, Any], file: str) -> dict[Any, str]:
    """Give the `names` of a data.yaml by class number."""
    names = settings.get("names") or []
    if not isinstance(names, list | dict) or not all(
        isinstance(name, str) for name in (names.values() if isinstance(names, dict) else names)
    ):
        raise InputError(f"{file}: 'names' must be a list of class names, or a map from class numbers to names")
    if isinstance(names, list):
        return dict(enumerate(names))
    if not all(map(is_whole_number, names)):
        raise InputError(f"{file}: the keys of 'names' must be class numbers, from 0")
    return {int(key): names[key] for key in sorted(names, key=int)}
