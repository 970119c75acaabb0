"""IR as text. Names are numbered as they print, so equal programs print the same."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Callable, Iterator, Sequence

from serrate.ir.nodes import (
    FOREVER,
    TRUE,
    Accumulate,
    Alloc,
    Atom,
    Block,
    Call,
    Check,
    Const,
    Custom,
    Func,
    Gradient,
    Host,
    If,
    Load,
    Loop,
    Map,
    Prim,
    Stmt,
    Store,
    Var,
    outputs_of,
    walk,
)
from serrate.ir.types import BOOL, F64, I64


class _Printer:
    def __init__(self, callee: Callable[[Func], str], hints: bool = True) -> None:
        self.callee, self.hints = callee, hints
        self.names: dict[Atom, str] = {}
        self.counts = {"v": 0, "i": 0}
        self.lines: list[str] = []

    def bind(self, variables: Sequence[Var], letter: str = "v") -> list[str]:
        for var in variables:
            self.names[var] = f"{letter}{self.counts[letter]}"
            self.counts[letter] += 1
        return [self.names[var] for var in variables]

    def atom(self, atom: Atom) -> str:
        if not isinstance(atom, Const):
            return self.names.get(atom) or f"free@{id(atom):x}"
        text = repr(atom.value)
        if atom.value != atom.value:
            text += f"({struct.pack('>d', atom.value).hex()})"
        return text if atom.type in (BOOL, I64, F64) else f"{text}:{atom.type}"

    def atoms(self, atoms: Sequence[Atom]) -> str:
        return ", ".join(map(self.atom, atoms))

    def function(self, name: str, body: Block) -> str:
        taken: set[str] = set()
        for number, param in enumerate(body.params):
            hint = param.hint if self.hints and param.hint not in taken else ""
            self.names[param] = hint or f"p{number}"
            taken.add(hint)
        params = ", ".join(f"{self.names[param]}: {param.type}" for param in body.params)
        self.lines.append(f"def {name}({params}):")
        self.block(body, "  ", lambda: f"return {self.atoms(body.results)}")
        return "\n".join(self.lines) + "\n"

    def block(self, block: Block, indent: str, last: Callable[[], str] | None = None) -> None:
        for stmt in block.stmts:
            self.statement(stmt, indent)
        text = last() if last else f"yield {self.atoms(block.results)}"
        if text != "yield " or not block.stmts:
            self.lines.append(indent + text.rstrip())

    def statement(self, stmt: Stmt, indent: str) -> None:
        names = ", ".join(self.bind(stmt.results))
        start, inner = indent + (f"{names} = " if names else ""), indent + "  "
        op, args = stmt.op, stmt.args
        if not stmt.blocks:
            self.lines.append(start + self.simple(stmt))
            return
        body = stmt.blocks[0]
        if isinstance(op, If):
            self.lines.append(f"{start}if {self.atom(args[0])}:")
            self.block(body, inner)
            if stmt.blocks[1].stmts or stmt.results:
                self.lines.append(f"{indent}else:")
                self.block(stmt.blocks[1], inner)
            return
        (index,) = self.bind(body.params[:1], "i")
        trips = index if args[0] is FOREVER else f"{index} < {self.atom(args[0])}"
        if isinstance(op, Loop):
            state = [f"{n} = {self.atom(a)}" for n, a in zip(self.bind(body.params[1:]), args[1:])]
            trips += " backward" * op.backward
            self.lines.append(f"{start}loop {trips}{' with ' * bool(state)}{', '.join(state)}:")
            self.block(body, inner, lambda: self.next_trip(body.results))
            return
        assert isinstance(op, Map)
        how = " on threads" * op.threads + f" in {op.lanes} lanes" * (op.lanes > 1)
        how += " in order" * op.ordered
        self.lines.append(f"{start}map {trips}{how}:")
        outputs = outputs_of(op, body.results)
        self.block(
            body, inner, lambda: "yield " + ", ".join(f"{k}({self.atoms(a)})" for k, a in outputs)
        )

    def next_trip(self, results: Sequence[Atom]) -> str:
        go_on = "" if results[0] is TRUE else f" while {self.atom(results[0])}"
        return f"yield {self.atoms(results[1:])}{go_on}"

    def simple(self, stmt: Stmt) -> str:
        args = list(map(self.atom, stmt.args))
        match stmt.op:
            case Load():
                return f"{args[0]}[{args[1]}]"
            case Store():
                return f"{args[0]}[{args[1]}] = {' if '.join(args[2:])}"
            case Accumulate():
                return f"{args[0]}[{args[1]}] += {args[2]}"
            case Prim(name, to):
                head = f"{name}.{to}" if to else name
            case Alloc(element):
                head = f"alloc.{element}"
            case Check(failure):
                head = f"check#{failure}"
            case Gradient(func, count):
                head = f"gradient#{count} {self.callee(func)}"
            case Custom(func, rule, positions):
                head = f"call {self.callee(func)} with {self.callee(rule)}{list(positions)}"
            case Call(func):
                head = f"call {self.callee(func)}"
            case Host(number, name):
                head = f"host#{number} {name}({', '.join(str(v.type) for v in stmt.results)})"
            case op:
                head = type(op).__name__.lower()
        return f"{head} {', '.join(args)}".rstrip()


def called_by(func: Func) -> Iterator[Func]:
    return (each for stmt in walk(func.body) if isinstance(stmt.op, Call) for each in stmt.op.funcs)


def callees(func: Func, skip: Callable[[Func], bool] = lambda _: False) -> list[Func]:
    """The functions that `func` reaches, each once and after those it calls, then `func`."""
    order: dict[Func, None] = {}
    seen, pending = {func}, [(func, called_by(func))]
    while pending:
        caller, called = pending[-1]
        for callee in called:
            if callee not in seen and not skip(callee):
                seen.add(callee)
                pending.append((callee, called_by(callee)))
                break
        else:
            order[caller] = None
            pending.pop()
    return list(order)


def text(func: Func) -> str:
    """The function, then those that it calls."""
    names: dict[Func, str] = {}
    taken: dict[str, int] = {}
    for each in reversed(callees(func)):
        taken[each.name] = repeat = taken.get(each.name, 0) + 1
        names[each] = each.name if repeat == 1 else f"{each.name}.{repeat}"
    return "\n".join(_Printer(names.__getitem__).function(n, f.body) for f, n in names.items())


def digest(func: Func) -> str:
    """A hash that ignores bound names and respects free ones. Each function is hashed once."""
    if not func.digest:
        for each in callees(func, skip=lambda callee: bool(callee.digest)):
            plain = _Printer(lambda callee: callee.digest, hints=False).function("", each.body)
            each.digest = hashlib.sha256(plain.encode()).hexdigest()
    return func.digest
