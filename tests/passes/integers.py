"""Seeded IR that does wrapping arithmetic near the ends of int64, under branches and checks."""

import random

from passes.making import build
from serrate.ir.nodes import TRUE, Output, const
from serrate.ir.types import I8, I64, U8, U64

EDGES = [0, 0, 1, 1, -1, 2, 3, -2, 7, 64, 2**48, 2**62, -(2**62), I64.high, I64.high - 1, I64.low]
_OPS = ["add"] * 4 + ["sub"] * 3 + ["mul", "mul", "min", "max", "mod", "floordiv", "and", "shr"]


def integer_program(seed):
    rng = random.Random(seed)

    def operand(names):
        return const(rng.choice(EDGES)) if rng.random() < 0.3 else rng.choice(names + names[-2:])

    def test(b, names):
        name = rng.choice(["lt", "lt", "le", "le", "eq", "ne", "add_overflows", "mul_overflows"])
        made = b.prim(name, rng.choice(names[-4:]), operand(names))
        return b.both(made, test(b, names)) if rng.random() < 0.2 else made

    def trips(b, names):
        return b.prim("min", operand(names), 4)

    def value(b, names, depth):
        x, y, kind = rng.choice(names), operand(names), rng.randrange(14 if depth else 10)
        if kind == 0:
            return b.select(test(b, names), x, y)
        if kind == 1:
            return b.prim(rng.choice(["abs", "neg"]), x)
        if kind == 2:
            return b.cast(b.prim("add", b.cast(x, rng.choice([I8, U8, U64])), 100), I64)
        if kind == 3:
            name = rng.choice(["add", "sub", "mul"])
            b.check(b.negate(b.prim(f"{name}_overflows", x, y)), 0)
            return b.prim(name, x, y)
        if kind < 10:
            return b.prim(rng.choice(_OPS), x, y)
        if kind < 12:
            arms = [lambda: block(b, names, depth - 1)] * 2
            return b.branch(test(b, names), *arms)[0]
        if kind == 12:

            def iteration(i):
                return [Output("add", block(b, [*names, i], depth - 1))]

            return b.map(trips(b, names), iteration)[0]

        def trip(i, counter, total):
            inside = [*names, total, i, counter]
            stepped = b.add(counter, rng.choice(EDGES))
            stepped = b.select(test(b, inside), stepped, counter) if seed % 2 else stepped
            go_on = test(b, inside) if rng.random() < 0.3 else TRUE
            return [go_on, stepped, b.add(total, *block(b, inside, depth - 1))]

        return b.add(*b.loop(trips(b, names), [x, y], trip))

    def block(b, names, depth):
        """One number that depends on every answer to a question."""
        names, answers = list(names), const(0)
        for _ in range(rng.randint(1, 3 + depth)):
            names.append(value(b, names, depth))
            answers = b.prim("xor", b.prim("shl", answers, 1), b.cast(test(b, names), I64))
        return (b.prim("xor", answers, names[-1]),)

    return build(lambda b, x, y: block(b, [x, y], 2), x=I64, y=I64)
