"""Reading a file's bytes and parsing JSON, with errors that name the file and the cause."""

import json
import os
import stat
import sys
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.io.coco_json import DEPTH_LIMIT, TEXT_PADDING, is_too_deep
from hotcoco._utils.gc import collection_paused
from hotcoco._utils.parallel import thread_map

FilePath: TypeAlias = str | os.PathLike[str]

STANDARD_INPUT = "-"
_PIECE = 8 << 20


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


def read_text(path: FilePath) -> Text:
    """A file, a `.gz` file, or standard input for "-"."""
    if path == STANDARD_INPUT:
        return text_of("standard input", sys.stdin.buffer.read())
    name = os.fsdecode(path)
    with open(path, "rb") as file:
        if name.lower().endswith(".gz"):
            return text_of(name, _decompress(name, file))
        status = os.fstat(file.fileno())
        if status.st_size > _PIECE and stat.S_ISREG(status.st_mode) and hasattr(os, "preadv"):
            return _read_in_pieces(name, file.fileno(), status.st_size)
        return text_of(name, file.read())


def _decompress(name: str, file: BinaryIO) -> bytes:
    import gzip
    import zlib

    try:
        return gzip.decompress(file.read())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{name}: not a whole gzip file: {error}") from None


def _read_in_pieces(name: str, descriptor: int, size: int) -> Text:
    """Copying a large file out of the page cache takes as long as scanning it, so all cores share it."""
    padded = np.empty(size + TEXT_PADDING, np.uint8)
    padded[size:] = 0

    def read_piece(start: int) -> None:
        stop = min(start + _PIECE, size)
        while start < stop:
            count = os.preadv(descriptor, [padded[start:stop].data], start)
            if not count:
                raise ValueError(f"{name}: the file shrank while it was being read")
            start += count

    thread_map(read_piece, range(0, size, _PIECE))
    return Text(name, padded)


def read_json(path: FilePath) -> Any:
    """The parsed contents of a JSON file."""
    text = read_text(path)
    return parse_json(text.name, text.to_bytes())


def parse_json(name: str, contents: bytes) -> Any:
    encoding = json.detect_encoding(contents)
    # In UTF-16, half of a character can look like a quote or a bracket.
    if is_too_deep(contents if encoding.startswith("utf-8") else contents.decode(encoding, "replace").encode()):
        raise ValueError(f"{name}: the JSON is nested more than {DEPTH_LIMIT} levels deep")
    try:
        with collection_paused():
            return json.loads(contents)
    except json.JSONDecodeError as error:
        raise json.JSONDecodeError(f"{name}: {_diagnose(error)}", error.doc, error.pos) from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name}: not valid JSON: {error}") from None


def _diagnose(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 64].strip()
    if not error.doc or error.doc.isspace():
        return "the file is empty, not JSON"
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
