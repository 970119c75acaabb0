"""Makes the exception for a failure of compiled code, and keeps our frames out of tracebacks."""

from __future__ import annotations

from types import TracebackType
from typing import Any

from serrate.backend.native.layout import OUT_OF_MEMORY, Run
from serrate.frontend import Program
from serrate.ir.nodes import REPEATED
from serrate.runtime.results import from_word


class Failed(Exception):
    """The program raised `error`, in `row` if it names one."""

    def __init__(self, error: BaseException, row: int | None) -> None:
        self.error, self.row = error, row


def reported_failure(words: Any, program: Program) -> Failed:
    """The failure that a call left in its words."""
    if words[Run.FAILURE] == OUT_OF_MEMORY:
        return Failed(MemoryError("compiled code could not allocate an array"), None)
    if words[Run.FAILURE] == REPEATED:
        return Failed(RuntimeError("an array was changed while compiled code was reading it"), None)
    failure = program.failures[words[Run.FAILURE]]
    details = [from_word(words[Run.DETAILS + k], type_) for k, type_ in enumerate(failure.types)]
    try:
        text = failure.message.format(*details)
    except ValueError:  # the user's format does not suit the number
        text = failure.message
    error = _instance(failure.exception, text)
    row = words[Run.DETAILS + len(details)] if failure.names_row else None
    places = [] if row is None else [f"in row {row}"]
    if failure.where:
        places.append(f"at {failure.where.excerpt()}")
    if places:
        error.add_note(", ".join(places))
    return Failed(error, row)


def _instance(cls: type[BaseException], text: str) -> BaseException:
    if cls.__module__.startswith("numpy"):  # these cannot print without their `__init__`
        return cls(text)
    # The class may want other arguments, or have an `__init__` that we did not run.
    error = cls.__new__(cls)
    error.args = (text,) if text else ()
    return error


class OurFramesHidden:
    """An exception that leaves this `with` block loses our frames from the top of its traceback.

    That includes the frame of the block itself, which Python does not add a second time.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        while trace and trace.tb_frame.f_globals.get("__name__", "").startswith("serrate."):
            trace = trace.tb_next
        if error is not None:
            error.__traceback__ = trace
