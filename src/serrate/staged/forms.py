"""Forms: how values from different paths become one value with IR results for its parts.

A *form* is a value with a `Hole` for each atom that differs between the paths. Each path
`flatten`s its value to the atoms that fill the holes, and `rebuild` fills them with the results
of the branch or the state of the loop.

Values of different kinds make a `Union`. Its numbers share one hole for each storage type, which
holds the number cast to that type whichever case is live. So after `s = 0` and `s += v`, adding
to `s` is one addition, and the guards die unread.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

from serrate.errors import Refusal
from serrate.ir.builder import Builder
from serrate.ir.nodes import FALSE, TRUE, Atom, Const, Var, const, placeholder
from serrate.ir.types import BOOL, F32, F64, Scalar, Type
from serrate.staged.values import (
    DEAD,
    Composite,
    Num,
    Union,
    Value,
    as_num,
    cases_of,
    children,
    is_number,
    number,
    with_children,
)

Form = Any
InScope = Callable[[Var], bool]

_MOST_HOLES = 20_000


class Hole:
    __slots__ = ("type",)

    def __init__(self, type_: Type) -> None:
        self.type = type_


def nowhere(_: Var) -> bool:
    return False


def _merges_as_number(value: Value) -> bool:
    return is_number(value) and not isinstance(value, enum.Enum)


def kind_of(value: Value) -> object:
    if _merges_as_number(value):
        return as_num(value).kind
    if isinstance(value, Composite):
        return value.kind()
    if isinstance(value, tuple | slice):
        return type(value), len(children(value))
    return (type(value), value) if isinstance(value, str | bytes | int | range) else id(value)


def loosen(form: Form, in_scope: InScope = nowhere) -> Form:
    """`form` with holes for the names that are out of scope."""
    if isinstance(form, Var):
        return form if in_scope(form) else Hole(form.type)
    if isinstance(form, Num):
        return Num(loosen(form.atom, in_scope), form.kind)
    if isinstance(form, Union):
        return _union([loosen(case, in_scope) for case in form.cases])
    return with_children(form, [loosen(part, in_scope) for part in children(form)])


def join(a: Form, b: Form, in_scope: InScope = nowhere) -> Form:
    """The least form that both fit."""
    if a is b:
        return a if in_scope is not nowhere else loosen(a)
    if a is DEAD or b is DEAD:
        return loosen(b if a is DEAD else a, in_scope)
    if isinstance(a, Var | Const | Hole):
        return Hole(a.type)
    if isinstance(a, Union) or isinstance(b, Union) or kind_of(a) != kind_of(b):
        left, right = ({kind_of(case): case for case in cases_of(form)} for form in (a, b))
        return _union([join(left.get(k, DEAD), right.get(k, DEAD), in_scope) for k in left | right])
    if _merges_as_number(a):
        x, y = as_num(a), as_num(b)
        return Num(join(x.atom, y.atom, in_scope), x.kind)
    if isinstance(a, Composite):
        a, b = a.common(b)
    return with_children(a, [join(x, y, in_scope) for x, y in zip(children(a), children(b))])


def _union(cases: Sequence[Form]) -> Union:
    numbers = [as_num(case) for case in cases if _merges_as_number(case)]
    if len(numbers) > 1:
        cases = [_own_hole(as_num(case)) if _merges_as_number(case) else case for case in cases]
    return Union([Hole(BOOL)] * len(cases), cases)


def _own_hole(num: Num) -> Num:
    return Num(num.atom if isinstance(num.atom, Const) else Hole(num.type), num.kind)  # type: ignore[arg-type]


def same(a: Form, b: Form) -> bool:
    if a is b or isinstance(a, Var | Const | Hole):
        return a is b or (isinstance(a, Hole) and isinstance(b, Hole))
    if isinstance(a, Union) or isinstance(b, Union):
        if not (isinstance(a, Union) and isinstance(b, Union) and len(a.cases) == len(b.cases)):
            return False
        if _is_value(a) or _is_value(b):
            return False
    elif kind_of(a) != kind_of(b) or (isinstance(a, Composite) and a.layout() != b.layout()):
        return False
    elif _merges_as_number(a):
        return same(as_num(a).atom, as_num(b).atom)
    return all(map(same, children(a), children(b)))


def _is_value(union: Union) -> bool:
    """Whether this is a value that all paths share, and so has no holes."""
    return not isinstance(union.guards[0], Hole)


def _shared_types(union: Union) -> list[Scalar]:
    types = [as_num(case).type for case in union.cases if _merges_as_number(case)]
    return list(dict.fromkeys(types)) if len(types) > 1 else []


def hole_types(form: Form) -> list[Type]:
    types: list[Type] = []

    def note(type_: Type) -> Atom:
        types.append(type_)
        if len(types) > _MOST_HOLES:
            raise Refusal(
                f"This value has more than {_MOST_HOLES} parts that are known only at run time.\n"
                "Keep them in a list or an array."
            )
        return placeholder(type_)

    _fill(None, form, note)
    return types


def rebuild(b: Builder, form: Form, atoms: Iterator[Atom]) -> Value:
    return _fill(b, form, lambda _: next(atoms))


def _fill(b: Builder | None, form: Form, take: Callable[[Type], Atom]) -> Value:
    if isinstance(form, Hole):
        return take(form.type)
    if isinstance(form, Num):
        return number(_fill(b, form.atom, take), form.kind)
    if not isinstance(form, Union):
        return with_children(form, [_fill(b, part, take) for part in children(form)])
    if _is_value(form):
        return form
    guards = [take(BOOL) for _ in form.cases[1:]]
    last = b.negate(reduce(b.either, guards)) if b else TRUE
    casts = {type_: take(type_) for type_ in _shared_types(form)}
    cases = [
        Num(case.atom if isinstance(case.atom, Const) else casts[case.type], case.kind, casts)
        if casts and isinstance(case, Num)
        else _fill(b, case, take)
        for case in form.cases
    ]
    for guard, case in zip([*guards, last], cases):
        if b and casts and isinstance(case, Num) and isinstance(case.atom, Const):
            b.remember(("constant where", casts[case.type]), (guard, case.atom))
    return Union([*guards, last], cases)


def flatten(b: Builder, value: Value, form: Form) -> list[Atom]:
    """The atoms that fill the holes of `form` to make `value`."""
    if value is DEAD:
        return [placeholder(type_) for type_ in hole_types(form)]
    if isinstance(form, Hole):
        return [value]
    if value is form:
        return []
    if isinstance(form, Num):
        return flatten(b, as_num(value).atom, form.atom)
    if isinstance(form, Union):
        return _flatten_union(b, value, form)
    if isinstance(form, Composite):
        value = value.laid_out_as(form)
    return [a for pair in zip(children(value), children(form)) for a in flatten(b, *pair)]


def _flatten_union(b: Builder, value: Value, form: Union) -> list[Atom]:
    guards = value.guards if isinstance(value, Union) else (TRUE,)
    given = {kind_of(case): (guard, case) for guard, case in zip(guards, cases_of(value))}
    matched = [given.get(kind_of(case), (FALSE, DEAD)) for case in form.cases]
    atoms = [b.known(guard) for guard, _ in matched[:-1]]
    types, numbers = _shared_types(form), [pair for pair in matched if _merges_as_number(pair[1])]
    for type_ in types:
        options = [(guard, _stored_as(b, as_num(case), type_)) for guard, case in numbers]
        chosen = options.pop()[1] if options else placeholder(type_)
        for guard, atom in options:
            chosen = b.select(guard, atom, chosen)
        atoms.append(chosen)
    for (_, case), wanted in zip(matched, form.cases):
        if not (types and _merges_as_number(wanted)):
            atoms += flatten(b, case, wanted)
    return atoms


def _stored_as(b: Builder, num: Num, type_: Scalar) -> Atom:
    # Promotion never takes a float to an integer, so that cast is not made.
    if num.type.is_float and not type_.is_float and not (num.casts and type_ in num.casts):
        return const(0, type_)
    return promoted(b, num, type_, shared=True)


def promoted(b: Builder, num: Num, type_: Scalar, shared: bool = False) -> Atom:
    """`num` in a type that holds it, or in a narrower one that a Python number adapts to.

    A union's own cast is used where there is one. A constant integer is worth more as itself,
    since it clears checks, unless the result must be `shared` with the other cases.
    """
    is_known_int = isinstance(num.atom, Const) and not type_.is_float
    is_absent = num.type.is_float and not type_.is_float  # see `_stored_as`
    if num.casts and type_ in num.casts and (shared or not (is_known_int or is_absent)):
        return num.casts[type_]
    return b.cast(b.cast(num.atom, F64) if num.kind is int and type_ is F32 else num.atom, type_)
