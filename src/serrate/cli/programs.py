"""`serrate programs`: writes the control-flow programs data set."""

from pathlib import Path
from typing import Any

from click import argument, command, echo, option

from serrate.interop.progress import progress_bar
from serrate.programs import Config, write_splits

_DEFAULT = Config()


@command(no_args_is_help=True, context_settings={"show_default": True})
@argument("folder", type=Path)
@option("--count", default=100_000, help="Programs to draw, repeats included.")
@option("--seed", default=0, help="The same seed gives the same files.")
@option("--shares", default="0.7,0.2,0.1", help="Of train, validation and test.")
@option("--overwrite", is_flag=True, help="Replace existing splits.")
@option("--length", default=_DEFAULT.length, help="Lines in a program.")
@option("--exact-length", is_flag=True, help="No shorter programs.")
@option("--length-distribution", help="Lines and their probabilities, as in 5:0.25,10:0.75.")
@option("--base", default=_DEFAULT.base, help="Of the digits that numbers are written in.")
@option("--num-digits", default=_DEFAULT.num_digits, help="Digits in a number.")
@option("--max-value", type=int, help="The largest operand, if less than the digits can write.")
@option("--max-repetitions", default=_DEFAULT.max_repetitions, help="The largest loop count.")
@option("--ops", default=",".join(_DEFAULT.ops), help="Any of +=, -=, *= and //=.")
@option("--mod", default=_DEFAULT.mod, help="Variables are kept modulo this.")
@option("--output-mod", type=int, help="Reported values are modulo this.")
@option("--max-steps", default=_DEFAULT.max_steps, help="A longer run is an error.")
@option("--encoder-name", default=_DEFAULT.encoder_name, help="simple or text.")
@option("--partial", is_flag=True, help="Hide a line of each program.")
@option("--features", default=",".join(_DEFAULT.features), help="Groups of columns.")
def programs(
    folder: Path, count: int, seed: int, shares: str, overwrite: bool, **fields: Any
) -> None:
    """Write random programs, their runs and their graphs to Parquet.

    FOLDER gets train.parquet, validation.parquet and test.parquet. No program is repeated.
    """
    fields["length_distribution"] = _distribution(fields["length_distribution"])
    fields["ops"], fields["features"] = _items(fields["ops"]), _items(fields["features"])
    config, fractions = Config(**fields), _shares(shares)
    with progress_bar("Drawing programs", count) as advance:
        rows = write_splits(
            folder, config, count, seed, shares=fractions, overwrite=overwrite, on_progress=advance
        )
    written = ", ".join(f"{number:,} {split}" for split, number in rows.items())
    echo(f"Wrote {written} to {folder}. Dropped {count - sum(rows.values()):,} repeats.")


def _items(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(","))


def _shares(text: str) -> list[float]:
    try:
        return [float(item) for item in _items(text)]
    except ValueError:
        raise ValueError(f"--shares must look like 0.7,0.2,0.1, not {text!r}") from None


def _distribution(text: str | None) -> dict[int, float] | None:
    if text is None:
        return None
    try:
        pairs = (item.split(":") for item in _items(text))
        return {int(lines): float(share) for lines, share in pairs}
    except ValueError:
        example = "5:0.25,10:0.75"
        raise ValueError(f"--length-distribution must look like {example}, not {text!r}") from None
