"""The lines of a body, as if it were laid out with one statement or clause on each."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from serrate.cfg.names import Function

_Loop = ast.For | ast.AsyncFor | ast.While
_Clause = ast.stmt | ast.ExceptHandler | ast.match_case


class Line(NamedTuple):
    level: int
    loops_around: int
    is_loop: bool = False


def max_indent(lines: Iterable[Line]) -> int:
    return max((line.level for line in lines), default=0)


def steps(lines: Iterable[Line]) -> int:
    return 1 + sum((3 if line.is_loop else 1) << line.loops_around for line in lines)


def of_syntax(root: Function | ast.Module) -> Iterator[Line]:
    """Yield each line, in no particular order. A nested `def` or `class` is one line."""
    if isinstance(root, ast.Lambda):
        yield Line(0, 0)
        return
    stack: list[tuple[_Clause, int, int]] = [(node, 0, 0) for node in root.body]
    while stack:
        node, level, loops = stack.pop()
        is_loop = isinstance(node, _Loop)
        yield Line(level, loops, is_loop)
        if isinstance(node, Function | ast.ClassDef):
            continue
        stack += [(child, level + 1, loops + is_loop) for child in getattr(node, "body", [])]
        stack += [(case, level + 1, loops) for case in getattr(node, "cases", [])]
        stack += [(handler, level, loops) for handler in getattr(node, "handlers", [])]
        for block in filter(None, [getattr(node, "orelse", []), getattr(node, "finalbody", [])]):
            if _is_elif(node, block):
                stack.append((block[0], level, loops))
            else:
                yield Line(level, loops)
                stack += [(child, level + 1, loops) for child in block]


def _is_elif(node: _Clause, block: list[ast.stmt]) -> bool:
    """Only the column tells `elif` from an `if` that is alone in an `else`."""
    match node, block:
        case ast.If(), [ast.If() as inner]:
            return getattr(inner, "col_offset", 0) == getattr(node, "col_offset", 0)
    return False
