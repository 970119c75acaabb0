"""Upper and lower case.

Arrow maps one code point to one, by its own version of Unicode. Python maps some to several, and
looks around a capital sigma. Only the strings that hold such a code point go through Python.
"""

import functools
from typing import Any

from serrate.runtime.hosted import hosted
from serrate.strings.buffers import arrow, compute, is_ascii, pack, retyped, unpack
from serrate.strings.operands import text

_CASED_PLANES = (range(0xD800), range(0xE000, 0x20000))


@hosted(
    inputs=["x: string"],
    outputs=["lower: string"],
    ragged=("x",),
    per="element",
    tensorflow="strings.lower",
    awkward="str.lower",
    namespace="strings",
)
def lower(x: Any) -> Any:
    """Each string in lower case, as Python's `lower`: only ASCII letters change in `bytes`."""
    return _in_case("lower", x)


@hosted(
    inputs=["x: string"],
    outputs=["upper: string"],
    ragged=("x",),
    per="element",
    tensorflow="strings.upper",
    awkward="str.upper",
    namespace="strings",
)
def upper(x: Any) -> Any:
    """Each string in upper case, as Python's `upper`: only ASCII letters change in `bytes`."""
    return _in_case("upper", x)


def _in_case(case: str, x: Any) -> Any:
    source, pc = text(case, x), compute()
    flat = source.flat
    if not source.is_str or is_ascii(flat):
        # Packed anew, since these kernels give wrong text if the offsets do not start at 0.
        mapped = pc.call_function(f"ascii_{case}", [pack(*unpack(flat), True)])
        return source.strings(retyped(mapped, source.is_str))
    mapped = pc.call_function(f"utf8_{case}", [flat])
    is_special = pc.match_substring_regex(flat, _special_pattern(case))
    if is_special.true_count:
        exact = list(map(getattr(str, case), flat.filter(is_special).to_pylist()))
        mapped = pc.replace_with_mask(mapped, is_special, arrow().array(exact, flat.type))
    return source.strings(mapped)


@functools.cache
def _special_pattern(case: str) -> str:
    """A class of the code points on which this Arrow and this Python differ."""
    pa, pc = arrow(), compute()
    letters = [chr(code) for plane in _CASED_PLANES for code in plane]
    each = pa.array(letters)
    by_python = pa.array(list(map(getattr(str, case), letters)))
    differing = each.filter(pc.not_equal(pc.call_function(f"utf8_{case}", [each]), by_python))
    sigma = "\N{GREEK CAPITAL LETTER SIGMA}" if case == "lower" else ""
    return f"[{sigma}{''.join(differing.to_pylist())}]"
