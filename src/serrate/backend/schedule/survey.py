"""What scheduling needs to know about the body of a map."""

from __future__ import annotations

from serrate.ir import prims
from serrate.ir.nodes import (
    FOLDS,
    ONE,
    Alloc,
    Atom,
    Block,
    Call,
    Check,
    Fill,
    Host,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Resize,
    Scan,
    Sort,
    Span,
    Stmt,
    Store,
    element,
    walk,
)

_GUESSED_TRIPS = 8
_MOST_VECTOR_CODE = 1500  # LLVM takes more than linear time over long stretches of vector code


def is_loop(stmt: Stmt) -> bool:
    return isinstance(stmt.op, Loop | Map)


def has_loops(block: Block) -> bool:
    return any(map(is_loop, walk(block)))


def outer_loops(block: Block) -> list[Stmt]:
    """The loops and maps in `block` that no other is around."""
    arms = [arm for stmt in block.stmts if isinstance(stmt.op, If) for arm in stmt.blocks]
    return [*filter(is_loop, block.stmts), *(stmt for arm in arms for stmt in outer_loops(arm))]


def cost(block: Block, trips: int = _GUESSED_TRIPS) -> int:
    """Rough time for one run, in additions, if its outermost loops make `trips` trips."""
    total = 0
    for stmt in block.stmts:
        if isinstance(stmt.op, Prim):
            total += prims.cost(stmt.op, stmt.args)
        elif is_loop(stmt):
            total += trips * max(cost(stmt.blocks[0]), 1)
        elif stmt.blocks:
            total += max(cost(arm, trips) for arm in stmt.blocks)
        else:
            total += 1000 if isinstance(stmt.op, Call | Host) else 1
    return min(total, 1 << 14)


def _code_size(stmt: Stmt) -> int:
    return prims.cost(stmt.op, stmt.args) if isinstance(stmt.op, Prim) else 1


def obstacle_to_lanes(stmt: Stmt) -> str:
    """Why the iterations of this map cannot each have a lane, or nothing if they can."""
    assert isinstance(stmt.op, Map)
    if "concat" in stmt.op.outputs:
        return "the length of each result is not known ahead"
    stmts = list(walk(stmt.blocks[0]))
    if sum(map(_code_size, stmts)) > _MOST_VECTOR_CODE:
        return "it is too large to compile as vectors in good time"
    for inner in stmts:
        line = f" (line {inner.where.line})" if inner.where else ""
        grows = isinstance(inner.op, Map) and not FOLDS.issuperset(inner.op.outputs)
        if grows or isinstance(inner.op, Alloc | Resize | Fill | Scan | Sort):
            return f"it makes a list or an array of its own{line}"
        if isinstance(inner.op, Host):
            return f"it calls `{inner.op.name}` in Python{line}"
        if isinstance(inner.op, Call):
            return f"it calls a function that is too large to inline{line}"
    return ""


def checks_its_index(body: Block) -> bool:
    """Whether an iteration may fail for its number alone, as when there is no row `i`.

    Then nothing that the number leads to may be read ahead of the body.
    """
    derived: set[Atom] = {body.params[0]}
    for stmt in walk(body):
        if isinstance(stmt.op, Check) and stmt.args[0] in derived:
            return True
        if isinstance(stmt.op, Prim) and derived.intersection(stmt.args):
            derived.update(stmt.results)
    return False


def row_offsets(body: Block) -> Atom | None:
    """The offsets whose row `i` this body works on, if it takes the length of one."""
    if checks_its_index(body):
        return None
    own = {var for stmt in body.stmts for var in stmt.results}
    # The length that the first loop runs over comes first: a result's may be another.
    counts = {loop.args[0] for loop in outer_loops(body)[:1]}
    for stmt in sorted(body.stmts, key=lambda stmt: counts.isdisjoint(stmt.results)):
        is_row_length = isinstance(stmt.op, Span) and stmt.args[1:] == (body.params[0], ONE)
        if is_row_length and stmt.args[0] not in own:
            return stmt.args[0]
    return None


def walks_memory(body: Block) -> bool:
    """Whether each trip moves on through a buffer, so that memory bounds the number of trips.

    A length alone does not: fusion leaves no buffer behind `np.arange(10**15)`.
    """
    moving: set[Atom] = {body.params[0]}
    for stmt in walk(body):
        if isinstance(stmt.op, Load | Store | Span) and stmt.args[1] in moving:
            return True
        is_affine = isinstance(stmt.op, Prim) and stmt.op.name in ("add", "sub", "mul")
        if is_affine and moving.intersection(stmt.args):
            moving.update(stmt.results)
    return False


def widest_element(body: Block) -> int:
    """The size in bytes of the widest data. Indices do not count, since few become vectors."""
    sizes = [element(atom).size for atom in body.results]
    for stmt in walk(body):
        if isinstance(stmt.op, Store) or (isinstance(stmt.op, Load) and _varies(stmt, body)):
            sizes.append(element(stmt.args[0]).size)
        sizes += [element(var).size for var in stmt.results if element(var).is_float]
    return max(sizes, default=8)


def _varies(load: Stmt, body: Block) -> bool:
    """Whether a load might differ between lanes: not if an inner loop's counter is its index."""
    counters = [stmt.blocks[0].params[0] for stmt in body.stmts if is_loop(stmt)]
    return load.args[1] not in counters
