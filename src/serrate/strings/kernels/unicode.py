"""Walking through UTF-8 that may be invalid."""

from typing import Any

import numpy as np

_REPLACEMENT = 0xFFFD


def code_points(row: Any) -> list[np.int32]:
    """Each longest start of a character that does not go on becomes one U+FFFD, as in Python."""
    codes = []
    i = 0
    while i < len(row):
        code = int(row[i])
        i += 1
        if code >= 0xC2 and code <= 0xF4:
            missing = 1 if code < 0xE0 else 2 if code < 0xF0 else 3
            # These bounds on the second byte bar overlong forms, surrogates and codes too large.
            low = 0xA0 if code == 0xE0 else 0x90 if code == 0xF0 else 0x80
            high = 0x9F if code == 0xED else 0x8F if code == 0xF4 else 0xBF
            code &= 0x3F >> missing
            while missing and i < len(row) and low <= int(row[i]) <= high:
                code = (code & 0x7FFF) << 6 | int(row[i]) & 0x3F
                i, missing, low, high = i + 1, missing - 1, 0x80, 0xBF
            if missing:
                code = _REPLACEMENT
        elif code >= 0x80:
            code = _REPLACEMENT
        codes.append(np.int32(code))
    return codes


def characters(row: Any, first: int, count: int) -> Any:
    """The bytes of `count` characters from number `first`, which is from the end if negative."""
    starts = [i for i in range(len(row)) if row[i] & 0xC0 != 0x80]
    total = len(starts)
    starts.append(len(row))
    if first < 0:
        first += total
    return row[starts[first] if first else 0 : starts[min(first + count, total)] if count else 0]
