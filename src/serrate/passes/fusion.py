"""Fusion: keeps the values between maps in registers, never repeating costly work.

Joining merges maps of one count, when the later reads the earlier only at its own index. Done
again inside the merged body, it turns a chain of ragged ops into one pass over each row. What
cannot be joined stays in a buffer, unless an element is cheaper to compute than to store.

A map only ever moves later, so it stays behind the checks that guard it. A check inside a map
guards its own iteration alone: one that later statements rely on must stand outside the map.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

from serrate.errors import Position
from serrate.ir import prims
from serrate.ir.builder import Scope, map_statement
from serrate.ir.nodes import (
    FOREVER,
    ONE,
    ZERO,
    Atom,
    Block,
    Call,
    Check,
    Fence,
    Func,
    Host,
    Load,
    Loop,
    Map,
    Output,
    Prim,
    Resize,
    Slice,
    Span,
    Stmt,
    Var,
    Write,
    free_vars,
    map_outputs,
    operands,
    walk,
)
from serrate.passes.aliases import is_mutable
from serrate.passes.borrowed import deciding_names
from serrate.passes.rewrite import Rewriter, substitute

_CHEAP = 6  # additions
_SHORT = 32  # statements, since loads count as free and a recipe may hold other recipes


@dataclass(eq=False)
class _Group:
    """Maps joined so far. It is held back until something needs its results."""

    count: Atom
    scope: Scope
    where: Position | None
    outputs: dict[Var, Output] = field(default_factory=dict)
    later: list[Stmt] = field(default_factory=list)  # arithmetic on its results
    reads_mutable: bool = False
    may_fail: bool = False


class _Joiner:
    def __init__(self) -> None:
        self.stmts: list[Stmt] = []
        self.groups: dict[Atom, _Group] = {}
        self.owners: dict[Atom, _Group] = {}
        self.joined = False

    def add(self, stmt: Stmt) -> None:
        free = free_vars(stmt)
        needed = list({self.owners[var]: None for var in free if var in self.owners})
        if isinstance(stmt.op, Prim) and len(needed) == 1:
            needed[0].later.append(stmt)
            self.owners[stmt.results[0]] = needed[0]
            return
        inner = list(walk(Block((), (stmt,), ())))
        mutable = any(map(is_mutable, free))
        writes = mutable and any(isinstance(s.op, Write | Resize) for s in inner)
        if writes:
            needed += [group for group in self.groups.values() if group.reads_mutable]
        # An earlier failure must still be reached.
        if isinstance(stmt.op, Fence) or any(map(_may_never_end, inner)):
            needed += [group for group in self.groups.values() if group.may_fail]
        joinable = isinstance(stmt.op, Map) and not writes
        group = self.groups.get(stmt.args[0]) if joinable else None
        env = self._inside(group, stmt) if group else None
        for other in [*needed, group]:
            if other and self.groups.get(other.count) is other and not (env and other is group):
                self.release(other)
        if not joinable:
            self.stmts.append(stmt)
            return
        body = stmt.blocks[0]
        if group and env:
            body, self.joined = substitute(body, env), True
        else:
            group = self.groups[stmt.args[0]] = _Group(stmt.args[0], Scope(body.params), stmt.where)
        group.scope.stmts += body.stmts
        group.outputs |= map_outputs(Stmt(stmt.op, stmt.args, (body,), stmt.results))
        group.reads_mutable |= mutable
        group.may_fail |= any(isinstance(s.op, Check | Call | Host) for s in inner)
        self.owners.update(dict.fromkeys(stmt.results, group))

    def _inside(self, group: _Group, consumer: Stmt) -> dict[Atom, Atom] | None:
        """What the consumer's reads of the group become inside it, or None if it cannot join."""
        body = consumer.blocks[0]
        index = body.params[0]
        env: dict[Atom, Atom] = {index: group.scope.params[0]}
        starts: set[Atom] = set()  # positions of pieces, which mean nothing inside the group
        reads, picks = list(body.results), []
        for stmt in walk(body):
            source = stmt.args[0] if stmt.args else None
            output = group.outputs.get(source) if isinstance(source, Var) else None
            kind, rest = output.kind if output else "", stmt.args[1:]
            if output and (
                (kind == "each" and isinstance(stmt.op, Load) and rest == (index,))
                or (kind == "concat" and isinstance(stmt.op, Slice) and rest[2:] == (index,))
                or (kind == "offsets" and isinstance(stmt.op, Span) and rest == (index, ONE))
            ):
                env[stmt.results[0]] = output.atoms[0]
            elif output and kind == "concat" and (within := _within(group, output, stmt, env)):
                env[stmt.results[0]] = picked = stmt.results[0].copy()
                picks.append(Stmt(Load(), (output.atoms[0], within), (), (picked,)))
            elif (kind == "offsets" and isinstance(stmt.op, Span) and rest == (ZERO, index)) or (
                stmt.op == Prim("mul") and source in starts  # of rows of points
            ):
                env[stmt.results[0]] = ZERO
                starts.add(stmt.results[0])
            else:
                reads += operands(stmt)
        stuck = any(atom in starts or self.owners.get(atom) is group for atom in reads)
        group.scope.stmts += () if stuck else picks
        return None if stuck else env

    def release(self, group: _Group) -> None:
        outputs = group.outputs
        stmt = map_statement(
            group.count, group.scope, list(outputs.values()), group.where, results=list(outputs)
        )
        for each in (stmt, *group.later):
            self.stmts.append(each)
            for var in each.results:
                del self.owners[var]
        del self.groups[group.count]


def _within(group: _Group, pieces: Output, read: Stmt, env: dict[Atom, Atom]) -> Atom | None:
    """`j`, for a read at `i * width + j` of a position that the group made, having checked `j`."""
    if not isinstance(read.op, Load):
        return None
    stmts, width = group.scope.stmts, pieces.atoms[1]
    made: dict[Atom | None, tuple[object, ...]] = {
        s.results[0]: (s.op.name, *s.args) for s in stmts if isinstance(s.op, Prim)
    }
    checked = [made.get(s.args[0]) for s in stmts if isinstance(s.op, Check)]
    match made.get(env.get(read.args[1])):
        case ("add", Var() as start, Var() as j) if ("in_range", j, width) in checked:
            is_fixed = not any(width in stmt.results for stmt in stmts)
            return (
                j if is_fixed and made.get(start) == ("mul", *group.scope.params, width) else None
            )
    return None


def _may_never_end(stmt: Stmt) -> bool:
    return isinstance(stmt.op, Call | Host) or (
        isinstance(stmt.op, Loop) and stmt.args[0] is FOREVER
    )


class _Joining(Rewriter):
    def finish(self, block: Block) -> Block:
        if sum(isinstance(stmt.op, Map) for stmt in block.stmts) < 2:
            return block
        joiner = _Joiner()
        for stmt in block.stmts:
            joiner.add(stmt)
        for group in list(joiner.groups.values()):
            joiner.release(group)
        return block._replace(stmts=tuple(joiner.stmts)) if joiner.joined else block


def join_maps(func: Func) -> Func:
    return _Joining().run(func) if _has_maps_to_fuse(func) else func


def inline_cheap_maps(func: Func) -> Func:
    return _Inlining(func).run(func) if _has_maps_to_fuse(func) else func


def _has_maps_to_fuse(func: Func) -> bool:
    """A lone map around plain loops, as most row functions are, has nothing to gain."""
    maps = [stmt for stmt in walk(func.body) if isinstance(stmt.op, Map)]
    return len(maps) > 1 or (bool(maps) and maps[0] is not func.body.stmts[-1])


class _Inlining(Rewriter):
    def __init__(self, func: Func) -> None:
        super().__init__(
            {Load: [element_of_cheap_map, element_of_numbering], Slice: [element_of_cheap_map]}
        )
        self.func, self.recipes = func, dict[Atom, Block | None]()
        self.readers = Counter(atom for stmt in walk(func.body) for atom in operands(stmt))
        self.readers.update(func.body.results)
        # Whether all that reads a name takes single elements or pieces of it.
        self.only_indexed = dict.fromkeys(func.body.results, False)
        for stmt in walk(func.body):
            is_piece = isinstance(stmt.op, Slice) and len(stmt.args) == 4
            for atom in operands(stmt):
                so_far = self.only_indexed.get(atom, True)
                self.only_indexed[atom] = so_far and (is_piece or isinstance(stmt.op, Load))

    @cached_property
    def harmless(self) -> set[Atom]:
        """The names that decide no size. Those that inlining has yet to make are not known to."""
        names: set[Atom] = {var for stmt in walk(self.func.body) for var in stmt.results}
        return names - deciding_names([self.func], [self.func])

    def rereads_a_size(self, buffer: Var, source: Stmt, recipe: Block) -> bool:
        """Whether inlining may repeat a load that decides a size. See `borrowed.py`."""
        if self.readers[buffer] == 1 and len(source.results) == 1:
            return False
        loads = [stmt for stmt in walk(recipe) if isinstance(stmt.op, Load)]
        return not self.harmless.issuperset(load.results[0] for load in loads)


def element_of_cheap_map(stmt: Stmt, r: _Inlining) -> Sequence[Atom] | None:
    """`map(f)[i]` becomes `f(i)`, for an element or a piece that costs next to nothing."""
    buffer, source = stmt.args[0], r.defs.get(stmt.args[0])
    if not (isinstance(buffer, Var) and buffer.frozen and source and isinstance(source.op, Map)):
        return None
    is_piece = isinstance(stmt.op, Slice)
    if is_piece and not (stmt.args[3:] and r.only_indexed.get(stmt.results[0])):
        return None
    if buffer not in r.recipes:
        recipe = _recipe(source, buffer)
        r.recipes[buffer] = None if recipe and r.rereads_a_size(buffer, source, recipe) else recipe
    recipe = r.recipes[buffer]
    if recipe is None or (recipe.results[0].type is buffer.type) != is_piece:
        return None
    return r.inline(recipe, [stmt.args[-1]])


def element_of_numbering(stmt: Stmt, r: _Inlining) -> Sequence[Atom] | None:
    """A view of a map that reads no memory, such as `arange`, is no reason to store it."""
    buffer, starts = r.under_views(stmt.args[0])
    source = r.defs.get(buffer)
    if not (isinstance(buffer, Var) and buffer.frozen and source and isinstance(source.op, Map)):
        return None
    if not all(isinstance(inner.op, Prim) for inner in source.blocks[0].stmts):
        return None
    recipe = _recipe(source, buffer) if map_outputs(source)[buffer].kind == "each" else None
    return r.inline(recipe, [reduce(r.add, starts, stmt.args[1])]) if recipe else None


def _recipe(source: Stmt, buffer: Var) -> Block | None:
    """The part of a map's body that makes one output, if it is cheap and uses nothing mutable.

    The checks before its loads come along, since a load never leaves its guard.
    """
    kind, atoms = map_outputs(source)[buffer]
    if kind not in ("each", "concat"):
        return None
    body = source.blocks[0]
    wanted, guarded, cost, size = {atoms[0]}, False, 0, 0
    stmts: list[Stmt] = []
    for stmt in reversed(body.stmts):
        inner = list(walk(Block((), (stmt,), ())))
        has_checks = any(isinstance(s.op, Check) for s in inner)
        is_guard = guarded and isinstance(stmt.op, Check)
        if not (is_guard or wanted.intersection(stmt.results)):
            if guarded and not isinstance(stmt.op, Map) and has_checks:
                return None
            continue
        if isinstance(stmt.op, Map):
            # A map with checks would survive being inlined, and run in full for each element.
            parts = (_recipe(stmt, var) for var in stmt.results if var in wanted)
            if has_checks or not all(parts):
                return None
        elif not isinstance(stmt.op, Prim | Load | Span | Slice | Check):
            return None
        free = free_vars(stmt)
        cost += prims.cost(stmt.op, stmt.args) if isinstance(stmt.op, Prim) else 0
        size += len(inner)
        if cost > _CHEAP or size > _SHORT:
            return None
        if any(map(is_mutable, [*free, *wanted.intersection(stmt.results)])):
            return None  # the recipe would leave out the writes
        guarded |= any(isinstance(s.op, Load | Span | Slice) for s in inner)
        wanted.update(free)
        stmts.append(stmt)
    return Block(body.params, tuple(reversed(stmts)), atoms[:1])
