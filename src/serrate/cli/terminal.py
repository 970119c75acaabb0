"""What the subcommands share: failing with one message."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from click import ClickException

_ENDINGS = (signal.SIGTERM, signal.SIGHUP)
_SIGNAL_BEHIND = {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}


@contextmanager
def failing_cleanly() -> Iterator[None]:
    """Bad input ends in one line and status 1. A `kill` unwinds, as Ctrl-C does, so drafts go."""
    heeded = [each for each in _ENDINGS if signal.getsignal(each) != signal.SIG_IGN]  # see `nohup`
    previous = {each: signal.signal(each, lambda n, _: sys.exit(128 + n)) for each in heeded}
    previous_hook, sys.unraisablehook = sys.unraisablehook, _interrupt_again
    try:
        yield
    except BrokenPipeError:  # as after `| head`, which click ends quietly
        raise
    except (ValueError, OSError, MemoryError) as error:
        raise ClickException(str(error)) from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        sys.unraisablehook = previous_hook


def _interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception raised in a finaliser, even if a signal handler raised it."""
    if number := _SIGNAL_BEHIND.get(dropped.exc_type):
        threading.Timer(0.01, signal.raise_signal, [number]).start()
    else:
        sys.__unraisablehook__(dropped)
