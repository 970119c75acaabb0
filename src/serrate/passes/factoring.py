"""Algebra on the sums of the way back, which unlike the user's own code may be rearranged.

What does not change along a row is taken out of a sum, so the sum no longer waits for it and joins
an earlier pass. Terms that then cancel are dropped, as all those for softmax's maximum do.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import dropwhile
from typing import NamedTuple

from serrate.ir.builder import Scope, map_statement
from serrate.ir.nodes import (
    Atom,
    Block,
    Const,
    Func,
    Load,
    Map,
    Output,
    Prim,
    Stmt,
    Var,
    const,
    element,
    map_outputs,
    walk,
)
from serrate.passes.rewrite import Rewriter

_MOST_SUMS, _MOST_TERMS, _MOST_DEPTH = 2, 8, 6


class _Product(NamedTuple):
    sign: int
    factors: tuple[Atom, ...]  # the cotangent first: a zero cancels all that follows it


# For each product of powers of atoms, its coefficient.
_Polynomial = dict[frozenset[tuple[Atom, int]], float]


class _Factoring(Rewriter):
    def __init__(self) -> None:
        super().__init__({Map: [_factored_sums], Prim: [_cancelled]})
        self.formulas: dict[Atom, _Polynomial] = {}  # of the sums made here, and what follows

    def products(self, atom: Atom, is_cotangent: bool = True, depth: int = 0) -> list[_Product]:
        """A term of the present map's sum, as a sum of products."""
        name, args = self.prim_of(atom)
        if self.depth(atom) >= len(self.scopes) and depth < _MOST_DEPTH:
            if name == "neg":
                return [_Product(-s, f) for s, f in self.products(args[0], is_cotangent, depth + 1)]
            if name == "add" and is_cotangent:
                both = [p for arg in args for p in self.products(arg, True, depth + 1)]
                return both if len(both) <= _MOST_SUMS else [_Product(1, (atom,))]
            if name == "scale" or (name == "mul" and not is_cotangent):
                ((sign, last),) = self.products(args[1], False, depth + 1)
                firsts = self.products(args[0], is_cotangent, depth + 1)
                return [_Product(sign * s, (*factors, *last)) for s, factors in firsts]
        return [_Product(1, (atom,))]

    def polynomial(self, atom: Atom, depth: int = 0) -> _Polynomial:
        name, args = self.prim_of(atom)
        if atom in self.formulas:
            return self.formulas[atom]
        if isinstance(atom, Const):
            return {frozenset(): atom.value}
        if name == "div" and args[0] is const(1, element(atom)):
            return {frozenset({(args[1], -1)}): 1.0}
        if name in ("scale", "neg") and depth < _MOST_DEPTH:
            parts = [self.polynomial(arg, depth + 1) for arg in args]
            return reduce(_times, parts, {frozenset(): -1.0 if name == "neg" else 1.0})
        return {frozenset({(atom, 1)}): 1.0}


def _times(a: _Polynomial, b: _Polynomial) -> _Polynomial:
    def product(x: frozenset[tuple[Atom, int]], y: frozenset[tuple[Atom, int]]) -> _Polynomial:
        powers = Counter(dict(x))
        powers.update(dict(y))
        return {frozenset(pair for pair in powers.items() if pair[1]): a[x] * b[y]}

    return reduce(_plus, (product(x, y) for x in a for y in b), {})


def _plus(a: _Polynomial, b: _Polynomial) -> _Polynomial:
    return {key: total for key in a | b if (total := a.get(key, 0) + b.get(key, 0))}


def _known(r: _Factoring, atom: Atom, formula: _Polynomial) -> Atom:
    if not formula:
        return const(0, element(atom))
    r.formulas |= {atom: formula} if len(formula) <= _MOST_TERMS else {}
    return atom


def _cancelled(stmt: Stmt, r: _Factoring) -> Sequence[Atom] | None:
    if stmt.op != Prim("add") or r.formulas.keys().isdisjoint(stmt.args):
        return None
    return [_known(r, r.add(*stmt.args), _plus(*map(r.polynomial, stmt.args)))]


def _factored_sums(stmt: Stmt, r: _Factoring) -> Sequence[Atom] | None:
    body, outputs = stmt.blocks[0], map_outputs(stmt)

    def varies(atom: Atom) -> bool:
        return r.depth(atom) >= len(r.scopes)

    def is_worthwhile(products: list[_Product]) -> bool:
        has_constants = all(not all(map(varies, factors)) for _, factors in products)
        return has_constants and len(products) <= _MOST_SUMS and len(products[0].factors) > 1

    sums = {var: r.products(atoms[0]) for var, (kind, atoms) in outputs.items() if kind == "add"}
    sums = {var: products for var, products in sums.items() if is_worthwhile(products)}
    if not sums:
        return None
    scope = Scope(body.params, stmts=list(body.stmts))
    rest = {var: output for var, output in outputs.items() if var not in sums}

    def scaled(first: Atom, factors: Sequence[Atom]) -> Atom:
        return reduce(lambda a, b: r.prim("scale", a, b), factors, first)

    def total(factors: Sequence[Atom], like: Var) -> Atom:
        """The sum of the product of what varies. Equal sums are made once."""
        buffers = tuple(_buffer_of(r, factor, body) or factor for factor in factors)
        key = (Map, stmt.args[0], like.type, buffers)
        found = r.table.get(key) or (_sum_of(r, buffers[0], stmt) if len(buffers) == 1 else None)
        if found is None:
            with r.inside(scope):
                term = scaled(const(1, element(like)), factors)
            rest[found := like.copy()] = Output("add", (term,))
        r.remember(key, found)
        return found

    totals = {v: [total([*filter(varies, f)], v) for _, f in each] for v, each in sums.items()}
    r.append(map_statement(stmt.args[0], scope, [*rest.values()], stmt.where, stmt.op, [*rest]))

    def value(product: _Product, summed: Atom) -> tuple[Atom, _Polynomial]:
        fixed = [factor for factor in product.factors if not varies(factor)]
        found = r.mul(scaled(summed, fixed), product.sign)
        # A zero that came before something that varies must cancel the sum, even a NaN.
        up_to_last = dropwhile(fixed.__contains__, reversed(product.factors))
        for factor in filter(fixed.__contains__, up_to_last):
            found = r.select(r.prim("eq", factor, 0), 0, found)
        parts = map(r.polynomial, (summed, *fixed))
        return found, reduce(_times, parts, {frozenset(): float(product.sign)})

    def result(var: Var) -> Atom:
        atoms, formulas = zip(*map(value, sums[var], totals[var]))
        return _known(r, reduce(r.add, atoms), reduce(_plus, formulas))

    return [result(var) if var in sums else var for var in stmt.results]


def _buffer_of(r: _Factoring, atom: Atom, body: Block) -> Atom | None:
    """The buffer from outside of which `atom` is the iteration's own element."""
    source = r.defs.get(atom)
    if not (source and isinstance(source.op, Load) and source.args[1:] == body.params):
        return None
    buffer = source.args[0]
    return buffer if buffer.frozen and r.depth(buffer) < len(r.scopes) else None


def _sum_of(r: _Factoring, buffer: Atom, reader: Stmt) -> Atom | None:
    """The sum of a buffer's elements, if the map that made them also added them up."""
    source = r.defs.get(buffer)
    if not (source and isinstance(source.op, Map) and source.args == reader.args):
        return None
    names = {output: var for var, output in map_outputs(source).items()}
    made = next(output for var, output in map_outputs(source).items() if var is buffer)
    return names.get(Output("add", made.atoms)) if made.kind == "each" else None


def is_way_back(func: Func) -> bool:
    return any(stmt.op == Prim("scale") for stmt in walk(func.body))


def factor_sums(func: Func) -> Func:
    return _Factoring().run(func)
