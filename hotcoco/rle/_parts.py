"""The connected parts of masks, and their holes."""

import math
from typing import Any, Literal, overload

from hotcoco._kernels.masks import parts
from hotcoco._kernels.masks.stacks import Stack
from hotcoco._utils.errors import InputError
from hotcoco.rle._arguments import PIXEL_LIMIT, RLE, OneRLE, RLEs, one_mask, real_number


def components(rle: OneRLE, *, connectivity: Literal[4, 8] = 8) -> list[RLE]:
    """Take a mask apart into its connected parts.

    Parameters
    ----------
    rle : dict
        One RLE.
    connectivity : {8, 4}, default 8
        With 8, pixels that meet only at a corner are connected.

    Returns
    -------
    list of dict
        An RLE of the mask's size for each part, the largest first, and equal ones from left to right.

    Examples
    --------
    >>> [part["counts"] for part in components({"size": [1, 4], "counts": [0, 1, 1, 2]})]
    ['22', '013']
    """
    return parts.components(one_mask("rle", rle), _joins_corners(connectivity))


@overload
def remove_small(rles: OneRLE, *, islands: float = 0, holes: float = 0, connectivity: Literal[4, 8] = 8) -> RLE: ...
@overload
def remove_small(rles: RLEs, *, islands: float = 0, holes: float = 0, connectivity: Literal[4, 8] = 8) -> list[RLE]: ...
def remove_small(rles: OneRLE | RLEs, *, islands: float = 0, holes: float = 0, connectivity: Literal[4, 8] = 8) -> Any:
    """Fill the small holes of masks, and then drop their small parts.

    Parameters
    ----------
    rles : dict or sequence of dict
        One RLE, or several.
    islands : float, default 0
        Parts of fewer pixels than this are dropped, even if nothing remains.
    holes : float, default 0
        Holes of fewer pixels than this are filled. A hole is a part of the background that touches no edge of the
        image.
    connectivity : {8, 4}, default 8
        That of the mask, as in `components`. The background has the other.

    Returns
    -------
    dict or list of dict
        The cleaned RLEs.

    Examples
    --------
    >>> remove_small({"size": [1, 4], "counts": [0, 1, 1, 2]}, islands=2)
    {'size': [1, 4], 'counts': '22'}
    """
    least_part, least_hole = _least_area("islands", islands), _least_area("holes", holes)
    return parts.remove_small(Stack(rles, "rles"), least_part, least_hole, _joins_corners(connectivity))


def _least_area(name: str, pixels: float) -> int:
    if type(pixels) is int and 0 <= pixels <= PIXEL_LIMIT:
        return pixels
    return math.ceil(min(real_number(name, pixels, 0), PIXEL_LIMIT))


def _joins_corners(connectivity: int) -> bool:
    if connectivity not in (4, 8):
        raise InputError(f"connectivity must be 4 or 8, not {connectivity!r}")
    return connectivity == 8
