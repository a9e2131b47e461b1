"""Text files with a record on each line, as arrays, and with errors that name the file and the line."""

import codecs
import dataclasses
import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.array_table import Places
from hotcoco._data.table import Categorical, Column, Rows, rows_where
from hotcoco._kernels.io.columns import Kind
from hotcoco._kernels.io.text_lines import LineScanner
from hotcoco._utils.errors import InputError
from hotcoco._utils.inputs import note_inputs
from hotcoco.io._names import composed
from hotcoco.io._sources.folders import folder_and_name

_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_PIECE = 1 << 16


def stem_of_file(path: str) -> str:
    name = composed(folder_and_name(path)[1])
    return name.rpartition(".")[0] or name


def sample_lines(paths: Iterable[str], count: int = 5) -> Iterator[list[str]]:
    """Give the fields of the first line of some files, to tell their format by. Comments are passed over."""
    for path in paths:
        with open(path, "rb") as file:
            head = file.read(_PIECE)
        text = head.decode(json.detect_encoding(head), "replace")  # So that reading can say that UTF-16 will not do.
        line = next((line for line in text.splitlines() if line.strip()[:1] not in ("", "#")), "")
        if line:
            yield line.split()
            if not (count := count - 1):
                return


def as_number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        return np.nan


@dataclasses.dataclass(frozen=True)
class Lines:
    """The lines that hold a record. `values` has the fields of all of them, with NaN for one that is no number."""

    paths: Sequence[str]
    values: NDArray[np.float64]
    starts: NDArray[np.int64]
    counts: NDArray[np.int64]
    files: Rows
    numbers: Rows
    words: Categorical
    is_repeat: NDArray[np.bool_]  # Of an earlier line of its file. Lines with a word are not compared.
    refused: dict[int, str] | None = None  # Where bad lines are noted and not raised, each such file's first problem.
    files_with_remarks: set[int] = dataclasses.field(default_factory=set)

    def __len__(self) -> int:
        return len(self.starts)

    @functools.cached_property
    def width(self) -> int:
        """The number of fields, if `values` is a matrix with a row for each line, and otherwise 0."""
        width = int(self.counts[0]) if len(self) else 0
        return width if len(self.values) == len(self) * width and (self.counts == width).all() else 0

    @functools.cached_property
    def first_fields(self) -> Categorical:
        return Categorical.of(Column.of(self.field(0), Kind.FLOAT))

    def field(self, at: int | NDArray[np.int64]) -> NDArray[np.float64]:
        return self.block(at, 1)[:, 0].copy() if isinstance(at, int) else self.values.take(self.starts + at)

    def block(self, first: int, width: int) -> NDArray[np.float64]:
        """Give some neighbouring fields of each line. Where all lines are alike, nothing is copied."""
        if self.width:
            return self.values.reshape(len(self), -1)[:, first : first + width]
        return self.values.take(self.starts[:, None] + np.arange(first, first + width))

    def take(self, flags: NDArray[np.bool_]) -> "Lines":
        if flags.all():
            return self
        rows = rows_where(flags)
        places = self.starts[rows], self.counts[rows], self.files[rows], self.numbers[rows]
        words = self.words.take(rows)
        return Lines(
            self.paths, self.values, *places, words, self.is_repeat[rows], self.refused, self.files_with_remarks
        )

    def locator(self) -> Places:
        return Places(self.paths, self.files, self.numbers)

    def text(self, row: int) -> bytes:
        return _read(self.paths[self.files[row]]).splitlines()[int(self.numbers[row]) - 1].strip()

    def refuse(self, flags: NDArray[np.bool_], problem: str | Callable[[int], str]) -> None:
        """Raise an error for the first flagged line, or note each file's first."""
        if flags.any():
            rows = rows_where(flags)
            for row in rows[np.unique(self.files[rows], return_index=True)[1]].tolist():
                self.refuse_line(row, problem if isinstance(problem, str) else problem(row))

    def refuse_line(self, row: int, problem: str) -> None:
        text = self.text(row).decode(errors="replace")
        shown = text if len(text) <= 80 else f"{text[:80]}..."
        sentence = problem if problem.endswith("?") else f"{problem}."
        message = f"{self.locator()(row)}: {sentence} The line is {shown!r}"
        if self.refused is None:
            raise InputError(message)
        self.refused.setdefault(int(self.files[row]), message)

    def accepted(self) -> "Lines":
        """Leave out the files that have been refused."""
        return self.take(~np.isin(self.files, list(self.refused))) if self.refused else self


def read_lines(
    paths: Sequence[str], word_column: int = -1, remarks: tuple[bytes, ...] = (b"#",), *, is_lenient: bool = False
) -> Lines:
    """Read lines of finite numbers, with a name in `word_column`. Those that begin with a remark are left out."""
    note_inputs(paths)
    scanner = LineScanner(word_column, len(paths))
    ends = [scanner.add(_read(path)) for path in paths]
    values, starts, numbers, codes = scanner.arrays()
    files = np.repeat(np.arange(len(paths), dtype=np.int32), np.diff(np.array([0, *ends])))
    words = Categorical(codes, {}, [word.decode(errors="surrogateescape") for word in scanner.words])
    is_repeat = np.zeros(len(files), bool)
    is_repeat[scanner.repeats] = True
    lines = Lines(
        paths, values, starts[:-1], np.diff(starts), files, numbers, words, is_repeat, {} if is_lenient else None
    )
    with np.errstate(all="ignore"):
        if not np.isfinite(values.sum()):
            lines = _without_remarks(lines, remarks)
    if word_column < 0:
        return lines
    lines.refuse(lines.counts <= word_column, lambda row: f"the line is short, with {lines.counts[row]} fields")
    return dataclasses.replace(lines, words=_used_words(lines))


def _read(path: str) -> bytes:
    """Read a file without the cost of `open`, which matters for thousands of small ones."""
    descriptor = os.open(path, _READ_FLAGS)
    try:
        contents = os.read(descriptor, _PIECE)
        if len(contents) == _PIECE:
            with open(descriptor, "rb", closefd=False) as file:
                contents += file.read()
    except OSError as error:
        error.filename = path
        raise
    finally:
        os.close(descriptor)
    return contents.removeprefix(codecs.BOM_UTF8)


def _without_remarks(lines: Lines, remarks: tuple[bytes, ...]) -> Lines:
    """Look at the lines that have something other than numbers. One that is no remark is an error."""
    unusual = np.unique(lines.starts.searchsorted(np.flatnonzero(~np.isfinite(lines.values)), "right") - 1)
    kept, file, texts = np.ones(len(lines), bool), -1, []
    for row in unusual.tolist():
        if lines.files[row] != file:
            file = lines.files[row]
            texts = _read(lines.paths[file]).splitlines()
        text, kept[row] = texts[lines.numbers[row] - 1].strip(), False
        if not text.startswith(remarks) or re.match(rb"#(N/A|[A-Z/0]+[!?])", text):  # A spreadsheet's error is none.
            start = lines.starts[row]
            at = int(np.isfinite(lines.values[start : start + lines.counts[row]]).argmin())
            lines.refuse_line(row, _not_a_number(text, at))
        lines.files_with_remarks.add(int(file))
    return lines.take(kept)


def _not_a_number(text: bytes, at: int) -> str:
    if b"\0" in text:
        return "the file is not UTF-8 text. Save it as UTF-8"
    field = re.split(rb"[ \t]+", text)[at].decode(errors="replace")
    problem = f"field {at + 1} is {field[:40]!r}, which is not a finite number"
    if re.fullmatch(r"-?\d+,\d+", field):
        return f"{problem}. Write decimals with a point"
    return f"{problem}. Part the fields by spaces" if re.search("[,;]", field) else problem


def _used_words(lines: Lines) -> Categorical:
    """Number the words again, without those of the remarks."""
    used = np.flatnonzero(np.bincount(lines.words.codes, minlength=1)).tolist()
    words = [lines.words.ids[code] for code in used]
    for code, word in zip(used, words, strict=True):
        if re.search("[\udc80-\udcff]", word):
            lines.refuse(lines.words.codes == code, "the file is not UTF-8 text. Save it as UTF-8")
    return Categorical(lines.words.positions_among(used), {word: code for code, word in enumerate(words)})
