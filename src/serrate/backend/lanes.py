"""What would happen if each iteration of a map had a lane: what differs, and what must gather.

Inner loops run in step, so a name is the same in all lanes that are on unless something *varying*
leads to it. A buffer that the body allocates is its *own*: the lanes' elements are interleaved in
one block, so it is the same in all lanes though its elements are not.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from serrate.ir import prims
from serrate.ir.nodes import (
    FOLDS,
    FOREVER,
    ONE,
    TRUE,
    Alloc,
    Atom,
    Block,
    Call,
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
    map_outputs,
    operands,
    walk,
)
from serrate.ir.types import Buffer
from serrate.passes import survey
from serrate.passes.aliases import Aliases

_MOST_OWN = 4096  # elements in a buffer of a fixed size that each lane has
_WIDEST_ITEM = 16  # elements, in a buffer that has an item for each of a row's
_MOST_VECTOR_CODE = 1500  # LLVM takes more than linear time over long stretches of vector code
GATHER_COST = 12  # additions that lanes must share, to make up for one gather


class Lanes:
    def __init__(self, body: Block) -> None:
        self.body, self.stmts = body, list(walk(body))
        self.defs: dict[Atom, Stmt] = {var: stmt for stmt in self.stmts for var in stmt.results}
        self.allocations = [stmt for stmt in self.stmts if isinstance(stmt.op, Alloc)]
        self.group = Aliases(body if self.allocations else Block((), (), ())).group
        self.own = Counter(self.group(stmt.results[0]) for stmt in self.allocations)
        self.resized = {self.group(s.args[0]) for s in self.stmts if isinstance(s.op, Resize)}
        self.varying: set[Atom] = set(body.params)
        known = 0
        while known < len(self.varying):  # state may vary because of what a later statement does
            known = len(self.varying)
            self._spread(body)

    def is_own(self, atom: Atom) -> bool:
        return self.group(atom) in self.own

    def _spread(self, block: Block) -> None:
        varying = self.varying
        for stmt in block.stmts:
            for inner in stmt.blocks:
                self._spread(inner)
            if isinstance(stmt.op, If):
                for var, *arms in zip(stmt.results, *(arm.results for arm in stmt.blocks)):
                    if not varying.isdisjoint([stmt.args[0], *arms]):
                        varying.add(var)
            elif isinstance(stmt.op, Loop):
                trip = stmt.blocks[0]
                trips_differ = stmt.args[0] in varying or trip.results[0] is not TRUE
                starts_differ = trips_differ and stmt.op.backward
                states = zip(stmt.results, trip.params[1:], stmt.args[1:], trip.results[1:])
                for var, param, *sources in states:
                    if starts_differ or not varying.isdisjoint(sources):
                        varying.add(param)
                    if trips_differ or param in varying:
                        varying.add(var)
            elif not self._is_alike(stmt):
                varying.update(stmt.results)

    def _is_alike(self, stmt: Stmt) -> bool:
        op, args = stmt.op, stmt.args
        if isinstance(op, Load | Span):
            return args[0].frozen and not self.is_own(args[0]) and self.varying.isdisjoint(args)
        if isinstance(op, Slice):  # its value is only where it starts
            return self.varying.isdisjoint(args[:2])
        if isinstance(op, Prim):
            return self.varying.isdisjoint(args)
        return isinstance(op, Alloc | Resize)

    # ---- Whether it can be done, and whether it pays ----

    def _accesses(self, block: Block, weight: int = 1) -> Iterator[tuple[Stmt, int]]:
        """Each with how often it runs, as `survey.cost` guesses."""
        for stmt in block.stmts:
            if isinstance(stmt.op, Load | Store):
                yield stmt, weight
            for inner in stmt.blocks:
                trips = survey.GUESSED_TRIPS if survey.is_loop(stmt) else 1
                yield from self._accesses(inner, weight * trips)

    def _gathers(self, access: Stmt) -> bool:
        buffer, index = access.args[:2]
        moves = buffer in self.varying and self.group(buffer) not in self.resized
        return index in self.varying or (self.is_own(buffer) and moves)

    def scatters_much(self, gather_cost: int) -> bool:
        """Whether it gathers in its own buffers, and loses more than sharing its loops saves."""
        gathers = [(s.args[0], n) for s, n in self._accesses(self.body) if self._gathers(s)]
        ordered = tuple(s for s in survey.outer_loops(self.body) if isinstance(s.op, Loop))
        lost, saved = gather_cost * sum(n for _, n in gathers), survey.cost(Block((), ordered, ()))
        return lost > saved and any(self.is_own(buffer) for buffer, _ in gathers)

    def path_in_row(self, access: Stmt) -> list[Atom]:
        """A ragged row or a result's, then the terms of an index that all lanes share."""
        view, *steps = access.args[:2]
        while (source := self.defs.get(view)) and isinstance(source.op, Slice):
            whole, start = source.args[:2]
            if whole not in self.defs:
                is_ragged = len(source.args) > 3 or self._is_span(source.args[2])
                is_row = (is_ragged or not whole.frozen) and view in self.varying
                is_row &= source in self.body.stmts
                return [view, *steps] if is_row and self.varying.isdisjoint(steps) else []
            view, steps = whole, [start, *steps]
        return []

    def tallies_a_shared_table(self, inner: Stmt) -> bool:
        """Whether a map only counts or tests, and every lane reads the same elements in it."""
        loads = [stmt.results[0] for stmt in walk(inner.blocks[0]) if isinstance(stmt.op, Load)]
        is_tally = inner.results and not any(element(var).is_float for var in inner.results)
        return bool(is_tally and loads) and self.varying.isdisjoint([inner.args[0], *loads])

    def strays(self) -> bool:
        """Whether most of the inner loops' reads of rows would have to be gathers."""
        gathered, ends = [], survey.loops_for_ends(self.body)
        between = tuple(stmt for stmt in self.body.stmts if stmt not in ends)
        for access, weight in self._accesses(self.body._replace(stmts=between)):
            view, index = access.args[:2]
            is_row = view in self.varying or (index in self.varying and self._follows_start(index))
            if weight > 1 and is_row and view.frozen and not self.is_own(view):
                gathered.append(not self.path_in_row(access))
        return 2 * sum(gathered) > len(gathered)

    def _follows_start(self, index: Atom) -> bool:
        """Whether this counts on from where a row starts, as the place of a string's byte does."""
        source = self.defs.get(index)
        if source and source.op == Prim("add"):
            return self._follows_start(source.args[0]) or self._is_span(source.args[1])
        return self._is_span(index)

    def _is_span(self, atom: Atom) -> bool:
        return atom in self.defs and isinstance(self.defs[atom].op, Span)

    def irregular_buffers(self) -> set[Atom]:
        """The groups of own buffers that cannot be interleaved."""
        group, found = self.group, set(self.resized.difference(self.own))
        if not self.own:
            return found
        found.update(map(group, free_vars(Stmt(Map(), (), (self.body,), ()))))
        found.update(
            group(s.results[0]) for s in self.allocations if self.bounds(s.args[0]) is None
        )
        found.update(root for root in self.resized if self.own[root] > 1)
        for stmt in self.stmts:
            buffers = {
                group(a) for a in (*operands(stmt), *stmt.results) if isinstance(a.type, Buffer)
            }
            if isinstance(stmt.op, If | Loop):
                found.update(self._lost_by(stmt))
            elif isinstance(stmt.op, Slice):
                found.update(buffers & self.resized)
            elif not isinstance(stmt.op, Alloc | Resize | Load | Store):
                found.update(buffers)
        return found

    def _lost_by(self, stmt: Stmt) -> Iterator[Atom]:
        """A block that some lanes have left behind must not be moved, or taken by the others."""
        inner = [s for block in stmt.blocks for s in walk(block) if isinstance(s.op, Alloc)]
        carried = stmt.blocks[0].params[1:] if isinstance(stmt.op, Loop) else stmt.results
        for var in carried:
            root = self.group(var)
            sizes = [s.args[0] for s in inner if self.group(s.results[0]) is root]
            is_steady = var not in self.varying and all(isinstance(n, Const) for n in sizes)
            if sizes and (root in self.resized or (isinstance(stmt.op, Loop) and not is_steady)):
                yield root

    def bounds(self, size: Atom) -> list[Atom] | None:
        """The spans and outside names that a size grows with. None if it may be far above them."""
        found: list[Atom] = []
        pending, seen = [size], {size}
        while pending:
            atom = pending.pop()
            if isinstance(atom, Var) and (atom not in self.defs or self._is_span(atom)):
                found.append(atom)
            elif (parts := self._grows_with(atom)) is None:
                return None
            else:
                pending += [part for part in parts if part not in seen]
                seen.update(parts)
        return found

    def _grows_with(self, size: Atom) -> Sequence[Atom] | None:
        if isinstance(size, Const):
            return () if size.value <= _MOST_OWN else None
        op, args = self.defs[size].op, self.defs[size].args
        if not isinstance(op, Prim):
            return () if isinstance(op, Loop) else None
        if op.name == "select" and args[1] is FOREVER:  # a product that may not wrap
            return args[2:]
        if op.name == "mul" and isinstance(width := args[1], Const):
            return args[:1] if self._is_span(args[0]) and width.value <= _WIDEST_ITEM else None
        return args if op.name in ("add", "sub", "min", "max", "length") else None

    def offsets_of(self, length: Atom) -> Atom | None:
        """The offsets from outside, if this is the length of their row that has the lane."""
        span = self.defs.get(length)
        if not (span and isinstance(span.op, Span) and span in self.body.stmts):
            return None
        offsets, *rows = span.args
        return offsets if rows == [self.body.params[0], ONE] and offsets not in self.defs else None


def _code_size(stmt: Stmt) -> int:
    return prims.cost(stmt.op, stmt.args) if isinstance(stmt.op, Prim) else 1


def obstacle_to_lanes(stmt: Stmt, gather_cost: int = GATHER_COST) -> str:
    """Why the iterations of this map should not each have a lane, or nothing."""
    assert isinstance(stmt.op, Map)
    if stmt.op.ordered:
        return "they add to one array, in order"
    if sum(map(_code_size, walk(stmt.blocks[0]))) > _MOST_VECTOR_CODE:
        return "it is too large to compile as vectors in good time"
    lanes = Lanes(stmt.blocks[0])
    pieces = [atoms[0] for kind, atoms in map_outputs(stmt).values() if kind == "concat"]
    if not all(map(lanes.is_own, pieces)):
        return "the length of each result is not known ahead"
    irregular = lanes.irregular_buffers()
    for inner in lanes.stmts:
        line = f" (line {inner.where.line})" if inner.where else ""
        grows = isinstance(inner.op, Map) and not FOLDS.issuperset(inner.op.outputs)
        is_odd = isinstance(inner.op, Alloc | Resize) and lanes.group(inner.results[0]) in irregular
        if grows or is_odd or isinstance(inner.op, Fill | Scan | Sort):
            return f"it makes a list or an array of no regular shape{line}"
        if isinstance(inner.op, Host):
            return f"it calls `{inner.op.name}` in Python{line}"
        if isinstance(inner.op, Call):
            return f"it calls a function that is too large to inline{line}"
    if lanes.own and lanes.scatters_much(gather_cost):
        return "they would use different places in the lists or arrays that they make"
    return ""
