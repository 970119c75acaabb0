"""Keeps a program inside its buffers while another thread writes to its inputs.

Inputs are borrowed, so two loads of one element may differ. That is harmless to a number, and an
index is checked after each load. But a value that *decides* a size must be read only once, or one
loop may fill more than another made room for. Two things repeat loads: inlining a cheap map, which
therefore leaves such loads alone, and the way back of a gradient, which gets a copy of the input.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from serrate.ir.builder import Builder, Scope
from serrate.ir.nodes import (
    Alloc,
    Atom,
    Call,
    Func,
    Gradient,
    Grow,
    If,
    Loop,
    Map,
    Resize,
    Size,
    Slice,
    Span,
    Stmt,
    Write,
    free_vars,
    map_outputs,
    walk,
)
from serrate.ir.printer import callees
from serrate.ir.types import Buffer
from serrate.passes.aliases import Aliases
from serrate.passes.calls import over_callees
from serrate.passes.dead_code import remove_dead_code
from serrate.passes.rewrite import Env, substitute


def deciding_names(funcs: Iterable[Func], within: Iterable[Func]) -> set[Atom]:
    """The numbers and buffers of `funcs` whose values reach a size `within` some of them."""
    sources: dict[Atom, list[Atom]] = defaultdict(list)
    pending: list[Atom] = []
    chosen = set(within)
    for func in funcs:
        aliases = Aliases(func.body)
        written: set[Atom] = {
            var for var in aliases.buffers if aliases.group(var) in aliases.written
        }
        for var in written:  # any name of the memory may see a write through any other
            sources[var].append(aliases.group(var))
            sources[aliases.group(var)].append(var)
        for stmt in walk(func.body):
            pending += _sizes(stmt, written) if func in chosen else ()
            for target, atoms in _flows(stmt):
                sources[target] += atoms
    found: set[Atom] = set()
    while pending:
        if (atom := pending.pop()) not in found:
            found.add(atom)
            pending += sources.get(atom, ())
    return found


def _sizes(stmt: Stmt, written: set[Atom]) -> list[Atom]:
    """What decides how much memory a statement makes or goes through."""
    op, args = stmt.op, stmt.args
    if isinstance(op, Alloc | Resize | Grow | Slice):
        return [args[2 if isinstance(op, Slice) else -1]]
    if isinstance(op, Map):
        outputs = map_outputs(stmt).values()
        ragged = [atoms[-1] for kind, atoms in outputs if kind in ("keep", "concat", "offsets")]
        return [args[0], *ragged]
    if isinstance(op, If | Loop):
        yields_buffers = any(isinstance(var.type, Buffer) for var in stmt.results)
        if yields_buffers or (written and not written.isdisjoint(free_vars(stmt))):
            return _control(stmt)
    return []


def _control(stmt: Stmt) -> list[Atom]:
    return [stmt.args[0], *stmt.blocks[0].results[: isinstance(stmt.op, Loop)]]


def _flows(stmt: Stmt) -> Iterator[tuple[Atom, Iterable[Atom]]]:
    """Names, each with those that its value comes from."""
    op, args, results = stmt.op, stmt.args, stmt.results
    if isinstance(op, Write):
        yield args[0], args[1:]
    elif isinstance(op, If):
        for result, *arms in zip(results, *(arm.results for arm in stmt.blocks)):
            yield result, [args[0], *arms]
    elif isinstance(op, Loop):
        body = stmt.blocks[0]
        for result, param, *values in zip(results, body.params[1:], args[1:], body.results[1:]):
            yield result, [param, *_control(stmt)]
            yield param, values
    elif isinstance(op, Map):
        yield from ((var, output.atoms) for var, output in map_outputs(stmt).items())
    elif isinstance(op, Call):
        yield from ((p, [arg]) for each in op.funcs for p, arg in zip(each.body.params, args))
        returned = op.func.body.results
        yield from ((var, [atom]) for var, atom in zip(results, returned))
        yield from ((var, args) for var in results[len(returned) :])  # gradients
    elif not isinstance(op, Size):  # offsets are private, so only the rows of a span count
        yield from ((var, args[isinstance(op, Span) :]) for var in results)


def copy_deciding_inputs(func: Func) -> Func:
    """Makes the entry function read a copy of each input that decides a size under a gradient."""
    funcs, body = callees(over_callees(func, remove_dead_code)), func.body
    ops = [stmt.op for each in funcs for stmt in walk(each.body)]
    under = [each for op in ops if isinstance(op, Gradient) for each in callees(op.func)]
    deciding = deciding_names(funcs, under) if under else set()
    inputs = [p for p in body.params if p in deciding and isinstance(p.type, Buffer)]
    if not inputs:
        return func
    b = Builder()
    with b.inside(Scope(body.params)) as scope:
        copies: Env = {p: b.tabulate(b.size(p), partial(b.load, p)) for p in inputs}
    rest = substitute(body, copies)
    return Func(func.name, rest._replace(stmts=(*scope.stmts, *rest.stmts)))
