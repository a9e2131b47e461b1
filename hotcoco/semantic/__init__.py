"""Semantic segmentation: mIoU, fwIoU, mAcc and aAcc, from one confusion matrix over all pixels.

`evaluate` scores folders of PNGs or arrays at once, and `SemanticEval` takes label maps batch by batch.
"""

from hotcoco.semantic._evaluator import SemanticEval, evaluate

__all__ = ["SemanticEval", "evaluate"]
