"""Serrate compiles plain Python over ragged rows to SIMD, multi-threaded machine code."""

import sys as _sys
from importlib import import_module as _import_module
from typing import Any

if _sys.platform == "win32" or _sys.maxsize < 2**32:
    raise ImportError(
        "Serrate needs a 64-bit system with POSIX threads, such as Linux. On Windows, use WSL."
    )

from serrate.array import Array, array
from serrate.array.dispatch import Unsupported
from serrate.array.groups import group_by, ungroup
from serrate.array.hints import instead_of as _instead_of
from serrate.errors import (
    CompileError,
    GradientError,
    SplitError,
    TooLargeError,
    UnsupportedValueError,
)
from serrate.frontend.from_source import function_from_source
from serrate.interop.jsonl import read_jsonl, write_jsonl
from serrate.interop.parquet import read_parquet, write_parquet
from serrate.opdef import OpDef, OpDefError
from serrate.runtime import eager as _eager
from serrate.runtime.compiled import jit, rowwise
from serrate.runtime.gradients import grad, value_and_grad, vjp
from serrate.runtime.torch_bridge import to_torch
from serrate.runtime.user_ops import op

for _name, _function in _eager.PUBLIC.items():
    _module, _, _leaf = f"serrate.{_name}".rpartition(".")
    setattr(_import_module(_module), _leaf, _function)

__all__ = [
    "Array",
    "CompileError",
    "GradientError",
    "LazyArray",
    "OpDef",
    "OpDefError",
    "SplitError",
    "TooLargeError",
    "Unsupported",
    "UnsupportedValueError",
    "array",
    "collect",
    "function_from_source",
    "grad",
    "group_by",
    "jit",
    "op",
    "read_jsonl",
    "read_parquet",
    "rowwise",
    "scan_jsonl",
    "scan_parquet",
    "to_torch",
    "ungroup",
    "value_and_grad",
    "vjp",
    "write_jsonl",
    "write_parquet",
]


def __getattr__(name: str) -> Any:
    """Loads some subpackages on first use. It also tells type checkers that the ops exist."""
    if name in ("programs", "strings"):
        return _import_module(f"serrate.{name}")
    if name in ("LazyArray", "collect", "scan_jsonl", "scan_parquet"):
        return getattr(_import_module("serrate.lazy"), name)
    advice = _instead_of(name)
    raise AttributeError(f"module 'serrate' has no attribute {name!r}{advice and f'. {advice}'}")
