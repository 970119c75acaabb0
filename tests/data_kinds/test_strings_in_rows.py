"""Strings in row functions, against CPython."""

import itertools
from collections import Counter

import numpy as np
import pytest
from support import plain

import serrate as sr

ASCII = ["", "a", "abba", "  Hello,  wide World \t", "a,b,,c", "-12", "3.25", "x\r\ny\n", "aaa"]
WIDE = [*ASCII, "naïve café", "日本語 ab", "ß İ ǅ", "\u2003é\u00a0", "😀a😀", "٣"]
DOCUMENTS = [["the", "cat", "the", "é"], [], ["b", "a", "b", "ab", ""], ["é"]]


def as_lists(value):
    return list(map(as_lists, value)) if isinstance(value, list | tuple) else value


def assert_like_python(function, rows):
    got, want = plain(sr.rowwise(function)(rows)), as_lists(list(map(function, rows)))
    is_columns = isinstance(function(rows[0]), tuple)
    assert (as_lists(list(zip(*got))) if is_columns else got) == want


def built_up(s):
    out = ""
    for k, c in enumerate(reversed(s)):
        out += c * (k % 3) if c != "a" else f"<{k}>"
    return out


FUNCTIONS = {
    "size": lambda s: (len(s), bool(s), s == "abba", s != "é", s < "b", s >= "naïve", s == 3),
    "index": lambda s: [s[i] for i in range(-len(s), len(s))],
    "slice": lambda s: (s[1:], s[:-2], s[2:1], s[-3:9], s[::-1], s[1::2], "abcdef"[len(s) % 3 :]),
    "iterate": lambda s: ([ord(c) for c in s], "".join(chr(ord(c) + 1) for c in s), sorted(s)),
    "pairs": lambda s: [a + b for a, b in zip(s, s[::-1], strict=False)],
    "search": lambda s: ("ab" in s, s in "xabbay", s.find("a"), s.rfind("a", 0, -1), s.find("", 3)),
    "count": lambda s: (s.count("a"), s.count("aa"), s.count(""), s.count("a", 1, 3)),
    "ends": lambda s: (s.startswith(("a", "日")), s.endswith("é"), s.startswith("b", 1)),
    "strip": lambda s: (s.strip(), s.lstrip("a😀"), s.rstrip("é a"), s.removesuffix("a")),
    "split": lambda s: (s.split(), s.split(","), s.split(None, 1), s.split("a", maxsplit=1)),
    "rsplit": lambda s: (s.rsplit(None, 1), s.rsplit("a", 1), s.splitlines(), s.splitlines(True)),
    "partition": lambda s: (*s.partition(","), *s.rpartition("a")),
    "replace": lambda s: (s.replace("a", "é"), s.replace("", "-"), s.replace("", "-", 2)),
    "case": lambda s: (s.lower(), s.upper(), s.title(), s.capitalize(), s.swapcase(), s.casefold()),
    "classes": lambda s: (s.isalpha(), s.isdigit(), s.isspace(), s.islower(), s.istitle()),
    "pad": lambda s: (s.zfill(5), s.center(6, "é"), s.ljust(3), f"{s}:{len(s) - 2}", str(len(s))),
    "format": lambda s: ("{1}{{{k}}}{0}".format(s, 2, k=len(s)), s.encode()),  # noqa: UP032
    "percent": lambda s: ("%s: %d%%" % (s, len(s) / 2), f"{s or None}"),  # noqa: UP031
    "built_up": built_up,
    "table": lambda s: ({"a": 1, "aaa": 2}.get(s, 0), s in {"abba", "٣"}, s or "nothing"),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_methods(name):
    assert_like_python(FUNCTIONS[name], WIDE)
    assert_like_python(FUNCTIONS[name], ASCII)


def test_numbers():
    def parsed(s):
        try:
            return float(s), int(s) if "." not in s else 0
        except ValueError:
            return -1.0, -1

    assert_like_python(parsed, [*WIDE, " 7 ", "1_000", "+.5", "1.", ".", "-", "0.1", "9" * 18])
    with pytest.raises(OverflowError):
        sr.rowwise(lambda s: int(s))(["9" * 20])


def first_seen(words):
    seen, order = set(), []
    for word in words:
        if word not in seen:
            seen.add(word)
            order.append(word)
    return order


def with_constant_keys(words):
    counts = {"the": 10}
    for word in words:
        counts[word[:3].lower()] = counts.get(word[:3], 0) + 1
    return counts["the"], list(counts)


@pytest.mark.parametrize(
    "function",
    [
        first_seen,
        with_constant_keys,
        lambda words: sorted(sorted(set(words)), key=len),
        lambda words: max(words, key=len) if words else None,
        lambda words: " ".join(map(str.upper, words)),
        lambda words: "the" in words,
        lambda words: [word for word, _ in itertools.groupby(sorted(words))],
        lambda words: ["long" if len(word) > 1 else word for word in words],
        lambda words: len({(a, b) for a, b in itertools.pairwise(words)}),
    ],
)
def test_lists_of_strings(function):
    assert_like_python(function, DOCUMENTS)


def test_unlike_parts_of_a_tuple_become_fields():
    common = sr.rowwise(lambda words: Counter(words).most_common(1))
    want = [[{"0": "the", "1": 2}], [], [{"0": "b", "1": 2}], [{"0": "é", "1": 1}]]
    assert common(DOCUMENTS).tolist() == common.reference(DOCUMENTS).tolist() == want


def test_numpy_on_a_row_of_strings():
    counted = sr.rowwise(lambda words: (np.sum(words == "the"), np.unique(words), words[1:]))
    assert plain(counted(DOCUMENTS)) == plain(counted.reference(DOCUMENTS))


def test_bytes():
    rows = [b"", b"\xff\0a", b"a b"]
    assert_like_python(lambda b: (len(b), b[1:] + b"!", sum(b), b.split(), b.upper()), rows)


def test_decoding():
    assert_like_python(lambda b: b.decode()[::-1], [text.encode() for text in WIDE])
    decoded = sr.rowwise(lambda b: b.decode())
    for bad in (b"\x80", b"a\xc3", b"\xc3a", b"\xe0\x80\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"):
        with pytest.raises(ValueError, match="UTF-8"):
            decoded([bad])


@pytest.mark.parametrize(
    ("compile", "function"),
    [
        (sr.rowwise, lambda words, word: [each.split(word) for each in words]),
        (sr.rowwise, lambda words, word: Counter(words)[word]),
        (sr.jit, lambda words, word: words[words != word]),
    ],
)
def test_a_new_string_needs_no_new_code(compile, function):
    compiled, x = compile(function), sr.array(DOCUMENTS)
    for word in ("the", "é", "zz"):
        assert plain(compiled(x, word=word)) == plain(compiled.reference(x, word=word))
    assert len(compiled.versions) == 1


def test_a_string_that_must_be_constant_stays_so():
    records = sr.array([{"a": 1, "key": "a"}])
    picked = sr.rowwise(lambda row, name: (row[name], row.key == name))
    assert [plain(picked(records, name=n)) for n in ("a", "key")] == [[[1], [1]], [["a"], [0]]]
    size = sr.rowwise(lambda s, mode: len(s) if mode == "count" else 0.5)
    assert [size(["ab"], mode=mode).dtype.kind for mode in ("count", "other")] == ["i", "f"]


def test_strings_pass_between_ops_and_rows():
    initials = sr.rowwise(lambda words: "".join([word[0] for word in words]))
    both = sr.jit(lambda x: sr.strings.upper(initials(sr.strings.split(x))))
    assert both(sr.array(["ab cd", "", "é f"])).tolist() == ["AC", "", "ÉF"]
    assert sr.jit(lambda x: x[1][1:] + "!")(sr.array(["ab", "céd"])) == "éd!"


def test_a_message_keeps_its_words():
    @sr.rowwise
    def checked(s):
        raise ValueError(f"{s} has {len(s)} letters")

    with pytest.raises(ValueError, match="abc has 3 letters"):
        checked(["abc"])
    with pytest.raises(ValueError, match="has 3 letters"):
        sr.jit(lambda x: checked(x))(sr.array(["abc"]))


def test_many_stop_words():
    stop = frozenset(["the", "é", *map(str, range(50))])
    assert_like_python(lambda words: [word for word in words if word not in stop], DOCUMENTS)


def test_a_large_vocabulary():
    vocabulary = {f"w{k}": k for k in range(2000)}
    ids = sr.rowwise(lambda words: [vocabulary.get(word, -1) for word in words])
    assert ids([["w7", "x", "w1999"], []]).tolist() == [[7, -1, 1999], []]
    vocabulary["x"] = 5
    assert ids([["x"]]).tolist() == [[5]]
    assert len(ids.versions) == 1


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda s: s[9], IndexError),
        (lambda s: s.index("z"), ValueError),
        (lambda s: s + 1, TypeError),
        (lambda s: s % 1, sr.CompileError),
        (lambda s: s < 1, TypeError),
        (lambda s: s.split(""), ValueError),
        (lambda s: list(set(s)), sr.CompileError),
        (lambda s: f"{len(s) / 2:.1f}", sr.CompileError),
        (lambda s: f"{len(s):0{len(s)}d}", sr.CompileError),
        (lambda s: f"{s:{'>5' if s else '<5'}}", sr.CompileError),
        (lambda s: s.encode("latin-1"), sr.CompileError),
        (lambda s: f"{s!r}", sr.CompileError),
    ],
)
def test_errors(function, error):
    with pytest.raises(error):
        sr.rowwise(function)(["abc"])


def moves(x):
    path = ""
    for value in x:
        path += "U" if value > 1 else "é" if value > 0 else "D"
    return path


def marks_in_front(x):
    marks = "|"
    for value in x:
        if value > 0:
            marks = "+" + marks
        elif value < -2:
            marks = ""
    return marks, marks.count("+")


def grid(x):
    state = (b"", 0)
    for a in x:
        for b in x:
            state = (state[0] + (b"#" if a > b else b"."), state[1] + 1)
    return state


@pytest.mark.parametrize("function", [moves, marks_in_front, grid])
def test_a_loop_builds_up_a_string_from_constants(function):
    assert_like_python(function, [[2, -1, 1, 1, 5], [], [-3], [1, -3, 2, 2, 0, *range(20)]])
