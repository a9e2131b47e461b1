"""Parsing a JSON file of tracks, on all cores. A kernel packs the masks, and `json` reads the little that is left."""

import re
from typing import Any

import numpy as np

from hotcoco._data.tracks import PackedFrames
from hotcoco._kernels.io.coco_json import TEXT_PADDING
from hotcoco._kernels.io.track_frames import pack_frames
from hotcoco._utils.files import FilePath
from hotcoco._utils.parallel import assembly_line, thread_count
from hotcoco.io._sources.files import Readable, name_of, open_contents, parse_json

PIECE_BYTES = 1 << 20
_PADDING = bytes(TEXT_PADDING)
_KEY = b'"segmentations"'
_BEFORE_FRAMES = re.compile(_KEY + rb"\s*:\s*(?=\[)")


def read_track_file(path: FilePath) -> Any:
    """Give what `read_json` does, but with `PackedFrames` for each track that has only RLEs and nulls."""
    with open_contents(path) as file:
        splitter = _Splitter(file)
        pieces = [_Piece() for _ in range(thread_count())]
        assembly_line(pieces, splitter.fetch, _Piece.pack, splitter.deliver)
        try:
            return _filled_in(parse_json(name_of(path), b"".join(splitter.outline)), splitter.tracks)
        except (ValueError, KeyError, TypeError, AttributeError):  # `json` reads it, or says where it is broken.
            file.seek(0)
            return parse_json(name_of(path), file.read())


class _Piece:
    """One thread's piece of the file, which holds whole tracks up to `end`, and what it found there."""

    def __init__(self) -> None:
        self.text, self.end = b"", 0
        self.parts: list[bytes | PackedFrames] = []

    def pack(self) -> None:
        self.parts = []
        done = searched = 0
        while key := _BEFORE_FRAMES.search(self.text, searched, self.end):
            searched = key.end()
            if packed := pack_frames(self.text, searched):
                counts, frames, searched = packed
                track = PackedFrames(counts, np.frombuffer(frames, np.uint32).reshape(-1, 5))
                self.parts += [self.text[done : key.end()], track]
                done = searched
        self.parts.append(self.text[done : self.end])


class _Splitter:
    """Parts a file into the packed `tracks`, and an `outline`: its text, with a number in the place of each."""

    def __init__(self, file: Readable) -> None:
        self._file, self._unread = file, b""
        self.outline: list[bytes] = []
        self.tracks: list[PackedFrames] = []

    def fetch(self, piece: _Piece) -> bool:
        """Leave the last track, which may be cut off, to the next piece."""
        more = self._file.read(max(PIECE_BYTES, len(self._unread))) or b""
        piece.text = b"".join((self._unread, more, _PADDING))
        length = len(piece.text) - len(_PADDING)
        piece.end = max(piece.text.rfind(_KEY), 0) if more else length
        self._unread = piece.text[piece.end : length]
        return length > 0

    def deliver(self, piece: _Piece) -> None:
        for part in piece.parts:
            if isinstance(part, bytes):
                self.outline.append(part)
            else:
                self.outline.append(b"%d " % len(self.tracks))
                self.tracks.append(part)


def _filled_in(document: Any, packed: list[PackedFrames]) -> Any:
    if not packed:
        return document
    records = document["annotations"] if isinstance(document, dict) else document
    numbered = [record for record in records if isinstance(record.get("segmentations"), int)]
    if [record["segmentations"] for record in numbered] != list(range(len(packed))):
        raise ValueError("the frames that were found are not those of the tracks")
    for record, frames in zip(numbered, packed, strict=True):
        record["segmentations"] = frames
    return document
