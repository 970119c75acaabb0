"""Rules that tidy branches, loops and maps. They run together with range analysis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from serrate.ir import prims
from serrate.ir.builder import Scope, map_statement
from serrate.ir.nodes import (
    FALSE,
    FOLDS,
    FOREVER,
    ONE,
    REPEATED,
    TRUE,
    UNNAMED,
    ZERO,
    Alloc,
    Atom,
    Block,
    Check,
    Const,
    Func,
    If,
    Load,
    Loop,
    Map,
    Output,
    Prim,
    Resize,
    Slice,
    Span,
    Stmt,
    Store,
    Var,
    element,
    map_outputs,
    operands,
    walk,
)
from serrate.ir.types import BOOL, I64, Buffer
from serrate.passes.aliases import is_mutable
from serrate.passes.counting import counters
from serrate.passes.folding import loop_of_folds
from serrate.passes.promotion import element_as_state, is_whole
from serrate.passes.ranges import Ranges
from serrate.passes.rewrite import Rewriter, Rules, alike, substitute
from serrate.passes.roots import compared_root
from serrate.passes.steps import Steps, alternatives

# Running both arms of a branch is worth this much work: about one wrong prediction.
_BRANCH_COST = 16
_MOST_SPARE = 16  # items that a trip reserves and may not use


def same_from_both_arms(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """A result that does not depend on what the arms compute needs no branch."""
    then, otherwise = stmt.blocks
    depth = len(r.scopes)
    plain = [
        a is b or (not isinstance(a.type, Buffer) and max(r.depth(a), r.depth(b)) < depth)
        for a, b in zip(then.results, otherwise.results)
    ]
    if not any(plain):
        return None
    rest = [k for k, simple in enumerate(plain) if not simple]
    arms = tuple(arm._replace(results=tuple(arm.results[k] for k in rest)) for arm in stmt.blocks)
    r.append(replace(stmt, blocks=arms, results=tuple(stmt.results[k] for k in rest)))
    return [
        var if not simple else a if a is b else r.select(stmt.args[0], a, b)
        for var, simple, a, b in zip(stmt.results, plain, then.results, otherwise.results)
    ]


def alike_arms(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """Code is staged for each kind that a number may be, though it often comes out the same."""
    then, otherwise = stmt.blocks
    return r.inline(then, []) if alike(then, otherwise, {}) else None


def branch_to_select(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """Run two cheap arms that cannot fault, and choose. Their checks and stores get conditions."""
    then, otherwise = stmt.blocks
    stmts = then.stmts + otherwise.stmts
    if not all(isinstance(s.op, Prim | Check | Store) or _is_safe_load(s, r) for s in stmts):
        return None
    if sum(prims.cost(s.op, s.args) if isinstance(s.op, Prim) else 1 for s in stmts) > _BRANCH_COST:
        return None
    pairs = list(zip(then.results, otherwise.results))
    if any(isinstance(a.type, Buffer) and a is not b for a, b in pairs):
        return None
    env: dict[Atom, Atom] = {}
    for arm, taken in ((then, stmt.args[0]), (otherwise, r.negate(stmt.args[0]))):
        for inner in arm.stmts:
            r.where, args = inner.where, [env.get(arg, arg) for arg in inner.args]
            if isinstance(inner.op, Check):
                r.check(r.either(r.negate(taken), args[0]), inner.op.failure, args[1:])
            elif isinstance(inner.op, Store):
                r.emit(inner.op, [*args[:3], r.both(taken, args[3]) if args[3:] else taken])
            else:
                env[inner.results[0]] = r.pure(inner.op, tuple(args), inner.results[0].type)
    return [a if a is b else r.select(stmt.args[0], env.get(a, a), env.get(b, b)) for a, b in pairs]


def _is_safe_load(stmt: Stmt, r: Ranges) -> bool:
    """Whether it reads within a row that is never written, whichever arm is taken."""
    row = r.defs.get(stmt.args[0]) if isinstance(stmt.op, Load) and stmt.args[0].frozen else None
    if not (row and isinstance(row.op, Slice)):
        return False
    index = r.sum_of(stmt.args[1])
    if any(r.prim_of(term)[0] for term in index.terms):  # a `length` holds only in its own arm
        return False
    return r.proves(index) and r.proves(r.sum_of(row.args[2]).minus(index).minus(1))


def settled_store(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    condition = r.known(stmt.args[3]) if stmt.args[3:] else None
    if condition is TRUE:
        r.store(*stmt.args[:3])
    return () if isinstance(condition, Const) else None


def no_trips(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    return stmt.args[1:] if r.interval(stmt.args[0])[1] <= 0 else None


def one_trip(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    count, body = stmt.args[0], stmt.blocks[0]
    if count is ONE or (body.results[0] is FALSE and r.interval(count)[0] > 0):
        return r.inline(body, [ZERO, *stmt.args[1:]])[1:]
    return None


def one_iteration(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """Folds of one value are that value, unless they are of floats or count it."""
    outputs = map_outputs(stmt)
    if stmt.args[0] is not ONE or not outputs or any(element(var).is_float for var in outputs):
        return None
    is_plain = all(kind in FOLDS and kind != "count" for kind, _ in outputs.values())
    return r.inline(stmt.blocks[0], [ZERO]) if is_plain else None


def predictable_state(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """State that never changes, or that counts the trips, need not be carried."""
    count, body = stmt.args[0], stmt.blocks[0]
    runs_out = body.results[0] is TRUE and count is not FOREVER
    steps = Steps(stmt) if runs_out and stmt.op == Loop() else None
    sizes: dict[int, int] = {}
    for k in range(1, len(body.params)):
        if body.results[k] in (body.params[k], stmt.args[k]):
            sizes[k] = 0
        elif steps and (step := steps.of_state(k)) and step[0] == step[1]:
            sizes[k] = step[0]
    if not sizes:
        return None

    def after(k: int, trips: Atom) -> Atom:
        return r.add(stmt.args[k], r.mul(trips, sizes[k])) if sizes[k] else stmt.args[k]

    rest = [k for k in range(1, len(body.params)) if k not in sizes]

    def trip(i: Atom, *state: Atom) -> list[Atom]:
        known = {k: after(k, i) for k in sizes} | dict(zip(rest, state))
        results = r.inline(body, [i, *(known[k] for k in sorted(known))])
        return [results[0], *(results[k] for k in rest)]

    carried = r.loop(count, [stmt.args[k] for k in rest], trip, stmt.op)
    final: dict[int, Atom] = dict(zip(rest, carried))
    final |= {k: after(k, r.prim("max", count, 0)) for k in sizes}
    return [final[k] for k in sorted(final)]


def reserve_ahead(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """A list that gains a bounded number of items a trip is grown once, before the loop."""
    count, body = stmt.args[0], stmt.blocks[0]
    resizes = [inner for inner in walk(body) if isinstance(inner.op, Resize)]
    if not resizes or not r.is_modest(count):
        return None
    steps = Steps(stmt)
    for k, param in enumerate(body.params):
        if not isinstance(param.type, Buffer):
            continue
        names = _grown_from(param, body)
        own = [resize for resize in resizes if resize.args[0] in names]
        if not own or body.results[k] not in names:
            continue
        for j, length in enumerate(body.params[1:], 1):
            step = steps.of_state(j)
            needs = [steps.between(length, resize.args[1]) for resize in own]
            if step and all(needs):
                most = max(0, step[1], *(need[1] for need in needs if need))
                if most - max(step[0], 0) > _MOST_SPARE:
                    continue
                room = r.add(stmt.args[j], r.mul(r.prim("max", count, 0), most))
                args = (*stmt.args[:k], r.resize(stmt.args[k], room), *stmt.args[k + 1 :])
                plain = substitute(body, {resize.results[0]: param for resize in own})
                return r.append(replace(stmt, args=args, blocks=(plain,)))
    return None


def _grown_from(buffer: Atom, block: Block, names: set[Atom] | None = None) -> set[Atom]:
    """The names in `block` that are certainly `buffer`, resized or not."""
    names = names or {buffer}
    for stmt in block.stmts:
        if isinstance(stmt.op, Resize) and stmt.args[0] in names:
            names.add(stmt.results[0])
        elif isinstance(stmt.op, If):
            for arm in stmt.blocks:
                _grown_from(buffer, arm, names)
            names |= {var for var in stmt.results if names.issuperset(alternatives(var, stmt))}
    return names


def independent_trips(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """A loop with no state, whose trip `i` touches only element `i + k` of a target, is a map."""
    body = stmt.blocks[0]
    stmts = list(walk(body))
    if body.results != (TRUE,) or not any(isinstance(inner.op, Store) for inner in stmts):
        return None
    if not all(isinstance(inner.op, Prim | Check | Load | Span | Store | If) for inner in stmts):
        return None
    index = body.params[0]
    shifted = [s for s in stmts if s.op == Prim("add") and s.args[0] is index]
    places = {index, *(s.results[0] for s in shifted if isinstance(s.args[1], Const))}
    touched: dict[Atom, Atom] = {}
    for inner in stmts:
        for buffer in filter(is_mutable, operands(inner)):
            if not (is_whole(buffer, r) and inner.args[0] is buffer and inner.args[1] in places):
                return None
            if touched.setdefault(buffer, inner.args[1]) is not inner.args[1]:
                return None
    return r.emit(Map(), [r.prim("max", stmt.args[0], 0)], [], [body._replace(results=())])


def resize_of_nothing(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    source = r.defs.get(stmt.args[0])
    if source and isinstance(source.op, Alloc) and source.args[0] is ZERO:
        return [r.alloc(element(stmt.args[0]), stmt.args[1])]
    return None


def known_offsets(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """Rows as long as those of existing offsets reuse them."""
    body, outputs = stmt.blocks[0], map_outputs(stmt)
    reused: dict[Atom, Atom] = {}
    for var, (kind, atoms) in outputs.items():
        span = r.defs.get(atoms[0]) if kind == "offsets" else None
        if not (span and isinstance(span.op, Span) and span.args[1:] == (body.params[0], ONE)):
            continue
        if r.depth(span.args[0]) < len(r.scopes):
            reused[var] = span.args[0]
    if not reused:
        return None
    rest = {var: output for var, output in outputs.items() if var not in reused}
    scope = Scope(body.params, stmts=list(body.stmts))
    r.append(
        map_statement(stmt.args[0], scope, list(rest.values()), stmt.where, stmt.op, list(rest))
    )
    return [reused.get(var, var) for var in stmt.results]


def sums_of_bools(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """They are counts, which take one instruction for a whole vector."""
    body, outputs = stmt.blocks[0], map_outputs(stmt)
    counts: dict[Var, Output] = {}
    for var, (kind, atoms) in outputs.items():
        name, args = r.prim_of(atoms[0])
        if kind == "add" and name == "cast" and (var.type, args[0].type) == (I64, BOOL):
            counts[var] = Output("count", (args[0],))
    if not counts:
        return None
    scope, changed = Scope(body.params, stmts=list(body.stmts)), list((outputs | counts).values())
    return r.append(map_statement(stmt.args[0], scope, changed, stmt.where, stmt.op, stmt.results))


def repeated_outputs(stmt: Stmt, r: Ranges) -> Sequence[Atom] | None:
    """Equal outputs are collected once, unless one of them is written afterwards."""
    outputs = map_outputs(stmt)
    keys = {var: var if is_mutable(var) else output for var, output in outputs.items()}
    firsts = {key: var for var, key in reversed(keys.items())}
    if len(firsts) == len(keys):
        return None
    kept, body = [var for var in outputs if firsts[keys[var]] is var], stmt.blocks[0]
    scope, rest = Scope(body.params, stmts=list(body.stmts)), [outputs[var] for var in kept]
    r.append(map_statement(stmt.args[0], scope, rest, stmt.where, stmt.op, kept))
    return [firsts[keys[var]] for var in stmt.results]


RULES: Rules = {
    If: [alike_arms, branch_to_select, same_from_both_arms],
    Prim: [compared_root],
    Store: [settled_store],
    Loop: [
        no_trips,
        one_trip,
        reserve_ahead,
        predictable_state,
        counters,
        independent_trips,
        element_as_state,
        loop_of_folds,
    ],
    Resize: [resize_of_nothing],
    Map: [one_iteration, known_offsets, sums_of_bools, repeated_outputs],
}


def anonymous_checks(func: Func) -> Func:
    """Drop what only error messages need, so that it holds no registers in the fast code."""

    def strip(stmt: Stmt, r: Rewriter) -> Sequence[Atom]:
        r.check(stmt.args[0], REPEATED if stmt.op == Check(REPEATED) else UNNAMED)
        return ()

    return Rewriter({Check: [strip]}).run(func)


def is_hope(stmt: Stmt) -> bool:
    return stmt.op == Prim("usually")


def rely_on_hopes(func: Func) -> Func:
    """What usually holds now does, or else the code fails and is compiled again without this."""

    def rely(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        if not is_hope(stmt):
            return None
        r.check(stmt.args[0], UNNAMED)
        return [TRUE]

    return Rewriter({Prim: [rely]}).run(func) if any(map(is_hope, walk(func.body))) else func


def simplify(func: Func) -> Func:
    return Ranges(RULES).run(func)
