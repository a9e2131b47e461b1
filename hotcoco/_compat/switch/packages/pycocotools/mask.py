"""`pycocotools.mask`, by hotcoco."""

import hotcoco.mask as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

from . import _mask  # noqa: F401

_borrow(__name__, _source, ["area", "decode", "encode", "frPyObjects", "iou", "merge", "toBbox"])
