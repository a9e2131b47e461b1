"""Numbers and names, spelled so that a file can hold them and a reader gives them back."""

import re
from collections.abc import Iterable

from hotcoco.io._names import composed

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_NOT_IN_A_FILE_NAME = re.compile(r'[/\\:*?"<>|]|^\.|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)
_LONGEST_STEM = 230  # In bytes. A file's name has at most 255.


def number(value: float) -> str:
    """Spell a number without the last digits' noise, and without an exponent."""
    return numbers((value,))


def numbers(values: Iterable[float]) -> str:
    texts = [f"{value:.10f}".rstrip("0").rstrip(".") for value in values]
    return " ".join(["0" if text == "-0" else text for text in texts])


def as_text(name: str) -> str:
    """Fit a name into a cell or an element, whose reader drops the spaces around it."""
    return _UNPRINTABLE.sub("_", composed(name).strip()) or "_"


def as_word(name: str) -> str:
    """Fit a name into a line whose fields are parted by spaces."""
    return re.sub(r"\s+|^#", "-", as_text(name))


def as_file_name(name: str) -> str:
    return _NOT_IN_A_FILE_NAME.sub("_", as_text(name)).encode()[:_LONGEST_STEM].decode(errors="ignore")


def as_path(path: str) -> str:
    """Fit a path into a folder, which it cannot leave."""
    *folders, stem = path.split("/")
    return "/".join(map(as_file_name, [*(folder for folder in folders if folder not in ("", ".", "..")), stem]))
