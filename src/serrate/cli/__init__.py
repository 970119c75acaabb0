"""The `serrate` command. Each subcommand is a function in a file of its own, listed here."""

import typer

from serrate.cli.programs import programs

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command(no_args_is_help=True)(programs)


@app.callback()
def serrate() -> None:
    """Serrate, a compiler for ragged arrays."""
