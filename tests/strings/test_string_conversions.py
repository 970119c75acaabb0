"""Numbers, base64, compression and code points, against Python's standard library."""

import base64
import gzip
import itertools
import random
import sys
import zlib

import numpy as np
import pytest
from texts import assert_elementwise, utf8

import serrate as sr
from serrate import strings
from serrate.strings.scripts import script_table

both = pytest.mark.parametrize("dtype", [str, bytes])


@pytest.mark.parametrize(("dtype", "parse"), [("float64", float), ("int32", int)])
def test_to_number_takes_what_python_takes(dtype, parse):
    spellings = ["".join(s) for n in range(5) for s in itertools.product("01+-.e ", repeat=n)]
    spellings += ["inf", "-INF", "+Infinity", "nan", "-nan", "nan(1)", "0x1", "0X1", "1e999", "in"]
    spellings += ["1e-999", "0" * 40 + "7", "\u2003 1\n", "1\x00", "1,5"]
    for spelt in spellings:
        try:
            want = parse(spelt)
        except ValueError:
            with pytest.raises(ValueError, match=r"to_number: x\[1\] \(row 1\)"):
                strings.to_number(["+1", spelt, "2"], dtype)
        else:
            np.testing.assert_equal(strings.to_number(spelt, dtype), want, spelt)


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint8", "uint64"])
def test_ends_of_the_integers(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    spelt = strings.as_string(np.array([low, high], dtype))
    assert strings.to_number(spelt, dtype).tolist() == [low, high]
    for outside in (low - 1, high + 1):
        with pytest.raises(ValueError, match=dtype):
            strings.to_number(str(outside), dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("letter", "feg")
def test_floats_as_printf(letter, dtype):
    rng = np.random.default_rng(0)
    spread = rng.standard_normal(300) * 10.0 ** rng.integers(-12, 20, 300)
    ties = rng.integers(-4000, 4000, 300) / rng.choice([8, 128, 1000, 2000], 300)
    values = np.concatenate([spread, ties, [0.0, -0.0, 1e-40, 0.9999999]]).astype(dtype)
    for precision, width, fill in itertools.product([-1, 0, 2, 3, 15, 25], [-1, 9], ["", "0"]):
        spec = f"%{fill}{max(width, 1)}.{6 if precision < 0 else precision}{letter}"
        got = strings.as_string(values, precision, letter == "e", letter == "g", width, fill)
        assert got.tolist() == [spec % value for value in values.tolist()]


def test_as_string():
    assert strings.as_string([-5, 12, 12345], width=4, fill="0").tolist() == [
        "-005",
        "0012",
        "12345",
    ]
    special = strings.as_string([-np.inf, np.nan, 1.0], 0, width=5, fill="0")
    assert special.tolist() == [" -inf", "  nan", "00001"]
    assert strings.as_string(sr.array([[True], [], [False]])).tolist() == [["true"], [], ["false"]]
    assert strings.as_string(np.empty((0, 2))).shape == (0, 2)
    assert strings.as_string(2.5, precision=1) == "2.5"


@both
@pytest.mark.parametrize("pad", [False, True])
def test_base64(pad, dtype):
    def model(s):
        return base64.urlsafe_b64encode(utf8(s)).decode().rstrip("" if pad else "=")

    assert_elementwise(lambda x: strings.encode_base64(x, pad), model, dtype)
    assert_elementwise(lambda x: strings.decode_base64(strings.encode_base64(x, pad)), utf8, dtype)


@pytest.mark.parametrize("bad", ["A", "AAAAA", "AA=", "A===", "====", "AA==AAAA", "+/8=", "AAé"])
def test_bad_base64(bad):
    with pytest.raises(ValueError, match=r"decode_base64: x\[1, 0\] \(row 1\)"):
        strings.decode_base64(sr.array([["AA"], [bad]]))


@pytest.mark.parametrize(("kind", "module"), [("ZLIB", zlib), ("GZIP", gzip)])
def test_decode_compressed(kind, module):
    rng = random.Random(0)
    plain = [b"", b"ab" * 100_000, rng.randbytes(50_000), b"a"]
    packed = sr.array([module.compress(each) for each in plain])
    assert strings.decode_compressed(packed[1:], kind).tolist() == plain[1:]
    size = sum(map(len, plain))
    assert strings.decode_compressed(packed, kind, size).tolist() == plain
    with pytest.raises(ValueError, match=r"row 3.*max_bytes"):
        strings.decode_compressed(packed, kind, size - 1)
    for bad in (b"", packed[2][:-1], packed[1] + b"more"):
        with pytest.raises(ValueError, match=f"row 1.*not {kind}"):
            strings.decode_compressed([packed[0], bad], kind)


def test_gzip_members():
    assert strings.decode_compressed(gzip.compress(b"a") + gzip.compress(b"b"), "GZIP") == b"ab"


@both
def test_unicode_decode(dtype):
    assert_elementwise(
        strings.unicode_decode,
        lambda s: list(map(ord, utf8(s).decode(errors="replace"))),
        dtype,
        (None,),
    )


def test_invalid_utf8_is_replaced_as_in_python():
    edges = b"\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5"
    words = list(map(bytes, itertools.product(edges, repeat=4)))
    want = [list(map(ord, each.decode(errors="replace"))) for each in words]
    assert strings.unicode_decode(words).tolist() == want


def test_unicode_script():
    pytest.importorskip("fontTools")
    codes = [-1, ord("1"), ord("a"), ord("日"), 0xD800, 0x10FFFF, 0x110000, 2**40]
    assert strings.unicode_script(codes).tolist() == [-1, 0, 25, 17, 103, 103, -1, -1]
    assert strings.unicode_script(np.array([97, 2**64 - 1], np.uint64)).tolist() == [25, -1]


def test_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "fontTools.unicodedata.Scripts", None)
    script_table.cache_clear()
    with pytest.raises(ImportError, match="pip install fonttools"):
        strings.unicode_script([97])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: strings.to_number(["1"], bool), TypeError, "out_type"),
        (lambda: strings.to_number([b"\xff"]), ValueError, "row 0"),
        (lambda: strings.as_string(["1"]), TypeError, "as_string"),
        (lambda: strings.as_string([1], precision=2), ValueError, "precision"),
        (lambda: strings.as_string([1.0], scientific=True, shortest=True), ValueError, "both"),
        (lambda: strings.as_string([1], fill="x"), ValueError, "fill"),
        (lambda: strings.as_string([1], width=2**50), MemoryError, "as_string"),
        (lambda: strings.decode_compressed([b""], "LZ4"), ValueError, "compression_type"),
        (lambda: strings.unicode_decode(["a"], "UTF-16"), ValueError, "input_encoding"),
        (lambda: strings.unicode_script([1.0]), TypeError, "code_points"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
