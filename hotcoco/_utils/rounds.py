"""Working through a dataset's images on all cores, in order, and in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from hotcoco._utils.parallel import thread_count, thread_map
from hotcoco._utils.progress import progress

Item = TypeVar("Item")
Value = TypeVar("Value")

IMAGES_A_TASK = 8  # Handing over a task wakes two threads, which is slow beside a small image.
TASKS_A_THREAD = 64  # In one round. Its values wait in memory until it is over.


def map_images(function: Callable[[Item], Value], images: Sequence[Item], description: str) -> Iterator[Value]:
    """Yield `function` of each image, in order, under a progress bar."""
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
