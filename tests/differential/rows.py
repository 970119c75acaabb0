"""Seeded random functions of one row, grown by the generator of `serrate.programs`.

Its grammar gains floats, rows, indexing, `for`, lists, helpers, early `return` and exceptions.
A function takes two rows `xs` and `ys`, a number `w` for each row, and a shared `k`. Whatever is
not exact to the bit is only ever added to `rough`, so that rounding cannot change a branch.

In a new template, `#` is the counter of the loop, and `$X` is filled from the alternatives for X:

    I  a Python int   N  any number    C  a condition   S  a part of a row   X  an index
    E  an element     L  a `for` head  W  a loop test   a  an int's name     u  a number's name

An entry that starts with tags, as in `risky list: ...`, is used only where all of them hold.
"""

import re

from serrate.programs import Config
from serrate.programs.generator import GRAMMAR, Generator
from serrate.programs.grammar import HOLES, RULES, Grammar, Hole, Rule
from serrate.programs.language import spell
from serrate.programs.randomness import Random, key_of

DATA_SET = Generator(Config(ops=("+=", "-=", "*=", "//="), max_value=3, max_repetitions=3), 0)

# Programs with few features reach the schedules that the others rule out.
FEATURES = {
    "list": 0.35,
    "array": 0.25,
    "risky": 0.5,
    "mixed": 0.3,
    "extreme": 0.15,
    "helper": 0.25,
}

MORE_HOLES = (Hole("SIMPLE", 100),)
MORE_RULES = (
    Rule("STMT", 70, "SIMPLE"),
    Rule("STMT", 15, "if $C:\n  BLOCK"),
    Rule("STMT", 20, "if $C:\n  BLOCK\nelse:\n  BLOCK"),
    Rule("STMT", 15, "if $C:\n  BLOCK\nelif $C:\n  BLOCK\nelse:\n  BLOCK"),
    Rule("STMT", 50, "for $L:\n  BLOCK", is_loop=True),
    Rule("STMT", 12, "for $L:\n  BLOCK\nelse:\n  SIMPLE", is_loop=True),
    Rule("STMT", 20, "i# = 0\nwhile $W:\n  i# += $P\n  BLOCK", is_loop=True),
    Rule("STMT", 4, "i# = 0\nwhile $W:\n  i# += $P\n  BLOCK\nelse:\n  SIMPLE", is_loop=True),
    Rule("STMT", 10, "if $C:\n  $J"),
    Rule("STMT", 10, "if $C:\n  break", needs_loop=True),
    Rule("STMT", 10, "if $C:\n  continue", needs_loop=True),
    Rule("SIMPLE", 4, "$A"),
)
CHANGES = Rule("SIMPLE", 3, "$M")  # for a program with a list or an array

# Tags besides FEATURES: `loop` inside one, `free` outside any over a row, and the kind of result.
ALTERNATIVES = {
    "A": [
        "$a = $I % 97 | $a += 1 | $a += $K | $a = $I | $a += int($C)",
        "$u = $N | $u += $N | u = u * 0.5 + $N | z = z * 0.5 + $N | u, v = v, $N | v, z = z, $N",
        "rough += abs(math.$f(float($N)))",
    ],
    "M": [
        "list: out.append($O) | out.append($O) | out.append($O) | out.append($O)",
        "list: if out: $u = out.pop() | if out: out[$I % len(out)] = $O",
        "list: if len(out) > $P: out = []",
        "list risky: out[$X] = $O | v = out.pop()",
        "list free: out.extend([float(e) for e in $S if e $? $K])",
        "array: box[$I % len(box)] = $N | box[$I % len(box)] += $N | z = box[0]",
        "array risky: box[$X] = $N",
        "array free: box = box * 2 + $K | box[1:] = box[:-1] | box += $K | box[:$P] = $N",
        "array free: box = box[::-1].copy() | u = np.max(box * 2)",
    ],
    "J": ["return $T", "risky: raise KeyError('no') | assert $C"],
    "T": ["main: rough, a + b - c + v0, float(u), float(z), $V", "in_helper: $N"],
    "V": [
        "gives_float: float(v)",
        "gives_raw: v",
        "gives_list: out",
        "gives_array: box",
        "gives_slice: xs[a:]",
        "gives_mapped: xs[: c + 1] * 0.5 + 1",
        "gives_masked: ys[ys > u]",
    ],
    "L": [
        "i# in range($P) | i# in range($I % 4) | e# in $S[:9]",
        "i# in range($I % 3, min(len($R), 11))",
        "free: e# in $S | e# in $S | i# in range(len($R)) | i#, e# in enumerate($S)",
        "free: e# in $R | i# in range(len($R)) | i#, e# in enumerate($R) | e#, _ in zip($S, $S)",
        "free: i# in range(1, len($R) - 1, $P) | i# in range(len($R) - 1, -1, -1)",
    ],
    "W": ["i# < 4 and $C", "free: i# < len($R) | i# < len($R)"],
    # Nothing is squared, or a loop could make an int too large for CPython to finish with.
    "I": [
        "($I + $I) | ($I - $I) | ($I + $K) | ($I - $P) | ($I * $K) | ($I * ($I % 1000))",
        "($I // $K) | ($I % $K) | min($I, $I) | max($I, $I) | abs($I) | (-$I) | (~$I)",
        "($I & $K) | ($I >> $P) | ($I ^ $I) | ($I|$K) | ($I << $P)",
        "($I if $C else $I) | int($C) | len($S) | $i | $i | $i | $i | $i | $i | $i",
        "risky: ($I // $I) | ($I % $I) | int($N) | math.floor(float($N))",
    ],
    "i": [
        "$a | $a | $a | $a | k | k | $j | $j | len(xs) | len(ys) | 0 | 1 | 2 | (-1) | 5",
        "list: len(out)",
        "extreme: $x | $x | $x",
    ],
    "N": [
        "($N + $N) | ($N + $N) | ($N - $N) | ($N * float($N)) | ($N * $E) | ($N * w) | ($N / $K)",
        "($N // $P) | ($N % $P) | abs($N) | (-$N) | min($N, $N) | max($N, $N) | float($N)",
        "($N if $C else $N) | math.sqrt(abs(float($N))) | float($I) | $I",
        "$E | $E | $E | $E | $E | $E | $n | $n | $n | $n | $n | $n | $n",
        "helper main: helper($R, $R, $N, $I) | helper($R, $R, $N, $I) | helper(xs, ys, $N, $I)",
        "mixed: np.float32($N) | np.int64($I) | np.int16($I % 9) | np.minimum($N, $N)",
        "risky: ($N / $N) | ($N // $N) | ($N % $N) | math.sqrt($N)",
        "free: np.sum($S) | np.sum($S > $K) | sum(float(e) * $K for e in $S)",
        "free: np.sum($S * 2 + $K) | np.sum(xs[xs > $K]) | np.any($S < $N)",
        "free risky: np.max($S) | min($S) | int(np.argmax($S))",
    ],
    "n": ["$u | $u | $u | w | $e | $e | $e | 0.5 | 3 | 0.1 | (-2.0)"],
    "C": [
        "($I $? $I) | ($I $? $I) | ($N $? $N) | ($N $? $N) | ($N $? $K)",
        "($C and $C) | ($C or $C) | (not $C) | ($I $? $I $? $I)",
    ],
    "c": ["($i $? $i) | ($n $? $n) | ($n $? $K)"],
    "S": ["$R | $R | $R | $R | $R | $S[$X:] | $S[:$X] | $S[$X:$X] | $S[::$K] | $S[$X:$X:$K]"],
    "X": ["0 | -1 | 1 | 2 | $I | $I | $I", "loop: $j | $j | $j | $j | $j - 1 | $j + 1 | $j // 2"],
    "E": ["$G | $G | $G", "risky: $H[$X] | $S[$X]"],
    "H": ["xs | xs | ys", "list: out", "array: box"],
    "O": ["float($N)", "mixed: $N | $N | $N"],
    "f": ["atan | tanh", "risky: sin | log | exp | cos"],
    "x": [" | ".join(f"({n})" for n in (2**63 - 1, 2**63 - 3, -(2**63), 2**62, -(2**62), 2**31))],
    "a": ["a | b | c | v0"],
    "u": ["u | v | z"],
    "R": ["xs | xs | ys"],
    "K": ["1 | 2 | 2 | 3 | 4 | 5 | 7 | 8 | -2 | -3"],
    "P": ["1 | 2 | 3 | 4 | 5"],
    "?": ["< | <= | > | >= | == | !="],
}
LEAVES = {"I": "i", "N": "n", "C": "c", "S": "R"}  # what these become once nested deeply
DEPTH = 3


def _tagged(entry):
    tags, texts = re.fullmatch(r"(?:([a-z_ ]+): )?(.*)", entry).groups("")
    return set(tags.split()), texts.split(" | ")


TABLE = {hole: list(map(_tagged, entries)) for hole, entries in ALTERNATIVES.items()}


class Writer:
    def __init__(self, seed):
        self.random = Random(key_of(0), seed)
        self.tags = {name for name, chance in FEATURES.items() if self.random.fraction() < chance}
        self.loops = []  # the level and the text of each loop around the line being written

    def pick(self, options):
        return options[self.random.below(len(options))]

    def fill(self, template, depth=DEPTH):
        return re.sub(r"\$(.)", lambda hole: self.expression(hole[1], depth), template)

    def expression(self, hole, depth):
        if hole == "G":
            name, i = self.fill("$H"), self.fill("$X", depth)
            guard = self.pick([f"0 <= {i} < len({name})", f"-len({name}) <= {i} < len({name})"])
            return f"({name}[{i}] if {guard} else {self.pick(['w', '0', '1.5'])})"
        if hole in "je":  # a variable of a loop around this line
            pattern, default = (r"\b[iv][1-9]", "k") if hole == "j" else (r"\be[1-9]", "w")
            return self.pick(re.findall(pattern, str(self.loops))[-2:] or [default])
        if hole in LEAVES:
            hole, depth = hole if depth > 1 else LEAVES[hole], depth - 1
        tags = self.tags | {"loop" if self.loops else ""}
        # Only one loop of a nest runs over a row, so that huge rows take linear time.
        if "main" in tags and all(is_short(head) for _, head in self.loops):
            tags.add("free")
        options = [text for needs, texts in TABLE[hole] if needs <= tags for text in texts]
        return self.fill(self.pick(options), depth)

    def body(self, length):
        changes = [CHANGES] * bool(self.tags & {"list", "array"})
        grammar = Grammar([*HOLES, *MORE_HOLES], [*RULES, *MORE_RULES, *changes])
        for placed in grammar.grow(length, self.random):
            self.loops = [loop for loop in self.loops if loop[0] < placed.level]
            if placed.template < len(GRAMMAR.templates):
                text = bytes(spell([DATA_SET.line(placed, self.random)])).decode().lstrip()
            else:
                text = self.fill(grammar.templates[placed.template])
                text = text.replace("#", str(placed.counter))
            if text.startswith(("for ", "while ")):
                self.loops.append((placed.level, text))
            yield "    " * placed.level + text
        self.loops = []

    def function(self, name, length, role="main"):
        self.tags = self.tags - {"main", "in_helper"} | {role}
        lines = [self.fill("a, b, c, v0, rough = 0, k, len(xs), $P, 0.0")]
        lines.append(self.pick(["u, v, z = 0.0, 1.5, float(w)", "u, v, z = 0, w, 0.25"]))
        if "list" in self.tags:
            lines.append(self.pick(["out = []", "out = [0.5]"]))
        if "array" in self.tags:
            lines.append(self.fill(self.pick(["box = np.zeros($P)", "box = np.ones(c % 7 + 1)"])))
        lines += [*self.body(length), self.fill("return $T")]
        return f"def {name}(xs, ys, w, k):\n" + "".join(f"    {line}\n" for line in lines)


def is_short(head):
    """Whether this loop's trips are few, however long the rows are."""
    return bool(re.search(r"range\(\d\):|% 4\):|\[:9\]:|, 11\)\):|^while \w+ (< 4|> 0)", head))


def ragged_helper(seed, name):
    """Source of a row function that seldom raises, and whose last result is a new row."""
    writer = Writer(seed)
    result = writer.pick(["list", "list", "array", "array", "slice", "mapped", "masked"])
    writer.tags = {result, f"gives_{result}"}
    return writer.function(name, writer.pick(range(1, 5)))


def row_program(seed):
    """Source that defines `main`."""
    writer = Writer(seed)
    results = ["float"] * 3 + ["raw", "slice", "mapped", "masked"]
    results += ["list"] * 10 * ("list" in writer.tags) + ["array"] * 5 * ("array" in writer.tags)
    writer.tags.add(f"gives_{writer.pick(results)}")
    main = writer.function("main", writer.pick(range(3, 13)))
    if "helper(" in main:
        return writer.function("helper", writer.pick(range(1, 5)), "in_helper") + main
    return main
