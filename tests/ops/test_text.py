"""Arrays of strings in the ops that move, compare and sort, against Python's lists."""

import operator
import random
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import serrate as sr

WORDS = ["", "a", "ab", "b", "B", "é", "z\0z", "\U0001f600", "\uffff", "a longer string than most"]


def rows_of(seed, lengths=(3, 0, 1, 40, 2), encode=False):
    rng = random.Random(seed)
    words = [word.encode() for word in WORDS] if encode else WORDS
    return [rng.choices(words, k=n) for n in lengths]


@pytest.mark.parametrize("encode", [False, True])
def test_structure(encode):
    @sr.jit
    def f(x, y, ids):
        both = sr.concatenate([x, y], axis=1)
        return both, x[ids], sr.flip(both, axis=1)[:, :2], sr.tile(x, 2), x.flat_values, x[0, -1]

    a, b = rows_of(0, encode=encode), rows_of(1, (1, 1, 0, 2, 5), encode)
    x = sr.array([b[0], *a])[1:]
    both, picked, flipped, tiled, flat, one = f(x, sr.array(b), np.array([3, 1, 0, 0]))
    assert both.tolist() == [p + q for p, q in zip(a, b)]
    assert picked.tolist() == [a[3], a[1], a[0], a[0]]
    assert flipped.tolist() == [(p + q)[::-1][:2] for p, q in zip(a, b)]
    assert tiled.tolist() == [row * 2 for row in a]
    assert flat.tolist() == [word for row in a for word in row]
    assert one == a[0][-1]


def test_attributes():
    f = sr.jit(lambda x: (len(x), x.shape, x.dtype, x.ndim, x.size, x.lengths(), x.to_padded("?")))
    *plain, lengths, padded = f(sr.array([["a", "b"], []]))
    assert plain == [2, (2, None), np.dtype(str), 2, 2]
    assert (lengths.tolist(), padded.tolist()) == ([2, 0], [["a", "b"], ["?", "?"]])


@pytest.mark.parametrize("encode", [False, True])
def test_sorting(encode):
    rows = rows_of(2, encode=encode)
    x = sr.array(rows)
    assert sr.sort(x).tolist() == [sorted(row) for row in rows]
    order = [sorted(range(len(row)), key=row.__getitem__, reverse=True) for row in rows]
    assert sr.argsort(x, descending=True).tolist() == order
    values, counts = sr.unique(x, axis=1, return_counts=True)
    assert values.tolist() == [sorted(set(row)) for row in rows]
    assert counts.tolist() == [[row.count(w) for w in sorted(set(row))] for row in rows]


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "ge"])
def test_comparisons(name):
    compare, a, b = getattr(operator, name), rows_of(3), rows_of(4)
    x = sr.array(a)
    assert compare(x, sr.array(b)).tolist() == [list(map(compare, p, q)) for p, q in zip(a, b)]
    assert compare("b", x).tolist() == [[compare("b", w) for w in row] for row in a]
    each = np.array(WORDS[:5])[:, None]
    assert compare(x, each).tolist() == [[compare(w, v) for w in row] for row, v in zip(a, WORDS)]


def test_lists_of_strings_as_operands():
    rows = rows_of(5)
    for test in (["a", "é"], ["a", "é", *map(str, range(1000))], []):
        assert sr.isin(sr.array(rows), test).tolist() == [[w in test for w in r] for r in rows]
    assert sr.take(["no", "yes"], sr.array([[1], [0, 1]])).tolist() == [["yes"], ["no", "yes"]]
    assert sr.where(sr.array([[True, False]]), "y", "n").tolist() == [["y", "n"]]


def test_each_call_reads_its_own_strings():
    f = sr.jit(lambda x, y: sr.where(x == "", y, x))
    for seed in range(4):
        a, b = rows_of(seed), rows_of(seed + 9)
        want = [[p or q for p, q in zip(*pair)] for pair in zip(a, b)]
        assert f(sr.array(a), pa.array(b)).tolist() == want
    assert len(f.versions) == 1


def test_no_strings_at_all():
    x = sr.array([[], []], dtype=str)
    for result in (sr.sort(x), x[:, ::-1], sr.where(x == "a", "b", x)):
        assert (result.tolist(), result.dtype) == ([[], []], np.dtype(str))


def test_single_strings_decide_branches():
    @sr.jit
    def f(x):
        count = 0
        for word in x:
            if word == "a" or not word:
                count += 1
        return count, "b" in x, x[0] if count else x[1]

    assert f(sr.array(["c", "a", "", "b"])) == (2, True, "c")
    assert f(sr.array(["c", "d"])) == (0, False, "d")


def test_string_ops_in_a_chain():
    @sr.jit
    def f(lines, least):
        words = sr.strings.split(sr.strings.lower(lines))
        kept = sr.sort(words[sr.strings.length(words) >= least])
        return sr.strings.reduce_join(kept, axis=1, separator="-")

    lines = ["The quick Brown fox", "", "a É bc"]
    want = ["-".join(sorted(w for w in line.lower().split() if len(w) >= 2)) for line in lines]
    assert f(sr.array(lines), 2).tolist() == want


@pytest.mark.parametrize("name", ["sum", "negative", "max", "cumsum"])
def test_other_ops_name_themselves(name):
    with pytest.raises(TypeError, match=f"{name} does not work on strings"):
        getattr(sr, name)(sr.array([["a"]]))


def test_strings_mix_with_nothing_else():
    x = sr.array([["a"]])
    for other in (sr.array([[1]]), sr.array([[b"a"]])):
        with pytest.raises(TypeError, match="concatenate cannot mix str and"):
            sr.concatenate([x, other])


def test_numbers_need_no_arrow():
    code = (
        "import sys, serrate as sr; sr.sum(sr.array([[1j]]) * 2); sr.sum(sr.array([[1]]));"
        "assert 'pyarrow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("join", [sr.concatenate, sr.stack])
def test_a_dtype_never_exposes_the_codes_of_strings(join):
    x = sr.array([["a", "é"], []])
    assert join([x, x], dtype=str).tolist() == join([x, x]).tolist()
    for dtype in ("float64", "uint64", bytes):
        with pytest.raises(TypeError, match="`dtype` cannot convert str"):
            join([x, x], dtype=dtype)
