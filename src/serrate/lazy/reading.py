"""Reads spans on threads, ahead of their use and in bounded memory."""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from typing import Any, TypeVar

T = TypeVar("T")

_END = object()


def read_ahead(
    streams: Iterable[Callable[[], Iterator[T]]], threads: int, most_items: int
) -> Generator[T, None, None]:
    """The items of the streams in order. Close it to stop the threads."""
    is_closed, waiting = threading.Event(), iter(streams)
    running: deque[tuple[Queue[Any], Any]] = deque()

    def fill(stream: Callable[[], Iterator[T]], queue: Queue[Any]) -> None:
        try:
            for item in stream():
                queue.put(item)
                if is_closed.is_set():
                    break
        finally:
            queue.put(_END)

    with ThreadPoolExecutor(threads, "serrate-read") as pool:
        try:
            while True:
                for stream in itertools.islice(waiting, threads - len(running)):
                    queue: Queue[Any] = Queue(max(most_items // threads, 2))
                    running.append((queue, pool.submit(fill, stream, queue)))
                if not running:
                    return
                queue, filled = running[0]
                while (item := queue.get()) is not _END:
                    yield item
                running.popleft()
                filled.result()
        finally:
            is_closed.set()
            for queue, _ in running:  # each thread puts at most two more
                while not queue.empty():
                    queue.get()
