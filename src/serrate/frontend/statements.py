"""Runs statements, with one short method for each kind of node."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from serrate.errors import Refusal
from serrate.frontend import messages, objects, operators, patterns, subscripts
from serrate.frontend.attempt import current_attempt
from serrate.frontend.expressions import BINARY, Expressions
from serrate.frontend.iteration import for_each
from serrate.frontend.natives import call
from serrate.frontend.outside import is_trusted
from serrate.frontend.source import Syntax
from serrate.ir.nodes import FOREVER, Atom
from serrate.staged import control, loops
from serrate.staged.control import JUMP, Handler, Label, branch, carry_on, leave
from serrate.staged.numbers import static
from serrate.staged.stage import changed
from serrate.staged.values import DEAD, UNBOUND, ExitSlot, Slot, Value


class Interpreter(Expressions):
    def run(self, statements: Sequence[ast.stmt]) -> None:
        held = self.s.state.held
        for node in statements:
            self.at(node)
            current_attempt().count_step()
            before = len(held)
            getattr(self, type(node).__name__, self.unsupported)(node)
            del held[before:]

    # ---- Simple statements ----

    def Expr(self, node: ast.Expr) -> None:
        self.discarded = node.value
        self.value(node.value)

    def Pass(self, node: ast.stmt) -> None:
        pass

    Global = Nonlocal = Pass

    def Assign(self, node: ast.Assign) -> None:
        is_unpacked = all(isinstance(target, ast.Tuple | ast.List) for target in node.targets)
        self.stored = None if is_unpacked else node.value
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))

    def AugAssign(self, node: ast.AugAssign) -> None:
        target = node.target

        def updated(old: Value) -> Value:
            operand = self.value(node.value)
            self.at(node)
            return operators.in_place(BINARY[type(node.op)], old, operand)

        if isinstance(target, ast.Name):
            return self.assign(target, updated(self.value(target)))
        owner = self.value(target.value)
        is_item = isinstance(target, ast.Subscript)
        key = self.value(target.slice) if isinstance(target, ast.Subscript) else target.attr
        self.at(target)
        new = updated(
            subscripts.get_item(owner, key) if is_item else objects.get_attribute(owner, key)
        )
        self.at(target)
        (subscripts.set_item if is_item else objects.set_attribute)(owner, key, new)

    def Delete(self, node: Any) -> None:
        for target in getattr(node, "targets", None) or node.elts:
            if isinstance(target, ast.Name):
                self.value(target)
                self.assign(target, UNBOUND)
            elif isinstance(target, ast.Subscript):
                container, key = self.value(target.value), self.value(target.slice)
                self.at(target)
                subscripts.delete_item(container, key)
            elif isinstance(target, ast.Attribute):
                self.unsupported(node)
            else:
                self.Delete(target)

    def FunctionDef(self, node: ast.FunctionDef) -> None:
        if parameters := {each.name for each in getattr(node, "type_params", ())}:
            self.at(node)
            _check_only_annotates(self.syntax.inner(node), parameters)
        decorators, function = self.values(node.decorator_list), self.Lambda(node)
        for decorator in reversed(decorators):
            function = call(decorator, function)
        self.frame.set(node.name, function)

    def TypeAlias(self, node: Any) -> None:
        _check_only_annotates(self.syntax, {node.name.id})

    def Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._module(alias.name)
            top = alias.name.partition(".")[0]
            self.frame.set(alias.asname or top, self._module(alias.name if alias.asname else top))

    def ImportFrom(self, node: ast.ImportFrom) -> None:
        module = self._module("." * node.level + (node.module or ""))
        for alias in node.names:
            self.frame.set(alias.asname or alias.name, objects.get_attribute(module, alias.name))

    def _module(self, name: str) -> Value:
        if not is_trusted(type(ast)(name)):
            raise Refusal(
                f"`{name}` cannot be imported inside compiled code.\n"
                "Import it at the top of the file."
            )
        return importlib.import_module(name)

    # ---- Jumps ----

    def Return(self, node: ast.Return) -> None:
        self.s.state[self.frame.result] = node.value and self.value(node.value)
        leave(self.frame.finish)

    def Break(self, node: ast.Break) -> None:
        leave(self.frame.loops[-1][0])

    def Continue(self, node: ast.Continue) -> None:
        leave(self.frame.loops[-1][1])

    def Raise(self, node: ast.Raise) -> None:
        exception = self.value(node.exc) if node.exc else self.s.handling
        self.at(node)
        messages.throw(
            exception or messages.new_exception(RuntimeError, ["No active exception to reraise"])
        )

    def Assert(self, node: ast.Assert) -> None:
        def failed() -> None:
            exception = messages.new_exception(
                AssertionError, self.values([node.msg] if node.msg else [])
            )
            self.at(node)
            messages.throw(exception)

        if __debug__:
            branch(self.s.negate(self.condition(node.test)), failed, lambda: None)

    # ---- Compound statements ----

    def If(self, node: ast.If) -> None:
        branch(self.decide(node.test), lambda: self.run(node.body), lambda: self.run(node.orelse))

    def Match(self, node: ast.Match) -> None:
        subject = self.value(node.subject)

        def first_match(cases: Sequence[ast.match_case]) -> None:
            if not cases:
                return
            case = cases[0]
            self.at(case.pattern)
            tests = [lambda: patterns.matches(self, case.pattern, subject)]
            if guard := case.guard:
                tests.append(lambda: self.condition(guard))
            matches = patterns.all_hold(*tests)
            branch(matches, lambda: self.run(case.body), lambda: first_match(cases[1:]))

        first_match(node.cases)

    def _loop(self, node: ast.For | ast.While, trips: Callable[[Callable[[], None]], None]) -> None:
        """`trips(body)` stages the loop, and returns if it ends without `break`."""
        frame, liveness = self.frame, self.syntax.liveness
        labels = Label("break"), Label("continue")

        def body() -> None:
            with changed(frame, live=None, loops=[*frame.loops, labels]):
                control.block(labels[1], lambda: self.run(node.body))

        def whole() -> None:
            live = liveness.at_loop_head(node) | liveness.after(node) | liveness.captured
            with changed(frame, live=live):
                trips(body)
            self.run(node.orelse)

        control.block(labels[0], whole)

    def For(self, node: ast.For) -> None:
        iterable = self.value(node.iter)

        def trips(body: Callable[[], None]) -> None:
            def trip(item: Value) -> None:
                with changed(self.frame, live=None):
                    self.assign(node.target, item)
                body()

            self.at(node.iter)
            for_each(iterable, trip)

        self._loop(node, trips)

    def While(self, node: ast.While) -> None:
        end = Label("test failed")

        def trips(body: Callable[[], None]) -> None:
            def trip(_: Atom) -> None:
                with changed(self.frame, live=None):
                    branch(self.s.negate(self.decide(node.test)), lambda: leave(end), lambda: None)
                body()

            control.block(end, lambda: loops.loop(FOREVER, trip, node))

        self._loop(node, trips)

    def With(self, node: ast.With) -> None:
        managers = [self.value(item.context_expr) for item in node.items]
        is_named = any(item.optional_vars for item in node.items)
        if is_named or not all(isinstance(manager, Suppressing) for manager in managers):
            raise Refusal(
                "`with` can be compiled only for `suppress`, `np.errstate` and `catch_warnings`.\n"
                "Put it around the call instead."
            )
        classes, end = tuple(cls for each in managers for cls in each.classes), Label("with")

        def body() -> None:
            with changed(self.s, handlers=[*self.s.handlers, Handler(classes, end, ExitSlot())]):
                self.run(node.body)

        if classes:
            control.block(end, body)
        else:
            self.run(node.body)

    def Try(self, node: ast.Try) -> None:
        if not node.finalbody:
            return self._try_except(node)
        if any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(node)):
            raise Refusal(
                "When a `finally` around a `yield` runs is up to the garbage collector.\n"
                "Move the `yield` out of the `try`."
            )
        s, raised, waiting = self.s, Label("finally"), Slot()
        everything = Handler((BaseException,), raised, ExitSlot())
        with changed(s, handlers=[*s.handlers, everything]):
            control.region(lambda: self._try_except(node))
        if s.state[JUMP] is DEAD:
            return carry_on()
        # However the body was left, the jump waits while the `finally` runs.
        s.state.update({waiting: s.state[JUMP], JUMP: None})
        self.run(node.finalbody)
        s.state.update({JUMP: s.state[waiting], waiting: DEAD})
        was_raised = control.land(raised)
        carry_on()
        branch(was_raised, lambda: messages.throw(s.state[everything.caught]), lambda: None)

    def _try_except(self, node: ast.Try) -> None:
        s, done = self.s, Label("try")
        handlers = [
            Handler(self._classes(each.type), Label("except"), ExitSlot()) for each in node.handlers
        ]

        def attempt() -> None:
            with changed(s, handlers=[*s.handlers, *reversed(handlers)]):
                self.run(node.body)
            self.run(node.orelse)
            leave(done)

        def through(k: int) -> None:
            """The body and the first `k` handlers. Each runs only if something jumps to it."""
            if k == 0:
                return attempt()
            clause, handler = node.handlers[k - 1], handlers[k - 1]
            assert handler.label is not None
            control.block(handler.label, lambda: through(k - 1))
            with changed(s, handling=s.state[handler.caught]):
                if clause.name:
                    self.frame.set(clause.name, self.s.handling)
                self.run(clause.body)
            if clause.name:
                self.frame.set(clause.name, UNBOUND)
            leave(done)

        control.block(done, lambda: through(len(handlers)))

    def _classes(self, node: ast.expr | None) -> tuple[type[BaseException], ...]:
        classes = static(self.value(node), "What `except` catches") if node else BaseException
        return classes if isinstance(classes, tuple) else (classes,)


def _check_only_annotates(syntax: Syntax, names: set[str]) -> None:
    if not syntax.only_annotates(names):
        raise Refusal(
            "A type parameter or alias that compiled code defines can only be in annotations.\n"
            "Define it outside the compiled function."
        )


@dataclass
class Suppressing:
    """A context manager that does nothing in compiled code but swallow these exceptions."""

    classes: tuple[type[BaseException], ...]
