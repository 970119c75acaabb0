"""The text of `f.explain(...)`."""

from __future__ import annotations

import os

from serrate.backend.machine import current_machine
from serrate.backend.schedule import classify_rows, schedule
from serrate.errors import Position
from serrate.ir.nodes import Alloc, Block, Check, Map, Stmt, Var, map_outputs, walk
from serrate.ir.types import Buffer
from serrate.passes.aliases import Aliases
from serrate.runtime.executable import Executable
from serrate.settings import settings


def _line(where: Position | None) -> str:
    return f"{os.path.basename(where.file)}, line {where.line}" if where else "the call"


def explanation(version: Executable, count: int, elements: int) -> str:
    rows, machine = classify_rows(count, elements, settings.threads), current_machine()
    func, decisions = schedule(version.optimised, version.plan(rows))
    lines = [f"{func.name}, for {machine.cpu} with {8 * machine.vector_bytes}-bit vectors"]
    if count:
        lines.append(
            f"rows: {count:,} with a mean length of {elements / count:.1f}, so {rows.value}"
        )
    lines += _section("branches", _branches(version))
    lines += _section(
        "kernels", [f"{_line(d.where)}: {d.schedule}, since {d.reason}" for d in decisions]
    )
    lines += _section("allocations", _allocations(func.body))
    checks = [
        _line(stmt.where) for stmt in walk(version.optimised.body) if isinstance(stmt.op, Check)
    ]
    lines += _section(
        "checks left at run time",
        [f"{place}: {checks.count(place)}" for place in dict.fromkeys(checks)],
    )
    return "\n".join(lines)


def _section(title: str, entries: list[str]) -> list[str]:
    return [f"{title}:{'' if entries else ' none'}", *(f"  {entry}" for entry in entries)]


def _branches(version: Executable) -> list[str]:
    entries = []
    for where, (test, decisions) in sorted(version.program.branches.items()):
        is_static = len(decisions) == 1 and None not in decisions
        how = f"static, and {next(iter(decisions))}" if is_static else "decided at run time"
        entries.append(f"{_line(where)}: `{test}` is {how}")
    return entries


def _allocations(body: Block) -> list[str]:
    aliases = Aliases(body)
    returned = {aliases.group(atom) for atom in body.results if isinstance(atom.type, Buffer)}
    kernels = [stmt for stmt in walk(body) if isinstance(stmt.op, Map) and stmt.op.threads]
    inside = {inner for kernel in kernels for inner in walk(kernel.blocks[0])}

    def role(var: Var, stmt: Stmt) -> str:
        if aliases.group(var) in returned:
            return "result"
        return "scratch, reused by each thread" if stmt in inside else "temporary"

    def describe(stmt: Stmt) -> list[str]:
        made = stmt.results if isinstance(stmt.op, Alloc) else []
        if isinstance(stmt.op, Map):
            made = [
                var
                for var, output in map_outputs(stmt).items()
                if output.kind in ("keep", "concat")
            ]
        return [f"{_line(stmt.where)}: {var.type} {role(var, stmt)}" for var in made]

    return [entry for stmt in walk(body) for entry in describe(stmt)]
