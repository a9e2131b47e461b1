"""Between masks and arrays of pixels, or of a model's logits."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.masks import logits as logit_kernels
from hotcoco._kernels.masks import pixels, transforms
from hotcoco._kernels.masks.stacks import Stack
from hotcoco._utils.errors import InputError
from hotcoco._utils.tensors import is_tensor, widened_tensor
from hotcoco.rle._arguments import (
    PIXEL_LIMIT,
    RLE,
    OneRLE,
    RLEs,
    Wholes,
    numbers,
    real_number,
    require_few_pixels,
    size_of,
    window_of,
)

# Masks are converted a few at a time, so that the copies stay in the cache, or are small beside a device's memory.
_PIXELS_AT_ONCE = 2**18
_PIXELS_AT_ONCE_ON_DEVICE = 2**26
_LOGITS_AT_ONCE = 2**20


def encode(masks: ArrayLike, *, threshold: float | None = None) -> Any:
    """Encode masks as RLEs.

    Parameters
    ----------
    masks : array_like or tensor of shape (H, W), (N, H, W) or (N, 1, H, W)
        In any memory order. Of a tensor on an accelerator, only the places where runs end are copied.
    threshold : float, optional
        The mask is the pixels above this. Without it, a mask must hold only 0 and 1, or in uint8 0 and one other value,
        such as 255.

    Returns
    -------
    dict or list of dict
        An RLE for one mask, or a list for a stack.

    Examples
    --------
    >>> encode([[0.2, 0.9], [0.1, 0.7]], threshold=0.5)
    {'size': [2, 2], 'counts': '22'}
    """
    if threshold is not None:
        threshold = real_number("threshold", threshold)
    given = _array_or_tensor("masks", masks)
    stack = _as_stack("masks", given)
    count, height, width = stack.shape
    require_few_pixels("masks", height, width)

    is_on_device = is_tensor(stack) and not stack.is_cpu
    rles = _encode_on_device(stack, threshold) if is_on_device else _encode_in_memory(stack, threshold)
    if len(rles) < count:
        name = "masks" if given.ndim == 2 else f"masks[{len(rles)}]"
        raise InputError(
            f"{name} holds other values than 0 and 1. Give a threshold, or for a map of labels use rle.from_label_map"
        )
    return rles[0] if given.ndim == 2 else rles


def _array_or_tensor(name: str, value: Any) -> Any:
    """One that needs a copy gets it later, a few masks at a time."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    return value if is_tensor(value) else numbers(name, value)


def _as_stack(name: str, array: Any) -> Any:
    if array.ndim == 2:
        return array[None]
    if array.ndim == 3:
        return array
    if array.ndim == 4 and array.shape[1] == 1:
        return array[:, 0]
    if array.shape == (0,):  # An empty list.
        return array.reshape(0, 1, 1)
    raise InputError(f"{name} must be of shape (H, W), (N, H, W) or (N, 1, H, W), not {tuple(array.shape)}")


def _encode_in_memory(stack: Any, threshold: float | None) -> list[RLE]:
    """Stop before the first mask that is not binary."""
    if threshold is None and stack.dtype.itemsize == 1:
        stack = numbers("masks", stack)
        if stack.dtype.char in "B?":
            rles = pixels.encode(stack)
            if len(rles) == len(stack) or stack.dtype.char == "B":
                return rles
            stack, threshold = stack.view(np.uint8), 0  # Bytes that were viewed as bool may spell True in many ways.
    rles = []
    for piece in _pieces(stack, _PIXELS_AT_ONCE):
        some = numbers("masks", stack[piece])
        rles += pixels.encode(_foreground(some, threshold))
        if threshold is None and (binary := _count_binary(some, 1)) < len(some):
            return rles[: piece.start + binary]
    return rles


def _encode_on_device(stack: Any, threshold: float | None) -> list[RLE]:
    """Do the same for a tensor, with PyTorch's own operations."""
    _, height, width = stack.shape
    rles: list[RLE] = []
    for piece in _pieces(stack, _PIXELS_AT_ONCE_ON_DEVICE):
        some = widened_tensor(stack.detach()[piece])
        columns = _foreground(some, threshold).transpose(1, 2).reshape(len(some), height * width)
        changes = columns.clone()
        changes[:, 1:] ^= columns[:, :-1]
        places = changes.reshape(-1).nonzero().reshape(-1).cpu().numpy()
        rles += pixels.from_changes(places, len(some), height, width)
        if threshold is None and height * width and str(some.dtype) != "torch.bool":
            value = some.amax((1, 2), keepdim=True) if str(some.dtype) == "torch.uint8" else 1
            if (binary := _count_binary(some, value)) < len(some):
                return rles[: piece.start + binary]
    return rles


def _pieces(stack: Any, most_pixels: int) -> list[slice]:
    count, height, width = stack.shape
    step = max(1, most_pixels // max(1, height * width))
    return [slice(first, first + step) for first in range(0, count, step)]


def _foreground(masks: Any, threshold: float | None) -> Any:
    return masks != 0 if threshold is None else masks > threshold


def _count_binary(masks: Any, value: Any) -> int:
    """Count the masks before the first that holds anything but 0 and this value."""
    is_other = (masks != 0) & (masks != value)
    if not is_other.any():
        return len(masks)
    return next(at for at, mask in enumerate(is_other) if mask.any())


def decode(rles: OneRLE | RLEs, *, window: Wholes | None = None) -> NDArray[np.bool_]:
    """Decode RLEs into pixels.

    Parameters
    ----------
    rles : dict or sequence of dict
        One RLE, or several of one size.
    window : tuple of int, optional
        Decode only `(x1, y1, x2, y2)`. What lies beyond the image is background.

    Returns
    -------
    ndarray of bool, of shape (H, W) or (N, H, W)
        Each mask is column-major, as its runs are. `np.ascontiguousarray` gives the order that OpenCV draws in.

    Examples
    --------
    >>> decode({"size": [2, 2], "counts": "22"}).tolist()
    [[False, True], [False, True]]
    """
    stack = Stack(rles, "rles")
    if window is None:
        return pixels.decode(stack)
    left, top, height, width = window_of(window)
    if len(stack) == 0:
        return np.zeros((0, height, width), bool)
    return pixels.decode(Stack(transforms.move(stack, -left, -top, height, width), "rles"))


def from_logits(logits: ArrayLike, size: Wholes, *, boxes: ArrayLike | None = None, threshold: float = 0.0) -> Any:
    """Enlarge a model's small maps into masks of the image's size, without making the large bitmaps.

    This is PyTorch's `interpolate(logits, size, mode="bilinear", align_corners=False) > threshold`. Only a pixel within
    1e-5 of the threshold may differ. Maps of half precision are enlarged in single precision.

    Parameters
    ----------
    logits : array_like or tensor of shape (N, h, w), (N, 1, h, w) or (h, w)
        Finite logits, or probabilities.
    size : tuple of int
        The image's `(height, width)`.
    boxes : array_like or tensor of shape (N, 4) or (4,), optional
        The `(x1, y1, x2, y2)` that each map is stretched over, or one box for all. By default it is the whole image.
        A box may reach beyond the image, which undoes a letterbox. A pixel whose centre is outside it is background.
    threshold : float, default 0.0
        The mask is the pixels above this. For probabilities, give 0.5.

    Returns
    -------
    list of dict, or dict
        An RLE for each map, or one for a map of shape (h, w).

    Examples
    --------
    >>> from_logits([[[-1.0, 1.0]]], (2, 4))
    [{'size': [2, 4], 'counts': '44'}]
    """
    height, width = size_of(size)
    threshold = real_number("threshold", threshold)
    given = _array_or_tensor("logits", logits)
    maps = _as_stack("logits", given)
    if 0 in maps.shape[1:]:
        raise InputError(f"logits has the shape {tuple(given.shape)}, so its maps hold no value")
    corners = _corners((0, 0, width, height) if boxes is None else boxes, len(maps))
    rles: list[RLE] = []
    for piece in _pieces(maps, _LOGITS_AT_ONCE):
        some = numbers("logits", maps[piece])
        precision = np.float64 if some.dtype.kind == "f" and some.itemsize > 4 else np.float32
        some = np.require(some, precision, ["C_CONTIGUOUS", "ALIGNED"])
        rles += logit_kernels.enlarge(some, corners[piece], height, width, threshold)
        if len(rles) < piece.start + len(some):
            raise InputError(f"logits[{len(rles)}] holds a NaN or an infinity, which cannot be interpolated")
    return rles[0] if given.ndim == 2 else rles


def _corners(boxes: ArrayLike, count: int) -> NDArray[np.float64]:
    given = numbers("boxes", boxes)
    if given.shape not in ((4,), (count, 4)) and (count or given.size):
        raise InputError(f"boxes must be of shape ({count}, 4), with one for each map, or (4,), not {given.shape}")
    corners = np.empty((count, 4))
    corners[:] = given.reshape(-1, 4)
    is_near = (np.abs(corners) <= PIXEL_LIMIT).all(axis=1)
    if not is_near.all():
        raise InputError(f"boxes[{is_near.argmin()}] holds a NaN, or a number beyond ±2^32")
    is_reversed = (corners[:, 2:] < corners[:, :2]).any(axis=1)
    if is_reversed.any():
        at = is_reversed.argmax()
        raise InputError(f"boxes[{at}] is (x1, y1, x2, y2), but {corners[at].tolist()} ends before it begins")
    return corners
