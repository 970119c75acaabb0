"""Whether a gradient will be taken of the code being staged. A few ops then choose another body."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_on = ContextVar("differentiating", default=False)
is_differentiating = _is_on.get


@contextmanager
def differentiating() -> Iterator[None]:
    token = _is_on.set(True)
    try:
        yield
    finally:
        _is_on.reset(token)
