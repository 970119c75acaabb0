"""Seeded random functions of one row that use Python's containers, aliases and control flow.

A program has one or two themes. Each theme brings variables, templates that use them, and
expressions by which the result shows their final state. In a template, `$X` is a hole that is
filled from the templates under `X`, and `#` is a number that makes its names unique.

    S  a statement     I  a Python int   N  a number     M  a number or None
    C  a condition     Q  an iterable    J  a jump       !  a statement that may raise
    B  a block         O  a loop's body  F  a function's body   G  a generator's loop
"""

import random
import re
from typing import NamedTuple


class Theme(NamedTuple):
    setup: str
    shown: str
    templates: dict[str, str]  # alternatives, separated by " | "


def each(text):
    return [part.strip() for part in re.split(r"\s\|\s", text)]


COMMON = {
    "K": "0 | 1 | 2 | 3 | -1 | -2",
    "P": "1 | 2 | 3",
    "?": "< | > | >= | <= | != | ==",
    "R": "xs | xs | ys",
    "I": "a | a | k | len($R) | $K | ($I + $K) | ($I % 3) | int($C) | ($I if $C else $I)",
    "N": """u | w | $I | 0.5 | ($N + $N) | ($N * $K) | max(0, $N) | min($N, 1.5)
        | ($N if $C else $N) | float($N) | ($N or $K) | ($N // 2)""",
    "M": "$N | $N | None | ($N if $C else None)",
    "C": "($N $? $K) | ($N $? $N) | ($I % 2 == 0) | (w > 0) | (not $C) | ($C and $C) | ($C or $C)",
    "Q": "$R | $R | $R | range($I % 4) | range(len($R)) | $R[1:] | (1, 2.5) | range(2)",
    "S": "a = $I % 7 | a += 1 | u = $N | u += $N | t.append(float($N))",
    "!": "u = $R[$I] | a = 6 // $I | assert $C | if $C: raise ValueError('no') | u = pick($R, $I)",
    "E": """IndexError | KeyError | LookupError | ValueError | ZeroDivisionError | Exception
        | Exception | (TypeError, IndexError) | (NameError, StopIteration, AssertionError)""",
}
LEAVES = {"I": "a | k | len(xs) | 1", "N": "u | w | a | 0.5 | 2", "C": "(w > 0) | (a % 2 == 1)"}
LEAVES |= {"M": "u | None", "Q": "xs | ys"}

CONTROL = [
    *["if $C:\n $B", "if $C:\n $B\nelse:\n $B", "for e# in $Q:\n $O", "for e# in $R:\n $O"] * 4,
    "if $C:\n $B\nelif $C:\n $B\nelse:\n $B",
    "for e# in $Q:\n $O\nelse:\n $B",
    "for i#, e# in enumerate($Q):\n a = i#\n $O",
    "for e#, f# in zip($Q, $Q):\n u = f#\n $O",
    "e# = 0\nwhile e# < len($R):\n e# += 1\n $O",
    "e# = 0\nwhile e# < 3 and $C:\n e# += 1\n $O\nelse:\n $B",
    "e# = 0\nwhile True:\n e# += 1\n if e# > $I % 4: break\n $O",
    "try:\n $B\n $!\nexcept Exception:\n $B",
    "try:\n $!\n $B\nexcept $E:\n $B\nelse:\n $B",
    "try:\n $B\n $!\nfinally:\n $S",
    "try:\n $B\n $!\n $B\nexcept $E:\n $B\nexcept Exception:\n a += 2\nfinally:\n $S",
    "match $I % 4:\n case 0:\n  $B\n case 1 | 2 if $C:\n  $B",
    "def f#():\n $F\nf#()\nif $C: f#()",
    "def f#():\n $F\nfor _ in $R: f#()",
    "def g#():\n $F\n for y# in $R:\n  if $C: yield y#\n  $G\n yield 1\nfor e# in g#():\n $O",
]

THEMES = {
    "mixed": Theme(
        "m, p, out, r = None, (0, w), np.zeros(3, $T), {'x': 0, 'y': None}",
        "m, p[0], p[1], out, r['x'], r['y']",
        {
            "T": "float | float | np.int64 | np.float32 | bool",
            "M": "m | m | r['y']",
            "N": """(m or 0) | (1 if m is None else m) | p[$I % 2] | r['x'] | $C
                | float(out[$I % 3]) | isinstance($M, float) | isinstance($M, int) | max(p)
                | abs($N + 0) | sum(p) | round($N + 0) | ($N and $N) | sorted([$N, $N])[0]
                | np.maximum($N, $N) * 1 | int($N) | ($N + 0) % 2 | divmod($N + 0, 2)[1]
                | np.full(2, $N).sum() | min($N, $N, $N) | math.floor($N + 0)""",
            "C": "(m is None) | (m is not None and m > $K) | ($M == $M) | bool($M) | (p < (1, 2))",
            "S": """m = $M | m = $M | p = ($N, $N) | p = p[::-1] | u, m = p | out[$I % 3] = $N
                | out[$I % 3] += $N | out[1:] = $N | r['x'] = $N | r['y'] = $M | r['x'] += $N
                | m, r['y'] = r['y'], m | if m is None or $N > m: m = $N | out[:2] = p
                | out[out == 0] = $N | out.fill($N) | out[0], out[$I % 3] = $N, $N
                | r = {'x': $N, 'y': $M} | t.append(float(np.array([$N, $N])[0] / 2))
                | match $M:\n case None: a += 1\n case int(): a += 2\n case float(z): u = z
                | match p:\n case (0, z): u = z\n case (z, _) if z > 1: m = z""",
            "!": "u = m + 1 | a = int(m > 0) | u = float(r['y'])",
        },
    ),
    "lists": Theme(
        "A, B = [], [$N]\nD = $Z",
        "A, B, D, A is B, B is D",
        {
            "Z": "A | B | [0, 1.5] | [e for e in xs] | [0] * len(ys)",
            "L": "A | B | D",
            "I": "len($L) | $L.count($K)",
            "N": "($L[-1] if $l else 0) | sum($L) | max($L, default=0)",
            "C": "($L is $L) | bool($L) | ($N in $L) | ($L == $L) | ($L < $L)",
            "Q": "$L[:5] | sorted($L)[:5]",
            "S": """$L.append($N) | $L.append($N) | $L.append($N) | $L = $L | $L = [] | $L = [$N]
                | A, B = B, A | A, B, D = B, D, [] | $L = $L if $C else $L | $L = $L[1:]
                | $L = list($L) | $L += [$N] | $L = $L + [$N] | $L.clear() | $L.reverse()
                | $L.sort() | if $L: u = $l.pop() | if $L: $l[$I % len($l)] = $N | del $L[:1]
                | $L.insert($I, $N) | $L.extend($L[:2]) | $L[1:2] = [$N, $N] | push($L, $N)
                | ($L if $C else $L).append($N) | $L = push($L, $N) | $L = $L or [1]
                | for z in ($L, $L): z.append($N) | $L[:] = $L[::-1] | A = B = []
                | for z in $L:\n u += z\n if len($l) < 6 and $C: $l.append($K)
                | for z in $L:\n if z > $K: $l.remove(z) | for z in $L:\n $l = [z]
                | for z in reversed($L):\n u += z\n if $l and $C: $l.pop()""",
            "!": "u = $L.pop() | $L[$I] = $N | $L.remove($K) | a = $L.index($K) | u, _ = $L",
        },
    ),
    "nested": Theme(
        "row = [$N]\nG = $Z\nold = []",
        "G, row, old, row is old",
        {
            "Z": "[] | [] | [row] | [[], [1]] | [[0] * 2 for _ in ys] | [row] * 2",
            "L": "row | row | old",
            "I": "len(G) | len($L) | (len(G[-1]) if G else 0)",
            "N": "sum($L) | sum(sum(g) for g in G)",
            "C": "bool(G) | (bool(G) and G[-1] is $L) | ($L in G) | bool($L)",
            "S": """G.append($L) | G.append(row)\nrow = [] | G.append([$N]) | $L.append($N)
                | $L.append($N) | G.append($L[:]) | if G: G[$I % len(G)].append($N) | $L = []
                | if G: $L = G[$I % len(G)] | if G: $L = G.pop() | old, row = row, [$N]
                | if G: G[0], G[-1] = G[-1], G[0] | if G: G[-1] = $L | for z in G: z.append($K)
                | G = [g for g in G if len(g) $? 1] | G.sort(key=len) | G.reverse() | G = G[1:]
                | if $L: $l[0] += 1 | $L.clear() | if G: G[0] += [$N] | G = [g[:] for g in G]""",
            "!": "G[$I][$I] = $N | u = G[$I].pop() | $L = G[$I]",
        },
    ),
    "tuples": Theme(
        "H, best = [], None",
        "[h[0] for h in H], [h[1] for h in H], None if best is None else best[1]",
        {
            "I": "len(H)",
            "N": "(H[-1][0] if H else 0) | (best[0] if best else 1)",
            "C": "(best is None) | (($K, $I) in H) | (best is None or ($N, $I) < best)",
            "Q": "[x for x, _ in H[:4]]",
            "S": """H.append(($N, $I)) | H.append(($N, $I)) | best = ($N, $I) | best = None
                | if best: H.append(best) | if H: best = H.pop() | H.sort() | if best: u, a = best
                | H.sort(key=lambda h: -h[1]) | best = max(H, default=None) | H = H[-2:]
                | heapq.heappush(H, ($N, $I)) | if H: u, a = heapq.heappop(H)
                | if H: H[-1] = (H[-1][0], $I) | H = list(zip($R, range(3)))
                | while H and H[-1][0] < $N: a = H.pop()[1]""",
            "!": "u, a = best | best = min(H) | u, a = H[$I]",
        },
    ),
    "instances": Theme(
        "p, q = Cell(0), Cell(w)\nW = $Z",
        "p.v, q.v, p.n, p.log, q.log, p is q, [c.v for c in W], [c.log for c in W]",
        {
            "Z": "[] | [] | [p] | [p, q] | [Cell(e) for e in ys]",
            "L": "p | q",
            "I": "len(W) | $L.n | len($L.log)",
            "N": "$L.v | $L.twice | sum(c.v for c in W)",
            "C": "(p is q) | ($L in W)",
            "S": """$L.v = $N | $L.add($N) | $L.add($N) | $L = Cell($N) | p, q = q, p | $L = $L
                | W.append($L) | W.append($L) | W.append(Cell($N)) | if W: $L = W[$I % len(W)]
                | if W: W[-1].add($N) | for c in W: c.n += 1 | if W: $L = W.pop() | $L.log = []
                | $L.log = $L.log | W.sort(key=lambda c: c.v) | $L = $L if $C else $L
                | W = [c for c in W if c.v > $K] | $L = max(W, key=lambda c: c.v, default=$L)""",
            "!": "W[$I].v = $N | u = $L.log.pop()",
        },
    ),
    "dicts": Theme(
        "d, s = $Z, set()\nd2 = $Y",
        "list(d), list(d.values()), list(d2.values()), sorted(s), d is d2",
        {
            "Z": "{} | {} | {0: 1, 1: w} | {i: e for i, e in enumerate(ys)} | defaultdict(int)",
            "Y": "d | {} | {2: 0.5}",
            "L": "d | d | d2",
            "X": "$K | $I | $I | int($N) | $N",
            "I": "len($L) | len(s)",
            "N": "$L.get($X, 0) | sum($L.values()) | max($L, key=$l.get, default=0)",
            "M": "$L.get($X)",
            "C": "($X in $L) | ($X in s) | bool($L) | (d == d2) | ($L.get($X) is None)",
            "Q": "list($L)[:4] | sorted(s)[:4]",
            "S": """$L[$X] = $N | $L[$X] = $N | $L[$X] = $l.get($x, 0) + 1 | u = $L.pop($X, 0)
                | u = $L.setdefault($X, $N) | s.add($X) | s.add($X) | s.discard($X) | $L = {}
                | d, d2 = d2, d | $L = dict($L) | $L.update({$X: $N}) | $L.clear() | s = set($L)
                | s |= {$X} | s = s & {0, 1, $X} | if $X in $L: del $l[$x] | s = set()
                | for z in $L: $l[z] += 1 | $L = {y: z for y, z in $L.items() if z > $K}""",
            "!": """u = $L[$X] | del $L[$X] | s.remove($X) | $L[$X] += 1 | _, u = $L.popitem()
                | for z in $L: $l[z + 1] = 0""",
        },
    ),
    "groups": Theme(
        "g, cur, names = {}, [], {'lo': 0}",
        "list(g), list(g.values()), cur, list(names.values())",
        {
            "X": "$K | $I % 3",
            "Y": "'lo' | 'hi' | ('lo' if $C else 'hi')",
            "I": "len(g) | len(g.get($X, [])) | len(names)",
            "N": "names.get($Y, 0) | sum(cur)",
            "C": "($X in g) | ($Y in names)",
            "S": """g.setdefault($X, []).append($N) | g[$X] = cur | cur = g.get($X, cur) | cur = []
                | cur.append($N) | g[$X] = [$N] | cur = g.pop($X, []) | names[$Y] = $N
                | for z in g.values(): z.append($K) | names.pop($Y, None)""",
            "!": "g[$X].append($N) | names[$Y] += 1",
        },
    ),
    "arrays": Theme(
        "A, B = np.zeros(4), np.arange(4.0)\nG = np.ones(($Z, 4))\nV = $Y",
        "A, B, V, G.ravel()",
        {
            "Z": "2 | 4 | len(xs) + 2",
            "Y": "A[1:3] | B[::2] | G[0] | G[:, 1] | A",
            "L": "A | B",
            "U": "A | B | V",
            "N": "$U[$I % 2] | $U.sum() | G[$I % 2, $I % 4] | $U.max()",
            "I": "int(np.argmax($U)) | len(V)",
            "C": "($U > $K).any()",
            "Q": "$U | G[1]",
            "S": """$U[$I % 2] = $N | $U[$I % 2] += $N | $U += $N | $U *= 0.5 | $L = $L + $N
                | A, B = B, A | $L = $L | $L = $L.copy() | $L += $L[::-1] | $L[1:] = $L[:-1]
                | $L[:] = $L * 2 | V = $Y | V = $L[$I % 3 :] | G[$I % 2] = $L | $L = G[$I % 2]
                | G[$I % 2, $I % 4] = $N | G[:, $I % 4] += $N | G += $L | G = G * 0.5
                | $U[$U > $K] = $N | $L = np.zeros(4) | $L = $L[::-1] | G[0], G[1] = G[1], G[0]
                | z = $L * 2\n$L[0] = $N\n$L = z + 1 | for z in G: z[0] += $K | $U.fill($N)
                | $L = np.where($L > $K, $L, $N) | $L = $L if $C else $L | $U.sort()
                | $L[[0, $I % 4]] += 1 | G[:2, :2] = G[:2, :2].T | $L = np.cumsum($L) % 8""",
            "!": "$U[$I] = $N | u = G[$I, $I] | $L[:2] = $R[:2] | $L += $R",
        },
    ),
    "iterators": Theme(
        "it = $Z",
        "list(it)",
        {
            "Z": """iter(xs) | iter(xs) | iter([1, 2.5, w]) | iter(range(len(ys))) | reversed(xs)
                | (e + a for e in xs if e > $K) | map(abs, xs) | rising(xs)""",
            "N": "next(it, 0) | sum($Q) | max($Q, default=0) | next((z for z in $Q if z > $K), 1)",
            "C": "any(z > $K for z in $Q) | ($K in $Q) | (next(it, None) is None)",
            "Q": """it | it | rising($Q) | (z * 2 for z in $Q if $C) | itertools.islice($Q, $P)
                | itertools.chain($Q, $Q) | itertools.accumulate($Q) | guarded($R, t)""",
            "S": "u = next(it, $N) | t.extend(float(z) for z in $Q) | u = $N",
            "!": "u = next(it) | u, _ = $Q | u, *_ = $Q",
        },
    ),
    "unbound": Theme(
        "if $C: m = $N\ntotal = counter($K)",
        "total(0), read(lambda: m)",
        {
            "N": "total($N) | read(lambda: m) | (lambda z=u: z + a)()",
            "S": """m = $N | $! | for m in $Q: pass | total($N)
                | if (m := $N) > $K: a += 1 | t.extend([float(m := z) for z in $R[:2]])""",
            "!": "u = m | m += 1 | del m",
        },
    ),
    "exceptions": Theme(
        "",
        "a",
        {
            "N": "careful($R, $I, t)",
            "S": """try:\n $!\nexcept $E:\n $J | try:\n $J\nfinally:\n $S | $J
                | try:\n $!\nexcept $E:\n a += 1\n raise | try:\n $!\nfinally:\n a += 3
                | try:\n $!\nexcept $E as error:\n raise KeyError(1) from error
                | try:\n $!\nexcept Exception as error:\n a += isinstance(error, $E)""",
            "!": "u = math.sqrt($N * $n) / float($N) | u = max($R) | u, _ = $R",
        },
    ),
}

HELPERS = {
    "heapq.": "import heapq",
    "itertools.": "import itertools",
    "defaultdict(": "from collections import defaultdict",
    "pick(": "def pick(row, i):\n    if i == 2:\n        raise KeyError(i)\n    return row[i]",
    "push(": "def push(items, item):\n    items.append(item)\n    return items",
    "read(": "def read(f):\n    try:\n        return f()\n    except NameError:\n        return -7",
    "Cell(": """\
class Cell:
    def __init__(self, v):
        self.v, self.n, self.log = v, 0, []
    def add(self, x):
        self.v += x
        self.n += 1
        self.log.append(x)
    @property
    def twice(self):
        return self.v * 2""",
    "rising(": """\
def rising(items):
    top = None
    for item in items:
        if top is None or item > top:
            top = item
            yield item
        elif item < -3:
            return""",
    "guarded(": """\
def guarded(items, log):
    for item in items:
        log.append(9.0)
        yield item
    yield from (0, 1)""",
    "counter(": """\
def counter(total):
    def add(x):
        nonlocal total
        total += x
        return total
    return add""",
    "careful(": """\
def careful(row, i, log):
    try:
        return row[i]
    except IndexError:
        return 0
    finally:
        log.append(8.0)""",
}
REBOUND = {
    "mixed": "m, p, r",
    "lists": "A, B, D",
    "nested": "row, G, old",
    "tuples": "H, best",
    "instances": "p, q, W",
    "dicts": "d, d2, s",
    "groups": "cur",
    "arrays": "A, B, G, V",
    "iterators": "it",
    "unbound": "m, total",
    "exceptions": "a",
}
DELICATE = ["mixed", "mixed", "nested", "instances", "arrays", "arrays"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        first, second = self.random.choices([*THEMES, *DELICATE * 2], k=2)
        clashes = set(REBOUND[first].split(", ")) & set(REBOUND[second].split(", "))
        self.names = [first] if clashes or self.chance(0.6) else [first, second]
        self.themes = [THEMES[name] for name in self.names]
        self.returned = f"return t, a, u, {', '.join(theme.shown for theme in self.themes)}"
        self.jumps, self.elements, self.count = [self.returned], [], 0

    def chance(self, probability):
        return self.random.random() < probability

    def fill(self, text, theme, depth):
        """`text` with its holes filled. A hole in lower case repeats the last of its kind."""
        last = {}

        def hole(match):
            key = match[1]
            if key.islower():
                return last[key.upper()]
            last[key] = self.make(key, theme, depth - 1)
            return last[key]

        lines = []
        for line in text.split("\n"):
            code = line.lstrip(" ")
            indent = "    " * (len(line) - len(code))
            lines += [indent + part for part in re.sub(r"\$(.)", hole, code).split("\n")]
        return "\n".join(lines)

    def make(self, key, theme, depth):
        if key == "J":
            return f"if {self.make('C', theme, 1)}: {self.pick(self.jumps)}"
        if key == "N" and self.elements and self.chance(0.4):
            return self.pick(self.elements)
        if key in LEAVES and depth <= 0:
            return self.pick(each(LEAVES[key]))
        if key in COMMON:
            theme = self.pick(self.themes)
            if key not in theme.templates or self.chance(0.2 if key == "S" else 0.6):
                return self.fill(self.pick(each(COMMON[key])), theme, depth)
        return self.fill(self.pick(each(theme.templates[key])), theme, depth)

    def block(self, depth, most=2):
        count = self.random.randint(1, most)
        return "\n".join(self.statement(depth) for _ in range(count))

    def statement(self, depth):
        if depth > 0 and self.chance(0.45):
            return self.control(depth)
        (key,) = self.random.choices("SJ!", [20, 3 if self.elements else 1, 1])
        return self.make(key, None, self.pick([2, 2, 3]))

    def control(self, depth):
        self.count += 1
        element, lines = f"e{self.count}", []
        for line in self.pick(CONTROL).replace("#", str(self.count)).split("\n"):
            code, outer = line.lstrip(" "), (self.jumps, self.elements)
            if code == "$O":
                self.jumps = [*self.jumps, *["break", "continue"] * 2]
                self.elements = [*self.elements, element]
                text = self.block(depth - 1, 3)
            elif code == "$F":
                self.jumps = ["return"]
                names = ", ".join(["a", "u", *(REBOUND[name] for name in self.names)])
                text = f"nonlocal {names}\n{self.block(depth - 1)}"
            elif code == "$G":
                self.jumps = ["return", "break", "continue"]
                text = self.block(0)
            elif code == "$S":
                text = self.make("S", None, 2)
            else:
                text = self.block(depth - 1) if code == "$B" else self.fill(code, None, 3)
            self.jumps, self.elements = outer
            lines += ["    " * (len(line) - len(code)) + part for part in text.split("\n")]
        return "\n".join(lines)


def object_program(seed):
    """Source that defines `main`."""
    writer = Writer(seed)
    parts = ["t, a, u = [], 0, 0"]
    parts += [writer.fill(theme.setup, theme, 2) for theme in writer.themes if theme.setup]
    parts += [writer.statement(1) for _ in range(writer.random.randint(0, 3))]
    parts += [writer.control(2), writer.block(1), writer.returned]
    lines = "\n".join(parts).split("\n")
    main = "\n    ".join(["def main(xs, ys, w, k):", *lines])
    return "\n".join([*(text for name, text in HELPERS.items() if name in main), main, ""])
