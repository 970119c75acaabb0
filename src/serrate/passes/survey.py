"""What scheduling and differentiating need to know about the body of a loop."""

from __future__ import annotations

from collections.abc import Mapping

from serrate.ir import prims
from serrate.ir.nodes import (
    FOLDS,
    ONE,
    Alloc,
    Atom,
    Block,
    Call,
    Check,
    Const,
    Fill,
    Host,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Resize,
    Scan,
    Slice,
    Sort,
    Span,
    Stmt,
    Store,
    Var,
    element,
    free_vars,
    operands,
    walk,
)
from serrate.ir.types import Buffer
from serrate.passes.aliases import Aliases

GUESSED_TRIPS = 8
_MOST_PRIVATE = 4096  # elements in a buffer of a fixed size that each lane has
_MOST_VECTOR_CODE = 1500  # LLVM takes more than linear time over long stretches of vector code


def is_loop(stmt: Stmt) -> bool:
    return isinstance(stmt.op, Loop | Map)


def has_loops(block: Block) -> bool:
    return any(map(is_loop, walk(block)))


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


def strays(body: Block) -> bool:
    """Whether in lanes, most of the inner loops' reads of rows would have to be gathers."""
    varying, stmts = varying_names(body), list(walk(body))
    rows = {stmt.results[0]: stmt in body.stmts for stmt in stmts if isinstance(stmt.op, Slice)}
    inner = [s for loop in outer_loops(body) for s in walk(loop.blocks[0])]
    loads = [s.args for s in inner if isinstance(s.op, Load) and s.args[0] in rows]
    return 2 * sum(index in varying or not rows[row] for row, index in loads) > len(loads)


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


def _code_size(stmt: Stmt) -> int:
    return prims.cost(stmt.op, stmt.args) if isinstance(stmt.op, Prim) else 1


def obstacle_to_lanes(stmt: Stmt) -> str:
    """Why the iterations of this map cannot each have a lane, or nothing if they can."""
    assert isinstance(stmt.op, Map)
    if "concat" in stmt.op.outputs:
        return "the length of each result is not known ahead"
    if stmt.op.ordered:
        return "they add to one array, in order"
    stmts = list(walk(stmt.blocks[0]))
    if sum(map(_code_size, stmts)) > _MOST_VECTOR_CODE:
        return "it is too large to compile as vectors in good time"
    regular = _regular_buffers(stmt.blocks[0], stmts)
    for inner in stmts:
        line = f" (line {inner.where.line})" if inner.where else ""
        grows = isinstance(inner.op, Map) and not FOLDS.issuperset(inner.op.outputs)
        is_irregular = isinstance(inner.op, Alloc | Resize) and inner.results[0] not in regular
        if grows or is_irregular or isinstance(inner.op, Fill | Scan | Sort):
            return f"it makes a list or an array of its own{line}"
        if isinstance(inner.op, Host):
            return f"it calls `{inner.op.name}` in Python{line}"
        if isinstance(inner.op, Call):
            return f"it calls a function that is too large to inline{line}"
    return ""


def varying_names(body: Block) -> set[Atom]:
    """The names that may differ between the lanes of a map. Inner loops count in step."""
    varying: set[Atom] = set(body.params)
    for stmt in walk(body):
        if is_loop(stmt):
            varying.update(stmt.blocks[0].params[1:])
        if not isinstance(stmt.op, Prim) or varying.intersection(stmt.args):
            varying.update(stmt.results)
    return varying


def _regular_buffers(body: Block, stmts: list[Stmt]) -> set[Atom]:
    """The names of the body's own buffers that all lanes index alike, as they do a tape."""
    allocations = [stmt for stmt in stmts if isinstance(stmt.op, Alloc)]
    if not allocations:
        return set()
    aliases, varying = Aliases(body), varying_names(body)
    group, defs = aliases.group, {var: stmt for stmt in stmts for var in stmt.results}
    regular = {group(s.results[0]) for s in allocations if size_bounds(s.args[0], defs) is not None}
    origins: set[Atom] = set()
    for stmt in stmts:
        buffers = [atom for atom in operands(stmt) if isinstance(atom.type, Buffer)]
        if isinstance(stmt.op, If | Loop):  # one that takes a buffer out, or mixes it with another
            outside = set(map(group, free_vars(stmt)))
            made = [group(var) for var in stmt.results if isinstance(var.type, Buffer)]
            inner = [s.results[0] for s in walk(Block((), (stmt,), ())) if isinstance(s.op, Alloc)]
            regular -= {root for root in made if root not in outside or root in map(group, inner)}
        elif isinstance(stmt.op, Alloc):
            regular -= origins & {group(stmt.results[0])}
            origins.add(group(stmt.results[0]))
        elif not isinstance(stmt.op, Resize):
            is_alike = isinstance(stmt.op, Load | Store) and stmt.args[1] not in varying
            regular -= set() if is_alike else {*map(group, buffers), *map(group, stmt.results)}
    regular -= set(map(group, free_vars(Stmt(Map(), (), (body,), ()))))
    return {var for var in aliases.buffers if group(var) in regular}


def size_bounds(size: Atom, defs: Mapping[Var, Stmt]) -> list[Atom] | None:
    """The names from outside a body that a size grows with. None if it may be far above them."""
    if isinstance(size, Const):
        return [] if size.value <= _MOST_PRIVATE else None
    stmt = defs.get(size)
    if stmt is None:
        return [size]
    if not isinstance(stmt.op, Prim):
        return [] if isinstance(stmt.op, Span | Loop) else None
    if stmt.op.name not in ("add", "sub", "min", "max", "length"):
        return None
    parts = [size_bounds(arg, defs) for arg in stmt.args]
    return None if None in parts else [atom for part in parts for atom in part or ()]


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
