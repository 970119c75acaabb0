"""Serrate compiles plain Python over ragged rows to SIMD, multi-threaded machine code."""

from collections.abc import Callable
from typing import Any

from serrate.array import Array, array
from serrate.errors import CompileError
from serrate.frontend.from_source import function_from_source
from serrate.interop.parquet import read_parquet
from serrate.opdef import OpDef, OpDefError
from serrate.runtime import eager as _eager
from serrate.runtime.compiled import jit, rowwise

globals().update(_eager.PUBLIC)

__all__ = [
    "Array",
    "CompileError",
    "OpDef",
    "OpDefError",
    "array",
    "function_from_source",
    "jit",
    "read_parquet",
    "rowwise",
]


def __getattr__(name: str) -> Callable[..., Any]:
    """Tells type checkers that the ops, which come from the registry, are functions."""
    raise AttributeError(f"module 'serrate' has no attribute {name!r}")
