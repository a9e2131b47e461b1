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
        note_inputs(["/dev/stdin" if path == STANDARD_INPUT else path])  # The shell may have opened a file as that.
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
    encoding = json.detect_encoding(contents)
    # In UTF-16, half of a character can look like a quote or a bracket.
    if is_too_deep(contents if encoding.startswith("utf-8") else contents.decode(encoding, "replace").encode()):
        raise InputError(f"{name}: the JSON is nested more than {DEPTH_LIMIT} levels deep")
    try:
        with collection_paused():
            return json.loads(contents)
    except json.JSONDecodeError as error:
        raise InputJSONError(f"{name}: {_diagnose(error)}", error.doc, error.pos) from None
    except UnicodeDecodeError:
        raise InputJSONError(f"{name}: not JSON: the file is not text, and begins {contents[:8]!r}", "", 0) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: not valid JSON: {error}") from None


def _diagnose(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 64].strip()
    if not error.doc or error.doc.isspace():
        return "the file is empty, not JSON"
    if error.msg == "Extra data" and rest.startswith(("{", "[")):
        return "this looks like JSON Lines, with one value after another; join them into one JSON array"
    if error.msg.startswith("Unterminated") or (len(rest) < 8 and not set(rest) & set("]}")):
        return "the JSON ends early, so the file is probably truncated"
    return f"not valid JSON: {error.msg.removesuffix(' at')}, at {rest[:20]!r}"
