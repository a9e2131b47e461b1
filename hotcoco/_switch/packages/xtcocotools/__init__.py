"""`xtcocotools`, by hotcoco."""

from hotcoco._switch.borrowing import borrow as _borrow

_borrow(__name__)
