"""What columns are called, in tables of objects, of detections and of tracks alike."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from hotcoco._data.arrays import BoxFormat

ALIASES = {
    "image id": ("imageid", "imgid"),
    "file name": ("filename", "image", "imagename", "imagepath", "imagefile", "filepath", "imgpath", "file", "path"),
    "image width": ("imagewidth", "imgwidth"),
    "image height": ("imageheight", "imgheight"),
    "class id": ("categoryid", "classid", "labelid", "label", "class", "category", "cls", "labels", "categories"),
    "class name": ("categoryname", "classname", "labelname", "name", "category", "class", "label"),
    "score": ("score", "confidence", "conf", "scores"),
    "box": ("bbox", "box", "bboxes", "boxes"),
    "objects": ("objects",),
    "split": ("split", "subset"),
    "frame": ("frame", "frameid", "frameidx", "frameindex", "framenumber", "framenum", "frameno"),
    "track": (
        *("trackid", "trackerid", "trackingid", "track", "objectid", "objid", "targetid", "instanceid", "identity"),
        "id",
    ),
    "mark": ("mark", "consider", "flag", "notignored", "conf", "confidence", "score"),
}
"""The plain names of each role. Of several in one table, the first here counts."""

# A box is two pairs of columns. One with a prefix counts first: beside `bb_left`, MOTChallenge's `x` is in the world.
_PREFIXES = ("bb", "bbox", "box", "")
_CORNERS = (
    (("xmin", "ymin"), ("xmax", "ymax")),
    (("x1", "y1"), ("x2", "y2")),
    (("x0", "y0"), ("x1", "y1")),
    (("left", "top"), ("right", "bottom")),
    (("xtl", "ytl"), ("xbr", "ybr")),
    (("tlx", "tly"), ("brx", "bry")),
)
_STARTS = (("left", "top"), ("xmin", "ymin"), ("xtl", "ytl"), ("tlx", "tly"), ("x", "y"), ("x0", "y0"), ("x1", "y1"))
_CENTRES = (
    *(("cx", "cy"), ("xc", "yc")),
    *(("xcenter", "ycenter"), ("xcentre", "ycentre"), ("centerx", "centery"), ("centrex", "centrey")),
)
_SIZES = (("w", "h"), ("width", "height"))

_PAIRS = (*_STARTS, *_CENTRES, *_SIZES, *(end for _, end in _CORNERS))
KNOWN = frozenset(prefix + name for prefix in _PREFIXES for pair in _PAIRS for name in pair).union(*ALIASES.values())
"""Every plain name that has a meaning."""

OF_OBJECTS = KNOWN - {*ALIASES["frame"], *ALIASES["track"], *ALIASES["split"]}
"""Those that say what an object is. A conversion keeps any other column as a field."""


class BoxColumns(NamedTuple):
    """Four columns that hold a box, by their plain names."""

    keys: tuple[str, ...]
    box_format: BoxFormat


def plain(heading: object) -> str:
    """Drop case, punctuation, and a unit in brackets."""
    return re.sub(r"(?<=\w)\s*[(\[]\D*[)\]]|[\W_]", "", str(heading).lower())


def key_of(role: str, keys: Collection[str]) -> str | None:
    """Find which of some plain names has a role."""
    return next((alias for alias in ALIASES[role] if alias in keys), None)


def box_columns(keys: Collection[str]) -> BoxColumns | None:
    """Find a box among some plain names. Corners come first, since `width` beside them is the image's."""
    for first, second in _CORNERS:
        start = _pair([first], keys)
        end = _pair([second], keys)
        if start and end:
            return BoxColumns(start + end, "xyxy")
    if not (size := _pair(_SIZES, keys)):
        return None
    if start := _pair(_STARTS, keys):
        return BoxColumns(start + size, "xywh")
    if centre := _pair(_CENTRES, keys):
        return BoxColumns(centre + size, "cxcywh")
    return None


def _pair(spellings: Iterable[tuple[str, str]], keys: Collection[str]) -> tuple[str, ...]:
    for prefix in _PREFIXES:
        for x, y in spellings:
            if prefix + x in keys and prefix + y in keys:
                return prefix + x, prefix + y
    return ()
