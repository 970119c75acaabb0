"""Serrate on data that every machine has: the source files of Python's standard library."""

import sys
import sysconfig
import time
from pathlib import Path

import numpy as np

import serrate as sr

QUOTES, OPENING, CLOSING = tuple(b"'\""), tuple(b"([{"), tuple(b")]}")
NEWLINE, HASH, BACKSLASH = b"\n#\\"


# A row function is plain Python for one row, which here is the bytes of one file.
@sr.rowwise
def deepest_brackets(text):
    """How deep brackets nest outside strings and comments, and on which line."""
    depth = deepest = where = quote = 0
    line, in_comment, escaped = 1, False, False
    for byte in text:
        if byte == NEWLINE:
            line += 1
            in_comment = escaped = False
        elif in_comment or escaped:
            escaped = False
        elif quote:
            escaped = byte == BACKSLASH
            if byte == quote:
                quote = 0
        elif byte in QUOTES:
            quote = int(byte)
        elif byte == HASH:
            in_comment = True
        elif byte in OPENING:
            depth += 1
            if depth > deepest:
                deepest, where = depth, line
        elif byte in CLOSING:
            depth = max(depth - 1, 0)
    return deepest, where


# An array function is NumPy for all rows at once, though the rows differ in length.
@sr.jit
def raggedness(widths):
    """The standard deviation of the widths of each file's lines, blank ones apart."""
    used = widths[widths > 0]
    centred = used - np.mean(used, axis=1, keepdims=True)
    return np.sqrt(np.mean(centred * centred, axis=1))


def standard_library(most_bytes=4_000_000):
    """The contents of files by name, as many as CPython can check in a few seconds."""
    root, files = Path(sysconfig.get_path("stdlib")), {}
    skipped = {"site-packages", "dist-packages", "test", "tests", "idle_test"}
    for path in [*sorted(root.glob("*.py")), *sorted(root.glob("*/*.py"))]:
        name = path.relative_to(root)
        if skipped.isdisjoint(name.parts) and 0 < path.stat().st_size <= most_bytes:
            files[name] = path.read_bytes()
            most_bytes -= len(files[name])
    return files


def timed(function, rows):
    start = time.perf_counter()
    result = function(rows)
    return result, 1000 * (time.perf_counter() - start)


def checked(function, rows, reference):
    """The compiled function's result, once it is timed and compared with `function.reference`."""
    _, first = timed(function, rows)
    got, warm = min((timed(function, rows) for _ in range(5)), key=lambda run: run[1])
    want, slow = timed(function.reference, rows)
    print(f"  {warm:9.2f} ms  compiled, after {first - warm:.0f} ms to compile or load, once")
    print(f"  {slow:9.2f} ms  f.reference, {reference}")
    got, want = np.array(got), np.array(want)
    if not np.array_equal(got, want, equal_nan=True):
        sys.exit(f"{function.__name__} does not agree with its reference")
    print("  The results are equal.")
    return got


def main():
    files = standard_library()
    names, sources = list(files), list(files.values())

    # A ragged array is flat values and the length of each row. Nothing is padded.
    values = np.frombuffer(b"".join(sources), np.uint8)
    texts = sr.Array.from_lengths(values, [len(source) for source in sources])
    print(f"deepest_brackets, a row function, on {len(texts)} files of {len(values):,} bytes")
    depths, lines = checked(deepest_brackets, texts, "row by row in CPython")
    for row in np.argsort(-depths, kind="stable")[:3]:
        print(f"    {depths[row]} deep in {names[row]}, line {lines[row]}")

    # Nested lists will do too.
    widths = sr.array([[len(line) for line in source.splitlines()] for source in sources])
    print(f"\nraggedness, an array function, on their {len(widths.flat_values):,} lines")
    raggedness.reference(widths)  # its ops run one at a time, and each compiles on first use
    spreads = checked(raggedness, widths, "op by op, each one compiled but none fused")
    for row in np.argsort(-spreads, kind="stable")[:3]:
        print(f"    {names[row]}: line widths vary by {spreads[row]:.1f} characters")

    print("\nWhat the compiler decided, from raggedness.explain(widths):\n")
    print(raggedness.explain(widths))


if __name__ == "__main__":
    main()
