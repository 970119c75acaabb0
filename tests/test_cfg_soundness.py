"""Liveness against CPython: in random functions, each value read must have been live all along."""

import ast
import contextlib
import copy
import random
import sys
from collections.abc import Iterator

import pytest

from serrate import cfg

NAMES = frozenset("abcd")
# Each `$` is a variable, `?` an expression, and `@` a block (`#`: one in the loop just opened).
EXPRESSIONS = [
    *["$", "flip()", "flip()", "fail()", "($ := ?)", "(? and ?)", "(? or ?)", "(? if ? else ?)"],
    *["(? is ? is ?)", "{0: ?, 1: ?}", "[? for _ in items()]"],
]
SIMPLE = [
    *["$ = ?"] * 6,
    *["?", "$, $ = items()", "$ += 0", "$: int", "del $", "pass", "assert ?, ?"],
    *["return ?", "raise KeyError", "raise ExceptionGroup('', [KeyError(), ValueError()])"],
]
COMPOUND = [
    "if ?:@",
    "if ?:@\nelif ?:@\nelse:@",
    "while ? and flip():#",
    "while ? and flip():#\nelse:@",
    "for $ in items():#",
    "for $ in items():#\nelse:@",
    "try:@\nexcept KeyError as $:@\nexcept Exception:@\nelse:@",
    "try:@\nexcept KeyError:@\nfinally:@",
    "try:@\nfinally:@",
    "try:@\nexcept* KeyError:\n $ = ?\n fail()\nexcept* ValueError:\n $ = ?",
    "with manager() as $:@",
    "with manager() as (a, b), manager() as $:@",
    "match items():\n case [$, 1] if ?:\n  $ = ?\n case [$]:\n  $ = ?",
]


def expand(template: str, rng: random.Random, depth: int, in_loop: bool) -> str:
    def fill(symbol: str) -> str:
        if symbol == "$":
            return rng.choice(sorted(NAMES))
        if symbol == "?":
            return expand(rng.choice(EXPRESSIONS[: rng.choice([3, None])]), rng, depth, in_loop)
        if symbol not in "@#":
            return symbol
        looping = in_loop or symbol == "#"
        choices = SIMPLE + ["break", "continue"] * 2 * looping + COMPOUND * (depth > 0)
        block = [expand(t, rng, depth - 1, looping) for t in rng.choices(choices, k=2)]
        return "".join(f"\n{statement}" for statement in block).replace("\n", "\n ")

    return "".join(map(fill, template))


def with_probes(tree: ast.FunctionDef, sets: list[frozenset[str]]) -> ast.FunctionDef:
    """A copy with `probe(i)` at each point that `Liveness` describes, as `sets[i]`."""
    liveness, result = cfg.Liveness(tree), copy.deepcopy(tree)
    original = dict(zip(ast.walk(result), ast.walk(tree)))

    def probe(live: frozenset[str]) -> ast.Expr:
        sets.append(live)
        return ast.parse(f"probe({len(sets) - 1})").body[0]

    for node, source in original.items():
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                points = [
                    (liveness.before(original[s]), s, liveness.after(original[s])) for s in block
                ]
                block[:] = [part for a, s, b in points for part in (probe(a), s, probe(b))]
        if isinstance(node, ast.While):
            node.test = ast.BoolOp(
                ast.Or(), [probe(liveness.at_loop_head(source)).value, node.test]
            )
        elif isinstance(node, ast.For):
            node.body.append(probe(liveness.at_loop_head(source)))
    return result


class WatchReads(ast.NodeTransformer):
    """Passes each variable that is read through `read`, and stores each value as a new `Value`."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if isinstance(node.ctx, ast.Load) and node.id in NAMES:
            return ast.parse(f"read('{node.id}', {node.id})").body[0].value
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        return self.visit(ast.parse(f"{node.target.id} = {node.target.id}").body[0])

    def visit_Delete(self, node: ast.Delete) -> list[ast.AST]:
        return [self.visit(ast.parse(node.targets[0].id).body[0]), node]

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.AST:
        node.value = ast.Call(ast.Name("Value", ast.Load()), [self.visit(node.value)], [])
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return self.visit_NamedExpr(node) if isinstance(node.targets[0], ast.Name) else node


class Value:
    """Each store makes a new one, so a probe can mark exactly the value that it calls dead."""

    def __init__(self, truth: object) -> None:
        self.truth = bool(truth)

    def __bool__(self) -> bool:
        return self.truth

    def __eq__(self, other: object) -> bool:
        return self.truth == other


def run(tree: ast.FunctionDef, rng: random.Random) -> list[bool]:
    """Run `tree` several times. Return, for each read, whether the value had been called dead."""
    sets: list[frozenset[str]] = []
    dead: dict[tuple[str, int], object] = {}  # holds the values, so that ids are not reused
    reads: list[bool] = []

    def probe(i: int) -> None:
        variables = sys._getframe(1).f_locals
        dead.update(
            {(n, id(variables[n])): variables[n] for n in NAMES - sets[i] if n in variables}
        )

    def read(name: str, value: object) -> object:
        reads.append((name, id(value)) in dead)
        return value

    def flip() -> bool:
        return rng.random() < 0.6

    def fail() -> None:
        if flip():
            raise rng.choice([KeyError, ValueError])

    def items() -> list[Value]:
        return [Value(flip()) for _ in range(rng.randrange(3))]

    @contextlib.contextmanager
    def manager() -> Iterator[list[Value]]:
        with contextlib.suppress(Exception if flip() else ()):
            yield items()

    scope = {f.__name__: f for f in (probe, read, flip, fail, items, manager, Value)}
    module = ast.Module([WatchReads().visit(with_probes(tree, sets))], [])
    exec(compile(ast.fix_missing_locations(module), "<random>", "exec"), scope)
    for _ in range(20):
        with contextlib.suppress(Exception):
            scope["f"](*(Value(flip()) for _ in NAMES))
    return reads


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("seed", range(4))
def test_no_dead_value_is_read(seed: int) -> None:
    rng, total = random.Random(seed), 0
    for _ in range(60):
        source = expand("def f(a, b, c, d):@\n return $, $", rng, 2, in_loop=False)
        reads = run(ast.parse(source).body[0], rng)
        assert not any(reads), source
        total += len(reads)
    assert total > 1000
