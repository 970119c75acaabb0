"""Evaluates expressions, with one short method for each kind of node."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from serrate.errors import Position, Refusal
from serrate.frontend import dicts, iteration, messages, objects, operators, subscripts
from serrate.frontend.attempt import current_attempt
from serrate.frontend.frames import Frame, Function
from serrate.frontend.iteration import Generator, for_each, items_of
from serrate.frontend.library.variadic import VARIADIC
from serrate.frontend.natives import call, from_python
from serrate.frontend.operators import truth
from serrate.frontend.source import Definition, folded_set
from serrate.ir.nodes import Atom, Const
from serrate.staged import control, lists, sequences
from serrate.staged.control import branch, check, narrow, split
from serrate.staged.numbers import static
from serrate.staged.stage import current
from serrate.staged.values import DEAD, Num, Ref, Slot, Union, Value, clock, number

BINARY: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "shr",
    ast.MatMult: "matmul",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_UNARY: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "not"}


class Expressions:
    def __init__(self, frame: Frame) -> None:
        self.frame, self.s = frame, current()
        self.syntax, self.is_library = frame.function.syntax, frame.function.is_library
        self.discarded: ast.expr | None = None  # the expression that is a whole statement
        self.stored: ast.expr | None = None  # the expression whose value is being assigned

    def at(self, node: Any) -> None:
        """What happens next is reported here. Library code is reported where the user called it."""
        self.s.node = node
        if not self.is_library:
            stop = node.end_col_offset if node.end_lineno == node.lineno else -1
            self.s.where = Position(
                self.syntax.file, node.lineno, self.syntax.name, node.col_offset, stop
            )
            attempt = current_attempt()
            attempt.node, attempt.where = node, self.s.where

    def value(self, node: ast.expr) -> Value:
        value = getattr(self, type(node).__name__, self.unsupported)(node)
        if isinstance(value, Ref | tuple | Union):
            self.s.state.held.append(value)
        return value

    def unsupported(self, node: ast.AST) -> NoReturn:
        self.at(node)
        kind = "statement" if isinstance(node, ast.stmt) else "expression"
        raise Refusal(
            f"This kind of {kind} cannot be compiled.\nDo it outside the compiled function."
        )

    def condition(self, node: ast.expr) -> Atom:
        """The truth of an expression, without making the operands of `and` and `or` a union."""
        if isinstance(node, ast.BoolOp):
            held = self._short_circuit(node, lambda each: number(self.condition(each), bool))
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.s.negate(self.condition(node.operand))
        else:
            held = self.value(node)
        self.at(node)
        return truth(held)

    def decide(self, node: ast.expr) -> Atom:
        """The condition of an `if` or `while`, noted for `explain`."""
        held = len(self.s.state.held)
        condition = self.condition(node)
        del self.s.state.held[held:]
        if not self.is_library:
            assert self.s.where is not None
            decided = condition.value if isinstance(condition, Const) else None
            current_attempt().note_branch(self.s.where, node, decided)
        return condition

    def values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        found: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                starred = self.value(node.value)
                self.at(node)
                items = split(lambda case: items_of(case, what="`*`"), starred)
                if not isinstance(items, tuple):
                    items = static(items, "The number of items after `*`")
                found += items
            else:
                found.append(self.value(node))
        return found

    # ---- Atoms and operators ----

    def Constant(self, node: ast.Constant) -> Value:
        return from_python(node.value)

    def Name(self, node: ast.Name) -> Value:
        self.at(node)
        return self.frame.get(node.id)

    def NamedExpr(self, node: ast.NamedExpr) -> Value:
        value = self.value(node.value)
        self.assign(node.target, value)
        return value

    def BinOp(self, node: ast.BinOp) -> Value:
        left, right = self.value(node.left), self.value(node.right)
        self.at(node)
        return operators.binary(BINARY[type(node.op)], left, right)

    def UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return number(self.condition(node), bool)
        operand = self.value(node.operand)
        self.at(node)
        return operators.unary(_UNARY[type(node.op)], operand)

    def BoolOp(self, node: ast.BoolOp) -> Value:
        return self._short_circuit(node, self.value)

    def _short_circuit(
        self, node: ast.BoolOp, operand: Callable[[ast.expr], Value], k: int = 0
    ) -> Value:
        value = operand(node.values[k])
        if k + 1 == len(node.values):
            return value
        self.at(node.values[k])
        return _and_or(
            isinstance(node.op, ast.And), value, lambda: self._short_circuit(node, operand, k + 1)
        )

    def Compare(self, node: ast.Compare) -> Value:
        def chain(left: Value, k: int) -> Value:
            right = self.value(node.comparators[k])
            self.at(node)
            result = _compare(node.ops[k], left, right)
            if k + 1 == len(node.ops):
                return result
            return _and_or(True, result, lambda: chain(right, k + 1))

        return chain(self.value(node.left), 0)

    def IfExp(self, node: ast.IfExp) -> Value:
        return branch(
            self.decide(node.test), lambda: self.value(node.body), lambda: self.value(node.orelse)
        )

    def Attribute(self, node: ast.Attribute) -> Value:
        owner = self.value(node.value)
        self.at(node)
        return objects.get_attribute(owner, node.attr, self.is_library)

    def Subscript(self, node: ast.Subscript) -> Value:
        container, key = self.value(node.value), self.value(node.slice)
        self.at(node)
        return subscripts.get_item(container, key)

    def Slice(self, node: ast.Slice) -> Value:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def JoinedStr(self, node: ast.JoinedStr) -> Value:
        return messages.joined(self.values(node.values))

    def FormattedValue(self, node: ast.FormattedValue) -> Value:
        value = self.value(node.value)
        spec = self.value(node.format_spec) if node.format_spec else ""
        conversion = f"!{chr(node.conversion)}" if node.conversion > 0 else ""
        if isinstance(spec, str):
            return messages.formatted(value, conversion, spec)
        # Without its spec, the field is good enough for an error's message but is not a string.
        return messages.joined([messages.Message(""), messages.formatted(value, conversion)])

    def Call(self, node: ast.Call) -> Value:
        function = self.value(node.func)
        is_starred = any(isinstance(arg, ast.Starred) for arg in node.args)
        if is_starred and callable(function) and function in VARIADIC:
            function, args = self._variadic(function, node)
        else:
            args = self.values(node.args)
        kwargs: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            kwargs |= {keyword.arg: value} if keyword.arg else dicts.known_entries(value)
        if function is super and not args:
            args = [self.frame.get("__class__"), self.frame.get(self.syntax.node.args.args[0].arg)]
        self.at(node)
        self.s.call_site = node
        result = current_attempt().call(function, *args, **kwargs)
        self.at(node)
        return result

    def _variadic(self, function: Value, node: ast.Call) -> tuple[Value, list[Value]]:
        items = self.List(ast.copy_location(ast.List(node.args), node))
        # Our `zip(*rows)` is a sequence, which would show if it were kept and gone through twice.
        if isinstance(sequences.length(items), Const) or (function is zip and node is self.stored):
            return function, list(items_of(items, what="`*`"))
        return VARIADIC[function][0], [*VARIADIC[function][1:], items]

    def Lambda(self, node: Definition) -> Function:
        spec, frame, state = node.args, self.frame, self.s.state
        positional = [*spec.posonlyargs, *spec.args]
        given = [*zip(positional[-len(spec.defaults) :], spec.defaults)]
        given += [(arg, node) for arg, node in zip(spec.kwonlyargs, spec.kw_defaults) if node]
        if not given and node in frame.definitions:  # so that a loop can carry it
            return frame.definitions[node]
        slots = {arg.arg: Slot() for arg, _ in given}
        state.update({slots[arg.arg]: self.value(default) for arg, default in given})
        defaults: Any = {name: partial(state.__getitem__, slot) for name, slot in slots.items()}
        syntax, surroundings = self.syntax.inner(node), frame.function.surroundings
        frame.definitions[node] = Function(syntax, surroundings, defaults, frame, [*slots.values()])
        return frame.definitions[node]

    # ---- Containers ----

    def Tuple(self, node: ast.Tuple) -> Value:
        if any(isinstance(each, ast.Starred) for each in node.elts):
            return call(tuple, self.List(node))
        return tuple(self.values(node.elts))

    def List(self, node: ast.List | ast.Tuple | ast.Set) -> Value:
        is_starred = any(isinstance(each, ast.Starred) for each in node.elts)
        items = [] if is_starred else self.values(node.elts)
        self.at(node)
        made = lists.new_list(items)
        for each in node.elts if is_starred else ():
            if isinstance(each, ast.Starred):
                iteration.extend(made, self.value(each.value))
            else:
                iteration.extend(made, (self.value(each),))
        return made

    def Set(self, node: ast.Set) -> Value:
        """CPython may start literals from a frozenset, or after `in` use only that."""
        if folded := folded_set(self.frame.function.surroundings.function.__code__, node):
            keys, is_copied = folded
            return call(set, keys) if is_copied else keys
        made = call(set)
        for each in node.elts:
            is_many = isinstance(each, ast.Starred)
            item = self.value(each.value if isinstance(each, ast.Starred) else each)
            call(objects.get_attribute(made, "update" if is_many else "add"), item)
        return made

    def Dict(self, node: ast.Dict) -> Value:
        pairs = [
            (key and self.value(key), self.value(value), key)
            for key, value in zip(node.keys, node.values)
        ]
        self.at(node)
        made = dicts.new_dict()
        for key, value, written in pairs:
            if written is None:
                call(objects.get_attribute(made, "update"), value)
            else:
                subscripts.set_item(made, key, value)
        return made

    def GeneratorExp(self, node: Any) -> Generator:
        """Also what the other comprehensions are made from."""
        clauses: list[ast.comprehension] = node.generators
        first = self.value(clauses[0].iter)
        names = {
            each.id
            for clause in clauses
            for each in ast.walk(clause.target)
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
        }
        began = next(clock)
        frame = Frame(self.frame.function, names, self.frame, live=_used_later(node))
        frame.is_inlined = sys.version_info >= (3, 12) and not isinstance(node, ast.GeneratorExp)
        inner = type(self)(frame)
        element = (
            ast.copy_location(ast.Tuple([node.key, node.value]), node)
            if isinstance(node, ast.DictComp)
            else node.elt
        )

        def loop(k: int, iterable: Value, consume: Callable[[Value], None]) -> None:
            def kept(tests: Sequence[ast.expr]) -> None:
                if tests:
                    branch(inner.decide(tests[0]), lambda: kept(tests[1:]), lambda: None)
                elif k + 1 < len(clauses):
                    loop(k + 1, inner.value(clauses[k + 1].iter), consume)
                else:
                    consume(inner.value(element))

            def body(item: Value) -> None:
                inner.assign(clauses[k].target, item)
                kept(clauses[k].ifs)

            self.at(clauses[k].iter)
            for_each(iterable, body)

        self.at(node)
        source = Slot()  # so that the iterable is seen to be in use until the generator runs
        self.s.state[source] = first

        def run(consume: Callable[[Value], None]) -> None:
            iterable, frame.is_finished = self.s.state[source], False
            self.s.state[source] = DEAD
            try:
                loop(0, iterable, consume)
            finally:
                frame.is_finished = True

        made = Generator(run, frame.chain())
        if len(clauses) == 1:
            made.floor = first.floor if isinstance(first, Generator) else began
        return made

    def ListComp(self, node: ast.ListComp) -> Value:
        return iteration.to_list(self.GeneratorExp(node))

    def SetComp(self, node: ast.SetComp) -> Value:
        return call(set, self.GeneratorExp(node))

    def DictComp(self, node: ast.DictComp) -> Value:
        return call(dict, self.GeneratorExp(node))

    def Yield(self, node: ast.Yield) -> None:
        assert self.frame.consumer is not None
        self.frame.consumer(node.value and self.value(node.value))

    def YieldFrom(self, node: ast.YieldFrom) -> None:
        assert self.frame.consumer is not None
        is_used, source = node is not self.discarded, self.value(node.value)
        self.at(node)
        if is_used:
            raise Refusal(
                "The value of `yield from` cannot be compiled.\nYield it, or set a `nonlocal`."
            )
        for_each(source, self.frame.consumer)

    # ---- Targets ----

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.at(target)
            self.frame.set(target.id, value)
        elif isinstance(target, ast.Attribute):
            owner = self.value(target.value)
            self.at(target)
            objects.set_attribute(owner, target.attr, value)
        elif isinstance(target, ast.Subscript):
            container, key = self.value(target.value), self.value(target.slice)
            self.at(target)
            subscripts.set_item(container, key, value)
        else:
            assert isinstance(target, ast.Tuple | ast.List)
            self.at(target)
            stars = [k for k, each in enumerate(target.elts) if isinstance(each, ast.Starred)]
            items = split(lambda case: unpack(case, len(target.elts), *stars), value)
            for each, item in zip(target.elts, items):
                self.assign(each.value if isinstance(each, ast.Starred) else each, item)


def _used_later(comprehension: ast.expr) -> set[str]:
    """The names that lambdas and generators made by a comprehension may read after it ends."""
    inner = [n for n in ast.walk(comprehension) if isinstance(n, ast.Lambda | ast.GeneratorExp)]
    kept = [
        n for n in inner if isinstance(n, ast.Lambda) or n is getattr(comprehension, "elt", None)
    ]
    return {name.id for node in kept for name in ast.walk(node) if isinstance(name, ast.Name)}


def unpack(value: Value, count: int, star: int | None = None) -> tuple[Value, ...]:
    if star is None:
        return items_of(value, count)
    s, items, after = current(), iteration.to_list(value), count - star - 1
    size = sequences.length(items)
    message = f"not enough values to unpack (expected at least {count - 1}, got {{0}})"
    check(s.prim("le", count - 1, size), ValueError, message, size)
    keys = [*range(star), slice(star, -after or None), *range(-after, 0)]
    return tuple(subscripts.get_item(items, key) for key in keys)


def _and_or(is_and: bool, value: Value, rest: Callable[[], Value]) -> Value:
    def decided() -> Value:
        if isinstance(value, Num) and value.kind is bool:
            return not is_and
        return (
            narrow(value) if is_and else control.without(narrow(value), lambda case: case is None)
        )

    return branch(truth(value), *((rest, decided) if is_and else (decided, rest)))


def _compare(op: ast.cmpop, left: Value, right: Value) -> Value:
    if type(op) in BINARY:
        return operators.binary(BINARY[type(op)], left, right)
    is_identity = isinstance(op, ast.Is | ast.IsNot)
    holds = (
        operators.identical(left, right) if is_identity else truth(operators.contains(right, left))
    )
    return number(current().negate(holds) if isinstance(op, ast.IsNot | ast.NotIn) else holds, bool)
