"""The one way to walk a folder. Links are followed, and hidden files, such as macOS's `._` twins, are passed over."""

import contextlib
import contextvars
import os
from collections.abc import Iterator
from typing import NamedTuple

from hotcoco._utils.files import FilePath, require_finished


class _Listing(NamedTuple):
    files: list[str]
    folders: list[str]  # In order.
    endings: str  # The files' names in lower case, each followed by a slash, to look for a suffix in all at once.


_listings: contextvars.ContextVar[dict[str, _Listing]] = contextvars.ContextVar("listings")


@contextlib.contextmanager
def remembering_folders() -> Iterator[None]:
    """List each folder only once, however many formats look into it."""
    token = _listings.set({})
    try:
        yield
    finally:
        _listings.reset(token)


def files_in(folder: FilePath, suffixes: tuple[str, ...], *, recursive: bool = False) -> list[str]:
    return sorted(each_file(folder, suffixes, recursive=recursive))


def each_file(folder: FilePath, suffixes: tuple[str, ...], *, recursive: bool = False) -> Iterator[str]:
    """Give files as they are found: a folder's own, and then those below it."""
    return _walk(os.fsdecode(folder), suffixes, recursive, ())


def folders_in(folder: FilePath) -> list[str]:
    """Give the names of a folder's own folders, in order."""
    return list(_listing(os.fsdecode(folder)).folders)


def folder_and_name(path: str) -> tuple[str, str]:
    """Part a path after its last slash. `os.path.split` is too slow for every file of a dataset."""
    name = path.rpartition(os.sep)[2].rpartition("/")[2]
    return path.removesuffix(name), name


def _walk(folder: str, suffixes: tuple[str, ...], recursive: bool, above: tuple[str, ...]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:  # A link leads back up.
        return
    require_finished(folder)
    listing = _listing(folder)
    start = os.path.join(folder, "")
    if any(f"{suffix}/" in listing.endings for suffix in suffixes):
        yield from (start + name for name in listing.files if name.lower().endswith(suffixes))
    if recursive:
        for name in listing.folders:
            yield from _walk(start + name, suffixes, recursive, (*above, real))


def _listing(folder: str) -> _Listing:
    known = _listings.get({})
    if folder not in known:
        files: list[str] = []
        folders: list[str] = []
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name[0] != ".":
                    (folders if _is_folder(entry) else files).append(entry.name)
        known[folder] = _Listing(files, sorted(folders), "/".join([*files, ""]).lower())
    return known[folder]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False
