"""Attributes, and instances of the user's classes."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import types
from collections.abc import Hashable
from typing import Any, NoReturn

import numpy as np

from serrate.array import Array
from serrate.errors import Refusal
from serrate.frontend.attempt import current_attempt
from serrate.frontend.library import containers
from serrate.frontend.natives import (
    METHODS,
    PROPERTIES,
    Method,
    Native,
    call,
    evaluate,
    from_python,
    is_library,
    is_library_module,
    is_plain,
)
from serrate.frontend.outside import Outside, OutsideSet, is_trusted
from serrate.ir.types import Scalar
from serrate.ops.picking import field
from serrate.ops.structure import as_numpy
from serrate.staged import lists
from serrate.staged.compound import Compound, Masked, is_serrate, unmasked, without_nulls
from serrate.staged.control import SharedWrite, fail, narrow, split
from serrate.staged.numbers import type_name
from serrate.staged.parts import Parts, PartsArray
from serrate.staged.records import OpaqueValue, Record, Records
from serrate.staged.stage import current
from serrate.staged.storage import Box, Fields, Object
from serrate.staged.tensor import Tensor
from serrate.staged.texts import is_text
from serrate.staged.values import Num, Value

MISSING: Any = object()
_CHANGING_A_SET = set(dir(set)) - set(dir(frozenset))


def class_of(value: Value) -> type:
    """`type(value)`."""
    if isinstance(value, Num):
        return value.kind.numpy.type if isinstance(value.kind, Scalar) else value.kind
    if isinstance(value, OutsideSet):  # to the library, any constant set is a frozenset
        return frozenset if current_attempt().in_library else set
    if isinstance(value, type | types.ModuleType) or is_plain(value):
        return type(value)
    cls = getattr(value, "cls", type(value))
    found: type = getattr(cls, "stands_for", cls)
    return found


def own_class(value: Value) -> type:
    """The class whose code defines the value's behaviour, which may be one from the library."""
    if isinstance(value, OutsideSet):
        return frozenset
    return value.cls if isinstance(value, Object | Box) else class_of(value)


def is_instance(value: Value) -> bool:
    return isinstance(value, Object | Box) and value.cls not in (list, tuple, dict)


def is_record(value: Value) -> bool:
    """Whether this is one record of an array, which acts as a dict that cannot be changed."""
    return type(value) is Record and value.has_fields


def known_keys(value: Value) -> tuple[Value, ...] | None:
    """The keys of a dict whose keys are constants."""
    if is_record(value):
        return value.names()  # type: ignore[no-any-return]
    if isinstance(value, Object | Box) and value.cls is dict:
        cases: list[Fields] = []
        lists.fields_of(value, cases.append)
        if len({tuple(fields.entries) for fields in cases}) > 1:
            current().lessons.learn(*(("hash table", fields.site) for fields in cases))
        return tuple(cases[0].entries)
    return None


def is_ours(cls: type) -> bool:
    return is_library_module(cls.__module__)


def class_attribute(cls: type, name: str, after: type | None = None) -> Value:
    """What the user's or the library's classes among `cls`'s bases define under `name`, as is."""
    inputs = current_attempt().inputs
    bases = cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]
    for base in bases:
        if name in vars(base) and is_ours(base):
            return from_python(vars(base)[name])
        if is_trusted(base) and not issubclass(base, tuple):
            continue
        place, key = f"{inputs.name_of(base)}.__dict__", inputs.name_of(name)
        if name in vars(base) and base is not tuple:
            return inputs.read(vars(base)[name], f"{place}[{key}]", "a class attribute", name)
        if not is_ours(base) and base is not tuple:
            inputs.require(f"{key} not in {place}")
    return MISSING


def _part(owner: Value, name: str) -> Value:
    """An attribute of a function wrapper, such as a property's getter."""
    if not isinstance(owner, Outside):
        return getattr(owner, name)
    return current_attempt().inputs.part(owner, name)


def _raw(value: Value) -> Any:
    return value.obj if isinstance(value, Outside) else value


def bound(attribute: Value, owner: Value, cls: type) -> Value:
    """A class attribute as seen through an instance, or through the class if `owner` is MISSING."""
    raw = _raw(attribute)
    if isinstance(raw, staticmethod):
        return _part(attribute, "__func__")
    if isinstance(raw, classmethod):
        return Method(_part(attribute, "__func__"), (cls,))
    if owner is MISSING:
        return attribute
    if isinstance(raw, property):
        return call(_part(attribute, "fget"), owner)
    if isinstance(raw, types.FunctionType) or getattr(raw, "binds_like_function", False):
        return Method(attribute, (owner,))
    if hasattr(type(raw), "__get__") and isinstance(attribute, Outside):
        raise Refusal(
            f"The descriptor `{type(raw).__name__}` cannot be compiled.\n"
            "Use a plain attribute or a `property`."
        )
    return attribute


def is_from_total_ordering(function: Any) -> bool:
    """Such a method is plain Python that calls the class's own, so it can be interpreted."""
    code = getattr(function, "__code__", None)
    return code is not None and function.__module__ == "functools" and "_from_" in code.co_name


def is_generated(attribute: Value) -> bool:
    """Whether `dataclass` or `namedtuple` wrote this method, so that it has no source."""
    raw = _raw(attribute)
    if is_from_total_ordering(raw):
        return False
    code = getattr(inspect.unwrap(raw), "__code__", None) if callable(raw) else None
    return (
        code is not None
        and (code.co_qualname.startswith("__create_fn__.") or is_trusted(raw))
        and not is_library(code, raw.__module__ or "")
    )


def special_method(value: Value, name: str) -> Value | None:
    """A method such as `__len__`, bound, if the value's class has one that we can compile."""
    cls = own_class(value)
    if (
        is_instance(value)
        or isinstance(value, Outside)
        or (isinstance(value, tuple) and cls is not tuple)
    ):
        found = class_attribute(cls, name)
        if found is not MISSING and found is not None and not is_generated(found):
            return bound(found, value, cls)
    entry = _registered(METHODS, value, name)
    return None if entry is None else Method(entry, (value,))


def _registered(table: dict[tuple[type, str], Value], value: Value, name: str) -> Value | None:
    cls = frozenset if isinstance(value, OutsideSet) else class_of(value)
    return next((table[base, name] for base in cls.__mro__ if (base, name) in table), None)


def get_attribute(value: Value, name: str, prefers_methods: bool = False) -> Value:
    """A record's field hides a method of its name, but not from code that `prefers_methods`."""
    return split(lambda case: _attribute(case, name, prefers_methods), value)


def has_attribute(value: Value, name: str) -> bool:
    """`hasattr` for an object, class or module of the caller's, which each call then confirms."""
    inputs = current_attempt().inputs
    obj, place = (
        (value.obj, value.place) if isinstance(value, Outside) else (value, inputs.name_of(value))
    )
    if isinstance(value, Outside) or not is_trusted(obj):
        inputs.require(f"hasattr({place}, {inputs.name_of(name)}) == {hasattr(obj, name)}")
    return hasattr(obj, name)


def _of_fixed(owner: Any, name: str) -> Value:
    """An attribute of a module, a class or an enum's member."""
    inputs = current_attempt().inputs
    if not has_attribute(owner, name) or is_trusted(owner) or name in ("_fields", "__name__"):
        return evaluate(getattr, owner, name)
    if isinstance(owner, type) and name == "_make":
        return Method(containers.make_named_tuple, (owner,))
    if isinstance(owner, type) and not isinstance(owner, enum.EnumMeta):
        found = class_attribute(owner, name)
        return evaluate(getattr, owner, name) if found is MISSING else bound(found, MISSING, owner)
    return inputs.read(getattr(owner, name), f"{inputs.name_of(owner)}.{name}", "a global", name)


def _is_dense_array(value: Value) -> bool:
    """Whether this is an `sr.Array` that NumPy can view, and so has NumPy's attributes too."""
    has_view = isinstance(value, Tensor) or (isinstance(value, PartsArray) and not value.is_text)
    return has_view and is_serrate(value) and not value.is_ragged


def _attribute(value: Value, name: str, prefers_methods: bool = False) -> Value:
    inputs, cls = current_attempt().inputs, own_class(value)
    if isinstance(value, enum.Enum) and name in ("name", "value") and is_plain(value.value):
        return getattr(value, name)
    is_members_own = isinstance(value, enum.Enum) and (name == "value" or name in vars(value))
    if is_members_own or isinstance(value, types.ModuleType | type):
        return _of_fixed(value, name)
    if is_record(value) and not prefers_methods and value.has(name):
        return value.field(name)
    if isinstance(value, Compound) and not hasattr(Array, name):
        if isinstance(records := unmasked(value), Records) and records.has(name):
            return field(value, name)
        if isinstance(value, Masked) and not is_serrate(value) and hasattr(np.ndarray, name):
            return _attribute(without_nulls(value, f"`{name}`"), name)
    if _is_dense_array(value) and not hasattr(Array, name) and hasattr(np.ndarray, name):
        view = value.each(as_numpy) if isinstance(value, Parts) else as_numpy(value)
        return _attribute(view, name)
    if isinstance(value, Super):
        return _inherited(value, name)
    if isinstance(value, tuple) and name in getattr(value, "_fields", ()):
        return getattr(value, name)
    if isinstance(value, Outside):
        if name in getattr(value.obj, "__dict__", {}) or _is_slot(value, name):
            return inputs.part(value, name, "part of " + value.role.removeprefix("part of "))
        if hasattr(value.obj, "__dict__"):
            inputs.require(f"{inputs.name_of(name)} not in {value.place}.__dict__")
    if not is_instance(value) or isinstance(_raw(class_attribute(cls, name)), property):
        return _from_class(value, name)

    def own(fields: Fields) -> Value:
        return fields.entries[name] if name in fields.entries else _from_class(value, name)

    return lists.fields_of(value, own)


def lacks(value: Value, method: str, problem: str) -> NoReturn:
    """Raise Python's `TypeError`, unless the class has the method and it is we who lack it."""
    if hasattr(class_of(value), method):
        refuse(value, f"`{method}`")
    fail(TypeError, f"'{type_name(value)}' object {problem}")


def refuse(value: Value, what: str) -> NoReturn:
    if class_of(value) is OpaqueValue:
        raise Refusal(
            "A decimal, a map or a timestamp with a zone can only be moved and returned.\n"
            "Cast the column with pyarrow first, to floats, lists or timestamps with no zone."
        )
    if class_of(value) is str:
        raise Refusal(
            "Text can be made from strings and plain integers, but not in this way.\n"
            "Work with the numbers, and format them afterwards."
        )
    raise Refusal(
        f"{what} cannot be compiled for a `{type_name(value)}`.\n"
        "Use numbers, arrays, lists, dicts or classes written in Python."
    )


def is_foreign(value: Value) -> bool:
    """Whether Python may know operators for this value that we do not."""
    cls = class_of(value)
    if isinstance(value, Outside):
        return cls is not object and any(map(is_trusted, cls.__mro__[:-1]))
    is_known = isinstance(value, Num | type) or cls in (int, float, bool, list, range, object)
    is_constant = (
        value is None
        or isinstance(value, str | tuple | enum.Enum)
        or is_text(value)
        or is_record(value)
    )
    return is_trusted(cls) and not (is_known or is_constant or issubclass(cls, tuple))


def _inherited(value: Super, name: str) -> Value:
    found = class_attribute(own_class(value.owner), name, after=value.after)
    if found is MISSING and name == "__init__":
        return Native(lambda *_, **__: None)
    if found is MISSING or is_generated(found):
        raise Refusal(
            f"`super().{name}` is not defined in Python code that can be compiled.\n"
            "Do without `super` here."
        )
    return bound(found, value.owner, own_class(value.owner))


def _is_slot(value: Value, name: str) -> bool:
    return isinstance(value, Outside) and isinstance(
        getattr(value.cls, name, None), types.MemberDescriptorType
    )


def _from_class(value: Value, name: str) -> Value:
    cls = own_class(value)
    if (getter := _registered(PROPERTIES, value, name)) is not None:
        return call(getter, value)
    if name == "__class__":
        return class_of(value)
    if is_ours(cls) or not is_trusted(cls):
        found = class_attribute(cls, name)
        is_code = callable(_raw(found)) or isinstance(_raw(found), property)
        if found is not MISSING and not is_generated(found) and (is_code or not is_plain(value)):
            return bound(found, value, cls)
    if (method := _registered(METHODS, value, name)) is not None:
        return Method(method, (value,))
    if issubclass(class_of(value), set | frozenset) and name in _CHANGING_A_SET:
        raise SharedWrite("a frozenset, or made from a set of the caller's")
    if is_plain(value) or isinstance(value, np.ufunc | np.finfo | np.iinfo):
        return evaluate(getattr, value, name)
    if (
        hasattr(class_of(value), name)
        or (hasattr(cls, "__getattr__") and not issubclass(cls, Array))
        or issubclass(cls, BaseException)
    ):
        raise Refusal(
            f"`{type_name(value)}.{name}` cannot be compiled.\n"
            "Write it with a loop, or compute it outside and pass it in."
        )
    if isinstance(value, Outside):
        has_attribute(value, name)
    fail(AttributeError, f"'{type_name(value)}' object has no attribute '{name}'")


def _is_frozen(cls: type) -> bool:
    params = getattr(cls, "__dataclass_params__", None)
    return params is not None and params.frozen


def set_attribute(target: Value, name: str, value: Value, force: bool = False) -> None:
    def one(owner: Value) -> None:
        if isinstance(owner, Outside | types.ModuleType | type):
            raise SharedWrite(owner.role if isinstance(owner, Outside) else "a global")
        if not is_instance(owner):
            fail(
                AttributeError,
                f"cannot set the attribute '{name}' of a '{type_name(owner)}' object",
            )
        descriptor = class_attribute(owner.cls, name)
        if isinstance(_raw(descriptor), property):
            if _raw(descriptor).fset is None:
                fail(AttributeError, f"property '{name}' has no setter")
            call(_part(descriptor, "fset"), owner, value)
        elif not force and _is_frozen(owner.cls):
            fail(dataclasses.FrozenInstanceError, f"cannot assign to field '{name}'")
        else:
            lists.change_fields(owner, lambda fields: Fields({**fields.entries, name: value}))

    split(one, target)


@dataclasses.dataclass(eq=False)
class Super:
    after: type
    owner: Value


def new_object(cls: type, entries: dict[Hashable, Value]) -> Object:
    made = Object(cls)
    current().state[made] = Fields(entries)
    return made


def compared_fields(value: Value, method: str) -> tuple[Value, ...] | None:
    """What a dataclass's own `__eq__` or `__lt__` compares, if it has one."""
    params = getattr(own_class(value), "__dataclass_params__", None)
    if params is None or not (params.eq if method in ("eq", "ne") else params.order):
        return None
    return tuple(
        narrow(get_attribute(value, field.name))
        for field in dataclasses.fields(own_class(value))
        if field.compare
    )
