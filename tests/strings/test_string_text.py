"""Lengths, parts, case, splitting and joining, against Python's own strings."""

import inspect
import itertools
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from texts import assert_elementwise, mapped, samples, utf8

import serrate as sr
from serrate import strings
from serrate.ops import OPS

both = pytest.mark.parametrize("dtype", [str, bytes])


@both
@pytest.mark.parametrize("name", ["lower", "upper", "strip"])
def test_methods(name, dtype):
    assert_elementwise(getattr(strings, name), getattr(dtype, name), dtype)


@pytest.mark.parametrize("name", ["lower", "upper", "strip", "split"])
def test_all_of_unicode(name):
    codes = itertools.chain(range(0xD800), range(0xE000, 0x110000))
    # Past the first two planes, a string holds many code points, to save time.
    words = [f"{c}a{c}b{c}" for c in map(chr, itertools.islice(codes, 0x20000))]
    rest = "".join(map(chr, codes))
    words += [rest[i : i + 512] for i in range(0, len(rest), 512)]
    assert getattr(strings, name)(words).tolist() == list(map(getattr(str, name), words))


@both
def test_length(dtype):
    assert_elementwise(strings.length, len, dtype)
    assert_elementwise(lambda x: strings.length(x, "BYTE"), lambda s: len(utf8(s)), dtype)
    assert_elementwise(
        lambda x: strings.length(x, "UTF8_CHAR"),
        lambda s: sum(byte & 0xC0 != 0x80 for byte in utf8(s)),
        dtype,
    )


@pytest.mark.parametrize("count", [-1, 0, 1, 2, 3, 2**70])
@pytest.mark.parametrize("pos", [-3, -1, 0, 1, 3])
def test_substr(pos, count):
    def part(s):
        return s[pos:] if count < 0 else s[pos:][:count]

    for words in (["abc", "hello world"], ["naïve", "日本語", "a😀bc😀"]):
        encoded = list(map(utf8, words))
        assert strings.substr(words, pos, count).tolist() == list(map(part, words))
        assert strings.substr(encoded, pos, count).tolist() == list(map(part, encoded))
        assert strings.substr(words, pos, count, "BYTE").tolist() == list(map(part, encoded))
        by_character = strings.substr(encoded, pos, count, "UTF8_CHAR")
        assert by_character.tolist() == [utf8(part(s)) for s in words]


def test_substr_keeps_invalid_bytes():
    assert_elementwise(lambda x: strings.substr(x, 0, -1, "UTF8_CHAR"), bytes, bytes)


@both
@pytest.mark.parametrize("maxsplit", [-1, 0, 1, 2])
@pytest.mark.parametrize("sep", [None, ",", "aa", "é"])
def test_split(sep, maxsplit, dtype):
    own = sep if dtype is str else utf8(sep)
    assert_elementwise(
        lambda x: strings.split(x, sep, maxsplit), lambda s: s.split(own, maxsplit), dtype, (None,)
    )


@both
def test_join(dtype):
    dash, mark = ("-", "<") if dtype is str else (b"-", b"<")
    assert_elementwise(
        lambda x: strings.join(["<", x, strings.upper(x)], "-"),
        lambda s: dash.join([mark, s, s.upper()]),
        dtype,
    )


def test_join_broadcasts():
    x = sr.array([["a", "b"], [], ["c"]])
    assert strings.join([[["1"], ["2"], ["3"]], x]).tolist() == [["1a", "1b"], [], ["3c"]]
    assert strings.join([x, ["!"]]).tolist() == [["a!", "b!"], [], ["c!"]]
    assert strings.join([[["a"], ["b"]], ["x", "y"]]).tolist() == [["ax", "ay"], ["bx", "by"]]


def joined_along(item, axis, shape, separator):
    if axis:
        return [joined_along(each, axis - 1, shape[1:], separator) for each in item]

    def merged(items, inner):
        if not inner:
            return separator.join(items)
        size = max(map(len, items), default=0) if inner[0] is None else inner[0]
        return [merged([row[i] for row in items if i < len(row)], inner[1:]) for i in range(size)]

    return merged(item, shape[1:])


@both
def test_reduce_join(dtype):
    separator = "|" if dtype is str else b"|"
    for x in samples(dtype):
        elements = []
        mapped(elements.append, x.tolist())
        assert strings.reduce_join(x, separator="|") == separator.join(elements)
        assert strings.reduce_join(x, keepdims=True).shape == (1,) * x.ndim
        for axis in range(x.ndim):
            got = strings.reduce_join(x, axis - x.ndim, separator="|")
            want = joined_along(x.tolist(), axis, x.shape, separator)
            assert (got.tolist() if x.ndim > 1 else got) == want
            kept = strings.reduce_join(x, axis, keepdims=True)
            assert kept.shape == (*x.shape[:axis], 1, *x.shape[axis + 1 :])


def test_kinds_of_operand():
    for x in (
        ["a", "b"],
        np.array(["a", "b"]),
        np.array(["a", "b"], "T"),
        pa.array(["a", "b"]),
        pa.array(["a", "b"], pa.string_view()),
        pa.array(["a", "b"]).dictionary_encode(),
    ):
        assert strings.upper(x).tolist() == ["A", "B"]
    assert strings.upper([["a"], ["b"]]).shape == (2, 1)
    assert strings.upper([]).dtype == np.dtype(str)
    assert (strings.upper("a"), strings.upper(b"a"), strings.length("é")) == ("A", b"A", 1)
    assert strings.split("a b").tolist() == ["a", "b"]
    assert strings.join(["a", "b"]) == "ab"


def test_offsets_are_shared():
    x = sr.array([["a"], ["b", "c"]])
    assert strings.length(strings.upper(x)).layout.axes == strings.length(x).layout.axes


X = sr.array([["abc"], [], ["abcd", "a"]])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: strings.substr(X, 2, 1), IndexError, r"strings.substr: x\[2, 1\] \(row 2\)"),
        (lambda: strings.substr(X, -(2**70), 1), IndexError, "row 0"),
        (lambda: strings.substr(X, 1.0, 1), TypeError, "pos"),
        (lambda: strings.length(X, "WORD"), ValueError, "unit"),
        (lambda: strings.length([1]), TypeError, "strings.length"),
        (lambda: strings.split(X, ""), ValueError, "sep"),
        (lambda: strings.split(X, b"\xff"), ValueError, "sep"),
        (lambda: strings.join([]), ValueError, "inputs"),
        (lambda: strings.join(X), TypeError, "inputs"),
        (lambda: strings.join([["a"], [b"a"]]), TypeError, "bytes"),
        (lambda: strings.join([X, X[::-1]]), ValueError, "strings.join"),
        (lambda: strings.join([[""] * 10**6, "a" * 10**7]), MemoryError, "strings.join"),
        (lambda: strings.reduce_join(X, 2), np.exceptions.AxisError, "strings.reduce_join"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_libraries_wait_for_first_use():
    code = "import sys, serrate.strings; assert not {'pyarrow', 'fontTools'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("element", [1.0, "a"])
def test_padding_is_refused_before_it_fills_memory(element):
    x = sr.Array.from_row_ids([element] * 10**6, np.zeros(10**6, int), 10**6)
    with pytest.raises(MemoryError, match="to_padded"):
        x.to_padded(element)


def test_declarations_parse():
    for name in strings.__all__:
        op = OPS[f"strings.{name}"]
        doc = inspect.getdoc(op.body)
        sr.OpDef.parse(name, inputs=op.inputs, outputs=op.outputs, attrs=op.attrs, doc=doc)


def test_case_of_a_sliced_arrow_list():
    x = sr.array(pa.array([["first"], ["ab", "cd"]])[1:])
    assert strings.upper(x).tolist() == [["AB", "CD"]]
