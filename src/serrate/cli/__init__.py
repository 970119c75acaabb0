"""The `serrate` command. Each subcommand is a function in a file of its own, listed here."""

import gc

import typer

from serrate.cli.cache import cache
from serrate.cli.explain import explain
from serrate.cli.ops import ops
from serrate.cli.programs import programs
from serrate.cli.run import run

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command(no_args_is_help=True)(run)
app.command(no_args_is_help=True)(explain)
app.command()(ops)
app.command()(cache)
app.command(no_args_is_help=True)(programs)


@app.callback()
def serrate() -> None:
    """Serrate, a compiler for ragged arrays."""
    gc.freeze()  # or each collection, and the one at exit, would walk all that was imported
