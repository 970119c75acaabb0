"""Draws a graph with Graphviz."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from serrate.extras import require

if TYPE_CHECKING:
    from serrate.cfg.graph import Graph

_WIDEST_LABEL = 60  # characters


def digraph(graph: Graph) -> Any:
    graphviz = require("graphviz", "Drawing a graph")
    drawing = graphviz.Digraph("cfg", node_attr={"shape": "box", "fontname": "monospace"})
    successors = zip(graph.true_branch_nodes.tolist(), graph.false_branch_nodes.tolist())
    for node, (syntax, (true, false)) in enumerate(zip(graph.syntax, successors)):
        if syntax is None:
            drawing.node(str(node), f"{node}: exit", shape="oval")
            continue
        # Even in plain labels Graphviz expands entities, which `escape` leaves alone.
        label = f"{node}: {_label(syntax)}".replace("&", "&amp;")
        drawing.node(str(node), graphviz.escape(label))
        if true == false:
            drawing.edge(str(node), str(true))
        else:
            drawing.edge(str(node), str(true), "true")
            drawing.edge(str(node), str(false), "false", style="dashed")
    return drawing


def svg(graph: Graph) -> str:
    drawing = digraph(graph)
    from graphviz import ExecutableNotFound

    try:
        return str(drawing.pipe(format="svg", encoding="utf-8"))
    except ExecutableNotFound:
        raise ImportError(
            "Drawing a graph needs Graphviz's `dot` program: apt install graphviz, "
            "brew install graphviz or conda install graphviz"
        ) from None


def _label(syntax: ast.AST) -> str:
    """The node's first line of source, shortened, in printable characters."""
    try:
        text = _heading(syntax)
    except RecursionError:
        text = "..."
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: _WIDEST_LABEL + 1])
    return text if len(text) <= _WIDEST_LABEL else text[: _WIDEST_LABEL - 3] + "..."


def _heading(syntax: ast.AST) -> str:
    match syntax:  # the bodies are left alone, since an `elif` chain nests without limit
        case ast.If():
            return f"if {ast.unparse(syntax.test)}:"
        case ast.While():
            return f"while {ast.unparse(syntax.test)}:"
    return next(line for line in ast.unparse(syntax).split("\n") if line and line[0] != "@")
