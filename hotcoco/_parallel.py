"""Running GIL-free kernels on all cores.

Each phase makes its own pool and joins it, so no thread outlives a call and a forked worker
inherits nothing that could hang.
"""

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Value = TypeVar("Value")

THREADS_VARIABLE = "HOTCOCO_NUM_THREADS"
_LONGEST_PIECE_MS = 50  # Ctrl-C waits for the running pieces.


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


def map_ranges(
    function: Callable[[int, int, bytearray], Value], work: NDArray[np.int64], per_millisecond: int
) -> list[Value]:
    """`function(first, last, stop)` over consecutive ranges of items that each hold about the same work.

    `work[i]` is the total before item `i`, and `per_millisecond` how much of it one core does in that
    time. Starting threads would cost more than it saves on less.
    """
    stop, count, milliseconds = bytearray(1), len(work) - 1, int(work[-1]) // per_millisecond
    if milliseconds < 2:
        return [function(0, count, stop)]
    pieces = min(milliseconds, max(4 * thread_count(), milliseconds // _LONGEST_PIECE_MS))
    cuts = sorted({0, count, *np.searchsorted(work, np.arange(1, pieces) * (work[-1] / pieces)).tolist()})
    return thread_map(lambda span: function(span[0], span[1], stop), list(itertools.pairwise(cuts)), stop=stop)
