"""Makes instances of named tuples, dataclasses and plain classes."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from serrate.errors import Refusal
from serrate.frontend.natives import (
    call,
    from_python,
    is_plain,
)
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


def instantiate(cls: Any, args: Sequence[Value], kwargs: dict[str, Value]) -> Value:
    """Call one of the user's classes, or one of the library's."""
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        defaults = {
            name: functools.partial(_constant, value) for name, value in cls._field_defaults.items()
        }
        return tuple.__new__(
            cls, _match_fields(cls, cls._fields, cls._fields, defaults, args, kwargs).values()
        )
    bases_are_python = all(
        base is object
        or is_ours(base)
        or not is_trusted(base)
        or base.__module__ in ("abc", "typing")
        for base in cls.__mro__
    )
    hooks = [
        name
        for name in ("__new__", "__getattribute__", "__setattr__", "__del__")
        if (found := class_attribute(cls, name)) is not MISSING and not is_generated(found)
    ]
    if not bases_are_python or hooks or type(cls).__call__ is not type.__call__:
        raise Refusal(
            f"Instances of `{cls.__name__}` cannot be made in compiled code.\n"
            "Use a dataclass, a named tuple or a plain class."
        )
    made, initialiser = new_object(cls, {}), class_attribute(cls, "__init__")
    if initialiser is not MISSING and not is_generated(initialiser):
        call(initialiser, made, *args, **kwargs)
    elif dataclasses.is_dataclass(cls):
        fields = dataclasses.fields(cls)
        defaults = {
            field.name: functools.partial(_default, field)
            for field in fields
            if _has_default(field)
        }
        positional = [field.name for field in fields if field.init and not field.kw_only]
        names = [field.name for field in fields if field.init or field.name in defaults]
        current().state[made] = Fields(
            dict(_match_fields(cls, positional, names, defaults, args, kwargs).items())
        )
        if (finish := special_method(made, "__post_init__")) is not None:
            call(finish)
    elif args or kwargs:
        fail(TypeError, f"{cls.__name__}() takes no arguments")
    return made


def _has_default(field: dataclasses.Field[Any]) -> bool:
    return (
        field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
    )


def _constant(value: Any) -> Value:
    inputs = current().frontend.inputs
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
