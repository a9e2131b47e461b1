"""What `evaluate` returns: the scores, and what lies behind them."""

from hotcoco.result._data import EvaluatedIds
from hotcoco.result._matches import Matches, Overlaps
from hotcoco.result._result import Result

__all__ = ["Matches", "Overlaps", "Result"]

Scope = EvaluatedIds  # Its name in release 0.1.
