"""Functions made from text or a syntax tree, with their source kept so that they compile."""

from __future__ import annotations

import ast
import copy
import hashlib
import linecache
import math
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from serrate.frontend.source import KEPT_SOURCE


def function_from_source(
    source: str | ast.AST, name: str, namespace: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Run `source` as a module, and return the function called `name` that it defines.

    The function is a plain one, which `jit` and `rowwise` accept. Its globals start as `math`,
    `np` and the entries of `namespace`. Like `exec`, this is only for source that you trust.
    """
    if isinstance(source, ast.AST):
        source = ast.unparse(ast.fix_missing_locations(copy.deepcopy(source)))
    if not isinstance(source, str):
        raise TypeError(f"expected source text or an `ast` tree, not {type(source).__name__}")
    lines = textwrap.dedent(source).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    text = "\n".join(lines) + "\n"
    file = f"<source of {name} {hashlib.sha256(text.encode()).hexdigest()[:8]}>"
    code = compile(text, file, "exec", dont_inherit=True)
    linecache.cache[file] = kept = (len(text), None, [line + "\n" for line in lines], file)
    module = {"__name__": file, KEPT_SOURCE: kept, "math": math, "np": np, **(namespace or {})}
    exec(code, module)
    function: Callable[..., Any] | None = module.get(name)
    if not callable(function):
        raise ValueError(f"the source does not define a function called {name!r}")
    return function
