"""hotcoco, standing in for lvis. Like lvis it has no `__version__`, which mmdetection takes as the sign of a fork."""

import importlib.util as _util

from hotcoco._compat.switch.borrowing import borrow as _borrow
from hotcoco.lvis import LVIS, LVISEval, LVISResults

from . import eval, lvis, results  # noqa: F401

_borrow(__name__, on_demand={"LVISVis": "vis"})

__all__ = ["LVIS", "LVISEval", "LVISResults"]
if _util.find_spec(f"{__name__}.vis"):
    __all__ += ["LVISVis"]
