"""A compiled function called from another: staged once for each signature, and left as a call."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import is_plain
from serrate.frontend.outside import Outside
from serrate.frontend.results import Assembled, Listed, map_atoms, names_in, outgoing
from serrate.ir.nodes import Atom, Block, Call, Const, Func, Stmt, Var, free_vars
from serrate.staged import control, forms
from serrate.staged.compound import marked
from serrate.staged.stage import Stage, current, staging
from serrate.staged.tensor import Memory, Tensor
from serrate.staged.values import DEAD, Num, Value, children, contents

Body = Callable[[Sequence[Value], dict[str, Value]], Value]


class Callee(NamedTuple):
    func: Func
    params: list[Var]  # those that stand for the arguments; captured inputs follow
    result: Value


def nested_call(
    identity: Hashable, name: str, body: Body, args: Sequence[Value], kwargs: dict[str, Value]
) -> Value:
    s = current()
    given = _read_only((tuple(args), tuple(kwargs.values())))
    # What holds objects, or must report to the code around it, is staged in place instead.
    parts = contents(given)
    is_simple = all(
        isinstance(p, Tensor | Num | tuple | Atom | Outside) or is_plain(p) for p in parts
    )
    callee = None
    if is_simple and not control.may_catch() and s.row is None:
        names = names_in(given)
        key = (identity, tuple(kwargs), _signature(given, names))
        if key not in current_attempt().callees:
            current_attempt().callees[key] = _stage(
                name, lambda a, k: body(a, dict(zip(kwargs, k))), given, names
            )
        callee = current_attempt().callees[key]
    if callee is None:
        return _immutable(body(given[0], dict(zip(kwargs, given[1]))))
    func = callee.func
    actual = [*names, *func.body.params[len(names) :]]
    results = s.emit(Call(func), actual, [atom.type for atom in func.body.results])
    renaming: dict[Atom, Atom] = dict(zip(func.body.results, results)) | dict(
        zip(func.body.params, actual)
    )
    return _immutable(map_atoms(callee.result, renaming.__getitem__))


def _signature(value: Value, names: list[Var]) -> Hashable:
    numbering = {var: k for k, var in enumerate(names)}

    def describe(part: Value) -> Hashable:
        if isinstance(part, Var | Const):
            return (numbering[part], part.type) if isinstance(part, Var) else part
        if isinstance(part, Num):
            return part.kind, describe(part.atom)
        exact = (
            repr(part) if is_plain(part) else part.layout() if isinstance(part, Tensor) else None
        )
        return forms.kind_of(part), exact, *map(describe, children(part))

    return describe(value)


def _stage(name: str, body: Body, given: Value, names: list[Var]) -> Callee | None:
    caller = current()
    params = [Var(var.type, frozen=True) for var in names]
    with staging(Stage(caller.frontend, caller.lessons, caller)) as s:
        s.where = caller.where
        lengths = {axis for t in contents(given) if isinstance(t, Tensor) for axis in t.axes}
        inside = {v: s.prim("length", p) if v in lengths else p for v, p in zip(names, params)}
        current_attempt().arguments |= {p: (caller, var) for p, var in zip(params, names)}
        result = control.region(lambda: outgoing(body(*map_atoms(given, inside.__getitem__))))
    if result is DEAD or any(isinstance(part, Assembled | Listed) for part in contents(result)):
        return None
    # A length or offsets that the callee was given stay the caller's own name for them.
    outside = {atom: param for atom, param in zip(inside.values(), params)}
    result = map_atoms(result, lambda var: outside.get(var, var))
    block = s.scopes[0].block(names_in(result))
    free = [
        var for var in free_vars(Stmt(Call(Func("", block)), (), (block,), ())) if var not in params
    ]
    returned = tuple(var for var in block.results if var not in params and var not in free)
    return Callee(Func(name, Block((*params, *free), block.stmts, returned)), params, result)


def _read_only(value: Value) -> Value:
    return marked(value, memory=Memory("an input"))


def _immutable(value: Value) -> Value:
    memory = Memory("the result of a compiled function, which is an sr.Array")
    return marked(value, is_serrate=True, memory=memory)
