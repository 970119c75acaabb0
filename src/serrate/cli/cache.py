"""`serrate cache`: shows or empties the disk cache of machine code."""

from typing import Annotated

from typer import Option, echo

from serrate.cli.terminal import failing_cleanly
from serrate.runtime.cache import entries, kernel_folder


def cache(clear: Annotated[bool, Option("--clear", help="Delete its entries.")] = False) -> None:
    """Show where compiled code is kept, and how much there is."""
    with failing_cleanly():
        found = entries()
        amount = f"{len(found):,} kernels ({sum(e.stat().st_size for e in found) / 1e6:.1f} MB)"
        for entry in found if clear else ():
            entry.unlink(missing_ok=True)
        echo(f"{'Deleted ' * clear}{amount} in {kernel_folder()}")
