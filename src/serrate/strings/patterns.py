"""Regular expressions, through the RE2 in Arrow.

Arrow reads `bytes` as Latin-1, so they are passed as `str`: RE2 is safe on invalid UTF-8.
"""

import re
from typing import Any

from serrate.runtime.hosted import hosted
from serrate.strings.buffers import Flat, arrow, compute, in_threads, retyped, to_numpy
from serrate.strings.operands import Text, first_refused, text


@hosted(
    inputs=["x: string"],
    outputs=["matches: bool"],
    attrs=["pattern: string"],
    ragged=("x",),
    per="element",
    tensorflow="strings.regex_full_match",
    awkward="str.match_substring_regex",
    namespace="strings",
)
def regex_full_match(x: Any, pattern: str | bytes) -> Any:
    r"""Whether the whole of each string matches a pattern.

    pattern: In RE2's syntax, over UTF-8: `\w` and `\d` are ASCII, and `.` is one code point.
    """
    source = text("regex_full_match", x)
    whole = rb"\A%b\z" % _as_group(source, pattern)
    flat = retyped(source.flat, True)
    matches = in_threads(lambda part: compute().match_substring_regex(part, whole), flat)
    return source.numbers(to_numpy(matches))


@hosted(
    inputs=["x: string"],
    outputs=["replaced: string"],
    attrs=["pattern: string", "rewrite: string", "replace_global: bool = true"],
    ragged=("x",),
    per="element",
    tensorflow="strings.regex_replace",
    awkward="str.replace_substring_regex",
    namespace="strings",
)
def regex_replace(
    x: Any, pattern: str | bytes, rewrite: str | bytes, replace_global: bool = True
) -> Any:
    r"""Each string with the matches of a pattern replaced.

    An empty match that touches the match before is skipped.

    pattern: As in `regex_full_match`.
    rewrite: What replaces a match. `\0` is the match, `\1` to `\9` its groups, `\\` a backslash.
    replace_global: Whether to replace every match, or only the first.
    """
    source, pa = text("regex_replace", x), arrow()
    group, template = _as_group(source, pattern), source.constant(rewrite, "rewrite")
    try:
        _replace(pa.array([""]), group, template)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{source.op}: `rewrite` cannot be {rewrite!r}. {error}") from None
    replace = _replace if replace_global else _replace_first
    flat = retyped(source.flat, True)
    replaced = retyped(in_threads(lambda part: replace(part, group, template), flat), False)
    try:  # `\C` and `\B` can match inside a code point
        return source.strings(replaced.cast(source.flat.type))
    except pa.ArrowInvalid:
        i = first_refused(replaced, lambda part: part.cast(source.flat.type))
        raise ValueError(source.fault(i, "`pattern` cuts inside a character")) from None


def _as_group(source: Text, pattern: Any) -> bytes:
    """The checked pattern, in a form that can be part of another."""
    body = source.constant(pattern, "pattern")
    if problem := _problem_with(body):
        raise ValueError(f"{source.op}: `pattern` cannot be {pattern!r}. {problem}")
    group = b"(?:%b)" % body
    return rb"(?:%b\E)" % body if _problem_with(group) else group  # `\Q` need not be closed


def _problem_with(pattern: bytes) -> str:
    pa = arrow()
    try:
        compute().match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        return str(error)
    except UnicodeError:  # Arrow's message quotes the pattern
        return "It is not valid UTF-8."
    return ""


def _replace(flat: Flat, pattern: bytes, template: bytes) -> Flat:
    return compute().replace_substring_regex(flat, pattern, template)


def _replace_first(flat: Flat, group: bytes, template: bytes) -> Flat:
    """Use a pattern that can match only once. Arrow's own limit gets anchors and `\\b` wrong."""
    pieces = re.split(rb"(\\.)", template)
    if rb"\8" not in pieces and rb"\9" not in pieces:
        moved = {b"\\%d" % k: b"\\%d" % (k + 2) for k in range(8)}
        shifted = b"".join(moved.get(piece, piece) for piece in pieces)
        return _replace(flat, rb"\A(\C*?)(%b)" % group, rb"\1" + shifted)
    # Two more groups would put those out of reach, so each piece is found by itself.
    pc, around = compute(), rb"\A\C*?%b\C*"
    before = _replace(flat, rb"\A(\C*?)%b\C*" % group, rb"\1")
    middle = [
        _replace(flat, around % (b"(%b)" % group), rb"\1")
        if piece == rb"\0"
        else _replace(flat, around % group, piece)
        for piece in filter(None, pieces)
    ]
    after = _replace(flat, rb"\A\C*?%b" % group, b"")
    joined = pc.binary_join_element_wise(before, *middle, after, arrow().scalar("", flat.type))
    return pc.if_else(pc.match_substring_regex(flat, group), joined, flat)
