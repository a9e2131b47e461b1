"""Masks cropped, pasted, flipped and resized."""

from typing import Any, overload

from hotcoco._kernels.masks import transforms
from hotcoco._kernels.masks.stacks import Stack
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError
from hotcoco.rle._arguments import RLE, OneRLE, RLEs, Wholes, size_of, whole_pixels, window_of


@overload
def crop(rles: OneRLE, window: Wholes) -> RLE: ...
@overload
def crop(rles: RLEs, window: Wholes) -> list[RLE]: ...
def crop(rles: OneRLE | RLEs, window: Wholes) -> Any:
    """Cut a window out of masks.

    Parameters
    ----------
    rles : dict or sequence of dict
        One RLE, or several.
    window : tuple of int
        `(x1, y1, x2, y2)`, without the far edge. What lies beyond the image is background.

    Returns
    -------
    dict or list of dict
        The RLEs, of the window's size.

    Examples
    --------
    >>> crop({"size": [2, 2], "counts": "22"}, (1, 0, 3, 1))
    {'size': [1, 2], 'counts': '011'}
    """
    left, top, height, width = window_of(window)
    return transforms.move(Stack(rles, "rles"), -left, -top, height, width)


@overload
def paste(rles: OneRLE, size: Wholes, offset: Wholes) -> RLE: ...
@overload
def paste(rles: RLEs, size: Wholes, offset: Wholes) -> list[RLE]: ...
def paste(rles: OneRLE | RLEs, size: Wholes, offset: Wholes) -> Any:
    """Place masks in another image, as a tile's masks in the whole.

    Parameters
    ----------
    rles : dict or sequence of dict
        One RLE, or several.
    size : tuple of int
        The image's `(height, width)`.
    offset : tuple of int
        The `(x, y)` at which the masks' top left corner lies. What falls outside the image is cut off.

    Returns
    -------
    dict or list of dict
        The RLEs, of the image's size.

    Examples
    --------
    >>> paste({"size": [1, 1], "counts": "01"}, (2, 2), (1, 0))
    {'size': [2, 2], 'counts': '211'}
    """
    height, width = size_of(size)
    x, y = whole_pixels("offset", offset, "(x, y)", 2)
    return transforms.move(Stack(rles, "rles"), x, y, height, width)


@overload
def flip(rles: OneRLE, axis: int) -> RLE: ...
@overload
def flip(rles: RLEs, axis: int) -> list[RLE]: ...
def flip(rles: OneRLE | RLEs, axis: int) -> Any:
    """Flip masks, as `np.flip` does each one's pixels.

    Parameters
    ----------
    rles : dict or sequence of dict
        One RLE, or several.
    axis : int
        0 or -2 turns them upside down, and 1 or -1 mirrors them.

    Returns
    -------
    dict or list of dict
        The flipped RLEs.

    Examples
    --------
    >>> flip({"size": [2, 2], "counts": "22"}, 1)
    {'size': [2, 2], 'counts': '022'}
    """
    if not is_whole(axis) or not -2 <= axis <= 1:
        raise InputError(f"axis must be 0, for upside down, or 1, for mirrored, not {axis!r}")
    return transforms.flip(Stack(rles, "rles"), axis % 2 == 1)


@overload
def resize(rles: OneRLE, size: Wholes) -> RLE: ...
@overload
def resize(rles: RLEs, size: Wholes) -> list[RLE]: ...
def resize(rles: OneRLE | RLEs, size: Wholes) -> Any:
    """Resize masks, with each new pixel taken from the one under its centre.

    Row `i` comes from row `(2 * i + 1) * H // (2 * height)`, and columns likewise.

    Parameters
    ----------
    rles : dict or sequence of dict
        One RLE, or several, of any sizes.
    size : tuple of int
        The new `(height, width)`.

    Returns
    -------
    dict or list of dict
        The resized RLEs.

    See Also
    --------
    from_logits : Smooth outlines, if you still have the model's logits.

    Examples
    --------
    >>> resize({"size": [2, 2], "counts": "22"}, (2, 4))
    {'size': [2, 4], 'counts': '44'}
    """
    height, width = size_of(size)
    return transforms.resize(Stack(rles, "rles"), height, width)
