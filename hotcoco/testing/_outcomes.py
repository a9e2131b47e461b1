"""Comparing two calls of which hotcoco's has raised."""

from hotcoco._compat.switch.fresh import Raised


def failure_difference(expected: object, found: Raised, reference: str = "pycocotools") -> str | None:
    """Messages are our own. The type is the same if the `except` that catches the reference's catches ours."""
    if not isinstance(expected, Raised):
        return f"{reference} returns, and hotcoco raises {found}"
    if expected.types[0] in found.types:
        return None
    return f"{reference} raises {expected.types[0]}, and hotcoco raises {found}"
