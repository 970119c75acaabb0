"""Running totals of the lengths that a map's iterations yield, found without running them."""

from __future__ import annotations

from collections.abc import Callable

from serrate.ir.builder import Builder, Scope
from serrate.ir.nodes import ZERO, Atom, Block, Const, Prim, Span
from serrate.passes.survey import checks_its_index

Multiply = Callable[[Atom, Atom], Atom]
# Given `i`, and how to multiply, emits the total of a length over the iterations before `i`.
Total = Callable[[Atom, Multiply], Atom]


def running_total(r: Builder, body: Block, length: Atom) -> Total | None:
    """How to add up `length` over a map's iterations without running them, if there is a way.

    `body` was built by `r` in the scope below the current one.

    The total is taken before the body's checks run, so no term of it may be negative: a row that
    is going to fail would take room from those before it. `len(row) - 1` has no total.
    """
    inside = len(r.scopes)

    def total(length: Atom) -> Total | None:
        if r.depth(length) < inside:
            return lambda i, times: times(i, length)
        name, args = r.prim_of(length)
        if name == "length":
            return total(args[0])
        is_sum = name == "add" and all(is_size(r, arg) for arg in args)
        if is_sum and (a := total(args[0])) and (b := total(args[1])):
            return lambda i, times: r.add(a(i, times), b(i, times))
        if name == "mul":
            for part, factor in (args, args[::-1]):
                if r.depth(factor) < inside and (parts := total(part)):
                    return lambda i, times: times(parts(i, times), factor)
        stmt = r.defs.get(length)
        if stmt and isinstance(stmt.op, Span) and r.depth(stmt.args[0]) < inside:
            if checks_its_index(body):
                return None
            offsets, first, count = stmt.args
            if (rows := total(count)) and (base := _base(first, rows)) is not None:
                return lambda i, times: r.span(offsets, base, rows(i, r.mul))
        return None

    def _base(first: Atom, rows: Total) -> Atom | None:
        """Where the first iteration's rows start, if each iteration's follow the last's."""
        before = rows(body.params[0], r.mul)
        name, args = r.prim_of(first)
        if name == "add" and before in args and r.depth(args[args[0] is before]) < inside:
            return args[args[0] is before]
        return ZERO if first is before else None

    with r.inside(Scope(body.params, repeats=True)):
        for stmt in body.stmts:
            if isinstance(stmt.op, Prim | Span):
                r.remember((stmt.op, stmt.args), stmt.results[0])
        return total(length)


def is_size(r: Builder, atom: Atom, depth: int = 8) -> bool:
    """Whether this is plainly a length, or is made of lengths so that it cannot be negative."""
    if isinstance(atom, Const):
        return bool(atom.value >= 0)
    name, args = r.prim_of(atom)
    if name in ("add", "mul") and depth:
        return all(is_size(r, arg, depth - 1) for arg in args)
    return name == "length" or (atom in r.defs and isinstance(r.defs[atom].op, Span))
