"""Lists, arrays and tensors as NumPy arrays, which may be views of the caller's memory.

The errors here say what is wrong with a value. The caller adds whose it is.
"""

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
    if type(value) is np.ndarray and value.itemsize != 2:  # It needs no widening, and batches have many small ones.
        return value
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
