"""Runs a pass on `dask.distributed`: a task for each run of spans, and a tree of merges.

Tasks are pure and read their own rows, so Dask can run any again after losing a worker.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

from serrate.array import Array
from serrate.extras import require
from serrate.lazy.sources import Span
from serrate.lazy.work import Pairwise, Partials, Work
from serrate.runtime import pickling

_TASKS_A_THREAD = 3  # in flight, which bounds what waits in the cluster's memory


def distributed() -> Any:
    return require("distributed", "Running on a cluster")


def check_client(client: Any) -> None:
    if not isinstance(client, distributed().Client):
        raise TypeError(f"`client` must be a dask.distributed.Client, not {type(client).__name__}")


@lru_cache(maxsize=4)
def _unpickled(shipped: bytes) -> Work:
    """The same functions for each task of a worker, so that it stages them once."""
    work: Work = pickling.loads(shipped)
    return work


def _work(spans: Sequence[Span], shipped: bytes) -> tuple[Partials, list[tuple[Array, ...]]]:
    work, kept = _unpickled(shipped), []
    total = Pairwise(work.merge)
    for done in work.over(spans, readers=2):
        total.add(done.partials)
        kept.append(done.kept)
    return total.total(), kept


def _merge(shipped: bytes, first: Partials, second: Partials) -> Partials:
    return _unpickled(shipped).merge(first, second)


def run(
    client: Any, work: Work, tasks: list[list[Span]], take: Callable[[int, Sequence[Array]], None]
) -> Partials:
    """Results are looked at in row order, so the lowest failing row decides the exception."""
    submit = partial(client.submit, pure=False)
    # A task's result, unlike scattered data, can be made again when its worker is lost.
    shipped = submit(bytes, pickling.dumps(work))
    total = Pairwise(partial(submit, _merge, shipped))
    most = _TASKS_A_THREAD * max(sum(client.nthreads().values()), 1)
    keeps_rows = len(work.kernel.outputs) > len(work.combines)
    running: deque[tuple[int, Any]] = deque()

    def finish_first() -> None:
        rows, future = running[0]
        if error := future.exception():
            raise error.with_traceback(None)
        if work.combines:
            total.add(submit(itemgetter(0), future))
        for kept in future.result()[1] if keeps_rows else ():
            take(0, kept)
        take(rows, ())
        running.popleft()

    try:
        for spans in tasks:
            running.append(
                (sum(span.rows for span in spans), submit(partial(_work, spans), shipped))
            )
            if len(running) == most:
                finish_first()
        while running:
            finish_first()
        return total.total().result() if work.combines else ()
    finally:
        client.cancel([future for _, future in running])
