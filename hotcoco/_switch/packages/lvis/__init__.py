"""hotcoco, standing in for lvis. Like lvis it has no `__version__`, which mmdetection takes as the sign of a fork."""

import importlib.util as _util

from hotcoco._switch.borrowing import borrow as _borrow

from .eval import LVISEval
from .lvis import LVIS
from .results import LVISResults

_borrow(__name__, on_demand={"LVISVis": "vis"})

__all__ = ["LVIS", "LVISEval", "LVISResults"]
if _util.find_spec(f"{__name__}.vis"):
    __all__ += ["LVISVis"]
