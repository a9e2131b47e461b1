"""Multi-object tracking: HOTA, CLEAR and Identity, with TrackEval's numbers and field names.

`evaluate` scores boxes in MOTChallenge's format. `hota`, `clear` and `identity` score one sequence
of any geometry from its similarity matrices, and `combine` merges sequences.
"""

from hotcoco.tracking._clear import clear
from hotcoco.tracking._evaluation import evaluate
from hotcoco.tracking._hota import HOTA_THRESHOLDS, hota
from hotcoco.tracking._identity import identity
from hotcoco.tracking._result import TrackingResult, combine

__all__ = ["HOTA_THRESHOLDS", "TrackingResult", "clear", "combine", "evaluate", "hota", "identity"]
