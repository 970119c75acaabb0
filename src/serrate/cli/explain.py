"""`serrate explain`: says how `serrate run` would work, without running."""

from typer import echo

from serrate.cli.functions import (
    Inputs,
    Target,
    arguments,
    blaming_the_program,
    load_function,
    scan,
)
from serrate.cli.terminal import failing_cleanly
from serrate.lazy.array import LazyArray, public

_SAMPLE_ROWS = 10_000


def explain(target: Target, inputs: Inputs) -> None:
    """Show the passes and the columns that a function needs, and how its code is compiled."""
    with failing_cleanly(), blaming_the_program():
        name, function = load_function(target)
        args = arguments(name, function, scan(inputs))
        echo(public((function(*args),)).explain())
        sample = [arg.head(_SAMPLE_ROWS) if isinstance(arg, LazyArray) else arg for arg in args]
        echo(f"\nOn the first rows:\n{function.explain(*sample)}")
