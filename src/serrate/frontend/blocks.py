"""Stages part of a program as a function of its own, for a statement that treats it as a whole."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import NamedTuple

from serrate.frontend import objects
from serrate.frontend.outside import Outside
from serrate.frontend.results import map_atoms, names_in, outgoing
from serrate.ir.builder import Builder, Scope
from serrate.ir.nodes import Atom, Block, Call, Func, Map, Span, Stmt, Var, free_vars
from serrate.passes.rewrite import Rewriter
from serrate.staged import control, lists
from serrate.staged.stage import changed, current
from serrate.staged.storage import Box, Object
from serrate.staged.values import DEAD, Composite, Value, children, clock, with_children


@dataclass(eq=False)
class Frozen(Composite):
    """What a dict, a list or an object holds now. A list has no `keys`."""

    cls: type
    keys: tuple[Value, ...] | None
    values: tuple[Value, ...]

    def parts(self) -> Sequence[Value]:
        return self.values

    def with_parts(self, parts: Sequence[Value]) -> Frozen:
        return replace(self, values=tuple(parts))


def frozen(value: Value, leaf: Callable[[Value], Value] = outgoing) -> Value:
    """`value` as a tree with no mutable container in it."""
    value = control.narrow(value)
    if isinstance(value, tuple):
        return with_children(value, [frozen(part, leaf) for part in value])
    if lists.is_list(value) and (items := lists.known_items(value)) is not None:
        return Frozen(value.cls, None, tuple(frozen(item, leaf) for item in items))
    if isinstance(value, Object | Box) and objects.class_of(value) is value.cls is not list:
        entries = lists.fields_of(value, lambda held: tuple(held.entries.items()))
        keys, values = zip(*entries) if entries else ((), ())
        return Frozen(value.cls, keys, tuple(frozen(each, leaf) for each in values))
    if isinstance(value, Outside) and is_dataclass(value.cls):
        keys = tuple(field.name for field in fields(value.cls))
        parts = (frozen(objects.get_attribute(value, key), leaf) for key in keys)
        return Frozen(value.cls, keys, tuple(parts))
    return leaf(value)


def thawed(value: Value) -> Value:
    """A tree from `frozen`, with new containers."""
    if not isinstance(value, Frozen | tuple):
        return value
    parts = [thawed(part) for part in children(value)]
    if isinstance(value, tuple):
        return with_children(value, parts)
    if value.keys is not None:
        return objects.new_object(value.cls, dict(zip(value.keys, parts)))
    return lists.new_list(parts) if value.cls is list else tuple(parts)


class Closed(NamedTuple):
    func: Func
    args: list[Atom]  # those of its own parameters, and then what it captured
    result: Value
    returned: tuple[Atom, ...]  # the names in `result` of what the function returns

    def result_from(self, results: Sequence[Atom]) -> Value:
        renaming = dict(zip(self.returned, results))
        return map_atoms(self.result, lambda var: renaming.get(var, var))


def closed(name: str, params: Mapping[Var, Atom], body: Callable[[], tuple[Value, ...]]) -> Closed:
    """`body` gives numbers to return first, and last a frozen value. It changes nothing outside.

    Each of the `params` comes with its argument.
    """
    s = current()
    unreachable = [h._replace(label=None) if h.label else h for h in s.handlers]
    with changed(s, handlers=unreachable, floor=next(clock)), s.inside(Scope((*params,))) as scope:
        s.state.begin()
        made = control.region(body)
        s.state.undo()
    *numbers, result = (None,) if made is DEAD else made
    inner = [var for var in names_in(result) if s.depth(var) >= len(s.scopes)]
    block = scope.block([*(number.atom for number in numbers), *inner])
    captured = free_vars(Stmt(Map(), (), (block,), ()))
    func, args = Func(name, _over_copies(block, captured)), [*params.values(), *captured]
    if made is DEAD:  # it always fails, and so does the code around it
        s.emit(Call(func), args)
        s.state[control.JUMP] = DEAD
        raise control.Left
    return Closed(func, args, result, block.results)


def _over_copies(block: Block, captured: list[Var]) -> Block:
    """`block` with parameters for what it captured. Those that are lengths still say so."""
    s, copier = current(), Rewriter()
    params = tuple(Var(var.type, var.hint, frozen=True) for var in (*block.params, *captured))
    with copier.inside(Scope(params)) as scope:
        env: dict[Atom, Atom] = {
            var: copier.prim("length", param) if _is_length(s, var) else param
            for var, param in zip(captured, params[len(block.params) :])
        }
        return scope.block(copier.inline(block, params, env))


def _is_length(b: Builder, var: Var) -> bool:
    return b.prim_of(var)[0] == "length" or (var in b.defs and isinstance(b.defs[var].op, Span))
