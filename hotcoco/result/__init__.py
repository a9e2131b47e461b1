"""What `evaluate` returns: the scores, and what lies behind them."""

from hotcoco.result._result import Result
from hotcoco.result._scored import Scope as Scope

__all__ = ["Result"]
