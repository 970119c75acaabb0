"""The IR: a function is a list of statements, some of which hold nested blocks.

A statement applies an op to atoms and names its results. Names and statements compare by
identity, so hashing never walks the program; ops and constants compare by value.

There are no tuples, records or array shapes here. The frontend resolves those, and leaves
numbers, flat buffers and loops.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from serrate.errors import Position
from serrate.ir.types import BOOL, I64, Buffer, Scalar, Type


class Var:
    """A name, bound once. A *frozen* buffer is not written while this name is in scope."""

    __slots__ = ("frozen", "hint", "type")

    def __init__(self, type_: Type, hint: str = "", frozen: bool = False) -> None:
        self.type, self.hint, self.frozen = type_, hint, frozen

    def copy(self) -> Var:
        return Var(self.type, self.hint, self.frozen)


class Const:
    """A literal. Make one with `const`, which gives equal type and bits the same object."""

    __slots__ = ("__weakref__", "type", "value")
    __match_args__ = ("value",)
    frozen = True

    def __init__(self, value: Any, type_: Any) -> None:
        self.value = value
        self.type: Scalar = type_


Atom = Var | Const

_constants: WeakValueDictionary[tuple[Scalar, object], Const] = WeakValueDictionary()


def const(value: Any, type_: Scalar = I64) -> Const:
    """`value` in `type_`. Integers wrap and floats round."""
    if type_.is_float:
        if type_.size < 8:
            with np.errstate(over="ignore"):
                value = type_.numpy.type(value)
        value = float(value)
        bits: object = struct.pack("d", value)
    elif type_ is BOOL:
        bits = value = bool(value)
    else:
        bits = value = (int(value) - type_.low) % (1 << type_.bits) + type_.low
    found = _constants.get((type_, bits))
    if found is None:
        found = _constants[type_, bits] = Const(value, type_)
    return found


@cache
def placeholder(type_: Type) -> Const:
    """A value for a path on which it is never read: zero, or a buffer of nothing."""
    return Const(None, type_) if isinstance(type_, Buffer) else const(0, type_)


TRUE, FALSE = const(True, BOOL), const(False, BOOL)
ZERO, ONE = const(0), const(1)
FOREVER = const(I64.high)


def element(atom: Atom) -> Scalar:
    """The type of a number, or of a buffer's elements."""
    return atom.type.element if isinstance(atom.type, Buffer) else atom.type


class Block(NamedTuple):
    params: tuple[Var, ...]
    stmts: tuple[Stmt, ...]
    results: tuple[Atom, ...]


@dataclass(slots=True, eq=False)
class Stmt:
    op: Op
    args: tuple[Atom, ...]
    blocks: tuple[Block, ...]
    results: tuple[Var, ...]
    where: Position | None = None


@dataclass(eq=False)
class Func:
    """A closed block. It never writes to the buffers that it is given."""

    name: str
    body: Block
    digest: str = ""  # filled on first use by `printer.digest`

    def __repr__(self) -> str:
        """Not the body, which would write out a callee again for each call."""
        return f"<Func {self.name}>"


def walk(block: Block) -> Iterator[Stmt]:
    """Every statement at any depth, each before those nested in it."""
    pending = list(reversed(block.stmts))
    while pending:
        stmt = pending.pop()
        yield stmt
        for inner in reversed(stmt.blocks):
            pending += reversed(inner.stmts)


def operands(stmt: Stmt) -> list[Atom]:
    """What this statement reads itself, or has its blocks yield."""
    return [*stmt.args, *(atom for block in stmt.blocks for atom in block.results)]


def free_vars(stmt: Stmt) -> list[Var]:
    """The names that a statement reads and does not bind, in order of first use."""
    if not stmt.blocks:
        return [atom for atom in stmt.args if isinstance(atom, Var)]
    used: dict[Atom, None] = {}
    bound: set[Var] = set()
    for inner in walk(Block((), (stmt,), ())):
        used.update(dict.fromkeys(operands(inner)))
        bound.update(inner.results, *(block.params for block in inner.blocks))
    return [atom for atom in used if isinstance(atom, Var) and atom not in bound]


# ---- Ops ----


class Op:
    """What a statement does. Each docstring starts with its operands."""


@dataclass(frozen=True, slots=True)
class Prim(Op):
    """`(a, ...)`: scalar arithmetic, as `prims.py` defines it. It never fails, so it may move."""

    name: str
    to: Scalar | None = None  # the result type of `cast` and `bitcast`


@dataclass(frozen=True, slots=True)
class Check(Op):
    """`(ok, *details)`: unless `ok`, the program stops with the numbered failure."""

    failure: int


@dataclass(frozen=True, slots=True)
class Fence(Op):
    """`()`: what follows relies on the checks inside the maps before it, so those stay before."""


UNNAMED = -1  # the failure of a check that says only that something went wrong
REPEATED = -2  # that of a check that has held before, and fails only if an input has since changed
UNEVEN = -3  # that of a check that the rows suit their schedule, so that other code must run


@dataclass(frozen=True, slots=True)
class Alloc(Op):
    """`(length)`: a new buffer, with undefined contents."""

    element: Scalar


@dataclass(frozen=True, slots=True)
class Resize(Op):
    """`(buffer, length)`: an allocated buffer, grown if it is shorter. The old name is spent."""


@dataclass(frozen=True, slots=True)
class Load(Op):
    """`(buffer, index)`. The index is in range: a check before it, or its loop, sees to that."""


class Write(Op):
    """An op that changes its first operand."""


@dataclass(frozen=True, slots=True)
class Store(Write):
    """`(buffer, index, value[, condition])`. With a false condition the index may be anything."""


@dataclass(frozen=True, slots=True)
class Accumulate(Write):
    """`(buffer, index, value)`: adds to an element. The iterations of a map may share the element.

    Scheduling fixes the order of their additions, which never depends on the number of threads.
    """


@dataclass(frozen=True, slots=True)
class Size(Op):
    """`(buffer)`: how many elements it has. `passes/sizes.py` leaves this only on parameters."""


@dataclass(frozen=True, slots=True)
class Address(Op):
    """`(buffer)`: where it starts, as an int64. It may decide the speed, but never a result."""


@dataclass(frozen=True, slots=True)
class Grow(Write):
    """`(buffer, length)`: a `Resize` that keeps the name and its views, for passes to use."""


@dataclass(frozen=True, slots=True)
class Slice(Op):
    """`(buffer, start, length[, i])`: a view.

    With `i` it also promises that if a `Map` joined the buffer from pieces, this is piece `i`.
    That promise is what lets fusion see through ragged rows.
    """


@dataclass(frozen=True, slots=True)
class Span(Op):
    """`(offsets, first, count)`: `offsets[first + count] - offsets[first]`.

    Offsets start at 0 and never decrease, so this is the total length of `count` rows.
    """


@dataclass(frozen=True, slots=True)
class If(Op):
    """`(condition)`: the results of the first block if it holds, else of the second."""


@dataclass(frozen=True, slots=True)
class Loop(Op):
    """`(count, *state)`: trips in order. The block takes `(i, *state)` to `(go_on, *state)`.

    It ends after `count` trips, none if that is negative, or after a trip that does not go on.
    A `while` loop has the count `FOREVER`. One that runs `backward` counts down to 0, and always
    goes on.
    """

    backward: bool = False


# What a `Map` can make of the values that its iterations yield, and how many each yields for it.
OUTPUTS = {
    "each": 1,  # (value): a buffer of them all
    "keep": 2,  # (value, condition): a buffer of those whose condition holds
    "concat": 2,  # (buffer, length): the pieces, end to end
    "offsets": 1,  # (length): 0, then the running totals
    "count": 1,  # (condition): how many hold
    "add": 1,  # (value): the sum, of floats in the one order that `prims.ordered_sum` defines
    "mul": 1,  # integers only, since this and the following have no order
    "min": 1,  # NaN wins, and -0.0 is less than 0.0
    "max": 1,
    "and": 1,
    "or": 1,
}
FOLDS = frozenset({"count", "add", "mul", "min", "max", "and", "or"})


@dataclass(frozen=True, slots=True)
class Map(Op):
    """`(count)`: runs its block for each `0 <= i < count` and collects what it yields.

    Iterations are independent and may run in any order. Of several failures, the lowest `i` is
    the one reported. Scheduling sets how many run at once, in `lanes` or on `threads`, and marks
    as `ordered` a map whose iterations may accumulate into one element.
    """

    outputs: tuple[str, ...] = ()
    lanes: int = 1
    threads: bool = False
    short: bool = False  # a hint that `count` seldom exceeds `lanes`
    ordered: bool = False
    reach: int = 0  # how many elements ahead the lanes should prefetch their rows


@dataclass(frozen=True, slots=True)
class Call(Op):
    """`(*args)`: the results of another function."""

    func: Func

    @property
    def funcs(self) -> tuple[Func, ...]:
        return (self.func,)


@dataclass(frozen=True, slots=True)
class Gradient(Call):
    """`(*args)`: a call's results, then the gradients of the first by the first `count` arguments.

    The function's next `count` results are the numbers of elements in those arguments.
    """

    count: int


@dataclass(frozen=True, slots=True)
class Custom(Call):
    """`(*args)`: a call that brings its own derivative, for the arguments at `positions`.

    The `rule` takes the arguments, the results, and a cotangent for each result of floats. It
    returns a cotangent and its number of elements for each of those arguments.
    """

    rule: Func
    positions: tuple[int, ...]

    @property
    def funcs(self) -> tuple[Func, ...]:
        return self.func, self.rule


@dataclass(frozen=True, slots=True)
class Host(Op):
    """`(*args)`: the results of a Python function. Each buffer's length follows it.

    The function takes the run's context, then the numbers and buffers. It changes none of them, but
    it may raise, which stops the program. Its buffers are copied. Machine code knows it by number.
    """

    number: int
    name: str
    function: Callable[..., Sequence[Any]]


@dataclass(frozen=True, slots=True)
class Fill(Write):
    """`(buffer, start, length, value)`: like stores, but may spoil the elements after them.

    Every allocation ends in slack for this, so a short run is a single unmasked vector store.
    """


@dataclass(frozen=True, slots=True)
class Scan(Write):
    """`(buffer, length)`: replaces each int64 by the total up to and including it."""


@dataclass(frozen=True, slots=True)
class Sort(Write):
    """`(target, source, length)`: writes the int32s or int64s of another buffer in rising order.

    If `numbered`, each is first increased by its position.
    """

    numbered: bool = False


@dataclass(frozen=True, slots=True)
class Threads(Op):
    """`()`: how many threads there are."""


class Output(NamedTuple):
    """One output of a `Map`, with the atoms that an iteration yields for it."""

    kind: str
    atoms: tuple[Atom, ...]

    @property
    def type(self) -> Type:
        if self.kind in FOLDS:
            return I64 if self.kind == "count" else self.atoms[0].type
        return element(self.atoms[0]).buffer


def outputs_of(op: Op, yielded: Sequence[Atom]) -> list[Output]:
    assert isinstance(op, Map)
    atoms = iter(yielded)
    return [Output(kind, tuple(next(atoms) for _ in range(OUTPUTS[kind]))) for kind in op.outputs]


def map_outputs(stmt: Stmt) -> dict[Var, Output]:
    """Each result of a `Map`, with the output that it names."""
    return dict(zip(stmt.results, outputs_of(stmt.op, stmt.blocks[0].results)))
