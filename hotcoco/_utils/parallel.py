"""Running GIL-free kernels on all cores.

Each phase has a pool of its own, so no thread outlives a call and a forked worker inherits nothing that could hang.
"""

import concurrent.futures
import contextlib
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.cores import thread_count

__all__ = ["assembly_line", "map_ranges", "thread_count", "thread_map"]

Item = TypeVar("Item")
Value = TypeVar("Value")

_LONGEST_PIECE_MS = 50  # Ctrl-C waits for the running pieces.


def thread_map(
    function: Callable[[Item], Value],
    items: Sequence[Item],
    *,
    stop: bytearray | None = None,
    on_done: Callable[[], object] | None = None,
) -> list[Value]:
    """Give `function` of each item, in order. Of several errors, the earliest item's is raised.

    On an error or Ctrl-C the waiting items are dropped, and `stop[0]` becomes 1 for the running
    kernels to see. `on_done` is called in this thread after each item. With one thread allowed,
    or none to be had, this thread does the work.
    """
    values: dict[int, Value] = {}

    def work(index: int) -> None:
        values[index] = function(items[index])

    threads = thread_count()
    with contextlib.ExitStack() as cleanup:
        try:
            futures = _submit(work, len(items), threads, cleanup) if threads > 1 else []
            for index in range(len(items)):
                if futures:
                    futures[index].result()
                elif index not in values:
                    work(index)
                if on_done is not None:
                    on_done()
        except BaseException:
            if stop is not None:
                stop[0] = 1
            raise
    return [values[index] for index in range(len(items))]


def _submit(
    work: Callable[[int], None], count: int, threads: int, cleanup: contextlib.ExitStack
) -> list[concurrent.futures.Future[None]]:
    """Hand each index to a pool that `cleanup` shuts down. If that fails, let the running work end and give none."""
    try:
        pool = concurrent.futures.ThreadPoolExecutor(threads, "hotcoco")
        cleanup.callback(pool.shutdown, cancel_futures=True)
        return [pool.submit(work, index) for index in range(count)]
    except RuntimeError:  # The system refuses another thread, or Python is shutting down.
        cleanup.close()
        return []


def map_ranges(
    function: Callable[[int, int, bytearray], Value], work: NDArray[np.int64], per_millisecond: int
) -> list[Value]:
    """Call `function(first, last, stop)` on consecutive ranges of items that each hold about the same work.

    `work[i]` is the total before item `i`, and `per_millisecond` how much of it one core does in that
    time. Starting threads would cost more than it saves on less.
    """
    stop, count, milliseconds = bytearray(1), len(work) - 1, int(work[-1]) // per_millisecond
    if milliseconds < 2:
        return [function(0, count, stop)]
    pieces = min(milliseconds, max(4 * thread_count(), milliseconds // _LONGEST_PIECE_MS))
    cuts = sorted({0, count, *np.searchsorted(work, np.arange(1, pieces) * (work[-1] / pieces)).tolist()})
    return thread_map(lambda span: function(span[0], span[1], stop), list(itertools.pairwise(cuts)), stop=stop)


def assembly_line(
    stations: Sequence[Item],
    fetch: Callable[[Item], bool],
    work: Callable[[Item], None],
    deliver: Callable[[Item], None],
) -> None:
    """Have a thread for each station fetch, work and deliver, again and again, until `fetch` gives False.

    Only the work overlaps. Stations fetch one at a time, and deliver one at a time in the order that they fetched.
    """
    stop, fetching, last_turn = bytearray(1), threading.Lock(), threading.Lock()

    def run(station: Item) -> None:
        nonlocal last_turn
        while not stop[0]:
            turn = threading.Lock()
            with turn:
                try:
                    with fetching:
                        if not fetch(station):
                            return
                        earlier_turn, last_turn = last_turn, turn
                    work(station)
                    with earlier_turn:
                        if not stop[0]:
                            deliver(station)
                except BaseException:
                    stop[0] = 1
                    raise

    if len(stations) == 1:
        run(stations[0])
    else:
        thread_map(run, stations, stop=stop)
