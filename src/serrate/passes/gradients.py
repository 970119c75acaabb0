"""Replaces each `Gradient` by a call of the differentiated function, the innermost first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from types import UnionType

from serrate.errors import GradientError
from serrate.ir.builder import Scope
from serrate.ir.nodes import Atom, Block, Call, Const, Custom, Func, Gradient, Map, Stmt, Var, walk
from serrate.ir.printer import callees
from serrate.ir.types import Buffer
from serrate.passes.aliases import Aliases
from serrate.passes.borrowed import copy_deciding_inputs
from serrate.passes.calls import over_callees
from serrate.passes.derivatives import differentiate
from serrate.passes.rewrite import Rewriter

_MOST_STATEMENTS = 200_000  # in a function that is differentiated, with its calls written out


def expand_gradients(func: Func, fuse: Callable[[Func, int], Func], exact: bool) -> Func:
    """`fuse` optimises a function, inlining calls up to a size. `exact` is as for `optimise`."""
    if not _has(func, Gradient | Custom):
        return func

    def expand(each: Func) -> Func:
        return _Expansion(fuse, exact).run(each) if _has(each, Gradient) else each

    def without_rules(each: Func) -> Func:
        return Rewriter({Custom: [_plain_call]}).run(each)

    return over_callees(over_callees(copy_deciding_inputs(func), expand), without_rules)


def _has(func: Func, kind: type[Call] | UnionType) -> bool:
    return any(isinstance(s.op, kind) for f in callees(func) for s in walk(f.body))


def _plain_call(stmt: Stmt, r: Rewriter) -> Sequence[Atom]:
    assert isinstance(stmt.op, Custom)
    return r.append(replace(stmt, op=Call(stmt.op.func)))


class _Expansion(Rewriter):
    def __init__(self, fuse: Callable[[Func, int], Func], exact: bool) -> None:
        super().__init__({Gradient: [_expanded]})
        self.fuse, self.exact = fuse, exact
        self.counters: set[Var] = set()  # of maps

    def enter(self, stmt: Stmt, args: Sequence[Atom], block: Block, params: Sequence[Var]) -> None:
        self.counters.update(params if isinstance(stmt.op, Map) else ())


def _specialised(func: Func, args: Sequence[Atom], count: int) -> Func:
    """`func`, knowing which arguments are constants or the same as others, so that loops join."""
    copier, params = Rewriter(), tuple(param.copy() for param in func.body.params)
    first = dict(zip(args[count:][::-1], params[::-1]))
    known = [arg if isinstance(arg, Const) else first[arg] for arg in args[count:]]
    with copier.inside(Scope(params)) as scope:
        return Func(func.name, scope.block(copier.inline(func.body, [*params[:count], *known])))


def _expanded(stmt: Stmt, r: _Expansion) -> Sequence[Atom]:
    assert isinstance(stmt.op, Gradient)
    func = _specialised(stmt.op.func, stmt.args, stmt.op.count)

    @cache
    def size(each: Func) -> int:
        return sum(size(s.op.func) if isinstance(s.op, Call) else 1 for s in walk(each.body))

    if size(func) > _MOST_STATEMENTS:
        message = "With its helpers written out in place, this is too large to differentiate.\n"
        raise GradientError.at(stmt.where, message + "Call helpers from a loop.")
    if r.exact:  # the way back may reorder failures, so the function alone goes first
        r.emit(Call(func), stmt.args, [atom.type for atom in func.body.results])
    in_map = any(r.counters.intersection(scope.params) for scope in r.scopes)
    made = differentiate(r.fuse(func, _MOST_STATEMENTS), stmt.op.count, in_map)
    results = r.emit(Call(made), stmt.args, [var.type for var in stmt.results])
    # Optimising may have made one buffer of two that are equal, and the caller may write to either.
    merged = _shared_results(made) - _shared_results(stmt.op.func)
    return [_copied(r, result) if k in merged else result for k, result in enumerate(results)]


def _shared_results(func: Func) -> set[int]:
    """The positions of the results that may be the memory of an argument or of another result."""
    body, group = func.body, Aliases(func.body).group
    counts = Counter(map(group, (*body.params, *body.results)))
    buffers = {k: atom for k, atom in enumerate(body.results) if isinstance(atom.type, Buffer)}
    return {k for k, atom in buffers.items() if isinstance(atom, Var) and counts[group(atom)] > 1}


def _copied(r: Rewriter, buffer: Atom) -> Atom:
    return r.tabulate(r.size(buffer), lambda i: r.load(buffer, i))
