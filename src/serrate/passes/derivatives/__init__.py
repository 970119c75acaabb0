"""Reverse-mode differentiation, as a rewrite of the IR.

The function is first fused, so that its way back is made of the same few kernels.

Terms:

- The *cotangent* of a name is the derivative of the output by it. The *way back* goes through a
  block from its last statement to its first. Each *takes* the cotangents of its results, and
  *gives* to those of its operands. To *seed* a block is to give cotangents to what it yields.
- A name is *active* if it lies on a path from the inputs to the output. Only those have cotangents.
- A *root* is a buffer that a statement makes or the function takes, and a *view* is a slice of one.
  A *handle* is a buffer that a branch yields or a loop carries. An iteration's *piece* of a buffer
  is the view that is its own row.
- A buffer's cotangent is a list of *elements* and *runs* of them, until something needs it in
  memory. That memory is its *target*.
- A *tape* holds what each trip of a loop had, if it cannot be computed again. An inner block runs
  forward again just before it is reversed, so a tape lasts only as long as one row.

Modules, in the order of their work:

- `memory` gives each changing buffer one name, and `choices` replaces handles by numbers. Both
  look at the function through `handles`.
- `activity` finds the active names, and `keeping` the values that are too costly to compute twice.
- One builder writes the result, in three layers: `cotangents` holds what has been given,
  `forward` runs a block with its `tapes`, and `backward` visits the statements in reverse.
- `simple`, `branches`, `maps` and `loops` reverse one statement each. `partials` has the formulas,
  and `iterations` is the part that maps share with loops that only fold.
- `patterns` and `deferral` only make the code faster.
"""

from __future__ import annotations

from serrate.ir.builder import Scope
from serrate.ir.nodes import Func, If, Loop, Map, const, element
from serrate.passes.aliases import Aliases
from serrate.passes.derivatives import simple
from serrate.passes.derivatives.activity import active_names
from serrate.passes.derivatives.backward import Reversal, Reversers
from serrate.passes.derivatives.branches import reverse_branch
from serrate.passes.derivatives.choices import number_choices
from serrate.passes.derivatives.keeping import Keeping
from serrate.passes.derivatives.loops import reverse_loop
from serrate.passes.derivatives.maps import reverse_map
from serrate.passes.derivatives.memory import name_memory
from serrate.passes.sizes import resolve_sizes

_REVERSERS: Reversers = {
    **simple.REVERSERS,
    If: reverse_branch,
    Map: reverse_map,
    Loop: reverse_loop,
}


def differentiate(func: Func, count: int, in_map: bool) -> Func:
    """The function that a `Gradient` statement calls. `func` has no calls but `Custom` ones."""
    body = number_choices(name_memory(func)).body
    inputs, output = body.params[:count], body.results[0]
    active, keeping = active_names(body, inputs, output), Keeping(body)
    body = keeping.block(body, in_map)
    r = Reversal(body, active, keeping, _REVERSERS)
    with r.inside(Scope(tuple(param.copy() for param in body.params))) as scope:
        level = r.open_level(body, scope.params)

        def seed() -> None:
            level.sizes |= zip(inputs, map(r.value, body.results[1:]))
            r.give(output, const(1, element(output)))

        r.sweep(body, seed)
        made = scope.block([*map(r.value, body.results), *map(r.take_one, inputs)])
    sized = resolve_sizes(Func(f"{func.name}_gradient", made))
    Aliases(sized.body).mark_frozen()
    return sized
