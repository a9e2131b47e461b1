"""Panoptic quality, with results identical to panopticapi's.

`evaluate` scores files in COCO's panoptic format, and `PanopticEval.from_categories` scores label maps in memory.
"""

from hotcoco.panoptic._evaluator import PanopticEval, evaluate, pq_compute

__all__ = ["PanopticEval", "evaluate", "pq_compute"]
