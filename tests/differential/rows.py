"""Seeded random functions of one row, as source text.

They take two rows `xs` and `ys`, a number `w` for each row, and a shared `k`. Whatever is not
exact to the bit is only ever added to `rough`, so that rounding cannot change a branch.
"""

import random

INTS, NUMBERS = ("a", "b", "c"), ("u", "v", "z")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
EXTREMES = (2**63 - 1, -(2**63), 2**62, 2**31, 2**48, 2**63 - 3, -(2**62))


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.lines = self.random.choice, []
        self.ints, self.numbers = [*INTS, "k"], [*NUMBERS, "w"]
        self.loops, self.is_over_row, self.names = 0, False, 0
        self.helpers = []
        # Programs with few features reach the schedules that the others rule out.
        self.has_list, self.has_array = self.chance(0.35), self.chance(0.25)
        self.is_risky, self.is_mixed = self.chance(0.5), self.chance(0.3)
        self.has_extremes = self.chance(0.15)
        self.result = self.pick(["numbers"] * 3 + ["raw", "slice", "mapped", "masked"])
        self.result = "list" if self.has_list and self.chance(0.6) else self.result
        self.result = "array" if self.has_array and self.chance(0.4) else self.result

    def chance(self, probability):
        return self.random.random() < probability

    def fill(self, templates, depth):
        """One of `templates`, with a new expression in each of its holes."""
        makers = {
            "I": lambda: self.integer(depth - 1),
            "N": lambda: self.number(depth - 1),
            "C": lambda: self.condition(depth - 1),
            "S": lambda: self.sequence(depth - 1),
            "X": lambda: self.index(depth - 1),
            "R": lambda: self.pick(["xs", "xs", "ys"]),
            "K": lambda: str(self.pick([1, 2, 2, 3, 4, 5, 7, 8, -2, -3])),
            "P": lambda: str(self.random.randint(1, 5)),
            "?": lambda: self.pick(COMPARISONS),
        }
        first, *pieces = self.pick(templates).split("$")
        return first + "".join(makers[piece[0]]() + piece[1:] for piece in pieces)

    # ---- Expressions ----

    def integer(self, depth):
        """A Python int."""
        if depth <= 0 or self.chance(0.25):
            if self.has_extremes and self.chance(0.15):
                return f"({self.pick(EXTREMES)})"
            sizes = ["len(xs)", "len(ys)"] + ["len(out)"] * self.has_list
            return self.pick([*self.ints, *self.ints[-2:], *sizes, "0", "1", "2", "(-1)", "5"])
        templates = ["($I + $I)", "($I - $I)", "($I + $K)", "($I - $P)", "($I * $K)", "($I * $I)"]
        templates += ["($I // $K)", "($I % $K)", "min($I, $I)", "max($I, $I)", "abs($I)", "(-$I)"]
        templates += ["($I & $K)", "($I >> $P)", "($I ^ $I)", "($I | $K)", "($I << $P)", "(~$I)"]
        templates += ["($I if $C else $I)", "int($C)", "len($S)"]
        if self.is_risky:
            templates += ["($I // $I)", "($I % $I)", "int($N)", "math.floor(float($N))"]
        return self.fill(templates, depth)

    def index(self, depth):
        if self.loops and self.chance(0.6):
            return self.ints[-1] + self.pick(["", "", " - 1", " + 1", " // 2", " * 2"])
        return self.pick(["0", "-1", "1", "2"]) if self.chance(0.4) else self.integer(depth)

    def sequence(self, depth):
        if depth <= 0 or self.chance(0.5):
            return self.pick(["xs", "xs", "ys"])
        return self.fill(["$S[$X:]", "$S[:$X]", "$S[$X:$X]", "$S[::$K]", "$S[$X:$X:$K]"], depth)

    def element(self, depth):
        name = self.pick(["xs", "xs", "ys"] + ["out"] * self.has_list + ["box"] * self.has_array)
        if self.is_risky and self.chance(0.4):
            return self.fill([f"{name}[$X]", f"{name}[$X]", "$S[$X]"], depth + 1)
        i = self.index(depth)
        guard = self.pick([f"0 <= {i} < len({name})", f"-len({name}) <= {i} < len({name})"])
        return f"({name}[{i}] if {guard} else {self.pick(['w', '0', '1.5'])})"

    def number(self, depth):
        """An int or a float, of Python or NumPy."""
        if depth <= 0 or self.chance(0.2):
            return self.pick([*self.numbers, *self.numbers[-2:], "0.5", "3", "0.1", "(-2.0)"])
        if self.chance(0.2):
            return self.element(depth - 1)
        if self.helpers and self.chance(0.15):
            return self.fill([self.pick(self.helpers) + "($R, $R, $N, $I)"], depth)
        templates = ["($N + $N)", "($N - $N)", "($N * $N)", "($N + $N)", "($N / $K)", "($N // $P)"]
        templates += ["($N % $P)", "abs($N)", "(-$N)", "min($N, $N)", "max($N, $N)", "float($N)"]
        templates += ["($N if $C else $N)", "math.sqrt(abs(float($N)))", "float($I)", "$I"]
        if self.is_mixed:
            templates += [
                "np.float32($N)",
                "np.int64($I)",
                "np.int16($I % 9)",
                "np.minimum($N, $N)",
            ]
        if self.is_risky:
            templates += ["($N / $N)", "($N // $N)", "($N % $N)", "math.sqrt($N)"]
        if not self.is_over_row:
            templates += ["np.sum($S)", "np.sum($S > $K)", "sum(float(e) * $K for e in $S)"]
            templates += ["np.sum($S * 2 + $K)", "np.sum(xs[xs > $K])", "np.any($S < $N)"]
            templates += ["np.max($S)", "min($S)", "int(np.argmax($S))"] * self.is_risky
        return self.fill(templates, depth)

    def condition(self, depth):
        templates = ["($I $? $I)", "($I $? $I)", "($N $? $N)", "($N $? $N)", "($N $? $K)"]
        if depth > 0:
            templates += ["($C and $C)", "($C or $C)", "(not $C)", "($I $? $I $? $I)"]
        return self.fill(templates, depth)

    # ---- Statements ----

    def write(self, indent, *templates):
        self.lines.append("    " * indent + self.fill(templates, 3))

    def block(self, indent, depth):
        for _ in range(self.random.randint(1, 3)):
            self.statement(indent, depth)

    def statement(self, indent, depth):
        kinds = [self.assignment] * 4 + [self.jump] + [self.branch, self.loop] * 2 * (depth > 0)
        kinds += [self.change] * 3 * (self.has_list or self.has_array)
        self.pick(kinds)(indent, depth)

    def assignment(self, indent, _):
        a, u, v = self.pick(INTS), *self.random.sample(NUMBERS, 2)
        templates = [f"{a} = $I % 97", f"{a} += 1", f"{a} += $K", f"{a} = $I", f"{a} += int($C)"]
        templates += [f"{u} = $N", f"{u} += $N", f"{u} = {u} * 0.5 + $N", f"{u}, {v} = {v}, $N"]
        function = self.pick(["atan", "tanh"] + ["sin", "log", "exp", "cos"] * self.is_risky)
        self.write(indent, *templates, f"rough += abs(math.{function}(float($N)))")

    def change(self, indent, _):
        templates = []
        if self.has_list:
            item = "$N" if self.is_mixed else "float($N)"
            templates += [f"out.append({item})"] * 4 + ["if out: u = out.pop()"]
            templates += [f"if out: out[$I % len(out)] = {item}", "if len(out) > $P: out = []"]
            templates += [f"out[$X] = {item}", "v = out.pop()"] * self.is_risky
            templates += ["out.extend([float(e) for e in $S if e $? $K])"] * (not self.loops)
        if self.has_array:
            templates += ["box[$I % len(box)] = $N", "box[$I % len(box)] += $N", "z = box[0]"]
            templates += ["box[$X] = $N"] * self.is_risky
            if not self.is_over_row:
                templates += ["box = box * 2 + $K", "box[1:] = box[:-1]", "box += $K"]
                templates += ["box[:$P] = $N", "box = box[::-1].copy()", "u = np.max(box * 2)"]
        self.write(indent, *templates)

    def jump(self, indent, _):
        jumps = [self.returned(), *["break", "continue"] * 2 * bool(self.loops)]
        jumps += ["raise KeyError('no')", "assert $C"] * self.is_risky
        self.write(indent, "if $C:")
        self.write(indent + 1, *jumps)

    def branch(self, indent, depth):
        for head in ["if $C:", *self.pick([[], ["else:"], ["elif $C:", "else:"]])]:
            self.write(indent, head)
            self.block(indent + 1, depth - 1)

    def loop(self, indent, depth):
        """Only one loop of a nest runs over a row, so that huge rows take linear time."""
        self.names += 1
        i, e = f"i{self.names}", f"e{self.names}"
        heads = [f"for {i} in range($P):", f"for {i} in range($I % 4):", f"while {i} < 4 and $C:"]
        heads += [f"for {e} in $S[:9]:", f"for {i} in range($I % 3, min(len($R), 11)):"]
        over_row = [f"for {e} in $S:", f"for {i} in range(len($R)):", f"while {i} < len($R):"]
        over_row += [f"for {i}, {e} in enumerate($S):", f"for {i} in range(1, len($R) - 1, $P):"]
        over_row += [f"for {i} in range(len($R) - 1, -1, -1):", f"for {e}, _ in zip($S, $S):"]
        head = self.pick(heads if self.is_over_row else heads + over_row * 2)
        outer = self.ints, self.numbers, self.loops, self.is_over_row
        self.is_over_row |= head in over_row
        if head.startswith("while"):
            self.write(indent, f"{i} = 0")
        self.write(indent, head)
        if head.startswith("while"):
            self.write(indent + 1, f"{i} += $P")
        self.ints = [*self.ints, i] if i in head else self.ints
        self.numbers = [*self.numbers, e, e] if e in head else self.numbers
        self.loops += 1
        self.block(indent + 1, depth - 1)
        self.ints, self.numbers, self.loops, self.is_over_row = outer
        if self.chance(0.15):
            self.write(indent, "else:")
            self.block(indent + 1, 0)

    def returned(self):
        if self.result == "helper":
            return "return $N"
        last = {"numbers": "float(v)", "raw": "v", "list": "out", "array": "box"}
        last |= {"slice": "xs[a:]", "mapped": "xs[: c + 1] * 0.5 + 1", "masked": "ys[ys > u]"}
        return f"return rough, a + b - c, float(u), float(z), {last[self.result]}"

    def function(self, name, statements, depth):
        self.write(0, f"def {name}(xs, ys, w, k):")
        self.write(1, "a, b, c, rough = 0, k, len(xs), 0.0")
        self.write(1, "u, v, z = 0.0, 1.5, float(w)", "u, v, z = 0, w, 0.25")
        if self.has_list:
            self.write(1, "out = []", "out = [0.5]")
        if self.has_array:
            self.write(1, "box = np.zeros($P)", "box = np.ones(len(xs) % 7 + 1)")
        for _ in range(statements):
            (self.loop if depth > 1 and self.chance(0.4) else self.statement)(1, depth)
        self.write(1, self.returned())


def ragged_helper(seed, name):
    """Source of a row function that seldom raises, and whose last result is a new row."""
    writer = Writer(seed)
    writer.is_risky = writer.is_mixed = writer.has_extremes = False
    writer.result = writer.pick(["list", "list", "array", "array", "slice", "mapped", "masked"])
    writer.has_list, writer.has_array = writer.result == "list", writer.result == "array"
    writer.function(name, writer.random.randint(1, 3), 1)
    return "\n".join(writer.lines) + "\n"


def row_program(seed):
    """Source that defines `main`."""
    writer = Writer(seed)
    if writer.chance(0.25):
        result, writer.result, writer.is_over_row = writer.result, "helper", True
        writer.function("helper", 1, 1)
        writer.result, writer.is_over_row, writer.helpers = result, False, ["helper"]
    writer.function("main", writer.random.randint(1, 3), 2)
    return "\n".join(writer.lines) + "\n"
