"""Progress bars for long work. The library is silent; the command line turns them on."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar

DELAY_SECONDS = 0.5

_enabled: ContextVar[bool] = ContextVar("progress_bars", default=False)


@contextlib.contextmanager
def bars_enabled() -> Iterator[None]:
    token = _enabled.set(True)
    try:
        yield
    finally:
        _enabled.reset(token)


@contextlib.contextmanager
def progress(description: str, total: int, unit: str) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each step. A bar appears after the delay, on a terminal only."""
    if not (_enabled.get() and sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(desc=description, total=total, unit=unit, delay=DELAY_SECONDS, leave=False) as bar:
        yield bar.update
