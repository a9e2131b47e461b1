"""What pairs with what: the evaluators' own kernels, strict about their input.

`hotcoco.metrics` scores the pairs. A metric built from the two agrees with the evaluators.
"""

from hotcoco._kernels.iou import bbox_iou, mask_iou
from hotcoco.primitives._matching import greedy_match, voc_match

__all__ = ["bbox_iou", "greedy_match", "mask_iou", "voc_match"]
