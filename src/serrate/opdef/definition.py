"""`OpDef`: the signature of an op."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from serrate.opdef.parts import Arg, Attr

_FLAGS = ("is_commutative", "is_aggregate", "is_stateful", "allows_uninitialized_input")


class OpDefError(ValueError):
    """A bad definition. `errors` has one message for each spec that is at fault."""

    __module__ = "serrate"

    def __init__(self, errors: Sequence[str]) -> None:
        self.errors = list(errors)
        super().__init__(self.errors)

    def __str__(self) -> str:
        return "\n".join(self.errors)


@dataclass(frozen=True)
class OpDef:
    """An op's name, inputs, outputs, attrs and documentation. `parse` makes one."""

    name: str
    inputs: tuple[Arg, ...] = ()
    outputs: tuple[Arg, ...] = ()
    attrs: tuple[Attr, ...] = ()
    summary: str = ""
    description: str = ""
    is_commutative: bool = False
    is_aggregate: bool = False
    is_stateful: bool = False
    allows_uninitialized_input: bool = False

    @classmethod
    def parse(
        cls,
        name: str,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        attrs: Sequence[str] = (),
        doc: str = "",
        *,
        commutative: bool = False,
        aggregate: bool = False,
        stateful: bool = False,
        allows_uninitialized_input: bool = False,
    ) -> OpDef:
        """Read specs such as `"x: T"` and `"k: int >= 1 = 1"`. A bad one raises `OpDefError`."""
        # Imported here, so that `import serrate` does not pay for the parser.
        from serrate.opdef.doc import split_doc
        from serrate.opdef.specs import Specs

        if not isinstance(name, str) or not isinstance(doc, str):
            raise TypeError("the name and the doc of an op are strings")
        specs = Specs(_texts("attrs", attrs), _texts("inputs", inputs), _texts("outputs", outputs))
        text, faults = split_doc(doc), specs.faults()
        if not (name.isascii() and all(map(str.isidentifier, name.split(".")))):
            faults.insert(0, "the name must be ASCII identifiers joined by dots")
        if unknown := [entry for entry in text.entries if entry not in specs.names]:
            faults.append(f'the doc describes "{unknown[0]}", which is not declared; indent prose')
        if faults:
            raise OpDefError([f"op {name}: {fault}" for fault in faults])

        def described(parts: Any) -> Any:
            return tuple(p._replace(description=text.entries.get(p.name, "")) for p in parts)

        return cls(
            name,
            described(specs.inputs),
            described(specs.outputs),
            described(specs.attrs.values()),
            text.summary,
            text.description,
            bool(commutative),
            bool(aggregate),
            bool(stateful) or any(a.type == "resource" for a in specs.inputs + specs.outputs),
            bool(allows_uninitialized_input),
        )

    def attr(self, name: str) -> Attr:
        return {attr.name: attr for attr in self.attrs}[name]

    @property
    def passed_attrs(self) -> tuple[Attr, ...]:
        """The attrs that a caller may pass. The others are inferred from the inputs."""
        inferred = {n for a in self.inputs for n in (a.type_attr, a.number_attr, a.type_list_attr)}
        return tuple(attr for attr in self.attrs if attr.name not in inferred)

    def bind(self, /, *inputs: Any, **keywords: Any) -> dict[str, Any]:
        """Check a call, promoting and converting nothing. Returns the value of every attr."""
        from serrate.opdef.binding import bind, by_name

        return bind(self, by_name(self, inputs, keywords))

    def to_dict(self) -> dict[str, Any]:
        """The definition as plain JSON data, under TensorFlow's names for the fields."""
        optional = {key: getattr(self, key) for key in ("summary", "description", *_FLAGS)}
        return {
            "name": self.name,
            "input_arg": [arg.to_dict() for arg in self.inputs],
            "output_arg": [arg.to_dict() for arg in self.outputs],
            "attr": [attr.to_dict() for attr in self.attrs],
            **{key: value for key, value in optional.items() if value},
        }


def _texts(role: str, specs: Sequence[str]) -> list[str]:
    texts = list(specs)
    if isinstance(specs, str) or not all(isinstance(text, str) for text in texts):
        raise TypeError(f"`{role}` is a list of strings, one for each spec")
    return texts
