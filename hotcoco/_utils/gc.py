"""Pausing the cycle collector while many objects are built."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    """The collector would walk the growing pile of new dicts again and again, and find nothing to free."""
    if not gc.isenabled():  # Whoever stopped it, perhaps another thread, starts it again.
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
