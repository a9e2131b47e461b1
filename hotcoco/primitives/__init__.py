"""What pairs with what: the evaluators' own kernels, strict about their input.

`hotcoco.metrics` scores the pairs. A metric built from the two agrees with the evaluators.
"""

from hotcoco._kernels.geometry.iou import bbox_iou, mask_iou
from hotcoco._kernels.matching.lsap import lsap
from hotcoco.primitives._matching import greedy_match, voc_match
from hotcoco.primitives._polygons import polygon_iou
from hotcoco.primitives._segments import match_segments, segment_overlaps

__all__ = [
    "bbox_iou",
    "greedy_match",
    "lsap",
    "mask_iou",
    "match_segments",
    "polygon_iou",
    "segment_overlaps",
    "voc_match",
]
