"""`panopticapi.utils`, by hotcoco."""

import hotcoco._stand_ins.panopticapi as _source
from hotcoco._switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["IdGenerator", "get_traceback", "id2rgb", "rgb2id", "save_json"])
