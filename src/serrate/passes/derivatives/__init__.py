"""Reverse-mode differentiation, as a rewrite of the IR.

The function is first fused, so that its way back is made of the same few kernels. Then:

- `memory` gives each changing buffer one name, and `activity` finds what needs a cotangent.
- `forward` runs a block, with the `tapes` that its loops need and what is worth `keeping`.
- `backward` reverses its statements, by the rules in `partials`, collecting `cotangents`. An inner
  block runs forward again just before it is reversed, so a tape lasts only as long as one row.
"""

from __future__ import annotations

from serrate.ir.builder import Scope
from serrate.ir.nodes import Func, const, element
from serrate.passes.aliases import Aliases
from serrate.passes.derivatives.activity import active_names
from serrate.passes.derivatives.backward import Reversal
from serrate.passes.derivatives.keeping import Keeping
from serrate.passes.derivatives.memory import name_memory
from serrate.passes.sizes import resolve_sizes


def differentiate(func: Func, count: int, in_map: bool) -> Func:
    """The function that a `Gradient` statement calls. `func` has no calls but `Custom` ones."""
    body = name_memory(func).body
    inputs, output = body.params[:count], body.results[0]
    active, keeping = active_names(body, inputs, output), Keeping(body)
    body = keeping.block(body, in_map)
    r = Reversal(body, active, keeping)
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
