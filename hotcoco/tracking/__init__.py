"""Multi-object tracking: HOTA, CLEAR and Identity, with TrackEval's numbers and field names.

`evaluate` scores boxes or masks in MOTChallenge's formats, and `TrackingEval` takes them frame by frame.
`hota`, `clear` and `identity` score one sequence of any geometry from its similarities, and `combine` merges sequences.
"""

from hotcoco.tracking._clear import clear
from hotcoco.tracking._evaluation import evaluate
from hotcoco.tracking._evaluator import TrackingEval
from hotcoco.tracking._hota import HOTA_THRESHOLDS, hota
from hotcoco.tracking._identity import identity
from hotcoco.tracking._result import TrackingResult, combine

__all__ = ["HOTA_THRESHOLDS", "TrackingEval", "TrackingResult", "clear", "combine", "evaluate", "hota", "identity"]
