"""The real package's answer as a JSON file. Where it is large, digests stand for its parts."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hotcoco._compat.switch.fresh import Raised
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath, write_file
from hotcoco.testing._difference import Digest, Parts, typed_text

FORMAT = 1  # Raise it when the meaning of a stored answer changes, and go on reading the earlier ones.
RECORD_VARIABLE = "HOTCOCO_RECORD"

_ROOM = 32_000  # About how many characters an answer may take.
_LONGEST_TEXT = 80
_DIGEST_SIZE = 160  # With that text, which says what it stands for.
_CONTAINERS = ("list", "tuple", "dict", "objects", "parts")


class Answer(NamedTuple):
    """What a function gave with the real packages."""

    versions: dict[str, str]  # Of those that it loaded.
    outcome: object  # A plain value, or `Raised`.


def is_recording() -> bool:
    return os.environ.get(RECORD_VARIABLE) == "1"


def write_answer(path: FilePath, answer: Answer) -> None:
    document: dict[str, Any] = {"format": FORMAT, "reference": answer.versions}
    if isinstance(answer.outcome, Raised):
        document["raises"] = answer.outcome.types[0]
    else:
        document["returns"] = _within(answer.outcome, _ROOM)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_file(path, f"{json.dumps(document, separators=(',', ':'))}\n".encode())


def read_answer(path: FilePath) -> Answer:
    remedy = f"Record it: install the real package, and run this once with {RECORD_VARIABLE}=1"
    try:
        contents = Path(path).read_bytes()
    except FileNotFoundError:
        raise FileNotFoundError(f"the recorded answer {path} does not exist. {remedy}") from None
    try:
        document = json.loads(contents)
        if document["format"] == FORMAT:
            outcome = Raised([document["raises"]], "") if "raises" in document else _decoded(document["returns"])
            return Answer(dict(document["reference"]), outcome)
    except (ValueError, KeyError, TypeError, IndexError, RecursionError) as error:
        raise InputError(f"{path} is not a recorded answer ({Raised.of(error)}). {remedy}") from None
    raise InputError(f"{path} is in format {document['format']!r}, which this hotcoco cannot read: upgrade hotcoco")


def _within(value: Any, room: int) -> Any:
    """Encode a value whole if it fits, or else its items in a share of the room each, or else as a digest."""
    whole = _encoded(value)
    text = json.dumps(whole)
    if len(text) <= room and '["large array", ' not in text:  # That has only a digest of its bytes.
        return whole
    if isinstance(whole, list) and whole[0] in _CONTAINERS:
        items = _items(value)
        share = room if isinstance(value, Parts) else room // max(len(items), 1)
        if share >= _DIGEST_SIZE:
            shorter = [*whole[:-1], [_within(item, share) for item in items]]
            if len(json.dumps(shorter)) <= 2 * room:  # A dict's keys stay whole, and may be long.
                return shorter
    return ["digest", typed_text(value)[:_LONGEST_TEXT], _digest(text)]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _digest_of(value: Any) -> str:
    return _digest(json.dumps(_encoded(value)))


def _items(container: Any) -> list[Any]:
    if isinstance(container, Parts):
        return [container.contents]
    if isinstance(container, np.ndarray):
        return list(container.flat)
    return list(container.values() if isinstance(container, dict) else container)


def _encoded(value: Any) -> Any:
    """Give JSON's own value, or else a list that starts with a tag. A container's items come last."""
    if isinstance(value, np.generic):
        return ["scalar", _dtype_text(value.dtype), value.tobytes().hex()]
    if isinstance(value, float):
        is_exact = value == value and abs(value) != float("inf")
        return value if is_exact else ["float", np.array(value, ">f8").tobytes().hex()]
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, bytes):
        return ["bytes", value.decode("latin-1")]
    if isinstance(value, np.ndarray):
        layout = [list(value.shape), "C" if value.flags.c_contiguous else "F"]
        if value.dtype != object:
            return _encoded_array(value, layout)
        head = ["objects", *layout]
    elif isinstance(value, Parts):
        head = ["parts", value.kind]
    elif isinstance(value, dict):
        head = ["dict", [_encoded(key) for key in value]]
    else:
        head = [type(value).__name__]
    return [*head, [_encoded(item) for item in _items(value)]]


def _encoded_array(array: Any, layout: list[Any]) -> list[Any]:
    if 2 * array.nbytes <= _ROOM:
        return ["array", _dtype_text(array.dtype), *layout, array.tobytes().hex()]
    return ["large array", _dtype_text(array.dtype), *layout, hashlib.sha256(array.tobytes()).hexdigest()]


def _dtype_text(dtype: Any) -> Any:
    return np.lib.format.dtype_to_descr(dtype)


def _numbers(dtype: Any, digits: str) -> Any:
    """`frombuffer` refuses a dtype of objects, whose bytes would be addresses."""
    return np.frombuffer(bytes.fromhex(digits), np.lib.format.descr_to_dtype(dtype))


def _decoded(node: Any) -> Any:
    match node:
        case ["scalar", dtype, digits]:
            return _numbers(dtype, digits)[0]
        case ["float", digits]:
            return _numbers(">f8", digits).item()
        case ["bytes", str(text)]:
            return text.encode("latin-1")
        case ["array", dtype, shape, order, digits]:
            return _numbers(dtype, digits).reshape(shape).copy(order)
        case ["objects", shape, order, items]:
            return np.fromiter(map(_decoded, items), object).reshape(shape).copy(order)
        case ["parts", kind, [contents]]:
            return Parts(kind, _decoded(contents))
        case ["dict", keys, items]:
            return dict(zip(map(_decoded, keys), map(_decoded, items), strict=True))
        case ["list", items]:
            return list(map(_decoded, items))
        case ["tuple", items]:
            return tuple(map(_decoded, items))
        case ["digest", text, digest]:
            return Digest(text, digest, _digest_of)
        case list() | dict():
            raise ValueError("a value has an unknown form")
    return node
