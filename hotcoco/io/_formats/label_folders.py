"""Formats with a file for each image: which folder holds the files, which split is meant, and whose each file is."""

import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hotcoco._data.dataset import ReadOptions, Role
from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Layout, chosen_split, wanted_split
from hotcoco.io._names import composed, image_ids, is_split_name, paths_within, stem_of, without_suffix
from hotcoco.io._sources.files import read_utf8
from hotcoco.io._sources.folders import each_file, files_in, folder_and_name, folders_in
from hotcoco.io._sources.lines import sample_lines

ALL_SPLITS = "all"

_NOT_LABELS = re.compile(r"(README(\.\w+)?|classes)\.txt")
_USUAL_FOLDERS = ("annotations", "labels")
_LIST_FOLDERS = ("ImageSets/Main", "ImageSets", "ImageSets/Segmentation")
_LOOSE_LISTS = ("train", "trainval", "val", "valid", "validation", "test")
_LIST_OF_ONE_CLASS = re.compile(r".+_(train|val|trainval|test)")


class LabelFiles(NamedTuple):
    """How to know one format's files."""

    suffix: str
    usual_folders: tuple[str, ...]  # What else the folder of labels is called within a dataset.
    are_own: Callable[[Iterable[str]], bool]  # Looks at the first few of these files.

    def find(self, source: Any, options: ReadOptions) -> Layout | None:
        """Find the files of the split that is meant. If the user has named the format, any with its suffix will do."""
        path = Path(os.fsdecode(source))
        wanted = None if options.role is Role.PREDICTIONS else options.split
        if path.is_dir():
            layout = self._by_lists(path, wanted, options) or self._in_folder(path, wanted, options)
            if layout is None and options.named_format:
                layout = self._replace(are_own=any)._in_folder(path, wanted, options)
            return layout and layout._replace(source=source)
        if not options.named_format and not (path.name.lower().endswith(self.suffix) and self.are_own([str(path)])):
            return None
        require_own_split(path, wanted)
        return Layout(source, labels=[str(path)], settings={"folder": path.parent})

    def _by_lists(self, source: Path, wanted: str | None, options: ReadOptions) -> Layout | None:
        """Find the files that a split's list of images names."""
        if wanted == ALL_SPLITS or options.role is Role.PREDICTIONS:
            return None
        is_labels_folder = source.absolute().name.lower() == "annotations" or wanted is not None
        lists = _split_lists(source, wanted)
        if not lists and is_labels_folder:
            lists = _split_lists(source.absolute().parent, wanted, is_above=True)
        layout = self._in_folder(source, ALL_SPLITS, options) if lists else None
        if layout is None or _split_folders(layout.settings["folder"], layout.labels):
            return None
        split = chosen_split(source, lists, wanted)
        return layout._replace(labels=_listed(lists[split], layout)).with_split(split, lists)

    def _in_folder(self, source: Path, wanted: str | None, options: ReadOptions) -> Layout | None:
        folder = self._usual_folder(source)
        has_own = self.are_own(self._files(folder))
        splits = {} if has_own else self._splits(folder, wanted)
        if options.role is Role.PREDICTIONS:
            wanted = wanted_split(splits, options)
            splits = splits if wanted else {}
        if splits and wanted != ALL_SPLITS:
            split = chosen_split(source, splits, wanted)
            labels = self._all_files(splits[split])
            return Layout(source, labels=labels, settings={"folder": splits[split]}).with_split(split, splits)
        may_be_deeper = splits or folder != source or options.named_format or _has_only_plain_folders(folder)
        if not has_own and not (may_be_deeper and self.are_own(self._files(folder, recursive=True))):
            return None
        require_own_split(source, wanted)
        labels = self._all_files(folder)
        if wanted != ALL_SPLITS and options.role is not Role.PREDICTIONS and folders_in(folder):
            _refuse_copies(folder, labels)
            _refuse_splits_below(folder, labels)
        return Layout(source, labels=labels, settings={"folder": folder})

    def _usual_folder(self, source: Path) -> Path:
        for name in folders_in(source):
            is_usual = name.lower() in (*self.usual_folders, *_USUAL_FOLDERS)
            if is_usual and self.are_own(self._files(source / name, recursive=True)):
                return source / name
        return source

    def _splits(self, folder: Path, wanted: str | None) -> dict[str, Path]:
        splits = {}
        for name in folders_in(folder):
            if is_split_name(name) or name == wanted:
                own = self._usual_folder(folder / name)
                is_deep = own != folder / name or _has_only_plain_folders(own)
                if self.are_own(self._files(own, recursive=is_deep)):
                    splits[name] = own
        return splits

    def _files(self, folder: Path, *, recursive: bool = False) -> Iterator[str]:
        return (path for path in each_file(folder, (self.suffix,), recursive=recursive) if is_label_name(path))

    def _all_files(self, folder: Path) -> list[str]:
        """Add the subfolders that hold such files too. One of empty files has only images without objects."""
        by_folder: dict[str, list[str]] = {}
        for path in self._files(folder, recursive=True):
            by_folder.setdefault(folder_and_name(path)[0], []).append(path)
        kept = (
            paths
            for own, paths in by_folder.items()
            if Path(own) == folder or self.are_own(paths) or not any(map(os.path.getsize, paths))
        )
        return sorted(path for paths in kept for path in paths)


def is_label_name(path: str) -> bool:
    return not _NOT_LABELS.fullmatch(folder_and_name(path)[1])


def split_in_name(path: str) -> str | None:
    """Find the split that a file or a folder is named after, as in `oidv6-train-annotations-bbox.csv`."""
    return next((word for word in re.split(r"[\W_]", os.path.basename(path)) if is_split_name(word)), None)


def image_paths(layout: Layout) -> list[str]:
    """Give the path of each label file's image within the split, without a suffix."""
    return [path.rpartition(".")[0] or path for path in paths_within(layout.settings["folder"], layout.labels)]


def ids_of(paths: Iterable[str]) -> list[str]:
    """Name images by paths that have lost their suffix already, so that `a.png` of `a.png.jpg` loses no more."""
    return image_ids([f"{path}.jpg" for path in paths])


def without_suffixes(names: Collection[str], options: ReadOptions) -> dict[str, str]:
    """Give the path that each image's name means. `a.png` is the stem of a.png.jpg if there is also an image `a`."""
    if options.truth is not None:  # Joining tries both readings.
        return {name: composed(name).replace("\\", "/") for name in names}
    paths = {name: without_suffix(name) for name in names}
    return {name: name if path != name and path in paths else path for name, path in paths.items()}


def image_records(layout: Layout, stated_names: Iterable[str] | None = None) -> list[Record]:
    """Make a record for each label file's image.

    The file's own name decides, since the name that it states is often left from before a renaming. That gives only
    the suffix.
    """
    paths = image_paths(layout)
    records: dict[str, Record] = {}
    names = [""] * len(paths) if stated_names is None else stated_names
    for file, path, name, image_id in zip(layout.labels, paths, names, ids_of(paths), strict=True):
        if image_id in records:
            raise InputError(f"{file} is one of two label files for the image {path!r}. Remove one")
        suffix = name and composed(name).replace("\\", "/").rpartition("/")[2].removeprefix(stem_of(name))
        records[image_id] = {"id": image_id}
        if suffix or path != image_id:
            records[image_id]["file_name"] = path + suffix
    return list(records.values())


def _split_lists(root: Path, wanted: str | None, *, is_above: bool = False) -> dict[str, str]:
    """Find the lists of images: in `ImageSets`, as VOC has them, or such as val.txt in the dataset's folder."""
    for folder in filter(Path.is_dir, (root / name for name in _LIST_FOLDERS)):
        lists = {
            name: path
            for path in files_in(folder, (".txt",))
            if (name := Path(path).stem) == wanted or (not _LIST_OF_ONE_CLASS.fullmatch(name) and _is_a_list(path))
        }
        if lists:
            return lists
    loose = [] if is_above else [root / f"{name}.txt" for name in _LOOSE_LISTS]
    lists = {path.stem: str(path) for path in loose if path.is_file() and _is_a_list(str(path))}
    return lists if len(lists) > 1 or wanted in lists else {}


def _is_a_list(path: str) -> bool:
    """A label has five fields or more."""
    return any(len(fields) < 5 for fields in sample_lines([path]))


def _listed(listing: str, layout: Layout) -> list[str]:
    """A line is an image's name or path. In PaddleDetection's lists, the label file's follows it."""
    by_path = dict(zip(image_paths(layout), layout.labels, strict=True))
    files = []
    for line, entry in enumerate(map(str.strip, read_utf8(listing).split("\n")), 1):
        spellings = (entry, without_suffix(entry), stem_of(entry), stem_of(entry.partition(" ")[0]))
        found = [by_path[path] for path in spellings if path in by_path]
        if entry and not found:
            raise InputError(f"{listing}, line {line}: {layout.settings['folder']} has no file for {entry[:80]!r}")
        files += found[:1]
    return list(dict.fromkeys(files))


def _split_folders(folder: Path, labels: Iterable[str]) -> list[Path]:
    """Give the outermost folders, between `folder` and its label files, that are named after splits."""
    found: set[Path] = set()
    for own in {os.path.dirname(path) for path in labels}:
        parts = Path(os.path.relpath(own or os.curdir, folder)).parts
        depths = [depth for depth, name in enumerate(parts, 1) if is_split_name(name)]
        found.update(folder.joinpath(*parts[:depth]) for depth in depths[:1])
    return sorted(found)


def _refuse_splits_below(folder: Path, labels: Sequence[str]) -> None:
    """Refuse to read as one set what has splits further down."""
    advice = f'Name the folder to read, or read everything with split="{ALL_SPLITS}" (--split {ALL_SPLITS})'
    by_name = {each.name: each for each in _split_folders(folder, labels)}
    if len(by_name) > 1:
        first, second, *_ = by_name.values()
        raise InputError(f"{folder} has several splits below it, such as {first} and {second}. {advice}")
    for root in sorted(Path(own).parent for own in set(map(os.path.dirname, labels))):
        if folder in root.parents and (root / "ImageSets").is_dir():
            raise InputError(f"{folder} holds the dataset {root}, which has splits. {advice}")


def _has_only_plain_folders(folder: Path) -> bool:
    """Tell labels in subfolders from a dataset of another format, which may have a copy in this one somewhere."""
    return not {"images", "labels"} & set(folders_in(folder)) and not any(each_file(folder, (".yaml", ".yml", ".json")))


def chosen_subset(source: object, subsets: Collection[str], options: ReadOptions) -> str | None:
    """Choose among the subsets that one file's records name. None is all."""
    wanted = wanted_split(subsets, options)
    takes_all = len(subsets) <= 1 or options.role is Role.PREDICTIONS
    if wanted == ALL_SPLITS or (wanted is None and takes_all):
        return None
    return chosen_split(source, subsets, wanted)


def require_own_split(source: Any, wanted: str | None) -> None:
    """A split can be asked of a source that has none only if the source, or its folder, is named after that split."""
    if wanted in (None, ALL_SPLITS):
        return
    for name in Path(source).absolute().parts[-2:]:
        with contextlib.suppress(InputError):
            chosen_split(source, [split_in_name(name) or name], wanted)
            return
    chosen_split(source, [], wanted)


def _refuse_copies(folder: Path, labels: list[str]) -> None:
    files = list(map(os.path.split, labels))
    own = {name for parent, name in files if parent == str(folder)}
    for path, (parent, name) in zip(labels, files, strict=True):
        if name in own and parent != str(folder):
            raise InputError(
                f"{path} has the name of a file in {folder} itself. If it is a copy, move its folder away. If it is "
                f'for another image, use split="{ALL_SPLITS}" (--split {ALL_SPLITS})'
            )
