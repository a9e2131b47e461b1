"""`xtcocotools.version`, by hotcoco."""

from hotcoco._compat.switch.borrowing import borrow as _borrow
from hotcoco._compat.switch.finder import STAND_INS as _STAND_INS

_borrow(__name__)

__version__ = short_version = _STAND_INS["xtcocotools"]
