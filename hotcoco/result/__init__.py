"""What `evaluate` returns: the scores, and what lies behind them."""

from hotcoco.result._curves import Curves
from hotcoco.result._drawing import Shapes
from hotcoco.result._matches import Matches, Overlaps
from hotcoco.result._result import Result
from hotcoco.result._weighted import WeightedScores

__all__ = ["Curves", "Matches", "Overlaps", "Result", "Shapes", "WeightedScores"]
