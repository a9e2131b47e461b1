"""Lists, arrays and tensors as NumPy arrays and Python values. The arrays may be views of the caller's memory."""

import reprlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_tensor(value: Any) -> bool:
    """Whoever has a tensor has imported torch, so we need not."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def widened_tensor(tensor: Any) -> Any:
    """Still on its device. Floats narrower than float32 become that."""
    return tensor.detach().float() if tensor.element_size() < 4 and tensor.is_floating_point() else tensor


def _widened_array(value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except (TypeError, RuntimeError):  # NumPy cannot read tensors that have gradients or are on another device.
        if not isinstance(value, list | tuple):
            raise TypeError(f"a {type(value).__name__} is not a list, an array or a tensor") from None
        return _widened_array([as_array(item) for item in value])
    except ValueError:
        raise ValueError("its rows differ in length.") from None
    return array.astype(np.float32) if array.dtype.char == "e" else array


def as_array(value: Any) -> NDArray[Any]:
    if not is_tensor(value):
        return _widened_array(value)
    tensor = widened_tensor(value)
    array: NDArray[Any] = tensor.numpy() if tensor.is_cpu and not tensor.requires_grad else tensor.numpy(force=True)
    return array


def as_numbers(value: Any) -> NDArray[Any]:
    array = as_array(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"it must hold numbers, not {reprlib.repr(value)}")
    return array


def require_count(found: int, count: int) -> None:
    if found != count:
        raise ValueError(f"its length is {found}, but that of 'labels' is {count}")


def read_column(value: Any, count: int) -> NDArray[Any]:
    """One number for each object."""
    column = _flat(as_numbers(value))
    require_count(len(column), count)
    return column


def _flat(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 1:
        return array
    if array.size:
        raise ValueError(f"its shape must be (N,), not {array.shape}")
    return array.ravel()


def read_labels(value: Any) -> list[Any]:
    array = _flat(as_array(value))
    is_respelled = array.dtype.kind == "U" and isinstance(value, list | tuple)  # NumPy makes "1" of a 1 among strings.
    return _as_ids(np.array(value, object).ravel() if is_respelled else array)


def read_id(value: Any) -> int | str:
    if type(value) is int or type(value) is str:
        return value
    if is_tensor(value) and value.numel() == 1:
        return read_id(value.item())
    array = as_array(value)
    if array.size != 1:
        raise ValueError(f"it must be one id, not {array.size}")
    only: int | str = _as_ids(array.ravel())[0]
    return only


def _as_ids(array: NDArray[Any]) -> list[Any]:
    ids: list[Any] = array.tolist()
    if array.dtype.kind in "iuU":
        return ids
    for each in ids:
        if not isinstance(each, str) and (isinstance(each, bool) or not _is_whole(each)):
            raise ValueError(f"{reprlib.repr(each)} is neither a whole number nor a string")
    return [str(each) if isinstance(each, str) else int(each) for each in ids]


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer())
