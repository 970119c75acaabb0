"""Sorts signed integers with vectors. Every other ordering is mapped to these by `ops/keys.py`.

Up to a *block* of eight vectors is sorted in registers by a bitonic network, with no branches. Up
to a *leaf*, which fits the first cache, blocks are then merged by the same network through memory.
Anything longer is first partitioned into leaves.

Each exchange puts the lesser key first, so keys missing from the end act as the greatest.
"""

from __future__ import annotations

from serrate.backend.llvm import PTR, Function, Module, Value, greatest, least, select
from serrate.backend.machine import current_machine
from serrate.ir.types import I32, I64, SIGNED

_REGISTERS = 8
_FEW = 8  # keys; a load waits long for the store of a short row, unless it is as narrow
_LEAF_BYTES = 32 << 10


def define(module: Module, size: int) -> None:
    """`serrate_sortN_keys(target, source, length, step, has_slack)` sorts `source[i] + step * i`.

    If the target `has_slack`, whole vectors may run into that.
    """
    sorter = _Sorter(module, size)
    sorter.define_block()
    sorter.define_leaf()
    sorter.define_partition()
    sorter.define_split()
    sorter.define_entry()


def _exchanged(vectors: list[Value], registers: int, lanes: int, by_lane: bool) -> list[Value]:
    """Compare each key with the one whose register and lane differ from its own in these bits.

    The higher of two keys is that with the top bit set: of `lanes` if `by_lane`, or `registers`.
    """
    width, result = vectors[0].width, []
    top = 1 << (lanes if by_lane else registers).bit_length() - 1
    for k, own in enumerate(vectors):
        other = vectors[k ^ registers]
        other = other.shuffle([lane ^ lanes for lane in range(width)]) if lanes else other
        if by_lane:
            picks = [lane + width * bool(lane & top) for lane in range(width)]
            result.append(least(own, other).shuffle(picks, greatest(own, other)))
        else:
            result.append((greatest if k & top else least)(own, other))
    return result


def _halvings(size: int) -> list[int]:
    """`size / 2`, `size / 4`, and so on down to 1."""
    return [size >> k for k in range(1, size.bit_length())]


def _network(vectors: list[Value]) -> list[Value]:
    """Sort keys numbered down the columns, where the commonest exchanges need no shuffle."""
    count, width = len(vectors), vectors[0].width
    for run in reversed(_halvings(2 * count * width)[:-1]):
        for bits in (run - 1, *_halvings(run)[1:]):
            vectors = _exchanged(vectors, bits % count, bits // count, by_lane=bits >= count)
    zipped = [lane // 2 + width * (lane % 2) for lane in range(2 * width)]
    for _ in _halvings(count):
        pairs = zip(vectors[: count // 2], vectors[count // 2 :])
        vectors = [a.shuffle(zipped[k : k + width], b) for a, b in pairs for k in (0, width)]
    return vectors


def _reversed(vector: Value) -> Value:
    return vector.shuffle(range(vector.width - 1, -1, -1))


class _Sorter:
    def __init__(self, module: Module, size: int) -> None:
        self.module, self.type, self.name = module, SIGNED[size], f"serrate_sort{size}"
        self.width = current_machine().vector_bytes // size
        self.block, self.leaf = _REGISTERS * self.width, _LEAF_BYTES // size

    def load(self, data: Value, at: Value | int) -> Value:
        return data.at(at, self.type).load(self.type, self.width)

    def define_block(self) -> None:
        """`(target, source, length, step, first, has_slack)`: key `i` gains `step*(first + i)`."""
        fn = Function(self.module, f"{self.name}_block", [PTR, PTR, I64, I64, I64, I64])
        target, source, length, step, first, has_slack = fn.params
        shapes = [(1, min(self.width, _FEW)), *((n, self.width) for n in (1, 2, 4, _REGISTERS))]
        for count, width in dict.fromkeys(shapes):
            with fn.when(length <= count * width):
                lanes, starts = fn.lanes(width, self.type), range(0, count * width, width)
                # A shorter network would have been taken unless the first half is all there.
                masks = [
                    lanes < (length - at).cast(self.type) if k >= count // 2 else None
                    for k, at in enumerate(starts)
                ]
                vectors = []
                for at, mask in zip(starts, masks):
                    gain = (lanes + (first + at).cast(self.type)) & -step.cast(self.type)
                    keys = source.at(at, self.type).load(self.type, width, mask) + gain
                    vectors.append(keys if mask is None else select(mask, keys, self.type.high))
                vectors = _network(vectors)
                with fn.when(has_slack.ne(0)):  # loads need not wait for whole vectors
                    for at, vector in zip(starts, vectors):
                        target.at(at, self.type).store(vector)
                    fn.ret()
                for at, mask, vector in zip(starts, masks, vectors):
                    target.at(at, self.type).store(vector, mask)
                fn.ret()

    def define_leaf(self) -> None:
        """`(target, source, length, step)`."""
        fn = Function(self.module, f"{self.name}_leaf", [PTR, PTR, I64, I64])
        target, source, length, step = fn.params
        type_, data, starts = self.type, fn.stack(_LEAF_BYTES), range(0, self.block, self.width)
        last = data.at((length - 1) & -self.block, type_)
        for at in starts:
            last.at(at, type_).store(fn.const(type_.high, type_, self.width))
        with fn.count(length, self.block) as first:
            places = data.at(first, type_), source.at(first, type_)
            count = least(length - first, self.block)
            fn.call(f"{self.name}_block", None, *places, count, step, first, 1)
        run = fn.cell(fn.const(self.block, I64))
        with fn.loop() as merged:
            fn.jump_if(run.get() >= length, merged)
            self._merge_runs(data, length, run.get())
            run.set(run.get() * 2)
        fn.call("memcpy", PTR, target, data, length * type_.size)

    def _merge_runs(self, data: Value, length: Value, run: Value) -> None:
        fn, starts = data.fn, range(0, self.block, self.width)
        with fn.count(length, self.block) as first, fn.when((first & run).ne(0)):
            mirror = (first ^ (run * 2 - 1)) - (self.width - 1)
            for at in starts:
                low, high = self.load(data, mirror - at), self.load(data, first + at)
                data.at(mirror - at, self.type).store(least(low, _reversed(high)))
                data.at(first + at, self.type).store(greatest(_reversed(low), high))
        gap = fn.cell(run >> 1)
        with fn.loop() as within_blocks:
            fn.jump_if(gap.get() < self.block, within_blocks)
            with fn.count(length, self.block) as first, fn.when((first & gap.get()).ne(0)):
                for at in starts:
                    low, high = self.load(data, first - gap.get() + at), self.load(data, first + at)
                    data.at(first - gap.get() + at, self.type).store(least(low, high))
                    data.at(first + at, self.type).store(greatest(low, high))
            gap.set(gap.get() >> 1)
        with fn.count(length, self.block) as first:
            vectors = [self.load(data, first + at) for at in starts]
            for bits in _halvings(self.block):
                vectors = _exchanged(vectors, *divmod(bits, self.width), by_lane=bits < self.width)
            for at, vector in zip(starts, vectors):
                data.at(first + at, self.type).store(vector)

    def define_partition(self) -> None:
        """`(data, length, pivot)`: moves the keys up to `pivot` to the front, and counts them."""
        fn = Function(self.module, f"{self.name}_partition", [PTR, I64, self.type], I64)
        data, length, pivot = fn.params
        done, front = fn.const(0, I64), fn.cell(fn.const(0, I64))
        if self.width * self.type.size == 64:  # narrower vectors have no instruction to compress
            done = length & -(2 * self.width)
            front.set(self._partition_vectors(data, done, pivot))
        with fn.count(length, start=done) as i:
            here, there = data.at(i, self.type), data.at(front.get(), self.type)
            key = here.load(self.type)
            here.store(there.load(self.type))
            there.store(key)
            front.set(front.get() + (key <= pivot).cast(I64))
        fn.ret(front.get())

    def _partition_vectors(self, data: Value, length: Value, pivot: Value) -> Value:
        """Holding both ends in registers leaves a gap at each, in which whole vectors can land."""
        fn, width, stride = data.fn, self.width, 2 * self.width
        front, back = fn.cell(fn.const(0, I64)), fn.cell(length)

        def place(keys: Value, is_last: bool = False) -> None:
            is_low = keys <= pivot
            count = fn.call("llvm.ctpop.i32", I32, is_low.mask_bits().cast(I32))
            name = f"llvm.experimental.vector.compress.{keys.suffix}"
            low, high = (
                fn.call(name, self.type, keys, mask, keys, width=width)
                for mask in (is_low, ~is_low)
            )
            data.at(front.get(), self.type).store(low)
            own = fn.lanes(width, I32) >= count if is_last else None
            data.at(back.get() - width, self.type).store(_reversed(high), own)
            front.set(front.get() + count.cast(I64))
            back.set(back.get() - width + count.cast(I64))

        held = [self.load(data, at) for at in (0, width, length - stride, length - width)]
        left = fn.cell(fn.const(stride, I64))
        with fn.count(length - 2 * stride, stride) as taken:
            right = left.get() + (length - 2 * stride - taken)
            from_left = left.get() - front.get() <= back.get() - right
            at = select(from_left, left.get(), right - stride)
            left.set(left.get() + select(from_left, fn.const(stride, I64), 0))
            for keys in [self.load(data, at), self.load(data, at + width)]:
                place(keys)
        for keys in held:
            place(keys, keys is held[-1])
        return front.get()

    def define_split(self) -> None:
        """`(data, length, low, high, allowed)`: sorts in place keys that lie from `low` to `high`.

        The length that is `allowed` shrinks at each level. A part that is longer has had bad
        pivots, so its range of keys is halved instead, which bounds the depth on any input.
        """
        name, type_ = f"{self.name}_split", self.type
        fn = Function(self.module, name, [PTR, I64, type_, type_, I64])
        data, length, low, high, allowed = fn.params
        with fn.when(low.eq(high) | (length < 2)):
            fn.ret()
        with fn.when(length <= self.leaf):
            fn.call(f"{self.name}_leaf", None, data, data, length, 0)
            fn.ret()
        sample, count = fn.stack(self.block * type_.size), self.block // 2
        with fn.count(count) as i:
            place = (length * (i * 2 + 1)) >> count.bit_length()
            sample.at(i, type_).store(data.at(place, type_).load(type_))
        fn.call(f"{self.name}_block", None, sample, sample, count, 0, 0)
        median = least(sample.at(count // 2, type_).load(type_), high - 1)
        pivot = select(length <= allowed, median, (low & high) + ((low ^ high) >> 1))
        front = fn.call(f"{self.name}_partition", I64, data, length, pivot)
        allowed -= allowed >> 2
        fn.call(name, None, data, front, low, pivot, allowed)
        fn.call(name, None, data.at(front, type_), length - front, pivot + 1, high, allowed)

    def define_entry(self) -> None:
        fn, type_ = Function(self.module, f"{self.name}_keys", [PTR, PTR, I64, I64, I64]), self.type
        target, source, length, step, has_slack = fn.params
        with fn.when(length <= self.block):
            fn.call(f"{self.name}_block", None, target, source, length, step, 0, has_slack)
            fn.ret()
        with fn.when(length <= self.leaf):
            fn.call(f"{self.name}_leaf", None, target, source, length, step)
            fn.ret()
        with fn.count(length) as i:
            target.at(i, type_).store(source.at(i, type_).load(type_) + (step * i).cast(type_))
        bounds = fn.const(type_.low, type_), fn.const(type_.high, type_)
        fn.call(f"{self.name}_split", None, target, length, *bounds, length * 8)
