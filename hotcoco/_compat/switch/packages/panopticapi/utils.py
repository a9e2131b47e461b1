"""`panopticapi.utils`, by hotcoco."""

import hotcoco._compat.stand_ins.panopticapi as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["IdGenerator", "get_traceback", "id2rgb", "rgb2id", "save_json"])
