"""The one way to write a file or a folder.

The new contents are written beside the target, and then take its place by a rename. So a full disk or an interrupt
leaves the target as it was. No file that the work has read is replaced: see `inputs`.
"""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from hotcoco._utils.errors import InputError
from hotcoco._utils.inputs import current_inputs

FilePath: TypeAlias = str | os.PathLike[str]

# A file that lies in a folder while new files move in. It stays only if the process is killed at that moment.
_UNFINISHED = ".hotcoco-unfinished"
_STANDARD_INPUT, _STANDARD_OUTPUT, _STANDARD_ERROR = 0, 1, 2
# The file is writable, but its folder is not, or it is a mount point, as a file that is bound into a container is.
_CANNOT_BE_RENAMED = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


def write_file(path: FilePath, contents: bytes, *, overwrite: bool = True) -> None:
    """Write a file whole, or leave it as it was. Its folder must exist.

    A link is followed, and a file that is replaced keeps its permissions. A pipe or a device is written to directly.
    """
    with _named(path):
        old = _status(path)
        refuse_inputs([path])
        descriptor = _descriptor_of(path)
        if descriptor is not None:
            _write_to_descriptor(descriptor, contents)
        elif old is not None and not stat.S_ISREG(old.st_mode):
            Path(path).write_bytes(contents)
        else:
            _require_replaceable(path, overwrite)
            _replace(Path(os.path.realpath(path)), contents, old)


def write_folder(
    folder: FilePath, files: Mapping[str, bytes], *, overwrite: bool = True, updated: Collection[str] = ()
) -> None:
    """Write all of these files, by their paths in the folder, or none. The folder's other files stay.

    `updated` names the files whose new contents include their old ones, such as the data.yaml that gains a split.
    They are replaced whatever `overwrite` says, and although they were read.
    """
    folder = Path(folder)
    _require_inside(folder, files)
    replaced = [folder / name for name in files if name not in updated and os.path.lexists(folder / name)]
    refuse_inputs(replaced)
    for path in replaced:
        _require_replaceable(path, overwrite)

    with _named(folder):
        is_new = _status(folder) is None
        target = Path(os.path.realpath(folder))
        target.parent.mkdir(parents=True, exist_ok=True)
    # A folder that exists may be a mount point or somebody's working directory, so it is never renamed itself.
    with _named(folder), _workshop(target.parent if is_new else target) as workshop:
        new = workshop / "new"
        for subfolder in {new, *((new / name).parent for name in files)}:
            subfolder.mkdir(parents=True, exist_ok=True)
        for name, contents in files.items():
            with _named(folder / name):
                _create(new / name, contents, like=None if is_new else _own_status(target / name))
        if is_new:
            os.rename(new, target)
        else:
            _move_in(list(_moves(new, target)), workshop)


def download_file(url: str, path: FilePath) -> None:
    """Fetch a new file whole, or not at all: a later call would take a part of it for the whole."""
    from urllib.request import urlretrieve

    with _named(path), _workshop(Path(path).parent) as workshop:
        urlretrieve(url, os.fspath(workshop / "new"))
        os.replace(workshop / "new", path)


def refuse_inputs(paths: Iterable[FilePath]) -> None:
    """Raise if one of these is a file that the work has read, under any name."""
    outputs = {identity: path for path in paths if (identity := _identity(path))}
    if not outputs:
        return
    for identity in map(_identity, current_inputs()):
        if identity in outputs:
            raise InputError(f"{outputs[identity]} is one of the inputs, which are never replaced. Write elsewhere")


def require_finished(folder: FilePath) -> None:
    """Raise for a folder that holds only some of the files that were to move into it. Call it before listing one."""
    if os.path.exists(os.path.join(os.fsdecode(folder), _UNFINISHED)):
        raise InputError(f"{folder} is incomplete, since hotcoco was stopped while it wrote there. Write it again")


def is_standard_output(path: FilePath) -> bool:
    """Say whether a path, such as /dev/stdout, leads to where `print` writes."""
    return _descriptor_of(path) == _STANDARD_OUTPUT


def _replace(target: Path, contents: bytes, old: os.stat_result | None) -> None:
    temporary = target.with_name(_hidden_name())
    try:
        _create(temporary, contents, like=old, to_disk=True)
        os.replace(temporary, target)
    except OSError as error:
        if old is None or error.errno not in _CANNOT_BE_RENAMED:
            raise
        _rewrite_in_place(target, contents)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _rewrite_in_place(path: Path, contents: bytes) -> None:
    """The file gives up no room until the new contents are in, so the old ones can be put back on a full disk."""

    def put(whole: bytes) -> None:
        with open(path, "r+b") as file:
            file.write(whole)
            file.truncate()

    before = path.read_bytes()
    try:
        put(contents)
    except BaseException:
        put(before)
        raise


def _create(path: Path, contents: bytes, *, like: os.stat_result | None, to_disk: bool = False) -> None:
    """Write a new file. It has the owner and the permissions of the one that it will replace before it has contents."""
    with open(path, "xb") as file:
        if like is not None and sys.platform != "win32":
            for owner in (-1, like.st_uid):  # Only root may give a file away, but others may set its group.
                with contextlib.suppress(OSError):
                    os.fchown(file.fileno(), owner, like.st_gid)
            with contextlib.suppress(OSError):  # Some file systems have no permissions.
                os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
        file.write(contents)
        if to_disk:
            file.flush()
            os.fsync(file.fileno())


@contextlib.contextmanager
def _workshop(parent: Path) -> Iterator[Path]:
    """Make a hidden folder, which readers pass over, and remove it with whatever is left in it."""
    import shutil

    path = parent / _hidden_name()
    try:
        path.mkdir()
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _moves(new: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """Plan as few renames as there can be: a subfolder that the target lacks moves in whole."""
    for source in sorted(new.iterdir()):
        destination = target / source.name
        if source.is_dir() and destination.is_dir():
            yield from _moves(source, destination)
        elif source.is_dir() and os.path.lexists(destination):
            raise InputError(f"{destination} is in the way of a folder, so nothing is written")
        elif destination.is_dir():
            raise InputError(f"{destination} is a folder, so nothing is written")
        else:
            yield source, destination


def _move_in(moves: list[tuple[Path, Path]], workshop: Path) -> None:
    """Make all the moves, or undo them. What they displace waits in the workshop. A link is replaced, not followed."""
    marks = {destination.parent / _UNFINISHED for _, destination in moves}
    new_marks = [mark for mark in marks if not mark.exists()]
    try:
        for mark in new_marks:
            mark.touch()
        for number, (source, destination) in enumerate(moves):
            if os.path.lexists(destination):
                os.rename(destination, workshop / str(number))
            os.rename(source, destination)
    except BaseException:
        for number, (source, destination) in enumerate(moves):
            if not source.exists():
                os.rename(destination, source)
            if os.path.lexists(workshop / str(number)):
                os.rename(workshop / str(number), destination)
        for mark in new_marks:
            mark.unlink(missing_ok=True)
        raise
    for mark in marks:
        mark.unlink(missing_ok=True)


def _require_inside(folder: Path, names: Iterable[str]) -> None:
    root = os.path.realpath(folder)
    for subfolder in {Path(name).parent for name in names}:
        leads_to = Path(os.path.realpath(folder / subfolder))
        if subfolder.anchor or ".." in subfolder.parts or not leads_to.is_relative_to(root):
            raise InputError(f"{folder / subfolder} leads outside {folder}, so nothing is written")


def _require_replaceable(path: FilePath, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(path):
        raise InputError(f"{path} exists. To replace it, use overwrite=True (--overwrite)")
    if os.path.exists(path) and not os.access(path, os.W_OK):  # A rename would ask only the folder's permission.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


def _descriptor_of(path: FilePath) -> int | None:
    """Tell a file that the shell has opened for us. A rename would cut it off, and opening it again would empty it."""
    if Path(path) == Path("/dev/stdout"):  # Windows has no such file, and would make one.
        return _STANDARD_OUTPUT
    status = _status(path)
    if status is None or not status.st_ino:
        return None
    descriptors = [_STANDARD_OUTPUT, _STANDARD_ERROR]
    folder, name = os.path.split(os.fspath(path))
    if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
        descriptors.append(int(name))
    for descriptor in descriptors:
        with contextlib.suppress(OSError):  # It is closed.
            if os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


def _write_to_descriptor(descriptor: int, contents: bytes) -> None:
    if sys.stdout is not None:
        sys.stdout.flush()  # What was printed before comes first.
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(contents)


def _status(path: FilePath) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def _own_status(path: Path) -> os.stat_result | None:
    return path.stat() if path.is_file() and not path.is_symlink() else None


def _identity(path: FilePath) -> object:
    """Give what all names of one file on a disk share, or None if there is no such file."""
    is_standard_input = os.path.splitdrive(path)[1] == "/dev/stdin"  # Windows has no file of this name.
    try:
        status = os.fstat(_STANDARD_INPUT) if is_standard_input else os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    if not status.st_ino:  # Some network drives do not number their files.
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def _hidden_name() -> str:
    return f".hotcoco-{os.urandom(6).hex()}"


@contextlib.contextmanager
def _named(path: FilePath) -> Iterator[None]:
    """Let an `OSError` name the user's path, where it names none, as that of a full disk does, or a hidden one."""
    try:
        yield
    except OSError as error:
        is_named = error.filename is not None and ".hotcoco-" not in str(error.filename)
        if is_named or error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
