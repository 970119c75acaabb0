"""Reads the specs of one op in order, and notes the first fault of each."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from serrate.opdef import dtypes, literals
from serrate.opdef.parts import Arg, Attr
from serrate.opdef.scanner import NAME, BadSpec, Scanner


class Specs:
    def __init__(self, attrs: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.attrs: dict[str, Attr] = {}
        self.inputs: list[Arg] = []
        self.outputs: list[Arg] = []
        self.names: dict[str, int] = {}  # each one's first spec, by position
        self._texts: list[tuple[str, str]] = []  # each spec's role and text
        self._faults: dict[int, str] = {}
        self._each("attr", attrs, self._attr)
        self._each("input", inputs, lambda name, s: self.inputs.append(self._arg(name, s)))
        self._each("output", outputs, lambda name, s: self.outputs.append(self._arg(name, s)))
        # Only now are the implied minimums known.
        for name, attr in self.attrs.items():
            if attr.has_default and (fault := attr.fault(attr.default)):
                self._faults.setdefault(self.names[name], f"the default {fault}")

    def faults(self) -> list[str]:
        return [
            f'{role} "{text}": {self._faults[k]}'
            for k, (role, text) in enumerate(self._texts)
            if k in self._faults
        ]

    def _each(self, role: str, specs: Sequence[str], read: Callable[[str, Scanner], None]) -> None:
        for text in specs:
            position, scanner = len(self._texts), Scanner(text)
            self._texts.append((role, text))
            try:
                name = scanner.read(NAME, "a name")
                scanner.expect(":")
                if self.names.setdefault(name, position) != position:
                    raise BadSpec(f"the name `{name}` is taken")
                read(name, scanner)
            except BadSpec as fault:
                self._faults[position] = str(fault)

    def _attr(self, name: str, scanner: Scanner) -> None:
        """The attr is recorded as soon as its kind is known, to serve args whatever follows."""
        if name in dtypes.IN_SPECS:
            raise BadSpec(f"an attr cannot be named after the dtype `{name}`")
        if is_list := scanner.take_word("list"):
            scanner.expect("(")
        kind, allowed = _element(scanner)
        if is_list:
            scanner.expect(")")
        self.attrs[name] = attr = Attr(name, kind, is_list, allowed)
        if scanner.take(">="):
            if not is_list and kind != "int":
                raise BadSpec(f"only an int or a list has a minimum, not a {kind}")
            minimum = literals.integer(scanner, r"-?[0-9]+")
            if is_list and minimum < 0:
                raise BadSpec("the least length of a list cannot be negative")
            self.attrs[name] = attr = attr._replace(minimum=minimum)
        if scanner.take("="):
            default = literals.default(scanner, kind, is_list)
            self.attrs[name] = attr._replace(has_default=True, default=default)
        scanner.finish()

    def _arg(self, name: str, scanner: Scanner) -> Arg:
        if name != name.lower():
            raise BadSpec("the name of an input or output is in lower case")
        is_ref = bool(re.match(r"Ref\s*\(", scanner.rest) and scanner.take("Ref"))
        if is_ref:
            scanner.expect("(")
        count, word = "", scanner.read(NAME, "a dtype or an attr")
        if scanner.take("*"):
            count, word = word, scanner.read(NAME, "a dtype or an attr")
        if is_ref:
            scanner.expect(")")
        scanner.finish()
        arg = Arg(name, number_attr=count, is_ref=is_ref)
        if word in dtypes.IN_SPECS:
            arg = arg._replace(type=dtypes.IN_SPECS[word])
        elif word not in self.attrs:
            raise BadSpec(f"`{word}` is neither a dtype nor a readable attr")
        elif (attr := self.attrs[word]).kind != "type":
            raise BadSpec(f"`{word}` is of kind {attr.type}, not type or list(type)")
        elif not attr.is_list:
            arg = arg._replace(type_attr=word)
        elif count:
            raise BadSpec("a count cannot be combined with a list(type)")
        else:
            arg = arg._replace(type_list_attr=word)
            self._imply_minimum(word)
        if count:
            self._check_count(count)
        return arg

    def _check_count(self, name: str) -> None:
        if name not in self.attrs:
            if name in self.names and self._texts[self.names[name]][0] == "attr":
                return  # its kind is unreadable, which is reported there
            raise BadSpec(f"the count `{name}` is not an attr")
        attr = self.attrs[name]
        if attr.type != "int":
            raise BadSpec(f"the count `{name}` is of kind {attr.type}, not int")
        if (attr.minimum or 0) < 0:
            raise BadSpec(f"the count `{name}` may be negative")
        self._imply_minimum(name)

    def _imply_minimum(self, name: str) -> None:
        if self.attrs[name].minimum is None:
            self.attrs[name] = self.attrs[name]._replace(minimum=1)


def _element(scanner: Scanner) -> tuple[str, tuple[str, ...]]:
    """A kind other than a list, and the values that it allows."""
    if not scanner.take("{"):
        word = scanner.read(NAME, "a kind")
        if word in dtypes.CLASSES:
            return "type", dtypes.CLASSES[word]
        if word not in literals.KINDS:
            raise BadSpec(f"`{word}` is not a kind; the kinds are {', '.join(literals.KINDS)}")
        return word, ()
    if scanner.rest.startswith(("'", '"')):
        return "string", tuple(scanner.items(lambda: literals.string(scanner), "}", True))
    members = scanner.items(lambda: _member(scanner), "}", True)
    return "type", tuple(dtype for member in members for dtype in member)


def _member(scanner: Scanner) -> tuple[str, ...]:
    word = scanner.read(NAME, "a dtype or a quoted string")
    if word in dtypes.IN_SPECS:
        return (dtypes.IN_SPECS[word],)
    if word not in dtypes.CLASSES:
        raise BadSpec(f"`{word}` is not a dtype")
    return dtypes.CLASSES[word]
