"""What the subcommands share: progress bars, and failing with one message."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_SIGNAL_BEHIND = {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number done. The bar shows only on a terminal."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def failing_cleanly() -> Iterator[None]:
    """Bad input ends in one line and status 1. A `kill` unwinds, as Ctrl-C does, so drafts go."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    previous_hook, sys.unraisablehook = sys.unraisablehook, _interrupt_again
    try:
        yield
    except (ValueError, OSError, MemoryError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
        sys.unraisablehook = previous_hook


def _interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception raised in a finaliser, even if a signal handler raised it."""
    if number := _SIGNAL_BEHIND.get(dropped.exc_type):
        threading.Timer(0.01, signal.raise_signal, [number]).start()
    else:
        sys.__unraisablehook__(dropped)
