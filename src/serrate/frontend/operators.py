"""Python's operators on staged values: arithmetic, comparisons, truth, `in` and `is`."""

from __future__ import annotations

import enum
import functools
import itertools
import operator
import sys
from typing import Any

import numpy as np

from serrate.errors import Refusal, TooLargeError
from serrate.frontend import constants, objects
from serrate.frontend.attempt import current_attempt
from serrate.frontend.library import containers, lookups
from serrate.frontend.natives import call, evaluate, from_python, is_plain, plain
from serrate.frontend.outside import Outside
from serrate.frontend.text import to_extend
from serrate.ir.nodes import FALSE, TRUE, Atom, const
from serrate.ir.types import BOOL, F32, F64
from serrate.ops import OPS, assignment, complex_ops, structure, times
from serrate.ops.elementwise import COMPARISON_UFUNCS
from serrate.ops.time_counts import is_time
from serrate.staged import lists, numbers, sequences, texts
from serrate.staged.compound import Compound, Masked, is_array, unmasked, without_nulls
from serrate.staged.control import branch, check, fail, guard_of, narrow, split
from serrate.staged.forms import promoted
from serrate.staged.lifting import only_element
from serrate.staged.numbers import COMPARISONS, type_name
from serrate.staged.parts import Parts, PartsArray
from serrate.staged.records import Record, Records
from serrate.staged.stage import current
from serrate.staged.storage import Box
from serrate.staged.tensor import Tensor, size_of
from serrate.staged.values import Num, Ref, Value, as_num, is_number, number, with_children

# For each of our names: its symbol, its special method, and its ufunc.
BINARY = {
    "add": ("+", "add", "add"),
    "sub": ("-", "sub", "subtract"),
    "mul": ("*", "mul", "multiply"),
    "div": ("/", "truediv", "divide"),
    "floordiv": ("//", "floordiv", "floor_divide"),
    "mod": ("%", "mod", "remainder"),
    "pow": ("**", "pow", "power"),
    "and": ("&", "and", "bitwise_and"),
    "or": ("|", "or", "bitwise_or"),
    "xor": ("^", "xor", "bitwise_xor"),
    "shl": ("<<", "lshift", "left_shift"),
    "shr": (">>", "rshift", "right_shift"),
    "matmul": ("@", "matmul", "matmul"),
    **{
        name: (symbol, name, COMPARISON_UFUNCS[name])
        for name, symbol in zip(COMPARISONS, ("==", "!=", "<", "<=", ">", ">="))
    },
}
UNARY = {
    "neg": ("neg", "negative"),
    "pos": ("pos", "positive"),
    "not": ("invert", "invert"),
    "abs": ("abs", "absolute"),
}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_MOST_BITS = 1 << 16


def _numeric(value: Value) -> bool:
    return isinstance(value, Num | int | float | Tensor)


def _is_numpy(value: Value) -> bool:
    return isinstance(value, Tensor) or (isinstance(value, Num) and not value.is_python)


def binary(name: str, a: Value, b: Value) -> Value:
    return split(lambda x, y: _binary(name, x, y), a, b, pure=True)


def _binary(name: str, a: Value, b: Value) -> Value:
    symbol, method, ufunc = BINARY[name]
    a = to_extend(a) if name == "add" else a
    if name == "add" and _joins_records(a, b):
        return call(list, call(itertools.chain, a, b))
    if _is_for_parts(a, b) or _is_for_parts(b, a):
        return _parts_binary(name, a, b)
    if name in ("eq", "ne") and _are_stored(a, b):  # a record equals itself, whatever it holds
        return branch(identical(a, b), lambda: name == "eq", lambda: _by_methods(name, a, b))
    # A constant float in a union stays staged, so that all the cases share one instruction.
    is_shared = any(isinstance(v, Num) and v.casts for v in (a, b)) and _has_float(a, b)
    x, y = plain(a), plain(b)
    if is_plain(x) and is_plain(y) and not is_shared and not _is_enormous(name, x, y):
        return evaluate(getattr(operator, f"__{method}__"), x, y)
    if name in ("eq", "ne") and any(
        isinstance(p, Tensor) and q is None for p, q in ((a, b), (b, a))
    ):
        raise Refusal("NumPy compares each element of an array with None.\nWrite `is None`.")
    repeats = name == "mul" and not isinstance(a, Tensor) and not isinstance(b, Tensor)
    listed = [sequences.is_sequence(v) and not repeats and not isinstance(v, str) for v in (a, b)]
    if (_is_numpy(a) and (_numeric(b) or listed[1])) or (
        _is_numpy(b) and (_numeric(a) or listed[0])
    ):
        return call(np.matmul, a, b) if name == "matmul" else OPS[ufunc](a, b)
    result = (_python_numbers if _numeric(a) and _numeric(b) else _by_methods)(name, a, b)
    foreign = [value for value in (a, b) if objects.is_foreign(value)]
    if result is NotImplemented and foreign and a is not None and b is not None:
        objects.refuse(foreign[0], f"`{symbol}`")
    if result is NotImplemented and name in ("eq", "ne"):
        return number(identical(a, b) if name == "eq" else current().negate(identical(a, b)), bool)
    if result is NotImplemented:
        is_format = name == "mod" and objects.class_of(a) in (str, bytes)
        if is_format or (name == "mul" and (isinstance(a, str) or isinstance(b, str))):
            objects.refuse("", f"`{symbol}`")
        fail(
            TypeError,
            f"unsupported operand type(s) for {symbol}: '{type_name(a)}' and '{type_name(b)}'",
        )
    return result


def _are_stored(*values: Value) -> bool:
    """Whether these are records that came from outside, and so have an identity."""
    return all(objects.is_record(value) and value.source is not None for value in values)


def _joins_records(*values: Value) -> bool:
    """In a row, `+` makes one list of sequences of records."""
    records = [isinstance(unmasked(value), Records) for value in values]
    are_sequences = all(is_records or lists.is_list(v) for is_records, v in zip(records, values))
    return any(records) and are_sequences and current().row is not None


def _is_for_parts(a: Value, b: Value) -> bool:
    """Whether `a` is more than plain numbers, and its ufunc is what applies to it and `b`."""
    if isinstance(a, Compound) or (is_array(a) and (isinstance(b, Parts) or texts.is_text(b))):
        return True
    if not isinstance(a, Parts) or a.is_text:
        return False
    is_listed = sequences.is_sequence(b) and not isinstance(b, str | bytes) and not a.is_python
    is_element = isinstance(b, Parts) and not b.is_text
    return _numeric(b) or is_element or is_listed or (a.is_time and times.is_python_time(b))


def _parts_binary(name: str, a: Value, b: Value) -> Value:
    are_python = complex_ops.is_python_number(a) and complex_ops.is_python_number(b)
    if are_python and name == "div":
        check(truth(b), ZeroDivisionError, "complex division by zero")
    result = OPS[BINARY[name][2]](a, b)
    return complex_ops.as_python(result) if are_python else result


def _has_float(*values: Value) -> bool:
    return all(map(is_number, values)) and any(as_num(value).kind is float for value in values)


def _is_enormous(name: str, a: Any, b: Any) -> bool:
    """Whether computing this now could fill the memory."""
    if isinstance(a, int) and isinstance(b, int):
        return (name == "pow" and abs(a) > 1 and a.bit_length() * b > _MOST_BITS) or (
            name == "shl" and b > _MOST_BITS
        )
    return (
        name == "mul"
        and any(isinstance(n, int) and n > 64 for n in (a, b))
        and any(isinstance(v, tuple) for v in (a, b))
    )


def _python_numbers(name: str, a: Value, b: Value) -> Value:
    if is_number(a) and is_number(b):
        return numbers.python_binary(name, as_num(a), as_num(b))
    small, huge = (a, b) if is_number(a) else (b, a)
    if name in COMPARISONS:
        return numbers.compare_with_huge(
            name if small is a else _MIRRORED[name], as_num(small), huge
        )
    if is_number(small) and as_num(small).kind is float:
        return _python_numbers(name, *(evaluate(float, v) if v is huge else v for v in (a, b)))
    s = current()
    keeps_all = name == "and" and huge & (2**63 - 1) == 2**63 - 1
    if is_number(small) and huge > 0 and (keeps_all or (name == "mod" and small is a)):
        # A mask or a modulus beyond 64 bits leaves all that fits, as long as it is not negative.
        check(s.prim("le", 0, as_num(small).atom), TooLargeError, numbers.TOO_LARGE)
        return small
    fail(TooLargeError, numbers.TOO_LARGE)


def _by_methods(name: str, a: Value, b: Value) -> Value:
    method = BINARY[name][1]
    reflected = _MIRRORED.get(name) or f"r{method}"
    left, right = objects.own_class(a), objects.own_class(b)
    overrides = getattr(right, f"__{reflected}__", None) is not getattr(
        left, f"__{reflected}__", None
    )
    right_first = (
        left is not right and issubclass(right, left) and (overrides or name in COMPARISONS)
    )
    for owner, other, special in ((a, b, method), (b, a, reflected))[:: -1 if right_first else 1]:
        found = objects.special_method(owner, f"__{special}__")
        if found is not None and (result := narrow(call(found, other))) is not NotImplemented:
            return result
    if name == "ne" and any(objects.special_method(v, "__eq__") is not None for v in (a, b)):
        return number(current().negate(truth(_binary("eq", a, b))), bool)
    if name not in COMPARISONS:
        return NotImplemented
    if objects.is_instance(a) or isinstance(a, Outside):
        fields = (
            objects.compared_fields(a, name)
            if objects.own_class(a) is objects.own_class(b)
            else None
        )
        if fields is not None:
            return _compare_tuples(name, fields, objects.compared_fields(b, name) or ())
    if isinstance(a, tuple) and isinstance(b, tuple):
        return _compare_tuples(name, a, b)
    kinds = [
        next((c for c in (list, tuple, range) if issubclass(objects.class_of(v), c)), None)
        for v in (a, b)
    ]
    if kinds[0] is not None and kinds[0] is kinds[1]:
        return call(containers.compare_sequences, a, b, getattr(operator, name))
    return NotImplemented


def _compare_tuples(name: str, a: tuple[Value, ...], b: tuple[Value, ...]) -> Value:
    if name in ("eq", "ne") and len(a) != len(b):
        return name == "ne"
    if not a or not b:
        return getattr(operator, name)(len(a), len(b))

    def differ() -> Value:
        return name == "ne" if name in ("eq", "ne") else binary(name, a[0], b[0])

    return branch(
        truth(binary("eq", a[0], b[0])), lambda: _compare_tuples(name, a[1:], b[1:]), differ
    )


def in_place(name: str, a: Value, b: Value) -> Value:
    def one(x: Value, y: Value) -> Value:
        if isinstance(x, PartsArray) and x.values[0].cls is np.ndarray:
            return call(objects.special_method(x, "__setitem__"), ..., y)
        if isinstance(x, Tensor) and x.cls is np.ndarray:
            if name == "matmul":
                assignment.setitem(x, ..., _binary(name, x, y))
                return x
            return assignment.update(x, BINARY[name][2], y)
        # NumPy's reflected operator comes before a list's `+=`.
        method = (
            None
            if _numeric(x) or (lists.is_list(x) and name == "add" and _is_numpy(y))
            else objects.special_method(x, f"__i{BINARY[name][1]}__")
        )
        return _binary(name, x, y) if method is None else call(method, y)

    return split(one, a, b, pure=True)


def unary(name: str, value: Value) -> Value:
    def one(case: Value) -> Value:
        method, ufunc = UNARY[name]
        if is_plain(known := plain(case)):
            return evaluate(getattr(operator, method), known)
        if isinstance(case, Parts) and case.is_python:
            return complex_ops.as_python(OPS[ufunc](case))
        if _is_numpy(case) or isinstance(case, Parts | Compound):
            return OPS[ufunc](case)
        if (
            isinstance(case, Num)
            and (result := numbers.python_unary(name, case)) is not NotImplemented
        ):
            return result
        if (found := objects.special_method(case, f"__{method}__")) is None:
            fail(TypeError, f"bad operand type for {method}: '{type_name(case)}'")
        return call(found)

    return split(one, value, pure=True)


def _is_like_list(value: Value) -> bool:
    """Whether this is a sequence of records or strings, which is true unless it is empty."""
    held = unmasked(value)
    return isinstance(held, Records) or (isinstance(held, PartsArray) and held.is_text)


def truth(value: Value) -> Atom:
    s = current()

    def one(case: Value) -> Value:
        if isinstance(case, Num):
            return number(promoted(s, case, BOOL), bool)
        if is_plain(case) or isinstance(case, tuple):
            return bool(case)
        if _is_like_list(case) and s.row is not None:
            return number(s.prim("lt", 0, case.length()), bool)
        if isinstance(case, Masked):
            return one(without_nulls(case, "a test"))
        if is_time(case):
            return one(case.values[0])
        if isinstance(case, Parts | Records) and not texts.is_text(case):
            return one(OPS["not_equal"](case, "" if _is_like_list(case) else 0))
        if isinstance(case, Tensor):
            message = (
                "The truth value of an array with {0} elements is ambiguous. Use a.any() or a.all()"
            )
            check(s.prim("eq", size_of(case.axes), 1), ValueError, message, size_of(case.axes))
            return one(only_element(structure.flattened(case)))
        if sequences.is_sequence(case):
            return number(s.prim("lt", 0, sequences.trips(case)), bool)
        for name in ("__bool__", "__len__"):
            if (method := objects.special_method(case, name)) is not None:
                return number(truth(call(method)), bool)
        if any(hasattr(objects.class_of(case), name) for name in ("__bool__", "__len__")):
            objects.refuse(case, "A test")
        return True

    return s.known(as_num(split(one, value, pure=True)).atom)


def identical(a: Value, b: Value) -> Atom:
    """`a is b`."""
    a, b = narrow(a), narrow(b)
    for marker, other in ((a, b), (b, a)):
        if marker is None or type(marker) is object:
            return guard_of(other, functools.partial(operator.is_, marker))
    return as_num(split(lambda x, y: number(_identical(x, y), bool), a, b)).atom


def _identical(a: Value, b: Value) -> Atom:
    s = current()
    if isinstance(a, enum.Enum) or isinstance(b, enum.Enum):
        return TRUE if a is b else FALSE
    if is_number(a) and is_number(b):
        x, y = as_num(a), as_num(b)
        if x.kind is not y.kind or x.type is BOOL:
            return s.prim("eq", x.atom, y.atom) if x.kind is y.kind else FALSE
    elif (
        isinstance(a, Ref | Box)
        and isinstance(b, Ref | Box)
        and not (getattr(a, "shared", "") and getattr(b, "shared", ""))
    ):
        return truth(binary("eq", lists.identity_of(a), lists.identity_of(b)))
    elif _are_stored(a, b):
        is_alike = (a.source, a.floats, *a.own) == (b.source, b.floats, *b.own)
        return s.prim("eq", a.places.start, b.places.start) if is_alike else FALSE
    elif isinstance(a, Outside) and isinstance(b, Outside):
        current_attempt().inputs.require(f"({a.place} is {b.place}) == {a.obj is b.obj}")
        return const(a.obj is b.obj, BOOL)
    elif (
        a is b
        or objects.class_of(a) is not objects.class_of(b)
        or not isinstance(a, Tensor | Parts | Compound | Record | texts.Text | Ref | tuple | str)
    ):
        return TRUE if a is b else FALSE
    raise Refusal(
        f"Whether one {type_name(a)} `is` another is not kept track of in compiled code.\nUse `==`."
    )


def as_key(value: Value) -> Value:
    """`value` as a set or dict sees it: equal only to what has the same hash."""

    def one(case: Value) -> Value:
        if objects.class_of(case).__hash__ is None:
            fail(TypeError, f"unhashable type: '{type_name(case)}'")
        if isinstance(case, Num) and case.type is F32:
            return number(current().cast(case.atom, F64))
        return with_children(case, [as_key(p) for p in case]) if isinstance(case, tuple) else case

    return split(one, value, pure=True)


def _is_in_enum(members: Any, item: Value) -> Value:
    """From Python 3.12 a member's value is found too. Before that, it is a `TypeError`."""
    if is_plain(known := plain(item)):
        return evaluate(operator.contains, members, known)
    if sys.version_info < (3, 12):
        fail(TypeError, f"unsupported operand type(s) for 'in': '{type_name(item)}' and 'EnumType'")
    if issubclass(members, enum.Flag):
        raise Refusal("`in` cannot be compiled for a class of flags.\nTest the bits with `&`.")
    return contains(tuple(from_python(member.value) for member in members), item)


def contains(container: Value, item: Value) -> Value:
    def one(case: Value) -> Value:
        s = current()
        if is_plain(case) and is_plain(known := plain(narrow(item))):
            return evaluate(operator.contains, case, known)
        if isinstance(case, enum.EnumMeta):
            return split(functools.partial(_is_in_enum, case), item)
        if objects.is_record(case) and isinstance(known := narrow(item), str):
            return case.has(known)  # which, unlike its keys, depends on no other field
        if isinstance(case, Compound) and case.ndim == 1:
            return call(containers.contains, case, item)
        if isinstance(case, Tensor | Compound):
            return number(truth(OPS["any"](binary("eq", case, item))), bool)
        options = (
            tuple(map(from_python, case))
            if isinstance(case, frozenset)
            else objects.known_keys(case)
        )
        wanted = item if options is None else as_key(item)
        options = options if options is not None else lists.known_items(case)
        if options and (table := constants.sorted_table(options, wanted)) is not None:
            return call(lookups.is_among, table, wanted)
        if options is not None and all(is_plain(o) or isinstance(o, Num) for o in options):
            found: Atom = FALSE
            for option in options:
                found = s.either(found, truth(binary("eq", wanted, option)))
            return number(found, bool)
        method = objects.special_method(case, "__contains__")
        return number(
            truth(call(containers.contains, case, item) if method is None else call(method, item)),
            bool,
        )

    return split(one, container)
