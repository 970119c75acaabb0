"""Liveness and scoping, rule by rule."""

import ast
import sys
import textwrap

import pytest

from serrate import cfg


def function(body: str, parameters: str = "") -> ast.FunctionDef:
    return ast.parse(f"def f({parameters}):\n{textwrap.indent(body, ' ')}").body[0]


@pytest.mark.parametrize(
    ("body", "live"),
    [
        ("x = y\nx", "y"),
        ("x += 1", "x"),
        ("x[0] = 1", "x"),
        ("x, y[x] = g", "y"),
        ("del x", "x"),
        ("x: y\nx", "x"),
        ("x: y = 1\nx", ""),
        ("return\nx", ""),
        ("import x.z, z as y\nx, y", ""),
        ("def x(a=y): pass\nx", "y"),
        ("(x := 1) and (y := 1)\nx, y", "y"),
        ("(y := 1) if (x := 1) else 0\nx, y", "y"),
        ("0 < (x := 1) < (y := 1)\nx, y", "y"),
        ("assert g, (x := 1)\nx", "x"),
        ("[x := y for y in g]\nx", "x"),
        ("[x for x in x]", "x"),
        ("for x in g:\n x", ""),
        ("for x in g:\n pass\nx", "x"),
        ("while g:\n x = 1\n break\nelse:\n x = 2\nx", ""),
        ("match g:\n case [x, 1]: y = 1\n case y: pass\nx, y", "x"),
        ("match g:\n case {0: x, **y} if x: y", ""),
        ("try:\n x = g()\nexcept E as y:\n x, y", "x"),
        ("try:\n x = g()\nexcept E:\n x = 0\nx", ""),
        ("try:\n return\nfinally:\n x", "x"),
        ("while 1:\n try: break\n finally: y = 1\n x = 1\nelse: x = 1\nx, y", "xy"),
        ("try:\n x = y = g()\nexcept* A:\n x = 1\nexcept* B:\n y", "y"),
        ("with g as y:\n x = g()\nx, y", "x"),
        ("with g as (x, y):\n pass\nx", "x"),
        ("y = 1\nlocals()", "x"),
        ("super().f()", "x"),
        ("x = 1\nlambda: x", "x"),
    ],
)
def test_live_at_entry(body: str, live: str) -> None:
    tree = function(body, "x, y")
    assert cfg.Liveness(tree).before(tree.body[0]) == set(live)


@pytest.mark.parametrize(
    ("body", "local", "captured"),
    [
        ("global a\nnonlocal b\na = b = c = 1", "c", ""),
        ("a: int\n(b): int", "a", ""),
        ("[a := b for b in c]", "a", ""),
        ("a = c = 1\n(b := d for d in a if c)", "abc", "bc"),
        ("a = b = c = 1\nlambda a, d=b: a + c", "abc", "c"),
        ("a = 1\n[lambda: a for a in b]", "a", ""),
        ("a = b = 1\ndef c():\n nonlocal a\n global b\n lambda: b", "abc", "a"),
        ("a = b = 1\nclass c:\n a = b = b\n def m(self): a", "abc", "a"),
        ("try: pass\nexcept E as a: pass\nmatch g:\n case [b, *c]: del d", "abcd", ""),
        pytest.param(
            "a = b = c = 1\ntype d[a] = (a, b)\ndef e[c](): c",
            "abcde",
            "b",
            marks=pytest.mark.skipif(sys.version_info < (3, 12), reason="needs Python 3.12"),
        ),
    ],
)
def test_scoping(body: str, local: str, captured: str) -> None:
    liveness = cfg.Liveness(function(body))
    assert (liveness.locals, liveness.captured) == (set(local), set(captured))


def test_lambda() -> None:
    liveness = cfg.Liveness(ast.parse("lambda a, /, *b, c, **d: (e := lambda: a)").body[0].value)
    assert (liveness.locals, liveness.captured) == (set("abcde"), {"a"})


def test_points_of_a_loop() -> None:
    tree = function("for i in a:\n b = i + c\n break\n d\nelse:\n e\nb", "a, b, c, d, e")
    liveness, loop = cfg.Liveness(tree), tree.body[0]
    assert liveness.before(loop) == set("abce")
    assert liveness.at_loop_head(loop) == set("bce")
    assert liveness.after(loop) == liveness.at_break(loop) == {"b"}
    assert [liveness.before(s) for s in loop.body] == [set("ci"), {"b"}, set("bcde")]
    assert liveness.after(loop.body[1]) == set("bcde")


def test_statements_are_found_by_identity() -> None:
    tree = function("a\na = 1\ndef g(): pass", "a")
    shared = tree.body[1]
    tree.body.insert(0, shared)
    liveness = cfg.Liveness(tree)
    assert liveness.after(shared) == {"a"}
    with pytest.raises(KeyError, match="not a statement of the function"):
        liveness.before(tree.body[-1].body[0])


@pytest.mark.parametrize(
    "body",
    [
        "v0 = a\n" + "".join(f"v{i + 1} = v{i}\n" for i in range(2000)),
        "".join(" " * i + f"for v{i} in g:\n" for i in range(8)) + " " * 8 + "a",
        "if g: pass\n" + "elif g: pass\n" * 500 + "else: a",
        "a" + " + 1" * 900,
        "".join(f"{' ' * i}try: pass\n{' ' * i}finally:\n" for i in range(40)) + " " * 40 + "a",
    ],
    ids=["long", "loops", "elifs", "sum", "finally"],
)
def test_large_functions(body: str) -> None:
    tree = function(body, "a")
    assert cfg.Liveness(tree).before(tree.body[0]) == {"a"}
    graph = cfg.build(tree)
    assert graph.steps > 1
    assert graph.post_domination_matrix()[:, -1].all()
