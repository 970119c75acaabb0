"""Stages gradients. All come down to one statement: the gradient of a number by some arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from serrate.errors import Position
from serrate.frontend.attempt import current_attempt
from serrate.frontend.blocks import Frozen, closed, frozen, thawed
from serrate.frontend.natives import Native, call
from serrate.frontend.outside import Outside
from serrate.frontend.trees import (
    Leaf,
    Path,
    as_tree,
    atom_of,
    described,
    each_leaf,
    held_in,
    is_float,
    itself,
    named_parts,
    part_at,
    refuse,
    replaced_at,
    size_of_leaf,
)
from serrate.ir.nodes import Atom, Gradient, Var, const
from serrate.ir.types import F64
from serrate.ops import OPS, Op
from serrate.ops.registry import HANDLERS
from serrate.staged import lists
from serrate.staged.broadcasting import elementwise, same_size
from serrate.staged.compound import is_array, unmasked
from serrate.staged.control import check, split
from serrate.staged.convert import array_like
from serrate.staged.differentiating import differentiating, is_differentiating
from serrate.staged.lifting import copied, packed
from serrate.staged.numbers import operand, static
from serrate.staged.parts import Parts
from serrate.staged.stage import changed, current
from serrate.staged.tensor import Memory, Tensor
from serrate.staged.values import Num, Union, Value, as_num, cases_of, contents, is_number, number

# ---- The gradient of a number ----


def _differentiate(
    function: Value,
    arguments: tuple[Value, Value],
    paths: Sequence[Path],
    measure: Callable[[Value], Num],
) -> tuple[Value, list[Value]]:
    """The function's result, and the gradients of its `measure` by what lies at the `paths`.

    `arguments` are those by position, and a dict of those by keyword.
    """
    s, leaves = current(), dict[Var, Leaf]()
    name, where, labels = _signature(function, len(arguments[0]))

    def parameter(leaf: Value, label: str) -> Leaf:
        if not is_float(leaf):
            refuse(
                f"`{label}` is {described(leaf)}, but only real floats have a gradient.\n"
                "Convert it to floats, or keep it out of the arguments that are differentiated.",
                where,
            )
        leaf = packed(leaf) if isinstance(leaf, Tensor) else leaf
        leaves[param := Var(atom_of(leaf).type, frozen=True)] = leaf
        return held_in(leaf, param, Memory("an input"))

    def label(path: Path) -> str:
        return (path[1] if path[0] else labels[path[1]]) + "".join(f"[{k!r}]" for k in path[2:])

    def argument(path: Path) -> Value:
        return part_at(arguments[path[0]][path[1]], path[2:])

    trees = {p: each_leaf(as_tree(argument(p)), parameter, label(p)) for p in dict.fromkeys(paths)}

    def staged() -> tuple[Value, ...]:
        given: list[Value] = [list(arguments[0]), dict(arguments[1])]
        for (kind, key, *rest), tree in trees.items():
            given[kind][key] = replaced_at(given[kind][key], tuple(rest), thawed(tree))
        value = call(function, *given[0], **given[1])
        return measure(value), *map(size_of_leaf, leaves.values()), frozen(value)

    # Nested functions that were staged before may have chosen other bodies, so none is reused.
    with differentiating(), changed(current_attempt(), callees={}):
        made = closed(name, {param: atom_of(leaf) for param, leaf in leaves.items()}, staged)
    types = [atom.type for atom in (*made.returned, *leaves)]
    results = s.emit(Gradient(made.func, len(leaves)), made.args, types)
    found: dict[Atom, Atom] = dict(zip(leaves, results[len(made.returned) :]))

    def gradient(leaf: Value, _: str) -> Leaf:
        return held_in(leaf, found[atom_of(leaf)], Memory())

    return thawed(made.result_from(results)), [thawed(each_leaf(trees[p], gradient)) for p in paths]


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
    where: Position | None = current_attempt().last_return or s.where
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
    floats = [case.type for case in cases if is_float(case) and not others]
    if not floats:
        advice = "Reduce it with `np.sum`, or use `sr.vjp`." if others else "Return a float."
        if others and isinstance(others[0], tuple):
            advice = "To return other values too, pass `has_aux=True`."
        problem = (
            f"The result is {described((others or cases)[0])}, but a gradient is of one float."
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
        refuse(
            f"`argnums` asks for {chosen}, but the call has {given}.\n"
            "Pass what is differentiated by position, and give that position as an int.",
            _signature(function, 0)[1],
        )

    def loss(value: Value) -> Num:
        return _as_loss(split(lambda case: with_aux(case, has_aux)[0], value))

    paths = [(0, k % len(args)) for k in chosen]
    value, gradients = _differentiate(function, (args, kwargs), paths, loss)
    return value, gradients[0] if items is None else tuple(gradients)


def gradient(
    function: Value, argnums: Value, has_aux: Value, /, *args: Value, **kwargs: Value
) -> Value:
    value, found = value_and_gradient(function, argnums, has_aux, *args, **kwargs)
    return (found, with_aux(value, has_aux)[1]) if static(has_aux, "`has_aux`") else found


# ---- Cotangents of any result ----


def pulled_back(
    function: Value, has_aux: Value, paths: Value, args: Value, kwargs: Value, cotangent: Value, /
) -> tuple[Value, ...]:
    """The gradients of the sum of the function's results, each times its cotangent.

    They are by what lies at the `paths`, or with None by each positional argument.
    """

    def total(value: Value) -> Num:
        return _inner_product(split(lambda case: with_aux(case, has_aux)[0], value), cotangent, "")

    chosen = [(0, k) for k in range(len(args))] if paths is None else static(paths, "A position")
    return tuple(_differentiate(function, (args, dict(kwargs)), chosen, total)[1])


def _inner_product(value: Value, cotangent: Value, path: str) -> Num:
    def product(value: Value, cotangent: Value) -> Num:
        if lists.is_list(value) and lists.known_items(value) is None:
            value = array_like(value)
        return Num(_product_of_trees(as_tree(value), cotangent, path), F64)

    return as_num(split(product, value, cotangent))


def _product_of_trees(tree: Value, cotangent: Value, path: str) -> Atom:
    total: Atom = const(0, F64)
    if cotangent is None:
        return total
    if (parts := named_parts(tree)) is not None:
        given = named_parts(as_tree(cotangent)) or {}
        if given.keys() != parts.keys():
            refuse(
                f"The parts of `cotangent{path}` are not those of the result.\n"
                "Give one for each, or None."
            )
        for key, part in parts.items():
            term = _inner_product(thawed(part), thawed(given[key]), f"{path}[{key!r}]")
            total = current().add(total, term.atom)
        return total
    if isinstance(tree, Parts) and tree.dtype.kind == "c":
        refuse("A complex result has no cotangent.\nReturn its real and imaginary parts.")
    if not is_float(unmasked(tree)):
        return total
    cotangent = cotangent if is_array(cotangent) else array_like(cotangent)
    if getattr(cotangent, "ndim", 0) != getattr(tree, "ndim", 0):
        problem = (
            f"The result is {described(tree)}, but `cotangent{path}` is {described(cotangent)}"
        )
        refuse(f"{problem}.\nGive it the shape of the result.")
    if is_array(tree) and not tree.is_ragged and not cotangent.is_ragged:  # which would broadcast
        for size, given_size in zip(tree.axes, cotangent.axes):
            message = "an axis has {0} items in the result, but {1} in its cotangent"
            if not same_size(size, given_size):
                check(current().prim("eq", size, given_size), ValueError, message, size, given_size)
    return operand(OPS["sum"](OPS["multiply"](tree, cotangent)), F64)


def _without_gradient(value: Value) -> Value:
    def constant(x: Value) -> Value:
        return Num(current().prim("constant", x.atom), x.kind)

    def leaf(part: Value, _: str) -> Value:
        if isinstance(part, Union):
            return split(_without_gradient, part)
        if isinstance(part, Parts):
            return part.each(_without_gradient)
        if lists.is_list(part):
            return call(list, call(map, Native(_without_gradient), part))
        if not is_float(part):
            return part
        made = elementwise(constant, part)
        return replace(made, is_serrate=part.is_serrate) if isinstance(part, Tensor) else made

    return thawed(each_leaf(frozen(value, itself), leaf))


def _stop_gradient(op: Op, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
    """The op alone only copies. Here it also takes containers of arrays, and stops gradients."""
    if op is not OPS["stop_gradient"] or len(args) != 1 or kwargs:
        return NotImplemented
    tree = frozen(args[0], itself)
    is_dict = isinstance(tree, Frozen) and tree.keys is not None
    is_array_like = not (is_dict or any(map(is_array, contents(tree))))
    if not is_differentiating() and (is_array_like or is_array(tree)):
        return NotImplemented
    return _without_gradient(array_like(args[0]) if is_array_like else args[0])


HANDLERS.insert(0, _stop_gradient)


def snapshot(value: Value) -> Value:
    """An argument that a later `pull_back` can rely on, whatever is written meanwhile."""
    is_writable = isinstance(value, Tensor) and not (value.is_serrate or value.memory.root().shared)
    return copied(value) if is_writable else value
