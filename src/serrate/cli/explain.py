"""`serrate explain`: says how `serrate run` would work, without running."""

from collections.abc import Sequence

from click import echo

from serrate.cli.functions import arguments, blaming_the_program, load_function, on_files, scan
from serrate.lazy.array import LazyArray, public

_SAMPLE_ROWS = 10_000


@on_files
def explain(target: str, inputs: Sequence[str]) -> None:
    """Show a function's passes, its columns, and how it compiles."""
    with blaming_the_program():
        name, function = load_function(target)
        args = arguments(name, function, scan(inputs))
        echo(public((function(*args),)).explain())
        sample = [arg.head(_SAMPLE_ROWS) if isinstance(arg, LazyArray) else arg for arg in args]
        echo(f"\nOn the first rows:\n{function.explain(*sample)}")
