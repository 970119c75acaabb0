"""Fixes the order of accumulations, so that neither lanes nor threads change a result.

A map whose iterations may add to one element is marked `ordered`, and runs one iteration at a time.
An outermost one is cut into blocks that each add to a table of their own, and the tables are added
in order. The cuts depend only on sizes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from serrate.ir import prims
from serrate.ir.builder import Builder
from serrate.ir.nodes import (
    FOREVER,
    ONE,
    TRUE,
    ZERO,
    Accumulate,
    Alloc,
    Atom,
    Block,
    Const,
    Func,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Slice,
    Span,
    Stmt,
    Store,
    const,
    element,
    free_vars,
    operands,
    walk,
)
from serrate.ir.types import F64, I64
from serrate.passes import survey
from serrate.passes.derivatives.handles import view_root
from serrate.passes.rewrite import Env, Rewriter

_LEAST_WORK = 1 << 17  # additions, for a block
_MOST_BLOCKS = 256
_GAP = 32  # elements between tables, so that no two threads write to one cache line


class _Shared:
    """What one map accumulates into, of the buffers from outside it."""

    def __init__(self, stmt: Stmt, defs: dict[Atom, Stmt]) -> None:
        self.body, self.defs = stmt.blocks[0], defs
        self.stmts = list(walk(self.body))
        self.local = {var for inner in self.stmts for var in inner.results}
        self.local |= {
            var for inner in (stmt, *self.stmts) for b in inner.blocks for var in b.params
        }
        found: dict[Atom, list[Stmt]] = defaultdict(list)
        for inner in self.stmts:
            if (
                isinstance(inner.op, Accumulate)
                and (root := self._views(inner)[-1]) not in self.local
            ):
                found[root].append(inner)
        self.conflicts = {root: adds for root, adds in found.items() if not self._are_apart(adds)}

    def _views(self, access: Stmt) -> list[Atom]:
        """The buffer that is accessed, then what it is a slice of, and so on."""
        chain = [access.args[0]]
        while (source := self.defs.get(chain[-1])) and isinstance(source.op, Slice):
            chain.append(source.args[0])
        return chain

    def _are_apart(self, adds: list[Stmt]) -> bool:
        """Whether no two iterations can reach one element."""
        for view in self._views(adds[0])[:-1]:
            parent, _, _, *piece = self.defs[view].args
            if piece == list(self.body.params) and parent not in self.local:
                return all(view in self._views(add) for add in adds)
        buffer, index = adds[0].args[:2]
        return len(adds) == 1 and buffer not in self.local and self._counts(index)

    def _counts(self, index: Atom) -> bool:
        """Whether each iteration has an `index` of its own."""
        source = self.defs.get(index)
        if not (source and isinstance(source.op, Prim)):
            return index is self.body.params[0]
        moving = [arg for arg in source.args if arg in self.local]
        is_scaled = source.op.name == "mul" and isinstance(source.args[1], Const)
        is_shifted = source.op.name in ("add", "sub")
        return len(moving) == 1 and (is_scaled or is_shifted) and self._counts(moving[0])

    def only_adds(self) -> bool:
        """Whether the map does nothing else with the buffers in conflict."""
        others = [s for s in self.stmts if not isinstance(s.op, Accumulate | Slice)]
        reads = [Stmt(Slice(), (atom,), (), ()) for stmt in others for atom in operands(stmt)]
        return all(self._views(read)[-1] not in self.conflicts for read in reads)


def mark_ordered(func: Func) -> Func:
    """Also lowers each `Accumulate`, unless its target can have a table for each block."""
    if not survey.accumulates(func.body):
        return func
    defs: dict[Atom, Stmt] = {var: stmt for stmt in walk(func.body) for var in stmt.results}
    maps = {stmt: _Shared(stmt, defs) for stmt in walk(func.body) if isinstance(stmt.op, Map)}
    nested = {inner for shared in maps.values() for inner in shared.stmts}
    in_tables = {
        add
        for stmt, shared in maps.items()
        if stmt not in nested and shared.only_adds()
        for adds in shared.conflicts.values()
        for add in adds
    }

    def block(old: Block) -> Block:
        b = Builder()
        for stmt in old.stmts:
            if isinstance(stmt.op, Accumulate) and stmt not in in_tables:
                _lowered(stmt, b)
                continue
            op = stmt.op
            if isinstance(op, Map) and maps[stmt].conflicts:
                op = replace(op, ordered=True)
            b.append(replace(stmt, op=op, blocks=tuple(map(block, stmt.blocks))))
        return old._replace(stmts=tuple(b.scopes[0].stmts))

    return Func(func.name, block(func.body))


def lower_accumulations(func: Func) -> Func:
    return Rewriter({Accumulate: [_lowered]}).run(func) if survey.accumulates(func.body) else func


def _lowered(stmt: Stmt, b: Builder) -> Sequence[Atom]:
    buffer, index, value = stmt.args
    b.where = stmt.where
    b.store(buffer, index, b.add(b.load(buffer, index), value))
    return ()


def count_blocks(func: Func) -> Func:
    """Gives each kernel that can have tables a second operand: how many blocks it is cut into.

    That comes before scheduling, which changes a kernel's body and must not move the cuts.
    """
    if not survey.accumulates(func.body):
        return func
    nested = {stmt.blocks[0].params for stmt in survey.nested_maps(func.body)}

    def kernel(stmt: Stmt, r: Rewriter) -> Sequence[Atom] | None:
        if stmt.blocks[0].params in nested or not (sizes := _table_sizes(r, stmt)):
            return None
        return r.append(replace(stmt, args=(stmt.args[0], _block_count(r, stmt, sizes))))

    return Rewriter({Map: [kernel]}).run(func)


def _table_sizes(r: Rewriter, kernel: Stmt) -> dict[Atom, Atom]:
    """The size of each target in conflict, if all are known."""
    defs = r.defs | {var: stmt for stmt in walk(kernel.blocks[0]) for var in stmt.results}
    roots = _Shared(kernel, defs).conflicts
    is_known = all(_is_allocated(root, r) for root in roots)
    return {root: r.defs[root].args[0] for root in roots if is_known}


def _block_count(r: Rewriter, kernel: Stmt, sizes: dict[Atom, Atom]) -> Atom:
    """More blocks balance better, but each has tables to clear and to add up."""
    work, rows = _work(r, kernel, set(free_vars(kernel))), kernel.args[0]
    size: Atom = const(1, F64)
    for each in sizes.values():
        size = r.add(size, r.cast(each, F64))
    ratio = r.prim("minimum", r.prim("div", work, size), 16.0 * _MOST_BLOCKS**2)
    wanted = r.prim("minimum", r.mul(r.prim("sqrt", ratio), 0.25), r.mul(work, 1 / _LEAST_WORK))
    most = r.prim("min", r.cast(wanted, I64), rows)
    if _may_be_logged(kernel.blocks[0]):  # lanes need rows enough to find some of like length
        most = r.prim("min", most, r.prim("max", r.prim("floordiv", rows, 128), 16))
    count: Atom = ONE
    for power in range(1, _MOST_BLOCKS.bit_length()):
        count = r.select(r.prim("le", 1 << power, most), 1 << power, count)
    return count


def _may_be_logged(body: Block) -> bool:
    """Whether rows add only in plain loops. Branches are ignored, as constants may remove them."""
    loops = [s for s in walk(body) if survey.is_loop(s) and survey.accumulates(s.blocks[0])]
    outermost = [stmt for stmt in survey.outer_loops(body) if isinstance(stmt.op, Loop)]
    return bool(loops and survey.row_offsets(body)) and set(loops) <= set(outermost)


class Tables:
    """The blocks of an ordered kernel. The first adds to the targets, and each other to tables."""

    def __init__(self, r: Rewriter, kernel: Stmt) -> None:
        self.r, self.sizes = r, _table_sizes(r, kernel)
        outside = [var for var in free_vars(kernel) if var not in self.sizes]
        self.views = [var for var in outside if view_root(var, r.defs) in self.sizes]
        self.count = kernel.args[1] if self.sizes else ONE
        self.others = r.sub(self.count, 1)
        self.spares = {
            root: r.alloc(element(root), r.mul(self.others, r.add(size, _GAP)))
            for root, size in self.sizes.items()
        }

    def _table(self, root: Atom, number: Atom) -> Atom:
        r, size = self.r, self.sizes[root]
        return r.slice(self.spares[root], r.mul(number, r.add(size, _GAP)), size)

    def of_block(self, block: Atom) -> Env:
        """What stands for each target, and each view of one, in this block."""
        r = self.r

        def cleared(root: Atom) -> Atom:
            table, zero = self._table(root, r.sub(block, 1)), const(0, element(root))
            r.map(self.sizes[root], lambda j: r.store(table, j, zero), Map(lanes=16))
            return table

        def view(buffer: Atom) -> Atom:
            if buffer in env:
                return env[buffer]
            parent, start, length = r.defs[buffer].args[:3]
            return r.slice(view(parent), start, length)

        roots, is_first = list(self.sizes), r.prim("eq", block, ZERO)
        env = dict(zip(roots, r.branch(is_first, lambda: roots, lambda: [*map(cleared, roots)])))
        return env | {buffer: view(buffer) for buffer in self.views}

    def add_up(self, run_kernel: Callable[[Atom, Callable[[Atom], None]], object]) -> None:
        r = self.r
        for root, size in self.sizes.items():

            def total(j: Atom, root: Atom = root) -> None:
                def add(number: Atom, so_far: Atom) -> list[Atom]:
                    return [TRUE, r.add(so_far, r.load(self._table(root, number), j))]

                r.store(root, j, r.loop(self.others, [r.load(root, j)], add)[0])

            run_kernel(r.select(r.prim("lt", 0, self.others), size, 0), total)


def _is_allocated(buffer: Atom, b: Builder) -> bool:
    return buffer in b.defs and isinstance(b.defs[buffer].op, Alloc)


def _weight(stmt: Stmt) -> int:
    """Cheap arithmetic is left out, since folding a constant must not move the cuts."""
    if isinstance(stmt.op, Prim):
        return 20 * (stmt.op.name in prims.MATH)
    return 3 * isinstance(stmt.op, Load | Store | Accumulate)


def _work(b: Builder, kernel: Stmt, outside: set[Atom]) -> Atom:
    """Rough time for a kernel, in additions, from the counts of its loops that are known ahead."""
    body, count = kernel.blocks[0], b.cast(kernel.args[0], F64)
    means: dict[Atom, Atom] = {}
    if offsets := survey.row_offsets(body):
        total = b.cast(b.span(offsets, ZERO, kernel.args[0]), F64)
        rows = [s for s in body.stmts if isinstance(s.op, Span) and s.args[2] is ONE]
        means = {s.results[0]: b.prim("div", total, b.add(count, 1)) for s in rows}

    def trips(atom: Atom) -> Atom:
        if atom is not FOREVER and (isinstance(atom, Const) or atom in outside):
            return b.cast(b.prim("max", atom, 0), F64)
        return means.get(atom) or const(survey.GUESSED_TRIPS, F64)

    def runs(stmt: Stmt, block: Block) -> Atom:
        """A branch that is decided ahead counts as it would if a constant had removed it."""
        if not isinstance(stmt.op, If):
            return trips(stmt.args[0])
        if (condition := stmt.args[0]) not in outside:
            return const(0.5, F64)
        return b.cast(condition if block is stmt.blocks[0] else b.negate(condition), F64)

    def of_block(block: Block) -> Atom:
        total: Atom = const(sum(map(_weight, block.stmts)), F64)
        for stmt in block.stmts:
            for inner in stmt.blocks:
                total = b.add(total, b.mul(runs(stmt, inner), of_block(inner)))
        return total

    return b.mul(count, of_block(body))
