"""The `repr` of an array. It reads only the items that it shows, so any size is quick."""

from collections.abc import Callable

from serrate.array.describe import fields_of, shape_of, type_text
from serrate.array.fields import is_made
from serrate.array.nodes import Fixed, Node, Nullable, Opaque, Ragged, Record, Text, Values, levels
from serrate.array.select import field_between, item

WIDTH = 88
EDGE_ROWS = 4
PREFIX = "Array("

Show = Callable[[int, int], str]
"""The text of item `i`, in about `width` characters."""


def display(node: Node) -> str:
    _, masks, leaf = levels(node)
    dtype = clipped(type_text(leaf), 4 * WIDTH)
    dtype += "?" * (masks[-1] is not None)
    summary = f"shape={shape_of(node)}, dtype={dtype})"
    indent, width = " " * len(PREFIX), WIDTH - len(PREFIX + "[],")
    body = _list(node, 0, node.length, width)
    if "..." in body and (len(shape_of(node)) > 1 or fields_of(node)):
        lines = ("..." if i is None else item_text(node, i, width) for i in edge_rows(node.length))
        body = "[" + f",\n{indent} ".join(lines) + "]"
    line = f"{PREFIX}{body}, {summary}"
    return (
        line if len(line) <= WIDTH and "\n" not in line else f"{PREFIX}{body},\n{indent}{summary}"
    )


def edge_rows(length: int) -> list[int | None]:
    """The first and last rows, with `None` for those left out."""
    rows = range(length)
    return [*rows] if length <= 2 * EDGE_ROWS else [*rows[:EDGE_ROWS], None, *rows[-EDGE_ROWS:]]


def clipped(text: str, width: int) -> str:
    """One line of at most `width` characters, with nothing in it that a terminal would obey."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: width + 1])
    return shown if len(shown) <= width else shown[: width - 3] + "..."


def field_text(records: Record, name: str, i: int, width: int) -> str:
    if is_made(records, name):  # even one row can be too large to slice quickly
        return item_text(records.fields[name], i, width)
    return item_text(field_between(records, name, i, i + 1), 0, width)


def item_text(node: Node, i: int, width: int) -> str:
    match node:
        case Values(data):
            return str(data[i])
        case Ragged(offsets, child):
            return _list(child, offsets.array.item(i), offsets.array.item(i + 1), width)
        case Fixed(_, size, child):
            return _list(child, i * size, (i + 1) * size, width)
        case Record():
            return _record(node, i, width)
        case Nullable(valid, child):
            return item_text(child, i, width) if valid[i] else "None"
        case Text(offsets, data, is_str):
            limit = max(width - 5, 8)
            # A character takes up to four bytes, and one more shows that there are more.
            encoded = data[offsets.array.item(i) : offsets.array.item(i + 1)][: 4 * limit + 4]
            value = encoded.tobytes().decode(errors="ignore") if is_str else encoded.tobytes()
            return repr(value[:limit]) + "..." * (len(value) > limit)
        case Opaque(data):
            try:
                return clipped(str(item(node, i)), max(width, 8))
            except (ValueError, OverflowError):  # a time that Python's types cannot hold
                return f"<{data.type}>"


def _list(node: Node, start: int, stop: int, width: int) -> str:
    """As many items as fit, taken from both ends in turn."""

    def show(k: int, room: int) -> str:
        return item_text(node, stop - 1 - k // 2 if k % 2 else start + k // 2, room)

    texts = _fitting(show, stop - start, width)
    gap = ["..."] * (len(texts) < stop - start)
    return "[" + ", ".join(texts[::2] + gap + texts[1::2][::-1]) + "]"


def _record(records: Record, i: int, width: int) -> str:
    fields = list(records.fields)

    def show(k: int, room: int) -> str:
        label = f"{fields[k]!r}: "
        return label + field_text(records, fields[k], i, room - len(label))

    texts = _fitting(show, len(fields), width)
    return "{" + ", ".join(texts + ["..."] * (len(texts) < len(fields))) + "}"


def _fitting(show: Show, count: int, width: int) -> list[str]:
    """The texts of the first of `count` items that fit in `width`, with brackets and commas."""
    texts: list[str] = []
    for k in range(count):
        room = width - 2 - (len(", ...") if k < count - 1 else 0)
        if room <= 0 or len(text := show(k, room)) > room:
            break
        texts.append(text)
        width -= len(text) + 2
    return texts
