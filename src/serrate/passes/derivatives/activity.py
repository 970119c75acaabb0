"""Finds the *active* names: those that lie on a path from the inputs to the output."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from serrate.errors import GradientError
from serrate.ir.nodes import (
    Accumulate,
    Atom,
    Block,
    Call,
    Custom,
    Host,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Slice,
    Sort,
    Stmt,
    Store,
    Var,
    element,
    map_outputs,
    walk,
)
from serrate.ir.prims import TESTS
from serrate.passes.derivatives.partials import PARTIALS


def active_names(body: Block, inputs: Iterable[Atom], output: Atom) -> set[Atom]:
    """Integers count too while they hold a float's bits, so that no path is lost in silence."""
    stmts = list(walk(body))
    parents: dict[Atom, Atom] = {s.results[0]: s.args[0] for s in stmts if isinstance(s.op, Slice)}
    onward: dict[Atom, list[Atom]] = defaultdict(list)
    back: dict[Atom, list[Atom]] = defaultdict(list)
    for stmt in stmts:
        for source, target in _flows(stmt, parents):
            if isinstance(source, Var):
                onward[source].append(target)
                back[target].append(source)
    active = _reached(inputs, onward) & _reached([output], back)
    for stmt in stmts:
        if active.intersection(stmt.results):
            _check_has_derivative(stmt, active)
    return {atom for atom in active if element(atom).is_float}


def _reached(starts: Iterable[Atom], edges: Mapping[Atom, list[Atom]]) -> set[Atom]:
    found, pending = set(), list(starts)
    while pending:
        if (atom := pending.pop()) not in found:
            found.add(atom)
            pending += edges.get(atom, ())
    return found


def _flows(stmt: Stmt, parents: Mapping[Atom, Atom]) -> Iterator[tuple[Atom, Atom]]:
    """Each pair of names of which the second changes smoothly with the first."""
    op, args, results = stmt.op, stmt.args, stmt.results
    if isinstance(op, Prim):
        yield from ((arg, results[0]) for arg in _smooth_operands(op, stmt))
    elif isinstance(op, Load | Slice):
        yield args[0], results[0]
    elif isinstance(op, Store | Accumulate | Sort):
        target: Atom | None = args[0]
        while target:
            yield args[1 if isinstance(op, Sort) else 2], target
            target = parents.get(target)
    elif isinstance(op, If):
        for arm in stmt.blocks:
            yield from zip(arm.results, results)
    elif isinstance(op, Loop):
        params, yielded = stmt.blocks[0].params[1:], stmt.blocks[0].results[1:]
        yield from (*zip(args[1:], params), *zip(yielded, params), *zip(params, results))
    elif isinstance(op, Map):
        yield from ((output.atoms[0], var) for var, output in map_outputs(stmt).items())
    elif isinstance(op, Call | Host):
        floats = [arg for arg in args if element(arg).is_float]
        yield from ((arg, var) for arg in floats for var in results if element(var).is_float)


def _smooth_operands(op: Prim, stmt: Stmt) -> list[Atom]:
    if op.name in TESTS or (
        op.name == "cast" and _is_float(stmt.args[0]) != _is_float(*stmt.results)
    ):
        return []
    if op.name == "bitcast" or not _is_float(*stmt.results):
        return list(stmt.args[op.name == "select" :])
    return [arg for arg, rule in zip(stmt.args, PARTIALS.get(op.name, ())) if rule]


def _is_float(atom: Atom) -> bool:
    return element(atom).is_float


def _check_has_derivative(stmt: Stmt, active: set[Atom]) -> None:
    op = stmt.op
    way_out = "Put its result in `sr.stop_gradient`, or make it an `sr.op` with a gradient rule."
    if isinstance(op, Host):
        problem = f"`{op.name}` has no derivative"
    elif isinstance(op, Prim) and op.name == "bitcast":
        problem = "This works on the bits of a float, and so has no derivative"
    elif isinstance(op, Custom) and any(
        arg in active and k not in op.positions for k, arg in enumerate(stmt.args)
    ):
        problem = f"The gradient rule of `{op.func.name}` gives nothing for a value that it reads"
        way_out = "Make the value an input, and return its gradient from the rule."
    else:
        return
    raise GradientError.at(stmt.where, f"{problem}, but the gradient depends on it.\n{way_out}")
