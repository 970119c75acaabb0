"""Stages gradients. All come down to one statement: the gradient of a number by some arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NoReturn

from serrate.errors import GradientError, Position
from serrate.frontend import objects
from serrate.frontend.blocks import Frozen, closed, frozen, thawed
from serrate.frontend.inputs import BadInput
from serrate.frontend.natives import call
from serrate.frontend.outside import Outside
from serrate.ir.nodes import ONE, Atom, Gradient, Var, const
from serrate.ir.types import F64, I64
from serrate.ops import OPS
from serrate.staged import lists, sequences
from serrate.staged.control import split
from serrate.staged.convert import array_like
from serrate.staged.differentiating import differentiating
from serrate.staged.lifting import copied, elementwise, packed
from serrate.staged.numbers import operand, static, type_name
from serrate.staged.stage import current
from serrate.staged.tensor import Memory, Tensor, size_of
from serrate.staged.values import (
    Num,
    Value,
    as_num,
    cases_of,
    children,
    is_number,
    number,
    with_children,
)

Leaf = Num | Tensor
_MOST_LISTED = 512  # numbers in a list that is differentiated item by item


def refuse(message: str, where: Position | None = None) -> NoReturn:
    raise BadInput(GradientError.at(where or current().where, message))


# ---- Arguments and results, as trees ----


def _tree(value: Value) -> Value:
    def leaf(part: Value) -> Value:
        if lists.is_list(part):
            count = static(Num(sequences.length(part), int), "The length of this list")
            if count > _MOST_LISTED:
                refuse(f"A list of {count} items is too long to differentiate.\nMake it an array.")
            items = tuple(_tree(sequences.item(part, const(k))) for k in range(count))
            return Frozen(objects.class_of(part), None, items)
        return as_num(part) if is_number(part) else part

    return frozen(value, leaf)


def _named_parts(tree: Value) -> list[tuple[str, Value]] | None:
    """The parts of a container, each with the subscript that picks it. None for a leaf."""
    if not isinstance(tree, Frozen | tuple):
        return None
    keys = getattr(tree, "keys", None) or range(len(children(tree)))
    return [(f"[{key!r}]", part) for key, part in zip(keys, children(tree))]


def _each_leaf(tree: Value, change: Callable[[Value, str], Value], path: str = "") -> Value:
    if (parts := _named_parts(tree)) is None:
        return None if tree is None else change(tree, path)
    return with_children(tree, [_each_leaf(part, change, path + key) for key, part in parts])


def _is_float(value: Value) -> bool:
    return (
        isinstance(value, Leaf) and (value.type if isinstance(value, Num) else value.dtype).is_float
    )


def _described(value: Value) -> str:
    if isinstance(value, Tensor):
        return f"a {value.ndim}-dimensional array of {value.dtype.numpy}"
    return "None" if value is None else f"of type {type_name(value)}"


def _atom(leaf: Leaf) -> Atom:
    return leaf.atom if isinstance(leaf, Num) else leaf.buffer


def _over(leaf: Leaf, atom: Atom, memory: Memory) -> Leaf:
    """A number or an array of the form of `leaf`."""
    return (
        Num(atom, leaf.kind) if isinstance(leaf, Num) else replace(leaf, buffer=atom, memory=memory)
    )


def _size(leaf: Leaf) -> Num:
    return Num(ONE if isinstance(leaf, Num) else size_of(leaf.axes), I64)


# ---- The gradient of a number ----


def _differentiate(
    function: Value,
    args: Sequence[Value],
    positions: Sequence[int],
    body: Callable[[Sequence[Value]], tuple[Num, Value]],
) -> tuple[Value, list[Value]]:
    """`body(args)` gives the number, and a value to return. Returns that, and the gradients."""
    s, leaves = current(), dict[Var, Leaf]()
    name, where, labels = _signature(function, len(args))

    def parameter(leaf: Value, path: str) -> Leaf:
        if not _is_float(leaf):
            refuse(
                f"`{path}` is {_described(leaf)}, but only floats have a gradient.\n"
                "Convert it to floats, or choose the arguments to differentiate with `argnums`.",
                where,
            )
        leaf = packed(leaf) if isinstance(leaf, Tensor) else leaf
        leaves[param := Var(_atom(leaf).type, frozen=True)] = leaf
        return _over(leaf, param, Memory("an input"))

    trees = {k: _each_leaf(_tree(args[k]), parameter, labels[k]) for k in dict.fromkeys(positions)}

    def staged() -> tuple[Value, ...]:
        total, value = body([thawed(trees[k]) if k in trees else a for k, a in enumerate(args)])
        return total, *map(_size, leaves.values()), frozen(value)

    with differentiating():
        made = closed(name, {param: _atom(leaf) for param, leaf in leaves.items()}, staged)
    types = [atom.type for atom in (*made.returned, *leaves)]
    results = s.emit(Gradient(made.func, len(leaves)), made.args, types)
    found = dict(zip(leaves, results[len(made.returned) :]))

    def gradient(leaf: Value, _: str) -> Leaf:
        return _over(leaf, found[_atom(leaf)], Memory())  # type: ignore[index]

    return thawed(made.result_from(results)), [
        thawed(_each_leaf(trees[k], gradient)) for k in positions
    ]


def _signature(function: Value, count: int) -> tuple[str, Position | None, list[str]]:
    """The function's name and place, and what to call its arguments, as far as they are known."""
    code = getattr(function, "code", None)
    if isinstance(function, Outside):
        code = getattr(getattr(function.obj, "__wrapped__", function.obj), "__code__", None)
    names = list(code.co_varnames[: code.co_argcount]) if code else []
    names += [f"args[{k}]" for k in range(len(names), count)]
    if code is None:
        return "function", None, names
    return (
        code.co_name.strip("<>"),
        Position(code.co_filename, code.co_firstlineno, code.co_name),
        names,
    )


def _at_return() -> Position | None:
    s = current()
    where: Position | None = s.frontend.last_return or s.where
    return where


def with_aux(value: Value, has_aux: Value) -> tuple[Value, Value]:
    if not static(has_aux, "`has_aux`"):
        return value, None
    pair = value if isinstance(value, tuple) else lists.known_items(value)
    if pair is None or len(pair) != 2:
        refuse(
            "With `has_aux`, the function must return a pair.\nReturn `value, aux`.", _at_return()
        )
    return pair[0], pair[1]


def _as_loss(value: Value) -> Num:
    """A sum that started as the integer 0 may be one still, on the paths where it is constant."""
    cases = [as_num(case) if is_number(case) else case for case in cases_of(value)]
    others = [case for case in cases if not isinstance(case, Num)]
    floats = [case.type for case in cases if _is_float(case) and not others]
    if not floats:
        advice = "Reduce it with `np.sum`, or use `sr.vjp`." if others else "Return a float."
        problem = (
            f"The result is {_described((others or cases)[0])}, but a gradient is of one float."
        )
        refuse(f"{problem}\n{advice}", _at_return())
    type_ = max(floats, key=lambda each: each.size)
    return as_num(split(lambda case: number(operand(case, type_)), value, pure=True))


def value_and_gradient(
    function: Value, argnums: Value, has_aux: Value, /, *args: Value, **kwargs: Value
) -> tuple[Value, Value]:
    items = argnums if isinstance(argnums, tuple) else lists.known_items(argnums)
    chosen = [static(k, "`argnums`") for k in ([argnums] if items is None else items)]
    if not all(type(k) is int and -len(args) <= k < len(args) for k in chosen):
        given = f"{len(args)} positional argument{'s' * (len(args) != 1)}"
        refuse(f"`argnums` asks for {chosen}, but the call has {given}.\nPass them by position.")

    def body(given: Sequence[Value]) -> tuple[Num, Value]:
        value = call(function, *given, **kwargs)
        return _as_loss(split(lambda case: with_aux(case, has_aux)[0], value)), value

    value, gradients = _differentiate(function, args, [k % len(args) for k in chosen], body)
    return value, gradients[0] if items is None else tuple(gradients)


def gradient(
    function: Value, argnums: Value, has_aux: Value, /, *args: Value, **kwargs: Value
) -> Value:
    value, found = value_and_gradient(function, argnums, has_aux, *args, **kwargs)
    return (found, with_aux(value, has_aux)[1]) if static(has_aux, "`has_aux`") else found


# ---- Cotangents of any result ----


def pulled_back(
    function: Value, has_aux: Value, argnums: Value, args: Value, kwargs: Value, cotangent: Value, /
) -> tuple[Value, ...]:
    """The gradients of the sum of the function's results, each times its cotangent."""

    def body(given: Sequence[Value]) -> tuple[Num, Value]:
        value = with_aux(call(function, *given, **dict(kwargs)), has_aux)[0]
        return Num(_inner_product(value, cotangent, "the cotangent"), F64), None

    positions = range(len(args)) if argnums is None else [static(k, "`argnums`") for k in argnums]
    return tuple(_differentiate(function, args, positions, body)[1])


def _inner_product(value: Value, cotangent: Value, path: str) -> Atom:
    def product(value: Value, cotangent: Value) -> Num:
        return Num(_product_of_trees(_tree(value), cotangent, path), F64)

    return as_num(split(product, value, cotangent)).atom


def _product_of_trees(tree: Value, cotangent: Value, path: str) -> Atom:
    s, parts = current(), _named_parts(tree)
    if cotangent is None or (parts is None and not _is_float(tree)):
        return const(0, F64)
    if parts is None:
        cotangent = array_like(cotangent)
        if getattr(cotangent, "ndim", 0) != getattr(tree, "ndim", 0):
            problem = f"The result is {_described(tree)}, but {path} is {_described(cotangent)}."
            refuse(f"{problem}\nGive it the shape of the result.")
        return operand(OPS["sum"](OPS["multiply"](tree, cotangent)), F64)
    given = dict(_named_parts(_tree(cotangent)) or ())
    if given.keys() != dict(parts).keys():
        refuse(f"The parts of {path} are not those of the result.\nGive one for each, or None.")
    terms = [_inner_product(thawed(part), thawed(given[key]), path + key) for key, part in parts]
    return reduce(s.add, terms, const(0, F64))


def without_gradient(value: Value) -> Value:
    def constant(x: Value) -> Value:
        return Num(current().prim("constant", x.atom), x.kind)

    def leaf(part: Value, _: str) -> Value:
        if not _is_float(part):
            return part
        made = elementwise(constant, part)
        return replace(made, is_serrate=part.is_serrate) if isinstance(part, Tensor) else made

    if lists.is_list(value) and lists.known_items(value) is None:
        return call(list, without_gradient(array_like(value)))
    return thawed(_each_leaf(frozen(value, lambda part: part), leaf))


def snapshot(value: Value) -> Value:
    """An argument that a later `pull_back` can rely on, whatever is written meanwhile."""
    is_writable = isinstance(value, Tensor) and not (value.is_serrate or value.memory.root().shared)
    return copied(value) if is_writable else value
