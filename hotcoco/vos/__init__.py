"""Video object segmentation: region similarity J and contour accuracy F, as in DAVIS.

`evaluate` scores two folders of sequences at once, and `VOSEval` takes label maps frame by frame.
"""

from hotcoco.vos._evaluator import VOSEval, evaluate

__all__ = ["VOSEval", "evaluate"]
