"""`jit` and `rowwise`: functions that compile themselves for the arguments that they are given."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

from serrate.array.dispatch import LazyOperand
from serrate.backend.emit import emit
from serrate.backend.machine import current_machine
from serrate.backend.schedule import Rows, classify_rows, schedule
from serrate.frontend import stage_call
from serrate.frontend.natives import Method, Native, call, stands_for
from serrate.frontend.nested import nested_call
from serrate.frontend.rows import over_rows
from serrate.ir import printer
from serrate.runtime import pickling, reference
from serrate.runtime.executable import Executable, compiling
from serrate.runtime.explain import explanation
from serrate.runtime.failures import Failed, OurFramesHidden
from serrate.settings import settings
from serrate.staged.values import Value

_MOST_VERSIONS = 64  # kept for one function; the oldest go first


class Compiled:
    """A function that runs as machine code. `jit`, `rowwise` and `grad` make one."""

    binds_like_function = True
    splits_lists = False

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"expected a function to compile, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.versions: list[Executable] = []

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        for version in self.versions:
            if (bound := version.bind(args, kwargs)) is not None:
                break
        else:
            with OurFramesHidden():
                try:
                    version, bound = self._version(args, kwargs)
                    defer = None
                except LazyOperand as met:
                    defer = met.defer
                if defer:
                    return defer(self, args, kwargs)
        try:
            return version.run(bound, args)
        except Failed as caught:
            failed = caught.with_traceback(None)
        # Outside the handler, or `failed` would be shown as the context of the user's exception.
        with OurFramesHidden():
            raise self._exception(failed, args, kwargs)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name, if another process can import it. Otherwise with its source, uncompiled."""
        if pickling.is_importable(self):
            return self.__qualname__  # type: ignore[attr-defined, no-any-return]
        return pickling.loads, (pickling.dumps(self),)

    def by_value(self) -> tuple[type, tuple[Any, ...]]:
        """The class and the arguments that make this function again."""
        return type(self), (self.function,)

    def __copy__(self) -> Compiled:
        return self

    def __deepcopy__(self, memo: object) -> Compiled:
        return self

    def __get__(self, owner: Any, cls: type | None = None) -> Any:
        return self if owner is None else BoundMethod(self, owner)

    def _version(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Executable, Any]:
        with compiling():
            for version in self.versions:
                if (bound := version.bind(args, kwargs)) is not None:
                    return version, bound
            version = Executable(
                stage_call(self.function, self._apply, args, kwargs, self.splits_lists)
            )
            if (bound := version.bind(args, kwargs)) is None:
                raise RuntimeError("what the function reads changed while it was being compiled")
            self.versions = [*self.versions[1 - _MOST_VERSIONS :], version]
            return version, bound

    def _apply(self, function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
        return call(function, *args, **kwargs)

    def _exception(
        self, failed: Failed, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> BaseException:
        return failed.error

    def staged_call(
        self, function: Value, args: Sequence[Value], kwargs: dict[str, Value]
    ) -> Value:
        """What a call of this function means inside another compiled one."""
        name = getattr(self, "__name__", "function").strip("<>")
        body = functools.partial(self._apply, function)
        return nested_call((type(self).__name__, function), name, body, args, kwargs)

    def reference(self, /, *args: Any, **kwargs: Any) -> Any:
        """The same call, run by Python: for `print`, `pdb` and comparison."""
        return self.function(*args, **kwargs)

    def _inspect(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Executable, Rows]:
        version, bound = self._version(args, kwargs)
        return version, classify_rows(bound[0], bound[1], settings.threads)

    def ir(self, /, *args: Any, **kwargs: Any) -> str:
        """The optimised IR for these arguments, before it is scheduled."""
        with OurFramesHidden():
            version, _ = self._version(args, kwargs)
        with compiling():
            return printer.text(version.optimised)

    def assembly(self, /, *args: Any, **kwargs: Any) -> str:
        """The machine code for these arguments."""
        with OurFramesHidden():
            version, rows = self._inspect(args, kwargs)
        with compiling():
            scheduled, _ = schedule(version.optimised, version.plan(rows))
            return current_machine().assembly(str(emit(scheduled)))

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """What was decided for these arguments, and why: branches, kernels, schedules, memory."""
        with OurFramesHidden():
            version, bound = self._version(args, kwargs)
        with compiling():
            return explanation(version, bound[0], bound[1])

    def __repr__(self) -> str:
        return f"<{'rowwise' if self.splits_lists else 'jit'} {self.function!r}>"


class Rowwise(Compiled):
    """A function of one row that runs on all rows. `rowwise` makes one."""

    splits_lists = True

    def _apply(self, function: Value, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
        return over_rows(function, args, kwargs)

    def reference(self, /, *args: Any, **kwargs: Any) -> Any:
        return reference.over_rows(self.function, args, kwargs)

    def _exception(
        self, failed: Failed, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> BaseException:
        """Python's own exception for the failing row, with its message and traceback."""
        if failed.row is None or isinstance(failed.error, OverflowError | MemoryError):
            return failed.error
        error = reference.exception_in_row(self.function, args, kwargs, failed.row)
        if not isinstance(error, type(failed.error)):
            return failed.error
        for note in failed.error.__notes__:
            error.add_note(note)
        return error


class BoundMethod(functools.partial[Any]):
    """A compiled method of one object. `reference`, `explain` and the rest are bound too."""

    def __getattr__(self, name: str) -> Any:
        if name == "__deepcopy__":  # that of the function would leave the object behind
            raise AttributeError(name)
        found = getattr(self.func, name)
        is_method = isinstance(found, types.MethodType)
        return functools.partial(found, *self.args) if is_method else found


def jit(function: Callable[..., Any]) -> Compiled:
    """Compile a function of whole arrays. Its ops are fused into as few passes as can be."""
    return Compiled(function)


def rowwise(function: Callable[..., Any]) -> Rowwise:
    """Compile a function of one row, to run on every row.

    Positional arrays are split by row. Scalars and keyword arguments are shared by all rows.
    """
    return Rowwise(function)


def _apply_rows(function: Value, /, *args: Value, **kwargs: Value) -> Value:
    return over_rows(function, args, kwargs)


# Used inside compiled code, on a function that is defined there.
stands_for(jit)(lambda function: function)
stands_for(rowwise)(lambda function: Method(Native(_apply_rows), (function,)))
