"""Makes instances of named tuples, dataclasses and plain classes."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Sequence
from typing import Any

from serrate.errors import Refusal
from serrate.frontend.attempt import current_attempt
from serrate.frontend.natives import call, from_python, is_plain
from serrate.frontend.objects import (
    MISSING,
    class_attribute,
    is_generated,
    is_ours,
    new_object,
    special_method,
)
from serrate.frontend.outside import is_trusted
from serrate.staged.control import fail
from serrate.staged.stage import current
from serrate.staged.storage import Fields
from serrate.staged.values import Value

_HOOKS = ("__new__", "__getattribute__", "__setattr__", "__del__")


def instantiate(cls: Any, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    """Call one of the user's classes, or one of the library's."""
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    if not _is_ordinary(cls, is_named_tuple):
        raise Refusal(
            f"Instances of `{cls.__name__}` cannot be made in compiled code.\n"
            "Use a dataclass, a named tuple or a plain class, with no `__new__` of its own."
        )
    if is_named_tuple:
        defaults = {k: functools.partial(_constant, v) for k, v in cls._field_defaults.items()}
        fields = _match_fields(cls, cls._fields, cls._fields, defaults, args, kwargs)
        return tuple.__new__(cls, fields.values())
    made, initialiser = new_object(cls, {}), class_attribute(cls, "__init__")
    if initialiser is not MISSING and not is_generated(initialiser):
        call(initialiser, made, *args, **kwargs)
    elif dataclasses.is_dataclass(cls):
        _initialise_dataclass(made, args, kwargs)
    elif args or kwargs:
        fail(TypeError, f"{cls.__name__}() takes no arguments")
    return made


def _is_ordinary(cls: Any, is_named_tuple: bool) -> bool:
    """Whether making an instance runs nothing that we cannot see."""
    if is_named_tuple:
        bases = set(cls.__mro__) - {tuple, object}
        return all("_fields" in vars(base) for base in bases if "__new__" in vars(base))
    for base in cls.__mro__[:-1]:
        if is_trusted(base) and not is_ours(base) and base.__module__ not in ("abc", "typing"):
            return False
    hooks = [class_attribute(cls, name) for name in _HOOKS]
    has_hooks = any(hook is not MISSING and not is_generated(hook) for hook in hooks)
    return not has_hooks and type(cls).__call__ is type.__call__


def _initialise_dataclass(made: Any, args: Sequence[Value], kwargs: dict[str, Value]) -> None:
    cls = made.cls
    stored = [field.name for field in dataclasses.fields(cls)]
    parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
    positional = [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY]
    passed_on = [each.name for each in parameters if each.name not in stored]  # the `InitVar`s
    fields = {name: cls.__dataclass_fields__[name] for name in (*stored, *passed_on)}
    defaults = {k: functools.partial(_default, f) for k, f in fields.items() if _has_default(f)}
    names = [name for name, field in fields.items() if field.init or name in defaults]
    values = _match_fields(cls, positional, names, defaults, args, kwargs)
    current().state[made] = Fields({k: v for k, v in values.items() if k in stored})
    if (finish := special_method(made, "__post_init__")) is not None:
        call(finish, *(values[name] for name in passed_on))


def _has_default(field: dataclasses.Field[Any]) -> bool:
    return (
        field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
    )


def _constant(value: Any) -> Value:
    inputs = current_attempt().inputs
    return from_python(value) if is_plain(value) else inputs.constant(value)


def _default(field: dataclasses.Field[Any]) -> Value:
    return (
        _constant(field.default)
        if field.default is not dataclasses.MISSING
        else call(_constant(field.default_factory))
    )


def _match_fields(
    cls: Any,
    positional: Sequence[str],
    names: Sequence[str],
    defaults: dict[str, Any],
    args: Sequence[Value],
    kwargs: dict[str, Value],
) -> dict[str, Value]:
    given = dict(zip(positional, args))
    missing = [
        name for name in names if name not in given and name not in kwargs and name not in defaults
    ]
    if (
        len(args) > len(positional)
        or missing
        or any(key in given or key not in names for key in kwargs)
    ):
        fail(TypeError, f"{cls.__name__}() takes the fields {', '.join(names)}")
    given |= kwargs
    return {name: given[name] if name in given else defaults[name]() for name in names}
