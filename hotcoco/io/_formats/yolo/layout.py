"""Where a YOLO dataset keeps its labels, images and class names, as Ultralytics, Roboflow and Darknet lay them out."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hotcoco._utils.errors import InputError
from hotcoco.io._names import IMAGE_SUFFIXES, YAML_SUFFIXES, is_whole_number, names_by_label, names_in, read_yaml
from hotcoco.io._sources.files import read_utf8
from hotcoco.io._sources.folders import each_file, files_in
from hotcoco.io._sources.images import by_stem, images_in
from hotcoco.io._sources.lines import sample_lines, stem_of_file

_SPLITS = ("val", "valid", "test", "train")
_SPELLINGS = {"val": ("val", "valid", "validation"), "valid": ("valid", "val")}
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_SETTINGS_FILES = ("data.yaml", "dataset.yaml", "data.yml")
_NOT_LABELS = ("classes.txt", "train.txt", "val.txt", "valid.txt", "test.txt", "README")
_DARKNET_FOLDERS = {"train": "obj_train_data", "val": "obj_valid_data", "test": "obj_test_data"}
_MOST_CLASSES = 1_000_000


class Layout(NamedTuple):
    labels: list[str]
    images: list[str]  # Those that were found. They decide which labels count.
    listed: list[str] = []  # noqa: RUF012  Images that a list names, whether or not they are there.
    names: Mapping[int, str | None] = {}
    settings: Mapping[str, Any] = {}  # Those of data.yaml.


def settings_file(source: Path) -> Path | None:
    """Find the data.yaml that a source is, or that lies at its root."""
    if not source.is_dir():
        return source if source.suffix.lower() in YAML_SUFFIXES else None
    found = next((path for name in _SETTINGS_FILES if (path := source / name).is_file()), None)
    return None if found is None or any(label_files(source)) else found


def layout_of(source: Path, split: str | None, *, is_truth: bool) -> Layout:
    """Find the files of a data.yaml, of a folder, or of one label file."""
    if settings := settings_file(source):
        if not is_truth:
            raise InputError(f"{settings} describes ground truth, not predictions: are the two inputs swapped?")
        return _from_yaml(settings, split)
    if not source.is_dir():
        return Layout([str(source)], [])
    folder = label_folder(source, split if is_truth else None)
    labels = all_label_files(folder)
    if not is_truth:
        return Layout(labels, [], [], _names_near([folder, source]))
    beside = _mirrored(folder, "labels", "images")
    images = images_in(beside) if beside != folder and beside.is_dir() else []
    return Layout(labels, images or images_in(folder), [], _names_near([folder, source, folder.absolute().parent]))


def label_files(folder: Path, *, recursive: bool = False) -> Iterator[str]:
    """Give label files as they are found, for a look at the first few."""
    return filter(_is_label_file, each_file(folder, (".txt",), recursive=recursive))


def all_label_files(folder: Path) -> list[str]:
    return list(filter(_is_label_file, files_in(folder, (".txt",), recursive=True)))


def _is_label_file(path: str) -> bool:
    """Pass over lists of names and of images. An image may well be called test.jpg, so the contents decide."""
    if not path.startswith(_NOT_LABELS, path.rfind(os.sep) + 1):
        return True
    return any(len(fields) >= 5 and fields[0].isdecimal() for fields in sample_lines([path]))


def label_folder(root: Path, split: str | None) -> Path:
    """Go down from a dataset's root to the labels of one split: `val`, or the only one."""
    below = root / "labels" if (root / "labels").is_dir() else root
    found = {
        name: path
        for name in dict.fromkeys([*_SPLITS, split or "val"])
        for path in (root / _DARKNET_FOLDERS.get(name, name), below / name, root / name / "labels")
        if path.is_dir()
    }
    if not found or (split is None and any(label_files(below))):
        return below
    chosen = [found[name] for name in _SPELLINGS.get(split or "val", (split,)) if name in found]
    if not chosen and (split is not None or len(found) > 1):
        raise InputError(f"{root} has no split {split or 'val'!r}. Choose {' or '.join(found)} with split= (--split)")
    return (chosen or list(found.values()))[0]


def _mirrored(path: Path, old: str, new: str) -> Path:
    """Replace the last folder of this name, which may lie above the working one."""
    for parts in (list(path.parts), list(Path(os.path.abspath(path)).parts)):
        if old in parts:
            parts[len(parts) - 1 - parts[::-1].index(old)] = new
            return Path(*parts)
    return path


def _names_near(folders: Iterable[Path]) -> dict[int, str]:
    for folder in folders:
        for name in _NAME_FILES:
            if (folder / name).is_file():
                return names_by_label(folder / name)
    return {}


def _from_yaml(path: Path, split: str | None) -> Layout:
    settings = read_yaml(path)
    key = next((name for name in _SPELLINGS.get(split or "val", (split,)) if name in settings), None)
    if key is None:
        others = " or ".join(name for name in _SPLITS if name in settings)
        remedy = f"Choose {others} with split= (--split)" if others else "It must name a folder of images under 'val'"
        raise InputError(f"{path} has no split {split or 'val'!r}. {remedy}")
    entries = settings[key] if isinstance(settings[key], list) else [settings[key]]
    if not all(isinstance(entry, str) for entry in [*entries, settings.get("path", "")]):
        raise InputError(f"{path}: 'path' and {key!r} must name folders, or files that list images")
    labels: list[str] = []
    images: list[str] = []
    listed: list[str] = []
    for place in (_located(path, settings.get("path", ""), entry, key) for entry in entries):
        if place.is_file():
            named = _listed_images(place)
            listed += named
            images += filter(os.path.isfile, named)
            labels += filter(os.path.isfile, map(_label_of, named))
        else:
            images += images_in(place) if place.is_dir() else []
            beside = [place / "labels", _mirrored(place, "images", "labels")]
            folder = next((each for each in beside if each.is_dir()), place)
            labels += all_label_files(folder)
    return Layout(labels, images, listed, _classes(settings, path), settings)


def _classes(settings: Mapping[str, Any], path: Path) -> Mapping[int, str | None]:
    names, count = names_in(settings, str(path)), settings.get("nc")
    if count is not None and not (isinstance(count, str) and is_whole_number(count) and int(count) <= _MOST_CLASSES):
        raise InputError(f"{path}: 'nc' must be the number of classes, at most {_MOST_CLASSES:,}")
    if names and count is not None and int(count) != len(names):
        raise InputError(f"{path}: 'nc' is {count}, but 'names' has {len(names)} classes")
    return names or dict.fromkeys(range(int(count or 0)))


def _located(path: Path, root: str, entry: str, key: str) -> Path:
    """Find a split. A dataset that has been moved or downloaded seldom lies where its `path` says."""
    root, entry, here = os.path.expanduser(root.replace("\\", "/")), entry.replace("\\", "/"), path.parent
    roots = [here / root, Path(root), here, here / "datasets" / root, Path("datasets", root)] if root else [here]
    # Roboflow writes ../valid/images for a folder that lies beside its data.yaml.
    places = [base / each for base in roots for each in dict.fromkeys([entry.removeprefix("../"), entry])]
    places += [here.joinpath(*Path(entry).parts[-count:]) for count in (3, 2) if len(Path(entry).parts) > count]
    for place in places:
        if place.exists() or (place.suffix != ".txt" and _mirrored(place, "images", "labels").is_dir()):
            return place
    raise InputError(f"{path}: {key!r} is {entry!r}, but there is no {places[0]}. Correct it, or the file's 'path'")


def _listed_images(listing: Path) -> list[str]:
    """Read a file of image paths. They start from its folder, or from the working one, or with Darknet's `data/`."""
    names = [line.strip().replace("\\", "/") for line in read_utf8(listing).split("\n") if line.strip()]
    if stray := [name for name in names if os.path.splitext(name)[1].lower() not in IMAGE_SUFFIXES]:
        raise InputError(f"{listing} must list image files, one on each line, but has {stray[0][:80]!r}")

    def located(name: str) -> str:
        places = [os.path.join(listing.parent, name), name, os.path.join(listing.parent, name.removeprefix("data/"))]
        return next((each for each in places if os.path.isfile(each) or os.path.isfile(_label_of(each))), places[0])

    return [os.path.normpath(located(name)) for name in names]


def _label_of(image: str) -> str:
    return str(_mirrored(Path(image), "images", "labels").with_suffix(".txt"))


def paired(layout: Layout, folder_of_images: Any) -> tuple[dict[str, str], dict[str, str], list[str]]:
    """Give the label files and the image files by stem, and the stems of all images."""
    labels, listed = by_stem(layout.labels), [stem_of_file(path) for path in layout.listed]
    images = by_stem(layout.images if folder_of_images is None else images_in(folder_of_images))
    if listed:
        images = {stem: images[stem] for stem in listed if stem in images}
    return labels, images, sorted(images or {*labels, *listed})
