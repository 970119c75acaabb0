"""Sharing equal calls, dropping their unused results, and inlining."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from serrate.ir.nodes import (
    Atom,
    Block,
    Call,
    Custom,
    Func,
    Gradient,
    Size,
    Stmt,
    Var,
    operands,
    walk,
)
from serrate.ir.printer import called_by, callees, digest
from serrate.passes.aliases import Aliases, is_mutable
from serrate.passes.dead_code import remove_dead_code
from serrate.passes.rewrite import Rewriter, Rules, renamed

# A function that is called from several places stays a call past this many statements:
# `f2 = f1 after f1`, `f3 = f2 after f2` and so on really make 2**n calls.
INLINE_BUDGET = 1000


def over_callees(func: Func, rewrite: Callable[[Func], Func]) -> Func:
    """Rewrite each function once, those that it calls first."""
    done: dict[Func, Func] = {}

    def redirect(stmt: Stmt, r: Rewriter) -> Sequence[Atom]:
        assert isinstance(stmt.op, Call)
        op = replace(stmt.op, func=done[stmt.op.func])
        op = replace(op, rule=done[op.rule]) if isinstance(op, Custom) else op
        return r.append(replace(stmt, op=op))

    for each in callees(func):
        stale = any(done[callee] is not callee for callee in called_by(each))
        rules: Rules = {kind: [redirect] for kind in (Call, Custom, Gradient)}
        done[each] = rewrite(Rewriter(rules).run(each) if stale else each)
    return done[func]


def _called(func: Func) -> list[Func]:
    return list(called_by(func))


def share_calls(func: Func) -> Func:
    """Bind each distinct call once, with one look-up a call."""
    return Rewriter({Call: [_shared]}).run(func)


def _shared(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
    assert isinstance(stmt.op, Call)
    if any(map(is_mutable, stmt.args + stmt.results)):
        return None
    key = (digest(stmt.op.func), stmt.args)
    if key not in r.table:
        r.remember(key, r.append(stmt))
    results: Sequence[Atom] = r.table[key]
    return results


def drop_unused_results(func: Func) -> Func:
    """Make each call go to a version of its callee that computes only what is read."""
    read = {atom for stmt in walk(func.body) for atom in operands(stmt)} | set(func.body.results)
    versions: dict[tuple[Func, tuple[bool, ...]], Func] = {}

    def narrow(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        assert isinstance(stmt.op, Call)
        callee, wanted = stmt.op.func, tuple(var in read for var in stmt.results)
        if all(wanted):
            return None
        if (callee, wanted) not in versions:
            results = tuple(atom for atom, keep in zip(callee.body.results, wanted) if keep)
            narrowed = Func(callee.name, callee.body._replace(results=results))
            versions[callee, wanted] = remove_dead_code(narrowed)
        kept = tuple(var for var in stmt.results if var in read)
        r.append(replace(stmt, op=Call(versions[callee, wanted]), results=kept))
        return stmt.results

    return Rewriter({Call: [narrow]}).run(func)


def inline_calls(func: Func, budget: int = 0) -> Func:
    """Share, narrow and inline calls throughout, and mark the buffers that are never written."""

    def prepare(each: Func) -> Func:
        Aliases(each.body).mark_frozen()
        return share_calls(each) if _called(each) else each

    func = over_callees(func, prepare)
    sites = Counter(callee.name for each in callees(func) for callee in _called(each))

    @cache
    def size(callee: Func) -> int:
        """Only the caller knows the size of an argument, so what asks for one counts as small."""
        stmts = list(walk(callee.body))
        return 0 if any(isinstance(stmt.op, Size) for stmt in stmts) else len(stmts)

    def inline(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        assert isinstance(stmt.op, Call)
        callee = stmt.op.func
        if sites[callee.name] > 1 and size(callee) > (budget or INLINE_BUDGET):
            return None
        is_written = any(map(is_mutable, stmt.args + stmt.results))
        return r.inline(_thawed(callee.body) if is_written else callee.body, stmt.args)

    def flatten(each: Func) -> Func:
        if _called(each):
            each = Rewriter({Call: [inline]}).run(drop_unused_results(each))
            Aliases(each.body).mark_frozen()
        return each

    return over_callees(func, flatten)


def _thawed(body: Block) -> Block:
    """A copy that claims nothing about its buffers, for a caller that writes to some of them."""
    copy = renamed(body, tuple(Var(param.type) for param in body.params))
    for var in Aliases(copy).buffers:
        var.frozen = False
    return copy
