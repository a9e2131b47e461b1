"""A drop-in for the `lvis` package's `LVIS`, `LVISResults` and `LVISEval`."""

from hotcoco.lvis.eval import LVISEval
from hotcoco.lvis.lvis import LVIS
from hotcoco.lvis.results import LVISResults

__all__ = ["LVIS", "LVISEval", "LVISResults"]
