"""What a definition is made of: attrs, and args, which are its inputs and outputs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from serrate.opdef import dtypes


class TensorValue(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    given: tuple[Any, ...]

    def values(self) -> list[Any]:
        """All elements, flat. The last of those given repeats; with none given they are zero."""
        zeros = {"string": "", "bool": False}
        zero = zeros.get(self.dtype, 0.0 if "float" in self.dtype else 0)
        last = self.given[-1] if self.given else zero
        return [*self.given, *[last] * (math.prod(self.shape) - len(self.given))]


class FuncValue(NamedTuple):
    name: str


class Attr(NamedTuple):
    """A parameter that is fixed when the op is compiled. For a list, `kind` is that of an item."""

    name: str
    kind: str
    is_list: bool = False
    allowed: tuple[str, ...] = ()
    minimum: int | None = None
    has_default: bool = False
    default: Any = None
    description: str = ""

    @property
    def type(self) -> str:
        return f"list({self.kind})" if self.is_list else self.kind

    def fault(self, value: Any) -> str:
        """How a value of the right kind breaks the minimum or the allowed values, if it does."""
        if self.minimum is not None and self.is_list and len(value) < self.minimum:
            return f"must have a length of at least {self.minimum}, not {len(value)}"
        if self.minimum is not None and not self.is_list and value < self.minimum:
            return f"must be at least {self.minimum}, not {value}"
        for item in (value if self.is_list else [value]) if self.allowed else ():
            if item not in self.allowed:
                return (
                    f"must be {self.choices()}, not {item if self.kind == 'type' else repr(item)}"
                )
        return ""

    def choices(self) -> str:
        """The allowed values, in words."""
        return (
            dtypes_in_words(self.allowed) if self.kind == "type" else _or(map(repr, self.allowed))
        )

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"name": self.name, "type": self.type}
        if self.has_default:
            found["default_value"] = _json(self.default)
        if self.allowed:
            found["allowed_values"] = list(self.allowed)
        if self.minimum is not None:
            found |= {"has_minimum": True, "minimum": self.minimum}
        return found | ({"description": self.description} if self.description else {})


class Arg(NamedTuple):
    """An input or output. Exactly one of `type`, `type_attr` and `type_list_attr` is set."""

    name: str
    type: str = ""
    type_attr: str = ""
    number_attr: str = ""
    type_list_attr: str = ""
    is_ref: bool = False
    description: str = ""

    @property
    def is_sequence(self) -> bool:
        return bool(self.number_attr or self.type_list_attr)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value}


def dtypes_in_words(names: tuple[str, ...]) -> str:
    """Those of these dtypes that arrays can have, with whole families by their names."""
    words = [name for name in dtypes.WITH_ARRAYS if name in names] or list(dict.fromkeys(names))
    families = {
        "integer": dtypes.INTEGERS,
        "floating": dtypes.FLOATS,
        "complex": ("complex64", "complex128"),
    }
    for family, members in families.items():
        if set(members) <= set(words):
            words = list(dict.fromkeys(family if word in members else word for word in words))
    return _or(words)


def _or(words: Iterable[str]) -> str:
    *most, last = words
    return f"{', '.join(most)} or {last}" if most else last


def _json(value: Any) -> Any:
    if isinstance(value, TensorValue):
        return {"dtype": value.dtype, "shape": list(value.shape), "values": _json(value.values())}
    if isinstance(value, FuncValue):
        return {"name": value.name}
    if isinstance(value, tuple | list):
        return [_json(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
