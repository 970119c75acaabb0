"""Stages one call of a compiled function, from its arguments to a `Program`."""

from __future__ import annotations

import ast
import inspect
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from serrate.array import array
from serrate.errors import CompileError, Position, Refusal
from serrate.frontend import calls, text
from serrate.frontend.inputs import Inputs, as_array
from serrate.frontend.results import map_atoms, names_in, outgoing
from serrate.frontend.source import Syntax
from serrate.frontend.sources import BadInput
from serrate.ir.nodes import Atom, Block, Func, Load, Prim, Stmt, Var
from serrate.ops import picking
from serrate.passes.rewrite import substitute
from serrate.staged import control, lists
from serrate.staged.control import SharedWrite
from serrate.staged.stage import Failure, Lessons, Restage, Stage, current, staging
from serrate.staged.values import DEAD, Value

_MOST_DEPTH, _MOST_RECURSIONS = 200, 300
_FREE_STEPS, _STEPS_A_NODE = 60_000, 20

Apply = Callable[[Value, Sequence[Value], dict[str, Value]], Value]


@dataclass
class Program:
    func: Func
    result: Value  # in terms of the function's results and parameters
    bind: Callable[..., Any]
    failures: list[Failure]
    branches: dict[Position, tuple[str, set[bool | None]]]  # each test, and how it was decided
    # The fields of its inputs that it needs, as in `("events", "jets", "pt")`, which starts with
    # the name of the argument. With True it needs all that lies there; else only lengths and nulls.
    fields_read: dict[tuple[str, ...], bool]
    widths: set[Atom]  # the parameters that are sizes of inner axes, and so seldom change


class Frontend:
    """What one attempt at staging shares between the functions that it goes through."""

    def __init__(self, lessons: Lessons) -> None:
        self.inputs = Inputs(lessons)
        self.example, self.specialise = self.inputs.example, self.inputs.specialise
        self.node: ast.AST | None = None  # the user's code being staged, and its place
        self.where: Position | None = None
        self.statement: ast.AST | None = None
        self.in_library = False
        self.last_return: Position | None = None
        self.branches: dict[Position, tuple[str, set[bool | None]]] = {}
        self.counters: dict[Atom, tuple[Atom, Hashable]] = {}  # a loop's count, and its site
        self.frames: dict[Hashable, Any] = {}  # the latest run of each function from each place
        self.callees: dict[Hashable, Any] = {}
        self.arguments: dict[Atom, tuple[Stage, Atom]] = {}  # what a callee's parameter stands for
        self._running: Counter[Syntax] = Counter()
        self._depth = self._recursions = 0
        self._steps_left = _FREE_STEPS

    boxed = staticmethod(lists.boxed_objects)
    as_text = staticmethod(text.as_text)
    unpacked = staticmethod(picking.unpacked)

    def call(self, function: Value, /, *args: Value, **kwargs: Value) -> Value:
        return calls.call(function, args, kwargs)

    def note_branch(self, where: Position, test: ast.expr, decided: bool | None) -> None:
        if where not in self.branches:
            self.branches[where] = (ast.unparse(test), set())
        self.branches[where][1].add(decided)

    def count_step(self) -> None:
        self._steps_left -= 1
        self.statement = self.node if isinstance(self.node, ast.stmt) else self.statement
        if isinstance(self.node, ast.Return):
            self.last_return = current().where
        if self._steps_left < 0:
            raise Refusal(
                "With its helpers written out in place, this function is too large to compile.\n"
                "Call helpers from a loop, or decorate those that are used often with `sr.jit`."
            )

    @contextmanager
    def entering(self, syntax: Syntax, is_users: bool) -> Iterator[None]:
        if syntax not in self._running:
            self._steps_left += _STEPS_A_NODE * len(syntax.own_nodes)
            if is_users:
                self.inputs.lessons.source_sizes[syntax] = len(syntax.own_nodes)
        self._recursions += is_users and self._running[syntax] > 0 and syntax.name != "<lambda>"
        if (
            self._depth > _MOST_DEPTH
            or (is_users and self._running[syntax] > 40)
            or self._recursions > _MOST_RECURSIONS
        ):
            raise Refusal(
                f"`{syntax.name}` calls itself too deeply, or to a depth that the data decides.\n"
                "Write it as a loop, with a list as the stack of what is left to do."
            )
        self._running[syntax] += 1
        self._depth += 1
        before, self.in_library = self.in_library, not is_users
        try:
            yield
        finally:
            self.in_library = before
            self._running[syntax] -= 1
            self._depth -= 1

    def pin(self, atom: Atom, through_lengths: bool = True) -> None:
        """If only inputs and loop counters are behind `atom`, stage again with those constant."""
        origins, pending = set(), [(current(), atom)]
        while pending:
            stage, atom = pending.pop()
            stmt = stage.defs.get(atom) or self.inputs.stage.defs.get(atom)
            if atom in self.inputs.lengths and not through_lengths:
                return
            if atom in self.inputs.origins:
                origins.add(self.inputs.origins[atom])
            elif isinstance(atom, Var) and atom in self.counters:
                origins.add(("unrolled", self.counters[atom][1]))
                pending.append((stage, self.counters[atom][0]))
            elif atom in self.arguments:
                pending.append(self.arguments[atom])
            elif stmt and isinstance(stmt.op, Prim | Load):
                pending += [(stage, arg) for arg in stmt.args]
            elif isinstance(atom, Var):
                return
        if origins - self.inputs.lessons.marks:
            self.inputs.lessons.learn(*origins)


def stage_call(
    function: Any,
    apply: Apply,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    splits_lists: bool = False,
) -> Program:
    """Stage `apply(function, args, kwargs)`.

    A string from outside is first a constant, as a mode or a field's name must be. If the code
    turns out to look into it, the program that takes any string there is better, if there is one.
    """
    call = function, apply, args, kwargs, splits_lists
    program, strings_as_data = _settled(Lessons(), *call)
    if not strings_as_data:
        return program
    try:
        general, _ = _settled(Lessons(strings_as_data), *call)
    except CompileError:
        return program
    return general if _misuses(general) <= _misuses(program) else program


def _misuses(program: Program) -> set[str]:
    """The errors that come of a value of the wrong kind, such as a string that is not constant."""
    kinds = (TypeError, KeyError, AttributeError)
    return {each.message for each in program.failures if issubclass(each.exception, kinds)}


def _settled(
    lessons: Lessons,
    function: Any,
    apply: Apply,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    splits_lists: bool,
) -> tuple[Program, set[Hashable]]:
    """Staging starts again whenever it learns something."""
    while True:
        frontend = Frontend(lessons)
        s = frontend.inputs.stage = Stage(frontend, lessons, [])
        s.where = frontend.where = _definition(function)
        cause: Exception | None = None
        try:
            with staging(s):
                program = _attempt(s, frontend, function, apply, args, kwargs, splits_lists)
            return program, frontend.inputs.strings_as_data
        except Restage:
            continue
        except Refusal as refusal:
            message = _explained(refusal, frontend.node)
        except RecursionError:
            message = "This is nested too deeply to compile.\nSplit it into several statements."
        except BadInput as error:
            raise error.args[0] from None
        except Exception as error:  # a gap in the compiler: the user still gets the place
            cause = error.with_traceback(None) if not os.environ.get("SERRATE_DEBUG") else error
            message = (
                "Serrate does not know how to compile this.\n"
                "Write it in a plainer way, with numbers, lists and loops."
            )
        where = frontend.where
        raise CompileError(f"{where.excerpt()}\n{message}" if where else message) from cause


def _definition(function: Any) -> Position | None:
    code = getattr(getattr(function, "func", function), "__code__", None)
    return code and Position(code.co_filename, code.co_firstlineno, code.co_name)


def _explained(refusal: Refusal, node: ast.AST | None) -> str:
    if not isinstance(refusal, SharedWrite):
        return str(refusal)
    while isinstance(inner := _written_part(node), ast.AST):
        node = inner
    name = f"`{node.id}`" if isinstance(node, ast.Name) else "this"
    return (
        f"Cannot write to {name}: it is {refusal}, and compiled code changes only what it makes.\n"
        "Work on a copy, or return the new values."
    )


def _written_part(node: ast.AST | None) -> object:
    """One step from a write, such as `a.b[i] += 1` or `a.append(v)`, towards the name `a`."""
    return next((getattr(node, k) for k in ("target", "func", "value") if hasattr(node, k)), None)


def _attempt(
    s: Stage,
    frontend: Frontend,
    function: Any,
    apply: Apply,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    splits_lists: bool,
) -> Program:
    inputs = frontend.inputs
    inputs.require(f"len(args) == {len(args)}")
    inputs.require(f"list(kwargs) == {inputs.name_of(list(kwargs))}" if kwargs else "not kwargs")
    names = _parameter_names(function, len(args))
    staged_args = []
    for k, arg in enumerate(args):
        place = f"args[{k}]"
        if splits_lists and type(arg) is list:
            inputs.require(f"type({place}) is list")
            arg, place = as_array(arg), f"{inputs.name_of(array)}({place})"
        staged_args.append(inputs.read(arg, place, "an input", names[k]))
    staged_kwargs = {
        n: inputs.read(v, f"kwargs[{inputs.name_of(n)}]", "a keyword argument", n)
        for n, v in kwargs.items()
    }
    callee = inputs.read(function, inputs.name_of(function), "the function")

    def body() -> Value:
        value = apply(callee, staged_args, staged_kwargs)
        s.where = frontend.where = frontend.last_return or s.where
        return outgoing(value)

    result = control.region(body)
    same = {atom: _representative(atom, s.equal) for atom in s.equal}
    result = None if result is DEAD else map_atoms(result, lambda var: same.get(var, var))
    block = Block(tuple(inputs.params), tuple(s.scopes[0].stmts), tuple(names_in(result)))
    if same:
        block = substitute(block._replace(stmts=_lengths_first(block, inputs)), same)
    func = Func(getattr(function, "__name__", "function").strip("<>"), block)
    widths = {var for width in inputs.widths for var in s.prim_of(same.get(width, width))[1]}
    return Program(
        func, result, inputs.binder(), s.failures, frontend.branches, inputs.fields_read, widths
    )


def _lengths_first(block: Block, inputs: Inputs) -> tuple[Stmt, ...]:
    """An input's length may stand in for one that was read earlier, so all come at the start."""

    def is_length(stmt: Stmt) -> bool:
        return bool(stmt.results) and stmt.results[0] in inputs.lengths

    return tuple(sorted(block.stmts, key=is_length, reverse=True))


def _representative(atom: Atom, equal: dict[Atom, Atom]) -> Atom:
    while atom in equal:
        atom = equal[atom]
    return atom


def _parameter_names(function: Any, count: int) -> list[str]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    names = list(code.co_varnames[: code.co_argcount]) if code else []
    return names[:count] + [f"arg{k}" for k in range(len(names), count)]
