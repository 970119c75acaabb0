"""An array as a table in a notebook. Like `repr`, it reads only the items that it shows."""

from collections.abc import Iterable
from html import escape
from itertools import islice

from serrate.array.describe import field_type, shape_of, type_text
from serrate.array.display import clipped, edge_rows, field_text, item_text
from serrate.array.nodes import Node, Record, unmasked

_MOST_COLUMNS = 20
_CELL_WIDTH = 48  # characters


def to_html(node: Node) -> str:
    records = unmasked(node)
    summary = f"Array, shape={shape_of(node)}"
    if isinstance(records, Record):
        names = list(islice(records.fields, _MOST_COLUMNS))
        more = ["..."] * (len(records.fields) > len(names))
        summary += f", {len(records.fields)} field{'s' * (len(records.fields) != 1)}"
        heads = [names, [field_type(records, name) for name in names]]
        heads = [[*(clipped(text, _CELL_WIDTH) for text in head), *more] for head in heads]

        def cells(i: int) -> list[str]:
            return [*(field_text(records, name, i, _CELL_WIDTH) for name in names), *more]
    else:
        heads = [[clipped(type_text(node), 2 * _CELL_WIDTH)]]

        def cells(i: int) -> list[str]:
            return [item_text(node, i, 2 * _CELL_WIDTH)]

    head = "".join(_row("th", ["", *texts]) for texts in heads)
    body = "".join(
        _row("td", ["..."] * (1 + len(heads[0])) if i is None else [str(i), *cells(i)])
        for i in edge_rows(node.length)
    )
    return (
        f"<table><caption>{escape(summary)}</caption>\n"
        f"<thead>\n{head}</thead>\n<tbody>\n{body}</tbody></table>"
    )


def _row(tag: str, texts: Iterable[str]) -> str:
    # Notebooks look for mathematics between dollar signs, but not inside `code`.
    cells = (f'<{tag} style="text-align: left"><code>{escape(t)}</code></{tag}>' for t in texts)
    return f"<tr>{''.join(cells)}</tr>\n"
