"""The one way to walk a folder. Links are followed, and hidden files, such as macOS's `._` twins, are passed over."""

import os
from collections.abc import Iterator

from hotcoco._utils.files import FilePath, require_finished


def files_in(folder: FilePath, suffixes: tuple[str, ...], *, recursive: bool = False) -> list[str]:
    return sorted(each_file(folder, suffixes, recursive=recursive))


def each_file(folder: FilePath, suffixes: tuple[str, ...], *, recursive: bool = False) -> Iterator[str]:
    """Give files as they are found: a folder's own, and then those below it."""
    return _walk(os.fsdecode(folder), suffixes, recursive, ())


def folders_in(folder: FilePath) -> list[str]:
    """Give the names of a folder's own folders, in order."""
    with os.scandir(folder) as entries:
        return sorted(entry.name for entry in entries if entry.name[0] != "." and _is_folder(entry))


def _walk(folder: str, suffixes: tuple[str, ...], recursive: bool, above: tuple[str, ...]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:  # A link leads back up.
        return
    require_finished(folder)
    below = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name[0] == ".":
                continue
            if _is_folder(entry):
                below.append(entry.path)
            elif entry.name.lower().endswith(suffixes):
                yield entry.path
    if recursive:
        for each in sorted(below):
            yield from _walk(each, suffixes, recursive, (*above, real))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False
