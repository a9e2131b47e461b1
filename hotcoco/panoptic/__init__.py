"""Panoptic quality, with panopticapi's bits."""

from hotcoco.panoptic._evaluator import PanopticEval, pq_compute

__all__ = ["PanopticEval", "pq_compute"]
