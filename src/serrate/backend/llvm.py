"""Writes LLVM IR as text, from Python that reads like the code it generates.

A `Value` is one number or a vector of them. Its operators emit instructions, spreading Python
numbers and scalars across the lanes, so the same code serves every width. No instruction gets a
fast-math flag: what is written is what is computed.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from serrate.ir.types import BOOL, F32, F64, I32, I64, U8, UNSIGNED, Scalar

PTR = Scalar("ptr", "uint64")


def type_text(type_: Scalar | None, width: int = 1) -> str:
    if type_ is None:
        return "void"
    text = _NAMES.get(type_) or f"i{type_.bits}"
    return text if width == 1 else f"<{width} x {text}>"


_NAMES = {PTR: "ptr", BOOL: "i1", F32: "float", F64: "double"}


def _literal(number: float, type_: Scalar) -> str:
    if type_ is PTR:
        return "null"
    if type_.is_float:  # LLVM spells both widths with the bits of a double
        return "0x" + struct.pack(">d", float(type_.numpy.type(number))).hex()
    return str(int(number))


class Value:
    """A register or constant: `width` lanes of `type`. Signedness follows the type."""

    __slots__ = ("fn", "text", "type", "width")

    def __init__(self, fn: Function, text: str, type_: Scalar, width: int = 1) -> None:
        self.fn, self.text, self.type, self.width = fn, text, type_, width

    def __str__(self) -> str:
        return f"{self.llvm_type} {self.text}"

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only at run time: use `select` or `Function.when`")

    @property
    def llvm_type(self) -> str:
        return type_text(self.type, self.width)

    @property
    def suffix(self) -> str:
        """How this type is spelled in the name of an intrinsic."""
        name = "p0" if self.type is PTR else self.type.name if self.type.is_float else ""
        return ("" if self.width == 1 else f"v{self.width}") + (name or type_text(self.type))

    def like(self, other: Operand) -> Value:
        """`other`, with a Python number given this value's type."""
        return other if isinstance(other, Value) else self.fn.const(other, self.type)

    def spread(self, width: int) -> Value:
        """This scalar in each of `width` lanes. A vector is returned as it is."""
        if self.width != 1 or width == 1:
            return self
        if self.text[0] not in "%@":
            return Value(self.fn, f"splat ({self})", self.type, width)
        vector = type_text(self.type, width)
        first = self.fn.emit(f"insertelement {vector} poison, {self}, i32 0", self.type, width)
        lanes = f"<{width} x i32> zeroinitializer"
        return self.fn.emit(f"shufflevector {first}, {vector} poison, {lanes}", self.type, width)

    def binary(self, opcode: str, other: Operand, result: Scalar | None = None) -> Value:
        a, b = align(self, self.like(other))
        return self.fn.emit(f"{opcode} {a}, {b.text}", result or a.type, a.width)

    def _arithmetic(self, opcode: str, other: Operand) -> Value:
        return self.binary("f" + opcode if self.type.is_float else opcode, other)

    def _compare(self, relation: str, other: Operand) -> Value:
        if self.type.is_float:
            order = "u" if relation == "ne" else "o"  # of NaN, only `!=` holds
            return self.binary(f"fcmp {order}{relation}", other, BOOL)
        sign = "" if relation in ("eq", "ne") else "s" if self.type.kind == "i" else "u"
        return self.binary(f"icmp {sign}{relation}", other, BOOL)

    def __add__(self, other: Operand) -> Value:
        return self._arithmetic("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self._arithmetic("sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self._arithmetic("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.binary("fdiv", other)

    def __and__(self, other: Operand) -> Value:
        return self.binary("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> Value:
        return self.binary("xor", other)

    def __lshift__(self, other: Operand) -> Value:
        return self.binary("shl", other)

    def __rshift__(self, other: Operand) -> Value:
        return self.binary("ashr" if self.type.kind == "i" else "lshr", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        if self.type.is_float:
            return self.fn.emit(f"fneg {self}", self.type, self.width)
        return 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return intrinsic("fabs", self) if self.type.is_float else select(self < 0, -self, self)

    def __lt__(self, other: Operand) -> Value:
        return self._compare("lt", other)

    def __le__(self, other: Operand) -> Value:
        return self._compare("le", other)

    def __gt__(self, other: Operand) -> Value:
        return self._compare("gt", other)

    def __ge__(self, other: Operand) -> Value:
        return self._compare("ge", other)

    def eq(self, other: Operand) -> Value:
        return self._compare("eq", other)

    def ne(self, other: Operand) -> Value:
        return self._compare("ne", other)

    def convert(self, opcode: str, to: Scalar) -> Value:
        return self.fn.emit(f"{opcode} {self} to {type_text(to, self.width)}", to, self.width)

    def bitcast(self, to: Scalar) -> Value:
        """The same bits, read as another type of the same size."""
        if type_text(to) == type_text(self.type):
            return Value(self.fn, self.text, to, self.width)
        if self.type is PTR:
            return self.convert("ptrtoint", to)
        return self.convert("inttoptr" if to is PTR else "bitcast", to)

    def cast(self, to: Scalar) -> Value:
        """The same number in another type. A float out of an integer's range gives any value."""
        source = self.type
        if source is to:
            return self
        if to is BOOL:
            return self.ne(0)
        if source.is_float and to.is_float:
            return self.convert("fpext" if to.size > source.size else "fptrunc", to)
        if source.is_float:
            integer = self.convert("fptosi" if to.kind == "i" else "fptoui", to)
            return self.fn.emit(f"freeze {integer}", to, self.width)
        if to.is_float:
            return self.convert("sitofp" if source.kind == "i" else "uitofp", to)
        if source is BOOL or to.size > source.size:
            return self.convert("sext" if source.kind == "i" else "zext", to)
        return self.convert("trunc", to) if to.size < source.size else self.bitcast(to)

    def lane(self, index: Value | int) -> Value:
        if self.width == 1:
            return self
        position = index if isinstance(index, Value) else f"i32 {index}"
        return self.fn.emit(f"extractelement {self}, {position}", self.type)

    def shuffle(self, lanes: Sequence[int], other: Value | None = None) -> Value:
        """The chosen lanes of this vector followed by `other`."""
        if len(lanes) == 1 and other is None:
            return self.lane(lanes[0])
        picks = ", ".join(f"i32 {lane}" for lane in lanes)
        second = f"{self.llvm_type} poison" if other is None else other
        text = f"shufflevector {self}, {second}, <{len(lanes)} x i32> <{picks}>"
        return self.fn.emit(text, self.type, len(lanes))

    def any(self) -> Value:
        """Whether any lane of this mask is on."""
        return self if self.width == 1 else self.mask_bits().ne(0)

    def mask_bits(self) -> Value:
        """This mask as an integer, one bit a lane."""
        type_ = UNSIGNED[max(self.width // 8, 1)]
        bits = self.fn.emit(f"bitcast {self} to i{self.width}", type_)
        if self.width >= 8:
            return bits
        return self.fn.emit(f"zext i{self.width} {bits.text} to i8", U8)

    def fold(self, combine: Callable[[Value, Value], Value]) -> Value:
        """Combine the lanes by halving."""
        value = self
        while value.width > 1:
            half = value.width // 2
            value = combine(value.shuffle(range(half)), value.shuffle(range(half, 2 * half)))
        return value

    # ---- This value as an address ----

    def atomic_load(self) -> Value:
        return self.fn.emit(f"load atomic i64, {self} seq_cst, align 8", I64)

    def atomic(self, operation: str, operand: Value | int) -> Value:
        """Apply `add`, `sub` or `xchg` to the int64 here, and return what it held."""
        operand = operand if isinstance(operand, Value) else self.fn.const(operand, I64)
        return self.fn.emit(f"atomicrmw {operation} {self}, {operand} seq_cst", I64)

    def at(self, index: Value | int, element: Scalar = U8) -> Value:
        """The address `index` elements further on."""
        step = index if isinstance(index, Value) else self.fn.const(index, I64)
        text = f"getelementptr {type_text(UNSIGNED[element.size])}, {self}, {step}"
        return self.fn.emit(text, PTR, max(self.width, step.width))

    def load(self, type_: Scalar, width: int = 1, mask: Value | None = None) -> Value:
        """`width` consecutive elements, or one from each address. Lanes that are off give 0."""
        if type_ is BOOL:
            return self.load(U8, width, mask).ne(0)
        zeros = self.fn.const(0, type_, max(width, self.width))
        if self.width == 1 and mask is None:
            return self.fn.emit(f"load {zeros.llvm_type}, {self}, align 1", type_, width)
        if self.width == 1 and isinstance(mask, Prefix) and mask.count > 1:
            lanes = [min(lane, mask.count) for lane in range(width)]
            return self.load(type_, mask.count).shuffle(lanes, self.fn.const(0, type_, mask.count))
        action = "load" if self.width == 1 else "gather"
        name = f"llvm.masked.{action}.{zeros.suffix}.{self.suffix}"
        mask = self.fn.const(1, BOOL, self.width) if mask is None else mask
        return self.fn.call(name, type_, self, mask, zeros, width=zeros.width)

    def store(self, value: Value, mask: Value | None = None) -> None:
        """Write consecutive elements, or one to each address."""
        value = (value.cast(U8) if value.type is BOOL else value).spread(self.width)
        if self.width == 1 and mask is None:
            return self.fn.write(f"store {value}, {self}, align 1")
        if self.width == 1 and isinstance(mask, Prefix):
            return self.store(value.shuffle(range(mask.count)))
        action = "store" if self.width == 1 else "scatter"
        name = f"llvm.masked.{action}.{value.suffix}.{self.suffix}"
        mask = self.fn.const(1, BOOL, self.width) if mask is None else mask
        self.fn.call(name, None, value, self, mask)


class Prefix(Value):
    """The constant mask of the first `count` lanes. An access under it covers only those.

    The processor cannot forward from a masked store, and stalls a load near one.
    """

    __slots__ = ("count",)

    def __init__(self, fn: Function, count: int, width: int) -> None:
        lanes = ", ".join(f"i1 {int(lane < count)}" for lane in range(width))
        super().__init__(fn, f"<{lanes}>", BOOL, width)
        self.count = count


Operand = Value | int | float


def align(*values: Value) -> list[Value]:
    """The values, all as wide as the widest."""
    width = max(value.width for value in values)
    return [value.spread(width) for value in values]


def select(condition: Value, a: Operand, b: Operand) -> Value:
    """`a` where the condition holds, else `b`. At least one of the two is a `Value`."""
    model = a if isinstance(a, Value) else b
    assert isinstance(model, Value)
    width = max(condition.width, model.like(a).width, model.like(b).width)
    a, b = model.like(a).spread(width), model.like(b).spread(width)
    # Without the hint LLVM may turn a scalar select back into a branch.
    hint = ", !unpredictable !2" if width == 1 else ""
    return model.fn.emit(f"select {condition}, {a}, {b}{hint}", a.type, width)


def least(a: Value, b: Operand) -> Value:
    return intrinsic("smin" if a.type.kind == "i" else "umin", a, b)


def greatest(a: Value, b: Operand) -> Value:
    return intrinsic("smax" if a.type.kind == "i" else "umax", a, b)


def intrinsic(name: str, first: Value, *rest: Operand) -> Value:
    """Call `llvm.NAME`, whose operands and result all have one type: `fma`, `sqrt`, `smax`..."""
    args = align(first, *map(first.like, rest))
    return first.fn.call(f"llvm.{name}.{args[0].suffix}", first.type, *args, width=args[0].width)


def call_by_lane(name: str, *args: Value) -> Value:
    """Apply a scalar function of the C library, such as `pow`, to each lane in a loop."""
    args = tuple(align(*args))
    fn, type_, width = args[0].fn, args[0].type, args[0].width
    if width == 1:
        return fn.call(name, type_, *args)
    spilled = [fn.stack(width * type_.size) for _ in args]
    for address, arg in zip(spilled, args):
        address.store(arg)
    with fn.count(width) as lane:
        places = [address.at(lane, type_) for address in spilled]
        places[0].store(fn.call(name, type_, *(place.load(type_) for place in places)))
    return spilled[0].load(type_, width)


class Cell:
    """A mutable local. LLVM's first pass turns it into registers."""

    def __init__(self, fn: Function, type_: Scalar, width: int = 1) -> None:
        self.fn, self.type, self.width = fn, type_, width
        self.address = fn.reserve(type_text(type_, width))

    def get(self) -> Value:
        text = f"load {type_text(self.type, self.width)}, {self.address}"
        return self.fn.emit(text, self.type, self.width)

    def set(self, value: Operand) -> None:
        value = value if isinstance(value, Value) else self.fn.const(value, self.type)
        self.fn.write(f"store {value.spread(self.width)}, {self.address}")


class Function:
    """One function being written. Control flow is structured, through `with` statements."""

    def __init__(
        self, module: Module, name: str, params: Sequence[Scalar], result: Scalar | None = None
    ) -> None:
        self.module, self.name, self.result = module, name, result
        self.params = [Value(self, f"%p{i}", type_) for i, type_ in enumerate(params)]
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.names = 0
        module.functions[name] = self

    def __str__(self) -> str:
        params = ", ".join(map(str, self.params))
        head = f"define {type_text(self.result)} @{self.name}({params}) #0 {{"
        last = "ret void" if self.result is None else "unreachable"
        return "\n".join([head, *self.entry, *self.lines, last, "}"])

    def write(self, instruction: str) -> None:
        self.lines.append(instruction)

    def emit(self, instruction: str, type_: Scalar, width: int = 1) -> Value:
        self.names += 1
        self.lines.append(f"%v{self.names} = {instruction}")
        return Value(self, f"%v{self.names}", type_, width)

    def const(self, number: float, type_: Scalar, width: int = 1) -> Value:
        return Value(self, _literal(number, type_), type_).spread(width)

    def lanes(self, width: int, type_: Scalar = I64) -> Value:
        """The vector 0, 1, 2..."""
        items = ", ".join(f"{type_text(type_)} {lane}" for lane in range(width))
        return Value(self, f"<{items}>", type_, width)

    def reserve(self, llvm_type: str) -> Value:
        self.names += 1
        self.entry.append(f"%v{self.names} = alloca {llvm_type}")
        return Value(self, f"%v{self.names}", PTR)

    def stack(self, size: int) -> Value:
        """The address of `size` bytes of this function's frame."""
        return self.reserve(f"[{size} x i8], align {64 if size >= 64 else 8}")

    def cell(self, initial: Value, width: int = 1) -> Cell:
        cell = Cell(self, initial.type, max(width, initial.width))
        cell.set(initial)
        return cell

    def call(
        self, callee: str | Value, result: Scalar | None, *operands: Value | int, width: int = 1
    ) -> Value:
        """Call a function by name, declaring it if need be, or by address. An `int` is an int64."""
        args = [a if isinstance(a, Value) else self.const(a, I64) for a in operands]
        returns = type_text(result, width)
        if isinstance(callee, str):
            types = ", ".join(arg.llvm_type for arg in args)
            self.module.declarations[callee] = f"declare {returns} @{callee}({types}) nounwind"
        target = f"@{callee}" if isinstance(callee, str) else callee.text
        text = f"call {returns} {target}({', '.join(map(str, args))})"
        if result is not None:
            return self.emit(text, result, width)
        self.write(text)
        return self.const(0, I32)

    def symbol(self, name: str) -> Value:
        """The address of a function of this module, or of anything outside it."""
        self.module.declarations.setdefault(name, f"@{name} = external global i8")
        return Value(self, f"@{name}", PTR)

    def label(self) -> str:
        self.names += 1
        return f"b{self.names}"

    def place(self, label: str) -> None:
        """Carry on at `label`, falling into it."""
        self.lines += (f"br label %{label}", f"{label}:")

    def leave(self, instruction: str) -> None:
        """End the current block. What follows is unreachable until the next label."""
        self.lines += (instruction, f"{self.label()}:")

    def jump(self, label: str) -> None:
        self.leave(f"br label %{label}")

    def ret(self, value: Operand | None = None) -> None:
        if value is not None and not isinstance(value, Value):
            assert self.result is not None
            value = self.const(value, self.result)
        self.leave("ret void" if value is None else f"ret {value}")

    def jump_if(self, condition: Value, label: str, *, likely: bool | None = None) -> None:
        rest = self.label()
        weights = "" if likely is None else ", !prof !0" if likely else ", !prof !1"
        self.lines += (f"br {condition}, label %{label}, label %{rest}{weights}", f"{rest}:")

    @contextmanager
    def when(self, condition: Value, *, rarely: bool = False) -> Iterator[None]:
        end = self.label()
        self.jump_if(~condition, end, likely=True if rarely else None)
        yield
        self.place(end)

    @contextmanager
    def loop(self) -> Iterator[str]:
        """Repeat the body until it jumps to the label that this yields."""
        top, end = self.label(), self.label()
        self.place(top)
        yield end
        self.lines += (f"br label %{top}", f"{end}:")

    @contextmanager
    def count(self, stop: Value | int, step: int = 1, start: Value | int = 0) -> Iterator[Value]:
        """`for i in range(start, stop, step)`."""
        counter, end = Cell(self, I64), self.label()
        counter.set(start)
        self.jump_if(counter.get() >= stop, end)
        with self.loop():
            index = counter.get()
            yield index
            following = index + step
            counter.set(following)
            self.jump_if(following >= stop, end)
        self.place(end)


class Module:
    """Functions that are compiled together. Only AVX-512 has cheap masks."""

    def __init__(self, has_cheap_masks: bool = False) -> None:
        self.has_cheap_masks = has_cheap_masks
        self.functions: dict[str, Function] = {}
        self.declarations: dict[str, str] = {}

    def __str__(self) -> str:
        outside = [text for name, text in self.declarations.items() if name not in self.functions]
        return "\n".join([*outside, *map(str, self.functions.values()), _FOOTER])


# Without the two widths LLVM splits 512-bit vectors on processors that prefer narrower ones.
_FOOTER = """
attributes #0 = { nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" }
!0 = !{!"branch_weights", i32 10000, i32 1}
!1 = !{!"branch_weights", i32 1, i32 10000}
!2 = !{}
"""
