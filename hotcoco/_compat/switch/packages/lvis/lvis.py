"""`lvis.lvis`, by hotcoco."""

import hotcoco.lvis.lvis as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["LVIS"])
