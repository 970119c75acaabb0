"""Regular expressions, against `re` on patterns where it agrees with RE2."""

import re

import pytest
from support import using
from texts import assert_elementwise

from serrate import strings

PATTERNS = [r"a|aa|aab", r"(a*)(b?)", r"^(.)", r"\b(\w)", r"(\d|é)+", r"(?i)(B)", r"(?s)(.).", "()"]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_full_match(pattern):
    compiled = re.compile(pattern, re.ASCII)
    assert_elementwise(
        lambda x: strings.regex_full_match(x, pattern), lambda s: bool(compiled.fullmatch(s)), str
    )


@pytest.mark.parametrize("everywhere", [True, False])
@pytest.mark.parametrize("pattern", PATTERNS[1:])
def test_replace(pattern, everywhere):
    def model(s):
        previous = -1

        def rewrite(match):
            nonlocal previous
            is_skipped, previous = match.end() == previous, match.end()
            return "" if is_skipped else f"<{match[0]}\\{match[1]}>"

        return re.sub(pattern, rewrite, s, count=0 if everywhere else 1, flags=re.ASCII)

    assert_elementwise(
        lambda x: strings.regex_replace(x, pattern, r"<\0\\\1>", everywhere), model, str
    )


def test_invalid_utf8_is_kept():
    assert_elementwise(
        lambda x: strings.regex_replace(x, "a", "é"), lambda s: s.replace(b"a", b"\xc3\xa9"), bytes
    )
    assert_elementwise(
        lambda x: strings.regex_replace(x, "a", b"\xff", False),
        lambda s: s.replace(b"a", b"\xff", 1),
        bytes,
    )


def test_first_match_with_nine_groups():
    got = strings.regex_replace(["-123456789-123456789", "-"], r"(\d)" * 9, r"\9\1<\0>\\", False)
    assert got.tolist() == ["-91<123456789>\\-123456789", "-"]


def test_open_quotation():
    assert strings.regex_full_match(["a.", "ab"], r"\Qa.").tolist() == [True, False]
    assert strings.regex_replace(["a.a.b"], r"\Qa.", "", False).tolist() == ["a.b"]


@pytest.mark.parametrize("x", [["a"], []])
def test_bad_patterns(x):
    for pattern in ["(a", "a)(b", "(?=a)", "a\\"]:
        with pytest.raises(ValueError, match="regex_full_match: `pattern`"):
            strings.regex_full_match(x, pattern)
    for rewrite in [r"\2", r"\n", "\\"]:
        with pytest.raises(ValueError, match="regex_replace: `rewrite`"):
            strings.regex_replace(x, "(a)", rewrite, False)


def test_str_stays_valid():
    with pytest.raises(ValueError, match=r"row 1.*inside a character"):
        strings.regex_replace(["a", "é"], r"\C", "", False)


def test_threads_share_a_long_array():
    words = [f" {k}" for k in range(100_001)]
    with using(threads=3):
        assert strings.regex_replace(words, "0+", "o").tolist() == [
            re.sub("0+", "o", word) for word in words
        ]
        assert strings.regex_full_match(words, ".*7").tolist() == [w[-1] == "7" for w in words]
        assert strings.to_number(words, "int32").tolist() == list(range(100_001))
        with pytest.raises(ValueError, match=r"x\[100001\]"):
            strings.to_number([*words, "x"])
