"""Makes a failing program smaller, a statement or an expression at a time."""

import ast
import time


def _edits(tree):
    """Changes `tree` in one place, yields, and keeps the change if it is sent True."""
    pending = [tree]
    while pending:
        node = pending.pop(0)
        for field, value in ast.iter_fields(node):
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                for k in reversed(range(len(value))):
                    stmt = value[k]
                    inner = [getattr(stmt, "body", None), getattr(stmt, "orelse", None)]
                    for smaller in [[], *filter(None, inner)]:
                        if isinstance(stmt, ast.Return | ast.FunctionDef) and smaller:
                            continue
                        value[k : k + 1] = smaller
                        if (yield):
                            break
                        value[k : k + len(smaller)] = [stmt]
            elif isinstance(value, ast.expr) and field not in ("func", "target"):
                for smaller in _operands(value):
                    setattr(node, field, smaller)
                    if (yield):
                        break
                    setattr(node, field, value)
        pending += ast.iter_child_nodes(node)


def _operands(node):
    if isinstance(node, ast.Tuple | ast.Slice | ast.Attribute):
        return []
    found = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [child for child in found if isinstance(child, ast.expr)]


def shrink(source, still_fails, seconds):
    tree, deadline = ast.parse(source), time.monotonic() + seconds
    while time.monotonic() < deadline:
        before, edits, keep = source, _edits(tree), None
        try:
            while time.monotonic() < deadline:
                edits.send(keep)
                candidate = ast.unparse(tree) + "\n"
                if keep := still_fails(candidate):
                    source = candidate
        except StopIteration:
            if source == before:
                break
    return source
