"""Generates the loops that the optimiser has special rules for, and ones that just miss them.

`xs` holds floats and `ys` integers. The floats `s` and `t`, the integers `c` and `m`, the flag
`ok` and the arrays `a` and `b` pass from one loop to the next. Inexact math goes only into `e`.
"""

import random
import re
from textwrap import indent

import serrate as sr
from differential.compare import batch, check_batch, check_machine_code
from differential.running import define
from differential.ways import CPUS, LENGTHS, SCALAR, crowded
from serrate.backend.schedule import Rows

# Each `<name>` is replaced by one of that name's texts. `i` is in range for `xs` and `ys`.
EXPRESSIONS = {
    "x": "xs[i] | xs[i] | xs[i] | xs[i - 1] | xs[n - 1 - i] | xs[i // 2] | xs[0] | xs[<y> % n]",
    "y": "np.int64(ys[i]) | np.int64(ys[i]) | np.int64(ys[i]) | int(ys[i]) | "
    "np.int64(ys[i - 1]) | np.int64(ys[n - 1 - i])",
    "near": "(i + <small>) % n | (i - <small>) % n | i - 1 | max(i - <small>, 0) | "
    "min(i + <small>, n - 1) | (i + 1) % (n + 1) - 1 | min(i, n - 2) | i - 3",
    "mark": "0 | 0 | -1 | n - 1 | n // 2 | k | n",
    "blank": "np.zeros(n) | np.ones(n) | np.full(n, w) | np.full(n, -2.5) | xs[:n] * 1.0",
    "small": "1 | 2 | 3 | 4 | 5 | 7",
    "level": "-4.5 | -1.0 | 0.0 | 2.0 | 4.5 | 4.9 | 9.0 | w",
    "order": "< | <= | > | >=",
    "test": "<x> <order> <level> | <x> <order> <level> | <x> <order> <level> | <y> == <small> | "
    "<y> % <small> == 0 | i % 3 == 1 | <test> and <test> | not <test> | (<test> or <test>) | "
    "(i > 0 and xs[i] > xs[i - 1]) | (i + 1 < n and xs[i + 1] < 1)",
    "rare": "<x> > 4.8 | <x> == w | <x> < -4.7 | <x> > 9 | (<y> == 8 and <x> > 2) | <test>",
    "whole": "n > <small> | w > 0 | n % 2 | k > 1 | k > 2 | c > 2 | ok",
    "float": "<x> | <x> | <x> | s * 0.5 + <x> | t - <x> | <x> * w | <level> | max(s, <x>)",
    "int": "<y> | <y> | <small> | i | <y> // <divisor> | <y> % <divisor> | (<y> & 3)",
    "divisor": "<small> | -3 | -1 | k | (n + 1) | <y> | 1000003 | 16383 | 16385 | (2**50 + 1)",
    "wide": "np.int64(ys[i]) * <factor> + i | np.int64(c) * 31 + <y> | -np.int64(i) * <factor>",
    "factor": "(2**47 + 1) | 2**48 | (2**50 - 1) | (2**53 + 1) | 2**60 | 1000",
    "up": "range(n) | range(n) | range(n) | range(n) | range(1, n) | range(n - 1) | "
    "range(0, n, 2) | range(k, n - 2) | range(min(n, 9)) | range(n // 2, n)",
    "down": "range(n - 1, -1, -1) | reversed(range(n)) | range(n - 2, -1, -1) | "
    "range(n - 1, 0, -1) | range(n - 1, -1, -2) | range(n - 3, k, -1)",
    "each": "<up> | <up> | <up> | <up> | <up> | <up> | <down> | <down> | <down> | "
    "range(n + (n == 7))",
    "inner": "range(i) | range(i + 1, n) | range(i, -1, -1) | range(max(0, i - <small>), i) | "
    "range(i, min(n, i + <small>)) | range(min(n, 12)) | range(0, i, k)",
    "window": "xs[max(0, i - <small>) : i + 1] | xs[i : i + <small>] | xs[i : i + 17] | "
    "xs[max(i - <small>, 0) : min(i + <small>, n)] | xs[i : i + k]",
    "reduce": "np.sum | np.max | np.min | max | sum",
    "size": "n + 1 | n + 1 | 4 | 8 | k + 2 | min(n, 5) + 1 | n // 2 + 1",
    "new": "np.zeros(len(a)) | np.full(len(a), w) | a.copy() | a * 0.5 | np.ones(<size>)",
    "place": "0 | -1 | i % len(a) | <y> % len(a) | c % len(a) | min(i, len(a) - 1)",
    "cell": "g[i % len(g), <y> % 3] | g[<y> % len(g)][1] | g[-1, i % 3] | g[i % len(g), 0]",
}
STATEMENTS = {
    "step": [
        "s = <float>",
        "t += <x>",
        "c += <int>",
        "m = <int>",
        "if <test>:\n    <step>",
        "if s > <level>:\n    <step>\nelse:\n    <step>",
        "<fold>",
    ],
    "extra": ["pass"] * 6
    + ["<step>", "<step>", "if <rare>:\n    break", "if <test>:\n    continue"],
    "fold": [
        "c += <test>",
        "c += <y>",
        "c -= <int>",
        "c = <y> - c",
        "m = max(m, <int>)",
        "m = min(<int>, m)",
        "m |= <y>",
        "m &= <y>",
        "if ys[i] <order> m:\n    m = np.int64(ys[i])",
        "ok = ok and <test>",
        "ok = ok or <rare>",
        "ok = True",
        "if <rare>:\n    ok = False",
        "if <test>:\n    c += 1",
        "if <test>:\n    <fold>\nelse:\n    <fold>",
    ],
    "math": ["e += np.exp(-abs(<x> - t))", "e = 0.5 * e + np.hypot(<x>, t)", "e += np.tanh(<x>)"],
    "found": [
        "c = i\nbreak",
        "s = xs[i]\nm += 1\nbreak",
        "ok = False\nbreak",
        "c = i\nreturn RESULTS",
    ],
    "update": [
        "a[<place>] += <x>",
        "a[<place>] = <float>",
        "s += a[<place>]",
        "b[i % len(b)] = a[<place>] + <x>",
        "a, b = b, a",
        "a = <new>",
        "b = a\na = <new>",
        "v = a[<place> :]\nv[0] += <x>\nt += v[-1]",
        "v = a[::-1]\nv[<place>] = <x>",
        "v = a if <test> else b\nv[0] += <x>",
        "if len(a) > 1:\n    a = a[1:]",
        "for j in range(1, min(len(a), len(b), 9)):\n    b[j] = max(a[j - 1] + <x>, b[j - 1])",
        "if <test>:\n    <update>",
        "if <whole>:\n    <update>\nelse:\n    <update>",
    ],
    "write": [
        "a[i] = <float>",
        "a[i] = a[i - 1] * 0.5 + <x>",
        "s = s * 0.5 + a[i]\na[i] += s",
        "a[min(3 * i, n - 1)] = <x>",
        "if <rare>:\n    <write>",
        "for j in <inner>:\n    a[i] += xs[j]\n    <extra>",
        "for j in range(-2, 3):\n    if 0 <= i + j < n:\n        a[i] = a[i] * 0.5 + xs[i + j]",
    ],
    "push": [
        "out.append(<float>)",
        "if <test>:\n    out.append(<x>)",
        "while out and out[-1] <order> xs[i]:\n    s += out.pop()\nout.append(xs[i])",
        "if out:\n    out[<y> % len(out)] += <x>",
        "if <rare>:\n    out = [<x>]",
    ],
    "loop": [
        # Folds, and state that remembers an element
        "for i in <each>:\n    <fold>\n    <fold>",
        "for i in <each>:\n    <fold>\n    <extra>",
        "for i in <each>:\n    c += xs[i] <order> t\n    <extra>\n    t = <x>",
        "for i in <each>:\n    if ys[i] != m:\n        c += 1\n    m = <int>",
        "for i in <each>:\n    <math>\n    <extra>\n    t = <x>",
        "for i in <down>:\n    <step>\n    <step>",
        # Searches and counters
        "for i in <each>:\n    if <rare>:\n        <found>",
        "for i in <up>:\n    if <rare>:\n        <found>\n    <step>",
        "for i in <up>:\n    c += <small>\n    if <rare>:\n        break\n    m = i",
        "i = <small> - 1\nwhile i < n and not <rare>:\n    i += <small>\nc += i",
        "i = 0\nwhile i + <small> <= n:\n    <step>\n    i += <small>\nm = i",
        "i = n - 1\nwhile i >= <small> - 1:\n    if <rare>:\n        break\n    i -= 1\nc = i",
        "i = n\nwhile i > 0:\n    i -= 1\n    <step>\n    <extra>\nm += i",
        "i = 0\nwhile i < n:\n    <step>\n    i += 2 if <test> else 1",
        "i, j = 0, n - 1\nwhile i < j:\n    if xs[i] < xs[j]:\n        i += 1\n"
        "    else:\n        j -= 1\n    s += xs[j]",
        "i, j = <small> - 1, n - <small>\nwhile i < j:\n    <step>\n"
        "    i += <small>\n    j -= 1\nm = j",
        # Places that are kept, and neighbours past the ends
        "p = <mark>\nfor i in <each>:\n    if xs[i] <order> xs[p]:\n        p = i\n"
        "    <extra>\nm = p",
        "p = <mark>\nfor i in <each>:\n    <extra>\n    t += xs[i] - xs[p]\n    if <test>:\n"
        "        p = i\n    elif <rare>:\n        p = <near>",
        "p = n - 1\nfor i in <each>:\n    s = s * 0.5 + xs[p] * xs[i]\n    <extra>\n    p = i",
        "for i in <each>:\n    s = s * 0.5 + xs[<near>]\n    t -= xs[<near>]\n    <extra>",
        # Nested loops and windows
        "for i in <each>:\n    for j in <inner>:\n        c += xs[j] <order> <x>\n    <extra>",
        "for i in <each>:\n    for j in <inner>:\n        s = s * 0.5 + xs[j]\n        <extra>",
        "for h in <up>:\n    for i in range(h, n):\n        if <rare>:\n            <found>",
        "for i in <each>:\n    s = s * 0.5 + <reduce>(<window>)\n    <extra>",
        "for i in range(n - 3):\n    for j in range(4):\n        t += xs[i + j] * j\n    <step>",
        "for i in <up>:\n    for x in <window>:\n        c += x <order> xs[i]",
        "p = xs[: n // 2 * 2].reshape(-1, 2)\nfor i in range(len(p)):\n"
        "    for q in p[:i]:\n        c += np.sum(q * p[i]) <order> <level>\n    <extra>",
        # Division
        "for i in <each>:\n    c ^= (<wide>) // <divisor>\n    m += (<wide>) % <divisor>",
        # Arrays and lists of the row's own
        *["for i in <each>:\n    <update>\n    <update>\n    <extra>"] * 5,
        "for i in <each>:\n    a = <new>\n    <update>\n    <extra>",
        "a = np.zeros(n + 1)\nfor i in <each>:\n    a[i] = a[i + 1] * 0.5 + <x>\n    <extra>",
        *["a = <blank>\nfor i in <each>:\n    <write>\n    <extra>"] * 4,
        "g = np.zeros((<size>, 3))\nfor i in <each>:\n    <cell> += <x>\n    s += <cell>",
        "out = []\nfor i in <each>:\n    <push>\n    <push>\nfor x in out:\n    t = t * 0.5 + x",
        *["for i in <each>:\n    <push>\n    <extra>"] * 3,
        "seen = [0] * 4\nfor i in <each>:\n    seen[<y> % 4] += 1\n    c += seen[i % 4]",
        # Any of them, within a branch or another loop
        "if <whole>:\n    <loop>",
        "if <whole>:\n    <loop>\nelse:\n    <loop>",
        "for _ in range(k):\n    <loop>",
        "for _ in range(n % 3):\n    <loop>",
    ],
    "loops": ["<loop>", "<loop>", "<loop>\n<loop>"],
}
GRAMMAR = STATEMENTS | {name: texts.split(" | ") for name, texts in EXPRESSIONS.items()}
START = """\
n = min(len(xs), len(ys))
e, s, t, c, m, ok = 0.0, 0.0, 1.0, 0, <small>, True
"""
ARRAYS = "a, b = np.zeros(<size>), np.ones(<size>)\n"
DIGEST = "for x in a:\n    s = s * 0.5 + x\nt += b[0] - b[-1]\n"


def _expanded(text, rng):
    """A text of several lines takes the indentation of the line that it goes into."""

    def choice(hole):
        margin = re.match(" *", text[text.rfind("\n", 0, hole.start()) + 1 :])[0]
        return indent(_expanded(rng.choice(GRAMMAR[hole[1]]), rng), margin).lstrip()

    return re.sub(r"<(\w+)>", choice, text)


def loop_program(seed):
    rng = random.Random(seed)
    loops, results = _expanded("<loops>\n", rng), "e, s, t, c, m, ok"
    if re.search(r"\b[ab]\b", loops):
        loops = ARRAYS + loops + DIGEST
        results += rng.choice(["", "", ", a", ", a[1:], b"])
    if "out" in loops:
        loops = "out = [0.5]\n" + loops
        results += rng.choice(["", ", out", ", out"])
    body = _expanded(f"{START}{loops}return RESULTS\n", rng).replace("RESULTS", results)
    if seed % 2:  # lanes read a row most directly when it is the one that the loops run over
        body = body.replace("min(len(xs), len(ys))", "len(xs)").replace("ys[", "xs[")
    return f"def main(xs, ys, w, k):\n{indent(body, '    ')}"


def _batch(seed, kind):
    extremes = 0 if seed % 2 else 0.2  # NumPy leaves `np.int64(nan)` to the processor
    floats = batch(seed, LENGTHS[kind], ["float64"] * 3 + ["float32"], extremes)
    return floats._replace(ys=batch(seed, LENGTHS[kind], ["int64"] * 3 + ["int32"]).ys)


def check_loops(source, seed):
    """CPython's results on each schedule, and then the baseline's on another kind of rows."""
    function, rng = define(source), random.Random(seed)
    compiled = sr.rowwise(function)

    def way(schedule):
        return {"schedule": schedule, "threads": rng.choice([1, 3]), "cpu": rng.choice(CPUS)}

    data = _batch(seed, rng.choice([Rows.SHORT, Rows.MEDIUM]))
    ways = [way(""), way("lanes"), way("split")]
    check_batch(function, compiled, data, ways, seed, interprets=False)
    kind = rng.choice([Rows.TINY, Rows.MEDIUM, Rows.LONG, Rows.FEW])
    check_machine_code(compiled, crowded(_batch(seed, kind).arguments(), kind), [SCALAR, way("")])
