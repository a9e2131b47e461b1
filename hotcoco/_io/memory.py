"""Building very many small objects."""

import contextlib
import threading
from collections.abc import Iterator

from hotcoco._kernels.io import arenas
from hotcoco._utils.parallel import thread_count

_WORTH_A_THREAD = 16 << 20


@contextlib.contextmanager
def memory_ready(expected_bytes: int) -> Iterator[None]:
    """Have another core fault in the memory for about this many bytes of Python objects. A high guess is harmless."""
    if expected_bytes < _WORTH_A_THREAD or thread_count() == 1 or not arenas.open_stock(expected_bytes):
        yield
        return
    stop = bytearray(1)
    helper = threading.Thread(target=arenas.fault_in_ahead, args=(stop,))
    try:
        helper.start()
        yield
    finally:
        stop[0] = 1
        if helper.ident is not None:
            helper.join()
        arenas.close_stock()
