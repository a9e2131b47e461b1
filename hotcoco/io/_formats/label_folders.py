"""Formats with a file for each image: which folder holds the files, which split is meant, and whose each file is."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hotcoco._data.dataset import ReadOptions, Role
from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError
from hotcoco.io._format import Layout, chosen_split
from hotcoco.io._names import composed, image_ids, is_split_name, stem_of
from hotcoco.io._sources.folders import each_file, folders_in

ALL_SPLITS = "all"

_NOT_LABELS = re.compile(r"(README(\.\w+)?|classes)\.txt")


class LabelFiles(NamedTuple):
    """How to know one format's files."""

    suffix: str
    usual_folders: tuple[str, ...]  # What the folder of labels is called within a dataset.
    are_own: Callable[[Iterable[str]], bool]  # Looks at the first few of these files.

    def find(self, source: Any, options: ReadOptions) -> Layout | None:
        """Find the files of the split that is meant. If the user has named the format, any with its suffix will do."""
        path = Path(os.fsdecode(source))
        wanted = None if options.role is Role.PREDICTIONS else options.split
        if path.is_dir():
            layout = self._in_folder(path, wanted, options)
            if layout is None and options.named_format:
                layout = self._replace(are_own=any)._in_folder(path, wanted, options)
            return layout and layout._replace(source=source)
        if not options.named_format and not (path.name.lower().endswith(self.suffix) and self.are_own([str(path)])):
            return None
        require_own_split(path, wanted)
        return Layout(source, labels=[str(path)], settings={"folder": path.parent})

    def _in_folder(self, source: Path, wanted: str | None, options: ReadOptions) -> Layout | None:
        folder = self._usual_folder(source)
        has_own = self.are_own(self._files(folder))
        splits = {} if has_own or options.role is Role.PREDICTIONS else self._splits(folder, wanted)
        if splits and wanted != ALL_SPLITS:
            split = chosen_split(source, splits, wanted)
            others = tuple(name for name in splits if name != split)
            labels = self._all_files(splits[split])
            return Layout(source, labels=labels, split=split, other_splits=others, settings={"folder": splits[split]})
        may_be_deeper = splits or folder != source or options.named_format or _has_only_plain_folders(folder)
        if not has_own and not (may_be_deeper and self.are_own(self._files(folder, recursive=True))):
            return None
        require_own_split(source, wanted)
        labels = self._all_files(folder)
        if wanted != ALL_SPLITS and options.role is not Role.PREDICTIONS:
            _refuse_copies(folder, labels)
        return Layout(source, labels=labels, settings={"folder": folder})

    def _usual_folder(self, source: Path) -> Path:
        for name in folders_in(source):
            if name.lower() in self.usual_folders and self.are_own(self._files(source / name, recursive=True)):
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
            by_folder.setdefault(os.path.dirname(path), []).append(path)
        kept = (
            paths
            for own, paths in by_folder.items()
            if Path(own) == folder or self.are_own(paths) or not any(map(os.path.getsize, paths))
        )
        return sorted(path for paths in kept for path in paths)


def is_label_name(path: str) -> bool:
    return not _NOT_LABELS.fullmatch(os.path.basename(path))


def split_in_name(path: str) -> str | None:
    """Find the split that a file or a folder is named after, as in `oidv6-train-annotations-bbox.csv`."""
    return next((word for word in re.split(r"[\W_]", os.path.basename(path)) if is_split_name(word)), None)


def image_paths(layout: Layout) -> list[str]:
    """Give the path of each label file's image within the split, without a suffix."""
    start = len(os.path.join(layout.settings["folder"], ""))
    is_here = layout.settings["folder"] == Path()
    relative = (os.path.normpath(path) if is_here else path[start:] for path in layout.labels)
    return [composed(os.path.splitext(path)[0]).replace(os.sep, "/") for path in relative]


def ids_of(paths: Iterable[str]) -> list[str]:
    """Name images by paths that have lost their suffix already, so that `a.png` of `a.png.jpg` loses no more."""
    return image_ids([f"{path}.jpg" for path in paths])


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
        suffix = composed(name).replace("\\", "/").rpartition("/")[2].removeprefix(stem_of(name))
        records[image_id] = {"id": image_id}
        if suffix or path != image_id:
            records[image_id]["file_name"] = path + suffix
    return list(records.values())


def _has_only_plain_folders(folder: Path) -> bool:
    """Tell labels in subfolders from a dataset of another format, which may have a copy in this one somewhere."""
    return not {"images", "labels"} & set(folders_in(folder)) and not any(each_file(folder, (".yaml", ".yml", ".json")))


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
    own = {os.path.basename(path) for path in labels if Path(path).parent == folder}
    for path in labels:
        if os.path.basename(path) in own and Path(path).parent != folder:
            raise InputError(
                f"{path} has the name of a file in {folder} itself. If it is a copy, move its folder away. If it is "
                f'for another image, use split="{ALL_SPLITS}" (--split {ALL_SPLITS})'
            )
