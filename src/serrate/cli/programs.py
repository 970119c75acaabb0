"""`serrate programs`: writes the control-flow programs data set."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from serrate.cli.terminal import failing_cleanly
from serrate.interop.progress import progress_bar
from serrate.programs import Config, write_splits

_DEFAULT = Config()


def programs(
    folder: Annotated[Path, Argument(help="Where to put train, validation and test.parquet.")],
    count: Annotated[int, Option(help="Programs to draw, repeats included.")] = 100_000,
    seed: Annotated[int, Option(help="The same seed gives the same files.")] = 0,
    shares: Annotated[str, Option(help="Of train, validation and test.")] = "0.7,0.2,0.1",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing splits.")] = False,
    length: Annotated[int, Option(help="Lines in a program.")] = _DEFAULT.length,
    exact_length: Annotated[bool, Option("--exact-length", help="No shorter programs.")] = False,
    length_distribution: Annotated[
        str | None, Option(help="Lines and their probabilities, as in 5:0.25,10:0.75.")
    ] = None,
    base: Annotated[int, Option(help="Of the digits that numbers are written in.")] = _DEFAULT.base,
    num_digits: Annotated[int, Option(help="Digits in a number.")] = _DEFAULT.num_digits,
    max_value: Annotated[
        int | None, Option(help="The largest operand, if less than the digits can write.")
    ] = None,
    max_repetitions: Annotated[
        int, Option(help="The largest loop count.")
    ] = _DEFAULT.max_repetitions,
    ops: Annotated[str, Option(help="Any of +=, -=, *= and //=.")] = ",".join(_DEFAULT.ops),
    mod: Annotated[int, Option(help="Variables are kept modulo this.")] = _DEFAULT.mod,
    output_mod: Annotated[int | None, Option(help="Reported values are modulo this.")] = None,
    max_steps: Annotated[int, Option(help="A longer run is an error.")] = _DEFAULT.max_steps,
    encoder_name: Annotated[str, Option(help="simple or text.")] = _DEFAULT.encoder_name,
    partial: Annotated[bool, Option("--partial", help="Hide a line of each program.")] = False,
    features: Annotated[str, Option(help="Groups of columns.")] = ",".join(_DEFAULT.features),
) -> None:
    """Write random programs, their runs and their graphs to Parquet, without repeats."""
    with failing_cleanly():
        config = Config(
            length=length,
            exact_length=exact_length,
            length_distribution=_distribution(length_distribution),
            base=base,
            num_digits=num_digits,
            max_value=max_value,
            max_repetitions=max_repetitions,
            ops=_items(ops),
            mod=mod,
            output_mod=output_mod,
            max_steps=max_steps,
            encoder_name=encoder_name,
            partial=partial,
            features=_items(features),
        )
        fractions = _shares(shares)
        with progress_bar("Drawing programs", count) as advance:
            rows = write_splits(
                folder,
                config,
                count,
                seed,
                shares=fractions,
                overwrite=overwrite,
                on_progress=advance,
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
