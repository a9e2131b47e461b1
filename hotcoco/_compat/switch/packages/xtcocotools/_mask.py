"""`xtcocotools._mask`, by hotcoco."""

import hotcoco.mask as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(
    __name__,
    _source,
    ["area", "decode", "encode", "frBbox", "frPoly", "frPyObjects", "frUncompressedRLE", "iou", "merge", "toBbox"],
)
