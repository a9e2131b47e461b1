"""Pausing the cycle collector while many objects are built."""

import contextlib
import gc
import os
from collections.abc import Iterator

_pauses: set[object] = set()


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    """Pause the collector, which would walk the growing pile of new dicts again and again, and find nothing to free."""
    if not gc.isenabled():  # Whoever stopped it, perhaps another thread, starts it again.
        yield
        return
    pause = object()
    try:
        _pauses.add(pause)
        gc.disable()
        yield
    finally:
        gc.enable()
        _pauses.discard(pause)


def _resume_in_child() -> None:
    """End the pauses of the threads that a forked child lacks."""
    if _pauses:
        gc.enable()
        _pauses.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
