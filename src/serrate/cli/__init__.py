"""The `serrate` command. Each subcommand is a function in a file of its own, listed here."""

import gc
import signal
from typing import Any

import click

from serrate.cli.cache import cache
from serrate.cli.explain import explain
from serrate.cli.ops import ops
from serrate.cli.programs import programs
from serrate.cli.run import run
from serrate.cli.terminal import failing_cleanly


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with failing_cleanly():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=_Commands, commands=[run, explain, ops, cache, programs])
def app() -> None:
    """Serrate, a compiler for ragged arrays."""
    gc.freeze()  # or each collection, and the one at exit, would walk all that was imported
