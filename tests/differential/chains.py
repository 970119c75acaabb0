"""Seeded random chains of whole-array ops, as source text, over the same arguments as `rows`."""

import random

from differential.rows import ragged_helper

# `{x}` and `{y}` have the same row lengths, `{p}` and `{q}` a number a row, and `{s}` is a number.
SAME_ROWS = [
    "{x} + {y}",
    "{x} - {y}",
    "{x} * {y}",
    "{x} * 2 + 1",
    "{x} / ({y} + 0.5)",
    "{x} // 3",
    "-{x}",
    "np.abs({x})",
    "np.sqrt(np.abs({x} * 1.0))",
    "np.tanh({x} * 0.25)",
    "np.maximum({x}, {y})",
    "np.where({x} > {y}, {x}, 1)",
    "{x} + {p}[:, None]",
    "{x} * {s}",
    "{x} - np.sum({y}, axis=1, keepdims=True)",
    "{x} - np.max({y}, axis=1, keepdims=True)",
    "{x} - np.mean({y}, axis=1, keepdims=True)",
    "{x}[:, ::-1]",
    "np.sum({x}[:, :, None] * np.arange(3), axis=2)",
    "np.max(({x}[:, :, None] + np.arange(5))[:, :, 1:], axis=2)",
    "sr.array(np.arange(18).reshape(3, 6))[np.where({x} > 0, 1, 2)].sum(axis=2)",
    "np.clip({x}, 0, 2)",
    "sr.Array.from_lengths({x}.flat_values + 1, {x}.lengths())",
    "twice({x}) + twice({x})",
    "both({x}, {y})[0]",
    "running({x})",
    "w[np.where({x} > 1, 0, -1)]",
]
NEW_ROWS = [
    "{x}[{y} > 0]",
    "{x}[{x} < {p}[:, None]]",
    "{x}[:, 1:]",
    "{x}[:, :k]",
    "{x}[:, -2:]",
    "{x}[:, ::2]",
    "{x}[::-1]",
    "{x}[np.where({p} > 0, 0, 1)]",
    "sr.Array.from_lengths({x}.flat_values, {x}.lengths()[::-1])",
    "rising({x})",
    "generated({x}, {y}, {p}, k)[-1]",
    "generated({x}, {y}, {p}, k)[-1][::-1]",
    "running({x})[np.where({p} > 0, 0, -1)]",
    "{x} + {other}",
]
A_NUMBER_A_ROW = [
    "np.sum({x}, axis=1)",
    "np.sum({x} * {y}, axis=1)",
    "np.max({x}, axis=1)",
    "np.min({x}, axis=1)",
    "np.mean({x}, axis=1)",
    "np.argmax({x}, axis=1)",
    "np.sum({x} > {y}, axis=1)",
    "np.any({x} > 3, axis=1) * 1",
    "{x}.lengths()",
    "{x}[:, 0]",
    "{p} + {q}",
    "{p} * 3",
    "{p}[::-1]",
    "np.where({p} > 0, {q}, k)",
    "both({x}, {y})[1]",
    "generated({x}, {y}, {p}, k)[2]",
]
ONE_NUMBER = ["np.sum({x})", "np.sum({p})", "np.max({p})", "np.sum({x} > 0)"]
LAST = ["{x}[{p} > 0]", "{x}[1:]", "{p}[{q} > 0]", "{x}.flat_values", "{x}", "{x}", "{p}"]

HELPERS = {
    "twice": "@sr.jit\ndef twice(x):\n    return x + x\n",
    "both": "@sr.jit\ndef both(x, y):\n    return x - y, np.sum(x * y, axis=1)\n",
    "running": """\
@sr.rowwise
def running(row):
    out, level = np.zeros(len(row)), 0.0
    for i in range(len(row)):
        level = level * 0.5 + float(row[i])
        out[i] = level
    return out
""",
    "rising": """\
@sr.rowwise
def rising(row):
    return [row[i] for i in range(1, len(row)) if row[i] > row[i - 1]]
""",
}


def chain_program(seed):
    """Source that defines `main`."""
    rng = random.Random(seed)
    families, per_row, numbers, lines = [["xs"], ["ys"]], ["w"], ["k"], []

    def recent(names):
        return rng.choice([*names, *names[-1:] * 2])

    def expression(templates, family):
        x, y, p, q = recent(family), rng.choice(family), recent(per_row), rng.choice(per_row)
        other = rng.choice(rng.choice(families))
        return rng.choice(templates).format(x=x, y=y, p=p, q=q, s=recent(numbers), other=other)

    family = families[0]
    for number in range(rng.randint(2, 7)):
        family = family if rng.random() < 0.8 else rng.choice(families)
        (templates,) = rng.choices([SAME_ROWS, NEW_ROWS, A_NUMBER_A_ROW, ONE_NUMBER], [8, 3, 4, 1])
        lines.append(f"    t{number} = {expression(templates, family)}")
        if templates is NEW_ROWS:
            families.append(family := [])
        kind = {id(A_NUMBER_A_ROW): per_row, id(ONE_NUMBER): numbers}.get(id(templates), family)
        kind.append(f"t{number}")
    results = [f"t{number}", *(expression(LAST, family) for _ in range(rng.randint(0, 2)))]
    main = "\n".join(["def main(xs, ys, w, k):", *lines, f"    return ({', '.join(results)},)\n"])
    helpers = {**HELPERS, "generated": "@sr.rowwise\n" + ragged_helper(seed, "generated")}
    return "".join(source for name, source in helpers.items() if f"{name}(" in main) + main
