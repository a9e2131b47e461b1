"""Any answer as Python's and NumPy's own values, which another process or a file can hold without its classes."""

import dataclasses
import datetime
import decimal
import enum
import fractions
import pathlib
import sys
from collections import deque
from collections.abc import KeysView, Mapping, Set, ValuesView
from types import SimpleNamespace
from typing import Any

import numpy as np

from hotcoco.testing._difference import Parts

_SCALARS = (bool, int, float, str, bytes, type(None))
_SHOWN_WHOLE = (
    range,
    decimal.Decimal,
    fractions.Fraction,
    pathlib.PurePath,
    datetime.date,
    datetime.timedelta,
    np.dtype,
)
_EVAL_KEYS = {"params", "counts", "date", "precision", "recall"}


def plain(value: Any) -> Any:
    """Keep all that `first_difference` looks at. Any other type becomes `Parts`, or is refused."""
    kind = type(value)
    if isinstance(value, np.void) and value.dtype.hasobject:
        return Parts(str(value.dtype), plain(value.item()))
    if kind in _SCALARS or isinstance(value, np.generic | Parts):
        return value
    if kind in (list, tuple):
        return kind(map(plain, value))
    if kind is dict:
        items = {plain(key): plain(item) for key, item in value.items()}
        if items.keys() >= _EVAL_KEYS:  # The `eval` of an evaluator says at what time it was made.
            del items["date"]
        return items
    if kind is np.ndarray:
        return _plain_array(value)
    contents = _contents(value)
    if isinstance(value, dict | list | tuple) and getattr(value, "__dict__", None):
        contents = {"items": contents, "attributes": _attributes(value)}
    return Parts(kind.__name__, plain(contents))


def _plain_array(array: Any) -> Any:
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        return Parts("strided array", plain(array.copy()))
    if not array.dtype.hasobject:
        return array
    if array.dtype != object:  # Its bytes say where its strings or objects lie, and not what they are.
        return Parts(f"array of {array.dtype}", plain(array.astype(object)))
    items = np.empty_like(array)
    for index in np.ndindex(array.shape):
        items[index] = plain(array[index])
    return items


def _contents(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, _SHOWN_WHOLE):
        return repr(value)
    if isinstance(value, complex):
        return value.real, value.imag
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple):
        return tuple(value)
    if isinstance(value, list | deque | KeysView | ValuesView):
        return list(value)
    if isinstance(value, Set):
        return tuple(sorted(value, key=repr))
    if isinstance(value, np.ma.MaskedArray):
        return {"data": value.data, "mask": value.mask}
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if _is_a(value, "torch", "Tensor"):
        return _tensor_contents(value.detach().cpu())
    if _is_a(value, "pandas", "DataFrame"):
        return _frame_contents(value)
    if _is_a(value, "pandas", "Series"):
        return _frame_contents(value.to_frame(value.name))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return tuple((fields | _attributes(value)).items())  # A tuple can be a dict's key, as a frozen one can.
    if _has_only_attributes(value):
        return _attributes(value)
    raise TypeError(f"cannot compare a {type(value).__name__} exactly: give its contents as arrays, lists and dicts")


def _attributes(value: object) -> dict[str, Any]:
    return dict(sorted(getattr(value, "__dict__", {}).items()))


def _tensor_contents(tensor: Any) -> Any:
    if str(tensor.dtype) == "torch.bfloat16":  # NumPy lacks it, and float32 holds all its bits.
        return {"bfloat16": tensor.float().numpy()}
    return tensor.numpy()


def _frame_contents(frame: Any) -> dict[str, Any]:
    if not frame.columns.is_unique:
        raise TypeError("cannot compare a DataFrame in which columns share a name: rename them")
    return {
        "index": frame.index.tolist(),
        "index names": list(frame.index.names),
        "dtypes": {name: str(column.dtype) for name, column in frame.items()},
        "columns": {name: column.to_numpy().copy() for name, column in frame.items()},
    }


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _has_only_attributes(value: object) -> bool:
    """Tell an object of a plain class, such as `COCO`, from one with contents that `vars` does not show."""
    if isinstance(value, SimpleNamespace):
        return True
    has_slots = any(vars(kind).get("__slots__") for kind in type(value).__mro__)
    return type(value).__new__ is object.__new__ and hasattr(value, "__dict__") and not has_slots
