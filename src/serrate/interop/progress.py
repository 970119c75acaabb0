"""A progress bar, through Rich."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any


@contextmanager
def progress_bar(
    description: str, total: int | None, delay: float = 0
) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number done.

    The bar shows only on a terminal, and only once the work has taken `delay` seconds.
    """
    due, is_terminal = time.monotonic() + delay, sys.stderr is not None and sys.stderr.isatty()

    @cache
    def shown() -> tuple[Any, Any]:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
        return bar, bar.add_task(description, total=total)

    def advance(done: int) -> None:
        if is_terminal and time.monotonic() >= due:
            bar, task = shown()
            bar.update(task, completed=done)

    with ExitStack() as stack:
        advance(0)
        yield advance
