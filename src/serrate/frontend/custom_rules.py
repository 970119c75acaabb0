"""Stages a call whose derivative is a rule of the user's, and not that of its body."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from serrate.frontend.blocks import closed
from serrate.frontend.results import map_atoms, outgoing
from serrate.frontend.trees import Leaf, atom_of, described, held_in, is_float, refuse, size_of_leaf
from serrate.ir.builder import Scope
from serrate.ir.nodes import Atom, Custom, Func, Var, element
from serrate.passes.rewrite import Rewriter
from serrate.staged.broadcasting import broadcast_to, elementwise
from serrate.staged.control import split
from serrate.staged.convert import array_like
from serrate.staged.lifting import packed
from serrate.staged.numbers import operand
from serrate.staged.stage import current
from serrate.staged.tensor import Memory, Tensor
from serrate.staged.values import Value, as_num, is_number, number

Body = Callable[[Sequence[Value]], tuple[Value, ...]]
Rule = Callable[[Sequence[Value], Sequence[Value]], Sequence[Value]]


def with_rule(name: str, inputs: Sequence[Value], body: Body, rule: Rule) -> tuple[Value, ...]:
    """`rule(inputs, cotangents)` gives the gradient of each input, or None."""
    s = current()
    leaves = [as_num(x) if is_number(x) else packed(x) for x in inputs]
    params = {Var(atom_of(leaf).type, frozen=True): atom_of(leaf) for leaf in leaves}
    inside = [held_in(leaf, param, Memory("an input")) for leaf, param in zip(leaves, params)]

    def forward() -> tuple[Value, ...]:
        outputs = [outgoing(as_num(y) if is_number(y) else y) for y in body(inside)]
        return *(_returned(atom_of(y)) for y in outputs), tuple(outputs)

    made = closed(name, params, forward)
    results = [Var(atom.type, frozen=True) for atom in made.returned]
    cotangents = {k: var.copy() for k, var in enumerate(results) if element(var).is_float}
    shapes = made.result_from(results)
    positions: list[int] = []

    def backward() -> tuple[Value, ...]:
        given = [
            held_in(y, cotangents[k], Memory("a cotangent")) if k in cotangents else None
            for k, y in enumerate(shapes)
        ]
        numbers: list[Value] = []
        for k, (leaf, found) in enumerate(zip(inside, rule(inside, given))):
            if found is not None and is_float(leaf):
                positions.append(k)
                fitted = split(lambda case, leaf=leaf: _like(name, leaf, case), found)
                numbers += [_returned(atom_of(fitted)), size_of_leaf(leaf)]
        return *numbers, None

    own = {var: var for var in (*params, *results, *cotangents.values())}
    back = closed(f"{name}_rule", params | {var: var for var in own if var not in params}, backward)
    # Both functions take all that either captured.
    captured = list(dict.fromkeys([*made.args[len(params) :], *back.args[len(own) :]]))
    shared = [*params, *captured]
    func = _taking(made.func, [*params, *made.args[len(params) :]], shared)
    derivative = _taking(
        back.func, [*own, *back.args[len(own) :]], [*shared, *list(own)[len(params) :]]
    )
    op, types = Custom(func, derivative, tuple(positions)), [var.type for var in results]
    emitted = s.emit(op, [*params.values(), *captured], types)
    renaming: dict[Atom, Atom] = params | dict(zip(made.returned, emitted))
    outputs = map_atoms(made.result, lambda var: renaming.get(var, var))
    return tuple(held_in(y, var, Memory()) for y, var in zip(outputs, emitted))


def _returned(atom: Atom) -> Value:
    return number(atom, element(atom))


def _like(name: str, leaf: Leaf, gradient: Value) -> Leaf:
    """A rule's result, in the shape and dtype of the input that it is for."""
    gradient, type_ = array_like(gradient), element(atom_of(leaf))
    if getattr(gradient, "ndim", 0) != getattr(leaf, "ndim", 0):
        refuse(
            f"The gradient rule of `{name}` gives {described(gradient)} for an input that is "
            f"{described(leaf)}.\nGive each gradient the shape of its input."
        )
    if isinstance(leaf, Tensor) and not leaf.is_ragged and not gradient.is_ragged:
        gradient = broadcast_to(gradient, leaf.shape)
    made = elementwise(lambda _, g: number(operand(g, type_)), leaf, gradient)
    return packed(made) if isinstance(made, Tensor) else as_num(made)


def _taking(func: Func, had: Sequence[Atom], wanted: Sequence[Atom]) -> Func:
    """`func`, whose parameters stood for the names that it `had`, with one for each `wanted`."""
    copier, params = Rewriter(), {name: Var(name.type, frozen=True) for name in wanted}
    with copier.inside(Scope(tuple(params.values()))) as scope:
        return Func(func.name, scope.block(copier.inline(func.body, [params[n] for n in had])))
