"""Reading a file's bytes and parsing JSON, with errors that name the file and the cause."""

import io
import json
import os
import stat
import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.io.coco_json import DEPTH_LIMIT, TEXT_PADDING, is_too_deep
from hotcoco._utils.errors import InputError, InputJSONError
from hotcoco._utils.gc import collection_paused
from hotcoco._utils.parallel import thread_map

FilePath: TypeAlias = str | os.PathLike[str]

STANDARD_INPUT = "-"
_PIECE = 8 << 20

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


class Text(NamedTuple):
    """A file's contents, followed by the zero bytes that the scanner relies on."""

    name: str
    padded: NDArray[np.uint8]

    @property
    def size(self) -> int:
        return len(self.padded) - TEXT_PADDING

    def to_bytes(self, start: int = 0, stop: int | None = None) -> bytes:
        return self.padded[start : self.size if stop is None else stop].tobytes()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Text":
        return self


def text_of(name: str, contents: bytes) -> Text:
    return Text(name, np.frombuffer(contents + bytes(TEXT_PADDING), np.uint8))


def name_of(path: FilePath) -> str:
    """Give a file's name as messages show it."""
    return "standard input" if path == STANDARD_INPUT else os.fsdecode(path)


def read_bytes(path: FilePath) -> bytes:
    """Read a file, or standard input for "-". Either may be compressed by gzip."""
    if path == STANDARD_INPUT:
        return _unpacked(name_of(path), sys.stdin.buffer.read())
    with open(path, "rb") as file:
        return _unpacked(name_of(path), file.read())


def read_text(path: FilePath) -> Text:
    """Read as `read_bytes` does, for the scanner."""
    name = name_of(path)
    if path != STANDARD_INPUT and hasattr(os, "preadv"):
        status = os.stat(path)
        if status.st_size > _PIECE and stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                if not _is_gzip(name, file.read(2)):
                    return _read_in_pieces(name, file.fileno(), os.fstat(file.fileno()).st_size)
    return text_of(name, read_bytes(path))


def _is_gzip(name: str, contents: bytes) -> bool:
    return contents.startswith(_GZIP_SIGNATURE) or name.lower().endswith(".gz")


def _unpacked(name: str, contents: bytes) -> bytes:
    """Undo gzip. The limit holds for each part read so far, so that a file past it is refused early."""
    if not _is_gzip(name, contents):
        return contents
    import gzip
    import zlib

    packed, unpacked = io.BytesIO(contents), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while unpacked.write(file.read(_PIECE)):
                if unpacked.tell() > max(GZIP_ALWAYS_ALLOWED, GZIP_EXPANSION_LIMIT * packed.tell()):
                    raise InputError(
                        f"{name}: the gzip data expands more than {GZIP_EXPANSION_LIMIT} times, which is the limit. "
                        "If you trust the file, unpack it first"
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name}: not a whole gzip file: {error}") from None
    return unpacked.getvalue()


def _read_in_pieces(name: str, descriptor: int, size: int) -> Text:
    """Copying a large file out of the page cache takes as long as scanning it, so all cores share it."""
    padded = np.empty(size + TEXT_PADDING, np.uint8)
    padded[size:] = 0

    def read_piece(start: int) -> None:
        stop = min(start + _PIECE, size)
        while start < stop:
            count = os.preadv(descriptor, [padded[start:stop].data], start)
            if not count:
                raise InputError(f"{name}: the file shrank while it was being read")
            start += count

    thread_map(read_piece, range(0, size, _PIECE))
    return Text(name, padded)


def read_json(path: FilePath) -> Any:
    """Read and parse a JSON file."""
    text = read_text(path)
    return parse_json(text.name, text.to_bytes())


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
