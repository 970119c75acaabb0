"""The way back. Each block runs forward again, and then its statements are reversed in turn."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from serrate.ir.builder import Scope, map_statement
from serrate.ir.nodes import (
    TRUE,
    ZERO,
    Accumulate,
    Atom,
    Block,
    Call,
    Custom,
    If,
    Load,
    Loop,
    Map,
    Output,
    Prim,
    Slice,
    Stmt,
    Store,
    Var,
    const,
    element,
    map_outputs,
)
from serrate.ir.types import I64, Buffer
from serrate.passes import survey
from serrate.passes.derivatives import deferral, patterns
from serrate.passes.derivatives.cotangents import Element, Level, Place, Run
from serrate.passes.derivatives.forward import Forward, Step
from serrate.passes.derivatives.partials import PARTIALS, Term, is_extreme
from serrate.passes.derivatives.tapes import Past, Recalled

Seed = Callable[[], None]  # gives cotangents to what a block yields
Parts = list[Atom]  # a number's cotangent, or buffers that add up to a buffer's; or nothing
Known = Callable[[Atom], Mapping[Atom, Atom]]  # from an iteration, the values that it kept


def _nothing_known(_: Atom) -> Mapping[Atom, Atom]:
    return {}


class Reversal(Forward):
    # ---- Blocks ----

    def open_level(self, block: Block, args: Sequence[Atom]) -> Level:
        self.levels.append(level := Level(len(self.scopes) - 1))
        self.values.update(zip(block.params, args))
        self.homes |= dict.fromkeys(block.params, level)
        return level

    def sweep(self, block: Block, seed: Seed, known: Mapping[Atom, Atom] = {}) -> None:
        steps = self.run_forward(block, known)
        seed()
        for step in reversed(steps):
            if self.is_active(step.stmt):
                self.where = step.stmt.where
                self._flush_roots([step.stmt])
                self._reverse(step)

    def _close_level(self, block: Block) -> dict[Place, Atom]:
        """The cotangents of the numbers and elements from outside, which the caller passes on."""
        self._flush_roots(block.stmts)
        self.flush_runs(lambda _: True)
        return self.levels.pop().numbers

    def _flush_roots(self, stmts: Sequence[Stmt]) -> None:
        if written := self.roots_written(stmts):
            self.flush(lambda buffer: self.root(buffer) in written)

    def take(self, var: Var) -> Parts:
        if isinstance(var.type, Buffer):
            return self.take_parts(var)
        return [found] if (found := self.take_number(var)) else []

    def take_one(self, var: Var) -> Atom:
        parts = self.take(var)
        if isinstance(var.type, Buffer):
            return self.as_one(var, parts)
        return parts[0] if parts else const(0, var.type)

    def _give_all(self, atoms: Sequence[Atom], cotangents: Sequence[Parts]) -> None:
        for atom, parts in zip(atoms, cotangents):
            if isinstance(atom.type, Buffer):
                self.give_whole(atom, parts)
            elif parts:
                self.give(atom, *parts)

    def _passing(self, place: Place) -> Place | None:
        """What `place` is to the code around the current scope, if it means the same there."""
        if not isinstance(place, Element):
            return place
        is_outer = self.depth(place.position) < len(self.scopes) - 1
        return place._replace(sure=False) if is_outer else None

    # ---- Simple statements ----

    def _reverse(self, step: Step) -> None:
        stmt, op = step.stmt, step.stmt.op
        op = op.read if isinstance(op, Recalled) else op.write if isinstance(op, Past) else op
        if isinstance(op, Prim):
            self._prim(op, stmt)
        elif isinstance(op, Load):
            for cotangent in self.take(stmt.results[0]):
                self.give(Element(stmt.args[0], self.value(stmt.args[1])), cotangent)
        elif isinstance(op, Store):
            self._store(*stmt.args)
        elif isinstance(op, Accumulate):
            self.give(stmt.args[2], self.load(self.target(stmt.args[0]), self.value(stmt.args[1])))
        elif isinstance(op, Slice):
            self._slice(stmt)
        elif isinstance(op, Custom):
            self._custom(op, stmt)
        elif isinstance(op, If):
            self._branch(step)
        elif isinstance(op, Map):
            self._map(step)
        elif isinstance(op, Loop):
            folds = patterns.as_folds(stmt)
            self._folds(stmt, folds) if folds else self._loop(step)
        else:
            for var in stmt.results:  # new memory, whose contents came from nowhere
                self.forget(var)

    def _prim(self, op: Prim, stmt: Stmt) -> None:
        for cotangent in self.take(stmt.results[0]):
            atoms = (cotangent, *map(self.value, (*stmt.results, *stmt.args)))
            terms = [Term(self, atom) for atom in atoms]
            for arg, rule in zip(stmt.args, PARTIALS[op.name]):
                if rule and arg in self.active:
                    self.give(arg, rule(*terms).atom)

    def _store(self, buffer: Atom, index: Atom, value: Atom, condition: Atom = TRUE) -> None:
        target, index, zero = self.target(buffer), self.value(index), const(0, element(value))

        def take() -> list[Atom]:
            cotangent = self.load(target, index)
            if buffer not in self.stored_once:  # what was overwritten had no effect from here on
                self.store(target, index, zero)
            return [cotangent]

        self.give(value, *self.branch(self.value(condition), take, lambda: [zero]))

    def _slice(self, stmt: Stmt) -> None:
        level, view, parent = self.levels[-1], stmt.results[0], stmt.args[0]
        if view in level.pieces:
            parts = self.take_parts(view)
            level.pieces[view] = self.as_one(view, parts) if parts else None
            return
        start = self.value(stmt.args[1])
        for place, cotangent in self.take_elements(lambda buffer: buffer is view):
            self.give(Element(parent, self.add(start, place.position), place.sure), cotangent)
        for values, first, length, sure in level.runs.pop(view, ()):
            source = self.defs.get(values)
            # The pieces that a map joined are not those of the parent, so fusion must not see them.
            if not (source and isinstance(source.op, Map)) or "concat" in source.op.outputs:
                values = self.slice(values, ZERO, length)
            self.give_run(parent, Run(values, self.add(start, first), length, sure))

    def _custom(self, op: Custom, stmt: Stmt) -> None:
        cotangents = [self.take_one(var) for var in stmt.results if element(var).is_float]
        args = [*map(self.value, (*stmt.args, *stmt.results)), *cotangents]
        found = self.emit(Call(op.rule), args, [atom.type for atom in op.rule.body.results])
        for k, cotangent, size in zip(op.positions, found[::2], found[1::2]):
            if isinstance(cotangent.type, Buffer):
                self.give_run(stmt.args[k], Run(self.slice(cotangent, ZERO, size), ZERO, size))
            else:
                self.give(stmt.args[k], cotangent)

    # ---- Branches ----

    def _deferred(self, step: Step, cotangents: Sequence[Parts]) -> tuple[Stmt, Stmt] | None:
        """The step's forward statement and its copy, if the way back is likely to replace them."""
        needed = [atom for parts in cotangents for atom in parts]
        if step.movable and step.movable[1] in (stmts := self.scopes[-1].stmts):
            return (
                None
                if deferral.dependents(stmts, step.movable[1], needed) is None
                else step.movable
            )
        return None

    def _yielded(
        self, block: Block, atoms: Sequence[Atom], results: Sequence[Var]
    ) -> dict[Atom, Atom]:
        """For each costly value of a block that became one of its statement's results, that."""
        costly = self.keeping.of(block)
        pairs = zip(atoms, results)
        return {a: self.value(var) for a, var in pairs if a in costly and var not in self.written}

    def _branch(self, step: Step) -> None:
        stmt, condition = step.stmt, self.value(step.stmt.args[0])
        cotangents = [self.take(var) for var in stmt.results]
        deferred = self._deferred(step, cotangents)
        arms: list[tuple[Scope, list[Atom], dict[Place, Atom]]] = []
        for holds, arm in zip((True, False), stmt.blocks):
            known = {} if deferred else self._yielded(arm, arm.results, stmt.results)
            with self.again(arm, bool(deferred)), self.inside(Scope()) as scope:
                self.assume(condition, holds)
                self.open_level(arm, ())
                self.sweep(arm, partial(self._give_all, arm.results, cotangents), known)
                passed: dict[Place, Atom] = {}
                for place, cotangent in self._close_level(arm).items():
                    if outer := self._passing(place):
                        passed[outer] = (
                            self.add(passed[outer], cotangent) if outer in passed else cotangent
                        )
                    elif isinstance(place, Element):
                        self.accumulate(place, cotangent)
                arms.append((scope, list(map(self.value, arm.results if deferred else ())), passed))
        places = arms[0][2] | arms[1][2]
        zeros = {place: const(0, element(cotangent)) for place, cotangent in places.items()}
        blocks = [scope.block([*own, *(zeros | passed).values()]) for scope, own, passed in arms]
        self.where = stmt.where
        results = self.emit(If(), [condition], [atom.type for atom in blocks[0].results], blocks)
        if deferred:
            deferral.defer(self.scopes[-1].stmts, deferred[1])
        for place, cotangent in zip(places, results[len(arms[0][1]) :]):
            self.give(place, cotangent)

    # ---- Maps ----

    def _map(self, step: Step) -> None:
        stmt, body, count = step.stmt, step.stmt.blocks[0], self.value(step.stmt.args[0])
        outputs = map_outputs(stmt)
        cotangents = {var: self.take(var) for var in stmt.results}
        whole = {var: out for var, out in outputs.items() if out.kind in ("each", "concat")}
        kept = self._yielded(body, [out.atoms[0] for out in whole.values()], list(whole))

        def known(i: Atom) -> dict[Atom, Atom]:
            found: dict[Atom, Atom] = {}
            for var, (kind, (atom, *_)) in whole.items():
                if kept.get(atom) is self.value(var) and kind == "each":
                    found[atom] = self.load(kept[atom], i)
                elif kept.get(atom) is self.value(var):
                    start, stop = (
                        step.starts[var](self, self.value, j) for j in (i, self.add(i, 1))
                    )
                    found[atom] = self.slice(kept[atom], start, self.sub(stop, start))
            return found

        for var, (kind, atoms) in outputs.items():
            if kind in ("min", "max") and cotangents[var]:
                ties = self._ties(count, body, atoms[0], self.value(var), known)
                cotangents[var] = [self.prim("div", cotangents[var][0], ties)]
        deferred = self._deferred(step, list(cotangents.values()))

        def seed(i: Atom) -> None:
            for var, parts in cotangents.items():
                if parts:
                    self._seed(var, outputs[var], parts, step, i)

        self._iterations(count, body, seed, _nothing_known if deferred else known, deferred)

    def _ties(self, count: Atom, body: Block, term: Atom, extreme: Atom, known: Known) -> Atom:
        """How many iterations gave the `extreme`, which they share equally."""

        def is_tie(i: Atom) -> list[Output]:
            self.values[body.params[0]], found = i, known(i)
            for stmt in body.stmts:
                self.compute(stmt, found)
            return [Output("count", (is_extreme(self, self.value(term), extreme),))]

        with self.again(body):
            return self.cast(self.map(count, is_tie)[0], element(extreme))

    def _seed(self, result: Var, output: Output, parts: Parts, step: Step, i: Atom) -> None:
        """Give iteration `i` its share of the cotangent of a map's `result`."""
        kind, (yielded, *rest) = output
        zero = const(0, element(result))
        if kind == "each":
            self.give(yielded, self.item_of(result, parts, i))
        elif kind == "concat":
            start, length = step.starts[result](self, self.value, i), self.value(rest[0])
            for part in parts:
                self.give_run(yielded, Run(self.slice(part, start, length, i), ZERO, length))
        elif kind == "keep":
            start = step.starts[result](self, self.value, i)
            item = partial(self.item_of, result, parts, start)
            self.give(yielded, *self.branch(self.value(rest[0]), lambda: [item()], lambda: [zero]))
        else:
            self._seed_fold(kind, yielded, result, parts[0])

    def _seed_fold(self, kind: str, term: Atom, result: Atom, share: Atom) -> None:
        if kind != "add":
            share = self.select(is_extreme(self, self.value(term), self.value(result)), share, 0.0)
        self.give(term, share)

    def _iterations(
        self,
        count: Atom,
        body: Block,
        seed: Callable[[Atom], None],
        known: Known = _nothing_known,
        deferred: tuple[Stmt, Stmt] | None = None,
    ) -> None:
        """Reverse independent iterations, with a map that yields what they give to the outside."""
        where, written = self.where, self.roots_written(body.stmts)
        crosswise = [] if written else patterns.crosswise_sums(body)
        outputs: list[tuple[Output, Callable[[Atom], None]]] = []
        sums: dict[Atom, Atom] = {}  # for each result of a crosswise sum, its cotangents
        scope = Scope((i := Var(I64, "i"),), repeats=True)
        with self.again(body, bool(deferred)), self.inside(scope):
            level = self.open_level(body, [i])
            level.pieces = dict.fromkeys(
                patterns.own_pieces(body, lambda buffer: self.root(buffer) not in written)
            )
            level.set_aside = {var: None for each in crosswise for var in each.loop.results}
            self.sweep(body, partial(seed, i), known(i))
            for place, cotangent in self._close_level(body).items():
                if outer := self._passing(place):
                    outputs.append((Output("add", (cotangent,)), partial(self.give, outer)))
                    continue
                assert isinstance(place, Element)
                start = patterns.offset_from(self, place.position, i)
                if start and self.owner_level(place.buffer) is self.levels[-1]:
                    give = partial(self._give_run, place.buffer, start, count, place.sure)
                    outputs.append((Output("each", (cotangent,)), give))
                else:
                    self.accumulate(place, cotangent)
            for view, piece in level.pieces.items():
                if piece:
                    give = partial(self._give_pieces, body, view, count)
                    outputs.append((Output("concat", (piece, self.size_of(view))), give))
            for var, term in level.set_aside.items():
                if term:
                    outputs.append((Output("each", (term,)), partial(sums.__setitem__, var)))
            again = list(map_outputs(deferred[0]).values()) if deferred else []
            again = [Output(kind, tuple(map(self.value, atoms))) for kind, atoms in again]
        self.where = where
        results = self.append(map_statement(count, scope, again + [o for o, _ in outputs], where))
        if deferred:
            deferral.defer(self.scopes[-1].stmts, deferred[1])
        for (_, use), result in zip(outputs, results[len(again) :]):
            use(result)
        for each in crosswise:
            self._crosswise(each, count, sums)

    def _give_run(self, buffer: Atom, start: Atom, count: Atom, sure: bool, values: Atom) -> None:
        self.give_run(buffer, Run(values, start, count, sure))

    def _give_pieces(self, body: Block, view: Atom, count: Atom, values: Atom) -> None:
        parent, start = self.sources[view].args[:2]
        (length,) = self.evaluate(survey.leading_to(body, start), [count])
        self.give_run(parent, Run(values, ZERO, length))

    def _crosswise(self, nest: patterns.Crosswise, count: Atom, sums: dict[Atom, Atom]) -> None:
        """Reverse the sum of each term times its cotangent, with the two loops exchanged."""
        stmts, products = list(nest.inner.stmts), []
        for result, term in zip(nest.loop.results, nest.inner.results):
            if result in sums and term in self.active:
                weight, product = Var(term.type), Var(term.type)
                stmts.append(Stmt(Load(), (sums[result], *nest.inner.params), (), (weight,)))
                stmts.append(Stmt(Prim("mul"), (weight, term), (), (product,)))
                products.append(product)
        totals = tuple(product.copy() for product in products)
        self.active.update(products, totals)
        inner = Block(nest.inner.params, tuple(stmts), tuple(products))
        summing = Stmt(Map(("add",) * len(totals)), (count,), (inner,), totals, nest.loop.where)

        def seed(_: Atom) -> None:
            for total in totals:
                self.give(total, const(1, element(total)))

        trips = self.trips_of(nest.loop)
        self._iterations(trips, nest.outer._replace(stmts=(*nest.outer.stmts, summing)), seed)

    # ---- Loops ----

    def _folds(self, loop: Stmt, folds: patterns.Folds) -> None:
        count, set_aside = self.trips_of(loop), self.levels[-1].set_aside
        seeds = []
        for kind, term, first, result in zip(
            folds.kinds, folds.body.results, loop.args[1:], loop.results
        ):
            for share in self.take(result):
                if kind != "add":
                    extreme = self.value(result)
                    is_first = self.cast(
                        is_extreme(self, self.value(first), extreme), element(share)
                    )
                    ties = self.add(
                        self._ties(count, folds.body, term, extreme, _nothing_known), is_first
                    )
                    share = self.prim("div", share, ties)
                self._seed_fold(kind, first, result, share)
                if result in set_aside:
                    set_aside[result] = share
                else:
                    seeds.append((kind, term, result, share))

        def seed(_: Atom) -> None:
            for each in seeds:
                self._seed_fold(*each)

        if seeds:
            self._iterations(count, folds.body, seed)

    def _loop(self, step: Step) -> None:
        stmt, body, outer = step.stmt, step.stmt.blocks[0], self.levels[-1]
        assert isinstance(stmt.op, Loop)
        trips = self.value(step.trips)
        slots = [k for k, param in enumerate(body.params[1:]) if param in self.active]
        state = [self.take_one(stmt.results[k]) for k in slots]
        carried, i = [Var(atom.type) for atom in state], Var(I64, "i")
        totals: list[Place] = []
        rows: list[tuple[Atom, Atom]] = []
        with self.again(body), self.inside(Scope((i, *carried), repeats=True)) as scope:
            known = {atom: read(self, self.value, i) for atom, read in step.readers.items()}
            level = self.open_level(body, [i, *(known[param] for param in body.params[1:])])
            for param in body.params[1:]:
                if isinstance(param.type, Buffer):
                    level.sizes[param] = self.defs[known[param]].args[2]
            yielded = [body.results[1 + k] for k in slots]
            self.sweep(body, partial(self._give_all, yielded, [[var] for var in carried]), known)
            results = [self.take_one(body.params[1 + k]) for k in slots]
            for place, cotangent in self._close_level(body).items():
                if passed := self._passing(place):
                    scope.params += (total := Var(cotangent.type),)
                    self.depths[total] = level.depth
                    totals.append(passed)
                    state.append(const(0, element(total)))
                    results.append(self.add(total, cotangent))
                elif isinstance(place, Element) and self._covers(place, i, trips):
                    with self.emitting_at(outer):
                        values = self.alloc(element(cotangent), self.size_of(place.buffer))
                    self.store(values, i, cotangent)
                    rows.append((place.buffer, values))
                elif isinstance(place, Element):
                    self.accumulate(place, cotangent)
        self.where, types = stmt.where, [atom.type for atom in state]
        op, block = Loop(backward=not stmt.op.backward), scope.block([TRUE, *results])
        final = self.emit(op, [trips, *state], types, [block])
        self._give_all([stmt.args[1 + k] for k in slots], [[var] for var in final])
        for place, cotangent in zip(totals, final[len(slots) :]):
            self.give(place, cotangent)
        for row, cotangent in rows:
            self.give_whole(row, [cotangent])

    def _covers(self, place: Element, i: Atom, trips: Atom) -> bool:
        """Whether a loop reads all of a row in turn, and so can write the row's whole cotangent."""
        row, level = place.buffer, self.levels[-1]
        is_own = self.homes[row] is level and (row in level.pieces or not self.parent(row))
        return is_own and place.position is i and self.same_length(trips, self.size_of(row))
