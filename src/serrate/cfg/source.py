"""Finds the syntax tree of source text or of a function."""

import ast
import inspect
from collections.abc import Callable
from types import CodeType

from serrate.cfg.names import Function


def parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError as error:
        # Python gives no line for a null byte.
        line = error.lineno or text.partition("\0")[0].count("\n") + 1
        raise ValueError(f"line {line}: {error.msg}") from None
    except UnicodeEncodeError as error:  # a lone surrogate
        line = text.count("\n", 0, error.start) + 1
        raise ValueError(f"line {line}: {error.reason}") from None
    except (RecursionError, MemoryError):
        raise ValueError("the source is nested too deeply for Python's parser") from None


def definition(function: Callable[..., object]) -> Function:
    """The `def` or `lambda` behind `function`, with the line numbers of its file."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if not isinstance(code, CodeType):
        raise TypeError(f"{function!r} is not a function written in Python")
    try:
        lines, _ = inspect.findsource(code)
    except OSError:
        lines = []
    found = candidates_for(code, parse("".join(lines)))
    if len(found) > 1:
        # Lambdas share the line. Of those that hold most of the code, the last is the innermost.
        held = {node: _instructions_within(node, code) for node in found}
        found = [node for node in found if held[node] == max(held.values()) > 0]
    if not found:
        raise ValueError(f"cannot find the source of `{code.co_name}`: pass its `ast` node instead")
    return found[-1]


def candidates_for(code: CodeType, tree: ast.AST) -> list[Function]:
    """The functions with the name and first line of `code`, from the outermost in."""
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, Function)
        and getattr(node, "name", "<lambda>") == code.co_name
        and first_line(node) == code.co_firstlineno
    ]


def first_line(node: ast.stmt | ast.expr) -> int:
    """That of its first decorator, if it has any."""
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


def _instructions_within(node: Function, code: CodeType) -> int:
    body = node.body if isinstance(node, ast.Lambda) else node
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return sum(
        start <= (line, column) and (end_line, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    )
