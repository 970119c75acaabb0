"""`serrate cache`: shows or empties the disk cache of machine code."""

from click import command, echo, option

from serrate.runtime.cache import entries, kernel_folder


@command()
@option("--clear", is_flag=True, help="Delete its entries.")
def cache(clear: bool) -> None:
    """Show where compiled code is kept, and how much there is."""
    found = entries()
    amount = f"{len(found):,} kernels ({sum(e.stat().st_size for e in found) / 1e6:.1f} MB)"
    for entry in found if clear else ():
        entry.unlink(missing_ok=True)
    echo(f"{'Deleted ' * clear}{amount} in {kernel_folder()}")
