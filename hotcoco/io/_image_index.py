"""Finding an image among a dataset's by its name, as another tool spells it."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hotcoco._data.table import Record
from hotcoco.io._names import is_whole_number, path_of, without_suffix


class ImageName(NamedTuple):
    """What a source calls an image."""

    path: str | int  # Without a suffix. Ultralytics makes a number of a stem of digits.
    file_name: str | None = None  # Where the source has it.

    @classmethod
    def of(cls, image_id: Any, record: Record) -> "ImageName":
        file_name = record.get("file_name")
        if not file_name and "coco_url" not in record and isinstance(image_id, int):
            return cls(image_id)
        return cls(path_of(image_id, record), str(file_name) if file_name else None)

    def __str__(self) -> str:
        return repr(self.file_name or self.path)


class ImageIndex:
    """A dataset's images by their paths. Folders and suffixes count only where they tell images apart."""

    def __init__(self, images: Mapping[Any, Record]) -> None:
        self._images = images
        self._parts = {each: path_of(each, record).split("/") for each, record in images.items()}
        folders = {tuple(parts[:-1]) for parts in self._parts.values()}
        self._is_flat = len(folders) < 2
        self._shared_depth = _shared_length(*folders)
        self._by_stem: dict[str | int, list[Any]] = defaultdict(list)
        for each, parts in self._parts.items():
            self._by_stem[parts[-1]].append(each)

    def find(self, name: ImageName, *, has_folders: bool = False) -> list[Any]:
        """List the ids that fit best. With `has_folders`, the source gives an image's folder wherever it has one."""
        if isinstance(name.path, int):
            return self._by_other_stem.get(name.path, [])
        *folders, stem = name.path.split("/")
        if not folders and name.file_name is None and not self._is_flat and stem in self._as_saved:
            return self._as_saved[stem]
        found = self._by_stem.get(stem) or self._by_other_stem.get(stem, [])
        if not found and name.file_name is None and without_suffix(name.path) != name.path:
            return self.find(ImageName(without_suffix(name.path), name.path), has_folders=has_folders)
        if not self._is_flat and (folders or has_folders):
            found = self._nearest(found, folders)
        if len(found) > 1 and name.file_name is not None:
            suffix = name.file_name.rpartition(".")[2]
            found = [each for each in found if str(self._images[each].get("file_name")).endswith(suffix)] or found
        return found

    def _nearest(self, found: list[Any], folders: list[str]) -> list[Any]:
        """Keep the images whose last folders are most like these. One in another folder is another image."""
        closeness = {}
        for each in found:
            own = self._parts[each][:-1]
            shared = _shared_length(own[::-1], folders[::-1])
            is_at_the_top = len(own) == self._shared_depth
            if shared or is_at_the_top or not folders:
                closeness[each] = (shared, len(own) == shared or is_at_the_top)
        best = max(closeness.values(), default=None)
        return [each for each in closeness if closeness[each] == best]

    @functools.cached_property
    def _as_saved(self) -> dict[str, list[Any]]:
        """Ultralytics saves day/1.jpg as day_1.txt, without the folders that all images share."""
        index = defaultdict(list)
        for each, parts in self._parts.items():
            index["_".join(parts[self._shared_depth :])].append(each)
        return index

    @functools.cached_property
    def _by_other_stem(self) -> dict[str | int, list[Any]]:
        """Stems as numbers, without an unusual suffix such as .dcm, and after more folders than tell them apart."""
        index: dict[str | int, list[Any]] = defaultdict(list)
        for each, parts in self._parts.items():
            stem = parts[-1]
            if is_whole_number(stem):
                index[int(stem)].append(each)
            if "." in stem and str(self._images[each].get("file_name")).endswith(stem):
                index[stem.rpartition(".")[0]].append(each)
            for first in range(len(parts) - 1):
                index["_".join(parts[first:])].append(each)
        return index


def _shared_length(*paths: Sequence[str]) -> int:
    """Count the first parts that all paths have in common."""
    levels = zip(*paths, strict=False)
    return len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
