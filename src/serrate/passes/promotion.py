"""Makes state of the one element of an array that a loop updates, as `out[i] += x[j]` does.

The element is read before the loop and written after it, so trips do not wait for memory, and the
loop may turn out to be a fold.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from serrate.ir.builder import Builder
from serrate.ir.nodes import (
    FALSE,
    TRUE,
    Alloc,
    Atom,
    Block,
    Const,
    If,
    Load,
    Map,
    Stmt,
    Store,
    free_vars,
    map_outputs,
    operands,
    walk,
)
from serrate.passes.aliases import is_mutable
from serrate.passes.rewrite import Env, Rewriter
from serrate.passes.survey import outer_loops


def is_whole(buffer: Atom, b: Builder) -> bool:
    """Two whole allocations cannot overlap, as two views might."""
    return buffer in b.defs and isinstance(b.defs[buffer].op, Alloc | Map)


def element_as_state(loop: Stmt, r: Rewriter) -> Sequence[Atom] | None:
    if not (place := _only_place(loop, r)):
        return None
    (buffer, index), trip = place, loop.blocks[0]

    def run(block: Block, env: Env, held: Atom, is_written: Atom) -> list[Atom]:
        """The block's results, then the element, and whether it has been written."""
        for stmt in block.stmts:
            args = [env.get(arg, arg) for arg in stmt.args]
            if isinstance(stmt.op, If):
                *results, held, is_written = r.branch(
                    args[0], *(partial(run, arm, env, held, is_written) for arm in stmt.blocks)
                )
                env.update(zip(stmt.results, results))
            elif buffer not in args:
                r.replay(Block((), (stmt,), ()), env, fresh=True)
            elif isinstance(stmt.op, Load):
                env[stmt.results[0]] = held
            else:
                stores = args[3] if args[3:] else TRUE
                held, is_written = r.select(stores, args[2], held), r.either(is_written, stores)
        return [*(env.get(atom, atom) for atom in block.results), held, is_written]

    def body(*params: Atom) -> list[Atom]:
        return run(trip, dict(zip(trip.params, params)), *params[-2:])

    # The loop may never get to its check of the index.
    first = r.load_or_zero(buffer, index, r.defs[buffer].args[0])
    *results, last, is_written = r.loop(loop.args[0], [*loop.args[1:], first, FALSE], body, loop.op)
    r.emit(Store(), [buffer, index, last, is_written])
    return results


def _only_place(loop: Stmt, b: Builder) -> tuple[Atom, Atom] | None:
    """A buffer that the loop both reads and writes, and the one index at which it does."""
    uses: dict[Atom, list[Stmt]] = defaultdict(list)
    for stmt in walk(Block((), (loop,), ())):
        for buffer in filter(is_mutable, operands(stmt)):
            uses[buffer].append(stmt)
    if not uses or not all(is_whole(buffer, b) for buffer in uses):
        return None
    outside, nested = set(free_vars(loop)), outer_loops(loop.blocks[0])
    in_nested = {var for inner in nested for var in free_vars(inner)}
    for buffer, stmts in uses.items():
        if {type(stmt.op) for stmt in stmts} != {Load, Store} or buffer in in_nested:
            continue
        index, *others = {stmt.args[1] for stmt in stmts}
        is_fixed = not others and (isinstance(index, Const) or index in outside)
        if is_fixed and buffer in outside and _has_its_count(buffer, b):
            return buffer, index
    return None


def _has_its_count(buffer: Atom, b: Builder) -> bool:
    """Whether it has as many elements as the first operand of the statement that made it."""
    source = b.defs[buffer]
    outputs = {} if isinstance(source.op, Alloc) else map_outputs(source)
    return all(output.kind == "each" for var, output in outputs.items() if var is buffer)
