"""Progress bars for long work. The library is silent; the command line turns them on."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

from hotcoco._utils.parallel import thread_count, thread_map

Item = TypeVar("Item")
Value = TypeVar("Value")

DELAY_SECONDS = 0.5
IMAGES_A_TASK = 8  # Handing over a task wakes two threads, which is slow beside a small image.
TASKS_A_THREAD = 64  # In one round. Its values wait in memory until it is over.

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


def map_images(function: Callable[[Item], Value], images: Sequence[Item], description: str) -> Iterator[Value]:
    """Yield `function` of each image, in order, on all cores and in bounded memory, under a progress bar."""
    threads, stop = thread_count(), bytearray(1)
    size = min(IMAGES_A_TASK, 1 + len(images) // (16 * threads))  # Few images still keep all threads busy.
    tasks = [images[start : start + size] for start in range(0, len(images), size)]

    def work(task: Sequence[Item]) -> list[Value]:
        return [function(image) for image in task if not stop[0]]

    with progress(description, len(images), "image") as advance:
        remaining = iter(tasks)

        def on_done() -> None:
            for _ in next(remaining):
                advance()

        for first in range(0, len(tasks), TASKS_A_THREAD * threads):
            for values in thread_map(work, tasks[first : first + TASKS_A_THREAD * threads], stop=stop, on_done=on_done):
                yield from values
