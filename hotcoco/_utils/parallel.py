"""Running GIL-free kernels on all cores.

Each phase starts its own threads and joins them, so no thread outlives a call and a forked worker
inherits nothing that could hang. `concurrent.futures` would do, but importing it takes a quarter of
the time that `import hotcoco` may take.
"""

import itertools
import os
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Value = TypeVar("Value")
_Answer: TypeAlias = "queue.SimpleQueue[tuple[Any, BaseException | None]]"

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
    waiting: queue.SimpleQueue[tuple[Item, _Answer]] = queue.SimpleQueue()
    answers: list[_Answer] = [queue.SimpleQueue() for _ in items]
    for task in zip(items, answers, strict=True):
        waiting.put(task)
    stop, workers, values = stop or bytearray(1), [], []
    try:
        for _ in range(min(thread_count(), len(items))):
            worker = threading.Thread(target=_work, args=(function, waiting, stop))
            worker.start()
            workers.append(worker)
        for answer in answers:
            value, error = answer.get()
            if error is not None:
                raise error
            values.append(value)
            if on_done is not None:
                on_done()
        return values
    except BaseException:
        stop[0] = 1
        raise
    finally:
        for worker in workers:
            worker.join()


def _work(function: Callable[[Item], Any], waiting: "queue.SimpleQueue[tuple[Item, _Answer]]", stop: bytearray) -> None:
    while not stop[0]:
        try:
            item, answer = waiting.get_nowait()
        except queue.Empty:
            return
        try:
            answer.put((function(item), None))
        except BaseException as error:
            answer.put((None, error))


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
