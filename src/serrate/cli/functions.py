"""Finds the function that `FILE.py:FUNCTION` names, and applies it to the columns of some files."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
from click import Command, argument, command

from serrate.errors import CompileError
from serrate.frontend.outside import is_trusted
from serrate.interop.jsonl import codec_of
from serrate.lazy import LazyArray, scan_jsonl, scan_parquet
from serrate.runtime.compiled import Compiled, rowwise

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_ARGUMENTS = """The parameters of FUNCTION are named after columns. Each INPUT is a Parquet or JSON
Lines file, or a glob pattern."""


def on_files(function: Callable[..., None]) -> Command:
    """A subcommand that takes a function and its inputs."""
    function = argument("inputs", metavar="INPUT...", nargs=-1, required=True)(function)
    function = argument("target", metavar="FILE.py:FUNCTION")(function)
    return command(no_args_is_help=True, epilog=_ARGUMENTS)(function)


@contextmanager
def blaming_the_program() -> Iterator[None]:
    """The user's code may raise anything. It is told as Python would, but with no traceback."""
    try:
        yield
    except Exception as error:
        notes = getattr(error, "__notes__", [])
        is_plain = (
            isinstance(error, CompileError | ValueError | OSError | ImportError) and not notes
        )
        kind = "" if is_plain else f"{type(error).__name__}: "
        raise ValueError("\n".join([f"{kind}{error}".strip(": "), *notes])) from None


def script_of(target: str) -> Path:
    return Path(target.rpartition(":")[0]).expanduser().resolve()


def load_function(target: str) -> tuple[str, Compiled]:
    """The name, and the function. A plain one is taken as `rowwise`."""
    file, _, name = target.rpartition(":")
    if not file or not name:
        raise ValueError(f"Name the function as FILE.py:FUNCTION, not {target!r}.")
    if not (path := script_of(target)).is_file():
        raise ValueError(f"There is no file {file}.")
    sys.path.insert(0, str(path.parent))  # as when Python runs a script
    try:
        names = runpy.run_path(str(path), run_name="serrate_script")
    except Exception as error:
        frames = [f for f, _ in traceback.walk_tb(error.__traceback__)]
        lines = [f.f_lineno for f in frames if f.f_code.co_filename == str(path)]
        error.add_note(f"while running {file}" + (f", line {lines[-1]}" if lines else ""))
        raise
    _ship_modules_in(path.parent)
    if not callable(function := names.get(name)):
        own = [n for n, f in names.items() if getattr(f, "__module__", "") == "serrate_script"]
        raise ValueError(f"{file} has no function {name!r}. It defines {own}.")
    return name, function if isinstance(function, Compiled) else rowwise(function)


def _ship_modules_in(folder: Path) -> None:
    """A cluster's workers cannot import what lies beside the script, so it is pickled whole."""
    for name, module in list(sys.modules.items()):
        own = folder.joinpath(*name.split("."))
        is_beside = getattr(module, "__file__", None) in (f"{own}.py", str(own / "__init__.py"))
        if is_beside and not is_trusted(module):
            cloudpickle.register_pickle_by_value(module)


def scan(inputs: Sequence[str]) -> LazyArray:
    def is_json(name: str) -> bool:
        return Path(Path(name).stem if codec_of(name) else name).suffix.lower() in _JSON_SUFFIXES

    if len(kinds := set(map(is_json, inputs))) > 1:
        raise ValueError("The inputs must be all Parquet or all JSON Lines.")
    if not kinds.pop():
        return scan_parquet(inputs)
    if not len(table := scan_jsonl(inputs)):
        raise ValueError("The input is empty, so it does not say what its columns are.")
    return table


def columns_of(table: LazyArray) -> dict[str, Any]:
    """Each as a function that gives it. Lines that are not objects make one column, `value`."""
    if not table.fields or table.ndim > 1:
        return {"value": lambda: table}
    return {name: partial(table.__getitem__, name) for name in table.fields}


def arguments(name: str, function: Compiled, table: LazyArray) -> list[Any]:
    """The column for each positional parameter, or else its default."""
    columns, args = columns_of(table), []
    for param in inspect.signature(function).parameters.values():
        is_positional = param.kind in (param.POSITIONAL_ONLY, param.POSITIONAL_OR_KEYWORD)
        if is_positional and param.name in columns:
            args.append(columns[param.name]())
        elif param.default is not param.empty:
            args += [param.default] * is_positional
        elif is_positional:
            raise ValueError(
                f"`{name}` takes `{param.name}`, but the input has no such column. "
                f"Its columns are {list(columns)}."
            )
        elif param.kind is param.KEYWORD_ONLY:
            raise ValueError(f"`{param.name}` of `{name}` is keyword-only, so it needs a default.")
    while args and not isinstance(args[-1], LazyArray):
        args.pop()
    if not args:
        raise ValueError(f"No parameter of `{name}` names a column. They are {list(columns)}.")
    return args
