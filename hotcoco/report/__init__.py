"""One HTML file that says how good models are, how sure that is, and where they fail. It needs the `[report]` extra."""

from hotcoco.report._page import write

__all__ = ["write"]
