"""Reading a file's bytes and parsing JSON, with errors that name the file and the cause."""

import contextlib
import contextvars
import io
import json
import os
import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

from hotcoco._kernels.io.coco_json import DEPTH_LIMIT, is_too_deep
from hotcoco._utils.errors import InputError, InputJSONError
from hotcoco._utils.files import FilePath
from hotcoco._utils.gc import collection_paused
from hotcoco._utils.inputs import note_inputs

Readable: TypeAlias = io.BufferedIOBase | io.RawIOBase

STANDARD_INPUT = "-"
_PIECE = 8 << 20
_pipes: contextvars.ContextVar[dict[str, bytes]] = contextvars.ContextVar("pipes")

# Far above what annotations and results reach, and well below the 1,000 times that gzip can.
GZIP_EXPANSION_LIMIT = 200
GZIP_ALWAYS_ALLOWED = 128 << 20
_GZIP_SIGNATURE = b"\x1f\x8b"

# How the files begin that people pass for JSON by mistake. No JSON begins so.
_OTHER_FILES = {
    (b"PK\x03\x04", b"PK\x05\x06"): "a zip archive (as are .npz and .pt files); unpack it, and pass the JSON file",
    (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!"): "compressed, but not by gzip; unpack it first",
    (_GZIP_SIGNATURE,): "compressed twice; unpack it first",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle; load it, and pass its contents",
    (b"\x93NUMPY",): "a NumPy array; load it, and pass its contents",
    (b"PAR1",): "a Parquet table",
    (b"\x89HDF",): "an HDF5 file",
    (b"%PDF",): "a PDF document",
    (b"\x89PNG", b"\xff\xd8\xff"): "an image",
    (b"version https://git-lfs",): "a Git LFS pointer; run `git lfs pull` to get the file itself",
}


def name_of(path: FilePath) -> str:
    """Give a file's name as messages show it."""
    return "standard input" if path == STANDARD_INPUT else os.fsdecode(path)


def read_bytes(path: FilePath) -> bytes:
    """Read a file, or standard input for "-". Either may be compressed by gzip."""
    with open_contents(path) as file:
        return file.read()


def can_be_read_again(path: FilePath) -> bool:
    """Tell a file on a disk from a pipe."""
    return path != STANDARD_INPUT and os.path.isfile(path)


@contextlib.contextmanager
def open_contents(path: FilePath) -> Iterator[Readable]:
    """Open what `read_bytes` gives, to be read in pieces. It can go back to its start, so a pipe is read whole."""
    with contextlib.ExitStack() as cleanup:
        file: io.BufferedIOBase
        if path != STANDARD_INPUT:
            note_inputs([path])
        if can_be_read_again(path):
            file = cleanup.enter_context(open(path, "rb"))
        else:
            file = io.BytesIO(_contents_of_pipe(path))
        is_gzip = file.read(2) == _GZIP_SIGNATURE or name_of(path).lower().endswith(".gz")
        file.seek(0)
        yield _Unpacking(name_of(path), file) if is_gzip else file


@contextlib.contextmanager
def remembering_pipes() -> Iterator[None]:
    """Keep what each pipe gave, so that it can be read again like a file."""
    token = _pipes.set(_pipes.get({}))
    try:
        yield
    finally:
        _pipes.reset(token)


def _contents_of_pipe(path: FilePath) -> bytes:
    known, name = _pipes.get({}), name_of(path)
    if name not in known:
        with contextlib.nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as pipe:
            known[name] = pipe.read()
    return known[name]


def as_stored(file: Readable) -> Readable:
    """Give the file whose size and position say how far the reading of some contents has come."""
    return file.packed if isinstance(file, _Unpacking) else file


def read_utf8(path: FilePath) -> str:
    """Read as `read_bytes` does, and give the text, without a byte order mark and with plain line ends."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{name_of(path)} is not UTF-8 text. Save it as UTF-8") from None


class _Unpacking(io.RawIOBase):
    """Undoes gzip. The limit holds for each part read so far, so that a file past it is refused early."""

    def __init__(self, name: str, packed: io.BufferedIOBase) -> None:
        import gzip

        self._name, self.packed, self._gzip = name, packed, gzip.GzipFile(fileobj=packed, mode="rb")

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self._gzip.seek(offset, whence)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_PIECE), b""))

    def readinto(self, buffer: Any, /) -> int:
        import gzip
        import zlib

        try:
            count = self._gzip.readinto(memoryview(buffer)[:_PIECE])
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self._name}: not a whole gzip file: {error}") from None
        if self._gzip.tell() > max(GZIP_ALWAYS_ALLOWED, GZIP_EXPANSION_LIMIT * self.packed.tell()):
            raise InputError(
                f"{self._name}: the gzip data expands more than {GZIP_EXPANSION_LIMIT} times, which is the limit. "
                "If you trust the file, unpack it first"
            )
        return count


def read_json(path: FilePath) -> Any:
    """Read and parse a JSON file."""
    return parse_json(name_of(path), read_bytes(path))


def parse_json(name: str, contents: bytes) -> Any:
    """Parse JSON, or say what is wrong with it."""
    if other := _other_file(contents):
        raise InputJSONError(f"{name}: not JSON: the file is {other}", "", 0)
    encoding = json.detect_encoding(contents)
    # In UTF-16, half of a character can look like a quote or a bracket.
    if is_too_deep(contents if encoding.startswith("utf-8") else contents.decode(encoding, "replace").encode()):
        raise InputError(f"{name}: the JSON is nested more than {DEPTH_LIMIT} levels deep")
    try:
        with collection_paused():
            return json.loads(contents)
    except json.JSONDecodeError as error:
        raise InputJSONError(f"{name}: {_diagnose(error)}", error.doc, error.pos) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: not valid JSON: {error}") from None


def _other_file(contents: bytes) -> str | None:
    """Name a file of another kind by its first bytes."""
    if contents.startswith((b"ustar\0", b"ustar  \0"), 257):
        return "a tar archive; unpack it, and pass the JSON file"
    return next((kind for signatures, kind in _OTHER_FILES.items() if contents.startswith(signatures)), None)


def _diagnose(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 64].strip()
    if not error.doc or error.doc.isspace():
        return "the file is empty, not JSON"
    if rest.startswith("<") and not error.doc[: error.pos].strip():
        return f"not JSON: the file is XML or a web page, which begins {rest[:20]!r}"
    if error.msg == "Extra data" and rest.startswith(("{", "[")):
        return "this looks like JSON Lines, with one value after another; join them into one JSON array"
    if error.msg.startswith("Unterminated") or (len(rest) < 8 and not set(rest) & set("]}")):
        return "the JSON ends early, so the file is probably truncated"
    if rest.startswith("'"):
        return "not valid JSON: it has single quotes, as str() writes them; save it with json.dump"
    if rest.startswith(("//", "/*", "#", "```")):
        return "not valid JSON: it has a comment or a Markdown fence"
    before = error.doc[max(error.pos - 64, 0) : error.pos].rstrip()
    # Python 3.13 points at the comma, and earlier versions at the bracket.
    if "trailing comma" in error.msg or (rest.startswith(("]", "}")) and before.endswith(",")):
        return "not valid JSON: it has a comma before a closing bracket"
    return f"not valid JSON: {error.msg.removesuffix(' at')}, at {rest[:20]!r}"
