"""Which images a split has, and which label file is each one's, by Ultralytics' rules."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError
from hotcoco.io._names import IMAGE_SUFFIXES, composed, image_ids, is_image_name, paths_within
from hotcoco.io._sources.files import read_utf8
from hotcoco.io._sources.folders import each_file, files_in, folder_and_name
from hotcoco.io._sources.lines import sample_lines

_OTHER_TEXT = ("classes", "names", "labels", "train", "val", "test", "readme", "license", "requirements")


class Pairs(NamedTuple):
    """The files of a split, by image id."""

    records: dict[str, Record]
    images: dict[str, str]  # Empty if none is there.
    labels: dict[str, str]
    strays: list[str]  # Label files without an image.
    looked_in: str
    repeats: list[str]  # Images that are named more than once.


def label_files(folder: str | Path, *, recursive: bool = True) -> Iterator[str]:
    return filter(is_label_file, each_file(folder, (".txt",), recursive=recursive))


def is_label_file(path: str) -> bool:
    """Pass over lists of names and of images. An image may well be called test.jpg, so the contents decide."""
    name = folder_and_name(path)[1].lower()
    if not name.startswith(_OTHER_TEXT):
        return True
    samples = list(sample_lines([path]))
    if not samples:
        return name.removesuffix(".txt") not in _OTHER_TEXT
    return samples[0][0].replace(".", "", 1).isdecimal() and len(samples[0]) > 2 and not is_image_name(samples[0][-1])


def mirrored(path: str | Path, old: str, new: str) -> str:
    """Replace the last folder of this name, which may lie above the working one."""
    for spelling in (os.fspath(path), os.path.abspath(path)):
        before, found, after = f"{os.sep}{spelling}{os.sep}".rpartition(f"{os.sep}{old}{os.sep}")
        if found:
            return f"{before}{os.sep}{new}{os.sep}{after}"[1:-1]
    return os.fspath(path)


def paired(places: Sequence[Path]) -> Pairs:
    """Pair the files of folders of images or of labels, of lists of images, and of single label files."""
    label_of: dict[str, str] = {}
    found: list[str] = []
    roots: list[str] = []
    named: Counter[str] = Counter()
    for place in places:
        within, images, labels = _of_folder(place) if not place.is_file() else _of_file(place)
        roots += within
        named.update(image for image, _ in images)
        label_of.update(images)
        found += labels
    existing = [image for image in label_of if os.path.isfile(image)]
    files = existing or list(label_of) or found
    root = _common_folder(roots)
    paths = paths_within(root, files)
    if label_of:
        ids = image_ids(paths)
        records = {each: {"id": each, "file_name": path} for each, path in zip(ids, paths, strict=True)}
        by_name = {composed(label): label for label in found}  # macOS spells accents in its own way.
        own = {
            each: by_name.get(composed(label_of[file]), label_of[file]) for each, file in zip(ids, files, strict=True)
        }
        labels_by_id = {each: label for each, label in own.items() if label in by_name or os.path.isfile(label)}
    else:
        ids = [path.rpartition(".")[0] or path for path in paths]
        records = {each: {"id": each} for each in ids}
        labels_by_id = dict(zip(ids, files, strict=True))
    used = set(labels_by_id.values())
    strays = [label for label in dict.fromkeys(found) if label not in used]
    if strays and not used:
        raise InputError(
            f"no label file has an image of its name and folder: {strays[0]} has none, and {files[0]} is one"
        )
    looked_in = os.path.dirname(next(iter(label_of.values()), "")) or mirrored(places[0], "images", "labels")
    repeats = [image for image, count in named.items() if count > 1]
    return Pairs(records, dict(zip(ids, existing, strict=False)), labels_by_id, strays, looked_in, repeats)


def _common_folder(folders: Sequence[str]) -> str:
    try:
        return os.path.commonpath([os.path.abspath(folder) for folder in folders])
    except ValueError:  # They lie on different drives of Windows.
        return Path(folders[0]).absolute().anchor


def _label_of(image: str) -> str:
    return f"{os.path.splitext(mirrored(image, 'images', 'labels'))[0]}.txt"


def _of_folder(place: Path) -> tuple[list[str], list[tuple[str, str]], list[str]]:
    """Give the folders that the paths are within, each image's label file, and all label files."""
    folder = str(place)
    for beside in dict.fromkeys([mirrored(folder, "labels", "images"), folder]):
        images = files_in(beside, tuple(IMAGE_SUFFIXES), recursive=True) if os.path.isdir(beside) else []
        if images:
            break
    if images and all(image.startswith(os.path.join(beside, "images", "")) for image in images):
        beside = os.path.join(beside, "images")
    candidates = [mirrored(beside, "images", "labels"), os.path.join(folder, "labels"), folder]
    for labelled in filter(os.path.isdir, candidates):
        if labels := sorted(label_files(labelled)):
            break
    else:
        labelled, labels = candidates[0], []
    if not images:
        return [labelled], [], labels
    if labelled == candidates[0]:
        return [beside], [(image, _label_of(image)) for image in images], labels
    return [beside], [(image, f"{labelled}{os.path.splitext(image)[0][len(beside) :]}.txt") for image in images], labels


def _of_file(file: Path) -> tuple[list[str], list[tuple[str, str]], list[str]]:
    """Read a list of images, and pass over its other lines. A file that lists none is a label file."""
    names = [line.strip().replace("\\", "/") for line in read_utf8(file).split("\n")]
    images = sorted(_listed_image(name, str(file.parent)) for name in names if is_image_name(name))
    if not images:
        return [str(file.parent)], [], [str(file)]
    label_of = {image: _label_of(image) for image in images}
    if not any(map(os.path.isfile, label_of.values())):  # Darknet also keeps them beside the images.
        label_of = {image: f"{os.path.splitext(image)[0]}.txt" for image in images}
    folders = sorted({os.path.dirname(image) for image in images})
    return folders, [(image, label_of[image]) for image in images], list(filter(os.path.isfile, label_of.values()))


def _listed_image(name: str, folder: str) -> str:
    """Only `./` starts from the list's folder. If the dataset has moved, some last part of the path does too."""
    parts = name.split("/")
    moved = [os.path.join(folder, *parts[first:]) for first in range(len(parts)) if parts[first]]
    places = moved[:1] if name.startswith("./") else [name, *moved]
    there = (each for each in places if os.path.isfile(each) or os.path.isfile(_label_of(each)))
    return os.path.normpath(next(there, moved[0]))
