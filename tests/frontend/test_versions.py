"""Where versions of Python or NumPy differ, compiled code follows the one that runs it."""

import marshal
import subprocess
import sys

import numpy as np
import pytest
from support import assert_matches

import serrate as sr

_rng = np.random.default_rng(0)
# Sizes differ so much that any change in how a sum rounds shows.
X = sr.array([_rng.normal(size=n) * 10.0 ** _rng.integers(-8, 17, n) for n in [1, 2, 3, 9, 34] * 4])
HEAD = """
import collections, dataclasses, enum, functools, itertools, typing
class Kind(enum.Enum):
    A, B = 1, 3
Point = collections.namedtuple("Point", "x y")
"""


def since(minor, *values):
    mark = pytest.mark.skipif(sys.version_info < (3, minor), reason=f"needs Python 3.{minor}")
    return pytest.param(*values, marks=mark)


def defined(source):
    return sr.function_from_source(HEAD + source, "f")


@pytest.mark.parametrize(
    "expression",
    [
        "sum(x.tolist()), sum(x), sum(x.tolist(), 0.1), sum(x.tolist(), True)",
        "sum([v if v > 0 else 7 for v in x.tolist()])",
        "sum([*x.tolist(), x[0], 0.1]), sum([1e308, 1e308, float(x[0])])",
        "np.int64(len(x)).is_integer()",
        since(12, "len(x).is_integer()"),
        since(12, "len(x) in Kind, x[0] in Kind, (Kind.A if len(x) > 2 else 7) in Kind"),
        since(12, "math.sumprod(x.tolist(), x.tolist()[::-1]), math.sumprod(x, x[::-1])"),
        since(12, "math.sumprod(range(len(x)), range(len(x)))"),
        since(12, "math.sumprod([v if v > 0 else 7 for v in x.tolist()], range(len(x)))"),
        since(12, "math.sumprod([*x.tolist(), math.inf], [1] * (len(x) + 1))"),
        since(12, "[sum(b) for b in itertools.batched(x, 3)]"),
        since(12, """f"{len(x)}{"a"}" """),
        since(13, "math.fma(x[0], x[-1], -x[0] * x[-1]), math.fma(1e308, 2, -1e308)"),
    ],
)
def test_values(expression):
    assert assert_matches(defined(f"def f(x): return {expression}"), X) is None


@pytest.mark.parametrize(
    "expression",
    [
        "Point(1, x[0])._replace(z=3).x",
        "len(x) in Kind",
        "np.interp(x[:0], x[:0], x[:0])",
        "np.interp(x, x[:0], x[:0])",
        "np.where(x > 0, np.uint8(1), -1)",
        "np.cross(np.array([x[0], 1.0]), np.array([2.0, 3.0]))",
        since(12, "math.sumprod(x, [1.0])"),
        since(13, "math.fma(math.inf, 0 * x[0], 1)"),
        since(13, "math.fma(1e308, x[0], 1)"),
        since(13, "[sum(b) for b in itertools.batched(x, 3, strict=True)]"),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_exceptions(expression):
    assert_matches(defined(f"def f(x): return {expression}"), X)


@pytest.mark.parametrize(
    "function",
    [
        lambda d: (np.sign(d), np.nansum(d), np.nanmean(d), d * 3 - d, d.astype("m8[ns]")),
        lambda d: np.nancumsum(d),
        lambda d: (np.nanargmin(d), np.nanargmax(d)),
        lambda d: d * 2**61,
        lambda d: d * 2**59 + d * 2**59,
        lambda d: (d * 2**40).astype("m8[ns]").astype(np.int64),
    ],
)
def test_times_overflow_and_skip_nat_as_in_numpy(function):
    assert_matches(function, sr.array([np.array([4, 9, "NaT", -2], "m8[s]")]))


ORDER = """
def f(x):
    found = [len(x)]
    for v in {}:
        found.append(v)
    return found
"""
UNBOUND = """
def f(x):
    if len(x) > 2:
        k = 1
    try:
        return sum({})
    except UnboundLocalError:
        return -1
    except NameError:
        return -2
"""
GENERIC = """
@dataclasses.dataclass
class Box[T]:
    item: T
    def times[U](self, k: U) -> T:
        return self.item * k
class Pair[T](typing.NamedTuple):
    first: T
def f[T](x: T):
    type Items[V] = list[V]
    def listed[U: float](v: U) -> Items[U]:
        items: Items[U] = [v]
        return items
    return listed(Box(x[0]).times(2) + Pair(x[0]).first)
"""


@pytest.mark.parametrize(
    "source",
    [
        ORDER.format("{100, 17, 33, 1, 9, 65}"),
        ORDER.format("{2**5, 16 * 4, 32 * 4, 1, 9, 65, 8}"),
        UNBOUND.format("[k for _ in x]"),
        UNBOUND.format("k for _ in x"),
        "a, f, c = lambda x: 1, lambda x: 2, lambda x: 3",
        "a, f = lambda x: (1, 2), (lambda: lambda x: -3)()",
        "a, f, c = lambda x: [v for v in x], lambda x: [-v for v in x], lambda x: None",
        since(12, GENERIC),
    ],
)
def test_definitions(source):
    assert assert_matches(defined(source), X) is None


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        since(12, "T = 5\ndef f(x):\n def g[T](): return T == 5\n return g()", "in annotations"),
        since(12, "T = 5\ndef f(x):\n type T = int\n return T == 5", "in annotations"),
        since(14, "def f(x): return functools.partial(max, functools.Placeholder, 1)(0)", "Place"),
        since(14, "f = functools.partial(max, functools.Placeholder, 1)", "Placeholder"),
    ],
)
def test_refusals(source, reason):
    with pytest.raises(sr.CompileError, match=reason):
        sr.rowwise(defined(source))(X)


def test_a_set_display_keeps_the_order_that_it_has_in_a_pyc_file(tmp_path):
    path = tmp_path / "stored.py"
    path.write_text(ORDER.format("{65, 33, 17, 9, 1, 100, 129}"))
    exec(marshal.loads(marshal.dumps(compile(path.read_text(), path, "exec"))), names := {})
    assert assert_matches(names["f"], X) is None


def test_the_methods_of_a_class_from_exec_are_not_ignored():
    exec(
        "class Anything:\n    def __eq__(self, other):\n        return True",
        names := {"__name__": "made"},
    )
    anything = names["Anything"]
    assert assert_matches(lambda x: anything() == anything(), X) is None


TYPED = """\
import serrate as sr
class Limit:
    def __init__(self, value):
        self.value = value

@sr.rowwise
def count(x):
    return len([v for v in x if v > Limit(1).value])

exec("twice = lambda x: x * 2")
print(count([[1, 2, 3], []]).tolist(), sr.rowwise(twice)([[1]]).tolist())
"""


@pytest.mark.skipif(sys.version_info < (3, 13), reason="older Pythons keep no source from a prompt")
@pytest.mark.parametrize("arguments", [["-c", TYPED], ["-i"]], ids=["command", "prompt"])
def test_typed_code_compiles(arguments):
    done = subprocess.run([sys.executable, *arguments], input=TYPED, capture_output=True, text=True)
    assert done.stdout == "[2, 0] [[2]]\n", done.stderr
