"""Running GIL-free kernels on all cores.

Each phase makes its own pool and joins it, so no thread outlives a call and a forked worker
inherits nothing that could hang.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

THREADS_VARIABLE = "HOTCOCO_NUM_THREADS"


def thread_count() -> int:
    """`HOTCOCO_NUM_THREADS`, or else the number of cores this process may run on."""
    setting = os.environ.get(THREADS_VARIABLE, "").strip()
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"{THREADS_VARIABLE} must be a whole number of at least 1, not {setting!r}")
    return int(setting)


def thread_map(
    function: Callable[[Item], Value],
    items: Sequence[Item],
    *,
    stop: bytearray | None = None,
    on_done: Callable[[], object] | None = None,
) -> list[Value]:
    """`function` of each item, in order. Of several errors, the earliest item's is raised.

    On an error or Ctrl-C the waiting items are dropped, and `stop[0]` becomes 1 for the running
    kernels to see. `on_done` is called in this thread after each item.
    """
    with ThreadPoolExecutor(max(1, min(thread_count(), len(items)))) as pool:
        try:
            values = []
            for value in pool.map(function, items):
                values.append(value)
                if on_done is not None:
                    on_done()
            return values
        except BaseException:
            if stop is not None:
                stop[0] = 1
            pool.shutdown(cancel_futures=True)
            raise
