"""What scheduling and differentiating need to know about the body of a loop."""

from __future__ import annotations

from serrate.ir import prims
from serrate.ir.nodes import (
    ONE,
    Accumulate,
    Atom,
    Block,
    Call,
    Check,
    Const,
    Host,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Span,
    Stmt,
    Store,
    Var,
    element,
    free_vars,
    walk,
)

GUESSED_TRIPS = 8


def is_loop(stmt: Stmt) -> bool:
    return isinstance(stmt.op, Loop | Map)


def has_loops(block: Block) -> bool:
    return any(map(is_loop, walk(block)))


def nested_maps(block: Block) -> set[Stmt]:
    """The maps that another is around, and so that are not kernels."""
    bodies = [stmt.blocks[0] for stmt in walk(block) if isinstance(stmt.op, Map)]
    return {stmt for body in bodies for stmt in walk(body) if isinstance(stmt.op, Map)}


def accumulates(block: Block) -> bool:
    return any(isinstance(stmt.op, Accumulate) for stmt in walk(block))


def _is_math(stmt: Stmt) -> bool:
    return isinstance(stmt.op, Prim) and stmt.op.name in prims.MATH


def has_math(block: Block) -> bool:
    return any(map(_is_math, walk(block)))


def repeats_math(block: Block) -> bool:
    """Whether some loop calls the math library on every trip."""
    return any(any(map(_is_math, s.blocks[0].stmts)) for s in walk(block) if is_loop(s))


def looks_up(body: Block) -> bool:
    """Whether the body reads at positions that it has read, for which vectors must gather."""
    read: set[Atom] = set()
    for stmt in walk(body):
        if isinstance(stmt.op, Load) and read.intersection(stmt.args):
            return True
        if read.intersection(stmt.args) or (isinstance(stmt.op, Load) and _varies(stmt, body)):
            read.update(stmt.results)
    return False


def loops_for_ends(body: Block) -> set[Stmt]:
    """Those that make a few trips at most, however long the row."""
    least = [stmt for stmt in walk(body) if stmt.op == Prim("min")]
    few = {s.results[0] for s in least if isinstance(n := s.args[1], Const) and n.value <= 16}
    return {stmt for stmt in walk(body) if is_loop(stmt) and stmt.args[0] in few}


def is_quadratic(body: Block) -> bool:
    """Whether a loop over about a whole row holds another whose count is not fixed."""
    lengths: set[Atom] = set()
    for stmt in body.stmts:
        if isinstance(stmt.op, Span) or (stmt.op == Prim("add") and stmt.args[0] in lengths):
            lengths.add(stmt.results[0])
    over_rows = [loop.blocks[0] for loop in outer_loops(body) if loop.args[0] in lengths]
    return any(isinstance(s.args[0], Var) for trip in over_rows for s in outer_loops(trip))


def outer_loops(block: Block) -> list[Stmt]:
    """The loops and maps in `block` that no other is around."""
    arms = [arm for stmt in block.stmts if isinstance(stmt.op, If) for arm in stmt.blocks]
    return [*filter(is_loop, block.stmts), *(stmt for arm in arms for stmt in outer_loops(arm))]


def leading_to(body: Block, *atoms: Atom) -> Block:
    """Only the statements of `body` that these atoms are computed from, which it then yields."""
    wanted, stmts = set(atoms), []
    for stmt in reversed(body.stmts):
        if wanted.intersection(stmt.results):
            wanted.update(free_vars(stmt))
            stmts.append(stmt)
    return Block(body.params, tuple(reversed(stmts)), atoms)


def cost(block: Block, trips: int = GUESSED_TRIPS) -> int:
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


def visits_rows(trip: Block) -> bool:
    """Whether each trip takes the length of another row, and loops only over what is as small."""
    moving, lengths = {trip.params[0]}, set[Atom]()
    for stmt in walk(trip):
        if isinstance(stmt.op, Span) and stmt.args[1] in moving and stmt.args[2] is ONE:
            lengths.update(stmt.results)
        elif isinstance(stmt.op, Prim | Map):
            for derived in (moving, lengths):
                derived.update(stmt.results if derived.intersection(stmt.args) else ())
    counts = [stmt.args[0] for stmt in walk(trip) if isinstance(stmt.op, Map)]
    return bool(lengths) and all(n in lengths or _is_small(n) for n in counts)


def _is_small(count: Atom) -> bool:
    return isinstance(count, Const) and count.value <= prims.SUM_BLOCK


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
