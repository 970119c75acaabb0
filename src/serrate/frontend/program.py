"""Stages one call of a compiled function, from its arguments to a `Program`."""

from __future__ import annotations

import ast
import inspect
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from serrate.array import array
from serrate.errors import CompileError, Position, Refusal
from serrate.frontend import calls, text
from serrate.frontend.attempt import Apply, Attempt
from serrate.frontend.inputs import Inputs, as_array
from serrate.frontend.results import map_atoms, names_in, outgoing
from serrate.frontend.sources import BadInput
from serrate.ir.nodes import Atom, Block, Func, Stmt
from serrate.passes.rewrite import substitute
from serrate.staged import control
from serrate.staged.control import SharedWrite
from serrate.staged.stage import Failure, Lessons, Restage, Stage, staging
from serrate.staged.values import DEAD, Value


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
        attempt = Attempt(Inputs(lessons), calls.call, text.as_text)
        s = attempt.inputs.stage = Stage(attempt, lessons)
        s.where = attempt.where = _definition(function)
        cause: Exception | None = None
        try:
            with staging(s):
                program = _program(s, attempt, function, apply, args, kwargs, splits_lists)
            return program, attempt.inputs.strings_as_data
        except Restage:
            continue
        except Refusal as refusal:
            message = _explained(refusal, attempt.node)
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
        where = attempt.where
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


def _program(
    s: Stage,
    attempt: Attempt,
    function: Any,
    apply: Apply,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    splits_lists: bool,
) -> Program:
    inputs = attempt.inputs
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
        s.where = attempt.where = attempt.last_return or s.where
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
        func, result, inputs.binder(), s.failures, attempt.branches, inputs.fields_read, widths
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
