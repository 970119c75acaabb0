"""A definition in words, for docstrings and the reference."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from inspect import Parameter, Signature

from serrate.opdef.definition import OpDef
from serrate.opdef.parts import Arg, Attr


def plain_signature(signature: Signature) -> Signature:
    """`signature` without annotations, which describe staged values and not the caller's."""
    params = [p.replace(annotation=Parameter.empty) for p in signature.parameters.values()]
    return Signature(params)


def accepted(op: OpDef, part: Arg | Attr) -> str:
    """What an argument may be."""
    if isinstance(part, Attr):
        words = part.choices() if part.allowed else "dtype" if part.kind == "type" else part.kind
        least = "" if part.minimum is None else f" >= {part.minimum}"
        if part.is_list:
            return f"list of {words}" + (least and f", length{least}")
        return words + least
    attr = None if part.type else op.attr(part.type_attr or part.type_list_attr)
    dtypes = part.type if attr is None else attr.choices() if attr.allowed else "any dtype"
    return f"list of {dtypes}" if part.is_sequence else dtypes


def arguments(op: OpDef, names: Collection[str]) -> Iterator[Arg | Attr]:
    """The inputs and attrs that have these names, in that order."""
    parts: list[Arg | Attr] = [*op.inputs, *op.attrs]
    return (part for name in names for part in parts if part.name == name)


def docstring(op: OpDef, names: Collection[str], ragged: Collection[str]) -> str:
    def entry(part: Arg | Attr) -> str:
        head = f"{part.name} : {accepted(op, part)}" + "; may be ragged" * (part.name in ragged)
        return "\n    ".join([head, *part.description.splitlines()])

    sections: dict[str, list[Arg | Attr]] = {
        "Parameters": list(arguments(op, names)),
        "Returns": [arg for arg in op.outputs if arg.description],
    }
    paragraphs = [op.summary, op.description]
    for title, parts in sections.items():
        if parts:
            paragraphs.append("\n".join([title, "-" * len(title), *map(entry, parts)]))
    return "\n\n".join(filter(None, paragraphs))
