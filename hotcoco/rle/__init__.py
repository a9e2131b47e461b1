"""Masks without bitmaps: every function works on the runs, so its cost follows the outline and not the pixels.

An RLE is pycocotools' dict, `{"size": [height, width], "counts": ...}`, where `counts` is a string, bytes or the list
of run lengths. What comes out has a string, so it can be saved as JSON, and is what `pycocotools.mask.encode` gives
for those pixels. Where a function takes `rles`, one RLE gives one, and a sequence gives a list.

Stacks are `(N, H, W)`. A `size` is `(height, width)`, and a `window` is `(x1, y1, x2, y2)` in whole pixels, without
the far edge. Bad input raises an `InputError` that names the argument and the position. A mask has under 2^32 pixels,
and none is enlarged to more than 100 million runs. For areas, boxes, unions and IoU, see `hotcoco.mask`.
"""

from hotcoco.rle._label_maps import from_label_map, to_label_map
from hotcoco.rle._overlaps import intersections, nms, subtract
from hotcoco.rle._parts import components, remove_small
from hotcoco.rle._pixels import decode, encode, from_logits
from hotcoco.rle._polygons import from_polygons, to_polygons
from hotcoco.rle._transforms import crop, flip, paste, resize

__all__ = [
    "components",
    "crop",
    "decode",
    "encode",
    "flip",
    "from_label_map",
    "from_logits",
    "from_polygons",
    "intersections",
    "nms",
    "paste",
    "remove_small",
    "resize",
    "subtract",
    "to_label_map",
    "to_polygons",
]
